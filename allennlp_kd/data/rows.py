"""A text pair: all that the rest of the package knows about either task."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, Optional

from allennlp_kd.data.coding import NO_ANSWER, NO_CODING, Answer, Coding, Votes, label_of
from allennlp_kd.statistics.rounds import Design

MISSING_VALUE = "have NA or another mark of a missing value for a label"
"""The `withheld` of a row that is labelled after all if the user lists its `spelling` among the labels."""


@dataclass(frozen=True, slots=True)
class Row:
    """One pair of texts, with its answers and whatever else its record says. Each field is described below."""

    first: str
    """The text, or the claim."""
    second: str = ""
    """The target as the model reads it, or the evidence with its sentences joined by spaces."""
    label: Optional[str] = None
    """Lower case and trimmed, but not yet mapped to a label set. None where the file gives none.

    It is the `label_of` the `answers`. Where those are named it only tells rows apart, and is never parsed.
    """
    id: Optional[str | int] = None
    group: Optional[str] = None
    """What scores and shares are broken down by. No model reads it."""
    sentences: Optional[tuple[str, ...]] = None
    """The evidence's sentences, where the input gave them apart."""
    entities: Optional[tuple[tuple[str, str], ...]] = None
    """(name, type) of each mention, where the input brought its own tags."""
    evidence_source: Optional[str] = None
    """`retrieved` or `random`, for evidence that was made for a claim which had none."""
    where: str = ""
    """The file and line, for messages."""
    uncleaned: Optional[str] = None
    """Where `first` has been cleaned, the text as it was before."""
    cells: tuple[tuple[str, str], ...] = ()
    """(header, text) of the further columns that the model reads."""
    target: Optional[str] = None
    """The target's name, by which a model may pick a part of its own. Empty for none; if left out, the group."""
    split_key: Optional[str] = None
    """Rows that share it stay on one side of a split. If left out, rows with the same first text do."""
    answers: tuple[Answer, ...] = ()
    """Its answer to each question that it answers. They follow a `label` that is given in their place."""
    coding: Coding = NO_CODING
    design: Optional[Design] = None
    """How `kd-sample` drew the row."""

    def __post_init__(self) -> None:
        if self.target is None:
            object.__setattr__(self, "target", self.group or "")
        answer = self.answer
        if self.label != answer.label and (answer is not NO_ANSWER or not self.answers):
            object.__setattr__(self, "answers", (answer._replace(label=self.label),))

    def with_answers(self, answers: Iterable[Answer]) -> "Row":
        """Returns the row with other answers."""
        answers = tuple(answers)
        return replace(self, label=label_of(answers, self.first), answers=answers)

    def labelled_as(self, cell: Any) -> "Row":
        """Returns the row with one label, as a cell gives it, in place of its answers. None leaves it unlabelled."""
        return self.with_answers([NO_ANSWER.labelled_as(cell)])

    @property
    def answer(self) -> Answer:
        """The answer that names no question. `for_head` gives rows that have any head's answer here."""
        return self.answers[0] if self.answers and not self.answers[0].question else NO_ANSWER

    @property
    def withheld(self) -> Optional[str]:
        """Why a row that has an answer counts as not labelled, in words that follow "rows that"."""
        if self.label or not self.answers:
            return None
        return next((answer.withheld for answer in self.answers if answer.withheld), None)

    @property
    def spelling(self) -> Any:
        return self.answer.spelling

    @property
    def votes(self) -> Votes:
        return self.answer.votes

    @property
    def has_votes(self) -> bool:
        return any(map(_votes_of, self.answers))

    @property
    def shares(self) -> Optional[tuple[float, ...]]:
        return self.answer.shares

    @property
    def first_label(self) -> Optional[str]:
        """The `label` as it was before an earlier release's review, if the row was in one."""
        return label_of([answer.first for answer in self.answers if answer.first], self.first)

    @property
    def coder(self) -> Optional[str]:
        return self.coding.coder

    @property
    def chosen(self) -> bool:
        return self.coding.chosen

    @property
    def drawn_at_random(self) -> bool:
        return self.coding.drawn_at_random

    @property
    def sampling_probability(self) -> Optional[float]:
        """The probability with which it was drawn, if that is known."""
        return self.design.probability if self.design else None

    def __reduce__(self) -> tuple[type["Row"], tuple[Any, ...]]:
        # A corpus's rows are pickled to disk and read back several times. A dataclass's own way is far slower.
        return Row, _values_of(self)


_votes_of = attrgetter("votes")
_values_of = attrgetter(*(field.name for field in fields(Row)))
