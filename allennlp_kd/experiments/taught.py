"""Calibrates and judges a committee's student, for which no label is held out.

The committee is calibrated, so on rows that the student has not seen its probabilities stand in for the labels.
"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from allennlp_kd import runs
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.inference.calibrate import calibrate_at
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.metrics.abstention import passing_threshold
from allennlp_kd.metrics.calibration import drawn_labels, fit_temperature, probabilities_at

CASCADE_SHARES = (0, 0.1, 0.2, 0.3, 0.5, 1)
COPIES = 20
"""Each row stands in this many times, with labels in the committee's proportions."""


def calibrate_by_committee(plan: Plan, student: Classifier) -> tuple[np.ndarray, dict[str, Any]]:
    """Puts an estimate of its validation scores on the student's card. Returns its logits for the rows that it has
    not seen, and facts for its result.

    The estimate is the committee's out-of-fold score, less what the student is expected to lose where they differ.
    """
    run = Path(str(plan.committee_run))
    committee, rows = Classifier.load(run, plan.settings.device), plan.pool.reserved
    theirs, their_temperature = committee.logits(rows), committee.temperature
    random_rows = committee.card.random_rows
    del committee
    started, ours = time.perf_counter(), student.logits(rows)
    facts: dict[str, Any] = {
        "rows_per_second": len(rows) / (time.perf_counter() - started),
        "agreement": float(np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1))),
        "made_rows": plan.pool.real < len(rows),
    }
    if not plan.has_labels:
        student.card.scores = {"validation": {}}
        return ours, facts

    gold = drawn_labels(probabilities_at(theirs, their_temperature), COPIES)
    temperature = fit_temperature(np.tile(ours, (COPIES, 1)), gold.ravel())
    # Shares and thresholds must not take these for more labels than the user gave.
    count = min(len(rows), len(plan.parts["train"]))
    labels = gold[np.random.default_rng(0).integers(COPIES, size=count), np.arange(count)]
    known = [replace(row, label=student.labels[label]) for row, label in zip(rows, labels, strict=False)]
    calibrate_at(temperature, student, known, ours[:count], plan.settings.wanted_accuracy)
    student.card.random_rows = random_rows

    def expected(logits: np.ndarray, temperature: float) -> runs.Scores:
        groups = [row.group for row in rows] * COPIES
        return plan.task.scores(np.tile(logits, (COPIES, 1)), gold.ravel(), groups, temperature)

    result, own, other = runs.result_of(run), expected(ours, temperature), expected(theirs, their_temperature)
    gains = {name: own[name] - other[name] for name in own}
    scores = {name: min(max(score + gains[name], 0), 1) for name, score in result.validation.items() if name in gains}
    student.card.scores = {"validation": scores}
    calibrated = ours / temperature, theirs / their_temperature

    def cascade(share: float) -> tuple[float, float, float]:
        threshold = passing_threshold(student.card.known_rows.probabilities, share)
        logits = np.where(probabilities_at(calibrated[0]).max(axis=1, keepdims=True) < threshold, *calibrated[::-1])
        loss = other[plan.task.headline] - expected(logits, 1)[plan.task.headline]
        return share, threshold, result.validation[plan.task.headline] - loss

    return ours, facts | {
        "cascade": list(map(cascade, CASCADE_SHARES)),
        "interval": np.clip(np.add(result.interval or (0, 1), gains[plan.task.headline]), 0, 1).tolist(),
    }
