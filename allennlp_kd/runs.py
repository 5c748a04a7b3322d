"""The run directory: its files, what they hold, and its lock."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Optional

from filelock import FileLock, Timeout
from msgspec import Struct

from allennlp_kd import moved
from allennlp_kd.errors import InputError
from allennlp_kd.metrics.scores import Task
from allennlp_kd.storage import FORMAT, PARTIAL, is_inside, read_as, read_json, write_json

moved.keep_old_names(__name__)

ARCHIVE = "model.tar.gz"
CARD = "kd.json"
"""In an archive: what is known of the model beyond its config, such as the targets it saw and its scores."""
JOB = "job.json"
"""Written first. It marks a directory as ours, and holds all that `--recover` must find unchanged."""
RESULT = "result.json"
"""Written last. Only this says that a run has finished."""
CHECKPOINT = "checkpoint.th"
SUMMARY = "summary.json"
ROWS = "rows.json"
"""What was read, in the words that the command printed."""
STUDY = "study.json"
TEACHER = "teacher.json"
LINEAR = "linear.json"
LOCK = ".lock"
REPLACED = ".replaced"
"""Where `--force` keeps the old run until the new one has finished."""

RULES = 4
"""Of choosing columns and splitting rows. A job without this key began under 1, which joins only equal texts.
Under 2, a committee's folds never hold out whole targets, its members read long evidence in one piece, and they
learn the majority of coders' votes. Under 3, they read long evidence only sentence by sentence."""

UNSEEN = "unseen"
"""Among a run's predictions: the unlabelled rows that a committee's student did not train on."""
PARTS = ("validation", "test", "target_validation", "target_test")
Scores = dict[str, float]


class Abstention(Struct):
    wanted_accuracy: float
    threshold: Optional[float]
    """None if no confidence gives that accuracy."""
    coverage: float


class MemberResult(Struct):
    name: str
    weight: float
    """Its share of the committee's vote."""
    seconds: float
    validation: Scores
    test: Optional[Scores] = None


class Coders(Struct):
    """Of the `rows` that two or more people labelled. An agreement is how often two labels for one row are the same."""

    rows: int
    disagreements: int
    alpha: Optional[float]
    """Krippendorff's. None where only one label was ever given."""
    with_each_other: float
    with_model: Optional[float] = None


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """What a run's result and its entry in a chain's summary share. A field with a default is stored only if set."""

    teacher_temperature: Optional[float]
    temperature: float
    seconds: float
    saw_held_out_text: bool
    validation: Scores
    test: Optional[Scores]
    target_validation: Optional[Scores] = None
    target_test: Optional[Scores] = None
    kept_student: Optional[str] = None
    kept_view: Optional[str] = None
    interval: Optional[tuple[float, float]] = None
    """Around the headline validation score of a committee, which is out of fold, or of its student, an estimate."""
    agreement: Optional[float] = None
    """Of a student with its committee, on unlabelled rows that it did not train on."""
    coders: Optional[Coders] = None

    @property
    def scores(self) -> dict[str, Scores]:
        """By held-out part."""
        return {part: own for part in PARTS if (own := getattr(self, part))}


class Result(Outcome, kw_only=True):
    format: int
    task: Task
    parameters: int
    rows_per_second: float
    training_rows: dict[str, int]
    abstention: Optional[Abstention]
    encoder_scores: Optional[dict[str, Scores]] = None
    select_on: Optional[str] = None
    students: Optional[dict[str, Scores]] = None
    members: Optional[list[MemberResult]] = None
    further: dict[str, Scores] = {}
    """By what the rows are: other domains, seen and unseen targets, or swapped names, which have `flips` too."""
    cascade: list[tuple[float, float, float]] = []
    """For each share of rows that a student passes to its committee: that share, the confidence below which it does
    so, and the estimated headline score."""
    made_rows: bool = False
    """Whether the rows of `agreement` include some that were made from labelled ones."""


class Generation(Outcome, kw_only=True):
    generation: int


class Summary(Struct, omit_defaults=True):
    format: int
    method: str
    chosen_by: str
    best_generation: int
    generations: list[Generation]
    temperatures_tried: Optional[Scores] = None
    members: Optional[list[MemberResult]] = None


def result_of(run: Path) -> Result:
    return read_as(Result, run / RESULT)


def predictions_path(run: Path, part: str) -> Path:
    return run / "predictions" / f"{part}.jsonl"


def rules_of(directory: Path, recover: bool) -> int:
    """A job that is recovered, and every further run of its study, goes on under the rules that it began with."""
    return read_json(directory / JOB).get("rules", 1) if recover and (directory / JOB).is_file() else RULES


def is_finished(run: Path) -> bool:
    return (run / RESULT).is_file() and (run / ARCHIVE).is_file()


def _differences(before: Any, now: Any, name: str = "") -> list[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        # A setting that a later version adds is absent from an older job, which is no change.
        keys = [key for key in before | now if key in before or name not in ("", "settings")]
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
def locked_for(
    directory: Path, job: Mapping[str, Any], recover: bool = False, force: bool = False, inputs: Iterable[Path] = ()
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
