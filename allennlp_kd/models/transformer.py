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
    """
    Returns the keyword arguments of an encoder's `forward`, with segment ids only if it reads them.

    # Parameters

    transformer : `Any`
        A Hugging Face model.
    tensors : `dict[str, torch.Tensor]`
        A batch from the `pair` indexer.
    """
    inputs = {"input_ids": tensors["token_ids"], "attention_mask": tensors["mask"].long()}
    has_segments = getattr(transformer.config, "type_vocab_size", 0) > 1 or transformer.config.model_type == "xlnet"
    if has_segments and "token_type_ids" in inspect.signature(transformer.forward).parameters:
        inputs["token_type_ids"] = tensors["type_ids"]
    return inputs


def freeze(transformer: Any, encoder: str, embeddings: bool, layers: int) -> None:
    """
    Keeps the lowest part of an encoder as it was pretrained.

    # Parameters

    transformer : `Any`
        A Hugging Face model.
    encoder : `str`
        Its name, for messages.
    embeddings : `bool`
        Whether its embeddings are frozen. They always are if any layer is.
    layers : `int`
        How many of its lowest layers are frozen.
    """
    if embeddings or layers:
        getattr(transformer.base_model, "embeddings", transformer.get_input_embeddings()).requires_grad_(False)
    if layers:
        stack = next(module for module in transformer.modules() if isinstance(module, torch.nn.ModuleList))
        if layers > len(stack):
            raise InputError(f"{encoder} has {len(stack)} layers. Set frozen_layers to that or fewer.")
        stack[:layers].requires_grad_(False)


def operations_per_piece(model: torch.nn.Module) -> tuple[float, float]:
    """
    Returns about how many operations it takes to read one word piece, and how many more to learn from it.

    # Parameters

    model : `torch.nn.Module`
        Any network. Only its linear layers are counted.
    """
    weights = [module.weight for module in model.modules() if isinstance(module, torch.nn.Linear)]
    reading = 2.0 * sum(weight.numel() for weight in weights)
    learning = 4.0 * sum(weight.numel() for weight in weights if weight.requires_grad)
    return reading, learning


def _logits_in_groups(transformer: Any, inputs: dict[str, torch.Tensor], keys: torch.Tensor) -> torch.Tensor:
    """Scores together only those rows that have the same key, and pads them no further than they need."""
    groups = [(keys == key).nonzero()[:, 0] for key in keys.unique()]
    logits = []
    for rows in groups:
        length = inputs["attention_mask"][rows].sum(1).max()
        logits.append(transformer(**{name: values[rows, :length] for name, values in inputs.items()}).logits)
    return torch.cat(logits)[torch.cat(groups).argsort()]


def _own_states(
    base: Any,
    inputs: dict[str, torch.Tensor],
    mask: torch.Tensor,
    first_only: bool = False,
    frozen: Optional[fast_cpu.FrozenStates] = None,
) -> Optional[torch.Tensor]:
    """Returns the last states by our own forward pass, or None if this device has none for this encoder."""
    token_ids = inputs["input_ids"]
    type_ids = inputs["token_type_ids"] if "token_type_ids" in inputs else torch.zeros_like(token_ids)
    # Packing needs the number of real tokens, for which a GPU would have to be waited for.
    if token_ids.device.type != "cpu" or not fast_cpu.supports(base.config):
        return None
    return fast_cpu.states(base, token_ids, type_ids, mask, first_only, frozen)


