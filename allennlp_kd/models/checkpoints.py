"""Loads a Hugging Face checkpoint, and decides what becomes of its classification head."""

import logging
from collections.abc import Sequence
from typing import Any, Optional

import torch
import transformers

from allennlp_kd.data.labels import fnc_positions, matching_positions
from allennlp_kd.errors import InputError
from allennlp_kd.models import fast_cpu
from allennlp_kd.readers import pretrained

logger = logging.getLogger(__name__)


def _pretrained(auto_class: Any, encoder: str, config: Any) -> tuple[Any, list[torch.nn.Parameter]]:
    """The model, and those of its parameters that the checkpoint did not fill."""
    with pretrained.loading(encoder):
        model, report = auto_class.from_pretrained(
            encoder, config=config, ignore_mismatched_sizes=True, output_loading_info=True, trust_remote_code=False
        )
    absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    new = [parameter for name, parameter in model.named_parameters() if name in absent]
    # A pooler belongs to the head, and many checkpoints have none.
    body = {name: own for name, own in model.base_model.named_parameters() if not name.startswith("pooler.")}
    random = [name for name, own in body.items() if any(own is other for other in new)]
    if len(random) > len(body) / 2:
        raise InputError(
            f"The encoder {encoder} has no weights for {len(random)} of its {len(body)} tensors, such as {random[0]}, "
            "so it would train from random ones. Save it again with save_pretrained, or name another encoder."
        )
    if random:
        logger.warning(
            "The encoder %s lacks %d tensors, such as %s. They start at random.", encoder, len(random), random[0]
        )
    return model, new


def _ready(model: Any) -> Any:
    fast_cpu.use_fast_dropout(model)
    return model.float().train()


def load_transformer(auto_class: Any, encoder: str, serialization_dir: Optional[str]) -> Any:
    """Pretrained weights for training. In an archive only the shape: its own weights follow."""
    folder = pretrained.archived(serialization_dir)
    config = pretrained.load_config(folder or encoder)
    if not folder:
        return _ready(_pretrained(auto_class, encoder, config)[0])
    with pretrained.loading(folder):
        return _ready(auto_class.from_config(config, trust_remote_code=False))


def output_layer(classifier: Any) -> torch.nn.Linear:
    """The layer that gives the logits."""
    linears = (module for module in classifier.modules() if isinstance(module, torch.nn.Linear))
    return [layer for layer in linears if layer.out_features == classifier.config.num_labels][-1]


def _name_labels(config: Any, labels: Sequence[str]) -> None:
    config.id2label, config.label2id = dict(enumerate(labels)), {label: i for i, label in enumerate(labels)}
    config.problem_type = "single_label_classification"


def load_classifier(encoder: str, labels: Sequence[str], serialization_dir: Optional[str]) -> tuple[Any, str]:
    """A classifier of `labels`, and a sentence about its head.

    The checkpoint's output layer is kept only where each label means one of its own, and is then put in our order.
    Where two labels mean the same one, both start from it.
    """
    auto_class = transformers.AutoModelForSequenceClassification
    if pretrained.archived(serialization_dir):
        return load_transformer(auto_class, encoder, serialization_dir), ""
    config = pretrained.load_config(encoder)
    own = [str(config.id2label[i]) for i in range(config.num_labels)]
    # GPT-2's head finds the last token by this id, which must be the one that batches are padded with.
    config.pad_token_id = pretrained.load_tokenizer(encoder).pad_token_id
    if (kept := matching_positions(labels, own) or fnc_positions(labels, own)) is None:
        _name_labels(config, labels)
    model, new = _pretrained(auto_class, encoder, config)
    layer = output_layer(model)
    is_new = any(layer.weight is parameter for parameter in new)
    if kept is not None:
        for parameter in layer.parameters():
            parameter.data = parameter.data[kept]
        layer.out_features = model.num_labels = len(labels)
        _name_labels(model.config, labels)
        if not is_new:
            pairs = ", ".join(f"{own[position]} as {label}" for position, label in zip(kept, labels, strict=True))
            fate = "is kept" if len(set(kept)) == len(kept) else "is the start of a new one"
            return _ready(model), f"The head of {encoder} {fate}, with {pairs}."
    elif not is_new:
        layer.reset_parameters()
    unmatched = (
        f", since its own labels ({', '.join(own[:10])}) do not match these by name" if own[0] != "LABEL_0" else ""
    )
    return _ready(model), f"The encoder {encoder} gets a new head{unmatched}."
