"""doccano's JSON and JSONL exports, in which `label` is a list. Its CSV export is an ordinary table."""

from collections.abc import Mapping, Set
from typing import Any, Optional

from allennlp_kd.data.tools.base import Annotation, Item, Tool, without


class Doccano(Tool):
    description = "doccano's examples: one with an empty list of labels is not labelled"

    def writes(self, headers: Set[str]) -> bool:
        return {"id", "label", "text", "Comments"} <= headers or {"id", "label", "data"} <= headers

    def read(self, record: Mapping[str, Any]) -> Optional[Item]:
        if not isinstance(record["label"], list):
            return None
        cells = without(record, ["label"])
        if "text" not in cells:
            # Older versions call the text `data`.
            cells["text"] = cells.pop("data")
        return Item(cells, [Annotation({"label": record["label"]})])


TOOL = Doccano()
