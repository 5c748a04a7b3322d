"""The default student: an encoder with its own Hugging Face classification head."""

import inspect
from pathlib import Path
from typing import Any, Optional

import torch
import transformers
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model

from allennlp_kd.errors import InputError
from allennlp_kd.models import fast_cpu
from allennlp_kd.models.student import Student, only
from allennlp_kd.readers import pretrained


def load_transformer(auto_class: Any, encoder: str, serialization_dir: Optional[str], **options: Any) -> Any:
    """Pretrained weights for training. In an archive only the shape: its own weights follow."""
    folder = pretrained.archived(serialization_dir)
    config = pretrained.load_config(folder or encoder, **options)
    with pretrained.loading(folder or encoder):
        if folder:
            model = auto_class.from_config(config, trust_remote_code=False)
        else:
            model = auto_class.from_pretrained(
                encoder, config=config, ignore_mismatched_sizes=True, trust_remote_code=False
            )
    fast_cpu.use_fast_dropout(model)
    return model.float().train()


def encoder_inputs(transformer: Any, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    inputs = {"input_ids": tensors["token_ids"], "attention_mask": tensors["mask"].long()}
    has_segments = getattr(transformer.config, "type_vocab_size", 0) > 1
    if has_segments and "token_type_ids" in inspect.signature(transformer.forward).parameters:
        inputs["token_type_ids"] = tensors["type_ids"]
    return inputs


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
        labels = vocab.get_index_to_token_vocabulary("labels")
        self.transformer = load_transformer(
            transformers.AutoModelForSequenceClassification,
            encoder,
            serialization_dir,
            id2label=dict(labels),
            label2id={label: index for index, label in labels.items()},
            problem_type="single_label_classification",
        )
        if freeze_embeddings or frozen_layers:
            embeddings = getattr(self.transformer.base_model, "embeddings", self.transformer.get_input_embeddings())
            embeddings.requires_grad_(False)
        if frozen_layers:
            layers = next(module for module in self.transformer.modules() if isinstance(module, torch.nn.ModuleList))
            if frozen_layers > len(layers):
                raise InputError(f"{encoder} has {len(layers)} layers. Set frozen_layers to that or fewer.")
            layers[:frozen_layers].requires_grad_(False)

    def save(self, folder: Path) -> None:
        self.transformer.config.save_pretrained(str(folder / pretrained.ARCHIVED))

    def forward(self, tokens: TextFieldTensors) -> dict[str, torch.Tensor]:
        inputs = encoder_inputs(self.transformer, only(tokens))
        token_ids = inputs["input_ids"]
        # Packing needs the number of real tokens, for which a GPU would have to be waited for.
        if token_ids.device.type == "cpu" and fast_cpu.supports(self.transformer.config):
            type_ids = inputs.get("token_type_ids", torch.zeros_like(token_ids))
            return {"logits": fast_cpu.logits(self.transformer, token_ids, type_ids, only(tokens)["mask"])}
        return {"logits": self.transformer(**inputs).logits}
