"""Calibrates and judges a committee's student, for which no label is held out.

The committee is calibrated, so on rows that the student has not seen, labels are drawn from its probabilities.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Optional

import numpy as np

from allennlp_kd.data.rows import Row
from allennlp_kd.fitting import language_model
from allennlp_kd.fitting.heads import summarise
from allennlp_kd.model.card import Card
from allennlp_kd.model.heads import overall_scores, record_scores
from allennlp_kd.plugin.archives import archive
from allennlp_kd.plugin.archives.calibrate import calibrate_head, choose_threshold, note_confidences
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.settings import Settings
from allennlp_kd.statistics.calibration import fit_temperature
from allennlp_kd.statistics.scores import within_bounds
from allennlp_kd.statistics.stand_ins import SMALL_STUDENT_WEIGHT, STUDENT_WEIGHT, drawn_labels, stand_in_labels
from allennlp_kd.store import runs
from allennlp_kd.store.runs import Run

CASCADE_SHARES = tuple(percent / 100 for percent in range(0, 101, 2))
COPIES = 20
"""This many labels are drawn for each row."""
Drawn = Optional[np.ndarray]
"""One head's labels in place of held-out ones, as (copies, rows). A head that has had no labels has none."""


@dataclass
class Judgement:
    """What the reserved rows show of a student or a cascade, which gave `logits`. `committee` is its teacher's."""

    logits: np.ndarray
    agreement: float
    committee: Optional[runs.Result] = None

    def add_to(self, result: runs.Result, student: Classifier) -> None:
        """Completes the student's result. Each interval is the committee's, moved as far as the score is."""
        result.agreement = self.agreement
        for question, taught in zip(result.questions, self.committee.questions, strict=True) if self.committee else ():
            if "validation" in question.scores and "validation" in taught.intervals:
                gain = question.scores["validation"] - taught.scores["validation"]
                low, high = np.clip(np.add(taught.intervals["validation"], gain), 0, 1).tolist()
                question.intervals["validation"] = (low, high)
        summarise(result, student.card, student.codebook, self.logits)


def _committee_card(committee_run: Run, result: runs.Result) -> Card:
    card = archive.own_card(committee_run.directory)
    for head, stored in zip(card.heads, result.heads, strict=True):
        head.temperature = stored.temperature
    return card


def _expected(card: Card, rows: Sequence[Row], logits: np.ndarray, drawn: Sequence[Drawn]) -> list[runs.Scores]:
    """Returns each head's scores against its `drawn` labels."""
    targets = [row.group for row in rows] * COPIES
    return [
        {} if labels is None else head.scores_against(labels.ravel(), np.tile(of_head, (COPIES, 1)), targets)
        for (head, of_head), labels in zip(card.by_head(logits), drawn, strict=True)
    ]


def _estimated(measured: runs.Scores, of_student: runs.Scores, of_committee: runs.Scores) -> runs.Scores:
    """Returns the committee's `measured` scores, each moved by what the student gains on drawn labels."""
    shared = [name for name in measured if name in of_student]
    return within_bounds({name: measured[name] + of_student[name] - of_committee[name] for name in shared})


