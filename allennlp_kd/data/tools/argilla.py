"""Argilla's records, either flattened into `QUESTION.responses` columns or nested under `fields` and `responses`."""

from collections.abc import Iterator, Mapping, Set
from itertools import zip_longest
from typing import Any, Optional

from allennlp_kd.data.cells import parsed, tidy
from allennlp_kd.data.tools.base import Annotation, Item, Tool, without

_RESPONSES = ".responses"
_LEFT_OUT = {"draft": "have only a draft answer", "discarded": "were discarded"}


class Argilla(Tool):
    description = (
        "Argilla's records: each response is a vote, except drafts and discarded ones; suggestions are not read"
    )

    def writes(self, headers: Set[str]) -> bool:
        return {"fields", "responses"} <= headers or any(header.endswith(_RESPONSES) for header in headers)

    def read(self, record: Mapping[str, Any]) -> Optional[Item]:
        if isinstance(record.get("fields"), dict):
            metadata = record.get("metadata")
            cells = {**metadata, **record["fields"]} if isinstance(metadata, dict) else record["fields"]
            return Item(cells, list(_nested_answers(record.get("responses"))), record.get("id"))
        questions = [header for header in map(str, record) if header.endswith(_RESPONSES)]
        if not questions:
            return None
        answers = [answer for question in questions for answer in _flat_answers(record, question)]
        spent = [question + ending for question in questions for ending in ("", ".users", ".status")]
        return Item(without(record, spent), answers)

    def short_name(self, header: str) -> str:
        return header.removesuffix(_RESPONSES)


def _as_list(cell: Any) -> list[Any]:
    value = parsed(cell, numbers=True)
    if isinstance(value, list):
        return value
    return [value] if tidy(value) else []


def _flat_answers(record: Mapping[str, Any], question: str) -> Iterator[Annotation]:
    values = _as_list(record[question])
    if not values:
        # The question is still named, so that every record of the file is read for the same one.
        yield Annotation({question: None})
    users = _as_list(record.get(f"{question}.users"))
    statuses = _as_list(record.get(f"{question}.status"))
    for value, user, status in zip_longest(values, users, statuses):
        yield Annotation({question: value}, user, left_out=_LEFT_OUT.get(tidy(status)))


def _nested_answers(responses: Any) -> Iterator[Annotation]:
    for question, given in responses.items() if isinstance(responses, dict) else ():
        for response in _as_list(given):
            if isinstance(response, dict):
                left_out = _LEFT_OUT.get(tidy(response.get("status")))
                yield Annotation({question: response.get("value")}, response.get("user_id"), left_out=left_out)


TOOL = Argilla()
