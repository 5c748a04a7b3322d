"""Distillation losses: the values of the `method` setting."""

from typing import Optional

import torch
from allennlp.common import Registrable

from allennlp_kd.models.losses import softened_kl
from allennlp_kd.models.temperature_rules import Adaptive, Fixed, MinEce, TemperatureRule


class DistillationLoss(Registrable):
    """What a student learns from its teacher. Subclass it and override `__call__` for a loss of your own.

    `temperature_rule` is by default the calibrated one. `scale` applies the factor τ².
    """

    default_implementation = "ckd"
    needs_teacher = True
    label_smoothing = 0.0

    def __init__(self, temperature_rule: Optional[TemperatureRule] = None, scale: bool = True) -> None:
        self.temperature_rule = temperature_rule or MinEce()
        self.scale = scale

    def __call__(self, student: torch.Tensor, teacher: torch.Tensor, temperature: torch.Tensor) -> torch.Tensor:
        """Raw logits (rows, labels) and temperatures (rows,) to one loss for each row."""
        return softened_kl(student, teacher, temperature, self.scale)


@DistillationLoss.register("ckd")
class Calibrated(DistillationLoss):
    """Calibrated distillation (Li and Caragea 2023)."""


@DistillationLoss.register("kd1")
class Unsoftened(DistillationLoss):
    """KD-1: τ = 1."""

    def __init__(self) -> None:
        super().__init__(Fixed(1.0))


@DistillationLoss.register("kdt")
class FixedTemperature(DistillationLoss):
    """KD-T: one τ for the whole chain."""

    def __init__(self, temperature: float, scale: bool = True) -> None:
        super().__init__(Fixed(temperature), scale)


@DistillationLoss.register("akd")
class AdaptiveTemperature(DistillationLoss):
    """AKD: the less sure the teacher is of a row, the higher that row's τ. No factor τ²."""

    def __init__(self) -> None:
        super().__init__(Adaptive(), scale=False)


@DistillationLoss.register("lsr")
class LabelSmoothing(DistillationLoss):
    """LSR: smoothed labels and no teacher."""

    needs_teacher = False

    def __init__(self, smoothing: float = 0.1) -> None:
        super().__init__()
        self.label_smoothing = smoothing
