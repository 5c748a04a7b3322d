"""A teacher is its logits. Each one is loaded, scores the rows once, and is freed."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from more_itertools import chunked
from tqdm import tqdm

from allennlp_kd import memory
from allennlp_kd.data.rows import Row
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.runtime.model import ROWS_AT_ONCE, TrainedModel
from allennlp_kd.runtime.scorer import Mixture, Scorer, columns_for
from allennlp_kd.training import workers


def load_teacher(name: str, device: str = "cpu", precision: str = "fp32") -> Scorer:
    """The Scorer that a program gave under this name, or else the archive."""
    held = memory.held(name)
    return Classifier.load(name, device, precision) if held is None else held


def _scored(teacher: Scorer, rows: Sequence[Row]) -> np.ndarray:
    """A committee answers for its own training rows out of fold: it knows their labels by heart."""
    known = teacher.out_of_fold if isinstance(teacher, TrainedModel) else lambda row: None
    logits = list(map(known, rows))
    missing = [position for position, own in enumerate(logits) if own is None]
    with tqdm(
        total=len(missing), desc="The teacher reads", unit="rows", delay=2, leave=False, disable=None
    ) as progress:
        for chunk in chunked(missing, ROWS_AT_ONCE // 4):
            for position, own in zip(chunk, teacher.logits([rows[position] for position in chunk]), strict=True):
                logits[position] = own
            progress.update(len(chunk))
    return np.array(logits)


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
        logits[rank::count] = _scored(teacher, rows[rank::count])[
            :, columns_for(self.labels, teacher.labels, self.name)
        ]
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
