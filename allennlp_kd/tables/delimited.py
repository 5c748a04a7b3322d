"""Text with commas, semicolons or tabs between its cells."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from allennlp_kd.errors import InputError
from allennlp_kd.limits import MAX_CELL_CHARACTERS
from allennlp_kd.tables.headers import HEADER_SEARCH_ROWS, Origin, Record, find_header, is_blank, under_header
from allennlp_kd.tables.text import Lines

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_TOP_LINES = 1000


def delimited_records(lines: Lines, origin: Origin, known: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    hint = _EXCEL_HINT.match(lines.start)

    def text() -> Iterator[str]:
        # An empty line in the hint's place keeps the line numbers true.
        return chain(["\n"], islice(lines, 1, None)) if hint else iter(lines)

    delimiter, index, header = _header(list(islice(text(), _TOP_LINES)), hint[1] if hint else _DELIMITERS, known)
    dialect: dict[str, Any] = {
        # With one column there is nothing to separate, and spreadsheets leave its commas unquoted.
        "delimiter": delimiter if len(header) > 1 else _NO_DELIMITER,
        "skipinitialspace": len(header) > 1 and all(cell.startswith(" ") for cell in header[1:]),
    }
    # The full read reports an oversized cell, with its line.
    with suppress(csv.Error):
        if dialect["delimiter"] == "\t" and _quotes_are_text(text, index, len(header)):
            dialect["quoting"] = csv.QUOTE_NONE
    return under_header(_rows(text(), origin.file, dialect), index, known, origin)


def _header(lines: list[str], delimiters: str, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter that best reveals a header, with that row's index and cells."""
    candidates = []
    for delimiter in delimiters:
        top: list[list[str]] = []
        # The full read reports the fault, with its line.
        with suppress(csv.Error):
            top.extend(islice(csv.reader(lines, delimiter=delimiter), HEADER_SEARCH_ROWS))
        index, score = find_header([[cell.strip(' "') for cell in row] for row in top], known)
        header = top[index] if top else []
        candidates.append(((score, -index, len(header)), (delimiter, index, header)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _quotes_are_text(text: Callable[[], Iterator[str]], index: int, width: int) -> bool:
    """Whether every line is a whole row as it stands, and quoting rules would fail or join some of them.

    The last line can decide this, so tab-separated text is scanned before it is read.
    """
    lines = 0
    for cells in islice(csv.reader(text(), delimiter="\t", quoting=csv.QUOTE_NONE), index, None):
        if len(cells) != width and not all(map(is_blank, cells)):
            return False
        lines += 1
    try:
        return sum(1 for _ in csv.reader(text(), delimiter="\t", strict=True)) - index != lines
    except csv.Error:
        return True


def _rows(text: Iterator[str], name: str, dialect: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(text, strict=True, **dialect)
    line = 1
    try:
        for cells in reader:
            yield f"{name}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{name}, line {line}: a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters. "
                "Shorten it, or look for an unclosed double quote."
            ) from error
        raise InputError(
            f"{name}, line {line}: a double quote is unclosed or out of place. Close it, and write each "
            "double quote inside a quoted text twice."
        ) from error
