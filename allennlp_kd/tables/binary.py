"""Workbooks and Parquet files, whose cells have types."""

import io
import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, Optional

from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.limits import check_cell, check_unpacked
from allennlp_kd.tables.headers import (
    HEADER_SEARCH_ROWS,
    Origin,
    Record,
    find_header,
    header_key,
    is_blank,
    under_header,
    unique_headers,
)
from allennlp_kd.tables.sheets import REVIEW
from allennlp_kd.tables.text import FORMATS

ROWS_TO_COUNT = 1000


def _chosen(sheets: Sequence[Any], known: Collection[str], needed: Sequence[Collection[str]]) -> Any:
    """Of the visible sheets with most of the needed columns, the first that is not far smaller than another."""
    merits, sizes = [], []
    for sheet in sheets:
        top = list(islice(sheet.values, ROWS_TO_COUNT))
        index, score = find_header(top[:HEADER_SEARCH_ROWS], known)
        keys = set(map(header_key, top[index] if top else ()))
        merits.append((sheet.sheet_state == "visible", [int(not keys.isdisjoint(own)) for own in needed] or [score]))
        sizes.append(sum(not all(map(is_blank, row)) for row in top[index + 1 :]))
    best = [position for position, merit in enumerate(merits) if merit == max(merits)]
    return next(sheets[position] for position in best if 10 * sizes[position] >= max(sizes[i] for i in best))


def workbook_records(
    file: Any, origin: Origin, known: Collection[str], name: Optional[str], needed: Sequence[Collection[str]]
) -> Iterator[Record]:
    import openpyxl

    try:
        check_unpacked(
            origin.file, file.seek(0, io.SEEK_END), sum(own.file_size for own in zipfile.ZipFile(file).infolist())
        )
        sheets = {own.title: own for own in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets}
        for sheet in sheets.values():
            # Some programs record a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
        named = [sheet for title, sheet in sheets.items() if header_key(title) == header_key(name)] if name else []
        origin.is_review = not named and set(REVIEW) <= sheets.keys()
        # One name serves all of a run's files, of which some may have only one sheet.
        if name and not named and len(sheets) > 1 and not origin.is_review:
            raise InputError(f"{origin.file} has no sheet {name!r}. {suggestion(name, sheets)}")
        titles = REVIEW if origin.is_review else [_chosen(named or list(sheets.values()), known, needed).title]
        origin.sheet = " and ".join(titles)
        origin.other_sheets = [title for title in sheets if title not in titles and not origin.is_review]
        for sheet in (sheets[title] for title in titles):
            index, _ = find_header(list(islice(sheet.values, HEADER_SEARCH_ROWS)), known)
            place = origin.file + f", sheet {sheet.title!r}" * (len(sheets) > 1)
            yield from under_header(_sheet_rows(sheet, place, index), index, known, origin)
    except InputError:
        raise
    except Exception as error:
        # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"{origin.file} is not a readable .xlsx workbook ({error}). {FORMATS}.") from error


def _sheet_rows(sheet: Any, name: str, index: int) -> Iterator[tuple[str, list[Any]]]:
    # A sheet doesn't store the empty cells at the end of a row, so its rows are never ragged.
    width = max(map(len, islice(sheet.values, index + HEADER_SEARCH_ROWS)), default=0)
    for number, values in enumerate(sheet.values, 1):
        cells = [cell.replace("_x000D_", "\r") if isinstance(cell, str) else cell for cell in values]
        for cell in cells:
            check_cell(cell, f"{name}, row {number}")
        yield f"{name}, row {number}", cells + [None] * (width - len(cells))


def parquet_records(file: Any, origin: Origin, known: Collection[str]) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(file)
        groups = map(table.metadata.row_group, range(table.metadata.num_row_groups))
        check_unpacked(origin.file, file.seek(0, io.SEEK_END), sum(group.total_byte_size for group in groups))
        origin.types = table.schema_arrow
        unique_headers(origin.types.names, known, origin.file)
        rows = (cells for batch in table.iter_batches(batch_size=1024) for cells in batch.to_pylist())
        for number, cells in enumerate(rows, 1):
            where = f"{origin.file}, row {number}"
            for cell in cells.values():
                check_cell(cell, where)
            yield Record(cells, where)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{origin.file} is a damaged Parquet file ({error}). Copy or save it again.") from error
