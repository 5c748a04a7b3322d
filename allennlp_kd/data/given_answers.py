"""The answers that a program gives beside its rows, as the cells of a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from allennlp_kd.data.codebook import Codebook, Question
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import is_blank
from allennlp_kd.tables.reading import records_in

_SEVERAL_COLUMNS = "The labels have several columns. Give one label for each row, or a codebook."


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value


def _by_question(codebook: Codebook, answers: Any) -> list[Any]:
    """Returns a row's answer to each question. scikit-learn leaves out the axis of the outputs if there is one."""
    questions = codebook.questions
    if codebook.only_question or is_blank(answers):
        return [answers] * len(questions)
    values = [answers] if isinstance(answers, str) or not hasattr(answers, "__iter__") else list(answers)
    if len(values) != len(questions):
        raise InputError(
            f"A row's labels are {answers!r:.60}, and the codebook has {len(questions)} questions. Give a data frame "
            "with a column for each, or a dictionary for each row."
        )
    return list(map(_plain, values))


def _are_ticks(question: Question, values: list[Any]) -> bool:
    """Says whether each list among all rows' answers to a question has a 0 or 1 for each of its several labels."""
    lists = [value for value in values if isinstance(value, (list, tuple))]
    has_one_for_each = all(len(each) == len(question.labels) for each in lists)
    return has_one_for_each and all(is_blank(tick) or tick in (0, 1) for each in lists for tick in each)


def _cells_of(question: Question, value: Any, are_ticks: bool) -> dict[str, Any]:
    if not question.several:
        if isinstance(value, (list, tuple)) and not question.labels:
            raise InputError(_SEVERAL_COLUMNS)
        return {question.name: value}
    if is_blank(value):
        # A blank cell might mean that no label applies, and a program says that with an empty list.
        return {question.name: "NA"}
    if are_ticks and isinstance(value, (list, tuple)):
        return {f"{question.name}_{label}": tick for label, tick in zip(question.labels, value, strict=True)}
    return {question.name: list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else value}


def answer_cells(codebook: Codebook, answers: Any) -> list[dict[str, Any]]:
    """Returns each row's answers by header.

    # Parameters

    codebook : `Codebook`
        The questions. Without the user's own, it is one that lists no labels.
    answers : `Any`
        A data frame with the columns that a file would have, or for each row a dictionary or its answer to each
        question. Where several labels may apply, that is a list of those that do, or a 0 or 1 for each label.
    """
    if hasattr(answers, "columns"):
        if not codebook.is_given:
            raise InputError(_SEVERAL_COLUMNS)
        return [record.cells for record in records_in(answers)]
    if hasattr(answers, "notna"):
        answers = answers.astype(object).where(answers.notna(), None)
    rows = list(map(_plain, answers))
    cells: list[dict[str, Any]] = [dict(row) if isinstance(row, Mapping) else {} for row in rows]
    listed = {at: _by_question(codebook, row) for at, row in enumerate(rows) if not isinstance(row, Mapping)}
    for question, values in zip(codebook.questions, zip(*listed.values(), strict=True), strict=False):
        are_ticks = _are_ticks(question, list(values))
        for at, value in zip(listed, values, strict=True):
            cells[at] |= _cells_of(question, value, are_ticks)
    return cells
