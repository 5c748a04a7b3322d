"""One student that learns from labels and, if there is one, from a teacher's logits."""

from typing import Any, Optional

import torch
from allennlp.data import Vocabulary
from allennlp.models import Model

from allennlp_kd.models.calibrated import CalibratedModel
from allennlp_kd.models.losses import cross_entropy, mean_over
from allennlp_kd.models.methods import Calibrated, DistillationLoss


@Model.register("distillation")
class Distillation(CalibratedModel):
    """Registered as `distillation`. Minimises (1-λ)·CE(student, label) + λ·method(student, teacher).

    λ falls linearly from 1 to 0 over training, unless `teacher_weight` fixes it. Unlabelled rows learn from
    the teacher alone, at full weight throughout. The teacher is no part of this model: the `calibration`
    callback puts its logits into the training rows, and without them the loss is plain cross-entropy.

    A batch's labelled rows together count as much as its unlabelled ones, unless `rows_count_alike`.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        student: Model,
        method: Optional[DistillationLoss] = None,
        teacher_weight: Optional[float] = None,
        rows_count_alike: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        self.student = student
        self.method = method or Calibrated()
        self.teacher_weight, self.rows_count_alike = teacher_weight, rows_count_alike

    def named_students(self) -> dict[str, Model]:
        return {"student": self.student}

    def losses(
        self, logits: torch.Tensor, label: torch.Tensor, teacher_logits: Optional[torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        student, labelled = logits[:, 0], label >= 0
        hard = mean_over(cross_entropy(student, label, self.class_weights, self.method.label_smoothing), labelled)
        if teacher_logits is None:
            return {"loss": hard, "label_loss": hard}
        by_row = self.method(student, teacher_logits, self.method.temperature_rule(teacher_logits))
        soft, unlabelled = mean_over(by_row, labelled), mean_over(by_row, ~labelled)
        weight = 1 - self.progress if self.teacher_weight is None else self.teacher_weight
        shares = (labelled.float().mean(), (~labelled).float().mean()) if self.rows_count_alike else (1, 1)
        return {
            "loss": shares[0] * ((1 - weight) * hard + weight * soft) + shares[1] * unlabelled,
            "label_loss": hard,
            "teacher_loss": soft,
            "unlabelled_loss": unlabelled,
            "teacher_weight": torch.tensor(float(weight)),
        }
