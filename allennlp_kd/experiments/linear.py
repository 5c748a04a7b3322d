"""The linear model beside an encoder: as the yardstick in a report, and as the other half of a blend."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from allennlp.data import Vocabulary

from allennlp_kd import runs, storage
from allennlp_kd.committee.member import NgramMember, Workplace
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.metrics.calibration import fit_temperature
from allennlp_kd.models.baselines.linear import Linear
from allennlp_kd.models.blend import Blend
from allennlp_kd.runtime.scorer import gold_of


def _fitted(plan: Plan) -> tuple[Linear, np.ndarray, float]:
    """The model, its logits for the validation rows, and its temperature."""
    member, rows = NgramMember(Vocabulary(tokens_to_add={"labels": list(plan.task.labels)})), plan.parts["validation"]
    if plan.settings.committee:
        logits = member.cross_validate(
            rows, Workplace(Path(), plan.settings.seed, whole_targets=plan.holds_out_targets)
        )
    else:
        member.fit(plan.parts["train"])
        logits = member.logits(rows)
    return member.linear, logits, fit_temperature(logits, gold_of(rows, plan.task.labels))


def write_baseline(plan: Plan, directory: Path) -> None:
    linear, validation, temperature = _fitted(plan)
    stored: dict[str, Any] = {"format": runs.FORMAT, "predicted": {}}
    for name, rows in list(plan.parts.items())[1:]:
        logits = validation if name == "validation" else linear.logits(rows)
        stored[name] = plan.task.scores(
            logits, gold_of(rows, plan.task.labels), [row.group for row in rows], temperature
        )
        stored["predicted"][name] = logits.argmax(axis=1).tolist()
    storage.write_json(directory / runs.LINEAR, stored)


def blended(plan: Plan, encoder: Classifier) -> Classifier:
    """`encoder`, which is calibrated, in a blend that is yet to be calibrated as one."""
    weight = 0.5 if plan.settings.blend is True else plan.settings.blend
    linear, _, temperature = _fitted(plan)
    student = Blend(encoder.model.vocab, encoder.model.student, linear, weight)
    student.temperatures.copy_(torch.tensor([encoder.temperature, temperature]))
    model = encoder.config["model"]
    parts = {"type": "blend", "encoder": model["student"], "linear": {"type": "tfidf_linear"}, "linear_weight": weight}
    return encoder.with_student(student, config=encoder.config | {"model": model | {"student": parts}})
