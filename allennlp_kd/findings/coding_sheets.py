"""Lays out a sample's rows for coding: one sheet with all their columns, and a blind one for each coder."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Optional

from allennlp_kd.data.blind_sheets import CODER, key_sheet
from allennlp_kd.data.cells import label_key
from allennlp_kd.data.codebook import Codebook, Question
from allennlp_kd.data.designs import SAMPLE_DRAW, SAMPLE_PROBABILITY
from allennlp_kd.data.guesses import guesses_among
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.question_cells import NONE_APPLIES
from allennlp_kd.errors import InputError
from allennlp_kd.predict.plain_tables import label_columns
from allennlp_kd.tables.headers import header_key
from allennlp_kd.tables.sheets import CODEBOOK, KEY, Sheet

logger = logging.getLogger(__name__)

OF_THE_DESIGN = (SAMPLE_PROBABILITY, SAMPLE_DRAW)
PROSE = ("text", "claim", "evidence")
"""The roles whose columns are wide."""
ROWS = "rows"
"""The title of the sheet that is coded."""


def sure_answer_keys(codebook: Codebook) -> frozenset[str]:
    """Returns the `header_key` of each column that holds answers for sure. One with a label's name alone may not."""
    labels = {header_key(label) for question in codebook.questions if question.several for label in question.labels}
    return label_columns(codebook) - (labels - {header_key(question.name) for question in codebook.questions})


def _earlier_answers(headers: Sequence[str], codebook: Codebook) -> set[str]:
    """Returns the headers that hold answers. Columns with labels' names do only if each label of a question has one."""
    keys = set(sure_answer_keys(codebook))
    for question in codebook.questions:
        if question.several and set(map(header_key, question.labels)) <= set(map(header_key, headers)):
            keys |= set(map(header_key, question.labels))
    return {header for header in headers if header_key(header) in keys}


def codebook_sheet(codebook: Codebook) -> Sheet:
    records = []
    for question in codebook.questions:
        how = f"Write all that apply, joined by ;, or {NONE_APPLIES}." if question.several else ""
        records.append({"column": question.name, "meaning": f"{question.ask} {how}".strip() or None})
        for label, definition in zip(question.labels, question.definitions, strict=True):
            records.append({"answer": label, "meaning": definition or None})
    return Sheet(["column", "answer", "meaning"], records, prose=["meaning"])


class CodingSheets:
    """
    The sheets of a sample.

    # Parameters

    records : `Sequence[Mapping[str, Any]]`
        The drawn records, with their design.
    numbers : `Sequence[int]`
        The number of each in the corpus. Coders get it as the id where the corpus has none.
    layout : `Layout`
        The corpus's.
    codebook : `Optional[Codebook]`
        The questions. Without it, there is one named `label`.
    labels : `Sequence[Any]`
        The labels that are offered without a codebook.
    shared_out : `Mapping[str, Sequence[int]]`
        The positions of each coder's records, if there are coders.
    """

    def __init__(
        self,
        records: Sequence[Mapping[str, Any]],
        numbers: Sequence[int],
        layout: Layout,
        codebook: Optional[Codebook],
        labels: Sequence[Any],
        shared_out: Mapping[str, Sequence[int]],
    ) -> None:
        self._questions = codebook.questions if codebook else (Question("label", tuple(labels), ()),)
        self._definitions = {CODEBOOK: codebook_sheet(codebook)} if codebook else {}
        self._numbers = numbers
        self._shared_out = shared_out

        headers = list(dict.fromkeys(header for record in records for header in record))
        if shared_out and CODER in layout.roles_in(dict.fromkeys(headers)):
            raise InputError("The corpus has a column that names coders already. Rename it, or leave --coders out.")
        swaying = _earlier_answers(headers, Codebook(tuple(self._questions))) | guesses_among(headers)
        removed = [header for header in headers if header in swaying]
        if any(record.get(header) for record in records for header in removed):
            logger.info("So that no coder is swayed, the sheet does not show the corpus's %s.", ", ".join(removed))
        kept = [header for header in headers if header not in (*removed, *OF_THE_DESIGN)]
        self._roles = layout.roles_in(dict.fromkeys(kept))
        self._records = [
            {header: record.get(header) for header in kept}
            | dict.fromkeys(question.name for question in self._questions)
            | {header: record[header] for header in OF_THE_DESIGN}
            for record in records
        ]
        self._texts = [self._roles[role] for role in layout.names if role in self._roles]
        self._id_header = self._roles.get("id", "id")

    def _sheet(self, records: Sequence[dict[str, Any]]) -> Sheet:
        choosing = {question.name: question.labels for question in self._questions if not question.several}
        return Sheet(list(records[0]), records, choosing, [self._roles[role] for role in PROSE if role in self._roles])

    @cached_property
    def _ids(self) -> list[Any]:
        """The corpus's ids if they tell the rows apart, and else ids that have the rows' numbers."""
        if "id" not in self._roles:
            return list(self._numbers)
        ids = [record[self._id_header] for record in self._records]
        if len(set(map(label_key, ids)) - {""}) == len(ids):
            return ids
        return [f"{label_key(own)} row {number}".strip() for own, number in zip(ids, self._numbers, strict=True)]

    def _of_coders(self, coders: Iterable[str]) -> tuple[list[Any], list[dict[str, Any]]]:
        """Returns the ids and the records that some coders get."""
        pairs = [(position, coder) for coder in coders for position in self._shared_out[coder]]
        return [self._ids[at] for at, _ in pairs], [self._records[at] | {CODER: coder} for at, coder in pairs]

    def records(self) -> list[dict[str, Any]]:
        """Returns the rows with all their columns. Each stands there once for each of its coders."""
        return self._of_coders(self._shared_out)[1] or self._records

    def whole(self, sample_name: str, title: str = ROWS) -> dict[str, Sheet]:
        """Returns the sheets of the file `sample_name`, which has the `records`, with any ids that coders are given."""
        if not self._shared_out:
            return {title: self._sheet(self._records)} | self._definitions
        ids, records = self._of_coders(self._shared_out)
        rows = [{self._id_header: own} | record for own, record in zip(ids, records, strict=True)]
        key = key_sheet(records, ids, self._texts[0], sample_name)
        return {title: self._sheet(rows)} | self._definitions | {KEY: key}

    def blind(self, coder: str, sample_name: str, title: str = ROWS) -> dict[str, Sheet]:
        """Returns one coder's sheets, which show only ids, texts and questions."""
        ids, records = self._of_coders([coder])
        shown = [*self._texts, *(question.name for question in self._questions)]
        rows = [
            {self._id_header: own} | {header: record[header] for header in shown}
            for own, record in zip(ids, records, strict=True)
        ]
        key = key_sheet(records, ids, self._texts[0], sample_name)
        return {title: self._sheet(rows)} | self._definitions | {KEY: key}
