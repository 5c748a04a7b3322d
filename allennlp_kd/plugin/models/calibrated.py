"""What `distillation` and `group_learning` share: students, a temperature, and their scores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional

import msgspec
import numpy as np
import torch
from allennlp.data import Batch, Instance, TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.nn.util import move_to_device
from sklearn.utils import compute_class_weight

from allennlp_kd.data.dataset import Dataset
from allennlp_kd.errors import InputError
from allennlp_kd.model.card import Card
from allennlp_kd.model.card_file import parse_card
from allennlp_kd.model.heads import scores_with_loss
from allennlp_kd.models.student import LabelledBatch, Student, classify, labels_of
from allennlp_kd.readers.pair_reader import Source
from allennlp_kd.statistics.scores import Task
from allennlp_kd.store import runs

logger = logging.getLogger(__name__)


class CalibratedModel(Model):
    """
    Students with a task, a card and a temperature. `logits` are always raw, and only `probs` are scaled.

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    task : `str`, optional (default = `"stance"`)
        Either `stance` or `verification`. It decides the metrics.
    scored_labels : `Optional[list[str]]`, optional (default = `None`)
        The labels whose F1 scores the headline score of stance averages.
    balance : `bool`, optional (default = `False`)
        Whether the cross-entropy is weighted by inverse class frequency.
    """

    default_predictor = "text_pair"
    temperature: torch.Tensor
    class_weights: torch.Tensor

    def __init__(
        self,
        vocab: Vocabulary,
        task: str = "stance",
        scored_labels: Optional[list[str]] = None,
        balance: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        self.labels = labels_of(vocab)
        self._task = Task(task, self.labels, scored_labels)
        self.balance = balance
        card = Path(self.serialization_dir or "", runs.CARD)
        archived = self.serialization_dir and card.is_file()
        self.card = parse_card(card.read_bytes(), card.parent) if archived else Card.of_labels(self.labels)
        for head in self.card.heads:
            head.kind = task
            named = [name for name in scored_labels or () if name in head.labels]
            head.scored_labels = head.scored_labels or named or None
            head.temperature = head.temperature if archived else 0
        self.progress = 0.0
        """From 0 at the first training step to 1 at the last. The trainer sets it."""
        self.register_buffer("temperature", torch.tensor(1.0, dtype=torch.float64))
        self.register_buffer("class_weights", torch.ones(len(self.labels)), persistent=False)
        self._loss_sums: dict[str, torch.Tensor] = {}
        self._batches_summed = 0
        self._evaluated: list[tuple[np.ndarray, Source]] = []
        self._announced: dict[str, float] = {}

    @property
    def task(self) -> Task:
        """The labels and how they are scored. The card says whether they are ordered."""
        return replace(self._task, ordered=self.card.heads[0].ordered)

    def head_temperatures(self) -> list[float]:
        """Returns each head's temperature. Until its card has one, that is the one which training has fitted."""
        return [head.temperature or float(self.temperature) for head in self.card.heads]

    def moved_to(self, device: torch.device) -> "CalibratedModel":
        # Apple's GPUs have no float64.
        self.temperature = self.temperature.to(torch.float32 if device.type == "mps" else torch.float64)
        return self.to(device)

    def named_students(self) -> dict[str, Model]:
        raise NotImplementedError

    def tokens_for(self, name: str, tokens: TextFieldTensors) -> TextFieldTensors:
        return tokens

    @property
    def kept(self) -> int:
        """The position of the student that speaks for the model."""
        return 0

    def keep(self, position: int) -> None:
        """Lets that student speak for the model."""

    def losses(
        self, logits: torch.Tensor, label: torch.Tensor, teacher_logits: Optional[torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        """`loss`, and its parts under their own names. `logits` is (rows, students, labels)."""
        raise NotImplementedError

    def batch_losses(
        self, logits: torch.Tensor, label: torch.Tensor, sources: Sequence[Source], teacher: Optional[torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        """Returns the `losses` of a batch. A subclass may read more of its rows in `sources`."""
        return self.losses(logits, label, teacher)

    def gold_by_softmax(self, instances: Sequence[Instance]) -> list[np.ndarray]:
        """Returns, for each softmax, where the label of each row that has one stands among all logits."""
        return [np.array([instance["label"].label for instance in instances])]

    def prepare(self, instances: Sequence[Instance]) -> None:
        """Sees the labelled training rows once, before the first step."""
        if self.balance:
            for gold in filter(len, self.gold_by_softmax(instances)):
                self.class_weights[np.unique(gold)] = torch.tensor(
                    compute_class_weight("balanced", classes=np.unique(gold), y=gold)
                ).to(self.class_weights)
        for name, student in self.named_students().items():
            if isinstance(student, Student):
                student.prepare(self._batches(name, instances))

    def _batches(self, name: str, instances: Sequence[Instance], size: int = 64) -> Iterator[LabelledBatch]:
        for start in range(0, len(instances), size):
            batch = Batch(instances[start : start + size]).as_tensor_dict()
            tensors = self.tokens_for(name, batch["tokens"]), batch["label"]
            tokens, label = move_to_device(tensors, self.temperature.device)
            yield LabelledBatch(tokens, label, batch["metadata"])

    def _outputs(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> list[dict[str, torch.Tensor]]:
        students = self.named_students().items()
        return [classify(student, self.tokens_for(name, tokens), sources) for name, student in students]

    def student_logits(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> torch.Tensor:
        """(rows, students, labels), in float32."""
        return _stack(self._outputs(tokens, sources))

    def forward(
        self,
        tokens: TextFieldTensors,
        metadata: Sequence[Source],
        label: Optional[torch.Tensor] = None,
        teacher_logits: Optional[torch.Tensor] = None,
    ) -> dict[str, torch.Tensor]:
        outputs = self._outputs(tokens, metadata)
        logits = _stack(outputs)
        if self.training and label is not None:
            parts = self.batch_losses(logits, label, metadata, teacher_logits)
            auxiliary = [output["auxiliary_loss"] for output in outputs if "auxiliary_loss" in output]
            if auxiliary:
                parts["auxiliary_loss"] = torch.stack(auxiliary).sum()
                parts["loss"] = parts["loss"] + parts["auxiliary_loss"]
            # Summed in place: small tensors kept from every step would fragment the heap among the large ones.
            for name, value in parts.items():
                self._loss_sums.setdefault(name, torch.zeros_like(value)).add_(value.detach())
            self._batches_summed += 1
            return {"loss": parts["loss"]}
        kept = logits[:, self.kept]
        if label is not None:
            self._evaluated += zip(kept.detach().cpu().numpy(), metadata, strict=True)
        heads = zip(kept.split(self.card.sizes, dim=1), self.head_temperatures(), strict=True)
        probs = torch.cat([(of_head / temperature).softmax(-1) for of_head, temperature in heads], dim=1)
        return {"logits": kept, "probs": probs}

    def announce(self, metrics: dict[str, float]) -> None:
        """The trainer scores validation rows across all workers, and AllenNLP asks the model for the result."""
        self._announced = metrics

    def _evaluation_scores(self) -> dict[str, float]:
        resolved = [source.labels.resolved(source.row) for _, source in self._evaluated]
        scored = [position for position, row in enumerate(resolved) if row]
        if not scored:
            raise InputError(f"No row has one of this model's labels: {', '.join(self.labels)}.")
        left_out = len(resolved) - len(scored)
        if left_out:
            logger.warning("%d rows have a label that this task leaves out, and are not scored.", left_out)
        rows = Dataset.of_labels(filter(None, resolved), self._evaluated[0][1].labels)
        logits = np.array([self._evaluated[position][0] for position in scored])
        temperatures = zip(self.card.heads, self.head_temperatures(), strict=True)
        cards = [msgspec.structs.replace(card, temperature=temperature) for card, temperature in temperatures]
        return scores_with_loss(cards, rows, logits)

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        """Nothing until `reset`: AllenNLP asks after every batch, and F1 and ECE need all rows."""
        if not reset:
            return {}
        try:
            parts = {name: float(total) / self._batches_summed for name, total in self._loss_sums.items()}
            return parts | (self._evaluation_scores() if self._evaluated else {}) | self._announced
        finally:
            self._loss_sums = {}
            self._batches_summed = 0
            self._evaluated = []
            self._announced = {}


def _stack(outputs: Sequence[dict[str, torch.Tensor]]) -> torch.Tensor:
    return torch.stack([output["logits"].float() for output in outputs], dim=1)