class StandIns:
    """Labels for reserved `rows`, drawn from the committee's probabilities as a student's raw `logits` move them.

    The student and its cascades are all calibrated and judged on these same labels.
    """

    def __init__(
        self,
        committee_run: Run,
        settings: Settings,
        data: Data,
        rows: Sequence[Row],
        logits: np.ndarray,
        is_small: bool,
    ) -> None:
        with np.load(committee_run.answers_file) as answers:
            self.committee_logits = answers["reserved"]
        self.rows = rows
        self.wanted_accuracy = settings.wanted_accuracy
        self.result = language_model.teacher_result(committee_run, settings, data, rows)
        self.committee = _committee_card(committee_run, self.result)
        self.judge = archive.own_card(committee_run.parent.for_new_rows(0).directory)
        self.committee_chose = self.committee.chosen(self.committee.probabilities(self.committee_logits))
        weight = SMALL_STUDENT_WEIGHT if is_small else STUDENT_WEIGHT
        by_head = zip(self.committee.by_head(self.committee_logits), self.committee.by_head(logits), strict=True)
        self.drawn: list[Drawn] = [
            stand_in_labels(wanted / head.temperature, own, COPIES, weight) if head.is_calibrated else None
            for (head, wanted), (_, own) in by_head
        ]

    def _calibrate(self, model: Classifier, logits: np.ndarray) -> None:
        """A head's known rows get labels from the committee alone, which is the cautious way to set thresholds."""
        of_committee = self.committee.by_head(self.committee.probabilities(self.committee_logits))
        by_head = zip(model.card.by_head(logits), of_committee, self.drawn, self.judge.heads, strict=True)
        for (head, own), (teacher, wanted), drawn, judged in by_head:
            head.threshold = teacher.threshold
            if drawn is None:
                continue
            head.temperature = fit_temperature(np.tile(own, (COPIES, 1)), drawn.ravel())
            choose_threshold(head, head.probabilities(own))
            # Shares and thresholds must not take these for more labels than the user gave.
            count = min(len(self.rows), sum(head.training_rows.values()))
            (labels,) = drawn_labels(wanted[:count], 1)
            known = [replace(row, label=head.labels[label]) for row, label in zip(self.rows, labels, strict=False)]
            calibrate_head(head, model.layout, known, own[:count], head.temperature, self.wanted_accuracy)
            head.taught = True
            head.random_rows = judged.random_rows

    def calibrate_and_estimate(self, model: Classifier, logits: np.ndarray) -> Judgement:
        """Calibrates a model that gave these raw `logits` for the rows, and puts an estimate of its scores on its card.

        That is the committee's out-of-fold score, moved by what the model should lose or gain where they differ.
        """
        self._calibrate(model, logits)
        card = model.card
        measured = [head.scores.get("validation", {}) for head in self.result.heads]
        of_model = _expected(card, self.rows, logits, self.drawn)
        of_committee = _expected(self.committee, self.rows, self.committee_logits, self.drawn)
        record_scores(model, "validation", list(map(_estimated, measured, of_model, of_committee)))
        agreement = float(np.mean(card.chosen(card.probabilities(logits)) == self.committee_chose))
        if not card.is_calibrated:
            return Judgement(logits, agreement)
        note_confidences(model, self.rows, logits)
        return Judgement(logits, agreement, self.result)

    def cascade_curve(self, student: Classifier, logits: np.ndarray) -> list[tuple[float, float, float]]:
        """Returns `runs.Result.cascade` for the student, which has been calibrated."""
        card = student.card
        headline = card.heads[0].task.headline

        def expected_score(predicted: np.ndarray) -> float:
            scores = [
                {} if labels is None else {headline: head.task.headline_score(labels.ravel(), np.tile(own, COPIES))}
                for head, labels, own in zip(card.heads, self.drawn, predicted.T, strict=True)
            ]
            return overall_scores(student.codebook, card.heads, scores)[headline]

        offset = self.result.validation[headline] - expected_score(self.committee_chose)
        answers = _cascade_answers(card, logits, self.committee_chose)
        return [
            (share, card.passing_threshold(share), offset + expected_score(predicted))
            for share, predicted in zip(CASCADE_SHARES, answers, strict=True)
        ]

    def cascade_on_test_rows(
        self, student: Classifier, rows: Sequence[Row], logits: np.ndarray, committee_logits: np.ndarray
    ) -> list[float]:
        """Returns `runs.Result.cascade_on_test`, given both models' raw logits for the test `rows`."""
        card = student.card
        committee_chose = self.committee.chosen(self.committee.probabilities(committee_logits))
        scores = []
        for predicted in _cascade_answers(card, logits, committee_chose):
            # Logits that leave no doubt of those answers, whatever a head's temperature and threshold.
            certain = np.hstack([1e3 * np.eye(size)[own] for size, own in zip(card.sizes, predicted.T, strict=True)])
            scores.append(student.scores(rows, certain).get(card.heads[0].task.headline, 0.0))
        return scores


def _cascade_answers(student: Card, logits: np.ndarray, committee_chose: np.ndarray) -> Iterator[np.ndarray]:
    """Yields, as (rows, heads), the labels that the rows get at each of `CASCADE_SHARES`."""
    probabilities = student.probabilities(logits)
    confidence = student.confidence(probabilities)[:, None]
    chosen = student.chosen(probabilities)
    for share in CASCADE_SHARES:
        yield np.where(confidence < student.passing_threshold(share), committee_chose, chosen)
