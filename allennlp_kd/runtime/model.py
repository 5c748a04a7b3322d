"""What turns a Scorer's logits into predictions, wherever the model is stored."""

import logging
from collections.abc import Sequence
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.runtime.card import Card, row_key
from allennlp_kd.runtime.scorer import Scorer

logger = logging.getLogger(__name__)

ROWS_AT_ONCE = 4096
"""Enough rows to find batches of equal length among, and few enough to keep memory flat."""


class TrainedModel(Scorer):
    """A Scorer with its card, the layout that reads its files, and its temperature."""

    temperature: float

    def __init__(self, card: Card, layout: Layout) -> None:
        self.card, self.layout = card, layout
        self._targets_met: set[str] = set()

    @property
    def labels(self) -> list[str]:
        return self.card.labels

    @property
    def spelt_labels(self) -> list[Any]:
        """As predictions give them."""
        return [self.card.spellings.get(label, label) for label in self.labels]

    def out_of_fold(self, row: Row) -> Optional[list[float]]:
        return self.card.out_of_fold.get(row_key(self.layout.as_read(row))) if self.card.out_of_fold else None

    def evidence_used(self, row: Row) -> Optional[Sequence[str]]:
        """The sentences that are read, if the evidence is cut."""
        raise NotImplementedError

    def warn_of_unseen(self, target: Optional[str]) -> None:
        seen = self.card.targets
        if seen and target and target not in self._targets_met:
            self._targets_met.add(target)
            if target.casefold() not in map(str.casefold, seen):
                logger.warning(
                    "The target %r was never seen in training, so trust its predictions less. The model saw: %s.",
                    target,
                    ", ".join(seen[:20]) + (", ..." if len(seen) > 20 else ""),
                )

    def describe(self, row: Row, probabilities: np.ndarray, evidence_used: Optional[Sequence[str]]) -> dict[str, Any]:
        """One row's probabilities as a prediction. A row without text gets an empty one."""
        prediction: dict[str, Any] = {} if row.id is None else {"id": row.id}
        if not row.first:
            return prediction | {
                "label": None,
                "confidence": None,
                "probabilities": dict.fromkeys(map(str, self.spelt_labels)),
            }
        prediction["label"] = self.spelt_labels[int(probabilities.argmax())]
        prediction["confidence"] = float(probabilities.max())
        prediction["probabilities"] = dict(zip(map(str, self.spelt_labels), probabilities.tolist(), strict=True))
        if abstention := self.card.abstention:
            prediction["abstain"] = abstention.threshold is None or prediction["confidence"] < abstention.threshold
        if evidence_used:
            prediction["evidence_used"] = list(evidence_used)
        return prediction
