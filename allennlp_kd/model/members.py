"""How each kind of fitted member answers. Archives and ONNX folders both answer with these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Optional

import numpy as np

from allennlp_kd.data.hypotheses import as_given
from allennlp_kd.data.rows import Row
from allennlp_kd.model.encoder import Encoder
from allennlp_kd.model.hypotheses import Hypotheses
from allennlp_kd.model.onnx_encoder import OnnxEncoder, target_heads

Explained = tuple[np.ndarray, Sequence[Optional[Sequence[str]]]]
"""Logits, and for each row the sentences of its evidence that were used, or None."""


class Voter:
    """What a committee's mix needs of a member."""

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        """Returns the raw logits, as (rows, labels)."""
        raise NotImplementedError

    def explained(self, rows: Sequence[Row]) -> Explained:
        """Returns the logits, and for each row the sentences of its evidence that decided, if they can be told."""
        return self.logits(rows), [None] * len(rows)

    def reads(self, target: str) -> bool:
        """Says whether its answer is about this target, and not about those that it was fitted to."""
        return True


@dataclass
class PairHead(Voter):
    """An exported encoder whose own head gives the logits, perhaps with a further head for each of `targets`."""

    encoder: OnnxEncoder
    hypothesis: Optional[str]
    swapped: bool
    targets: Sequence[str]

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        pairs = [as_given(row.first, row.second, self.hypothesis, self.swapped) for row in rows]
        return self.encoder.run(self.encoder.tokenize(pairs), target_heads(rows, self.targets))


@dataclass
class EntailmentHead(Voter):
    """An entailment model whose own outputs, for the hypotheses about a row, give the logits."""

    encoder: Encoder
    hypotheses: Hypotheses

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self.explained(rows)[0]

    def explained(self, rows: Sequence[Row]) -> Explained:
        outputs = self.encoder.outputs([pair for row in rows for pair in self.hypotheses.pairs(row)])
        return self.hypotheses.logits(outputs, rows), self.hypotheses.deciders(outputs, rows)


def entailment_features(encoder: Encoder, hypotheses: Hypotheses, rows: Sequence[Row]) -> np.ndarray:
    """Returns what the encoder gives for each of a row's pairs, side by side."""
    return encoder.outputs([pair for row in rows for pair in hypotheses.pairs(row)]).reshape(len(rows), -1)


@dataclass
class ZeroShotHead(Voter):
    """A linear head on `entailment_features`."""

    encoder: Encoder
    hypotheses: Hypotheses
    weights: np.ndarray
    intercepts: np.ndarray

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        # In float32, the order of the sum would show, and that depends on how many rows there are.
        features = entailment_features(self.encoder, self.hypotheses, rows)
        return features @ self.weights.astype(np.float64) + self.intercepts


@dataclass
class SideBySide(Voter):
    """Models that each answer some of the questions, in the order of the logits."""

    parts: Sequence[Voter]

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return np.hstack([part.logits(rows) for part in self.parts])

    def reads(self, target: str) -> bool:
        return all(part.reads(target) for part in self.parts)


@dataclass
class ByHead(Voter):
    """A model for each head, which has as many logits as `sizes` says. A head whose model is None gets logits of 0."""

    parts: Sequence[Optional[Voter]]
    sizes: Sequence[int]

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self.explained(rows)[0]

    def explained(self, rows: Sequence[Row]) -> Explained:
        logits = []
        evidence: Sequence[Optional[Sequence[str]]] = [None] * len(rows)
        for part, size in zip(self.parts, self.sizes, strict=True):
            of_head, named = part.explained(rows) if part else (np.zeros((len(rows), size)), evidence)
            logits.append(of_head)
            evidence = [first or later for first, later in zip(evidence, named, strict=True)]
        return np.hstack(logits), evidence

    def reads(self, target: str) -> bool:
        return all(part.reads(target) for part in self.parts if part)


@dataclass
class WholeEvidence(Voter):
    """A model that also reads the sentences of long evidence that an encoder beside it leaves out."""

    model: Voter

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self.model.logits(
            [replace(row, second=" ".join(row.sentences)) if row.sentences else row for row in rows]
        )

    def reads(self, target: str) -> bool:
        return self.model.reads(target)
