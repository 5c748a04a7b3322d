"""Finds and reads the cells in which one person answers one question: a label, a list of labels or 0/1 columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Optional

from allennlp_kd.data.answers import LabelReader
from allennlp_kd.data.cells import JOINERS, label_key, parsed, tidy
from allennlp_kd.data.codebook import NO, YES, Question
from allennlp_kd.data.coding import Label, Ticks
from allennlp_kd.data.labels import name_among
from allennlp_kd.data.missing import is_missing
from allennlp_kd.data.question_columns import AnswerColumns
from allennlp_kd.errors import InputError

TICKS = dict.fromkeys(("1", "true", "yes", "y", "x", "✓", "✔", "☑", "☒"), YES) | dict.fromkeys(
    ("0", "false", "no", "n", "☐"), NO
)
NONE_APPLIES = "none"


def is_multi_hot(value: Any, question: Question) -> bool:
    """Says whether a value is a list with a 0 or 1 for each of the question's labels."""
    is_list = isinstance(value, (list, tuple)) and len(value) == len(question.labels)
    return is_list and all(not isinstance(item, (str, list, dict)) and item in (0, 1) for item in value)


@dataclass(slots=True)
class QuestionCells:
    """One person's cells for one question.

    # Parameters

    labels : `LabelReader`
        It has the question, renames labels, and knows the record's place.
    record : `Mapping[str, Any]`
        The person's cells for all questions.
    columns : `AnswerColumns`
        The headers of those that answer this one.
    """

    labels: LabelReader
    record: Mapping[str, Any]
    columns: AnswerColumns

    @property
    def question(self) -> Question:
        return self.labels.question

    def cell(self) -> Any:
        """Returns the label's cell or, if several labels may apply, their `Ticks`."""
        if self.labels.question.several:
            return self._several()
        return self.record[self.columns.lists[0]] if self.columns.lists else None

    def label(self) -> Optional[Label]:
        """Returns the answer under the codebook's names, or None if there is none."""
        label = self.labels.answer(self.cell(), (), has_coder=False).label
        return name_among(self.question, label) if isinstance(label, str) else label

    def written(self) -> list[Any]:
        """Returns all cells that answer the question."""
        return [self.record[header] for header in (*self.columns.lists, *self.columns.ticks.values())]

    def cells_for(self, labels: Sequence[str]) -> dict[str, Any]:
        """Returns the cells to change so that the record gives the question these `labels`, in the form that it has."""
        lists, ticks = self.columns
        cells: dict[str, Any] = dict.fromkeys(lists) | {header: int(label in labels) for label, header in ticks.items()}
        if lists or not ticks:
            cells[lists[0] if lists else self.question.name] = ";".join(labels) or NONE_APPLIES
        return cells

    def _several(self) -> Optional[Ticks]:
        read = (self.labels.remembered("list", self.record[header], self._listed) for header in self.columns.lists)
        lists = [labels for labels in read if labels is not None]
        listed = Ticks(tuple(sorted(set().union(*lists)))) if lists else None
        ticked = self._ticked()
        if listed is not None and ticked is not None and listed != ticked:
            raise InputError(
                f"{self.labels.where}: the list of labels for {self.question.name!r} differs from its 0/1 columns. "
                "Make them agree, or clear one of the two."
            )
        return ticked if listed is None else listed

    def _listed(self, cell: Any) -> Optional[list[str]]:
        question = self.question
        value = parsed(cell, numbers=True)
        if is_multi_hot(value, question) and not _names_each_label(value, question):
            return sorted(label for label, tick in zip(question.names, value, strict=True) if tick)
        if isinstance(value, (list, tuple)):
            names = list(value)
        elif question.find(tidy(self.labels.renamed(value))):
            names = [value]
        elif is_missing(self.labels.renamed(value)):
            return None
        elif label_key(value) == NONE_APPLIES:
            names = []
        else:
            lines = value.splitlines() if isinstance(value, str) else [value]
            names = [name for line in lines for name in self._split(tidy(line))]
        renamed = (self.labels.renamed(name) for name in names)
        return sorted({question.resolve(tidy(name), self.labels.where).lower() for name in renamed if tidy(name)})

    def _split(self, text: str) -> list[str]:
        joiners = [sign for sign in JOINERS if sign in text]
        if not joiners or self.question.find(tidy(self.labels.renamed(text))):
            return [text]
        # A sign that is also part of some label is the last to be taken for what joins them.
        joiner = min(joiners, key="".join(self.question.labels).__contains__)
        return [name for part in text.split(joiner) for name in self._split(part)]

    def ticks(self) -> dict[str, Optional[str]]:
        """Returns yes or no for each label whose 0/1 cell is filled, and None where it is marked as missing."""
        ticks: dict[str, Optional[str]] = {}
        for label, header in self.columns.ticks.items():
            cell = tidy(self.record[header])
            if not cell:
                continue
            if label_key(cell) not in TICKS and not is_missing(cell):
                raise InputError(
                    f"{self.labels.where}: the column {header!r} has {cell!r:.40}. Write 1 if that label applies, and "
                    "0 if it does not."
                )
            ticks[label.lower()] = TICKS.get(label_key(cell))
        return ticks

    def _ticked(self) -> Optional[Ticks]:
        """Where a row has only ticks, its blank cells mean no. Beside a 0, or as NA, they mean not labelled."""
        filled = self.ticks()
        if not filled:
            return None
        yes, no = (tuple(sorted(label for label in filled if filled[label] == tick)) for tick in (YES, NO))
        if len(yes) + len(no) < len(self.question.labels) and set(filled.values()) != {YES}:
            return Ticks(yes, no) if yes or no else None
        return Ticks(yes)


def _names_each_label(numbers: Sequence[Any], question: Question) -> bool:
    """Says whether a list of 0 and 1 may as well be the labels themselves, as `[0, 1]` may."""
    return len({question.find(tidy(number)) for number in numbers} - {None}) == len(numbers)
