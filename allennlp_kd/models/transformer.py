"""The default student: an encoder with its own Hugging Face classification head."""

import inspect
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model

from allennlp_kd.errors import InputError
from allennlp_kd.models import checkpoints, fast_cpu
from allennlp_kd.models.student import Student, labels_of, only
from allennlp_kd.readers import pretrained


def encoder_inputs(transformer: Any, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    inputs = {"input_ids": tensors["token_ids"], "attention_mask": tensors["mask"].long()}
    has_segments = getattr(transformer.config, "type_vocab_size", 0) > 1 or transformer.config.model_type == "xlnet"
    if has_segments and "token_type_ids" in inspect.signature(transformer.forward).parameters:
        inputs["token_type_ids"] = tensors["type_ids"]
    return inputs


def freeze(transformer: Any, encoder: str, embeddings: bool, layers: int) -> None:
    if embeddings or layers:
        getattr(transformer.base_model, "embeddings", transformer.get_input_embeddings()).requires_grad_(False)
    if layers:
        stack = next(module for module in transformer.modules() if isinstance(module, torch.nn.ModuleList))
        if layers > len(stack):
            raise InputError(f"{encoder} has {len(stack)} layers. Set frozen_layers to that or fewer.")
        stack[:layers].requires_grad_(False)


def operations_per_piece(model: torch.nn.Module) -> tuple[float, float]:
    """About how many it takes to read one word piece, and how many more to learn from it."""
    weights = [module.weight for module in model.modules() if isinstance(module, torch.nn.Linear)]
    return 2.0 * sum(own.numel() for own in weights), 4.0 * sum(own.numel() for own in weights if own.requires_grad)


def classifier_logits(transformer: Any, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
    """For each row of a padded batch, what a Hugging Face classifier gives for that row alone."""
    inputs, config, mask = encoder_inputs(transformer, tensors), transformer.config, tensors["mask"]
    token_ids = inputs["input_ids"]
    # Packing needs the number of real tokens, for which a GPU would have to be waited for.
    if token_ids.device.type == "cpu" and fast_cpu.supports(config):
        return fast_cpu.logits(transformer, token_ids, inputs.get("token_type_ids", torch.zeros_like(token_ids)), mask)
    if config.is_encoder_decoder:
        # BART and T5 read the last end-of-text token, and refuse a batch whose rows have different numbers of it.
        kinds = (token_ids == config.eos_token_id).sum(1)
    elif getattr(config, "summary_type", None) in ("last", "mean"):
        # XLNet's head would read padding.
        kinds = mask.sum(1)
    else:
        return transformer(**inputs).logits
    groups = [(kinds == kind).nonzero()[:, 0] for kind in kinds.unique()]
    logits = [
        transformer(**{key: value[rows, : mask[rows].sum(1).max()] for key, value in inputs.items()}).logits
        for rows in groups
    ]
    return torch.cat(logits)[torch.cat(groups).argsort()]


@Model.register("transformer_pair")
class TransformerPair(Student):
    """Registered as `transformer_pair`. Reads the `pair` indexer's output.

    `encoder` is a hub name or a folder. `freeze_embeddings` keeps its embedding layer as pretrained, and
    `frozen_layers` that many of its lowest layers too, which spares their backward pass.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        encoder: str,
        freeze_embeddings: bool = False,
        frozen_layers: int = 0,
        serialization_dir: Optional[str] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, serialization_dir=serialization_dir, **kwargs)
        self.transformer, self.head = checkpoints.load_classifier(encoder, labels_of(vocab), serialization_dir)
        freeze(self.transformer, encoder, freeze_embeddings, frozen_layers)

    def save(self, folder: Path) -> None:
        self.transformer.config.save_pretrained(str(folder / pretrained.ARCHIVED))

    def forward(self, tokens: TextFieldTensors) -> dict[str, torch.Tensor]:
        return {"logits": classifier_logits(self.transformer, only(tokens))}


@Model.register("entailment_pair")
class EntailmentPair(TransformerPair):
    """Registered as `entailment_pair`. For an encoder that was trained for entailment, which it is given as it was
    then: a text and a hypothesis about its target, or the evidence and then the claim."""

    reads = "hypothesis"

    def __init__(
        self, vocab: Vocabulary, encoder: str, frozen_layers: int = 0, serialization_dir: Optional[str] = None
    ) -> None:
        super().__init__(vocab, encoder, True, frozen_layers, serialization_dir)
        # DeBERTa's layers share their positions. If those learnt, the frozen layers would need a backward pass.
        for name, parameter in self.named_parameters():
            if ".encoder.rel_embeddings." in name or ".encoder.LayerNorm." in name:
                parameter.requires_grad_(False)
