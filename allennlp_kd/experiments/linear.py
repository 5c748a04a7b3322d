"""The linear model beside an encoder: as the yardstick in a report, in a blend, and as a reader of voices."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from allennlp.data import Vocabulary

from allennlp_kd import runs, storage
from allennlp_kd.committee.member import NgramMember, Workplace
from allennlp_kd.corpora.hearsay import by_voice
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.metrics.calibration import fit_temperature
from allennlp_kd.models.baselines.linear import Linear
from allennlp_kd.models.blend import Blend
from allennlp_kd.runtime.scorer import gold_of

logger = logging.getLogger(__name__)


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


def _beside(encoder: Classifier, linear: Linear, temperature: float, **options: Any) -> Classifier:
    student = Blend(encoder.model.vocab, encoder.model.student, linear, **options)
    student.temperatures.copy_(torch.tensor([encoder.temperature, temperature]))
    model = encoder.config["model"]
    parts = {"type": "blend", "encoder": model["student"], "linear": {"type": "tfidf_linear"}, **options}
    return encoder.with_student(student, config=encoder.config | {"model": model | {"student": parts}})


def blended(plan: Plan, encoder: Classifier) -> Classifier:
    """`encoder`, which is calibrated, in a blend that is yet to be calibrated as one."""
    linear, _, temperature = _fitted(plan)
    return _beside(
        encoder, linear, temperature, linear_weight=0.5 if plan.settings.blend is True else plan.settings.blend
    )


def with_voices(plan: Plan, encoder: Classifier) -> Classifier:
    """`encoder`, and a model of how much more the whole evidence hedges or denies than is usual in its domain.

    All news hedges more than an encyclopedia does, so the unlabelled rows say what is usual.
    """
    linear = Linear(encoder.model.vocab)
    linear.fit(by_voice(plan.parts.before_hearsay, plan.settings.data_seed))
    linear.centre(plan.drawn_unlabelled())
    logger.warning(
        "With voices, the model is made for text like that of %s, and can score much lower on other text, such as "
        "that of its labels. For a model of general use, train with --set voices=null.",
        plan.settings.unlabelled,
    )
    return _beside(encoder, linear, 1, linear_weight=plan.settings.voices, spared=linear.labels.index("unrelated"))
