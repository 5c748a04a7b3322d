"""From a table's columns to rows: what the stance and the claim layouts share."""

import json
import logging
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar, Optional

from allennlp_kd.data.parts import files_of, parts_marked, rows_in_part
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.tables.headers import Record, header_key, is_blank, unique_headers
from allennlp_kd.tables.reading import read_table

logger = logging.getLogger(__name__)

LABEL_HEADERS = ("label", "stance", "stance 1", "annotation", "gold label", "verdict", "class", "labels")

# Half of a surrogate pair is what remains of an emoji cut in two. Tokenizers refuse it.
_BROKEN = re.compile(r"[\ud800-\udfff\ufeff\u200b]")


class OtherLayout(InputError):
    """The file, or the `columns` setting, does not even name this layout's first text."""


def tidy(cell: Any) -> str:
    """A cell as text on one line. A spreadsheet's 3.0 is the 3 that was typed."""
    if is_blank(cell):
        return ""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _BROKEN.sub("", text))
    return " ".join(text.split())


@dataclass(frozen=True)
class Layout(ABC):
    """Reads files of text pairs. `columns` holds (role, header) for the headers that are not usual ones."""

    names: ClassVar[tuple[str, str]]
    usual_headers: ClassVar[Mapping[str, tuple[str, ...]]]
    """For each role, the headers that are found without `columns`, the likeliest first."""

    columns: tuple[tuple[str, str], ...] = ()
    encoding: Optional[str] = None
    carried: tuple[str, ...] = field(default=(), kw_only=True)
    """The headers of further columns to put into each row's `cells`."""

    def __post_init__(self) -> None:
        roles = [*self.names, "label", "id"]
        for role, _ in self.columns:
            if role not in self.usual_headers:
                raise OtherLayout(f"The columns setting has an unknown key {role!r}. {suggestion(role, roles)}")

    @abstractmethod
    def row(self, record: Mapping[str, Any], where: str) -> Row:
        """The row for one record, such as a JSON object given for prediction."""

    def records(self, path: str | Path, part: Optional[str] = None) -> Iterator[tuple[dict[str, Any], Row]]:
        """Each of the user's records with its row. Without a `part`, they are read as they are asked for."""
        pairs = (pair for file in files_of(path, part) for pair in self._file_records(file))
        if part is None:
            return pairs
        found = list(pairs)
        if part == "train":
            self._require_named_columns(found[0][0], found[0][1].where)
        marks = [(tidy(self._fields(cells, row.where).get("set")), row.where) for cells, row in found]
        return compress(found, rows_in_part(marks, part, path))

    def rows(self, path: str | Path, part: Optional[str] = None) -> list[Row]:
        return [row for _, row in self.records(path, part)]

    def held_out_rows(self, path: str | Path, wanted: Sequence[str]) -> list[Row]:
        """All rows, unless a `set` column or the names in a folder mark several parts: then the first `wanted` one."""
        found = list(self.records(path))
        marked = parts_marked(path, [tidy(self._fields(cells, row.where).get("set")) for cells, row in found])
        if not marked:
            return self.rows(path)
        part = next(part for part in wanted if part in marked)
        rows = self.rows(path, part)
        logger.warning(
            "%s holds several parts. Only its %d %s rows, of %d, are used.", path, len(rows), part, len(found)
        )
        return rows

    def as_read(self, row: Row) -> Row:
        """A row that another model's layout made, as this one would have made it."""
        return row

    def with_texts(self, record: Mapping[str, Any], first: str, second: str) -> dict[str, Any]:
        """The record with other texts under its own headers, and without the offsets into its old ones."""
        roles = _roles(self, tuple(record))
        stale = {header for role, header in roles.items() if role.endswith("_entities")}
        texts = {roles.get(role, role): text for role, text in zip(self.names, (first, second), strict=True)}
        return {header: cell for header, cell in record.items() if header not in stale} | texts

    def _file_records(self, file: Path) -> Iterator[tuple[dict[str, Any], Row]]:
        return ((cells, self.row(cells, where)) for cells, where in self._table(file))

    def _table(self, file: Path) -> Iterator[Record]:
        return read_table(file, _known_headers(self), self.encoding)

    def _fields(self, record: Mapping[str, Any], where: str) -> dict[str, Any]:
        """The record's cells by role. A role with no column is absent."""
        if not isinstance(record, Mapping):
            raise InputError(f"{where}: expected an object with the keys {' and '.join(self.names)}.")
        headers = tuple(record)
        try:
            roles = _roles(self, headers)
        except InputError:
            # Raised again with the place, which would defeat the cache.
            unique_headers(headers, _known_headers(self), where)
            raise
        return {role: record[header] for role, header in roles.items()}

    def _first_text(self, fields: Mapping[str, Any], record: Mapping[str, Any], where: str) -> str:
        role = self.names[0]
        if role not in fields:
            ids = " An id is not text: fetch each id's text into a column first." if "id" in fields else ""
            raise self._no_column(role, record, where, ids)
        if isinstance(fields[role], (list, dict)):
            raise InputError(f"{where}: the {role} is {fields[role]!r:.60}. Give it as one string.")
        text = tidy(fields[role])
        if not text:
            raise InputError(f"{where}: the {role} is missing from this row. Fill it in, or delete the row.")
        return text

    def _no_column(self, role: str, record: Mapping[str, Any], where: str, advice: str = "") -> InputError:
        found = ", ".join(f"{header!r:.40}" for header in list(record)[:30] if not is_blank(header))
        wanted = dict(self.columns).get(role, role)
        return (OtherLayout if role == self.names[0] else InputError)(
            f"{where}: the {role} is missing: there is no column {wanted!r}. The columns found are: "
            f"{found or 'none'}.{advice} If one of them holds the {role}, rename it {role!r}, or train with "
            f"--set columns='{json.dumps({role: 'ITS HEADER'})}'."
        )

    def _require_named_columns(self, record: Mapping[str, Any], where: str) -> None:
        """A misspelt column would otherwise be left out of training, or give way to a usual one, without a word."""
        present = set(map(header_key, record))
        for role, header in self.columns:
            if header_key(header) not in present:
                raise self._no_column(role, record, where)

    @staticmethod
    def _label(fields: Mapping[str, Any]) -> Optional[str]:
        return tidy(fields.get("label")).lower() or None

    def _common(self, fields: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of a Row that all layouts fill alike."""
        label, headers = fields.get("label"), {header_key(header): header for header in record} if self.carried else {}
        cells = tuple(
            (name, tidy(record[headers[header_key(name)]])) for name in self.carried if header_key(name) in headers
        )
        spelling = label if type(label) in (bool, int, float) else tidy(label)
        return {"label": self._label(fields), "id": self._id(fields), "spelling": spelling, "cells": cells}

    @staticmethod
    def _id(fields: Mapping[str, Any]) -> Any:
        value = fields.get("id")
        if is_blank(value):
            return None
        return value if isinstance(value, (str, int, float, list, dict)) else str(value)


@lru_cache(maxsize=64)
def _known_headers(layout: Layout) -> frozenset[str]:
    usual = [header for headers in layout.usual_headers.values() for header in headers]
    return frozenset(map(header_key, [*usual, *dict(layout.columns).values()]))


@lru_cache(maxsize=256)
def _roles(layout: Layout, headers: tuple[str, ...]) -> dict[str, str]:
    unique_headers(headers, _known_headers(layout), "The record")
    by_key = {header_key(header): header for header in headers}
    roles = {role: by_key[header_key(name)] for role, name in layout.columns if header_key(name) in by_key}
    for role, usual in layout.usual_headers.items():
        present = [by_key[key] for key in map(header_key, usual) if key in by_key]
        free = [header for header in present if header not in roles.values()]
        if free and role not in roles:
            roles[role] = free[0]
            if len(free) > 1 and role != "id":
                logger.warning(
                    "The %s is read from the column %r, not %r. The columns setting can choose the other.",
                    role,
                    *free[:2],
                )
    return roles
