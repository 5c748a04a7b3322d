"""What a student may offer beyond what every AllenNLP classifier does."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model

from allennlp_kd.readers.pair_reader import Source


class LabelledBatch(NamedTuple):
    tokens: TextFieldTensors
    label: torch.Tensor
    sources: Sequence[Source]


class Student(Model):
    """Any registered model whose `forward(tokens)` returns `logits` can be a student. This base adds hooks.

    A student may also return `auxiliary_loss`, which is added to the training loss.
    """

    reads = "pair"
    """What the configs give it: the `pair` as word pieces, those with their `sides`, a text and a `hypothesis`, or
    only the raw `rows`."""

    def prepare(self, batches: Iterable[LabelledBatch]) -> None:
        """May look at the labelled training rows once, before the first step."""

    def save(self, folder: Path) -> None:
        """Writes what the constructor must find in its `serialization_dir` when the archive is loaded."""

    def classify(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
        """Override this to read the raw rows."""
        return self(tokens)


def labels_of(vocab: Vocabulary) -> list[str]:
    return [vocab.get_token_from_index(i, "labels") for i in range(vocab.get_vocab_size("labels"))]


def learnt_state(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Returns a copy of all that training can change, without the frozen parameters."""
    return {
        name: tensor.detach().to("cpu", copy=True)
        for name, tensor in model.state_dict(keep_vars=True).items()
        if tensor.requires_grad or not isinstance(tensor, torch.nn.Parameter)
    }


def only(tokens: TextFieldTensors) -> dict[str, torch.Tensor]:
    """Returns the tensors of a student's one indexer."""
    (tensors,) = tokens.values()
    return tensors


def classify(student: Model, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
    return student.classify(tokens, sources) if isinstance(student, Student) else student(tokens=tokens)
