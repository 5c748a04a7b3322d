"""The objects that a program gives where a setting takes a path."""

import os
from collections.abc import Mapping
from typing import Any

from allennlp_kd.model.scorer import Scorer
from allennlp_kd.settings import TAKE_DOCUMENTS, TAKE_TABLES
from allennlp_kd.tables.table import Table


def _is_object(value: Any) -> bool:
    return not (value is None or isinstance(value, (str, os.PathLike, int, float)))


class GivenObjects:
    """Takes the tables, the documents and the Scorers out of some settings, since a config can hold only JSON.

    In `settings`, each has given way to a name such as `<train>`, by which messages call it too.
    """

    def __init__(self, changes: Mapping[str, Any]) -> None:
        self.tables: dict[str, Table] = {}
        self.scorers: dict[str, Scorer] = {}
        self.documents: dict[str, Any] = {}
        self.settings = {setting: self._named(setting, value) for setting, value in changes.items()}

    @property
    def by_name(self) -> dict[str, Any]:
        return {**self.tables, **self.scorers, **self.documents}

    def _named(self, setting: str, value: Any) -> Any:
        if setting in TAKE_TABLES:
            return self._table(f"<{setting}>", value)
        if setting == "other_tests" and isinstance(value, Mapping):
            return {domain: self._table(f"<other_tests {domain}>", table) for domain, table in value.items()}
        if setting == "teacher" and isinstance(value, (list, tuple)):
            return [self._scorer(f"<teacher {position}>", teacher) for position, teacher in enumerate(value)]
        if setting == "teacher":
            return self._scorer("<teacher>", value)
        if setting in TAKE_DOCUMENTS and _is_object(value):
            self.documents[f"<{setting}>"] = value
            return f"<{setting}>"
        return value

    def _table(self, name: str, value: Any) -> Any:
        is_other_list = isinstance(value, list) and not (value and isinstance(value[0], Mapping))
        if is_other_list or not _is_object(value):
            return value
        self.tables[name] = Table.of(value, name)
        return name

    def _scorer(self, name: str, value: Any) -> Any:
        if not hasattr(value, "logits"):
            return value
        self.scorers[name] = value
        return name
