"""Which model a command runs, in a form that can be sent to a worker."""

import argparse
import hashlib
import logging
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from allennlp_kd import __version__
from allennlp_kd.errors import InputError
from allennlp_kd.model.card import UNCALIBRATED
from allennlp_kd.model.cascade import Cascade
from allennlp_kd.model.exported import COMMITTEE, card_in, is_export, load_export
from allennlp_kd.model.trained import TrainedModel
from allennlp_kd.store import runs
from allennlp_kd.store.outputs import checksum_of
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)

Opener = Callable[[str, str, str], TrainedModel]
"""Loads an archive, given the device and the precision."""


def committee_of(directory: Path) -> Optional[Path]:
    """Returns the committee's directory, if `directory` is a finished `kd-fit` run that kept a student."""
    run = Run(directory)
    if not run.summary_file.is_file():
        return None
    summary = run.summary()
    return run.for_new_rows(0).directory if summary.members and summary.best_generation else None


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that say how a model is run."""
    parser.add_argument(
        "--cascade",
        type=float,
        metavar="SHARE",
        help="pass this share of rows from a student to its committee, in place of the kept share",
    )
    parser.add_argument(
        "--device", default="auto", choices=["auto", "cpu", "cuda", "mps"], help="where an archive runs"
    )
    parser.add_argument(
        "--precision",
        default="auto",
        choices=["auto", "fp32", "bf16", "fp16"],
        help="of an archive; auto takes bf16 where it is native",
    )


@dataclass(frozen=True)
class ModelSource:
    """Where a model lies, and how it is to be run.

    # Parameters

    path : `str`
        An ONNX folder or, given an `opener`, an archive or a run's directory.
    opener : `Optional[Opener]`, optional (default = `None`)
        Loads an archive. The light environment has none.
    device, precision : `str`, optional (default = `"auto"`)
        Where and how exactly an archive runs.
    cascade : `Optional[float]`, optional (default = `None`)
        The share of rows that a student passes to its committee. By default the model runs as it was kept.
    """

    path: str
    opener: Optional[Opener] = None
    device: str = "auto"
    precision: str = "auto"
    cascade: Optional[float] = None

    @property
    def _is_folder(self) -> bool:
        """Whether it is an ONNX folder, or an archive that was unpacked."""
        is_unpacked = Path(self.path, runs.CARD).is_file() and not Run(Path(self.path)).archive.is_file()
        return is_export(self.path) or is_unpacked

    @property
    def files(self) -> list[Path]:
        """Every file of the model, which no output may replace."""
        path = Path(self.path)
        if self._is_folder:
            return sorted(filter(Path.is_file, path.rglob("*")))
        return list(filter(Path.is_file, [path, Run(path).archive]))

    @property
    def _answering_files(self) -> list[Path]:
        """The files of the model's card and weights, which a folder's README and the user's notes are not."""
        if not self._is_folder:
            return self.files
        names = (runs.CARD, "config.json", "weights.th")
        return [file for file in self.files if file.suffix in (".onnx", ".data", ".npz") or file.name in names]

    @property
    def fingerprint(self) -> str:
        """Changes whenever the answers might, and takes no time to work out.

        Two models may well have files of one name, size and date, as after unpacking, so their place counts too.
        """
        files = self._answering_files
        committee = committee_of(Path(self.path)) if self.cascade else None
        if committee:
            files += ModelSource(str(committee)).files
        facts: list[object] = []
        for file in files:
            status = file.stat()
            facts.append((file.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        # Nothing here shows whether the archive at a URL is still the same one.
        described = repr((facts or uuid.uuid4(), self.device, self.precision, self.cascade, __version__))
        return hashlib.sha256(described.encode()).hexdigest()

    @property
    def checksum(self) -> str:
        """Stands for the model and how it is run. It stays the same for a copy of the model, and in later releases."""
        facts = [checksum_of(file) for file in self._answering_files]
        # Stored checksums have 0.0 for a model that runs as it was kept.
        share = 0.0 if self.cascade is None else float(self.cascade) or "the student alone"
        described = repr((facts or self.path, self.device, self.precision, share))
        return hashlib.sha256(described.encode()).hexdigest()

    def _one(self, path: str, threads: Optional[int]) -> TrainedModel:
        if is_export(path):
            precision = card_in(Path(path)).precision
            if self.device not in ("auto", "cpu") or self.precision not in ("auto", precision):
                raise InputError(
                    f"{path} runs on the CPU in {precision}, as it was exported. Leave --device and "
                    "--precision out, or give the archive to kd-predict."
                )
            return load_export(Path(path), threads)
        if not self.opener:
            raise InputError(f"{path} is no ONNX folder. Make one with: kd-export ARCHIVE DIR --format onnx")
        return self.opener(path, self.device, self.precision)

    def load(self, threads: Optional[int] = None) -> TrainedModel:
        """Loads the model. An ONNX folder runs on this many threads, and by default on every core."""
        if self.cascade is not None and not 0 <= self.cascade <= 1:
            raise InputError(f"--cascade is {self.cascade:g}, and must be a share from 0 to 1, such as 0.2.")
        model = self._one(self.path, threads)
        if not model.card.is_calibrated:
            logger.warning(UNCALIBRATED)
        if self.cascade is not None and model.cascade:
            model.cascade.threshold = model.cascade.student.card.passing_threshold(self.cascade)
            return model.cascade
        if not self.cascade:
            return model
        model.require_calibration("Cascades")
        if not (model.card.confidences or model.card.confidence_quantiles):
            raise InputError(f"{self.path} lacks what a cascade needs. Export its run again with kd-export.")
        committee = Path(self.path, COMMITTEE) if is_export(self.path) else committee_of(Path(self.path))
        if not (committee and committee.is_dir()):
            raise InputError(
                f"{self.path} holds no committee to pass rows to. Name the directory of a kd-fit run that has a "
                "student, or a folder that was exported from one with --with-committee."
            )
        return Cascade(model, self._one(str(committee), threads), model.card.passing_threshold(self.cascade))


def load(folder: str | Path, cascade: Optional[float] = None) -> TrainedModel:
    """Loads an ONNX folder, for programs that do without torch.

    # Parameters

    folder : `str | Path`
        What `kd-export --format onnx` wrote.
    cascade : `Optional[float]`, optional (default = `None`)
        The share of rows that a student passes to its committee, in a folder that holds both. By default the model
        runs as it was kept.
    """
    return ModelSource(str(folder), cascade=cascade).load()
