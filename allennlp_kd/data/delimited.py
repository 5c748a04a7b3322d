"""Text with commas, semicolons or tabs between its cells."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from allennlp_kd.data.headers import HEADER_SEARCH_ROWS, Record, find_header, is_blank, under_header
from allennlp_kd.errors import InputError

MAX_FIELD_CHARACTERS = 10_000_000

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)


def delimited_records(text: str, name: str, known: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_FIELD_CHARACTERS)
    hint = _EXCEL_HINT.match(text)
    if hint:
        # An empty line in its place keeps the line numbers true.
        text = "\n" + text[hint.end() :]
    delimiter, index, header = _header(text, hint[1] if hint else _DELIMITERS, known)
    dialect: dict[str, Any] = {
        # With one column there is nothing to separate, and spreadsheets leave its commas unquoted.
        "delimiter": delimiter if len(header) > 1 else _NO_DELIMITER,
        "skipinitialspace": len(header) > 1 and all(cell.startswith(" ") for cell in header[1:]),
    }
    # The full read reports an oversized cell, with its line.
    with suppress(csv.Error):
        if dialect["delimiter"] == "\t" and _quotes_are_text(text, index, len(header)):
            dialect["quoting"] = csv.QUOTE_NONE
    return under_header(_rows(text, name, dialect), index, known)


def _reader(text: str, **dialect: Any) -> Any:
    # StringIO would copy the whole text, at four bytes a character.
    return csv.reader((line[0] for line in _LINE.finditer(text)), **dialect)


def _header(text: str, delimiters: str, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter that best reveals a header, with that row's index and cells."""
    candidates = []
    for delimiter in delimiters:
        top: list[list[str]] = []
        # The full read reports the fault, with its line.
        with suppress(csv.Error):
            top.extend(islice(_reader(text, delimiter=delimiter), HEADER_SEARCH_ROWS))
        index, score = find_header([[cell.strip(' "') for cell in row] for row in top], known)
        header = top[index] if top else []
        candidates.append(((score, -index, len(header)), (delimiter, index, header)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _quotes_are_text(text: str, index: int, width: int) -> bool:
    """Whether every line is a whole row as it stands, and quoting rules would fail or join some of them."""
    if '"' not in text:
        return False
    lines = 0
    for cells in islice(_reader(text, delimiter="\t", quoting=csv.QUOTE_NONE), index, None):
        if len(cells) != width and not all(map(is_blank, cells)):
            return False
        lines += 1
    try:
        return sum(1 for _ in _reader(text, delimiter="\t", strict=True)) - index != lines
    except csv.Error:
        return True


def _rows(text: str, name: str, dialect: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    reader = _reader(text, strict=True, **dialect)
    line = 1
    try:
        for cells in reader:
            yield f"{name}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{name}, line {line}: a cell is over the limit of {MAX_FIELD_CHARACTERS:,} characters. "
                "Shorten it, or look for an unclosed double quote."
            ) from error
        raise InputError(
            f"{name}, line {line}: a double quote is unclosed or out of place. Close it, and write each "
            "double quote inside a quoted text twice."
        ) from error
