"""Calibrates and judges a committee's student, for which no label is held out.

The committee is calibrated, so on rows that the student has not seen, labels are drawn from its probabilities.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Optional

import numpy as np

from allennlp_kd import runs
from allennlp_kd.archives import archive
from allennlp_kd.archives.calibrate import calibrate_at, calibrate_head
from allennlp_kd.archives.classifier import Classifier
from allennlp_kd.data.rows import Row
from allennlp_kd.fitting import language_model
from allennlp_kd.runtime.card import Card, HeadCard
from allennlp_kd.runtime.heads import HeadModel, heads_of, overall_scores
from allennlp_kd.settings import Settings
from allennlp_kd.statistics.calibration import fit_temperature, probabilities_at
from allennlp_kd.statistics.scores import Task, within_bounds
from allennlp_kd.statistics.stand_ins import SMALL_STUDENTS_SAY, STUDENTS_SAY, drawn_labels, stand_in_labels
from allennlp_kd.steps.reading import Data

CASCADE_SHARES = (0, 0.1, 0.2, 0.3, 0.5, 1)
COPIES = 20
"""This many labels are drawn for each row."""


@dataclass
class Estimate:
    """What the reserved rows show of a student. The fields after its `logits` for them are those of `runs.Result`."""

    logits: np.ndarray
    rows_per_second: float
    agreement: float
    interval: Optional[tuple[float, float]] = None
    cascade: list[tuple[float, float, float]] = field(default_factory=list)


def expected_scores(
    task: Task, rows: Sequence[Row], logits: np.ndarray, temperature: float, drawn: np.ndarray
) -> runs.Scores:
    """Returns the scores of `logits` against the `drawn` labels, which are (copies, rows)."""
    groups = [row.group for row in rows] * len(drawn)
    return task.scores(np.tile(logits, (len(drawn), 1)), drawn.ravel(), groups, temperature)


class _StandIns(NamedTuple):
    """What takes the place of held-out labels.

    The labels `drawn`, as (copies, rows), judge the student and give it its `temperature`. The first rows are also
    `known`, with labels from the committee alone, which is the cautious way to set thresholds.
    """

    drawn: np.ndarray
    temperature: float
    known: list[Row]


def _stand_ins(card: Card, rows: Sequence[Row], logits: np.ndarray, wanted: np.ndarray, say: float) -> _StandIns:
    """Takes a student's card and raw `logits`, and the committee's calibrated ones, which are `wanted`."""
    drawn = stand_in_labels(wanted, logits, COPIES, say)
    temperature = fit_temperature(np.tile(logits, (COPIES, 1)), drawn.ravel())
    # Shares and thresholds must not take these for more labels than the user gave.
    count = min(len(rows), sum(card.training_rows.values()))
    (labels,) = drawn_labels(probabilities_at(wanted[:count]), 1)
    known = [replace(row, label=card.labels[label]) for row, label in zip(rows[:count], labels, strict=True)]
    return _StandIns(drawn, temperature, known)


def _estimated(measured: runs.Scores, of_student: runs.Scores, of_committee: runs.Scores) -> runs.Scores:
    """Returns the committee's `measured` scores, each moved by what the student gains on drawn labels."""
    shared = [name for name in measured if name in of_student]
    return within_bounds({name: measured[name] + of_student[name] - of_committee[name] for name in shared})


def _estimate_head(
    model: HeadModel, committee: HeadCard, rows: Sequence[Row], logits: np.ndarray, wanted: np.ndarray
) -> None:
    """Calibrates one head of a student on the committee's logits, `wanted`, and estimates its scores from them."""
    card = model.card
    card.scores = {"validation": {}}
    card.threshold = committee.threshold
    if not committee.is_calibrated:
        return
    drawn, temperature, known = _stand_ins(card, rows, logits, wanted, STUDENTS_SAY)
    calibrate_head(model, known, logits[: len(known)], temperature, logits)
    card.random_rows = committee.random_rows
    card.taught = True

    of_student = card.scores_of(np.tile(logits, (COPIES, 1)), drawn.ravel())
    of_committee = committee.scores_of(np.tile(wanted, (COPIES, 1)), drawn.ravel())
    card.scores = {"validation": _estimated(committee.scores["validation"], of_student, of_committee)}


def _estimate_heads(
    student: Classifier, committee_run: Path, rows: Sequence[Row], logits: np.ndarray, committee_logits: np.ndarray
) -> float:
    """Does so for each head. Returns the mean share of the rows on which a head agrees with the committee's."""
    committee = archive.own_card(committee_run)
    agreements = []
    for model, teacher in zip(heads_of(student), committee.heads, strict=True):
        found = logits[:, model.head.columns]
        wanted = committee_logits[:, model.head.columns]
        _estimate_head(model, teacher, rows, found, wanted)
        agreements.append(model.chosen(model.probabilities(found)) == teacher.chosen(probabilities_at(wanted)))
    card = student.card
    scores = [head.scores["validation"] for head in card.heads]
    card.scores = {"validation": overall_scores(student.codebook_of_heads, card.heads, scores) if any(scores) else {}}
    card.taught = committee.is_calibrated
    return float(np.mean(agreements))


def calibrate_and_estimate(
    student: Classifier, committee_run: Path, settings: Settings, data: Data, rows: Sequence[Row], is_small: bool
) -> Estimate:
    """Sets the student's temperature, and puts an estimate of its scores on its card. It has not trained on `rows`.

    The estimate is the committee's out-of-fold score, less what the student is expected to lose where they differ.
    """
    with np.load(committee_run / runs.ANSWERS) as answers:
        committee_logits = answers["reserved"]
    started = time.perf_counter()
    logits = student.logits(rows)
    speed = len(rows) / (time.perf_counter() - started)
    estimate = Estimate(logits, speed, float(np.mean(logits.argmax(axis=1) == committee_logits.argmax(axis=1))))
    if data.codebook_of_heads:
        estimate.agreement = _estimate_heads(student, committee_run, rows, logits, committee_logits)
        return estimate
    if not data.has_labels:
        student.card.scores = {"validation": {}}
        return estimate

    committee = language_model.teacher_result(committee_run, settings, data, rows)
    say = SMALL_STUDENTS_SAY if is_small else STUDENTS_SAY
    wanted = committee_logits / committee.temperature
    drawn, temperature, known = _stand_ins(student.card, rows, logits, wanted, say)
    calibrate_at(temperature, student, known, logits[: len(known)], settings.wanted_accuracy)
    student.card.random_rows = archive.own_card(runs.for_new_rows(committee_run.parent, 0)).random_rows
    student.card.taught = True

    of_student = expected_scores(data.task, rows, logits, student.temperature, drawn)
    of_committee = expected_scores(data.task, rows, committee_logits, committee.temperature, drawn)
    student.card.scores = {"validation": _estimated(committee.validation, of_student, of_committee)}
    headline = data.task.headline
    gain = of_student[headline] - of_committee[headline]
    low, high = np.clip(np.add(committee.interval or (0, 1), gain), 0, 1).tolist()
    estimate.interval = (low, high)
    if settings.llm_columns:
        # A cascade passes on rows that have no answers, so this committee can't tell what it would score.
        return estimate

    confidence = probabilities_at(logits, student.temperature).max(axis=1, keepdims=True)
    for share in CASCADE_SHARES:
        threshold = student.card.passing_threshold(share)
        mixed = np.where(confidence < threshold, committee_logits, logits)
        loss = of_committee[headline] - expected_scores(data.task, rows, mixed, 1, drawn)[headline]
        estimate.cascade.append((share, threshold, committee.validation[headline] - loss))
    return estimate
