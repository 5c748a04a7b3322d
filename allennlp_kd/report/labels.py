"""What the report says of single labels: which have no score, which are confused, and how far a scale is missed."""

from collections.abc import Iterator, Mapping, Sequence

from allennlp_kd.data.definitions import FEWEST_TO_SCORE
from allennlp_kd.report.committee import points
from allennlp_kd.report.formats import ReportTable
from allennlp_kd.report.predictions import HeldOutPredictions
from allennlp_kd.report.stored_runs import DataSet, Replicate
from allennlp_kd.statistics.classification import confused_pairs
from allennlp_kd.store.runs import Scores

MOST_IN_A_MATRIX = 12
FEWEST_FOR_PAIRS = 5
MOST_NAMED = 10
ORDINAL_HEADERS = ["mean absolute error", "weighted kappa", "ordinal alpha"]
ORDINAL_NOTE = (
    "These are not in percent. The error is in steps of the scale. Kappa has quadratic weights, and alpha is "
    "Krippendorff's, between the model and the labels. Both are 1 for full agreement and 0 for chance."
)


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    """Returns the first of the names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def without_scores(training_rows: Mapping[str, int]) -> list[str]:
    """Returns the labels that have too few rows for a score."""
    return [label for label, count in training_rows.items() if count < FEWEST_TO_SCORE]


def of_unknown_scores(names: Sequence[str]) -> Iterator[str]:
    """Yields a sentence on the labels that have no score, if there are any."""
    if names:
        yield (
            f"The score of {len(names)} label(s) is unknown, since each has fewer than {FEWEST_TO_SCORE} labelled rows "
            f"and rests mainly on its definition: {listed(names)}."
        )


def ordinal_cells(scores: Scores) -> list[str]:
    """Returns the cells under `ORDINAL_HEADERS`."""
    return [f"{scores[name]:.3f}" for name in ("mae", "weighted_kappa", "ordinal_alpha")]


def findings(data: DataSet, replicate: Replicate) -> Iterator[str]:
    """Yields the sentences on a scale, on labels without a score, and on the pair that is confused most often."""
    kept = replicate.kept.result
    if data.task.ordered:
        error, kappa, alpha = ordinal_cells(kept.validation)
        yield f"It errs by {error} steps on average, with a weighted kappa of {kappa} and an ordinal alpha of {alpha}."
    yield from of_unknown_scores(without_scores(kept.training_rows))
    labels = data.task.labels
    rows = replicate.scored_on("validation").predictions("validation").as_if_checked()
    if rows.width >= FEWEST_FOR_PAIRS:
        for first, second, one_way, other_way in confused_pairs(rows.gold, rows.predicted, len(labels))[:1]:
            yield (
                f"Its accuracy is {points(kept.validation['accuracy'])}%. The labels most often confused are "
                f"{labels[first]} and {labels[second]}, in {one_way + other_way:,} rows."
            )


def scale(data: DataSet, replicate: Replicate) -> ReportTable:
    """Returns the kept model's scores on an ordered scale."""
    scores = replicate.kept.result.scores if data.task.ordered else {}
    rows = [[f"{part} rows", *ordinal_cells(of_part)] for part, of_part in scores.items()]
    return ReportTable("scale", "Scores on the scale", ["scored on", *ORDINAL_HEADERS], rows, ORDINAL_NOTE)


def each_label(data: DataSet, replicate: Replicate) -> ReportTable:
    """Returns a row for each label, where the labels are too many to be columns, lack a score or have thresholds."""
    committee = replicate.generations[0].result
    thresholds = {head.label: points(head.threshold) for head in replicate.kept.question.heads if head.threshold}
    unknown = without_scores(committee.training_rows)
    rows = []
    if unknown or thresholds or len(data.task.labels) > MOST_IN_A_MATRIX:
        for label, count in sorted(committee.training_rows.items(), key=lambda item: -item[1]):
            if label not in unknown:
                f1 = committee.validation.get(f"f1_{label}")
                rows.append([label, f"{count:,}", "unknown" if f1 is None else points(f1), thresholds.get(label, "")])
    if unknown:
        rows.append([listed(unknown, len(unknown)), f"under {FEWEST_TO_SCORE} each", "unknown", ""])
    headers = ["label", "labelled rows", "the committee's F1, out of fold", "threshold"]
    note = "The kept model gives each label whose probability reaches its threshold." if thresholds else ""
    return ReportTable("labels", "Scores for each label", headers, rows, note).without_if_blank("threshold")


def pairs(rows: HeldOutPredictions, labels: Sequence[str]) -> ReportTable:
    """Returns the pairs of labels that are confused most often, where the labels are more than a few."""
    confused = confused_pairs(rows.gold, rows.predicted, len(labels)) if rows.width >= FEWEST_FOR_PAIRS else []
    cells = [[labels[first], labels[second], *map(str, counts)] for first, second, *counts in confused]
    headers = ["label", "other label", "taken for the other", "the other taken for it"]
    note = "Counts of rows. Sharper definitions, or more labelled rows of these labels, will help most."
    return ReportTable("confused", "The pairs most often confused", headers, cells, note, text_columns=2)
