"""Toloka's results, which have one row for each task of each assignment."""

from collections.abc import Mapping, Set
from typing import Any

from allennlp_kd.data.cells import tidy
from allennlp_kd.data.tools.base import REJECTED, SKIPPED, Annotation, Item, Tool, without

_BOOKKEEPING = {"ASSIGNMENT:worker_id", "ASSIGNMENT:status", "ASSIGNMENT:task_id"}
_LEFT_OUT = {"REJECTED": REJECTED, "SKIPPED": SKIPPED, "EXPIRED": SKIPPED}


class Toloka(Tool):
    description = "Toloka's results: each row is a vote on its task, unless it was rejected"
    fixed_headers = _BOOKKEEPING
    prefixes = ("INPUT:", "OUTPUT:")

    def writes(self, headers: Set[str]) -> bool:
        return not headers.isdisjoint(_BOOKKEEPING)

    def read(self, record: Mapping[str, Any]) -> Item:
        answer = Annotation(
            choices={header: cell for header, cell in record.items() if str(header).startswith("OUTPUT:")},
            coder=record.get("ASSIGNMENT:worker_id"),
            left_out=_LEFT_OUT.get(tidy(record.get("ASSIGNMENT:status")).upper()),
        )
        return Item(without(record, _BOOKKEEPING), [answer], record.get("ASSIGNMENT:task_id"))

    def short_name(self, header: str) -> str:
        return header.removeprefix("INPUT:").removeprefix("OUTPUT:")


TOOL = Toloka()
