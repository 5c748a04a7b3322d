"""Which files, and which of their rows, make up the training, validation or test part of a path."""

import fnmatch
import glob
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from allennlp_kd.data.tables import missing_file
from allennlp_kd.errors import InputError
from allennlp_kd.runs import same_file

logger = logging.getLogger(__name__)

_PARTS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
}
_TABLE_NAME = re.compile(r"[^.~].*\.(csv|tsv|jsonl|ndjson|json|xlsx|parquet)(\.gz)?", re.IGNORECASE)


def _is_table(file: Path) -> bool:
    return bool(_TABLE_NAME.fullmatch(file.name)) and file.name != "manifest.json" and "bodies" not in file.name


def would_read(path: str | Path, file: Path) -> bool:
    """Whether `file`, once it exists, is among those of the folder or pattern `path`."""
    path = Path(path).expanduser()
    if path.exists():
        return _is_table(file) and same_file(path, file.parent)
    folders = glob.glob(str(path.parent))  # noqa: PTH207
    return fnmatch.fnmatch(file.name, path.name) and any(same_file(Path(folder), file.parent) for folder in folders)


def _parts_named(file: Path) -> set[str]:
    return {_PARTS[word] for word in re.split(r"[\W_]+", file.name.lower()) if word in _PARTS}


def parts_marked(path: str | Path, marks: Sequence[str]) -> set[str]:
    """The parts that `set` cells, or else the names of a folder's files, tell apart. Empty if it is all one."""
    files = files_of(path, None) if Path(path).expanduser().is_dir() else []
    by_cell, by_name = (
        {_PARTS[mark.lower()] for mark in marks if mark.lower() in _PARTS},
        set().union(*map(_parts_named, files)),
    )
    return next((parts for parts in (by_cell, by_name) if len(parts) > 1), set())


def files_of(path: str | Path, part: Optional[str]) -> list[Path]:
    """The file at `path`, the files that it matches as a glob, or the folder's tables of that part."""
    path = Path(path).expanduser()
    if not path.exists():
        # Path.glob takes no absolute pattern.
        matches = sorted(filter(Path.is_file, map(Path, glob.glob(str(path)))))  # noqa: PTH207
        if not matches:
            raise missing_file(path)
        return matches
    if not path.is_dir():
        return [path]
    files = sorted(filter(_is_table, path.iterdir()))
    if not files:
        raise InputError(f"The folder {path} holds no CSV, TSV, JSON, .xlsx or Parquet file. Name the file.")
    named = {file: _parts_named(file) for file in files}
    if part is None or len(set().union(*named.values())) < 2:
        return files
    chosen = [file for file in files if part in named[file]]
    if not chosen:
        raise InputError(f"The folder {path} has no {part} file. Name one, or use --set {part}=null.")
    return chosen


def rows_in_part(marks: Sequence[tuple[str, str]], part: str, path: str | Path) -> list[bool]:
    """Which rows to keep, given each one's `set` cell and place. All, unless they name several parts."""
    parts = [_PARTS.get(mark.lower()) for mark, _ in marks]
    if len(set(parts) - {None}) < 2:
        return [True] * len(marks)
    if None in parts:
        mark, where = marks[parts.index(None)]
        raise InputError(f"{where}: the set column holds {mark!r}. Write train, val or test there.")
    if part not in parts:
        raise InputError(f"{path} has no row whose set column says {part}. Use --set {part}=null.")
    logger.info("%s: the set column marks %d of %d rows as %s.", path, parts.count(part), len(parts), part)
    return [found == part for found in parts]
