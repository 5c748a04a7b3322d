"""An encoder and the linear baseline as one model."""

from collections.abc import Sequence
from pathlib import Path

import torch
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model

from allennlp_kd.metrics.calibration import mixture_logits
from allennlp_kd.models.student import Student, classify
from allennlp_kd.readers.pair_reader import Source


@Model.register("blend")
class Blend(Student):
    """Registered as `blend`. Its logits are the logarithm of the weighted mean of both parts' probabilities,
    each at its own temperature. The `blend` setting makes one from a trained student."""

    temperatures: torch.Tensor

    def __init__(self, vocab: Vocabulary, encoder: Model, linear: Model, linear_weight: float = 0.5) -> None:
        super().__init__(vocab)
        self.encoder, self.linear = encoder, linear
        self.linear_weight = linear_weight
        self.register_buffer("temperatures", torch.ones(2))

    def save(self, folder: Path) -> None:
        if isinstance(self.encoder, Student):
            self.encoder.save(folder)

    def classify(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
        logits = [classify(part, tokens, sources)["logits"].detach().float() for part in (self.encoder, self.linear)]
        calibrated = (torch.stack(logits) / self.temperatures[:, None, None]).cpu().numpy()
        return {
            "logits": logits[0].new_tensor(mixture_logits(calibrated, [1 - self.linear_weight, self.linear_weight]))
        }
