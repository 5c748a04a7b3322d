"""Fetches a public data set, and prepares the files that the configs name."""

import filecmp
import logging
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from allennlp_kd.corpora.catalog import DATA_SETS, PublishedSet
from allennlp_kd.corpora.downloads import difference, download
from allennlp_kd.corpora.fever import prepare_fever
from allennlp_kd.corpora.fnc import prepare_fnc
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.store import outputs
from allennlp_kd.store.storage import atomic, copy, folder_for, is_inside, read_json, write_json

logger = logging.getLogger(__name__)

SPLIT_SEED = 13
"""Fixed, apart from any run's seed, so that all runs are scored on the same rows."""
MANIFEST = "manifest.json"
WAY_OUT = "Rename or delete it, or give another --to."
_PREPARED_NAME = re.compile(r"(by_row/|weak_nei/)?(train|validation|test|retrieved)(_stances|_bodies)?\.(csv|jsonl)")


def fetch(name: str, to: Path, source: Optional[Path] = None) -> list[Path]:
    """Prepares `to/name` from a download, or from the copy in `source`. Returns the data files written."""
    if name not in DATA_SETS:
        raise InputError(f"There is no data set {name!r}. {suggestion(name, DATA_SETS)}")
    data_set = DATA_SETS[name]
    folder = Path(to) / name
    try:
        if source is None:
            files = [download(data_set.url, file, folder / "downloads") for file in data_set.files]
        else:
            files = _copies(data_set, Path(source))
        if name in ("fever", "fnc") and any(
            is_inside(file, folder) and not is_inside(file, folder / "downloads") for file in files
        ):
            raise InputError(f"Preparing {folder} would overwrite the files it is made from. Give another --to.")
        _require_replaceable(folder)
        with folder_for(folder / MANIFEST), tempfile.TemporaryDirectory(prefix=".preparing", dir=folder) as scratch:
            counts = _prepare(name, files, Path(scratch))
            _move_in(Path(scratch), list(counts), folder)
        write_json(folder / MANIFEST, {"format": 1, "name": name, "seed": SPLIT_SEED, "counts": counts})
    except OSError as error:
        raise InputError(f"{folder} can't be prepared ({error}). Mend that, or give another --to.") from error
    return [folder / file for file in counts]


def _is_manifest(file: Path) -> bool:
    try:
        return {"format", "name", "seed", "counts"} <= read_json(file).keys()
    except InputError:
        return False


def is_published(path: str) -> bool:
    """Says whether this is a file of a published data set, as `fetch` has prepared it."""
    file = Path(path)
    return any(
        _is_manifest(folder / MANIFEST)
        and file.relative_to(folder).as_posix() in read_json(folder / MANIFEST)["counts"]
        for folder in file.parents[:2]
    )


def _require_replaceable(folder: Path) -> None:
    """Refuses ahead of the long work where a file of the user's is plainly in the way."""
    is_prepared = _is_manifest(folder / MANIFEST)
    if not is_prepared:
        outputs.require_replaceable(folder / MANIFEST, WAY_OUT)
    for file in folder.rglob("*"):
        if _PREPARED_NAME.fullmatch(file.relative_to(folder).as_posix()) and (
            outputs.was_edited(file) or not is_prepared
        ):
            outputs.require_replaceable(file, WAY_OUT)


def _move_in(scratch: Path, names: Sequence[str], folder: Path) -> None:
    """Puts the prepared files in place. One that is there with the same bytes stays, whoever wrote it."""
    changed = [
        name
        for name in names
        if not ((folder / name).is_file() and filecmp.cmp(scratch / name, folder / name, shallow=False))
    ]
    for name in changed:
        outputs.require_replaceable(folder / name, WAY_OUT)
    # A folder without its manifest is one whose preparation didn't finish.
    (folder / MANIFEST).unlink(missing_ok=True)
    for name in names:
        if name in changed:
            with atomic(folder / name) as partial:
                (scratch / name).rename(partial)
        else:
            outputs.remember(folder / name)


def _prepare(name: str, files: Sequence[Path], folder: Path) -> dict[str, int]:
    if name == "fever":
        claims, *wiki = files
        retrieved = _existing(claims.parent, "dev_retrieved.jsonl")
        return prepare_fever(claims, wiki[0] if wiki else None, retrieved, folder, SPLIT_SEED)
    if name == "fnc":
        stances, bodies, test_stances, test_bodies = files
        return prepare_fnc(stances, bodies, test_stances, test_bodies, folder, SPLIT_SEED)
    counts = {}
    for part, file in zip(("train", "validation", "test"), files, strict=True):
        counts[f"{part}.csv"] = len(StanceLayout().rows(file))
        copy(file, folder / f"{part}.csv")
    return counts


def _copies(data_set: PublishedSet, source: Path) -> list[Path]:
    """The data set's files in `source`, which is their folder or one above it."""
    places = [parent / name for parent in (source, source / "data") for name in data_set.folders]
    first = data_set.files[0].name
    folder = next((place for place in [*places, source] if _existing(place, first)), None)
    if folder is None:
        raise InputError(
            f"There is no {first} in {source} or {places[0]}. Name its folder with --from, "
            "or leave --from out to download it."
        )
    files = []
    for expected in data_set.files:
        file = _existing(folder, expected.name)
        # A copy of FEVER that has its evidence as text needs no dump; reading one that doesn't says so.
        if file is None and expected.name != "wiki-pages.zip":
            raise InputError(f"{folder / expected.name} does not exist. Get it from {data_set.url}.")
        if file is not None:
            files.append(file)
            problem = difference(file, expected) if file.name == expected.name else None
            if problem:
                logger.warning("%s is not the published file: %s. Scores may differ.", file, problem)
    return files


def _existing(folder: Path, name: str) -> Optional[Path]:
    """Returns the file `name` as it is, gzipped, or unzipped into a folder."""
    spellings = (name, f"{name}.gz", name.removesuffix(".zip"))
    return next((folder / spelling for spelling in spellings if (folder / spelling).exists()), None)
