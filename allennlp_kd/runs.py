"""The run directory: its formats, lock and atomic writes."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from allennlp_kd.errors import InputError

FORMAT = 1
"""Of a run directory and of each JSON file in it."""

ARCHIVE = "model.tar.gz"
ARCHIVE_FORMAT = 1
CARD = "kd.json"
"""In an archive: what is known of the model beyond its config, such as the targets it saw and its scores."""
JOB = "job.json"
"""Written first. It marks a directory as ours, and holds all that `--recover` must find unchanged."""
RESULT = "result.json"
"""Written last. Only this says that a run has finished."""
SUMMARY = "summary.json"
STUDY = "study.json"
TEACHER = "teacher.json"
LINEAR = "linear.json"
LOCK = ".lock"
PARTIAL = ".partial."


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
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def copy(source: Path, destination: Path) -> None:
    with atomic(destination) as partial:
        shutil.copyfile(source, partial)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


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


def _parsed(path: Path, by_line: bool) -> Any:
    try:
        text = path.read_text(encoding="utf-8")
        return [json.loads(line) for line in text.split("\n") if line] if by_line else dict(json.loads(text))
    except (FileNotFoundError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} is missing or damaged ({error}). Restore it from a copy, or delete {path.parent} and "
            "train again with --recover."
        ) from error


def read_json(path: Path, known_format: int = FORMAT) -> dict[str, Any]:
    return checked(_parsed(path, by_line=False), known_format, path)


def read_lines(path: Path) -> list[dict[str, Any]]:
    return _parsed(path, by_line=True)


def predictions_path(run: Path, part: str) -> Path:
    return run / "predictions" / f"{part}.jsonl"


def is_finished(run: Path) -> bool:
    return (run / RESULT).is_file() and (run / ARCHIVE).is_file()


def _differences(before: Any, now: Any, name: str = "") -> list[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        # A setting that a later version adds is absent from an older job, which is no change.
        keys = [key for key in before | now if key in before or name != "settings"]
        return [
            line for key in keys for line in _differences(before.get(key), now.get(key), f"{name}.{key}".lstrip("."))
        ]
    return [] if before == now else [f"  {name}: was {json.dumps(before)}, is now {json.dumps(now)}"]


def _contents(directory: Path) -> list[Path]:
    return [entry for entry in directory.iterdir() if entry.name != LOCK and PARTIAL not in entry.name]


def _require_usable(directory: Path, recover: bool, force: bool) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. Name a directory with -s.")
    if not directory.exists() or not _contents(directory):
        return
    if not (directory / JOB).is_file():
        raise InputError(
            f"{directory} holds files and is not one of our runs, so it is left alone, even with --force. "
            "Name another directory with -s."
        )
    if not (recover or force):
        raise InputError(
            f"{directory} already holds a run. Add --recover to finish it, add --force to replace it, or name "
            "another directory with -s."
        )


def _clear(directory: Path) -> None:
    # Marks of completion go first and the job last, so that a kill in between leaves an unfinished run.
    for mark in directory.rglob(RESULT):
        mark.unlink()
    for entry in sorted(_contents(directory), key=lambda entry: entry.name == JOB):
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


@contextmanager
def claim(
    directory: Path,
    job: Mapping[str, Any],
    recover: bool = False,
    force: bool = False,
    inputs: Iterable[str] = (),
) -> Iterator[None]:
    """Holds `directory` for one job. The lock is the kernel's, so it ends with the process.

    `inputs` are the files that the job reads, which `force` must not delete.
    """
    job = json.loads(json.dumps({"format": FORMAT, **job}))
    if recover and force:
        raise InputError("--recover keeps the directory and --force empties it. Give only one of them.")
    for path in inputs if force else ():
        if directory.resolve() in Path(path).resolve().parents:
            raise InputError(f"--force would delete {path}, which this run needs. Name another directory with -s.")
    if not (directory / LOCK).exists():
        _require_usable(directory, recover, force)
    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another command is writing to {directory}. Wait for it to end, or name another directory with -s."
        ) from None
    try:
        _require_usable(directory, recover, force)
        if force:
            _clear(directory)
        if not (directory / JOB).is_file():
            write_json(directory / JOB, job)
        elif changes := _differences(read_json(directory / JOB), job):
            raise InputError(
                "\n".join([f"{directory} was started with other settings or data:", *changes])
                + "\nRepeat the first command with --recover, or start anew with --force or another -s."
            )
        for leftover in directory.rglob(f".*{PARTIAL}*"):
            leftover.unlink()
        yield
    finally:
        lock.release()
