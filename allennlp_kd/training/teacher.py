"""A teacher is its logits. Each one is loaded, scores the rows once, and is freed."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from allennlp_kd import memory
from allennlp_kd.data.rows import Row
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.runtime.scorer import Mixture, Scorer, columns_for
from allennlp_kd.training import workers


def load_teacher(name: str, device: str = "cpu", precision: str = "fp32") -> Scorer:
    """The Scorer that a program gave under this name, or else the archive."""
    held = memory.held(name)
    return Classifier.load(name, device, precision) if held is None else held


@dataclass
class Visiting:
    """A teacher that is in memory only while it scores, with its columns in the student's order."""

    name: str
    labels: Sequence[str]
    device: str
    precision: str
    temperature: float = 1.0

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        teacher, (rank, count) = load_teacher(self.name, self.device, self.precision), workers.share()
        logits = np.zeros((len(rows), len(self.labels)), np.float32)
        logits[rank::count] = teacher.logits(rows[rank::count])[:, columns_for(self.labels, teacher.labels, self.name)]
        self.temperature = getattr(teacher, "temperature", 1.0)
        del teacher
        gc.collect()
        return workers.added_up(logits)


def teacher_logits(
    names: Sequence[str], rows: Sequence[Row], labels: Sequence[str], device: str, precision: str
) -> np.ndarray:
    """(rows, labels). One teacher gives its raw logits; several, the mean of their calibrated probabilities."""
    teachers = [Visiting(name, labels, device, precision) for name in names]
    return (teachers[0] if len(teachers) == 1 else Mixture(labels, teachers)).logits(rows)
