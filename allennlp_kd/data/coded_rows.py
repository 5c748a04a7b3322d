"""The records of a table that answers a question with several labels, and the joining of a row for each label."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Optional

from more_itertools import map_reduce

from allennlp_kd.data.answers import ANSWERED_AT
from allennlp_kd.data.cells import label_key, parsed, tidy
from allennlp_kd.data.codebook import Question
from allennlp_kd.data.coding import Label, Ticks
from allennlp_kd.data.items import are_rows_for_labels
from allennlp_kd.data.question_cells import QuestionCells, is_multi_hot
from allennlp_kd.data.question_columns import answer_columns
from allennlp_kd.data.record_answers import RecordAnswers
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import Record, header_key, is_blank, origins_of

_TEXT_ROLES = ("text", "target", "claim", "evidence", "body_id")
_REPEATS_OF_CODERS = 0.2
"""Numbered columns are coders if more than this share of the rows that fill several have one label twice."""


@dataclass(eq=False)
class CodedRow:
    """One record, while its answers are settled with those of the others.

    # Parameters

    record : `Record`
        The user's record or, once it has been changed, its plain form.
    cells : `dict[str, Any]`
        The plain form.
    roles : `Mapping[str, str]`
        The header of each role.
    reader : `RecordAnswers`
        Reads its answers.
    """

    record: Record
    cells: dict[str, Any]
    roles: Mapping[str, str]
    reader: RecordAnswers

    @property
    def where(self) -> str:
        return self.record.where

    @cached_property
    def votes(self) -> bool:
        """Whether it has a column for each coder."""
        return bool(self.reader.roles.votes_in(self.cells))

    @property
    def coder_columns(self) -> Mapping[str, Mapping[str, str]]:
        """By coder and question, the header of each column that is named after both."""
        return self.reader.roles.coder_columns(tuple(self.cells))

    def by_question(self, cells: Optional[Mapping[str, Any]] = None) -> dict[Question, QuestionCells]:
        """Returns its own cells for each question, or else those among one coder's `cells`."""
        record, label_header = (self.cells, self.roles.get("label")) if cells is None else (cells, None)
        return {each.question: each for each in self.reader.cells(record, label_header, self.where)}

    @cached_property
    def answers(self) -> dict[str, Label]:
        """Its own answers, by their question's name."""
        return labels_in(self.by_question())

    @property
    def coder(self) -> str:
        return tidy(self._cell("coder"))

    @property
    def id(self) -> str:
        return label_key(self._cell("id"))

    @property
    def text(self) -> str:
        return tidy(self._cell("text") or self._cell("claim"))

    @property
    def work(self) -> Hashable:
        """What is equal for the rows of one person's answer about one pair of texts. A correction has a later time."""
        texts = tuple(tidy(self._cell(role)) for role in _TEXT_ROLES)
        return texts, self.coder, tidy(self.cells.get(ANSWERED_AT)), tidy(self._cell("set"))

    def _cell(self, role: str) -> Any:
        return self.cells[self.roles[role]] if role in self.roles else None

    def list_headers(self, question: Question) -> list[str]:
        """Returns the headers of the columns that list a question's labels."""
        return answer_columns(self.reader.codebook, tuple(self.cells), self.roles.get("label"))[question].lists

    def update(self, cells: Mapping[str, Any]) -> None:
        """Changes some cells, and leaves the user's own dictionary as it is."""
        self.cells = self.cells | dict(cells)
        self.record = Record(self.cells, self.where)
        vars(self).pop("answers", None)


def labels_in(by_question: Mapping[Question, QuestionCells]) -> dict[str, Label]:
    """Returns one person's answers, by their question's name."""
    return {question.name: label for question, cells in by_question.items() if (label := cells.label()) is not None}


def settle_lists(rows: Sequence[CodedRow]) -> None:
    """Decides what one row can't show of the lists of labels."""
    for question in rows[0].reader.codebook.questions:
        if question.several:
            _refuse_coders_columns(question, rows)
            _name_pairs_of_ticks(question, rows)


def _refuse_coders_columns(question: Question, rows: Sequence[CodedRow]) -> None:
    """`tag 1` and `tag 2` may be two people's answers, of which the union is nobody's."""
    filling_several = 0
    repeating = []
    for row in (row for row in rows if not row.votes):
        headers = row.list_headers(question)
        if len(headers) < 2:
            continue
        labels = [label_key(row.cells[header]) for header in headers if question.find(tidy(row.cells[header]))]
        filling_several += len(labels) > 1
        if len(set(labels)) < len(labels):
            repeating.append((row.where, headers))
    if len(repeating) > max(1, _REPEATS_OF_CODERS * filling_several):
        where, headers = repeating[0]
        raise InputError(
            f"{where}: the columns {', '.join(map(repr, headers))} have the same label here, as in {len(repeating):,} "
            f"rows. If they are several people's answers, train with --set 'coders={','.join(headers)}'. If they are "
            "one person's labels, clear the repeated ones."
        )


