"""The run directory: its formats, lock and atomic writes."""

import hashlib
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
CHECKPOINT = "checkpoint.th"
SUMMARY = "summary.json"
STUDY = "study.json"
TEACHER = "teacher.json"
LINEAR = "linear.json"
LOCK = ".lock"
REPLACED = ".replaced"
"""Where `--force` keeps the old run until the new one has finished."""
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


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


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
    return [entry for entry in directory.iterdir() if entry.name not in (LOCK, REPLACED) and PARTIAL not in entry.name]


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


def require_outside(inputs: Iterable[Path], directory: Path) -> None:
    for path in inputs:
        if is_inside(path, directory):
            raise InputError(f"--force would delete {path}, which this run needs. Name another directory with -s.")


def _set_aside(directory: Path) -> None:
    shutil.rmtree(directory / REPLACED, ignore_errors=True)
    (directory / REPLACED).mkdir()
    # The job goes last, so that a kill in between leaves an unfinished run of ours.
    for entry in sorted(_contents(directory), key=lambda entry: (entry.name == JOB, entry.name != RESULT)):
        entry.rename(directory / REPLACED / entry.name)


def _put_back(directory: Path) -> None:
    """After a failure, the old run returns, unless the new one has work of its own to recover."""
    old = directory / REPLACED
    work = [file for name in (RESULT, CHECKPOINT) for file in directory.rglob(name) if old not in file.parents]
    if (old / JOB).is_file() and not work:
        for entry in _contents(directory):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        for entry in sorted(old.iterdir(), key=lambda entry: entry.name != JOB):
            entry.rename(directory / entry.name)
        old.rmdir()


@contextmanager
def claim(
    directory: Path,
    job: Mapping[str, Any],
    recover: bool = False,
    force: bool = False,
    inputs: Iterable[Path] = (),
) -> Iterator[None]:
    """Holds `directory` for one job. The lock is the kernel's, so it ends with the process.

    `inputs` are the files that the job reads, which `force` must not delete.
    """
    job = json.loads(json.dumps({"format": FORMAT, **job}))
    if recover and force:
        raise InputError("--recover keeps the directory and --force empties it. Give only one of them.")
    if force:
        require_outside(inputs, directory)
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
            _set_aside(directory)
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
        shutil.rmtree(directory / REPLACED, ignore_errors=True)
    except Exception:
        if force:
            _put_back(directory)
        raise
    finally:
        lock.release()
