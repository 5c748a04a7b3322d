"""Puts a trained student in int8, so that it is calibrated and judged in the arithmetic that will run it."""

import logging
from collections.abc import Sequence

import numpy as np

from allennlp_kd.data.rows import Row
from allennlp_kd.encoders.int8_student import InInt8, is_convertible
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.settings import Settings

logger = logging.getLogger(__name__)

ROWS_TO_COMPARE = 48
MOST_MOVED = 0.03
"""The share of a row's probability that int8 may move to other labels, on average. It moves 0.01 for the default."""


def in_int8(student: Classifier, settings: Settings, rows: Sequence[Row]) -> Classifier:
    """Returns the uncalibrated student in int8, if it is on a CPU and answers `rows` nearly as it did before.

    Whoever has set a `precision` gets the student as it is.
    """
    network = student.model.student
    indexer = student.reader.pair_indexer
    is_on_cpu = student.model.temperature.device.type == "cpu"
    if not (settings.precision == "auto" and is_on_cpu and indexer and is_convertible(network)):
        return student
    model = student.config["model"]
    config = {"type": "in_int8", "student": model["student"], "max_length": indexer.max_length}
    wrapped = InInt8(student.model.vocab, network, indexer.max_length)
    rounded = student.with_student(wrapped, student.config | {"model": model | {"student": config}})
    before, after = (each.probabilities(each.logits(rows[:ROWS_TO_COMPARE])) for each in (student, rounded))
    moved = max(own.sum(axis=1).mean() / 2 for _, own in student.card.by_head(np.abs(after - before)))
    if moved <= MOST_MOVED:
        return rounded
    logger.info(
        "Rounding to int8 would move %.0f%% of this student's probability, so it stays as trained.", 100 * moved
    )
    return student
