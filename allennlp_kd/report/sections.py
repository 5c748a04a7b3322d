"""Which tables and figures a page has: one order for `kd-fit`, and one for the papers' runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Optional

from allennlp_kd.report import committee, figures, group, labels, language_model, methods, score_tables
from allennlp_kd.report.comparisons import Comparison
from allennlp_kd.report.figures import Figure
from allennlp_kd.report.formats import ReportTable
from allennlp_kd.report.predictions import HeldOutPredictions
from allennlp_kd.report.score_tables import rows_called
from allennlp_kd.report.stored_runs import DataSet, Replicate
from allennlp_kd.statistics.calibration import probabilities_at


@dataclass
class Section:
    """Tables without rows, and figures that are None, are left out."""

    title: str
    tables: list[ReportTable] = field(default_factory=list)
    figures: Sequence[Optional[Figure]] = ()
    introduction: str = ""
    lines: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.rows]
        self.drawn = [figure for figure in self.figures if figure]

    @property
    def is_empty(self) -> bool:
        return not (self.tables or self.drawn or self.lines)


def _as_scored(rows: HeldOutPredictions) -> HeldOutPredictions:
    """Returns the entries that give the model's scores: weighted by the sample's design, and after any second look."""
    return rows.for_scoring()[1].as_if_checked()


def _teachers(data: DataSet) -> Iterator[Figure]:
    for position, method in enumerate(data.methods, 1):
        for generation, run in method.first.generations.items():
            if run.result.teacher_temperature:
                rows = run.predictions(f"teacher_{data.shown_parts[0]}")
                title = f"{method.name[:16]}: teacher of {generation}, τ = {run.result.teacher_temperature:.2f}"
                name = f"teacher_{position}_{generation}"
                yield figures.reliability_diagram(
                    name, title, rows.probabilities, rows.gold, method.first.settings.bins
                )


def _student_curves(data: DataSet) -> Iterator[Figure]:
    for position, method in enumerate(data.methods, 1):
        replicate = method.first
        if 0 in replicate.generations and len(replicate.settings.views or ()) > 1:
            title = f"Students of {method.name}, seed {replicate.settings.seed}"
            yield figures.student_curves(f"students_{position}", title, replicate.generations[0])


def _calibration(data: DataSet, replicate: Replicate) -> Iterator[Figure]:
    for part in data.shown_parts:
        rows = _as_scored(replicate.kept.predictions(part))
        name = "Target domain" if part.startswith("target") else "Kept model"
        raw = probabilities_at(rows.logits)
        yield figures.reliability_diagram(f"raw_{part}", f"{name}, uncalibrated", raw, rows.gold)
        title = f"{name} at T = {replicate.kept.result.temperature:.2f}"
        yield figures.reliability_diagram(f"calibrated_{part}", title, rows.probabilities, rows.gold)


def _mistakes(data: DataSet, replicate: Replicate, model: str) -> Section:
    part = data.shown_parts[-1]
    rows = replicate.scored_on(part).predictions(part)
    tables = [labels.pairs(rows.as_if_checked(), data.task.labels), score_tables.mistakes(rows, data.task.labels)]
    if rows.width <= labels.MOST_IN_A_MATRIX:
        answers = replicate.kept.question.heads[0].task.labels
        tables.insert(0, score_tables.confusion_matrix(rows, data.task.labels, answers))
    return Section("Mistakes", tables, [figures.coverage(_as_scored(rows))], model)


def _remarks_on_experiments(data: DataSet, part: str) -> Iterator[str]:
    if part.endswith("validation"):
        yield "Validation rows chose and calibrated the models, so these scores are optimistic."
    if data.task.kind == "stance" and not data.linear:
        yield "kd-generations adds the n-gram baseline, which often matches small encoders."


def _scores_of_experiments(data: DataSet, comparisons: Sequence[Comparison]) -> Iterator[ReportTable]:
    for part in data.shown_parts:
        yield score_tables.scores(data, part, "Generation 0", list(_remarks_on_experiments(data, part)))
    yield from (score_tables.significance(data, comparisons), score_tables.by_target(data))
    yield from (score_tables.further(data), score_tables.cost(data))


def _scores_of_fit(data: DataSet, replicate: Replicate, comparisons: Sequence[Comparison]) -> Iterator[ReportTable]:
    # Where columns won't do, the last table has a row for each label.
    unknown = labels.without_scores(replicate.kept.result.training_rows)
    by_label = len(data.task.labels) <= labels.MOST_IN_A_MATRIX and not unknown
    out_of_fold = "A committee's scores are out of fold, and its student's are estimated from them."
    for part in data.shown_parts:
        yield score_tables.scores(data, part, "Committee", [out_of_fold] if part == "validation" else [], by_label)
    yield from (score_tables.significance(data, comparisons), score_tables.by_target(data))
    yield labels.each_label(data, replicate)


def of_experiments(data: DataSet, comparisons: Sequence[Comparison]) -> list[Section]:
    """Returns the sections on runs, chains and studies."""
    method = data.featured
    replicate = method.first
    first_rows = rows_called(data.shown_parts[0])
    model = f"{method.name}, the best method on validation rows, seed {replicate.settings.seed}"
    parts = dict.fromkeys(("validation", data.shown_parts[-1]))
    return [
        Section("Rows", lines=replicate.overview),
        Section("Scores", list(_scores_of_experiments(data, comparisons))),
        Section(
            "Generations", [score_tables.generations(data)], [figures.over_generations(data, part) for part in parts]
        ),
        Section("The group", [*group.tables(data), score_tables.views_kept(data)], list(_student_curves(data))),
        Section(
            "Calibration",
            figures=list(_calibration(data, replicate)),
            introduction=f"{model}, on {first_rows}. Calibrated bars end on the diagonal.",
        ),
        Section(
            "Calibration of the teachers",
            figures=[*_teachers(data), figures.ece_against_temperature(replicate)],
            introduction=f"Each method's first seed, on {first_rows}. Curves: {method.name}.",
        ),
        _mistakes(data, replicate, f"{model}, on {rows_called(data.shown_parts[-1])}."),
    ]


def _scored_model(replicate: Replicate, part: str) -> str:
    if part == "validation":
        return "The committee, on the labelled rows, out of fold"
    return f"{committee.kept_name(replicate)}, on {rows_called(part)}"


def _reliability(data: DataSet, replicate: Replicate) -> Section:
    part = data.shown_parts[0]
    rows = _as_scored(replicate.scored_on(part).predictions(part))
    diagram = figures.reliability_diagram(
        f"calibrated_{part}", "Reliability diagram", rows.probabilities, rows.gold % rows.width
    )
    pooled = ", with all labels' binary decisions pooled" if replicate.kept.question.heads[0].label else ""
    introduction = (
        f"{_scored_model(replicate, part)}{pooled}. Of rows that get a confidence of 80%, about 80% should be right, "
        "so the bars should end on the diagonal. The expected calibration error (ECE) is their mean distance from it."
    )
    return Section("Calibration", figures=[diagram], introduction=introduction)


def of_question(data: DataSet, replicate: Replicate, comparisons: Sequence[Comparison]) -> list[Section]:
    """Returns the sections on how a committee and its students answer one question."""
    answers = Section("The language model", language_model.tables(replicate), lines=language_model.lines(replicate))
    if not replicate.kept.result.validation:
        return [answers]
    return [
        Section(
            "Expected scores",
            [committee.headline_scores(data, replicate), labels.scale(data, replicate)],
            [figures.score_against_speed(committee.scores_by_speed(replicate))],
        ),
        answers,
        Section("The committee", [committee.members(data, replicate), committee.coders(replicate)]),
        Section("Scores in detail", list(_scores_of_fit(data, replicate, comparisons))),
        _reliability(data, replicate),
        _mistakes(data, replicate, f"{_scored_model(replicate, data.shown_parts[-1])}."),
    ]


def of_model(data: DataSet, replicate: Replicate) -> list[Section]:
    """Returns the sections on a committee and its students that hold for all questions."""
    kept = replicate.kept.result
    # A run may have stored only its members' means over the questions.
    has_members_by_question = any(head.members for head in replicate.generations[0].result.heads)
    cascade = figures.cascade(*committee.cascade(replicate))
    return [
        Section("New domains, targets and names", [score_tables.further(data)]),
        Section("The committee", [] if has_members_by_question else [committee.members(data, replicate)]),
        Section("Size and speed", [committee.size_and_speed(replicate)], [cascade]),
        Section("Rows", lines=replicate.overview),
        Section(
            "For your methods section",
            introduction="kd-shares and kd-regress print this paragraph too, with their estimator.",
            lines=[methods.paragraph(replicate)] if kept.validation else (),
        ),
    ]
