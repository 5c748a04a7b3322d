"""Calibrates and judges a committee's student, for which no label is held out.

The committee is calibrated, so on rows that the student has not seen, labels are drawn from its probabilities.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Optional

import numpy as np

from allennlp_kd import runs
from allennlp_kd.archives import archive
from allennlp_kd.archives.calibrate import calibrate_at
from allennlp_kd.archives.classifier import Classifier
from allennlp_kd.data.rows import Row
from allennlp_kd.fitting import heads, language_model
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


def _drawn_rows(rows: Sequence[Row], labels: Sequence[str], probabilities: np.ndarray, count: int) -> list[Row]:
    """Returns `count` rows with labels from the committee alone, which is the cautious way to set thresholds."""
    (drawn,) = drawn_labels(probabilities[:count], 1)
    return [replace(row, label=labels[label]) for row, label in zip(rows[:count], drawn, strict=True)]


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
        estimate.agreement = heads.calibrate_and_estimate(student, committee_run, rows, logits, committee_logits)
        return estimate
    if not data.has_labels:
        student.card.scores = {"validation": {}}
        return estimate

    committee = language_model.teacher_result(committee_run, settings, data, rows)
    say = SMALL_STUDENTS_SAY if is_small else STUDENTS_SAY
    drawn = stand_in_labels(committee_logits / committee.temperature, logits, COPIES, say)
    temperature = fit_temperature(np.tile(logits, (COPIES, 1)), drawn.ravel())
    # Shares and thresholds must not take these for more labels than the user gave.
    count = min(len(rows), len(data.parts["train"]))
    known = _drawn_rows(rows, student.labels, probabilities_at(committee_logits, committee.temperature), count)
    calibrate_at(temperature, student, known, logits[:count], settings.wanted_accuracy)
    student.card.random_rows = archive.own_card(runs.for_new_rows(committee_run.parent, 0)).random_rows
    student.card.taught = True

    of_student = expected_scores(data.task, rows, logits, student.temperature, drawn)
    of_committee = expected_scores(data.task, rows, committee_logits, committee.temperature, drawn)
    gains = {name: of_student[name] - of_committee[name] for name in of_student}
    scores = {name: score + gains[name] for name, score in committee.validation.items() if name in gains}
    student.card.scores = {"validation": within_bounds(scores)}
    headline = data.task.headline
    low, high = np.clip(np.add(committee.interval or (0, 1), gains[headline]), 0, 1).tolist()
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
