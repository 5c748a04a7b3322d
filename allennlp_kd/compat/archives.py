"""Makes `load_archive` safe for archives from other people. AllenNLP needs this on every stack."""

import pickle
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any

import torch

from allennlp_kd.errors import InputError
from allennlp_kd.limits import check_unpacked

WAY_OUT = "Copy or download the archive again, or train it anew."
_SAFE_BY_DEFAULT = hasattr(torch.serialization, "_default_to_weights_only")


@contextmanager
def opened(path: str | Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path, "r:gz") as archive:
            yield archive
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a model archive ({error}). {WAY_OUT}") from error


def _extract(path: str | Path, folder: str) -> None:
    with opened(path) as archive:
        for member in archive:
            check_unpacked(path, Path(path).stat().st_size, member.offset_data + member.size)
            name = PurePosixPath(member.name.replace("\\", "/"))
            inside = not name.is_absolute() and ".." not in name.parts and ":" not in member.name
            if not inside or not (member.isfile() or member.isdir()):
                raise InputError(
                    f"{path} holds {member.name!r}, which is a link or would unpack outside the archive's "
                    "folder. It was not loaded. Ask its author for an archive of plain files."
                )
            if contents := archive.extractfile(member):
                target = Path(folder, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(contents, file)
        # tarfile stops before gzip's checksum, which is all that tells of a flipped bit in the weights.
        try:
            while archive.fileobj.read(1 << 20):
                pass
        except OSError as error:
            raise tarfile.ReadError(error) from error


def extract_safely() -> None:
    """Stock AllenNLP unpacks wherever a member's name points."""
    from allennlp.models import archival

    @contextmanager
    def extracted_archive(resolved_archive_file: str, cleanup: bool = True) -> Iterator[str]:
        folder = tempfile.mkdtemp()
        try:
            _extract(resolved_archive_file, folder)
            yield folder
        except BaseException:
            cleanup = True
            raise
        finally:
            if cleanup:
                shutil.rmtree(folder, ignore_errors=True)

    archival.extracted_archive = extracted_archive


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("collections", "OrderedDict"),
            ("torch._utils", "_rebuild_tensor_v2"),
            ("torch._utils", "_rebuild_parameter"),
        }
        if (module, name) not in allowed and not (module == "torch" and name.endswith("Storage")):
            raise pickle.UnpicklingError(f"{module}.{name} is not a tensor")
        return super().find_class(module, name)


def load_tensors(path: str | Path, **options: Any) -> Any:
    """`torch.load` that runs no code from the file. torch has `weights_only` from 1.13 on."""
    if hasattr(torch, "_weights_only_unpickler"):
        return torch.load(path, weights_only=True, **options)
    restricted = SimpleNamespace(
        __name__="pickle", Unpickler=_TensorUnpickler, load=lambda file, **kw: _TensorUnpickler(file, **kw).load()
    )
    return torch.load(path, pickle_module=restricted, **options)


def load_only_tensors() -> None:
    """Before torch 2.6, reading weights runs whatever code they hold."""
    from allennlp.nn import util

    read_state_dict = util.read_state_dict

    def read_checked_state_dict(path: str | Path, *args: Any, **options: Any) -> Any:
        try:
            if not _SAFE_BY_DEFAULT:
                load_tensors(path, map_location="cpu")
            return read_state_dict(path, *args, **options)
        except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise InputError(
                f"The weights in {path} are damaged, or hold more than tensors, and were not loaded. {WAY_OUT}"
            ) from error

    util.read_state_dict = read_checked_state_dict
