"""A teacher is its logits. Each one is loaded, scores the rows once, and is freed."""

import gc
from collections.abc import Mapping, Sequence
from typing import Any, Optional

import numpy as np
from more_itertools import chunked
from tqdm import tqdm

from allennlp_kd.data.rows import Row
from allennlp_kd.model.scorer import Scorer, columns_for
from allennlp_kd.model.trained import ROWS_AT_ONCE, TrainedModel
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.training import workers
from allennlp_kd.statistics.calibration import mixture_logits


def load_teacher(name: str, scorers: Mapping[str, Scorer], device: str = "cpu", precision: str = "fp32") -> Scorer:
    """Returns the one of `scorers` that has this name, or else loads the archive at that path."""
    return scorers[name] if name in scorers else Classifier.load(name, device, precision)


def logits_out_of_fold(teacher: Scorer, rows: Sequence[Row]) -> np.ndarray:
    """Scores the rows. A cross-validated teacher gives its out-of-fold logits for the rows that it has learnt."""
    logits: list[Any] = [None] * len(rows)
    if isinstance(teacher, TrainedModel):
        logits = [teacher.out_of_fold(row) for row in rows]
    missing = [position for position, known in enumerate(logits) if known is None]
    with tqdm(total=len(missing), desc="The teacher reads", unit="rows", delay=2, leave=False, disable=None) as bar:
        for positions in chunked(missing, ROWS_AT_ONCE // 4):
            scored = teacher.logits([rows[position] for position in positions])
            for position, row_logits in zip(positions, scored, strict=True):
                logits[position] = row_logits
            bar.update(len(positions))
    return np.array(logits, np.float32).reshape(len(rows), len(teacher.labels))


def _logits_of(
    name: str, rows: Sequence[Row], labels: Sequence[str], device: str, precision: str, scorers: Mapping[str, Scorer]
) -> tuple[np.ndarray, float]:
    """Returns one teacher's logits and its own temperature. In a distributed run, each worker scores its share."""
    teacher = load_teacher(name, scorers, device, precision)
    columns = columns_for(labels, teacher.labels, name)
    rank, worker_count = workers.share()
    logits = np.zeros((len(rows), len(labels)), np.float32)
    logits[rank::worker_count] = logits_out_of_fold(teacher, rows[rank::worker_count])[:, columns]
    temperature = getattr(teacher, "temperature", 1.0)
    del teacher
    gc.collect()
    return workers.added_up(logits), temperature


def teacher_logits(
    names: Sequence[str],
    rows: Sequence[Row],
    labels: Sequence[str],
    device: str,
    precision: str,
    scorers: Optional[Mapping[str, Scorer]] = None,
) -> np.ndarray:
    """
    Returns what a student learns from, of shape (rows, labels).

    One teacher gives its raw logits. Several give the logarithm of the mean of their calibrated probabilities.

    # Parameters

    names : `Sequence[str]`
        Each is an archive, or the name of one of `scorers`.
    rows : `Sequence[Row]`
        The rows to score.
    labels : `Sequence[str]`
        The student's labels, in its order.
    device : `str`
        Where the teachers run.
    precision : `str`
        The precision that they run in.
    scorers : `Optional[Mapping[str, Scorer]]`, optional (default = `None`)
        The teachers that are objects, by name.
    """
    scored = [_logits_of(name, rows, labels, device, precision, scorers or {}) for name in names]
    if len(scored) == 1:
        return scored[0][0]
    return mixture_logits([logits / temperature for logits, temperature in scored]).astype(np.float32)
