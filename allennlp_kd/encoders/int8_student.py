"""A trained student that a CPU runs in int8, from the same graph as its ONNX folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Optional

import torch
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model

from allennlp_kd.encoders import bert, graphs, networks
from allennlp_kd.model.onnx_encoder import GraphRunner, target_heads
from allennlp_kd.models.student import Student, classify, only
from allennlp_kd.models.transformer import EntailmentPair, TransformerPair
from allennlp_kd.plugin.models.pooled import PooledPair
from allennlp_kd.readers.pair_reader import Source

PIECES_AT_ONCE = 2**17
"""Enough to form full batches of each length, for every core."""
NOT_ROUNDED = "The archive was calibrated and scored in int8, so a few labels in a hundred differ from its own."
"""What an export in fp32 says."""


def is_convertible(student: Model) -> bool:
    """Says whether `bert.py` can write the student's graph. A subclass is refused, as it may compute anything."""
    return type(student) in (TransformerPair, EntailmentPair, PooledPair) and bert.supports(student.transformer.config)


@Model.register("in_int8")
class InInt8(Student):
    """
    Converts its student when a CPU first scores a row, which takes about a second. A GPU runs the student itself.

    It takes no training steps: `kd-fit` puts a trained student in one before it calibrates it.

    Registered as a `Model` with name "in_int8".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    student : `Model`
        One that `is_convertible`.
    max_length : `int`
        The most word pieces that a row has.
    """

    def __init__(self, vocab: Vocabulary, student: Model, max_length: int) -> None:
        super().__init__(vocab)
        self.student = student
        self.max_length = max_length
        self.is_on = True
        """An export in fp32 turns this off, to be checked against the student itself."""
        self._runner: Optional[GraphRunner] = None

    @property
    def _runs_graph(self) -> bool:
        return self.is_on and next(self.parameters()).device.type == "cpu"

    @property
    def pieces_at_once(self) -> int:
        """How many word pieces `scoring.score` should give it at a time, if more than torch would get."""
        return PIECES_AT_ONCE if self._runs_graph else 0

    def save(self, folder: Path) -> None:
        self.student.save(folder)

    def _converted(self) -> GraphRunner:
        if self._runner is None:
            with torch.autocast("cpu", enabled=False):
                graph = graphs.in_int8(networks.graph_of(self.student, {}, self.max_length))
            self._runner = GraphRunner(graph.serialized(), torch.get_num_threads())
        return self._runner

    def classify(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
        if torch.is_grad_enabled() or not self._runs_graph:
            # The weights may be about to change.
            self._runner = None
            return classify(self.student, tokens, sources)
        arrays = {name: tensor.numpy() for name, tensor in only(tokens).items()}
        tokenized = [
            {"token_ids": token_ids[mask], "type_ids": type_ids[mask]}
            for token_ids, type_ids, mask in zip(arrays["token_ids"], arrays["type_ids"], arrays["mask"], strict=True)
        ]
        targets = self.student.stored()[0] if isinstance(self.student, PooledPair) else []
        heads = target_heads([source.row for source in sources], targets)
        return {"logits": torch.from_numpy(self._converted().run(tokenized, heads))}


def int8_students(model: torch.nn.Module) -> list[InInt8]:
    """Returns the parts of a model that are students in int8."""
    return [part for part in model.modules() if isinstance(part, InInt8)]
