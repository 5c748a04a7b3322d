"""What people answered about a row, and how the answers to several questions are written into one cell."""

import json
import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import multimode
from typing import Any, NamedTuple, Optional

from allennlp_kd.data.cells import label_key, tidy
from allennlp_kd.data.codebook import NO, UNNAMED, YES

Votes = tuple[tuple[str, Any], ...]


class Ticks(NamedTuple):
    """The answer to a question that takes several labels. All are in lower case and sorted."""

    yes: tuple[str, ...]
    no: Optional[tuple[str, ...]] = None
    """The labels that do not apply, where some were not coded. None stands for all the others."""

    def of(self, label: str) -> Optional[str]:
        """Returns yes or no for one label, or None if it was not coded."""
        if label in self.yes:
            return YES
        return NO if self.no is None or label in self.no else None


Label = str | Ticks


class Look(NamedTuple):
    """An answer's part in a review's second look."""

    probability: float
    """Its probability to be checked."""
    label: Any = None
    """The checker's label, until it has taken the place of the answer's own."""
    before: tuple[Any, ...] = ()
    """From then on, the label that the answer had, or each of its votes."""


class Answer(NamedTuple):
    """A row's answer to one question."""

    label: Any = None
    """A label in lower case, which a `LabelSet` resolves, or `Ticks`. None where the table gives none."""
    spelling: Any = None
    """The label as the user wrote it, with its type."""
    question: str = UNNAMED
    """The question's key in `Codebook.by_key`."""
    withheld: Optional[str] = None
    """Why the answer does not count, in words that follow "rows that". Beside a label, why it scores no model."""
    votes: Votes = ()
    """(coder, label), where several people may have answered."""
    shares: Optional[tuple[float, ...]] = None
    """Each label's share of the votes, where a model is to learn those in place of the label."""
    adjudicated: bool = False
    """Whether the label was given beside the votes. It is then the truth, and the votes only show agreement."""
    first: Optional["Answer"] = None
    """The answer as it was before it was corrected in sight of a model's suggestion, as earlier reviews had it."""
    settled: Any = None
    """The label on which the coders settled, until it has taken the place of the answer's own."""
    look: Optional[Look] = None

    @property
    def is_by_votes(self) -> bool:
        return bool(self.votes) and not self.adjudicated

    def labelled_as(self, cell: Any) -> "Answer":
        """Returns the answer with the label that a cell gives."""
        if isinstance(cell, Ticks):
            return self._replace(label=cell, spelling=cell, withheld=None)
        spelling = cell if type(cell) in (bool, int, float) else tidy(cell)
        return self._replace(label=tidy(cell).lower() or None, spelling=spelling, withheld=None)


NO_ANSWER = Answer()


class Coding(NamedTuple):
    """Who labelled a row, and how it came to them."""

    coder: Optional[str] = None
    """Who gave the answers, in a table that has one row for each coder."""
    answered_at: Optional[str] = None
    """When they did, as the table has it."""
    chosen: bool = False
    """Whether `kd-review` picked the row, which then corrects no shares."""
    drawn_at_random: bool = False
    """Whether `kd-review` drew the row at random from the corpus."""
    may_follow_model: bool = False
    """Whether it was reviewed beside a model's suggestion, in a workbook that lacks first labels."""


NO_CODING = Coding()


def vote_key(vote: Any) -> str:
    """Returns what is equal for two spellings of one vote."""
    return repr(vote) if isinstance(vote, Ticks) else label_key(vote)


def leaders(votes: Sequence[Any]) -> list[Any]:
    """Returns the labels with the most votes, each as it was first written."""
    spelt = {vote_key(vote): vote for vote in reversed(votes)}
    return [spelt[key] for key in multimode(map(vote_key, votes))]


def by_lot(votes: Sequence[Any], text: str) -> Any:
    """Returns the commonest vote. A lot that depends on the row's text settles a tie."""
    best = sorted(leaders(votes), key=vote_key)
    return best[zlib.crc32(text.encode()) % len(best)]


def with_withheld(answers: Sequence[Answer], reason: str) -> tuple[Answer, ...]:
    """Returns a row's answers without their labels, and with the reason for that."""
    return tuple(answer._replace(label=None, withheld=reason) for answer in answers or [NO_ANSWER])


def _as_json(label: Label) -> Any:
    if not isinstance(label, Ticks):
        return label
    return label.yes if label.no is None else dict.fromkeys(label.yes, YES) | dict.fromkeys(label.no, NO)


def _from_json(value: Any) -> Label:
    if isinstance(value, dict):
        return Ticks(*(tuple(sorted(label for label in value if value[label] == tick)) for tick in (YES, NO)))
    return Ticks(tuple(sorted(map(str, value)))) if isinstance(value, list) else str(value)


@lru_cache(maxsize=16_384)
def _cell_of(labels: tuple[tuple[str, Label], ...]) -> str:
    return json.dumps({name: _as_json(label) for name, label in labels}, ensure_ascii=False, sort_keys=True)


def labels_in_cell(written: Mapping[str, Any]) -> dict[str, Label]:
    """Returns the labels, by question, in the JSON object that `label_of` gave."""
    return {name: _from_json(value) for name, value in written.items()}


def label_of(answers: Sequence[Answer], text: str) -> Optional[str]:
    """Returns the answers as the one cell that predictions hold and jobs take a checksum of, so it must never change.

    Named answers make a JSON object of those that were given outright, or else of the coders' commonest whole answer.
    """
    if not (answers and answers[0].question):
        return answers[0].label if answers else None
    given = tuple((answer.question, answer.label) for answer in answers if answer.label and not answer.is_by_votes)
    if given:
        return _cell_of(given)
    by_coder: dict[str, list[tuple[str, Label]]] = {}
    for answer in answers:
        for coder, vote in answer.votes:
            by_coder.setdefault(coder, []).append((answer.question, vote))
    return by_lot([_cell_of(tuple(labels)) for labels in by_coder.values()], text) if by_coder else None
