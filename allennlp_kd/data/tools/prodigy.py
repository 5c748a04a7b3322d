"""What Prodigy's `db-out` writes: one record for each decision."""

from collections.abc import Mapping, Set
from typing import Any

from allennlp_kd.data.cells import label_key, parsed
from allennlp_kd.data.tools.base import REJECTED, SKIPPED, Annotation, Item, Tool, without

_HASHES = {"_input_hash", "_task_hash"}
_BOOKKEEPING = {
    *_HASHES,
    *("answer", "accept", "label", "options", "config", "meta"),
    *("_annotator_id", "_session_id", "_timestamp", "_view_id"),
}


class Prodigy(Tool):
    description = "Prodigy's decisions: only accepted labels count, and each annotator or session is a coder"
    decision = "answer"

    def writes(self, headers: Set[str]) -> bool:
        return "answer" in headers and not headers.isdisjoint(_HASHES)

    def read(self, record: Mapping[str, Any]) -> Item:
        # Rejecting a label says what the text is not, which names no class.
        left_out = {"accept": None, "reject": REJECTED}.get(label_key(record["answer"]), SKIPPED)
        answer = Annotation(
            choices={"label": _chosen(record)},
            coder=record.get("_annotator_id") or record.get("_session_id"),
            time=record.get("_timestamp"),
            left_out=left_out,
            is_additive="accept" not in record,
        )
        cells = without(record, _BOOKKEEPING)
        meta = parsed(record.get("meta"), objects=True)
        if isinstance(meta, dict):
            cells |= without(meta, cells)
        return Item(cells, [answer], record.get("_input_hash"))


def _chosen(record: Mapping[str, Any]) -> Any:
    """Returns the options that were ticked, or else the one label that was put to the annotator."""
    ticked = parsed(record.get("accept"))
    return ticked if isinstance(ticked, list) else record.get("label")


TOOL = Prodigy()
