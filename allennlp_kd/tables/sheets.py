"""Writes workbooks. Text stays text in them."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from typing import Any, NamedTuple

from allennlp_kd.errors import InputError

REVIEW = ("doubtful", "next")
"""The sheets that make a workbook one of `kd-review`'s. They are read as one table."""
CHOICES = "choices"

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FITS_A_LIST = re.compile(r"\w[\w .-]*")
_EXCEL_ROWS = 1_048_576
_EXCEL_CHARACTERS = 32_767
_EXCEL_DIGITS = 15
_EXCEL_LIST = 255


class Sheet(NamedTuple):
    headers: Sequence[str]
    records: Iterable[Mapping[str, Any]]
    choosing: Sequence[str] = ()
    """The columns that get a drop-down list."""
    prose: Sequence[str] = ()
    """The columns that are wide, and wrap their text."""


def checked(records: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for number, record in enumerate(records, 2):
        if number > _EXCEL_ROWS or max((len(str(value)) for value in record.values()), default=0) > _EXCEL_CHARACTERS:
            raise InputError(
                f"Row {number:,} doesn't fit in .xlsx, which holds {_EXCEL_ROWS:,} rows and "
                f"{_EXCEL_CHARACTERS:,} characters in a cell. Shorten it, or write .csv, .jsonl or .parquet instead."
            )
        yield record


def _cell(sheet: Any, value: Any, alignment: Any = None) -> Any:
    from openpyxl.cell import WriteOnlyCell

    short = isinstance(value, int) and abs(value) < 10**_EXCEL_DIGITS
    moment = isinstance(value, (date, time, timedelta)) and getattr(value, "tzinfo", None) is None
    if value is None or short or moment or isinstance(value, float):
        return value
    text = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", str(value)).replace("\r", "_x000D_"))
    # openpyxl takes a text that starts with "=" for a formula.
    text.data_type = "s"
    if alignment:
        text.alignment = alignment
    return text


def write_sheets(stream: Any, sheets: Mapping[str, Sheet], choices: Sequence[Any] = ()) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook, listed = Workbook(write_only=True), '"' + ",".join(map(str, choices)) + '"'
    is_plain = len(listed) <= _EXCEL_LIST and all(_FITS_A_LIST.fullmatch(str(choice)) for choice in choices)
    for title, (headers, records, choosing, prose) in sheets.items():
        sheet, wrapped = workbook.create_sheet(title), dict.fromkeys(prose, Alignment(wrap_text=True))
        for number, header in enumerate(headers if prose else (), 1):
            sheet.freeze_panes, letter = "A2", get_column_letter(number)
            sheet.column_dimensions[letter].width = 70 if header in prose else 16
            if header in choosing:
                source = listed if is_plain else f"{CHOICES}!$A$1:$A${len(choices)}"
                cells = f"{letter}2:{letter}{_EXCEL_ROWS}"
                sheet.data_validations.append(DataValidation("list", source, allow_blank=True, sqref=cells))
        sheet.append([_cell(sheet, name) for name in headers])
        for record in records:
            sheet.append([_cell(sheet, record.get(name), wrapped.get(name)) for name in headers])
    if not is_plain:
        sheet = workbook.create_sheet(CHOICES)
        sheet.sheet_state = "hidden"
        for choice in choices:
            sheet.append([_cell(sheet, choice)])
    # Zipping seeks backwards, which a gzip stream can't.
    with tempfile.TemporaryFile() as zipped:
        workbook.save(zipped)
        zipped.seek(0)
        shutil.copyfileobj(zipped, stream)
