"""Members that are fine-tuned, which makes cross-validation costly."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional

import numpy as np
import torch
import transformers
from allennlp.common import Lazy
from allennlp.data import Vocabulary
from allennlp.models import Model
from tqdm import tqdm

from allennlp_kd.committee import encoding
from allennlp_kd.committee.member import Member, Workplace
from allennlp_kd.compat.archives import load_tensors
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.inference import hardware
from allennlp_kd.inference.archive import save_tensors
from allennlp_kd.models.optimization import FusedAdamW, linear, rate_at_width
from allennlp_kd.models.student import LabelledBatch, Student, learnt_state
from allennlp_kd.models.transformer import operations_per_piece
from allennlp_kd.readers.pair_indexer import PairIndexer
from allennlp_kd.runtime.scorer import gold_of, shares_of

logger = logging.getLogger(__name__)

BATCH_SIZE = 16
VISITS = 1070
"""By default a model sees about this many rows in all, in 3 to 10 epochs."""


@Member.register("fine_tuned")
class FineTuned(Member):
    """Registered as `fine_tuned`. Any neural `student`, trained with balanced classes, warm-up and decay.

    It has three folds. With `averaged`, the mean of the three models' weights becomes the member, which costs
    no fourth training and scores as fast as one model. That suits models that keep a pretrained head.
    """

    folds = 3
    dropout = True
    head_learning_rate: Optional[float] = 1e-3

    def __init__(
        self,
        vocab: Vocabulary,
        student: Lazy[Model],
        encoder: str = "sentence-transformers/all-MiniLM-L6-v2",
        learning_rate: Optional[float] = None,
        epochs: Optional[int] = None,
        averaged: bool = False,
        max_length: int = 128,
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__(vocab)
        given = {"encoder": encoder, "freeze_embeddings": True, "serialization_dir": serialization_dir}
        self.student = student.construct(vocab=vocab, **given)
        self.indexer = PairIndexer(
            encoder, max_length, getattr(self.student, "reads", "") == "sides", serialization_dir
        )
        encoders = (own for own in self.student.modules() if isinstance(own, transformers.PreTrainedModel))
        self.learning_rate = learning_rate or rate_at_width(next((own.config.hidden_size for own in encoders), None))
        self.epochs, self.averaged = epochs, averaged

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def pairs_per_row(self) -> int:
        return 1

    def pairs(self, row: Row) -> list[tuple[str, str]]:
        """What the student reads of a row."""
        return [(row.first, row.second)]

    def as_logits(self, outputs: Any, rows: Sequence[Row]) -> Any:
        """The student's outputs, for the pairs of `rows` in order, as (rows, labels)."""
        return outputs

    def _indexed(self, rows: Sequence[Row]) -> list[encoding.Indexed]:
        return encoding.indexed(self.indexer, (pair for row in rows for pair in self.pairs(row)))

    def outputs(self, rows: Sequence[Row]) -> np.ndarray:
        def forward(tensors: encoding.Tensors) -> torch.Tensor:
            return self.student(tokens={"tokens": tensors})["logits"]

        self.student.eval()
        return encoding.outputs(forward, self.indexer, self._indexed(rows), self.device)

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self.as_logits(self.outputs(rows), rows)

    def _epochs(self, rows: float) -> int:
        return self.epochs or min(max(round(VISITS / rows), 3), 10)

    def _train(self, rows: Sequence[Row], workplace: Workplace, label: str) -> None:
        torch.manual_seed(workplace.seed)
        generator, gold = np.random.default_rng(workplace.seed), torch.tensor(gold_of(rows, self.labels))
        pairs = [self._indexed([row]) for row in rows]
        lengths = np.array([len(own[0]["mask"]) for own in pairs])

        def batches() -> list[np.ndarray]:
            order = np.argsort(lengths * generator.uniform(0.9, 1.1, len(rows)))
            return [order[i : i + BATCH_SIZE] for i in generator.permutation(np.arange(0, len(rows), BATCH_SIZE))]

        def tokens(batch: np.ndarray) -> dict[str, encoding.Tensors]:
            return {"tokens": encoding.padded(self.indexer, [pair for i in batch for pair in pairs[i]], self.device)}

        if isinstance(self.student, Student):
            self.student.prepare(LabelledBatch(tokens(own), gold[own].to(self.device), ()) for own in batches())
        shares = torch.tensor(shares_of(rows, self.labels), dtype=torch.float32, device=self.device)
        weighted = shares * len(rows) / len(self.labels) / shares.sum(0).clamp(min=1)
        parameters = [(name, own) for name, own in self.student.named_parameters() if own.requires_grad]
        optimizer = FusedAdamW(parameters, self.learning_rate, self.head_learning_rate)
        rates = [group["lr"] for group in optimizer.param_groups]
        steps = [batch for _ in range(self._epochs(len(rows))) for batch in batches()]
        self.student.train(self.dropout)
        # Without loss scaling, fp16 would lose the gradients.
        precision = "fp32" if workplace.precision == "fp16" else workplace.precision
        for step, batch in enumerate(tqdm(steps, label, unit="step", leave=False, disable=None)):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * linear((step + 0.5) / len(steps))
            with hardware.autocast(self.device, precision):
                output = self.student(tokens=tokens(batch))
            logits = self.as_logits(output["logits"], [rows[i] for i in batch])
            loss = -(weighted[batch] * logits.float().log_softmax(-1)).sum(-1).mean()
            (loss + output.get("auxiliary_loss", 0)).backward()
            torch.nn.utils.clip_grad_norm_([own for _, own in parameters], 1)
            optimizer.step()
            optimizer.zero_grad(set_to_none=True)
        if not math.isfinite(loss.item()):
            raise InputError(f"The loss of {label} is no longer finite. Give that member a lower learning_rate.")

    def cross_validate(self, rows: Sequence[Row], workplace: Workplace) -> np.ndarray:
        start, folds = learnt_state(self.student), workplace.folds(rows, self.folds)
        logits = np.zeros((len(rows), len(self.labels)))
        total: dict[str, torch.Tensor] = {}
        for number, (train, held) in enumerate(folds, 1):
            file, label = workplace.folder / f"fold{number}.th", f"{workplace.label}, fold {number} of {len(folds)}"
            if not file.is_file():
                logger.info("Training %s.", label)
                self.student.load_state_dict(start, strict=False)
                self._train([rows[i] for i in train], workplace, label)
                scored = torch.from_numpy(self.logits([rows[i] for i in held]))
                save_tensors({"logits": scored, "state": learnt_state(self.student) if self.averaged else {}}, file)
            fold = load_tensors(file)
            logits[held] = fold["logits"].numpy()
            total = {name: total.get(name, 0) + tensor / len(folds) for name, tensor in fold["state"].items()}
        self.student.load_state_dict(total or start, strict=False)
        if not self.averaged:
            self._train(rows, workplace, f"{workplace.label}, on all rows")
        return logits

    def operations(self, labelled: int, scored: int, pieces: float) -> float:
        reading, learning = operations_per_piece(self.student)
        visits = labelled * (self.folds - self.averaged) * self._epochs(max(labelled * (1 - 1 / self.folds), 1))
        return self.pairs_per_row * pieces * (visits * (reading + learning) + (labelled + scored) * reading)

    def save(self, folder: Path) -> None:
        self.indexer.save(folder)
        if isinstance(self.student, Student):
            self.student.save(folder)