def _name_pairs_of_ticks(question: Question, rows: Sequence[CodedRow]) -> None:
    """With the two labels 0 and 1, `[0, 1]` is both of them, unless every row has such a 0 or 1 for each label."""
    if sorted(question.labels) != ["0", "1"]:
        return
    headers = [(row, header) for row in rows for header in row.list_headers(question)[:1]]
    lists = [(row, header, parsed(row.cells[header], numbers=True)) for row, header in headers]
    lists = [(row, header, value) for row, header, value in lists if not is_blank(value)]
    if all(is_multi_hot(value, question) for _, _, value in lists):
        for row, header, ticks in lists:
            row.update({header: [label for label, tick in zip(question.labels, ticks, strict=True) if tick]})


def with_labels_joined(rows: Sequence[CodedRow]) -> list[CodedRow]:
    """Returns one row for each text, if the table repeats a text for each of its labels, as Taguette's do.

    In a table that ever has several labels in one row, a repeated text is a correction or another coder's answer.
    """
    several = [question.name for question in rows[0].reader.codebook.questions if question.several]
    answers = {row: row.answers for row in rows if not row.votes}
    labels = {}
    for row, given in answers.items():
        ticked = {name: ticks for name in several if isinstance(ticks := given.get(name), Ticks)}
        if any(ticks.no is not None or len(ticks.yes) > 1 for ticks in ticked.values()):
            return list(rows)
        labels[row] = tuple((name, label) for name, ticks in ticked.items() for label in ticks.yes)
    labelled = [row for row in labels if labels[row] and row.text]
    groups = list(map_reduce(labelled, lambda row: (row.id, row.work)).values())
    if len(groups) == len(labelled):
        groups = _texts_with_numbered_rows(labelled, labels)

    joined: set[CodedRow] = set()
    for group in groups:
        for first, *others in _copies(group, labels):
            if others:
                _join(first, others, answers)
                joined.update(others)
    for origin in origins_of([rows[0].where]) if joined else ():
        origin.note(f"{len(joined):,} row(s) repeat a text to give it a further label, and are joined to its first.")
    return [row for row in rows if row not in joined]


def _texts_with_numbered_rows(rows: Sequence[CodedRow], labels: Mapping[CodedRow, Hashable]) -> list[list[CodedRow]]:
    """Returns the rows of each repeated text if the ids only number the rows: many repeat, and none with one label."""
    repeated = [group for group in map_reduce(rows, lambda row: row.work).values() if len(group) > 1]
    differing = sum(len({labels[row] for row in group}) == len(group) for group in repeated)
    return repeated if are_rows_for_labels(differing, len(repeated)) else []


def _copies(group: Sequence[CodedRow], labels: Mapping[CodedRow, Hashable]) -> list[list[CodedRow]]:
    """A label that comes again belongs to another copy of the text, as with a retweet in a table without ids."""
    seen: Counter[Hashable] = Counter()
    copies: dict[int, list[CodedRow]] = {}
    for row in group:
        seen[labels[row]] += 1
        copies.setdefault(seen[labels[row]], []).append(row)
    return list(copies.values())


def _join(first: CodedRow, others: Sequence[CodedRow], answers: Mapping[CodedRow, Mapping[str, Any]]) -> None:
    for question in first.reader.codebook.questions:
        answering = [row for row in (first, *others) if question.name in answers[row]]
        if not answering:
            continue
        given = [answers[row][question.name] for row in answering]
        if question.several:
            applying = [label for label in question.labels if Ticks((label.lower(),)) in given]
            first.update(first.by_question()[question].cells_for(applying))
        elif len(set(given)) > 1:
            other = next(row for row, answer in zip(answering, given, strict=True) if answer != given[0])
            raise InputError(
                f"{other.where} repeats the text of {answering[0].where} with a further label, but with another answer "
                f"to {question.name!r}. Make the two agree. If two people coded them, add a column named 'coder'."
            )
        else:
            cells = answering[0].cells
            first.update({header: cells[header] for header in cells if header_key(header) == header_key(question.name)})
