"""Members that are fine-tuned, which makes cross-validation costly."""

import logging
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Optional

import numpy as np
import torch
import transformers
from allennlp.common import Lazy
from allennlp.data import Vocabulary
from allennlp.models import Model
from tqdm import tqdm

from allennlp_kd.committee.embeddings import MINILM
from allennlp_kd.committee.member import CrossValidation, Member
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import as_first_given
from allennlp_kd.encoders.torch_encoder import Tensors, TorchEncoder, padded, tokenize
from allennlp_kd.errors import InputError
from allennlp_kd.model.scorer import gold_of, shares_of
from allennlp_kd.models.student import LabelledBatch, Student, learnt_state
from allennlp_kd.models.transformer import EntailmentPair, operations_per_piece
from allennlp_kd.plugin.archives.archive import save_tensors
from allennlp_kd.plugin.compat.pickles import load_tensors
from allennlp_kd.plugin.models.optimization import FusedAdamW, rate_at_width, shuffled_batches
from allennlp_kd.plugin.models.updates import Updater
from allennlp_kd.readers.pair_indexer import PairIndexer

logger = logging.getLogger(__name__)

BATCH_SIZE = 16
VISITS = 1070
"""By default a model sees about this many rows in all, in 3 to 10 epochs."""


@Member.register("fine_tuned")
class FineTuned(Member):
    """
    Any neural student, trained with balanced classes, warm-up and decay, in three folds.

    Registered as a `Member` with name "fine_tuned".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    student : `Lazy[Model]`
        The model to train. It is given the `encoder`, whose embeddings stay frozen.
    encoder : `str`, optional (default = `"sentence-transformers/all-MiniLM-L6-v2"`)
        A model's name on the Hugging Face hub, or a folder.
    learning_rate : `Optional[float]`, optional (default = `None`)
        By default it goes by the encoder's width.
    epochs : `Optional[int]`, optional (default = `None`)
        By default they go by the number of rows.
    averaged : `bool`, optional (default = `False`)
        Whether the mean of the three models' weights becomes the member, which costs no fourth training. That suits
        models that keep a pretrained head.
    max_length : `int`, optional (default = `128`)
        How many word pieces of a row are read.
    serialization_dir : `Optional[str]`, optional (default = `None`)
        The member's folder in the archive that is being loaded.
    """

    default_encoder = MINILM
    folds = 3
    dropout = True
    head_learning_rate: Optional[float] = 1e-3

    def __init__(
        self,
        vocab: Vocabulary,
        student: Lazy[Model],
        encoder: str = MINILM,
        learning_rate: Optional[float] = None,
        epochs: Optional[int] = None,
        averaged: bool = False,
        max_length: int = 128,
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__(vocab)
        given = {"encoder": encoder, "freeze_embeddings": True, "serialization_dir": serialization_dir}
        self.student = student.construct(vocab=vocab, **given)
        reads_sides = getattr(self.student, "reads", "") == "sides"
        self.indexer = PairIndexer(encoder, max_length, reads_sides, serialization_dir)
        encoders = [module for module in self.student.modules() if isinstance(module, transformers.PreTrainedModel)]
        self.learning_rate = learning_rate or rate_at_width(encoders[0].config.hidden_size if encoders else None)
        self.epochs = epochs
        self.averaged = averaged

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def share_pretrained(self, other: Member) -> None:
        for name, module in self.named_modules():
            for key, parameter in list(module.named_parameters(recurse=False)):
                shared = getattr(other.get_submodule(name), key)
                if not parameter.requires_grad and parameter.shape == shared.shape:
                    setattr(module, key, shared)

    def as_logits(self, outputs: Any, rows: Sequence[Row]) -> Any:
        """Turns the student's outputs, for the pairs of `rows` in order, into (rows, labels)."""
        return outputs

    @property
    def encoder(self) -> TorchEncoder:
        """The student as it is now, with dropout off."""
        self.student.eval()
        return TorchEncoder(
            lambda tensors: self.student(tokens={"tokens": tensors})["logits"], self.indexer, self.device
        )

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self.as_logits(self.encoder.outputs([pair for row in rows for pair in self.pairs(row)]), rows)

    def _epochs(self, rows: float) -> int:
        return self.epochs or min(max(round(VISITS / rows), 3), 10)

    def _train(self, rows: Sequence[Row], how: CrossValidation, label: str) -> None:
        torch.manual_seed(how.seed)
        generator = np.random.default_rng(how.seed)
        pairs = [tokenize(self.indexer, self.pairs(row)) for row in rows]
        lengths = np.array([len(of_row[0]["mask"]) for of_row in pairs])
        shares = torch.tensor(shares_of(rows, self.labels), dtype=torch.float32, device=self.device)
        balanced = shares * len(rows) / len(self.labels) / shares.sum(0).clamp(min=1)

        def tokens(batch: np.ndarray) -> dict[str, Tensors]:
            return {"tokens": padded(self.indexer, [pair for i in batch for pair in pairs[i]], self.device)}

        def forward(mean_size: float, part: np.ndarray) -> dict[str, torch.Tensor]:
            output = self.student(tokens=tokens(part))
            logits = self.as_logits(output["logits"].float(), [rows[i] for i in part])
            loss = -(balanced[part] * logits.log_softmax(-1)).sum(-1).mean() + output.get("auxiliary_loss", 0)
            return {"loss": loss * (len(part) / mean_size)}

        if isinstance(self.student, Student):
            gold = torch.tensor(gold_of(rows, self.labels), device=self.device)
            first_look = shuffled_batches(lengths, BATCH_SIZE, generator)
            self.student.prepare(LabelledBatch(tokens(batch), gold[batch], ()) for batch in first_look)
        epochs = [shuffled_batches(lengths, BATCH_SIZE, generator) for _ in range(self._epochs(len(rows)))]
        batches = [batch for epoch in epochs for batch in epoch]
        parameters = [(name, tensor) for name, tensor in self.student.named_parameters() if tensor.requires_grad]
        optimizer = FusedAdamW(parameters, self.learning_rate, self.head_learning_rate)
        updater = Updater(optimizer, len(batches), "linear", 1, self.device, how.precision)
        self.student.train(self.dropout)
        for number, batch in enumerate(tqdm(batches, label, unit="step", leave=False, disable=None)):
            # A row may have a pair for each label. Memory goes by the pairs that are read at once.
            count = math.ceil(sum(len(pairs[i]) for i in batch) / BATCH_SIZE)
            parts = np.array_split(batch, min(count, len(batch)))
            outputs = updater.step(number, parts, partial(forward, len(batch) / len(parts)))
        if not all(math.isfinite(output["loss"].item()) for output in outputs):
            raise InputError(f"The loss of {label} is no longer finite. Give that member a lower learning_rate.")

    def cross_validate(self, rows: Sequence[Row], how: CrossValidation) -> np.ndarray:
        pretrained = learnt_state(self.student)
        first_given = as_first_given(rows)
        folds = how.folds(first_given, self.folds)
        logits = np.zeros((len(rows), len(self.labels)))
        mean: dict[str, torch.Tensor] = {}
        for number, (train, held) in enumerate(folds, 1):
            file = how.folder / f"fold{number}.th"
            fold = load_tensors(file) if file.is_file() else {}
            # A fold that was stored before a kill is used only if it is known to be of these very rows.
            if fold.get("held") != held.tolist():
                label = f"{how.label}, fold {number} of {len(folds)}"
                logger.info("Training %s.", label)
                self.student.load_state_dict(pretrained, strict=False)
                self._train([first_given[i] for i in train], how, label)
                fold = {
                    "held": held.tolist(),
                    "logits": torch.from_numpy(self.logits([rows[i] for i in held])),
                    "state": learnt_state(self.student) if self.averaged else {},
                }
                save_tensors(fold, file)
            logits[held] = fold["logits"].numpy()
            mean = {name: mean.get(name, 0) + tensor / len(folds) for name, tensor in fold["state"].items()}
        self.student.load_state_dict(mean or pretrained, strict=False)
        # The folds' mean has not seen a review's corrections.
        if not self.averaged or first_given != list(rows):
            self._train(rows, how, f"{how.label}, on all rows")
        # The next copy of this member must not train beside what this one needed for its training.
        if isinstance(self.student, EntailmentPair):
            self.student.forget_frozen_states()
        return logits

    def operations(self, labelled: int, scored: int, pieces: float) -> float:
        reading, learning = operations_per_piece(self.student)
        passes = self.folds - 1 if self.averaged else self.folds
        visits = labelled * passes * self._epochs(max(labelled * (1 - 1 / self.folds), 1))
        return pieces * (visits * (reading + learning) + (labelled + scored) * reading)

    def save(self, folder: Path) -> None:
        self.indexer.save(folder)
        if isinstance(self.student, Student):
            self.student.save(folder)
