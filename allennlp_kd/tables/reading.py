"""One way of reading a table, however it was saved, as a stream. The format is told from the content."""

import gzip
import io
import logging
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, Optional

from allennlp_kd import memory
from allennlp_kd.errors import InputError, missing_file
from allennlp_kd.tables.delimited import delimited_records
from allennlp_kd.tables.headers import HEADER_SEARCH_ROWS, Record, find_header, is_blank, under_header, unique_headers
from allennlp_kd.tables.json_records import JSON_START, json_records
from allennlp_kd.tables.text import FORMATS, Lines

logger = logging.getLogger(__name__)


def read_table(path: str | Path, known: Collection[str], encoding: Optional[str] = None) -> Iterator[Record]:
    """The file's records, lazily. `known` holds the `header_key` of each header that the caller may read."""
    record, held = None, memory.held(path)
    for record in _records(Path(path), known, encoding) if held is None else records_in(held, f"{path}, "):
        yield record
    if record is None:
        raise InputError(f"{path} has no rows. It needs a header row and at least one row below it.")


def records_in(table: Any, prefix: str = "") -> list[Record]:
    """The records of a data frame or of a list of dictionaries, numbered from 0."""
    if hasattr(table, "columns"):
        table = table.astype(object).where(table.notna(), None).to_dict("records")
    return [Record(cells, f"{prefix}row {position}") for position, cells in enumerate(table)]


def record_of(row: Any, names: tuple[str, str], position: int) -> dict[str, Any]:
    """A dictionary, or one or two texts under `names`."""
    if isinstance(row, Mapping):
        return dict(row)
    texts = row.tolist() if hasattr(row, "tolist") else row
    texts = (texts,) if isinstance(texts, str) or is_blank(texts) else texts
    if not isinstance(texts, Sequence) or not 1 <= len(texts) <= 2:
        raise InputError(f"row {position} is {row!r:.60}. Give a dictionary, or a tuple ({', '.join(names)}).")
    return dict(zip(names, texts, strict=False))


def _records(path: Path, known: Collection[str], encoding: Optional[str]) -> Iterator[Record]:
    with _opened(path) as file:
        start = file.read(4)
        if not start:
            raise InputError(f"{path} is empty. It needs a header row and at least one row below it.")
        if binary := {b"PK\x03\x04": _workbook_records, b"PAR1": _parquet_records}.get(start):
            yield from binary(file, str(path), known)
        else:
            lines = Lines(file, str(path), encoding)
            yield from (json_records if _is_json(path, lines) else delimited_records)(lines, str(path), known)


def _is_json(path: Path, lines: Lines) -> bool:
    return bool(JSON_START.match(lines.start)) or path.suffix.lower() in (".json", ".jsonl")


def is_json(path: str | Path) -> bool:
    with _opened(Path(path)) as file:
        return _is_json(Path(path), Lines(file, str(path), None))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """The file's bytes, unpacked. A pipe cannot go back to its start, and so is held in memory."""
    try:
        with path.open("rb") as opened:
            packed = opened.peek(2).startswith(b"\x1f\x8b")
            file = opened if opened.seekable() else io.BytesIO(opened.read())
            with gzip.open(file) if packed else nullcontext(file) as unpacked:
                yield unpacked
    except (FileNotFoundError, NotADirectoryError):
        raise missing_file(path) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy or pack it again.") from error
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from error


def _workbook_records(file: Any, name: str, known: Collection[str]) -> Iterator[Record]:
    import openpyxl

    try:
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        headers = []
        for sheet in sheets:
            # Some programs record a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
            headers.append(find_header(list(islice(sheet.values, HEADER_SEARCH_ROWS)), known))
        sheet, (index, score) = max(zip(sheets, headers, strict=True), key=lambda pair: pair[1][1])
        if score and sum(other == score for _, other in headers) > 1:
            logger.warning("%s has several sheets with these columns. Only %r was read.", name, sheet.title)
        yield from under_header(_sheet_rows(sheet, name, index), index, known)
    except InputError:
        raise
    except Exception as error:
        # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"{name} is not a readable .xlsx workbook ({error}). {FORMATS}.") from error


def _sheet_rows(sheet: Any, name: str, index: int) -> Iterator[tuple[str, list[Any]]]:
    # A sheet doesn't store the empty cells at the end of a row, so its rows are never ragged.
    width = max(map(len, islice(sheet.values, index + HEADER_SEARCH_ROWS)), default=0)
    for number, values in enumerate(sheet.values, 1):
        cells = [cell.replace("_x000D_", "\r") if isinstance(cell, str) else cell for cell in values]
        yield f"{name}, row {number}", cells + [None] * (width - len(cells))


def _parquet_records(file: Any, name: str, known: Collection[str]) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(file)
        unique_headers(table.schema_arrow.names, known, name)
        rows = (cells for batch in table.iter_batches(batch_size=1024) for cells in batch.to_pylist())
        for number, cells in enumerate(rows, 1):
            yield Record(cells, f"{name}, row {number}")
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Copy or save it again.") from error
