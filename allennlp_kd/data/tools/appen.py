"""The full reports of Appen, formerly Figure Eight and CrowdFlower, which have one row for each judgment."""

from collections.abc import Mapping, Set
from typing import Any

from allennlp_kd.data.tools.base import Annotation, Item, Tool, is_true, without

# `_id` numbers the judgments, and so must not be taken for the item's id.
_BOOKKEEPING = {"_id", "_unit_id", "_worker_id", "_tainted"}


class Appen(Tool):
    description = "Appen's (CrowdFlower's) judgments: each is a vote on its unit, unless it is tainted"
    fixed_headers = _BOOKKEEPING

    def writes(self, headers: Set[str]) -> bool:
        return "_worker_id" in headers and not headers.isdisjoint({"_unit_id", "_id"})

    def read(self, record: Mapping[str, Any]) -> Item:
        left_out = "are tainted judgments" if is_true(record.get("_tainted")) else None
        answer = Annotation(coder=record["_worker_id"], left_out=left_out)
        return Item(without(record, _BOOKKEEPING), [answer], record.get("_unit_id"))

    def labels(self, cell: Any) -> Any:
        return cell.splitlines() if isinstance(cell, str) else cell


TOOL = Appen()
