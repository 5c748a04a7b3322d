"""What other people's configs need of current torch and transformers."""

import functools
import inspect
from typing import Any

import torch

from allennlp_kd.compat.tokenizers import is_version_5


def drop_verbose_argument() -> None:
    """`reduce_on_plateau` passes `verbose`, which torch 2.7 removed."""
    from allennlp.training.learning_rate_schedulers import ReduceOnPlateauLearningRateScheduler as Scheduler

    if "verbose" in inspect.signature(torch.optim.lr_scheduler.ReduceLROnPlateau).parameters:
        return

    # AllenNLP builds it by the first constructor's signature, which `wraps` keeps.
    @functools.wraps(Scheduler.__init__)
    def without_argument(self: Any, *arguments: Any, **options: Any) -> None:
        given = inspect.signature(without_argument).bind(self, *arguments, **options).arguments
        passed = {name: value for name, value in given.items() if name not in ("self", "verbose")}
        super(Scheduler, self).__init__(torch.optim.lr_scheduler.ReduceLROnPlateau(**passed))

    Scheduler.__init__ = without_argument


def load_encoders_in_float32() -> None:
    """transformers 5 keeps a checkpoint's half precision, and AllenNLP's other layers are in float32."""
    from allennlp.common import cached_transformers

    get = cached_transformers.get
    if is_version_5():
        cached_transformers.get = lambda *arguments, **options: get(*arguments, **options).float()
