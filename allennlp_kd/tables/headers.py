"""Finds a table's header row, and pairs the cells below it with their headers."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Optional

from allennlp_kd.errors import InputError

logger = logging.getLogger(__name__)

HEADER_SEARCH_ROWS = 50


@dataclass(eq=False)
class Origin:
    """What is learnt of a table while it is read."""

    file: str
    encoding: Optional[str] = None
    sheet: Optional[str] = None
    other_sheets: Sequence[str] = ()
    is_review: bool = False
    types: Any = None
    """A Parquet file's Arrow schema."""
    first: dict[str, Any] = field(default_factory=dict)
    """The first record."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many lines were not rows, by what they were."""
    parts: Collection[str] = ()
    """The parts of a data set that its rows, or the files beside it, are marked as."""


class Place(str):
    """A record's file and line, in words, which also leads to its table's `origin`."""

    __slots__ = ("origin",)
    origin: Origin


def origins_of(places: Iterable[str]) -> list[Origin]:
    return list(dict.fromkeys(place.origin for place in places if isinstance(place, Place)))


class Record(NamedTuple):
    cells: dict[str, Any]
    where: str


def header_key(header: Any) -> str:
    """What is left of a header or a label without case, spacing, inner hyphens or a closing stop."""
    text = unicodedata.normalize("NFKC", str(header)).casefold().rstrip(".: ")
    return re.sub(r"[\s_\ufeff\u200b]+|(?<=[^\W\d])-(?=\w)", "", text)


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    # pandas writes a missing value as NaN, the one value that differs from itself.
    return cell is None or (isinstance(cell, float) and cell != cell)


def find_header(rows: Sequence[Sequence[Any]], known: Collection[str]) -> tuple[int, int]:
    """The index of the row with the most `known` headers, and how many it has.

    Without any, the first of the fullest rows: a message can then list the file's columns, not its title.
    """
    scores = [len({key for cell in row if (key := header_key(cell)) in known}) for row in rows]
    if any(scores):
        return scores.index(max(scores)), max(scores)
    widths = [sum(not is_blank(cell) for cell in row) for row in rows] or [0]
    return widths.index(max(widths)), 0


def unique_headers(header: Sequence[Any], known: Collection[str], where: str) -> list[str]:
    """The headers as written, with a suffix on each repeat of one that we don't read."""
    names: list[str] = []
    seen: set[str] = set()
    for position, cell in enumerate(header, 1):
        name = "" if cell is None else str(cell)
        key = header_key(name)
        if key in known and key in seen:
            raise InputError(f"{where}: two columns are named {name.strip()!r}. Rename or delete one.")
        seen.add(key)
        names.append(f"{name} (column {position})".strip() if name in names else name)
    return names


def under_header(
    rows: Iterable[tuple[str, Sequence[Any]]], index: int, known: Collection[str], origin: Origin
) -> Iterator[Record]:
    """The records below row `index` of (place, cells) pairs. Empty rows are not records, except that
    in a table of one column a cell that was written as empty is."""
    header: Sequence[Any] = ()
    names: list[str] = []
    named_width = 0
    for position, (where, cells) in enumerate(rows):
        filled = [column for column, cell in enumerate(cells, 1) if not is_blank(cell)]
        if not filled:
            if len(names) == 1 and cells == [""]:
                yield Record({names[0]: ""}, where)
            elif names:
                origin.skipped["empty"] += 1
        elif position < index:
            origin.skipped["above the header"] += 1
            if len(filled) > 1:
                logger.warning("%s is above the header row, and was read as a title.", where)
        elif position == index:
            header, names, named_width = cells, unique_headers(cells, known, where), filled[-1]
        elif named_width > 1 and cells == header:
            origin.skipped["repeating the header"] += 1
            logger.warning("%s repeats the header row, and was skipped.", where)
        elif len(cells) < named_width or filled[-1] > len(names):
            raise InputError(
                f"{where} has {len(cells)} cell(s), but the header has {len(names)}. Give every row one cell "
                "per column, and put double quotes round a text that holds a separator or a line break."
            )
        else:
            yield Record(dict(zip(names, [*cells, *[""] * (len(names) - len(cells))], strict=False)), where)
