"""A teacher is its logits. Each archive is loaded, scores the rows once, and is freed."""

import gc
from collections.abc import Sequence

import numpy as np

from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.metrics.calibration import mixture_logits
from allennlp_kd.training import workers


def columns_for(labels: Sequence[str], teacher_labels: Sequence[str], teacher: str) -> list[int]:
    """Where each of the student's labels stands among the teacher's."""
    if set(labels) != set(teacher_labels):
        raise InputError(
            f"The teacher {teacher} has the labels {', '.join(teacher_labels)}, and this run has "
            f"{', '.join(labels)}. Name a teacher with the same labels, or train one with --set teacher=null."
        )
    return [list(teacher_labels).index(label) for label in labels]


def _score(
    archive: str, rows: Sequence[Row], labels: Sequence[str], device: str, precision: str
) -> tuple[np.ndarray, float]:
    teacher = Classifier.load(archive, device, precision)
    columns = columns_for(labels, teacher.labels, archive)
    rank, count = workers.share()
    logits = np.zeros((len(rows), len(labels)), np.float32)
    logits[rank::count] = teacher.logits(rows[rank::count])[:, columns]
    return workers.added_up(logits), teacher.temperature


def teacher_logits(
    archives: Sequence[str], rows: Sequence[Row], labels: Sequence[str], device: str, precision: str
) -> np.ndarray:
    """(rows, labels). One teacher gives its raw logits; several, the mean of their calibrated probabilities."""
    members = []
    for archive in archives:
        members.append(_score(archive, rows, labels, device, precision))
        gc.collect()
    if len(members) == 1:
        return members[0][0]
    return mixture_logits([logits / temperature for logits, temperature in members]).astype(np.float32)
