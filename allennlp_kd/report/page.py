"""Puts the report together."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np

from allennlp_kd import __version__
from allennlp_kd.errors import InputError
from allennlp_kd.report import language_model, sections, stored_runs, verdict
from allennlp_kd.report.comparisons import Comparison, calibration_caveat, compare, finding
from allennlp_kd.report.sections import Section
from allennlp_kd.report.stored_runs import DataSet, Method
from allennlp_kd.store import storage

MOST_IN_FINDINGS = 6
"""The findings on further questions stand only in their own chapters."""
LONGEST_PREFIX = 100


@dataclass
class Chapter:
    """One heading of the page. Chapters that have the same name are joined."""

    name: str
    findings: list[str]
    sections: list[Section]


def _comparisons(data: DataSet) -> list[Comparison]:
    return list(filter(None, (compare(data, method) for method in data.methods)))


def _of_experiments(data: DataSet) -> Chapter:
    """Speaks of the best method on validation rows and, if that is a baseline, of the best that has one to beat."""
    comparisons = _comparisons(data)
    method = data.featured
    comparison = next((comparison for comparison in comparisons if comparison.method is method), None)
    findings = [finding(data, method, comparison, alone=not comparisons) + calibration_caveat(method)]
    if comparisons and not comparison:
        best = max(comparisons, key=lambda other: np.mean(other.method.scores("validation", data.task.headline)))
        findings.append(finding(data, best.method, best))
    return Chapter(data.name, findings, sections.of_experiments(data, comparisons))


def _of_question(data: DataSet, method: Method, is_listed: bool) -> Chapter:
    """`data` and its `method` are restricted to one question. With `is_listed`, its finding opens the page."""
    replicate = method.first
    has_score = bool(replicate.kept.result.validation)
    summary = verdict.of_question(data, replicate) + (calibration_caveat(method) if has_score else "")
    chapter = sections.of_question(data, replicate, _comparisons(data) if has_score else [])
    if summary and not is_listed:
        return Chapter(data.name, [], [Section("In short", lines=[summary]), *chapter])
    if len(method.replicates) > 1 or len(data.methods) > 1:
        opening = f"{data.name}, {method.name}, first seed: "
    else:
        opening = f"{replicate.kept.question.name}: " if replicate.question_phrase() else ""
    return Chapter(data.name, [opening + summary] if summary else [], chapter)


def _of_fit(data: DataSet, featured: int) -> Iterator[Chapter]:
    """Yields a chapter for each question of the method at the position `featured`, and one for its whole model."""
    replicate = data.methods[featured].first
    has_labels = bool(replicate.kept.result.validation)
    count = len(replicate.kept.whole.questions)
    for position in range(count):
        of_question = data.of_question(position)
        yield _of_question(of_question, of_question.methods[featured], position < MOST_IN_FINDINGS)
    sentences = [
        f"The report has a chapter for each of the {count} questions." if count > MOST_IN_FINDINGS else "",
        verdict.of_student(replicate) if has_labels else verdict.without_labels(replicate),
        language_model.of_kept_model(replicate),
    ]
    summary = " ".join(filter(None, sentences))
    name = f"{data.name}: all questions" if count > 1 else data.name
    yield Chapter(name, [summary] if summary else [], sections.of_model(data, replicate))


def _chapters(data: DataSet) -> Iterator[Chapter]:
    first = data.methods[0].first
    if first.has_committee:
        yield from _of_fit(data, data.methods.index(data.featured) if first.kept.result.validation else 0)
    else:
        yield _of_experiments(data)


def _prefixes(names: Iterable[str]) -> dict[str, str]:
    """Returns a different start for the names of each chapter's files."""
    prefixes: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"\W+", "_", name.lower().replace("→", "to")).strip("_")
        stem = stem.encode()[:LONGEST_PREFIX].decode(errors="ignore")
        prefixes[name] = f"{stem}_{len(prefixes) + 1}" if stem in prefixes.values() else stem
    return prefixes


def _write_files(chapter: Sequence[Section], folder: Path, prefix: str) -> None:
    for section in chapter:
        for table in section.tables:
            table.write(folder, prefix)
        for figure in section.drawn:
            storage.write_text(folder / f"{prefix}{figure.name}.svg", figure.svg)


def write_report(directories: Sequence[Path], output: Path) -> list[str]:
    """Writes the page, and beside it a folder of its tables and figures. Returns its findings."""
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise InputError(f"The report is a web page, and {output} is no name for one. Give --output report.html.")
    data_sets, unfinished = stored_runs.load(directories)
    folder = output.with_name(f"{output.stem}_files")
    findings: list[str] = []
    chapters: dict[str, list[Section]] = {}
    for chapter in (chapter for data in data_sets for chapter in _chapters(data)):
        findings += chapter.findings
        for section in chapter.sections:
            if not section.is_empty:
                chapters.setdefault(chapter.name, []).append(section)
    for name, prefix in _prefixes(chapters).items():
        _write_files(chapters[name], folder, f"{prefix}_")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    template = environment.get_template("page.jinja")
    storage.write_text(
        output,
        template.render(
            title=", ".join(data.name for data in data_sets),
            findings=findings,
            unfinished=unfinished,
            chapters=chapters,
            folder=folder.name,
            version=__version__,
        ),
    )
    return findings
