"""The report's tables. Scores are in percent, as mean ± standard deviation over seeds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Optional

import numpy as np

from allennlp_kd.corpora.names import data_name
from allennlp_kd.data.designs import SAMPLE_PROBABILITY
from allennlp_kd.report import names, papers
from allennlp_kd.report.comparisons import Comparison, p_value
from allennlp_kd.report.formats import ReportTable
from allennlp_kd.report.predictions import HeldOutPredictions
from allennlp_kd.report.stored_runs import DataSet, Method
from allennlp_kd.statistics.classification import confusion
from allennlp_kd.store.runs import Result

MISTAKES = 10


def spread(values: Sequence[float], scale: float = 100, digits: int = 1) -> str:
    if not values:
        return "-"
    mean = f"{scale * np.mean(values):.{digits}f}"
    return f"{mean} ± {scale * np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else mean


def rows_called(part: str) -> str:
    return part.replace("target_", "the target domain's ") + " rows"


def trivial_scores(data: DataSet, part: str) -> dict[str, float]:
    """Always the label that is commonest among these very rows: the best that any constant answer can do."""
    _, rows = data.methods[0].first.scored_on(part).predictions(part).for_scoring()
    rows = rows.as_if_checked()
    counts = np.bincount(rows.gold, minlength=len(data.task.labels)).reshape(-1, rows.width)
    constant = counts.argmax(axis=1)[rows.heads] + rows.heads * rows.width
    return data.task.label_scores(rows.gold, constant, [record.get("target") for record in rows.records])


def scores(data: DataSet, part: str, first_name: str, remarks: Sequence[str], by_label: bool = True) -> ReportTable:
    """Returns each method's scores. Generation 0 is called `first_name`, and the `remarks` join the note."""
    known = data.methods[0].first.kept.result.scores[part]
    stance = data.task.kind == "stance"
    metrics = ["f_micro", "f_macro", "accuracy"] if stance else ["accuracy", "macro_f1", "fnc_score"]
    if by_label:
        metrics += [f"f1_{label}" for label in data.task.labels]
    metrics = [name for name in (*metrics, "ece", "ece_raw") if name in known]

    def fixed(name: str, of_part: dict[str, float]) -> list[str]:
        return [name, "-", *(spread([of_part[metric]] if metric in of_part else []) for metric in metrics), "-"]

    def trained(name: str, kind: str, method: Method, generation: Optional[int] = None) -> list[str]:
        paper = papers.figure(data_name(method.first.settings), kind, method.first.settings.encoder, part)
        return [
            name,
            str(len(method.replicates)),
            *(spread(method.scores(part, x, generation)) for x in metrics),
            paper or "-",
        ]

    rows = [fixed("Always the commonest label", trivial_scores(data, part))]
    if data.linear and all(method.first.kind != names.LINEAR for method in data.methods):
        rows.append(fixed(names.LINEAR, data.linear[part]))
    shown: list[list[str]] = []
    for method in data.methods:
        replicate = method.first
        if replicate.generations.get(0, replicate.reported) is not replicate.reported:
            first = trained(f"{first_name} of {method.name}" if shown else first_name, replicate.first_kind, method, 0)
            if first[1:] not in shown:
                shown.append(first[1:])
                rows.append(first)
        rows.append(trained(method.name, replicate.kind, method))
    headers = ["method", "seeds", *metrics, f"paper's {metrics[0]}"]
    note = f"{data.task.explanation} "
    if stance:
        note += "f_macro is the same for each target, averaged over any targets. "
    note += "ece is the mean gap between confidence and accuracy, and ece_raw that before calibration; lower is better."
    note = " ".join([note, *remarks])
    if any(replicate.reported is not replicate.kept for method in data.methods for replicate in method.replicates):
        note += " Where no student beat generation 0, which was then kept, a method's row has its best student."
    if any(row[-1] != "-" for row in rows):
        note += " The paper's figures come from the encoder in brackets, trained on all rows."
        note += (
            "" if stance else " The authors' code chooses by labelled rows of the target domain, and splits FNC by row."
        )
    else:
        headers = headers[:-1]
        rows = [row[:-1] for row in rows]
    return ReportTable(f"scores_{part}", f"Scores on {rows_called(part)}", headers, rows, note)


