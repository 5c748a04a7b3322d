"""A linear head on how much of a claim its evidence covers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from allennlp_kd.data.coverage import coverage_counts
from allennlp_kd.data.rows import Row
from allennlp_kd.model.members import Voter
from allennlp_kd.store.migrations import upgraded_coverage


@dataclass
class CoverageHead(Voter):
    """A fitted regression on `coverage_counts`. Archives and ONNX folders both answer with it."""

    weights: np.ndarray
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        self.weights = upgraded_coverage(self.weights)

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return coverage_counts(rows) @ self.weights + self.intercepts
