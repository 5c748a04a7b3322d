"""The columns that hold a language model's answers: their headers, and what their cells say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np

from allennlp_kd.data.cells import label_key, number_in
from allennlp_kd.data.codebook import Codebook, Question
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.missing import is_missing
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.llm.replies import Reply, answer_in
from allennlp_kd.tables.headers import header_key

ANSWER = "llm"
PROBABILITY = "_probability_"
NO_ANSWER = -1
NO_LABEL_APPLIES = "[]"
"""Where several labels may apply, this tells an answer that none does from a blank."""


def answer_header(question: Optional[str] = None) -> str:
    """Returns the header of the answers. `question` is given where the codebook has more than one."""
    return f"{question}_{ANSWER}" if question else ANSWER


def probability_header(answers: str, label: str) -> str:
    """Returns the header of one label's probability, given the header of the `answers`."""
    return f"{answers}{PROBABILITY}{label}"


def columns_among(headers: Iterable[str], answers: str) -> list[str]:
    """Returns the header `answers` and then those of its probabilities, or nothing if `headers` lack it."""
    headers = [str(header) for header in headers]
    matches = [header for header in headers if header_key(header) == header_key(answers)][:1]
    if not matches:
        return []
    start = probability_header(matches[0].strip(), "").lower()
    return matches + [header for header in headers if header.lower().startswith(start)]


def columns_by_question(columns: Sequence[str], codebook: Codebook) -> list[list[str]]:
    """Returns each question's part of `columns`: the header of its answers, and then those of their probabilities.

    A lone question has them all. Of several, a header is for the one with whose name it begins.
    """
    if codebook.only_question:
        return [list(columns)]
    names = [header_key(question.name) for question in codebook.questions]
    by_name: dict[str, list[str]] = {name: [] for name in names}
    for column in columns:
        name = max((name for name in names if header_key(column).startswith(name)), key=len, default=None)
        if name is None:
            raise InputError(
                f"llm_columns names the column {column!r}, and does not say which question it answers. Begin its "
                f"header with the question's name, as in {answer_header(codebook.questions[0].name)}."
            )
        by_name[name].append(column)
    return list(by_name.values())


def has_answer(row: Row, column: Optional[str]) -> bool:
    """Says whether the row's cell in that column is filled in."""
    return any(name == column and not is_missing(cell) for name, cell in row.cells)


@dataclass(frozen=True)
class Answers:
    """What a language model said of some rows, for one head."""

    chosen: np.ndarray
    """The position of each row's label, or `NO_ANSWER`."""
    probabilities: np.ndarray
    """As (rows, labels). A row that has none holds zeros."""

    @property
    def is_given(self) -> np.ndarray:
        """Whether each row has an answer."""
        return self.chosen != NO_ANSWER

    def named(self, labels: Sequence[str]) -> list[Optional[str]]:
        """Returns each row's label, or None, given the head's `labels`."""
        return [None if position == NO_ANSWER else labels[position] for position in self.chosen]


class _QuestionReader:
    """Reads one question's columns. An answer that is none of its labels counts as no answer."""

    def __init__(self, question: Question, columns: Sequence[str], label_names: Mapping[str, Optional[str]]) -> None:
        self._question = question
        self._column = columns[0] if columns else None
        self._labels = LabelSet(tuple(label.lower() for label in question.labels))
        self._new_names = {label_key(old): new for old, new in label_names.items()}
        positions = {column: self._position(column.lower().partition(PROBABILITY)[2]) for column in columns[1:]}
        self._probability_columns = {column: label for column, label in positions.items() if label != NO_ANSWER}

    def _position(self, written: str) -> int:
        name = self._new_names.get(label_key(written), written)
        try:
            label = self._labels.resolve(Row("", label=name and name.lower()))
        except InputError:
            label = None
        return NO_ANSWER if label is None else self._labels.names.index(label)

    def _chosen(self, cell: str) -> list[int]:
        """Returns the answer of each of the question's heads."""
        if not self._question.several:
            return [self._position(cell)]
        given = answer_in(Reply(cell), self._question).labels
        return [NO_ANSWER if given is None else int(label in given) for label in self._question.labels]

    def _probabilities(self, row: Row) -> np.ndarray:
        """Returns each label's probability, or NaN where the row gives none."""
        cells = dict(row.cells)
        probabilities = np.full(len(self._question.labels), np.nan)
        for column, label in self._probability_columns.items():
            if not is_missing(cells.get(column, "")):
                given = _probability(cells[column], column, row.where)
                probabilities[label] = np.nan_to_num(probabilities[label]) + given
        return probabilities

    def read(self, rows: Sequence[Row]) -> list[Answers]:
        """Returns the answers of each of the question's heads."""
        cells = [dict(row.cells).get(self._column, "") if self._column else "" for row in rows]
        by_cell = {cell: self._chosen(cell) for cell in {"", *cells}}
        chosen = np.array([by_cell[cell] for cell in cells], int).reshape(len(rows), len(by_cell[""]))
        given = np.array([self._probabilities(row) for row in rows]).reshape(len(rows), len(self._question.labels))
        if self._question.several:
            by_label = zip(chosen.T, given.T, strict=True)
            return [Answers(own, np.nan_to_num(np.column_stack([1 - yes, yes]))) for own, yes in by_label]
        # Labels without a probability share what the others leave.
        lacking = np.isnan(given)
        rest = (1 - np.nansum(given, axis=1)).clip(min=0) * ~lacking.all(axis=1) / lacking.sum(axis=1).clip(min=1)
        return [Answers(chosen[:, 0], np.where(lacking, rest[:, None], given))]


class AnswerReader:
    """
    Reads the answers from the `cells` of rows.

    # Parameters

    columns : `Sequence[str]`
        The header of each question's answers, followed by those of any probabilities, which end with their labels.
    codebook : `Codebook`
        The questions. One that has no column has no answers.
    label_names : `Optional[Mapping[str, Optional[str]]]`, optional (default = `None`)
        The setting of that name, which renames the answers as it does people's labels.
    """

    def __init__(
        self, columns: Sequence[str], codebook: Codebook, label_names: Optional[Mapping[str, Optional[str]]] = None
    ) -> None:
        by_question = columns_by_question(columns, codebook)
        self.columns = [own[0] if own else None for own in by_question]
        """The header of each question's answers, if it has one."""
        self._readers = [
            _QuestionReader(question, own, label_names or {})
            for question, own in zip(codebook.questions, by_question, strict=True)
        ]

    def read(self, rows: Sequence[Row]) -> list[Answers]:
        """Returns the rows' answers for each of the codebook's heads."""
        return [answers for reader in self._readers for answers in reader.read(rows)]

    def answered(self, rows: Sequence[Row]) -> np.ndarray:
        """Says whether each row has an answer to any question."""
        return np.any([answers.is_given for answers in self.read(rows)], axis=0)


def _probability(cell: str, column: str, where: str) -> float:
    value = number_in(cell)
    if value is None or not 0 <= value <= 1:
        raise InputError(f"{where}: {column} is {cell!r:.60}. Give a number from 0 to 1, or leave the cell blank.")
    return value
