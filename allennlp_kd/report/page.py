"""Puts the report together."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

import jinja2

from allennlp_kd import __version__, storage
from allennlp_kd.errors import InputError
from allennlp_kd.metrics.calibration import probabilities_at
from allennlp_kd.report import committee, figures, score_tables, stored_runs
from allennlp_kd.report.comparisons import Comparison, calibration_caveat, compare, finding
from allennlp_kd.report.figures import Figure
from allennlp_kd.report.formats import Table
from allennlp_kd.report.score_tables import rows_called
from allennlp_kd.report.stored_runs import DataSet


@dataclass
class Section:
    title: str
    tables: list[Table] = field(default_factory=list)
    figures: Sequence[Optional[Figure]] = ()
    introduction: str = ""
    lines: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.rows]
        self.drawn = [figure for figure in self.figures if figure]


def _teachers(data: DataSet) -> Iterator[Figure]:
    for position, method in enumerate(data.methods, 1):
        replicate = method.first
        for n, run in replicate.generations.items():
            if temperature := run.result.teacher_temperature:
                rows = run.predictions(f"teacher_{data.shown_parts[0]}")
                title = f"{method.name[:16]}: teacher of {n}, τ = {temperature:.2f}"
                yield figures.reliability_diagram(
                    f"teacher_{position}_{n}", title, rows.probabilities, rows.gold, replicate.settings.bins
                )


def _student_curves(data: DataSet) -> Iterator[Figure]:
    for position, method in enumerate(data.methods, 1):
        replicate = method.first
        if 0 in replicate.generations and len(replicate.settings.views or ()) > 1:
            title = f"Students of {method.name}, seed {replicate.settings.seed}"
            yield figures.student_curves(f"students_{position}", title, replicate.generations[0])


def _calibration(data: DataSet, replicate: stored_runs.Replicate) -> Iterator[Figure]:
    for part in data.shown_parts:
        rows, domain = (
            replicate.scored_on(part).predictions(part),
            "Target domain"
            if part.startswith("target")
            else "Kept model"
            if replicate.scored_on(part) is replicate.kept
            else "Committee",
        )
        calibrated = f"{domain} at T = {replicate.scored_on(part).result.temperature:.2f}"
        yield figures.reliability_diagram(
            f"raw_{part}", f"{domain}, uncalibrated", probabilities_at(rows.logits), rows.gold
        )
        yield figures.reliability_diagram(f"calibrated_{part}", calibrated, rows.probabilities, rows.gold)


def _sections(data: DataSet, comparisons: Sequence[Comparison]) -> list[Section]:
    method = data.featured
    replicate, first_part, last_part = method.first, data.shown_parts[0], data.shown_parts[-1]
    rows = replicate.scored_on(last_part).predictions(last_part)
    one_model = f"{method.name}, the best method on validation rows, seed {replicate.settings.seed}"
    if replicate.settings.committee:
        one_model = (
            "The committee, out of fold"
            if replicate.scored_on(last_part) is replicate.generations[0] and last_part == "validation"
            else f"The kept model of {method.name}"
        )
    scores = [score_tables.scores(data, part) for part in data.shown_parts]
    of_committee, measure = [], f"{'test' if replicate.kept.result.test else 'estimated'} {data.task.headline}"
    if replicate.settings.committee:
        of_committee = [
            committee.headline_scores(data, replicate),
            committee.members(data, replicate),
            committee.coders(replicate),
            committee.students(replicate),
        ]
    sections = [
        Section("The committee", of_committee, [figures.cascade(committee.cascade(data, replicate), measure)]),
        Section("Rows", lines=replicate.overview),
        Section(
            "Scores",
            [
                *scores,
                score_tables.significance(data, comparisons),
                score_tables.further(data),
                score_tables.by_target(data),
                score_tables.cost(data),
            ],
        ),
        Section(
            "Generations",
            [score_tables.generations(data)],
            [figures.over_generations(data, part) for part in dict.fromkeys(("validation", last_part))],
        ),
        Section("The group", [score_tables.views_kept(data)], list(_student_curves(data))),
        Section(
            "Calibration",
            figures=list(_calibration(data, replicate)),
            introduction=f"{one_model}, on {rows_called(first_part)}. Calibrated bars end on the diagonal.",
        ),
        Section(
            "Teachers as they taught",
            figures=[*_teachers(data), figures.ece_against_temperature(replicate)],
            introduction=f"Each method's first seed, on {rows_called(first_part)}. Curves: {method.name}.",
        ),
        Section(
            "Mistakes",
            [score_tables.confusion_matrix(rows, data.task.labels), score_tables.mistakes(rows, data.task.labels)],
            [figures.coverage(rows)],
            f"{one_model}, on {rows_called(last_part)}.",
        ),
    ]
    return [section for section in sections if section.tables or section.drawn or section.lines]


def _findings(data: DataSet, comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Of the best method on validation rows; and if that is a baseline, of the best that has one to beat."""
    own = next((comparison for comparison in comparisons if comparison.method is data.featured), None)
    if data.featured.first.settings.committee:
        several = f"{data.name}, {data.featured.name}, first seed: " * (
            len(data.featured.replicates) + len(data.methods) > 2
        )
        yield several + committee.finding(data, data.featured.first) + calibration_caveat(data.featured)
    else:
        yield finding(data, data.featured, own, alone=not comparisons) + calibration_caveat(data.featured)
    if comparisons and not own:
        best = max(
            comparisons, key=lambda c: sum(c.method.scores("validation", data.task.headline)) / len(c.method.replicates)
        )
        yield finding(data, best.method, best)


def _write_files(sections: Sequence[Section], folder: Path, prefix: str) -> None:
    for section in sections:
        for table in section.tables:
            table.write(folder, prefix)
        for figure in section.drawn:
            storage.write_text(folder / f"{prefix}{figure.name}.svg", figure.svg)


def write_report(directories: Sequence[Path], output: Path) -> list[str]:
    """Writes the page, and beside it a folder of its tables and figures. Returns its findings."""
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise InputError(f"The report is a web page, and {output} is no name for one. Give --output report.html.")
    data_sets, unfinished = stored_runs.load(directories)
    folder, chapters = output.with_name(f"{output.stem}_files"), {}
    findings: list[str] = []
    for data in data_sets:
        if (first := data.methods[0].first).kept.result.validation:
            comparisons = [comparison for method in data.methods if (comparison := compare(data, method))]
            findings += _findings(data, comparisons)
            chapters[data.name] = _sections(data, comparisons)
        else:
            findings.append(committee.finding_without_labels(first))
            tables = [committee.students(first), score_tables.further(data)]
            chapters[data.name] = [Section("Rows", tables, lines=first.overview)]
        _write_files(
            chapters[data.name], folder, re.sub(r"\W+", "_", data.name.lower().replace("→", "to")).strip("_") + "_"
        )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    template = environment.get_template("page.jinja")
    storage.write_text(
        output,
        template.render(
            findings=findings, unfinished=unfinished, chapters=chapters, folder=folder.name, version=__version__
        ),
    )
    return findings
