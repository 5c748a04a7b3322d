"""How a command takes up its directory: what `job.json` records, and what a recovered job goes on with."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import pooch

from allennlp_kd import __version__
from allennlp_kd.data.rows import Row
from allennlp_kd.plugin.archives import archive
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.settings import DECLARED, DEFAULTS, RESUMED
from allennlp_kd.store import locking
from allennlp_kd.store.runs import Run


@dataclass(frozen=True)
class Start:
    """How to begin.

    # Parameters

    recover : `bool`
        Finish what was interrupted in the directory.
    force : `bool`
        Replace the run that is there.
    dry_run : `bool`
        Check everything and say what was read, but write nothing.
    label : `str`
        In a study, what stands before each line of progress.
    runs_after : `int`
        In a study, how many runs follow, for the estimate of time left.
    """

    recover: bool = False
    force: bool = False
    dry_run: bool = False
    label: str = ""
    runs_after: int = 0

    def resumes(self, run: Run) -> bool:
        """Says whether this goes on with a job that the run holds."""
        return self.recover and run.has_begun

    def checks_effects(self, run: Run) -> bool:
        """A job that has begun must be able to finish as it began, and a study checks all its runs together."""
        return not (self.resumes(run) or self.label)


def resume(request: Request, run: Run, start: Start) -> Request:
    """Returns the request as the run's job began it, if that is being recovered.

    The job gives each choice that the user has left to us, and each value that its upgrade has changed.
    """
    if not start.resumes(run):
        return request
    job = run.job()

    def is_left_to_us(name: str) -> bool:
        return name not in request.given and getattr(request.settings, name) in (None, getattr(DEFAULTS, name))

    def upgraded(block: str, values: Mapping[str, Any]) -> dict[str, Any]:
        before = job["before_upgrade"][block]
        return {name: job[block][name] for name in before if values.get(name) == before[name]}

    choices = {
        name: value for name, value in job.get("settings", {}).items() if name in RESUMED and is_left_to_us(name)
    }
    request = replace(request, overrides=request.overrides | upgraded("overrides", request.overrides))
    return request.vary(**choices | upgraded("settings", vars(request.settings)))


def digest(text: str) -> str:
    """Returns the short hash that a job records of a text."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def checksum(rows: Sequence[Row]) -> str:
    """Stored jobs hold this, so it must never change. Give anything further a key of its own in the job."""
    contents = "".join(f"{row.first}\t{row.second}\t{row.label}\n" for row in rows)
    return f"{len(rows)} rows, checksum {digest(contents)}"


def file_checksums(request: Request) -> dict[str, str]:
    """Returns the checksums of the file of unlabelled rows and of the teachers' archives."""
    checksums = {}
    settings = request.settings
    of_unlabelled = settings.unlabelled_file and request.tables[settings.unlabelled_file].checksum
    if of_unlabelled:
        checksums["unlabelled"] = f"checksum {of_unlabelled[:16]}"
    archives = [archive.locate(teacher) for teacher in settings.teachers if teacher not in request.scorers]
    if archives:
        checksums["teacher"] = "checksum " + " ".join(pooch.file_hash(path)[:16] for path in archives)
    return checksums


def job_record(
    kind: str, request: Request, parts: Mapping[str, Sequence[Row]], other_checksums: Mapping[str, str]
) -> dict[str, Any]:
    """Returns the contents of `job.json`: all that `--recover` must find unchanged, and who asked for it."""
    settings = request.settings.stored()
    return {
        "kind": kind,
        "version": __version__,
        "given": dict(request.given),
        "settings": {name: value for name, value in settings.items() if not DECLARED[name].metadata["may_change"]},
        "objects": sorted(request.objects),
        "overrides": request.overrides,
        "data": {name: checksum(rows) for name, rows in parts.items()} | dict(other_checksums),
        "votes": "checksum " + digest(repr([row.shares for row in parts["train"] if row.shares])),
    }


def lock_run(run: Run, job: Mapping[str, Any], request: Request, start: Start) -> AbstractContextManager[None]:
    """Locks the run's directory for this job, as `start` says."""
    return locking.locked_for(run.directory, job, start.recover, start.force, request.inputs)
