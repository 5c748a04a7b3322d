"""A student for sentence encoders, which learn far faster from the mean of their states than from the first."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Optional

import torch
import transformers
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model

from allennlp_kd.models.arrays import Arrays
from allennlp_kd.models.baselines.linear import MAX_TARGETS
from allennlp_kd.models.baselines.words import masked_mean
from allennlp_kd.models.checkpoints import load_transformer
from allennlp_kd.models.student import LabelledBatch, Student, labels_of, only
from allennlp_kd.models.transformer import encoder_inputs, freeze
from allennlp_kd.readers import pretrained
from allennlp_kd.readers.pair_reader import Source


@Model.register("pooled_pair")
class PooledPair(Arrays, Student):
    """Registered as `pooled_pair`. Classifies the mean of the encoder's states with a shared head, plus one for
    each target. A target that it never saw gets the shared head alone, and so do all if there are very many."""

    ARRAYS = ("names",)

    def __init__(
        self,
        vocab: Vocabulary,
        encoder: str,
        freeze_embeddings: bool = False,
        frozen_layers: int = 0,
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__(vocab, serialization_dir=serialization_dir)
        self.transformer = load_transformer(transformers.AutoModel, encoder, serialization_dir)
        freeze(self.transformer, encoder, freeze_embeddings, frozen_layers)
        width, labels = self.transformer.config.hidden_size, len(labels_of(vocab))
        self.reserve()
        self.store([])
        self.classifier = torch.nn.Linear(width, labels)
        self.target_classifier = torch.nn.Linear(width, MAX_TARGETS * labels)
        for parameter in self.target_classifier.parameters():
            torch.nn.init.zeros_(parameter)

    def prepare(self, batches: Iterable[LabelledBatch]) -> None:
        targets = {str(source.row.target).casefold() for batch in batches for source in batch.sources} - {""}
        self.store(sorted(targets) if len(targets) <= MAX_TARGETS else [])

    def save(self, folder: Path) -> None:
        self.transformer.config.save_pretrained(str(folder / pretrained.ARCHIVED))

    def classify(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
        return self(tokens, [str(source.row.target).casefold() for source in sources])

    def forward(self, tokens: TextFieldTensors, targets: Sequence[str] = ()) -> dict[str, torch.Tensor]:
        tensors = only(tokens)
        mean = masked_mean(self.transformer(**encoder_inputs(self.transformer, tensors))[0], tensors["mask"])
        logits, (names,) = self.classifier(mean), self.stored()
        if targets and names:
            own = mean.new_tensor([[target == name for name in names] for target in targets])
            heads = self.target_classifier(mean).view(len(mean), MAX_TARGETS, -1)[:, : len(names)]
            logits = logits + (own[..., None] * heads).sum(1)
        return {"logits": logits}
