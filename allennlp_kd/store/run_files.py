"""The files that a run, a chain or a study writes, told by their names.

AllenNLP writes some of them and a kill may come at any time, so no list that a run kept could be complete.
A new file of a run must be named here, or `--force` takes it for the user's and leaves it behind.
"""

import fnmatch
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Optional

JOB = "job.json"
STUDY = "study.json"
LOCK = ".lock"
PARTIAL = ".partial."
STOCK = "stock"
"""The kind of a run that AllenNLP trained by itself, from a config without settings."""

_OF_ALLENNLP = (
    r"(config|meta|metrics|metrics_epoch_\d+)\.json",
    r"(best|(model|training)_state_e\d+_b\d+)(_w\d+)?\.th",
    r"model\.tar\.gz",
    r"out(_worker\d+)?\.log",
    r"log/(train|validation)/events\.out\.tfevents\.[^/]+",
    r"vocabulary/(\.lock|[^/]+\.txt)",
)
_OF_A_RUN = (
    *_OF_ALLENNLP,
    r"(job|settings|rows|teacher|students|result)\.json",
    r"(checkpoint|by_source)\.th",
    r"answers\.npz",
    r"predictions/(teacher_)?((target_)?(validation|test)|unseen)\.jsonl",
    r"students/[^/]+\.tar\.gz",
    r"members/\d+/(fitted|(copies/\d+/)?fold\d+)\.th",
)
_GENERATION = r"((temperature_[\d.e+-]+/)?gen\d+(_member\d+)?|without_llm|cascade|lexical)"
_NAMES = {
    STOCK: _OF_ALLENNLP,
    "run": tuple(f"(lexical/)?{name}" for name in _OF_A_RUN),
    "chain": (
        r"(job|rows|summary|linear|llm)\.json",
        r"model\.tar\.gz",
        *(f"{_GENERATION}/{name}" for name in _OF_A_RUN),
    ),
    "study": (r"(job|study)\.json", r"errors\.log"),
}
_PATTERNS = {kind: re.compile("|".join(names)) for kind, names in _NAMES.items()}
_PARTIAL_PREFIX = re.compile(rf"^\.\d+{re.escape(PARTIAL)}")


def _object_in(file: Path) -> dict[str, Any]:
    """Returns the file's JSON object, which is empty if the file is missing or holds anything else."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(file.read_bytes()))
    return {}


def kind_of(directory: Path) -> Optional[str]:
    """Returns `run`, `chain` or `study` if the directory holds a job of ours."""
    job = _object_in(directory / JOB)
    if "format" in job and job.get("kind") in ("run", "chain", "study"):
        return job["kind"]
    return None


def is_stock_run(directory: Path) -> bool:
    """Tells whether AllenNLP began a run here. It writes its config, and then its version or its log."""
    has_begun = "version" in _object_in(directory / "meta.json") or (directory / "out.log").is_file()
    return has_begun and "dataset_reader" in _object_in(directory / "config.json")


def finished_name(path: Path) -> Path:
    """Returns the path that a partial file was to get. Any other path is returned as it is."""
    return path.with_name(_PARTIAL_PREFIX.sub("", path.name))


def has_name_of(kind: str, directory: Path, path: Path) -> bool:
    """Tells whether a job of this kind in `directory` may write `path`."""
    return bool(_PATTERNS[kind].fullmatch(finished_name(path).relative_to(directory).as_posix()))


def is_run_file(path: Path) -> bool:
    """Tells whether `path` is one of the working files of the run, chain or study that it lies in."""
    for directory in path.parents:
        kind = kind_of(directory)
        if kind:
            return has_name_of(kind, directory, path)
    return False


def _is_namespace(file: Path) -> bool:
    """Tells AllenNLP's vocabulary files from notes. Only namespaces that are not padded lack the unknown token."""
    listing = file.with_name("non_padded_namespaces.txt")
    if file == listing:
        return True
    not_padded = listing.read_text(encoding="utf-8").split() if listing.is_file() else []
    return any(fnmatch.fnmatchcase(file.stem, pattern) for pattern in not_padded) or bool(
        re.search(rb"^(@@UNKNOWN@@|\[UNK\]|<unk>)\r?$", file.read_bytes(), re.MULTILINE)
    )


def _is_as_named(file: Path) -> bool:
    """Looks closer in the folders where the config, and not the code, decides on the names."""
    if file.parent.name == "vocabulary" and file.suffix == ".txt":
        return _is_namespace(file)
    if file.parent.name == "students":
        students = _object_in(file.parent.with_name("config.json")).get("model", {}).get("students", ())
        return finished_name(file).name.removesuffix(".tar.gz") in students
    return True


def _chains_of(study: Path) -> list[Path]:
    """Returns the study's chains. It lists them only once the first has ended."""
    chains = [job.parent for job in study.rglob(JOB) if kind_of(job.parent) == "chain"]
    chains = [chain for chain in chains if not chain.relative_to(study).parts[0].startswith(".")]
    if not (study / STUDY).is_file():
        return chains
    listed = {study / entry["directory"] for entry in _object_in(study / STUDY).get("runs", ())}
    return [chain for chain in chains if chain in listed]


def files_of(directory: Path, kind: str) -> list[Path]:
    """Returns the files, whole or partial, that a job of this kind has written in `directory`, without its reports.

    We make no links, so a link is the user's, and so is all that it leads to.
    """
    plain_files = (path for path in directory.rglob("*") if path.is_file() and not path.is_symlink())
    files = [file for file in plain_files if has_name_of(kind, directory, file) and _is_as_named(file)]
    if kind == "study":
        for chain in _chains_of(directory):
            files += files_of(chain, "chain")
            files += filter(Path.is_file, [chain / LOCK])
    return files


def remove_empty_folders(files: Iterable[Path], top: Path) -> None:
    """Removes the folders below `top` that held these files and now hold nothing."""
    folders = {folder for file in files for folder in file.parents if top in folder.parents}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def remove(files: Iterable[Path], top: Path) -> None:
    """Removes the files, and the folders below `top` that this leaves empty."""
    files = list(files)
    for file in files:
        file.unlink(missing_ok=True)
    remove_empty_folders(files, top)
