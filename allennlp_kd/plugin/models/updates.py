"""The one training step, for the trainer and for any other loop that fine-tunes."""

from collections.abc import Callable, Sequence
from typing import Any, Optional, TypeVar

import torch

from allennlp_kd.plugin.compat.gradients import clip_grad_norm_
from allennlp_kd.plugin.models import hardware
from allennlp_kd.plugin.models.optimization import SCHEDULES

Batch = TypeVar("Batch")
Output = dict[str, torch.Tensor]


class Updater:
    """
    Updates a model's weights. It reads no value back from the device, so that a GPU never waits for Python.

    # Parameters

    optimizer : `torch.optim.Optimizer`
        Its present learning rates are those that the schedule scales.
    total_steps : `int`
        How many steps the whole training takes.
    schedule : `str`
        A key of `SCHEDULES`.
    max_norm : `Optional[float]`
        The norm to which the gradients are clipped.
    device : `torch.device`
        Where the model is.
    precision : `str`
        What `hardware.choose_precision` returned. In fp16 the loss is scaled.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        total_steps: int,
        schedule: str,
        max_norm: Optional[float],
        device: torch.device,
        precision: str,
    ) -> None:
        self.optimizer = optimizer
        self.total_steps = total_steps
        self.schedule = SCHEDULES[schedule]
        self.max_norm = max_norm
        self.device = device
        self.precision = precision
        self.scaler: Any = torch.cuda.amp.GradScaler() if precision == "fp16" else None
        self._rates = [group["lr"] for group in optimizer.param_groups]

    def step(self, number: int, batches: Sequence[Batch], forward: Callable[[Batch], Output]) -> list[Output]:
        """Takes the step of that `number`, on the mean of the `loss` that `forward` gives for each of the `batches`."""
        if self.schedule:
            for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
                group["lr"] = rate * self.schedule((number + 0.5) / self.total_steps)
        outputs = []
        for batch in batches:
            with hardware.autocast(self.device, self.precision):
                output = forward(batch)
            loss = output["loss"] / len(batches)
            if self.scaler:
                loss = self.scaler.scale(loss)
            loss.backward()
            outputs.append(output)
        self._apply_gradients()
        self.optimizer.zero_grad(set_to_none=True)
        return outputs

    def _apply_gradients(self) -> None:
        if self.max_norm:
            if self.scaler:
                self.scaler.unscale_(self.optimizer)
            parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
            clip_grad_norm_(parameters, self.max_norm)
        if self.scaler:
            self.scaler.step(self.optimizer)
            self.scaler.update()
        else:
            self.optimizer.step()
