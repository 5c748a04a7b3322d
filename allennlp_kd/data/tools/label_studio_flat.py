"""Label Studio's JSON-MIN, CSV and TSV exports, which have one record for each annotation."""

from collections.abc import Mapping, Set
from typing import Any

from allennlp_kd.data.cells import parsed
from allennlp_kd.data.tools.base import SKIPPED, Annotation, Item, Tool, is_true, without

_MARKS = {"annotator", "annotation_id", "lead_time"}
_BOOKKEEPING = {*_MARKS, "created_at", "updated_at", "was_cancelled", "agreement", "history"}


class LabelStudioFlat(Tool):
    description = "Label Studio's annotations: each is a vote on its task, unless it was cancelled"
    fixed_headers = ("annotator", "annotation_id", "lead_time", "was_cancelled")

    def writes(self, headers: Set[str]) -> bool:
        return headers >= _MARKS

    def read(self, record: Mapping[str, Any]) -> Item:
        answer = Annotation(
            coder=record["annotator"],
            time=record.get("updated_at"),
            left_out=SKIPPED if is_true(record.get("was_cancelled")) else None,
        )
        return Item(without(record, _BOOKKEEPING), [answer])

    def labels(self, cell: Any) -> Any:
        match parsed(cell, objects=True):
            case {"choices": list(chosen)}:
                return chosen
            case [{"rating": rating}]:
                return rating
            case [{"taxonomy": [*paths]}] if all(isinstance(path, list) for path in paths):
                return [" > ".join(map(str, path)) for path in paths]
        return cell


TOOL = LabelStudioFlat()
