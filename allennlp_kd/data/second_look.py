"""What a review adds to labelled rows: the answers that were settled, and those of a blind second look.

A table holds them in further columns, such as `settled: tone`, `checked: tone` and `check_probability: tone`. In a
review's workbook people write them on sheets of their own, which `with_sheets_joined` moves into those columns.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.cells import number_in, tidy
from allennlp_kd.data.coding import Answer
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.statistics.two_phases import SecondLook
from allennlp_kd.tables.headers import Record, is_blank
from allennlp_kd.tables.sheets import REVIEW_ROW

SETTLED = "settled"
CHECKED = "checked"
CHECK_PROBABILITY = "check_probability"
DRAW_PROBABILITY = "draw_probability"
"""A row's probability to be on the sheet `check`. How much of that gets done is not yet known."""

CHECK_ROW = "check_row"
DISPUTED_ROW = "disputed_row"
"""These two give the number of the labelled row that a record of another sheet is about."""
QUESTION = "question"
NOT_ASKED = "(not asked)"

_NUMBERED = re.compile(r"(\d{1,7}) of (\d{1,7})")
_COLUMN = re.compile(f"({SETTLED}|{CHECKED}|{CHECK_PROBABILITY}|{DRAW_PROBABILITY}): (.+)")


def column(kind: str, question: str) -> str:
    """Returns the header of one of a review's columns for a question."""
    return f"{kind}: {question}"


@lru_cache(maxsize=256)
def reviewed_questions(headers: tuple[str, ...]) -> list[str]:
    """Returns the questions that have any such column."""
    return list(dict.fromkeys(match[2] for match in map(_COLUMN.fullmatch, map(str, headers)) if match))


def row_number(record: Mapping[str, Any]) -> Optional[tuple[int, int]]:
    """Returns the record's number in a review and how many rows that had, or `None` if it has no such number."""
    numbered = _NUMBERED.fullmatch(tidy(record.get(REVIEW_ROW)))
    return (int(numbered[1]), int(numbered[2])) if numbered else None


def probability_in(record: Mapping[str, Any], header: str, where: str) -> float:
    """Returns the probability in a cell, which is 0 if the cell is blank."""
    cell = tidy(record.get(header))
    probability = number_in(cell) if cell else 0.0
    if probability is None or not 0 <= probability <= 1:
        raise InputError(
            f"{where}: {header!r} is {cell!r:.40}, and must be from 0 to 1. Put back what kd-review wrote."
        )
    return probability


def _row_meant(record: Record, header: str, by_number: Mapping[float, dict[str, Any]]) -> dict[str, Any]:
    number = number_in(tidy(record.cells.get(header)))
    if number is None or number not in by_number:
        raise InputError(
            f"{record.where}: the {header} is {tidy(record.cells.get(header))!r:.40}, and no labelled row has that "
            f"number in {REVIEW_ROW}. Put back what kd-review wrote, and any labelled rows that were deleted."
        )
    return by_number[number]


def _join_checks(labelled: Sequence[Record], answers: Iterable[tuple[dict[str, Any], Any]], question: str) -> None:
    """Writes the `answers` into their rows, and each row's probability to have been checked in this review or before.

    The sheet is in random order, so one that is half done gave each row half of its probability.
    """
    checked, earlier, drawn = (column(kind, question) for kind in (CHECKED, CHECK_PROBABILITY, DRAW_PROBABILITY))
    expected = sum(probability_in(cells, drawn, where) for cells, where in labelled if is_blank(cells.get(checked)))
    done = 0
    for cells, answer in answers:
        if not is_blank(cells.get(drawn)) and is_blank(cells.get(checked)):
            cells[checked] = answer
            done += 1
    for cells, where in labelled:
        now = min(1.0, probability_in(cells, drawn, where) * done / expected) if done else 0.0
        cells[earlier] = round(1 - (1 - probability_in(cells, earlier, where)) * (1 - now), 9) or None
        cells.pop(drawn, None)


def _is_of_sheet(record: Record, header: str) -> bool:
    """In a workbook only that sheet has the column, and in data frames that were put together only its rows fill it."""
    has_both = CHECK_ROW in record.cells and REVIEW_ROW in record.cells
    return header in record.cells and not (has_both and is_blank(record.cells[header]))


def with_sheets_joined(records: Iterable[Record]) -> list[Record]:
    """Returns the records of a review's sheets as one table, which has none for `check` and `disagreements`."""
    checks, disputes, rows = [], [], []
    for record in records:
        if _is_of_sheet(record, CHECK_ROW):
            checks.append(record)
        elif _is_of_sheet(record, DISPUTED_ROW):
            disputes.append(record)
        else:
            rows.append(Record(dict(record.cells), record.where))
    labelled = [record for record in rows if row_number(record.cells)]
    by_number = {float(number[0]): cells for cells, _ in labelled if (number := row_number(cells))}
    questions = reviewed_questions(tuple(dict.fromkeys(header for cells, _ in labelled for header in cells)))

    for record in disputes:
        if is_blank(record.cells.get(SETTLED)):
            continue
        question = tidy(record.cells.get(QUESTION))
        if question not in questions:
            raise InputError(f"{record.where}: there is no question {question!r}. {suggestion(question, questions)}")
        _row_meant(record, DISPUTED_ROW, by_number)[column(SETTLED, question)] = record.cells[SETTLED]
    for question in questions:
        if checks and question not in checks[0].cells:
            raise InputError(f"{checks[0].where}: there is no column {question!r}. Put back the one kd-review wrote.")
        done = (record for record in checks if tidy(record.cells.get(question)) not in ("", NOT_ASKED))
        answers = [(_row_meant(record, CHECK_ROW, by_number), record.cells[question]) for record in done]
        _join_checks(labelled, answers, question)
    return rows


def _overruled(answer: Answer, label: Any) -> Answer:
    """The votes stay as they were first cast, since they show the coders' agreement."""
    votes = (answer.first.votes if answer.first else ()) or answer.votes
    final = answer.labelled_as(label)._replace(votes=votes, adjudicated=bool(votes), shares=None, first=None)
    return final._replace(first=final) if answer.first else final


def concluded(answer: Answer) -> Answer:
    """Returns an item's answer with the settled or else the checked label in the place of its own."""
    look = answer.look
    if answer.settled is not None:
        return _overruled(answer._replace(settled=None, look=None), answer.settled)
    if look is None or look.label is None:
        return answer
    earlier = answer.first or answer
    before = tuple(vote for _, vote in earlier.votes) if earlier.is_by_votes else (earlier.label,)
    if before == (None,):
        return answer._replace(look=None)
    return _overruled(answer._replace(look=look._replace(label=None, before=before)), look.label)


def second_look_of(rows: Sequence[Row], labels: Sequence[str]) -> Optional[SecondLook]:
    """Returns the second look at one head's resolved rows, or None if none of them was checked."""
    looks = [row.answer.look for row in rows]
    if not any(look and look.before for look in looks):
        return None
    one_hot = dict(zip(labels, np.eye(len(labels)), strict=True))
    last = np.array([row.shares or one_hot[str(row.label)] for row in rows])
    first = last.copy()
    for position, look in enumerate(looks):
        if look and look.before:
            first[position] = np.mean([one_hot[label] for label in look.before], axis=0)
    probabilities = np.array([look.probability if look else 0.0 for look in looks])
    return SecondLook(first, last, probabilities, np.array([bool(look and look.before) for look in looks]))
