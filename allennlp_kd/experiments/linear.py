"""The linear model beside an encoder: as the yardstick in a report, and as the other half of a blend."""

from pathlib import Path
from typing import Any

import torch
from allennlp.data import Vocabulary

from allennlp_kd import runs, storage
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.metrics.calibration import fit_temperature
from allennlp_kd.models.baselines.linear import Linear
from allennlp_kd.models.blend import Blend
from allennlp_kd.runtime.scorer import gold_of


def _fitted(plan: Plan) -> tuple[Linear, float]:
    """The model and its temperature."""
    linear, validation = Linear(Vocabulary(tokens_to_add={"labels": list(plan.task.labels)})), plan.parts["validation"]
    linear.fit(plan.parts["train"])
    return linear, fit_temperature(linear.logits(validation), gold_of(validation, plan.task.labels))


def write_baseline(plan: Plan, directory: Path) -> None:
    linear, temperature = _fitted(plan)
    scores: dict[str, Any] = {
        name: plan.task.scores(
            linear.logits(rows), gold_of(rows, plan.task.labels), [row.group for row in rows], temperature
        )
        for name, rows in plan.parts.items()
        if name != "train"
    }
    storage.write_json(directory / runs.LINEAR, {"format": runs.FORMAT} | scores)


def blended(plan: Plan, encoder: Classifier) -> Classifier:
    """`encoder`, which is calibrated, in a blend that is yet to be calibrated as one."""
    weight = 0.5 if plan.settings.blend is True else plan.settings.blend
    linear, temperature = _fitted(plan)
    student = Blend(encoder.model.vocab, encoder.model.student, linear, weight)
    student.temperatures.copy_(torch.tensor([encoder.temperature, temperature]))
    model = encoder.config["model"]
    parts = {"type": "blend", "encoder": model["student"], "linear": {"type": "tfidf_linear"}, "linear_weight": weight}
    return encoder.with_student(student, config=encoder.config | {"model": model | {"student": parts}})
