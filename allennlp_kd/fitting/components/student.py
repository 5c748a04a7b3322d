"""The model that a committee's student is trained in."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Optional

import numpy as np
import torch
from allennlp.data import Instance, Vocabulary
from allennlp.models import Model

from allennlp_kd.data.codebook import Codebook
from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.rows import Row
from allennlp_kd.models.methods import DistillationLoss
from allennlp_kd.plugin.models.distillation import Distillation
from allennlp_kd.readers.pair_reader import NO_LABEL, Source, source_of


def _with_votes_drawn(label: torch.Tensor, rows: Sequence[Row]) -> torch.Tensor:
    """A row that has shares of votes gets one of its votes at each step, and so learns those shares."""
    shares = {position: row.shares for position, row in enumerate(rows) if row.shares}
    if shares:
        label = label.clone()
        label[list(shares)] = torch.tensor(list(shares.values())).multinomial(1)[:, 0].to(label.device)
    return label


@Model.register("distillation_by_head")
class DistillationByHead(Distillation):
    """
    Minimises the mean over the heads of the loss of `Distillation`.

    Each head has a softmax and a τ of its own. A row that has no label for a head is an unlabelled row to that head.

    Registered as a `Model` with name "distillation_by_head".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace names the logits.
    student : `Model`
        Any model whose `forward(tokens)` returns `logits`.
    method : `Optional[DistillationLoss]`, optional (default = `None`)
        Each head gets a copy of it.
    codebook : `Optional[str]`, optional (default = `None`)
        The codebook, as `Codebook.dumps` gives it. By default it is made from the labels.
    **kwargs : `Any`
        The other parameters of `Distillation`.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        student: Model,
        method: Optional[DistillationLoss] = None,
        codebook: Optional[str] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, student, method, **kwargs)
        self.codebook = Codebook.loads(codebook) if codebook else Codebook.of_labels(self.labels)
        self.methods = {head: deepcopy(self.method) for head in self.codebook.heads}

    def gold_by_softmax(self, instances: Sequence[Instance]) -> list[np.ndarray]:
        rows = Dataset((source_of(instance).row for instance in instances), self.codebook)
        return [head.start + rows.of_head(head).gold for head in self.codebook.heads]

    def batch_losses(
        self, logits: torch.Tensor, label: torch.Tensor, sources: Sequence[Source], teacher: Optional[torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        rows = Dataset((source.row for source in sources), self.codebook)
        by_head = []
        for head, method in self.methods.items():
            labelled = rows.of_head(head)
            gold = torch.full_like(label, NO_LABEL)
            gold[labelled.positions] = _with_votes_drawn(label.new_tensor(labelled.gold), labelled.rows)
            by_head.append(
                self.softmax_losses(
                    logits[:, 0, head.columns],
                    gold,
                    None if teacher is None else teacher[:, head.columns],
                    method,
                    self.class_weights[head.columns],
                )
            )
        return {name: torch.stack([losses[name] for losses in by_head]).mean() for name in by_head[0]}