def significance(data: DataSet, comparisons: Sequence[Comparison]) -> ReportTable:
    rows = [
        [
            *(c.method.name, c.rival, str(c.seeds), f"{100 * c.over_rows.difference:+.1f}"),
            *(
                f"{100 * c.over_rows.low:+.1f} to {100 * c.over_rows.high:+.1f}",
                p_value(c.over_rows.p),
                p_value(c.over_seeds),
            ),
        ]
        for c in comparisons
    ]
    headers = [
        "method",
        "against",
        "seeds",
        f"gain in {data.task.headline}",
        "95% interval",
        "p over rows",
        "p over seeds",
    ]
    note = (
        "Over rows: a paired bootstrap with 1,000 samples. Over seeds: a paired t-test, which needs two seeds or more. "
        "Both are two-sided, and neither is corrected for the number of methods."
    )
    return ReportTable(
        "significance", f"Significance on {rows_called(data.shown_parts[-1])}", headers, rows, note, text_columns=2
    )


def generations(data: DataSet) -> ReportTable:
    part = data.shown_parts[0]
    metric = data.task.headline
    rows = []
    for method in (method for method in data.methods if max(method.first.generations)):
        for n in method.first.generations:
            results = [replicate.generations[n].result for replicate in method.replicates]
            rows.append(
                [
                    *(method.name, str(n), str(sum(replicate.best == n for replicate in method.replicates))),
                    spread([result.teacher_temperature or 0 for result in results if n], 1, 2),
                    *(spread(method.scores(rows_of, metric, n)) for rows_of in dict.fromkeys(("validation", part))),
                    *(spread(method.scores(part, error, n)) for error in ("teacher_ece", "ece")),
                    spread([result.seconds for result in results], 1, 0),
                ]
            )
    scored = [f"{rows_of} {metric}" for rows_of in dict.fromkeys(("validation", part))]
    headers = [
        "method",
        "generation",
        "times kept",
        "teacher's τ",
        *scored,
        f"{part} teacher_ece",
        f"{part} ece",
        "seconds",
    ]
    return ReportTable(
        "generations", "Generations", headers, rows, "teacher_ece is the teacher's error at the τ it taught with."
    )


def views_kept(data: DataSet) -> ReportTable:
    rows = []
    for method in data.methods:
        groups = [replicate.generations[0].result for replicate in method.replicates if 0 in replicate.generations]
        students = [group.students or {} for group in groups]
        kept = Counter(group.kept_student for group in groups)
        for student in students[0] if students and len(students[0]) > 1 else ():
            score = spread([of_seed[student][data.task.headline] for of_seed in students])
            rows.append([method.name, student, str(groups[0].select_on), f"{kept[student]} of {len(groups)}", score])
    headers = ["method", "student", "rule", "times kept", f"validation {data.task.headline}"]
    return ReportTable("views", "Views kept", headers, rows, text_columns=3)


def by_target(data: DataSet) -> ReportTable:
    part = data.shown_parts[0]
    keys = [key for key in data.methods[0].first.kept.result.scores[part] if key.startswith("f_avg_")]
    rows = [
        [key.removeprefix("f_avg_"), *(spread(method.scores(part, key)) for method in data.methods)] for key in keys
    ]
    return ReportTable(
        "targets", f"Scores for each target, on {rows_called(part)}", ["target", *(m.name for m in data.methods)], rows
    )