def last_states(encoder: Any, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
    """Returns the last states of an `encoder` without a head, for a padded batch from the `pair` indexer."""
    inputs = encoder_inputs(encoder, tensors)
    states = _own_states(encoder, inputs, tensors["mask"])
    return encoder(**inputs)[0] if states is None else states


def classifier_logits(
    transformer: Any, tensors: dict[str, torch.Tensor], frozen: Optional[fast_cpu.FrozenStates] = None
) -> torch.Tensor:
    """
    Returns, for each row of a padded batch, the logits that a classifier gives for that row alone.

    # Parameters

    transformer : `Any`
        A Hugging Face sequence classifier.
    tensors : `dict[str, torch.Tensor]`
        A batch from the `pair` indexer.
    frozen : `Optional[FrozenStates]`, optional (default = `None`)
        On a CPU, it keeps what the frozen layers gave for each row.
    """
    inputs = encoder_inputs(transformer, tensors)
    token_ids = inputs["input_ids"]
    config = transformer.config
    first = _own_states(transformer.base_model, inputs, tensors["mask"], first_only=True, frozen=frozen)
    if first is not None:
        return fast_cpu.head_logits(transformer, first)
    if config.is_encoder_decoder:
        # BART and T5 read the last end-of-text token, and refuse a batch whose rows have different numbers of it.
        return _logits_in_groups(transformer, inputs, (token_ids == config.eos_token_id).sum(1))
    if getattr(config, "summary_type", None) in ("last", "mean"):
        # XLNet's head would read padding.
        return _logits_in_groups(transformer, inputs, tensors["mask"].sum(1))
    return transformer(**inputs).logits


@Model.register("transformer_pair")
class TransformerPair(Student):
    """
    An encoder with its own classification head, which reads the `pair` indexer's output.

    The attribute `head_is_kept` says whether training starts from the checkpoint's own head, and `head` says what
    became of that head in a sentence for the user.

    Registered as a `Model` with name "transformer_pair".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    encoder : `str`
        A model's name on the Hugging Face hub, or a folder.
    freeze_embeddings : `bool`, optional (default = `False`)
        Whether the embedding layer stays as pretrained.
    frozen_layers : `int`, optional (default = `0`)
        This many of the lowest layers stay as pretrained too, which spares their backward pass.
    serialization_dir : `Optional[str]`, optional (default = `None`)
        AllenNLP gives it. It is the run's directory, or the folder of the archive that is being loaded.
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
        loaded = checkpoints.load_classifier(encoder, labels_of(vocab), serialization_dir)
        self.transformer = loaded.transformer
        self.head_is_kept = loaded.head_is_kept
        self.head = loaded.message
        freeze(self.transformer, encoder, freeze_embeddings, frozen_layers)

    def save(self, folder: Path) -> None:
        self.transformer.config.save_pretrained(str(folder / pretrained.ARCHIVED))

    def forward(self, tokens: TextFieldTensors) -> dict[str, torch.Tensor]:
        return {"logits": classifier_logits(self.transformer, only(tokens))}


@Model.register("entailment_pair")
class EntailmentPair(TransformerPair):
    """
    An encoder that was trained for entailment, which is given its input as it was then: a text and a hypothesis about
    its target, or the evidence and then the claim. Its embeddings are always frozen.

    Registered as a `Model` with name "entailment_pair".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    encoder : `str`
        A model's name on the Hugging Face hub, or a folder.
    frozen_layers : `int`, optional (default = `0`)
        This many of the lowest layers stay as pretrained. They have no dropout, so a CPU reads each training row with
        them only once.
    serialization_dir : `Optional[str]`, optional (default = `None`)
        AllenNLP gives it. It is the run's directory, or the folder of the archive that is being loaded.
    """

    reads = "hypothesis"

    def __init__(
        self, vocab: Vocabulary, encoder: str, frozen_layers: int = 0, serialization_dir: Optional[str] = None
    ) -> None:
        super().__init__(
            vocab, encoder, freeze_embeddings=True, frozen_layers=frozen_layers, serialization_dir=serialization_dir
        )
        # DeBERTa's layers share their positions. If those learnt, the frozen layers would need a backward pass.
        for name, parameter in self.named_parameters():
            if ".encoder.rel_embeddings." in name or ".encoder.LayerNorm." in name:
                parameter.requires_grad_(False)
        config = self.transformer.config
        is_partly_frozen = fast_cpu.supports(config) and 0 < frozen_layers < config.num_hidden_layers
        self._frozen = fast_cpu.FrozenStates(frozen_layers) if is_partly_frozen else None

    def forget_frozen_states(self) -> None:
        """Frees what the frozen layers gave for the training rows."""
        self._frozen = self._frozen and fast_cpu.FrozenStates(self._frozen.layers)

    def train(self, mode: bool = True) -> "EntailmentPair":
        super().train(mode)
        if self._frozen:
            base = self.transformer.base_model
            base.embeddings.eval()
            base.encoder.layer[: self._frozen.layers].eval()
        return self

    def forward(self, tokens: TextFieldTensors) -> dict[str, torch.Tensor]:
        # Scores may be worked out in another precision than training's.
        return {"logits": classifier_logits(self.transformer, only(tokens), self._frozen if self.training else None)}
