"""A run's stored predictions for one question, with the labels that people gave."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.definitions import FEWEST_TO_SCORE
from allennlp_kd.data.designs import SAMPLE_PROBABILITY
from allennlp_kd.statistics.calibration import probabilities_at
from allennlp_kd.statistics.rounds import in_proportion
from allennlp_kd.statistics.two_phases import SecondLook, imputed_gold
from allennlp_kd.store.runs import HeadResult


@dataclass(frozen=True)
class HeldOutPredictions:
    """One entry for each labelled row and head of a question. `gold` and `predicted` index the labels of its task."""

    records: list[dict[str, Any]]
    positions: np.ndarray
    """Each entry's line in the file."""
    heads: np.ndarray
    """Each entry's head, counted among the question's."""
    gold: np.ndarray
    predicted: np.ndarray
    logits: np.ndarray
    """Those of the entry's own head."""
    temperature: np.ndarray
    is_scored: np.ndarray
    """False where the head's label is too rare to count in the question's scores."""
    first_gold: np.ndarray
    """The label before any second look."""
    check_probability: np.ndarray
    is_checked: np.ndarray

    @property
    def width(self) -> int:
        """How many answers each head has. An index into the task's labels, modulo this, is one of them."""
        return self.logits.shape[1]

    @property
    def units(self) -> list[Any]:
        """The sampling unit of each entry. Where a run did not store that, it is the first text."""
        return [record.get("unit", record.get("text") or record.get("claim")) for record in self.records]

    @property
    def probabilities(self) -> np.ndarray:
        return probabilities_at(self.logits, self.temperature)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the predicted label."""
        return self.probabilities[np.arange(len(self.gold)), self.predicted % self.width]

    def aligned(self, by_head: Sequence[Sequence[int]]) -> np.ndarray:
        """Returns another model's answers for these entries, given each head's answer for every line of the file."""
        return np.array(by_head)[self.heads, self.positions] + self.heads * self.width

    def taken(self, entries: np.ndarray) -> "HeldOutPredictions":
        """Returns the entries that have these indices."""
        arrays = (getattr(self, field.name)[entries] for field in fields(self)[1:])
        return HeldOutPredictions([self.records[entry] for entry in entries], *arrays)

    @property
    def look(self) -> Optional[SecondLook]:
        """The second look at these entries, if any of them was checked."""
        if not self.is_checked.any():
            return None
        one_hot = np.eye(self.width * (self.heads.max() + 1))
        return SecondLook(one_hot[self.first_gold], one_hot[self.gold], self.check_probability, self.is_checked)

    def gold_against(self, predicted: np.ndarray) -> np.ndarray:
        """Returns the labels that score `predicted`. After a second look they give the two-phase estimate."""
        look = self.look
        return imputed_gold(look, self.gold, predicted, self.confidence) if look else self.gold

    def as_if_checked(self) -> "HeldOutPredictions":
        """Returns the entries with labels that give the model's own scores, though single ones may be imputed."""
        return replace(self, gold=self.gold_against(self.predicted), is_checked=np.zeros_like(self.is_checked))

    def for_scoring(self) -> tuple[np.ndarray, "HeldOutPredictions"]:
        """Returns the scored entries' indices, and those entries, repeated in proportion to their sampling weights."""
        repeated = []
        for head in np.unique(self.heads[self.is_scored]):
            own = np.flatnonzero(self.heads == head)
            repeated.append(own[in_proportion([self.records[entry].get(SAMPLE_PROBABILITY) for entry in own])])
        entries = np.concatenate(repeated)
        return entries, self.taken(entries)


def is_scored(head: HeadResult) -> bool:
    """Says whether a head counts in its question's score."""
    return head.label is None or min(head.training_rows.values()) >= FEWEST_TO_SCORE


def _second_look(
    lines: Sequence[dict[str, Any]], position: int, head: HeadResult
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns, for the head at `position`, each line's first label, its probability of a check, and if it had one."""
    stored = (line["second_look"][position] if "second_look" in line else None for line in lines)
    looks = [look or (line["labels"][position], 0, False) for look, line in zip(stored, lines, strict=True)]
    return (
        np.array([head.task.labels.index(label) for label, _, _ in looks], int),
        np.array([probability for _, probability, _ in looks], float),
        np.array([is_checked for _, _, is_checked in looks], bool),
    )


def predictions_of(lines: Sequence[dict[str, Any]], heads: Sequence[HeadResult], own: range) -> HeldOutPredictions:
    """Reads the lines of a predictions file. `heads` are all of the model's, and `own` are those of the question."""
    width = len(heads[own[0]].task.labels)
    start = sum(len(head.task.labels) for head in heads[: own[0]])
    all_logits = np.array([list(line["logits"].values())[start : start + width * len(own)] for line in lines])
    records: list[dict[str, Any]] = []
    columns = []
    for number, position in enumerate(own):
        head = heads[position]
        labelled = np.flatnonzero([line["labels"][position] is not None for line in lines])
        own_lines = [lines[line] for line in labelled.tolist()]
        first = number * width
        logits = all_logits[labelled, first : first + width]
        temperature = np.array([line.get("temperature", head.temperature) for line in own_lines])
        gold = np.array([head.task.labels.index(line["labels"][position]) for line in own_lines], int)
        if head.threshold is None:
            predicted = logits.argmax(axis=1)
        else:
            predicted = (probabilities_at(logits, temperature)[:, 1] >= head.threshold).astype(int)
        records += own_lines
        numbers, scored = (np.full(len(labelled), value) for value in (number, is_scored(head)))
        earlier, *checks = _second_look(own_lines, position, head)
        columns.append(
            (labelled, numbers, first + gold, first + predicted, logits, temperature, scored, first + earlier, *checks)
        )
    return HeldOutPredictions(records, *map(np.concatenate, zip(*columns, strict=True)))
