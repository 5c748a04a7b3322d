"""Rules for the temperature τ that softens a teacher."""

from dataclasses import dataclass

import numpy as np
import torch
from allennlp.common import Registrable

from allennlp_kd.metrics.calibration import lowest


@dataclass(frozen=True)
class TeacherValidation:
    """The teacher on the validation rows, and its calibration error at each temperature of the grid."""

    logits: np.ndarray
    gold: np.ndarray
    grid: list[float]
    ece: list[float]


class TemperatureRule(Registrable):
    def fit(self, teacher: TeacherValidation) -> None:
        """Called once before training."""

    def __call__(self, teacher_logits: torch.Tensor) -> torch.Tensor:
        """(rows, labels) to one temperature for each row."""
        raise NotImplementedError


@TemperatureRule.register("fixed")
class Fixed(TemperatureRule):
    def __init__(self, temperature: float = 1.0) -> None:
        self.temperature = temperature

    def __call__(self, teacher_logits: torch.Tensor) -> torch.Tensor:
        return teacher_logits.new_full(teacher_logits.shape[:1], self.temperature)


@TemperatureRule.register("min_ece")
class MinEce(Fixed):
    """The temperature at which the teacher is best calibrated (Li and Caragea 2023)."""

    def fit(self, teacher: TeacherValidation) -> None:
        self.temperature = lowest(teacher.grid, teacher.ece)


@TemperatureRule.register("adaptive")
class Adaptive(TemperatureRule):
    """Uniform in [2, 3] where the teacher's top probability is at most `unsure`, 1 where it is at least
    `sure`, and uniform in [1, 2] between. Drawn anew at each call."""

    def __init__(self, unsure: float = 0.6, sure: float = 0.8) -> None:
        self.unsure, self.sure = unsure, sure

    def __call__(self, teacher_logits: torch.Tensor) -> torch.Tensor:
        top = teacher_logits.softmax(-1).amax(-1)
        return 1 + torch.rand_like(top) * (top < self.sure) + (top <= self.unsure)
