"""Decides whether a row without any of a question's several labels has none of them, or was not coded.

People who tick the labels that apply leave the other rows blank. Reading those as unlabelled would compute every
share among the ticked rows alone. One row can't tell the two apart, so the whole table is looked at.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Optional

from more_itertools import map_reduce

from allennlp_kd.data.answers import LEFT_OUT, VOTE_PREFIX
from allennlp_kd.data.cells import parsed, tidy
from allennlp_kd.data.codebook import NO, Question
from allennlp_kd.data.coded_rows import CodedRow, labels_in
from allennlp_kd.data.coding import Ticks
from allennlp_kd.data.question_cells import NONE_APPLIES, QuestionCells
from allennlp_kd.data.reviewed import CHOSEN_BY
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import is_blank, origins_of

UNLIKELY_RUN = 1e-6
"""Blank rows at a table's end that are less likely than this may be where the coder stopped answering a question."""


class _State(Enum):
    TICKED = auto()
    SAYS_NONE = auto()
    """It has `none`, an empty list or a 0, which shows that its coder does not leave a no blank."""
    MISSING = auto()
    """It has a mark such as NA."""
    BLANK_BUT_CODED = auto()
    BLANK = auto()


@dataclass
class _Response:
    """One person's answers about one text: a row's own, or those of the coder `vote`.

    A coder's are in their own column for each question, or else in the one cell `vote` of a tool's export.
    """

    row: CodedRow
    cells: dict[str, Any]
    vote: Optional[str] = None

    def __post_init__(self) -> None:
        self.answers = labels_in(self.row.by_question(self.cells)) if self.vote else self.row.answers
        # The rows that a review added were coded later, and perhaps by someone with other habits.
        self.coder = self.vote or self.row.coder, tidy(self.row.cells.get(CHOSEN_BY))

    def _cells_for(self, question: Question) -> QuestionCells:
        return self.row.by_question(self.cells if self.vote else None)[question]

    def state(self, question: Question) -> _State:
        if self.vote in self.row.coder_columns and question.name not in self.cells:
            return _State.MISSING
        answer = self.answers.get(question.name)
        cells = self._cells_for(question)
        if answer is not None:
            says_no = answer in (Ticks(()), Ticks((NONE_APPLIES,))) or NO in cells.ticks().values()
            return _State.SAYS_NONE if says_no else _State.TICKED
        if not all(map(is_blank, cells.written())):
            return _State.MISSING
        return _State.BLANK_BUT_CODED if self.answers else _State.BLANK

    def write_none(self, question: Question) -> None:
        """Writes the answer as its coder could have, so that it holds in any table that the row is copied to."""
        filled = self._cells_for(question).cells_for([])
        self.cells = self.cells | filled
        if self.vote and self.vote in self.row.coder_columns:
            filled = {self.row.coder_columns[self.vote][question.name]: NONE_APPLIES}
        elif self.vote:
            filled = {self.vote: json.dumps(self.cells, default=str)}
        self.row.update(filled)


def _responses(row: CodedRow) -> list[_Response]:
    if not row.votes:
        return [_Response(row, row.cells)] if row.text and is_blank(row.cells.get(LEFT_OUT)) else []
    # A blank in a coder's own column is a row that was left to the others.
    votes = {header: parsed(cell, objects=True) for header, cell in row.cells.items() if VOTE_PREFIX in str(header)}
    for coder, headers in row.coder_columns.items():
        if not all(is_blank(row.cells[header]) for header in headers.values()):
            votes[coder] = {question: row.cells[header] for question, header in headers.items()}
    return [_Response(row, cells, header) for header, cells in votes.items() if isinstance(cells, dict)]


def settle_blanks(rows: Sequence[CodedRow]) -> None:
    """Writes `none` into the rows where a blank means that. Raises an `InputError` where it may or may not."""
    responses = [response for row in rows for response in _responses(row)]
    questions = rows[0].reader.codebook.questions
    # Every coded row answers a question that has one label, so a row that leaves it blank was not coded.
    shows_coded_rows = any(
        question.name in response.answers for question in questions if not question.several for response in responses
    )
    origins = origins_of([rows[0].where])
    may_ask = not any(origin.is_review for origin in origins)
    for question in (question for question in questions if question.several):
        states = [(response, response.state(question)) for response in responses]
        if not any(state in (_State.TICKED, _State.SAYS_NONE) for _, state in states):
            continue
        if may_ask and not shows_coded_rows:
            _require_a_none(question, states)
        count = 0
        for of_coder in map_reduce(states, lambda pair: pair[0].coder).values():
            for response in _meaning_none(question, of_coder, may_ask):
                response.write_none(question)
                count += 1
        for origin in origins if count else ():
            origin.note(f"{count:,} coded row(s) have no label for {question.name!r}, and are read as having none.")


def _require_a_none(question: Question, states: Sequence[tuple[_Response, _State]]) -> None:
    blank = [response for response, state in states if state is _State.BLANK]
    if blank and not any(state is _State.SAYS_NONE for _, state in states):
        raise _unclear(question, blank, f"no row says {NONE_APPLIES}")


def _meaning_none(question: Question, states: Sequence[tuple[_Response, _State]], may_ask: bool) -> list[_Response]:
    """Returns those of one coder's responses in which a blank means that no label applies."""
    coded = [(response, state) for response, state in states if state not in (_State.BLANK, _State.MISSING)]
    blank = [response for response, state in coded if state is _State.BLANK_BUT_CODED]
    nones = sum(state is _State.SAYS_NONE for _, state in coded)
    answered = [position for position, (_, state) in enumerate(coded) if state is not _State.BLANK_BUT_CODED]
    before_end = answered[-1] + 1 if answered else 0
    blank_before_end = before_end - len(answered)
    if nones:
        # This coder writes none where none applies, and so has skipped the blank rows, unless that was a passing habit.
        if may_ask and blank_before_end > nones:
            raise _unclear(question, blank, f"only {nones:,} say {NONE_APPLIES} or have a 0")
        return []
    blank_rate = (blank_before_end + 1) / (before_end + 2)
    if may_ask and answered and blank_rate ** (len(coded) - before_end) < UNLIKELY_RUN:
        raise _unclear(question, blank[blank_before_end:], "they all come after the last row that has one")
    return blank


def _unclear(question: Question, blank: Sequence[_Response], reason: str) -> InputError:
    return InputError(
        f"{blank[0].row.where}: {len(blank):,} row(s) have no label for {question.name!r}, and {reason}. So it is not "
        f"clear whether none applies or they were not coded. Write {NONE_APPLIES} (in 0/1 columns, 0) in those to "
        "which no label applies. Write NA in those that were not coded, or delete them."
    )
