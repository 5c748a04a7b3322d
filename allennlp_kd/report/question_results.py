"""One question's part of a run's result, as if the run had asked nothing else.

Where several labels may apply, the question's task has two labels for each head, and the mean F1 of every second one
is its score. All that the report does with one head then works for these.
"""

from collections.abc import Sequence
from typing import Optional

import msgspec
import numpy as np

from allennlp_kd.data.codebook import YES
from allennlp_kd.report.predictions import HeldOutPredictions, is_scored
from allennlp_kd.statistics.intervals import counts_by_unit, interval_of_counts
from allennlp_kd.statistics.scores import Task, shared_means
from allennlp_kd.statistics.units import unit_numbers
from allennlp_kd.store.runs import PARTS, HeadResult, MemberResult, QuestionResult, Result, Scores


def task_of(heads: Sequence[HeadResult]) -> Task:
    """Returns the task of the question that has these heads."""
    if heads[0].label is None:
        return heads[0].task
    labels = [name for head in heads for name in (f"(not {head.label})", str(head.label))]
    return Task("stance", labels, [str(head.label) for head in list(filter(is_scored, heads)) or heads])


def mean_scores(heads: Sequence[HeadResult], scores: Sequence[Optional[Scores]]) -> Scores:
    """Returns a question's scores, given each of its heads'. Each label keeps its own F1, and the rest are means."""
    scored = [(head, own) for head, own in zip(heads, scores, strict=True) if own and is_scored(head)]
    if not scored or heads[0].label is None:
        return dict(scored[0][1]) if scored else {}
    shared = shared_means([own for _, own in scored])
    means = {name: mean for name, mean in shared.items() if not name.startswith("f1_")}
    means[task_of(heads).headline] = means[heads[0].task.headline]
    return means | {f"f1_{head.label}": own[f"f1_{YES}"] for head, own in scored if f"f1_{YES}" in own}


def interval_of(task: Task, rows: HeldOutPredictions, predicted: np.ndarray) -> tuple[float, float]:
    """Returns the 95% interval of a question's score. A row counts once, however many heads it has."""
    units = unit_numbers(rows.units, len(predicted))
    counts = counts_by_unit(rows.gold, predicted, len(task.labels), units, units.max() + 1, rows.look)
    _, first_entries, lines = np.unique(rows.positions, return_index=True, return_inverse=True)
    of_first_head = rows.heads == rows.heads[first_entries][lines]
    return interval_of_counts(counts[:, :, task.headline_indices(rows.gold)], units[of_first_head])


def _members(whole: Result, question: QuestionResult) -> list[MemberResult]:
    """A member's weight is its mean over the question's heads."""
    heads = question.heads
    members = []
    for member in whole.members or ():
        by_head = [next((own for own in head.members if own.name == member.name), None) for head in heads]
        if any(by_head):
            weight = float(np.mean([own.weight if own else 0 for own in by_head]))
            scores = mean_scores(heads, [own.validation if own else None for own in by_head])
            members.append(MemberResult(member.name, weight, member.seconds, scores))
    return members


def _training_rows(heads: Sequence[HeadResult]) -> dict[str, int]:
    if heads[0].label is None:
        return heads[0].training_rows
    return {str(head.label): head.training_rows[YES] for head in heads}


def result_for(whole: Result, question: QuestionResult) -> Result:
    """Returns the result with the question's own task, scores, members and counts of labelled rows."""
    heads = question.heads
    task = task_of(heads)
    scores: dict[str, Optional[Scores]] = dict.fromkeys(PARTS) | {"validation": {}}
    for part, score in question.scores.items():
        scores[part] = mean_scores(heads, [head.scores.get(part) for head in heads]) | {task.headline: score}
    # A model that has had too few labels has no expected score, but test rows can still score it.
    for part in heads[0].scores.keys() - {"validation", *question.scores}:
        scores[part] = mean_scores(heads, [head.scores.get(part) for head in heads])
    given = [head.labels_given for head in heads if head.labels_given]
    return msgspec.structs.replace(
        whole,
        **scores,
        task=task,
        interval=question.intervals.get("validation"),
        training_rows=_training_rows(heads),
        members=_members(whole, question),
        labels_given=max(given, default=None),
    )
