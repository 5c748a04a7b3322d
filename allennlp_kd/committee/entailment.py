"""A member that asks an entailment model whether a hypothesis follows from the text."""

from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.common import Lazy
from allennlp.data import Vocabulary

from allennlp_kd import storage
from allennlp_kd.committee.fine_tuned import FineTuned
from allennlp_kd.committee.member import Member
from allennlp_kd.data.hypotheses import filled, hypotheses_for
from allennlp_kd.data.rows import Row
from allennlp_kd.models.student import labels_of
from allennlp_kd.models.transformer import EntailmentPair
from allennlp_kd.readers import pretrained

HYPOTHESES = "hypotheses.json"


@Member.register("entailment")
class Entailment(FineTuned):
    """Registered as `entailment`. Fine-tunes the upper half of `encoder`, which was trained for entailment.

    For stances it tests one hypothesis, and its own head gives the labels: entailment is `favor`, and so on.
    A claim is itself the hypothesis. Other labels have a hypothesis each, and a label's logit is by how much
    its hypothesis is more entailed than contradicted.
    """

    dropout = False

    def __init__(
        self,
        vocab: Vocabulary,
        encoder: str = "cross-encoder/nli-deberta-v3-xsmall",
        hypothesis: Optional[Any] = None,
        frozen_layers: Optional[int] = None,
        learning_rate: Optional[float] = None,
        epochs: Optional[int] = None,
        task: str = "stance",
        max_length: int = 128,
        serialization_dir: Optional[str] = None,
    ) -> None:
        labels, folder = labels_of(vocab), pretrained.archived(serialization_dir)
        if folder:
            hypotheses = storage.read_json(folder / HYPOTHESES)["hypotheses"]
        else:
            hypotheses = hypotheses_for(labels, hypothesis) if task == "stance" else []
        outputs = (
            Vocabulary(tokens_to_add={"labels": ["entailment", "contradiction"]}) if len(hypotheses) > 1 else vocab
        )
        if frozen_layers is None:
            frozen_layers = getattr(pretrained.load_config(folder or encoder), "num_hidden_layers", 0) // 2
        student = EntailmentPair(outputs, encoder, frozen_layers, serialization_dir)
        built = Lazy(lambda **given: student)
        super().__init__(vocab, built, encoder, learning_rate, epochs, True, max_length, serialization_dir)
        self.hypotheses: list[str] = hypotheses
        if "is kept" in student.head:
            self.head_learning_rate = None

    @property
    def pairs_per_row(self) -> int:
        return max(len(self.hypotheses), 1)

    def pairs(self, row: Row) -> list[tuple[str, str]]:
        # The premise comes first, and for a claim that is the evidence.
        return [(row.first, filled(own, row.second)) for own in self.hypotheses] or [(row.second, row.first)]

    def as_logits(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs if len(self.hypotheses) < 2 else (outputs[:, 0] - outputs[:, 1]).view(-1, len(self.labels))

    def save(self, folder: Path) -> None:
        super().save(folder)
        storage.write_json(folder / pretrained.ARCHIVED / HYPOTHESES, {"hypotheses": self.hypotheses})