def further(data: DataSet) -> ReportTable:
    metrics = [data.task.headline, "accuracy", "majority_accuracy", "ece", "flips"]
    rows = []
    for name in dict.fromkeys(name for method in data.methods for name in method.first.kept.result.further):
        for method in data.methods:
            results = [replicate.kept.result for replicate in method.replicates]
            each = [result.further[name] for result in results if name in result.further]
            if each:
                cells = (spread([of_seed[metric] for of_seed in each if metric in of_seed]) for metric in metrics)
                rows.append([name, method.name, f"{each[0]['rows']:,.0f}", *cells])
    headers = ["scored on", "method", "rows", *metrics[:2], "commonest label", "ece", "flips"]
    note = "On another domain's file, a model chooses among the labels that the file has."
    if all(row[-1] == "-" for row in rows):
        headers = headers[:-1]
        rows = [row[:-1] for row in rows]
    else:
        note += " Flips are the share of predictions that change when every name is swapped for an invented one."
    return ReportTable("further", "New domains, targets and names", headers, rows, note, text_columns=2)


def cost(data: DataSet) -> ReportTable:
    """Of each kept model, and of a teacher that is another size."""
    part = data.shown_parts[-1]
    metric = data.task.headline

    def models(method: Method) -> Iterator[tuple[str, Optional[int], list[Result]]]:
        first = method.first
        if 0 in first.generations and first.generations[0].result.parameters != first.kept.result.parameters:
            yield (
                f"Generation 0 of {method.name}",
                0,
                [replicate.generations[0].result for replicate in method.replicates],
            )
        yield method.name, None, [replicate.kept.result for replicate in method.replicates]

    rows = [
        [
            name,
            spread(method.scores(part, metric, generation)),
            f"{results[0].parameters / 1e6:.2f}",
            f"{np.mean([result.rows_per_second for result in results]):.0f}",
        ]
        for method in data.methods
        for name, generation, results in models(method)
    ]
    note = "Speed is that of scoring the held-out rows after training, on the machine that trained."
    return ReportTable(
        "cost",
        "Score against size and speed",
        ["model", f"{part} {metric}", "million parameters", "rows a second"],
        rows,
        note,
    )


def confusion_matrix(rows: HeldOutPredictions, labels: Sequence[str], answers: Sequence[str]) -> ReportTable:
    """Returns a row for each of the question's `labels`, and a column for each of the `answers` of one head."""
    counts = confusion(rows.gold_against(rows.predicted), rows.predicted % rows.width, len(labels))[:, : rows.width]
    cells = [[label, *map(str, row)] for label, row in zip(labels, counts, strict=True)]
    note = "The counts estimate what a second look at every row would give. " if rows.look else ""
    if len({record.get(SAMPLE_PROBABILITY) for record in rows.records} - {None}) > 1:
        note += "Each row counts once here, while scores weight the rows by their sampling probabilities."
    headers = ["gold", *(f"predicted {answer}" for answer in answers)]
    return ReportTable("confusion", "Confusion matrix", headers, cells, note.strip())


def mistakes(rows: HeldOutPredictions, labels: Sequence[str]) -> ReportTable:
    confidence = rows.confidence
    wrong = np.flatnonzero(rows.gold != rows.predicted)
    texts = [key for key in ("text", "target", "claim", "evidence", "missing_from_evidence") if key in rows.records[0]]
    if not any(record.get("target") for record in rows.records):
        texts = [key for key in texts if key != "target"]

    def shown(key: str, text: str | list[str]) -> str:
        if isinstance(text, list):
            return (" … " if key == "evidence" else "; ").join(text)
        return text if len(text) <= 400 else text[:400] + "…"

    cells = [
        [
            *(shown(key, rows.records[i][key]) for key in texts),
            labels[rows.gold[i]],
            labels[rows.predicted[i]],
            f"{confidence[i]:.0%}",
        ]
        for i in wrong[np.argsort(-confidence[wrong], kind="stable")][:MISTAKES]
    ]
    note = "Worth reading: some may be mistakes in the labels."
    return ReportTable(
        "mistakes",
        "The most confident mistakes",
        [*(key.replace("_", " ") for key in texts), "gold", "predicted", "confidence"],
        cells,
        note,
        text_columns=len(texts) + 2,
    )
