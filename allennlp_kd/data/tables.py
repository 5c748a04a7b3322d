"""One way of reading a table, however it was saved. The format is told from the content."""

import codecs
import gzip
import io
import logging
import re
import zlib
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Optional

from allennlp_kd.data.catalog import missing_hint
from allennlp_kd.data.delimited import delimited_records
from allennlp_kd.data.headers import HEADER_SEARCH_ROWS, Record, find_header, under_header, unique_headers
from allennlp_kd.data.json_records import JSON_START, json_records
from allennlp_kd.errors import InputError

logger = logging.getLogger(__name__)

_FORMATS = "Save it as CSV, TSV, JSON lines, .xlsx or Parquet"


def read_table(path: str | Path, known: Collection[str], encoding: Optional[str] = None) -> Iterator[Record]:
    """The file's records, lazily. `known` holds the `header_key` of each header that the caller may read."""
    empty = True
    for record in _records(Path(path), known, encoding):
        empty = False
        yield record
    if empty:
        raise InputError(f"{path} has no rows. It needs a header row and at least one row below it.")


def missing_file(path: str | Path) -> InputError:
    hint = missing_hint(path)
    way_out = f"Fetch it with: {hint}" if hint else f"Check the path; the current folder is {Path.cwd()}."
    return InputError(f"{path} does not exist. {way_out}")


def _records(path: Path, known: Collection[str], encoding: Optional[str]) -> Iterator[Record]:
    data = _unpacked(path)
    if data.startswith(b"PK\x03\x04"):
        return _workbook_records(data, str(path), known)
    if data.startswith(b"PAR1"):
        return _parquet_records(data, str(path), known)
    if not data:
        raise InputError(f"{path} is empty. It needs a header row and at least one row below it.")
    text = _decoded(data, encoding)
    if len(re.findall(r"[\x00-\x08\x0e-\x1b\ufffd]", text[:2000])) > len(text[:2000]) / 20:
        raise InputError(
            f"{path} holds binary data, not a table. {_FORMATS}; or, if it is text, "
            "name its encoding, as in --set encoding=utf-16-le."
        )
    # A stray NUL stops the csv module before Python 3.11.
    parse = json_records if _is_json(path, text) else delimited_records
    return parse(text.replace("\0", ""), str(path), known)


def _is_json(path: Path, text: str) -> bool:
    return bool(JSON_START.match(text)) or path.suffix.lower() in (".json", ".jsonl")


def is_json(path: str | Path) -> bool:
    return _is_json(Path(path), _decoded(_unpacked(Path(path))[:4096], None))


def _unpacked(path: Path) -> bytes:
    try:
        data = path.read_bytes()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (FileNotFoundError, NotADirectoryError):
        raise missing_file(path) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy or pack it again.") from error
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from error


def _decoded(data: bytes, encoding: Optional[str]) -> str:
    from bs4 import UnicodeDammit

    try:
        encodings = [codecs.lookup(encoding).name] if encoding else ["utf-8", "cp1252"]
    except LookupError:
        raise InputError(
            f"The encoding {encoding!r} is unknown. Use Python's name for it, as in --set encoding=cp1251."
        ) from None
    return UnicodeDammit(data, user_encodings=encodings).unicode_markup or ""


def _workbook_records(data: bytes, name: str, known: Collection[str]) -> Iterator[Record]:
    import openpyxl

    try:
        sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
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
        raise InputError(f"{name} is not a readable .xlsx workbook ({error}). {_FORMATS}.") from error


def _sheet_rows(sheet: Any, name: str, index: int) -> Iterator[tuple[str, list[Any]]]:
    # A sheet doesn't store the empty cells at the end of a row, so its rows are never ragged.
    width = max(map(len, islice(sheet.values, index + HEADER_SEARCH_ROWS)), default=0)
    for number, values in enumerate(sheet.values, 1):
        cells = [cell.replace("_x000D_", "\r") if isinstance(cell, str) else cell for cell in values]
        yield f"{name}, row {number}", cells + [None] * (width - len(cells))


def _parquet_records(data: bytes, name: str, known: Collection[str]) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        unique_headers(table.schema_arrow.names, known, name)
        rows = (cells for batch in table.iter_batches(batch_size=1024) for cells in batch.to_pylist())
        for number, cells in enumerate(rows, 1):
            yield Record(cells, f"{name}, row {number}")
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Copy or save it again.") from error
