"""The archive's format: an ordinary AllenNLP archive, with the encoder's files and a card."""

import json
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.common.file_utils import cached_path
from allennlp.common.meta import Meta

from allennlp_kd.errors import InputError, is_full_disk, is_out_of_memory
from allennlp_kd.limits import check_unpacked
from allennlp_kd.model.card import Card
from allennlp_kd.model.card_file import parse_card, stored_card
from allennlp_kd.models.student import Student
from allennlp_kd.plugin.compat.archives import WAY_OUT, opened
from allennlp_kd.plugin.models.distillation import Distillation
from allennlp_kd.readers.pair_reader import PairReader
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run


def locate(archive: str | Path) -> Path:
    """The archive itself, given a file, a URL, or the directory of a run or a chain."""
    run = Run(Path(archive))
    if run.archive.is_file():
        return run.archive
    if run.has_begun:
        raise InputError(f"{archive} has no {runs.ARCHIVE}. Finish it with --recover, or name one of its runs.")
    try:
        return Path(cached_path(str(archive)))
    except (OSError, ValueError) as error:
        raise InputError(f"There is no archive {archive}. Name the model.tar.gz of a finished run.") from error


def _parse(path: Path, name: str, contents: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(contents))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: its {name} is not a JSON object. {WAY_OUT}") from error


def _read_members(path: Path, names: set[str]) -> dict[str, bytes]:
    if path.is_dir():
        return {name: (path / name).read_bytes() for name in names if (path / name).is_file()}
    by_name = {}
    with opened(path) as archive:
        for member in archive:
            check_unpacked(path, path.stat().st_size, member.offset_data + member.size)
            name = member.name.removeprefix("./")
            if name in names and member.isfile() and (contents := archive.extractfile(member)):
                by_name[name] = contents.read()
                if len(by_name) == len(names):
                    break
    return by_name


def _dangers(config: Any) -> Iterator[str]:
    """What in a config would run code that the user never imported, or load another, unchecked archive."""
    if isinstance(config, dict):
        yield from (key for key in ("trust_remote_code", "_pretrained", "archive_file") if config.get(key))
        # AllenNLP imports and calls whatever a dotted name points to.
        if "." in str(config.get("type", "")):
            yield f"the unregistered type {config['type']!r}"
        config = list(config.values())
    for value in config if isinstance(config, list) else ():
        yield from _dangers(value)


def read_card(archive: str | Path) -> Optional[Card]:
    """The card of one of our archives, once it is found fit to load. None for any other model."""
    path = locate(archive)
    members = _read_members(path, {runs.CARD, "config.json"})
    if "config.json" not in members:
        raise InputError(
            f"{path} is not a model archive: it has no config.json. Name the model.tar.gz of a finished run."
        )
    if runs.CARD not in members:
        return None
    card = parse_card(members[runs.CARD], path)
    # AllenNLP would evaluate the config as Jsonnet, which can read files. Ours is always plain JSON.
    danger = next(_dangers(_parse(path, "config.json", members["config.json"])), None)
    if danger:
        raise InputError(
            f"{path} asks for {danger}, which could run code from elsewhere. It was not loaded. Ask its author "
            "for a model made only of registered parts and an encoder that transformers itself supports."
        )
    return card


def own_card(archive: str | Path) -> Card:
    """Returns the card of an archive that must be one of ours."""
    card = read_card(archive)
    if card is None:
        raise InputError(f"{archive} was not made by allennlp_kd. Name the model.tar.gz of a finished run.")
    return card


@contextmanager
def loading(archive: str | Path) -> Iterator[None]:
    """Around AllenNLP's `load_archive`, whose errors name a temporary folder and not the archive."""
    try:
        yield
    except ConfigurationError as error:
        raise InputError(
            f"{archive} could not be loaded: {error}\nIf it was trained with a package of your own, add "
            "--include-package NAME."
        ) from error
    except (OSError, RuntimeError) as error:
        if is_full_disk(error) or is_out_of_memory(error):
            raise
        raise InputError(f"{archive} is damaged: {str(error).splitlines()[0]}. {WAY_OUT}") from error


def save_tensors(state: Any, path: Path) -> None:
    # Through a Python file, a full disk raises an OSError that says so.
    with storage.atomic(path) as partial, partial.open("wb") as file:
        torch.save(state, file)


def _pack(folder: Path, path: Path) -> None:
    """The card and config come first, so they can be read without unpacking the weights.

    Weights hardly compress, and trying takes seconds for every generation, so gzip only stores them.
    """
    files = sorted(folder.iterdir(), key=lambda file: (file.name not in (runs.CARD, "config.json"), file.name))
    with tarfile.open(path, "w:gz", compresslevel=0) as archive:
        for file in files:
            archive.add(file, arcname=file.name)


def write(path: Path, model: Distillation, reader: PairReader, config: dict[str, Any]) -> None:
    """`config` must build `model` and `reader` again, and name nothing that is outside the archive.

    Use `Classifier.save`, which writes atomically and checks the result.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        storage.write_json(folder / runs.CARD, stored_card(model.card))
        storage.write_json(folder / runs.CONFIG, config)
        Meta.new().to_file(folder / runs.META)
        model.vocab.save_to_files(str(folder / "vocabulary"))
        (folder / "vocabulary" / ".lock").unlink(missing_ok=True)
        state = model.state_dict(keep_vars=True)
        # Weights that several parts share are moved from a GPU once, and so are stored once.
        on_cpu = {tensor: tensor.detach().cpu() for tensor in set(state.values())}
        with (folder / "weights.th").open("wb") as file:
            torch.save({name: on_cpu[tensor] for name, tensor in state.items()}, file)
        if reader.pair_indexer:
            reader.pair_indexer.save(folder)
        if isinstance(model.student, Student):
            model.student.save(folder)
        _pack(folder, path)
