"""Judges every student on held-out rows, and chooses among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from allennlp.data import Instance

from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.inference.scoring import score
from allennlp_kd.metrics.calibration import fit_temperature
from allennlp_kd.metrics.scores import LOWER_IS_BETTER, Task
from allennlp_kd.models.calibrated import CalibratedModel
from allennlp_kd.models.group_learning import GroupLearning
from allennlp_kd.readers.pair_reader import source_of
from allennlp_kd.training import workers

LAST = "last"
"""As a `checkpoint_metric`: keep the last checkpoint, and compare students by the task's headline score."""


@dataclass(frozen=True)
class Scored:
    logits: np.ndarray
    """(rows, students, labels)"""
    gold: np.ndarray
    targets: list[str | None]

    @classmethod
    def of(cls, model: CalibratedModel, instances: Sequence[Instance], precision: str) -> "Scored":
        logits = workers.added_up(score(model, instances, precision, workers.share()))
        gold = np.array([instance["label"].label for instance in instances])
        return cls(logits, gold, [source_of(instance).row.group for instance in instances])

    def temperature(self, student: int) -> float:
        return fit_temperature(self.logits[:, student], self.gold)


def metric_name(checkpoint_metric: str, task: Task) -> str:
    """The score that `checkpoint_metric` means. Its direction is known, so a leading + or - may be left out."""
    name = checkpoint_metric.lstrip("+-")
    known = [*task.scores(np.eye(len(task.labels)), np.arange(len(task.labels)), [None] * len(task.labels), 1.0), LAST]
    if name not in known:
        raise InputError(f"There is no checkpoint_metric {name!r} for this task. {suggestion(name, known)}")
    return task.headline if name == LAST else name


def judge(model: CalibratedModel, scored: Mapping[str, Scored], metric: str) -> tuple[int, dict[str, float]]:
    """The best student by `metric`, and the metrics to log. `merit` is its score, signed so that more is better.

    `scored` has `source` rows, and `target` rows if they are to choose. Temperatures are fitted on the source.
    """
    names = list(model.named_students())
    temperatures = [scored["source"].temperature(student) for student in range(len(names))]
    scores = {
        domain: [model.task.scores(rows.logits[:, i], rows.gold, rows.targets, t) for i, t in enumerate(temperatures)]
        for domain, rows in scored.items()
    }
    sign = -1 if metric in LOWER_IS_BETTER else 1
    merits = [sign * own[metric] for own in scores.get("target", scores["source"])]
    best = int(np.argmax(merits))
    metrics = {"merit": merits[best], **scores["source"][best]}
    if "target" in scores:
        metrics |= {f"target_{key}": value for key, value in scores["target"][best].items()}
    for domain, students in scores.items() if isinstance(model, GroupLearning) else ():
        for name, own in zip(names, students, strict=True):
            prefix = f"student_{name}_" + ("target_" if domain == "target" else "")
            metrics |= {prefix + key: own[key] for key in dict.fromkeys((metric, model.task.headline, "accuracy"))}
    return best, metrics
