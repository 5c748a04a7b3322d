"""An encoder and the linear baseline as one model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Optional

import torch
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model

from allennlp_kd.model.mixing import blend_of
from allennlp_kd.models.student import Student, classify
from allennlp_kd.readers.pair_reader import Source


@Model.register("blend")
class Blend(Student):
    """
    Its logits are the logarithm of the weighted mean of two parts' probabilities, each at its own temperature.

    The `blend` setting makes one from a trained student.

    Registered as a `Model` with name "blend".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    encoder : `Model`
        The neural part.
    linear : `Model`
        The n-gram part.
    linear_weight : `float`, optional (default = `0.5`)
        The weight of the n-gram part.
    spared : `Optional[int]`, optional (default = `None`)
        Only stored models have it. `mixing.blend_of` says what it does.
    sizes : `Optional[list[int]]`, optional (default = `None`)
        How many logits each head has. By default all are one head's.
    """

    temperatures: torch.Tensor

    def __init__(
        self,
        vocab: Vocabulary,
        encoder: Model,
        linear: Model,
        linear_weight: float = 0.5,
        spared: Optional[int] = None,
        sizes: Optional[list[int]] = None,
    ) -> None:
        super().__init__(vocab)
        self.encoder = encoder
        self.linear = linear
        self.linear_weight = linear_weight
        self.spared = spared
        self.sizes = sizes or []
        self.register_buffer("temperatures", torch.ones(2))

    @property
    def weights(self) -> list[float]:
        return [1 - self.linear_weight, self.linear_weight]

    def save(self, folder: Path) -> None:
        if isinstance(self.encoder, Student):
            self.encoder.save(folder)

    def classify(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
        logits = [classify(part, tokens, sources)["logits"].detach().float() for part in (self.encoder, self.linear)]
        blended = blend_of(
            [part.cpu().numpy() for part in logits], self.weights, self.temperatures.tolist(), self.spared, self.sizes
        )
        return {"logits": logits[0].new_tensor(blended)}
