"""For notebooks: fit a classifier, load an archive and predict, or run a chain.

    from allennlp_kd import api

    classifier = api.PairClassifier().fit(frame[["text", "target"]], frame["label"], unlabelled=more)
    summary = api.run_chain("training_config/ckd_custom.jsonnet", "runs/mine", {"train": "rows.csv"})
    model = api.load("runs/mine")
    model.predict([{"text": "More bike lanes, please.", "target": "bike lanes"}])

A mistake in the input raises `InputError`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Optional

import msgspec

from allennlp_kd import moved
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.estimator import PairClassifier
from allennlp_kd.experiments import library
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.report.page import write_report
from allennlp_kd.runtime.exported import Exported, is_export
from allennlp_kd.runtime.interface import Model, RowLike
from allennlp_kd.runtime.scorer import Scorer

__all__ = ["InputError", "Model", "PairClassifier", "Row", "RowLike", "Scorer", "load", "run_chain"]
moved.keep_old_names(__name__)


def load(archive: str | Path, device: str = "auto", precision: str = "fp32") -> Model:
    """`archive` is a model.tar.gz, the directory of a finished run or chain, or an ONNX folder."""
    return Model(Exported(Path(archive)) if is_export(archive) else Classifier.load(archive, device, precision))


def run_chain(
    config: str | Path,
    directory: str | Path,
    settings: Optional[Mapping[str, Any]] = None,
    generations: int = 3,
    recover: bool = False,
    force: bool = False,
) -> dict[str, Any]:
    """Does what `allennlp kd-generations` does, report included, and returns the contents of summary.json.

    Where a setting names a file, it may hold a data frame or a list of dictionaries. A `teacher` may be any Scorer.
    """
    summary = library.run_chain(config, Path(directory), settings or {}, generations, recover, force)
    write_report([Path(directory)], Path(directory, "report.html"))
    return msgspec.to_builtins(summary)
