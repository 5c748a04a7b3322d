"""Prediction on a Dask cluster: each file is one task, and becomes one Parquet file. All share one file system."""

import functools
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from tqdm import tqdm

from allennlp_kd import storage
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.errors import InputError
from allennlp_kd.runtime import files
from allennlp_kd.runtime.journal import Journal, journal_beside
from allennlp_kd.runtime.loading import ModelSource
from allennlp_kd.runtime.model import TrainedModel
from allennlp_kd.runtime.network import cores
from allennlp_kd.tables.files import tables_at

logger = logging.getLogger(__name__)

MANIFEST, LOCK = "_parts.json", ".lock"
"""Parquet readers pass over names that start with an underscore or a dot."""
MANIFEST_FORMAT = 1
_loading = threading.Lock()


@functools.lru_cache(maxsize=1)
def _model(source: ModelSource, fingerprint: str) -> TrainedModel:
    return source.load(threads=1)


def _predict_part(source: ModelSource, fingerprint: str, file: Path, part: Path, options: files.Options) -> None:
    with _loading:
        model = _model(source, fingerprint)
    predictions = options.read(model, file)
    predictions.journal = Journal(model, journal_beside(part), fingerprint)
    files.write(predictions, part)
    predictions.journal.discard()


@contextmanager
def _client(address: str, tasks: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    with ExitStack() as opened:
        scheduler: Any = address
        if address == "local":
            loopback: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            workers = LocalCluster(n_workers=min(cores(), tasks), threads_per_worker=1, **loopback)
            scheduler = opened.enter_context(workers)
        try:
            client = opened.enter_context(Client(scheduler, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}: {error}. Give its address, as in tcp://HOST:8786, or local."
            ) from error
        yield client


def _parts(path: Path) -> dict[str, Path]:
    """Each input file, by the name of its part."""
    tables = [file.absolute() for file in tables_at(path)]
    if not all(map(Path.is_file, tables)):
        raise InputError("Workers cannot read a pipe. Name a folder or a pattern of files.")
    top = os.path.commonpath([file.parent for file in tables])
    parts = {f"part-{'-'.join(file.relative_to(top).parts)}.parquet": file for file in tables}
    if len(parts) < len(tables):
        raise InputError(f"Two files of {path} would give parts of one name. Rename one, or put all in one folder.")
    return parts


def _keep_current(output: Path, job: dict[str, Any], parts: dict[str, Path]) -> None:
    """Records the job, and deletes the parts whose input has changed since they were written."""
    inputs = {name: [file.stat().st_size, file.stat().st_mtime_ns] for name, file in parts.items()}
    if (output / MANIFEST).is_file():
        earlier = storage.read_json(output / MANIFEST, MANIFEST_FORMAT)
        if earlier["job"] != job or any((output / name).is_file() for name in earlier["inputs"].keys() - parts.keys()):
            raise InputError(f"{output} holds the results of another model, flags or files. Name a new folder.")
        for name in (name for name in parts if earlier["inputs"].get(name) != inputs[name]):
            (output / name).unlink(missing_ok=True)
    storage.write_json(output / MANIFEST, {"format": MANIFEST_FORMAT, "job": job, "inputs": inputs})


def _run(source: ModelSource, todo: dict[Path, Path], options: files.Options, address: str) -> list[str]:
    """Returns what went wrong. A file with a mistake does not stop the others."""
    from distributed import KilledWorker, as_completed

    failures = []
    with _client(address, len(todo)) as client:
        largest_first = sorted(todo, key=lambda part: -todo[part].stat().st_size)
        tasks = {
            client.submit(_predict_part, source, source.fingerprint, todo[part], part, options, pure=False): todo[part]
            for part in largest_first
        }
        for task in tqdm(as_completed(tasks, loop=client.loop), "Predicting", len(tasks), unit="files", leave=False):
            try:
                task.result()
            except (InputError, OSError, KilledWorker) as error:
                failures.append(str(error) if isinstance(error, InputError) else f"{tasks[task]}: {error}")
    return failures


def predict(source: ModelSource, path: Path, output: Path, options: files.Options, address: str) -> str:
    """Writes the parts that `output` lacks, and returns what was done, in words."""
    from pyarrow.parquet import read_metadata

    parts, output = _parts(path), output.absolute()
    check_outputs([output / name for name in list(parts)[:1]], [path])
    is_free = not output.exists() or (output.is_dir() and {own.name for own in output.iterdir()} <= {LOCK})
    if not (is_free or (output / MANIFEST).is_file()):
        raise InputError(f"{output} exists already, and is left as it is. With --cluster, name a new or empty folder.")
    source = replace(source, path=str(Path(source.path).absolute()))
    source.load(threads=1)
    output.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another command is writing to {output}. Wait for it to end.") from None
    with lock:
        job = {"model": source.fingerprint} | msgspec.json.decode(msgspec.json.encode(options))
        _keep_current(output, job, parts)
        todo = {output / name: file for name, file in parts.items() if not (output / name).is_file()}
        if failures := _run(source, todo, options, address) if todo else []:
            listed = "\n".join(sorted(failures)[:20])
            raise InputError(
                f"{len(failures)} of {len(parts)} files were not predicted:\n{listed}\n"
                "Mend them, and repeat the command. The finished parts are kept."
            )
        for leftover in output.glob(f".*{storage.PARTIAL}*"):
            leftover.unlink()
    rows = sum(read_metadata(output / name).num_rows for name in parts)
    return f"{output} holds {rows:,} rows in {len(parts)} parts, of which {len(parts) - len(todo)} were there already."
