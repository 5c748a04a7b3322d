"""Takes up a run's directory for one job: locks it, and checks that it may be begun, recovered or replaced."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from allennlp_kd.errors import InputError
from allennlp_kd.store import force as forcing
from allennlp_kd.store import outputs, run_files
from allennlp_kd.store.force import REPLACED, REPORT
from allennlp_kd.store.migrations import JOB_FORMAT
from allennlp_kd.store.run_files import JOB, LOCK
from allennlp_kd.store.runs import Run
from allennlp_kd.store.storage import PARTIAL, contents_of

ONLY_NOTED = ("given", "version", "generations", "revisions", "before_upgrade")
"""The keys of a job that `--recover` does not compare."""


def _differences(before: Any, now: Any, name: str = "") -> list[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        # A setting that a later version adds is absent from an older job, which is no change.
        keys = [key for key in before | now if key in before or name not in ("", "settings")]
        return [
            line for key in keys for line in _differences(before.get(key), now.get(key), f"{name}.{key}".lstrip("."))
        ]
    return [] if before == now else [f"  {name}: was {json.dumps(before)}, is now {json.dumps(now)}"]


def _holds_files(directory: Path) -> bool:
    """Tells whether the directory holds more than a command leaves that is killed before it has written its job."""
    for entry in contents_of(directory):
        is_lock = entry.name == LOCK and not entry.stat().st_size
        is_partial_job = entry.name != JOB and run_files.finished_name(entry).name == JOB
        if not (is_lock or is_partial_job or entry.name == REPLACED):
            return True
    return False


def _require_usable(directory: Path, recover: bool, force: bool) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. Name a directory with -s.")
    if not directory.exists() or not _holds_files(directory):
        return
    if not run_files.kind_of(directory):
        if recover and (directory / JOB).is_file():
            # It may be damaged, or of a later format, and reading it says so.
            Run(directory).job()
        raise InputError(
            f"{directory} holds files and is not one of our runs, so it is left alone, even with --force. "
            "Name another directory with -s."
        )
    if not (recover or force):
        raise InputError(
            f"{directory} already holds a run. Add --recover to finish it, add --force to replace it, or name "
            "another directory with -s."
        )


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another command is writing to {directory}. Wait for it to end, or name another directory with -s."
        ) from None
    with lock:
        yield


def _require_same_job(directory: Path, job: Mapping[str, Any]) -> None:
    earlier = {key: value for key, value in Run(directory).job().items() if key not in ONLY_NOTED}
    changes = _differences(earlier, {key: value for key, value in job.items() if key not in ONLY_NOTED})
    if changes:
        raise InputError(
            "\n".join([f"{directory} was started with other settings or data:", *changes])
            + "\nRepeat the first command with --recover, or start anew with --force or another -s."
        )


def _remove_partial_files(directory: Path, kind: str) -> None:
    """Removes what a killed command left half written."""
    candidates = [*run_files.files_of(directory, kind), *directory.glob(f".*{PARTIAL}{REPORT}")]
    candidates += outputs.report_folder(directory / REPORT).glob(f".*{PARTIAL}*")
    for file in candidates:
        if run_files.finished_name(file) != file:
            file.unlink()


@contextmanager
def locked_for(
    directory: Path, job: Mapping[str, Any], recover: bool = False, force: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[None]:
    """Holds `directory` for one job. The lock is the kernel's, so it ends with the process.

    # Parameters

    directory : `Path`
        It must be new, empty, or hold an earlier job of ours.
    job : `Mapping[str, Any]`
        Its `kind` is `run`, `chain` or `study`. The rest is what `recover` must find unchanged.
    recover : `bool`, optional (default = `False`)
        Whether to go on with the earlier job.
    force : `bool`, optional (default = `False`)
        Whether to replace the files of the earlier job. All other files stay where they are.
    inputs : `Iterable[Path]`, optional (default = `()`)
        The files that the job reads, which `force` must not delete.
    """
    job = json.loads(json.dumps({"format": JOB_FORMAT, **job}))
    if recover and force:
        raise InputError("--recover finishes the run and --force replaces it. Give only one of them.")
    # No lock is put into a directory that is not ours. In one that is, a running command is the first thing to name.
    if not (run_files.kind_of(directory) and (directory / LOCK).exists()):
        _require_usable(directory, recover, force)
    with _locked(directory):
        _require_usable(directory, recover, force)
        is_new = not (directory / JOB).is_file()
        replaces = force and not is_new
        if replaces:
            forcing.require_not_needed(inputs, directory)
            forcing.require_room(directory, job["kind"])
        elif not is_new:
            _require_same_job(directory, job)
        outputs.require_replaceable_report(directory / REPORT)
        if replaces:
            forcing.set_aside(directory)
        try:
            if is_new or replaces:
                Run(directory).write_job(job)
            _remove_partial_files(directory, job["kind"])
            yield
        except Exception:
            if replaces:
                forcing.put_back(directory)
            raise
        forcing.discard_old(directory)
