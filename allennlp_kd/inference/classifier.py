"""A loaded archive: rows in, predictions out."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional

import numpy as np
from allennlp.common.checks import ConfigurationError
from allennlp.data import Instance
from allennlp.models.archival import load_archive

from allennlp_kd.compat.archives import WAY_OUT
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


def gold_of(rows: Sequence[Row], labels: Sequence[str]) -> np.ndarray:
    """The index of each row's label, which must be resolved."""
    return np.array([labels.index(str(row.label)) for row in rows])


class Classifier:
    def __init__(
        self,
        model: CalibratedModel,
        reader: PairReader,
        card: Optional[dict[str, Any]] = None,
        precision: str = "fp32",
    ) -> None:
        self.model = model.eval()
        self.reader = reader
        self.card = card or {}
        self.precision = precision
        self._unseen_targets: set[str] = set()

    @classmethod
    def load(cls, path: str | Path, device: str = "auto", precision: str = "fp32") -> "Classifier":
        chosen = hardware.choose_device(device)
        card = archive.read_card(path)
        if card is None:
            raise InputError(f"{path} was not made by allennlp_kd. Name the model.tar.gz of a finished run.")
        try:
            loaded = load_archive(
                archive.locate(path), cuda_device=-1 if chosen.type == "cpu" else chosen.index
            )
        except ConfigurationError as error:
            raise InputError(
                f"{path} could not be loaded: {error}\nIf it was trained with a package of your own, add "
                "--include-package NAME."
            ) from error
        except (OSError, RuntimeError) as error:
            raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}. {WAY_OUT}") from error
        return cls(loaded.model, loaded.dataset_reader, card, hardware.choose_precision(precision, chosen))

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
        chunks = (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
        logits = [self._logits(self.reader.instances(chunk)) for chunk in chunks]
        return np.concatenate(logits) if logits else np.zeros((0, len(self.labels)), np.float32)

    def scores(self, rows: Sequence[Row], logits: np.ndarray) -> dict[str, float]:
        """The task's scores, all fractions, of labelled rows and their logits."""
        scores = self.model.task.scores(
            logits, gold_of(rows, self.labels), [row.group for row in rows], self.temperature
        )
        del scores["loss"]
        return scores

    def _warn_of_unseen(self, target: Optional[str]) -> None:
        seen = self.card.get("targets")
        if seen and target and target not in seen and target not in self._unseen_targets:
            self._unseen_targets.add(target)
            if target.casefold() not in map(str.casefold, seen):
                logger.warning(
                    "The target %r was never seen in training, so trust its predictions less. The model saw: %s.",
                    target,
                    ", ".join(seen[:20]) + (", ..." if len(seen) > 20 else ""),
                )

    def predict_instances(self, instances: Sequence[Instance]) -> list[dict[str, Any]]:
        probabilities = probabilities_at(self._logits(instances), self.temperature)
        predictions = []
        for instance, row_probabilities in zip(instances, probabilities, strict=True):
            source = source_of(instance)
            self._warn_of_unseen(source.row.group)
            prediction = {} if source.row.id is None else {"id": source.row.id}
            prediction |= self.describe(row_probabilities)
            if source.evidence_used:
                prediction["evidence_used"] = list(source.evidence_used)
            predictions.append(prediction)
        return predictions

    def describe(self, probabilities: np.ndarray) -> dict[str, Any]:
        """One row's probabilities as a prediction."""
        return {
            "label": self.labels[int(probabilities.argmax())],
            "confidence": float(probabilities.max()),
            "probabilities": dict(zip(self.labels, probabilities.tolist(), strict=True)),
        }

    def predict_rows(self, rows: Sequence[Row]) -> list[dict[str, Any]]:
        return self.predict_instances(self.reader.instances(rows))
