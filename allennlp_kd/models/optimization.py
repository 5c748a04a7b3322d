"""The optimizer, and learning-rate schedules as functions of progress from 0 to 1."""

import re
from collections.abc import Callable
from typing import Any, Optional

import torch
from allennlp.training.optimizers import Optimizer, make_parameter_groups

WARM_UP = 0.1
HEAD = r"(classifier|classification_head|\bscore|sequence_summary|logits_proj)\."
"""What Hugging Face's families call their heads: BERT's, BART's and T5's, GPT-2's, and XLNet's."""


def linear(progress: float) -> float:
    """Up over the first tenth of training, then down to 0."""
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


SCHEDULES: dict[str, Optional[Callable[[float], float]]] = {"constant": None, "linear": linear}


def rate_at_width(width: Optional[int]) -> float:
    """A rate for fine-tuning on few rows: 1e-4 for an encoder of width 384, and lower for wider ones."""
    return min(1e-4 * 384 / width, 1e-3) if width else 1e-3


@Optimizer.register("fused_adamw")
class FusedAdamW(Optimizer, torch.optim.AdamW):
    """Registered as `fused_adamw`. AdamW in one kernel where torch has one, with a rate of its own for every
    parameter of the head."""

    def __init__(
        self,
        model_parameters: list[tuple[str, torch.nn.Parameter]],
        lr: float,
        head_lr: Optional[float] = None,
        weight_decay: float = 0.0,
    ) -> None:
        has_head = any(re.search(HEAD, name) for name, _ in model_parameters)
        groups = [([HEAD], {"lr": head_lr})] if head_lr and has_head else None
        options: dict[str, Any] = {"fused": True} if torch.__version__ >= (2, 4) else {}
        super().__init__(
            make_parameter_groups(model_parameters, groups) or [{"params": []}],
            lr=lr,
            weight_decay=weight_decay,
            **options,
        )
