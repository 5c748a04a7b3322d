"""Consistency losses between two students: the values of the `consistency` setting."""

import torch
from allennlp.common import Registrable

from allennlp_kd.models.losses import kl_divergence


class ConsistencyLoss(Registrable):
    default_implementation = "mse"

    def __call__(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        """Two students' raw logits (rows, labels) to one loss for each row. Neither is detached."""
        raise NotImplementedError


@ConsistencyLoss.register("mse")
class LogitMse(ConsistencyLoss):
    """Mean squared difference of logits, as in the code of Mithun et al. 2021."""

    def __call__(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return (first.float() - second.float()).square().mean(-1)


@ConsistencyLoss.register("probability_mse")
class ProbabilityMse(LogitMse):
    """Mean squared difference of probabilities, as their paper's text has it."""

    def __call__(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return super().__call__(first.float().softmax(-1), second.float().softmax(-1))


@ConsistencyLoss.register("kl")
class SymmetricKl(ConsistencyLoss):
    """The mean of the divergences in both directions."""

    def __call__(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return (kl_divergence(first, second) + kl_divergence(second, first)) / 2
