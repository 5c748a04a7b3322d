"""The two columns in which `kd-sample` records how it drew each row."""

import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.cells import number_in, tidy
from allennlp_kd.data.missing import is_missing
from allennlp_kd.data.roles import by_key
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.statistics.rounds import Design, Round, effective_rows, in_proportion
from allennlp_kd.tables.headers import header_key

SAMPLE_PROBABILITY = "sample_probability"
SAMPLE_DRAW = "sample_draw"
_KEYS = (header_key(SAMPLE_PROBABILITY), header_key(SAMPLE_DRAW))
_DRAW = re.compile(r"r(\d+)-(\w{4})-(\d+)-(\d+)-(\d+)-(\d+)-(\d+)-(\w{10})(\w{10})(\w{10})-(\w\w)")


def _check_digits(text: str) -> str:
    return f"{zlib.crc32(text.encode()) % 256:02x}"


def draw_cell(design: Design) -> str:
    """Returns the cell of `sample_draw`. No spreadsheet takes it for a number, and sorting by it restores the order."""
    assert design.round
    number, name, size, frame_rows, passed_over, checksum = design.round
    hashes = "".join(f"{value:010x}" for value in (checksum, *design.gap))
    text = f"r{number}-{name:04x}-{design.queue}-{design.order:06}-{size}-{frame_rows}-{passed_over}-{hashes}"
    return f"{text}-{_check_digits(text)}"


def design_from(probability: float, cell: str) -> Design:
    """Returns the design that a cell of `sample_draw` holds. It raises `ValueError` if the cell was changed."""
    parts = _DRAW.fullmatch(cell.lower())
    if not parts or parts[11] != _check_digits(parts[0][:-3]):
        raise ValueError(cell)
    number, queue, order, size, frame_rows, passed_over = map(int, parts.group(1, 3, 4, 5, 6, 7))
    name, checksum, start, end = (int(digits, 16) for digits in parts.group(2, 8, 9, 10))
    return Design(probability, Round(number, name, size, frame_rows, passed_over, checksum), queue, order, (start, end))


def design_in(record: Mapping[str, Any], where: str) -> Optional[Design]:
    """Returns how the labelled record at `where` was drawn, or None if it does not say."""
    headers = by_key(tuple(record))
    if headers.keys().isdisjoint(_KEYS):
        return None
    cell, draw = (tidy(record[headers[key]]) if key in headers else "" for key in _KEYS)
    has_draw = not is_missing(draw)
    if not has_draw and is_missing(cell):
        return None
    probability = number_in(cell)
    if probability is None or not 0 < probability <= 1:
        raise InputError(
            f"{where}: the {SAMPLE_PROBABILITY} is {cell!r:.40}, and must be above 0 and at most 1. Copy it again from "
            "the sheet that kd-sample wrote, with all its digits."
        )
    try:
        return design_from(probability, draw) if has_draw else Design(probability)
    except ValueError:
        raise InputError(
            f"{where}: the {SAMPLE_DRAW} is {draw!r:.80}, which is not what kd-sample wrote. Copy it again from that "
            "sheet."
        ) from None


def for_scoring(rows: Sequence[Row]) -> tuple[np.ndarray, list[Row]]:
    """Returns the positions of labelled rows, and the rows, each repeated so that together they resemble the corpus."""
    positions = in_proportion([row.sampling_probability for row in rows])
    return positions, [rows[position] for position in positions]


def weights_for_fitting(rows: Sequence[Row]) -> np.ndarray:
    """Returns weights under which labelled rows resemble the corpus. They add up to the effective number of rows.

    So a penalty counts for as much as it would on a simple random sample that is as informative. A row whose sampling
    probability is not known gets the mean weight.
    """
    weights = 1 / np.array([row.sampling_probability for row in rows], dtype=float)
    if np.isnan(weights).all():
        return np.ones(len(rows))
    weights = np.nan_to_num(weights, nan=np.nanmean(weights))
    return weights * effective_rows(weights) / weights.sum()
