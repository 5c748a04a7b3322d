"""A loaded archive: rows in, predictions out."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional

import numpy as np
from allennlp.data import Instance
from allennlp.models.archival import load_archive

from allennlp_kd import runs
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.inference import archive, hardware
from allennlp_kd.inference.scoring import score
from allennlp_kd.metrics.calibration import probabilities_at
from allennlp_kd.models.calibrated import CalibratedModel
from allennlp_kd.readers.pair_reader import PairReader, source_of

logger = logging.getLogger(__name__)

ROWS_AT_ONCE = 4096
"""Enough rows to find batches of equal length among, and few enough to keep memory flat."""
ROWS_TO_CHECK = 32


def gold_of(rows: Sequence[Row], labels: Sequence[str]) -> np.ndarray:
    """The index of each row's label, which must be resolved."""
    return np.array([labels.index(str(row.label)) for row in rows])


class Classifier:
    """`config` builds `model` and `reader` again, for writing them as an archive."""

    def __init__(
        self,
        model: CalibratedModel,
        reader: PairReader,
        config: Optional[dict[str, Any]] = None,
        precision: str = "fp32",
    ) -> None:
        self.model = model.eval()
        self.reader = reader
        self.config = config or {}
        self.precision = precision
        self._targets_met: set[str] = set()

    @classmethod
    def load(cls, path: str | Path, device: str = "auto", precision: str = "fp32") -> "Classifier":
        chosen = hardware.choose_device(device)
        if archive.read_card(path) is None:
            raise InputError(f"{path} was not made by allennlp_kd. Name the model.tar.gz of a finished run.")
        with archive.loading(path):
            loaded = load_archive(archive.locate(path))
        config = loaded.config.as_dict(quiet=True)
        return cls(
            loaded.model.moved_to(chosen), loaded.dataset_reader, config, hardware.choose_precision(precision, chosen)
        )

    def save(self, path: Path, rows: Sequence[Row]) -> None:
        """Writes the archive, but only if it gives this model's logits on some of `rows` once it is loaded again."""
        rows = rows[:: len(rows) // ROWS_TO_CHECK + 1]
        with runs.atomic(path) as partial:
            archive.write(partial, self.model, self.reader, self.config)
            reloaded = Classifier.load(partial, str(self.model.temperature.device), self.precision)
            ours, theirs = self.logits(rows), reloaded.logits(rows)
            if (wrong := ~np.isclose(ours, theirs, rtol=1e-4, atol=1e-4).all(axis=1)).any():
                raise InputError(
                    f"{path} was not written: loaded again, it disagrees with the trained model on {wrong.sum()} of "
                    f"{len(rows)} rows, such as {rows[int(wrong.argmax())].where}. Its tokenizer or a part of its "
                    "student does not survive being saved. Use another encoder or version of transformers, or "
                    "for a student of your own, store all that it learns in buffers or in `save`."
                )

    @property
    def card(self) -> dict[str, Any]:
        return self.model.card

    @property
    def labels(self) -> list[str]:
        return self.model.labels

    @property
    def temperature(self) -> float:
        return float(self.model.temperature)

    def _logits(self, instances: Sequence[Instance]) -> np.ndarray:
        for instance in instances:
            self.reader.apply_token_indexers(instance)
            instance.index_fields(self.model.vocab)
        return score(self.model, instances, self.precision)[:, self.model.kept]

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        """Raw logits (rows, labels), through this model's own reader and tokenizer."""
        rows = [self.reader.layout.as_read(row) for row in rows]
        chunks = (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
        logits = [self._logits(self.reader.instances(chunk)) for chunk in chunks]
        return np.concatenate(logits) if logits else np.zeros((0, len(self.labels)), np.float32)

    def scores(self, rows: Sequence[Row], logits: np.ndarray, temperature: Optional[float] = None) -> dict[str, float]:
        """The task's scores, all fractions, of labelled rows and their logits."""
        gold, targets = gold_of(rows, self.labels), [row.group for row in rows]
        scores = self.model.task.scores(logits, gold, targets, temperature or self.temperature)
        del scores["loss"]
        return scores

    def warn_of_unseen(self, target: Optional[str]) -> None:
        seen = self.card.get("targets")
        if seen and target and target not in self._targets_met:
            self._targets_met.add(target)
            if target.casefold() not in map(str.casefold, seen):
                logger.warning(
                    "The target %r was never seen in training, so trust its predictions less. The model saw: %s.",
                    target,
                    ", ".join(seen[:20]) + (", ..." if len(seen) > 20 else ""),
                )

    def describe(self, row: Row, probabilities: np.ndarray, evidence_used: Optional[Sequence[str]]) -> dict[str, Any]:
        """One row's probabilities as a prediction."""
        prediction: dict[str, Any] = {} if row.id is None else {"id": row.id}
        prediction["label"] = self.labels[int(probabilities.argmax())]
        prediction["confidence"] = float(probabilities.max())
        prediction["probabilities"] = dict(zip(self.labels, probabilities.tolist(), strict=True))
        if abstention := self.card.get("abstention"):
            prediction["abstain"] = (
                abstention["threshold"] is None or prediction["confidence"] < abstention["threshold"]
            )
        if evidence_used:
            prediction["evidence_used"] = list(evidence_used)
        return prediction

    def predict_instances(self, instances: Sequence[Instance]) -> list[dict[str, Any]]:
        sources = [source_of(instance) for instance in instances]
        for source in sources:
            self.warn_of_unseen(source.row.group)
        probabilities = probabilities_at(self._logits(instances), self.temperature)
        return [self.describe(s.row, own, s.evidence_used) for s, own in zip(sources, probabilities, strict=True)]
