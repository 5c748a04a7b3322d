"""Joins a coder's blind sheet back to the sample that it was cut from.

A blind sheet shows only ids, texts and questions. Its workbook has a hidden sheet, the key, with each id's coder and
design, so those go wherever the file goes. A table that has lost its key, by being pasted or saved in another format,
takes it from the workbooks beside it. The whole sample's has the key too, and the corpus's other columns.
"""

import shlex
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Optional

from more_itertools import map_reduce

from allennlp_kd.data.cells import label_key, tidy
from allennlp_kd.data.designs import SAMPLE_DRAW, SAMPLE_PROBABILITY
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import Record, header_key, is_blank, origins_of
from allennlp_kd.tables.reading import read_table
from allennlp_kd.tables.sheets import KEY, Sheet
from allennlp_kd.tables.table import Table
from allennlp_kd.tables.workbooks import has_sheet

CODER = "coder"
_OF_THE_DESIGN = (SAMPLE_PROBABILITY, SAMPLE_DRAW)
_KNOWN = set(map(header_key, (CODER, *_OF_THE_DESIGN)))


def _checksum(text: Any) -> str:
    return f"t{zlib.crc32(tidy(text).casefold().encode(errors='replace')):08x}"


def key_sheet(records: Sequence[Mapping[str, Any]], ids: Sequence[Any], text_header: str, sample_name: str) -> Sheet:
    """Returns the hidden sheet for coders' `records`, which stand in the file `sample_name` with all columns."""
    entries = [
        {"item": item, "checksum": _checksum(record[text_header]), "sample": sample_name}
        | {header: record[header] for header in (CODER, *_OF_THE_DESIGN)}
        for item, record in zip(ids, records, strict=True)
    ]
    return Sheet(list(entries[0]), entries, hidden=True)


class _Key(NamedTuple):
    """A `coder`'s key in a `workbook`: its `entries` for the records at some positions, and how many it has."""

    workbook: Path
    coder: str
    entries: dict[int, dict[str, Any]]
    size: int


def _keys_in(workbook: Path, records: Sequence[Record], roles: tuple[str, str], is_own: bool) -> Iterator[_Key]:
    """Another file's key may be of another corpus, whose ids are the same. So the texts must be equal too."""
    if not has_sheet(workbook, KEY):
        return
    id_header, text_header = roles
    stored = (cells for cells, _ in read_table(workbook, _KNOWN, sheet=KEY))
    for coder, of_coder in map_reduce(stored, itemgetter(CODER)).items():
        by_id = {label_key(entry["item"]): entry for entry in of_coder}
        entries = {}
        for position, (cells, _) in enumerate(records):
            entry = by_id.get(label_key(cells.get(id_header))) if is_blank(cells.get(SAMPLE_DRAW)) else None
            if entry and (is_own or entry["checksum"] == _checksum(cells.get(text_header))):
                entries[position] = entry
        yield _Key(workbook, str(coder), entries, len(by_id))


def _folders(file: Optional[Path]) -> list[Path]:
    return list(dict.fromkeys(folder.resolve() for folder in ([file.parent] if file else []) + [Path.cwd()]))


def _keys(file: Optional[Path], records: Sequence[Record], roles: tuple[str, str]) -> list[_Key]:
    """Returns the keys that tell of the records, the likeliest first."""
    wanted = sum(is_blank(cells.get(SAMPLE_DRAW)) for cells, _ in records)
    own = list(_keys_in(file, records, roles, is_own=True)) if wanted and file else []
    if len({position for key in own for position in key.entries}) == wanted:
        return own
    beside = (workbook for folder in _folders(file) for workbook in sorted(folder.glob("*.xlsx")))
    others = [key for workbook in beside for key in _keys_in(workbook, records, roles, is_own=False)]
    # A table of other rows may have a few of a sample's by chance.
    if 2 * len({position for key in others for position in key.entries}) <= wanted:
        return own

    def fit(key: _Key) -> tuple[bool, bool, float]:
        is_namesake = bool(file and f"_{key.coder}" in file.stem)
        return len(key.entries) == wanted, is_namesake, len(key.entries) / key.size

    return own + sorted(others, key=fit, reverse=True)


def _entries(keys: Sequence[_Key]) -> Iterator[tuple[int, _Key, dict[str, Any]]]:
    """Yields each record's position, key and entry. Where an id occurs again, it is the next coder's answer."""
    candidates = map_reduce(
        ((position, key, entry) for key in keys for position, entry in key.entries.items()), lambda placed: placed[0]
    )
    seen: Counter[str] = Counter()
    for position in sorted(candidates):
        draw = candidates[position][0][2][SAMPLE_DRAW]
        by_coder = map_reduce(
            (placed for placed in candidates[position] if placed[2][SAMPLE_DRAW] == draw),
            lambda placed: placed[2][CODER],
        )
        yield list(by_coder.values())[min(seen[draw], len(by_coder) - 1)][0]
        seen[draw] += 1


def _whole_records(key: _Key, name: str) -> dict[str, dict[str, Any]]:
    """Returns the records of the whole sample's sheet by their `sample_draw`, or none if that file is not at hand."""
    file = next((folder / name for folder in _folders(key.workbook) if (folder / name).is_file()), None)
    records = read_table(file, _KNOWN, needed=[{header_key(SAMPLE_DRAW)}]) if file else ()
    return {tidy(cells.get(SAMPLE_DRAW)): cells for cells, _ in records}


def refuse_uncoded_sample(table: Table) -> None:
    """Raises for a table without labels that is a sample for coders, whose answers are in their own workbooks."""
    if table.path and has_sheet(table.path, KEY):
        sample = Path(next(read_table(table.path, _KNOWN, sheet=KEY)).cells["sample"])
        pattern = shlex.quote(str(table.path.with_name(f"{sample.stem}_*.xlsx")))
        raise InputError(f"{table} has no labels. Once the coders have filled in their workbooks, name {pattern}.")


def with_sample_joined(table: Table, records: Sequence[Record], roles: Mapping[str, str], text: str) -> list[Record]:
    """
    Returns a table's records, giving those from a blind sheet their coder, their design and their other columns.

    # Parameters

    table : `Table`
        The table.
    records : `Sequence[Record]`
        Its records.
    roles : `Mapping[str, str]`
        The header of each of its roles, among which is `id`.
    text : `str`
        The role of its first text.
    """
    joined = list(records)
    samples: dict[str, dict[str, dict[str, Any]]] = {}
    coder_header = roles.get(CODER, CODER)
    for position, key, entry in _entries(_keys(table.path, records, (roles["id"], roles[text]))):
        name = Path(entry["sample"]).name
        if name not in samples:
            samples[name] = _whole_records(key, name)
        cells, where = records[position]
        whole = samples[name].get(entry[SAMPLE_DRAW], {})
        known = {header: whole[header] for header in whole if header not in cells and header != CODER}
        known |= {header: entry[header] for header in _OF_THE_DESIGN}
        known[coder_header] = tidy(cells.get(coder_header)) or entry[CODER]
        known[roles["id"]] = whole.get(roles["id"], cells[roles["id"]])
        joined[position] = Record(dict.fromkeys(header for header in whole if header != CODER) | cells | known, where)
        for origin in origins_of([where]):
            lacking = "" if whole else f" Its other columns are in {name}, which is not at hand."
            origin.note(f"Joined {origin.file} to the sample {name} by its ids.{lacking}")
    return joined
