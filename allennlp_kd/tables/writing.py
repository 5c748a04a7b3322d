"""Writes a table in the format that its file name asks for."""

import csv
import gzip
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any, Optional

from more_itertools import chunked, countable

from allennlp_kd.errors import InputError
from allennlp_kd.store.storage import atomic
from allennlp_kd.tables.apostrophes import Unguarded, needs_guard
from allennlp_kd.tables.headers import Origin
from allennlp_kd.tables.parquet import FineTime
from allennlp_kd.tables.sheets import Sheet, checked, continued, write_sheets
from allennlp_kd.tables.spool import Spool

OutputRecords = Iterable[dict[str, Any]]


@dataclass
class Style:
    """How a table is to be written, and what the writing did to it."""

    verbatim: bool = False
    """Leaves text in CSV and TSV as it came, even where a spreadsheet would run it as a formula."""
    types: dict[str, Any] = field(default_factory=dict)
    """For Parquet, the Arrow types of those columns that have one."""
    guarded: int = 0
    """How many cells have been given an apostrophe."""

    def inert(self, value: Any) -> Any:
        """Puts an apostrophe before a text that a spreadsheet would run as a formula."""
        if isinstance(value, Unguarded):
            return f"'{value}"
        if self.verbatim or not isinstance(value, str) or not needs_guard(value):
            return value
        self.guarded += 1
        return f"'{value}"


class _LongInteger:
    """The kind of the whole numbers that fit in 64 bits, but that a float would round."""


def shared_types(origins: Iterable[Origin]) -> dict[str, Any]:
    """Returns the Arrow type of each column that has the same one in all these tables."""
    tables = [{column.name: column.type for column in origin.types or ()} for origin in origins]
    first = tables[0] if tables else {}
    return {name: kind for name, kind in first.items() if all(table.get(name) == kind for table in tables)}


def check_output(path: Path) -> Callable[[Any, OutputRecords, Style], None]:
    """Returns the writer for `path`. Call it ahead of long work, whose result would have nowhere to go."""
    packed = path.suffix.lower() == ".gz"
    writer = _WRITERS.get(Path(path.stem if packed else path.name).suffix.lower())
    if writer is None:
        raise InputError(f"Can't tell the format of {path}. End its name with one of {', '.join(_WRITERS)}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    return writer


def write_table(path: str | Path, records: OutputRecords, style: Optional[Style] = None) -> int:
    """Writes `records` and returns their number. `path` appears only once it is complete."""
    path = Path(path)
    writer = check_output(path)
    packed = path.suffix.lower() == ".gz"
    counted = countable(records)
    try:
        with (
            atomic(path) as unfinished,
            unfinished.open("wb") as file,
            gzip.GzipFile("", "wb", fileobj=file, mtime=0) if packed else nullcontext(file) as stream,
        ):
            writer(stream, counted, style or Style())
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror or error}.") from error
    return counted.items_seen


def _json(value: Any) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=str)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _encoded(text: str) -> bytes:
    # Half of an emoji can't be UTF-8; it goes back as the JSON escape that it came in as.
    return text.encode("utf-8", "backslashreplace")


def json_bytes(value: Any) -> bytes:
    """Returns the value as strict JSON in UTF-8."""
    return _encoded(_json(value))


def _write_json_lines(stream: Any, records: OutputRecords, style: Style) -> None:
    for record in records:
        stream.write(_encoded(_json(record) + "\n"))


def _write_json(stream: Any, records: OutputRecords, style: Style) -> None:
    stream.write(b"[")
    for index, record in enumerate(records):
        stream.write(_encoded((",\n" if index else "\n") + _json(record)))
    stream.write(b"\n]\n")


def _surveyed(records: OutputRecords) -> tuple[dict[str, set[type]], Iterator[dict[str, Any]]]:
    """Returns each column's types, and the records again. They wait on disk, as the last may add a column."""
    columns: dict[str, set[type]] = {}
    spool: Spool[dict[str, Any]] = Spool()
    for batch in chunked(records, 1000):
        kinds = dict.fromkeys((name, _kind(value)) for record in batch for name, value in record.items())
        for name, kind in kinds:
            columns.setdefault(name, set()).add(kind)
        spool.add(batch)
    return columns, (record for batch in spool.chunks() for record in batch)


