"""Atomic writes, and JSON files that carry a format version."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from allennlp_kd.errors import InputError

FORMAT = 1
"""Of a run directory and of each JSON file in it."""
PARTIAL = ".partial."

Stored = TypeVar("Stored")


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yields a temporary path to write. It replaces `path` only if the block ends without error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}{PARTIAL}{path.name}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if path.is_file():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def same_file(first: Path, second: Path) -> bool:
    """Under any names: through links of either kind, or in another letter case where the disk ignores it."""
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def is_inside(path: Path, folder: Path) -> bool:
    """Whether emptying `folder` would take `path` away, or a link that leads to it."""
    steps = [path.absolute(), *path.absolute().parents]
    holders = [path.resolve(), *(step.parent.resolve() for step in steps if step.is_symlink())]
    return any(same_file(folder, above) for holder in holders for above in (holder, *holder.parents))


def copy(source: Path, destination: Path) -> None:
    with atomic(destination) as partial:
        shutil.copyfile(source, partial)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Mapping[str, Any] | msgspec.Struct) -> None:
    write_text(path, json.dumps(msgspec.to_builtins(value, enc_hook=float), indent=2) + "\n")


def write_lines(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def checked(stored: dict[str, Any], known_format: int, source: Path) -> dict[str, Any]:
    found = stored.get("format", known_format)
    if not isinstance(found, int) or found > known_format:
        raise InputError(
            f"{source} has format {found}, and this version of allennlp_kd reads formats up to {known_format}. "
            "Install a newer allennlp_kd."
        )
    return stored


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, ValueError, TypeError, msgspec.ValidationError) as error:
        raise InputError(
            f"{path} is missing or damaged ({error}). Restore it from a copy, or delete {path.parent} and "
            "train again with --recover."
        ) from error


def read_json(path: Path, known_format: int = FORMAT) -> dict[str, Any]:
    with _reading(path):
        return checked(dict(json.loads(path.read_bytes())), known_format, path)


def read_as(kind: type[Stored], path: Path, known_format: int = FORMAT) -> Stored:
    with _reading(path):
        return msgspec.convert(read_json(path, known_format), kind)


def read_lines(path: Path) -> list[dict[str, Any]]:
    with _reading(path):
        return list(map(json.loads, path.read_bytes().splitlines()))
