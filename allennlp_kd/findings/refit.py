"""The `kd-fit` command that fits a reviewed workbook as the reviewed run was fitted."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Optional

from allennlp_kd import settings
from allennlp_kd.data.guards import files_named
from allennlp_kd.findings.next_step import as_argument, free_directory
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.store.runs import Run

IN_THE_WORKBOOK = ("train", "validation")
FLAGS = ("unlabelled", "codebook", "test", "effort")
PATHS = (
    "codebook",
    "test",
    "target_validation",
    "target_test",
    "other_tests",
    "bodies",
    "wiki",
    "encoder",
    "members",
    "student",
)
"""The settings in which a string may be a path, relative to where the run was started."""
OF_THE_DATA = ("columns", "labels", "label_names", "coders", "split_by", "sheet", "encoding", "scored_labels")
"""The settings that say how the tables are read."""


def _from_here(value: Any, started_in: Path) -> Any:
    """Returns a setting's value with each of its paths as it must be written in the working directory."""
    if isinstance(value, Mapping):
        return {key: item if key == "type" else _from_here(item, started_in) for key, item in value.items()}
    if isinstance(value, list):
        return [item if isinstance(item, str) else _from_here(item, started_in) for item in value]
    if isinstance(value, str) and started_in != Path.cwd() and any(files_named(started_in / value)):
        return str(started_in / value)
    return value


def _assignment(name: str, value: Any) -> str:
    """Returns `name=value` for `--set`, leaving a string bare where it is read back the same."""
    bare = f"{name}={value}"
    if isinstance(value, str) and not value.lstrip().startswith(("[", "{")) and settings.parse([bare]) == {name: value}:
        return bare
    return f"{name}={json.dumps(value, ensure_ascii=False)}"


def _job(fitted: Fitted) -> dict[str, Any]:
    """Returns the job of the whole run, of which `fitted` may be one generation."""
    if fitted.directory is None:
        return {}
    run = Run(fitted.directory).whole
    return run.job() if run.has_begun else {}


def _given_settings(fitted: Fitted, job: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings that the user gave. Where the job does not say which, all that are not the defaults."""
    if "given" in job:
        return {name: value for name, value in job["given"].items() if name in settings.DECLARED}
    stored = {name: value for name, value in job.get("settings", {}).items() if name in settings.DECLARED}
    changed = {name: value for name, value in stored.items() if value != getattr(settings.DEFAULTS, name)}
    if not fitted.judge.card.is_calibrated:
        # The members and the student were picked for a run without labels.
        return {name: changed[name] for name in (*OF_THE_DATA, "hypothesis", "effort") if name in changed}
    return {name: value for name, value in changed.items() if name != "effort"}


def refit_command(
    fitted: Fitted,
    workbook: Path,
    unlabelled: Optional[str],
    holds_test_rows: bool,
    packages: Sequence[str] = (),
) -> list[str]:
    """
    Returns the command's words, which work in the present working directory.

    # Parameters

    fitted : `Fitted`
        The run that was reviewed.
    workbook : `Path`
        The review's workbook.
    unlabelled : `Optional[str]`
        The file of unlabelled rows, if there is one.
    holds_test_rows : `bool`
        Whether the workbook marks the run's test rows in a column.
    packages : `Sequence[str]`, optional (default = `()`)
        The packages that register the user's own members or students.
    """
    job = _job(fitted)
    given = _given_settings(fitted, job)
    if given.get("unlabelled") != "augment":
        given["unlabelled"] = unlabelled
    # A folder or a column may have given the run its test rows without their being asked for.
    given["test"] = None if holds_test_rows else getattr(fitted.settings, "test", None)
    given |= {name: _from_here(given[name], fitted.started_in) for name in PATHS if name in given}

    command = ["kd-fit", as_argument(workbook)]
    for name in FLAGS:
        value = given.pop(name, None)
        if value and value not in job.get("objects", ()):
            command += [f"--{name}", as_argument(value)]
    for name, value in given.items():
        if name not in IN_THE_WORKBOOK:
            command += ["--set", _assignment(name, value)]
    if job.get("generations") is not None:
        command += ["--generations", str(job["generations"])]
    for package in packages:
        command += ["--include-package", package]
    directory = free_directory(workbook)
    return [*command, "-s", str(directory)] if directory else command