def _kind(value: Any) -> type:
    """Returns a value's type, or `str` where Parquet's usual type for it would lose digits or a time zone."""
    if type(value) is int and abs(value) > 2**53:
        return _LongInteger if abs(value) < 2**63 else str
    return str if getattr(value, "tzinfo", None) else type(value)


def _flat(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return _json(value) if isinstance(value, (list, tuple, dict)) else value


def flattened(record: dict[str, Any]) -> dict[str, Any]:
    """Returns the record with its lists and objects written as JSON."""
    return {name: _flat(value) for name, value in record.items()}


def _write_delimited(delimiter: str, stream: Any, records: OutputRecords, style: Style) -> None:
    columns, again = _surveyed(records)
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="backslashreplace", newline="")
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(map(style.inert, columns))
    writer.writerows([style.inert(_flat(record.get(name))) for name in columns] for record in again)
    text.detach()


def _write_workbook(stream: Any, records: OutputRecords, style: Style) -> None:
    columns, again = _surveyed(checked(map(flattened, records)))
    write_sheets(stream, {"Sheet": Sheet(list(columns), again)})


def _arrow_type(kinds: set[type]) -> Any:
    """Returns the Arrow type that holds values of all these kinds exactly. Failing any other, it is text."""
    import pyarrow

    kinds = kinds - {type(None)}
    exact = {
        bool: pyarrow.bool_(),
        bytes: pyarrow.binary(),
        date: pyarrow.date32(),
        time: pyarrow.time64("us"),
        datetime: pyarrow.timestamp("us"),
        timedelta: pyarrow.duration("us"),
    }
    if len(kinds) == 1 and kinds <= exact.keys():
        return exact[kinds.pop()]
    if kinds and kinds <= {int, _LongInteger}:
        return pyarrow.int64()
    if kinds and all(kind is int or issubclass(kind, float) for kind in kinds):
        return pyarrow.float64()
    return pyarrow.string()


def _in_given_type(values: list[Any]) -> list[Any]:
    return [value.nanoseconds if isinstance(value, FineTime) else value for value in values]


def _in_chosen_type(values: list[Any], arrow_type: Any) -> list[Any]:
    import pyarrow

    values = list(map(_flat, values))
    if arrow_type == pyarrow.string():
        return [None if value is None else _encoded(str(value)) for value in values]
    if arrow_type == pyarrow.float64():
        return [None if value is None else float(value) for value in values]
    return values


def _write_parquet(stream: Any, records: OutputRecords, style: Style) -> None:
    import pyarrow
    import pyarrow.parquet

    columns, again = _surveyed(records)
    types = {name: style.types[name] if name in style.types else _arrow_type(columns[name]) for name in columns}
    schema = pyarrow.schema(list(types.items()))
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for batch in chunked(again, 10_000):
            cells = {}
            for name, arrow_type in types.items():
                values = [record.get(name) for record in batch]
                cells[name] = _in_given_type(values) if name in style.types else _in_chosen_type(values, arrow_type)
            writer.write_table(pyarrow.table(cells, schema=schema))


_WRITERS: dict[str, Callable[[Any, OutputRecords, Style], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".jsonl": _write_json_lines,
    ".json": _write_json,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}


def write_workbook(path: Path, sheets: Mapping[str, Sheet]) -> None:
    """Writes sheets for people to work in. A text that is too long for one cell goes on in further columns."""
    fitting = {}
    for title, sheet in sheets.items():
        sheet = continued(sheet._replace(records=[flattened(dict(record)) for record in sheet.records]))
        fitting[title] = sheet._replace(records=list(checked(map(dict, sheet.records))))
    with atomic(path) as unfinished, unfinished.open("wb") as file:
        write_sheets(file, fitting)
