"""The same arithmetic as Hugging Face's forward pass, with less of it. The weights stay the encoder's own."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

FAST_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")

POSITION_STEP, TOKEN_STEP = 8, 128
"""oneDNN, which does bf16, compiles and keeps a kernel for every shape. Rounding up to these leaves few shapes."""


class Dropout(torch.nn.Dropout):
    """On a CPU, draws 16 random bits for each value, in bulk. torch draws a double each, one by one."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training or values.device.type != "cpu" or not 0 < self.p < 1:
            return super().forward(values)
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        bits = generator.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
        dropped = round(self.p * 2**16)
        factors = np.multiply(bits >= dropped, np.float32(2**16 / (2**16 - dropped)), dtype=np.float32)
        return values * torch.from_numpy(factors).view(values.shape).to(values.dtype)


def use_fast_dropout(model: torch.nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is torch.nn.Dropout:
                setattr(parent, name, Dropout(child.p))


def supports(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type in FAST_MODEL_TYPES and absolute and not getattr(config, "is_decoder", False)


def _attend(
    attention: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor:
    """Takes and returns (rows, positions, hidden)."""
    query, key, value = (
        x.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2) for x in (query, key, value)
    )
    if attention.training or query.dtype == torch.bfloat16 or not hasattr(functional, "scaled_dot_product_attention"):
        # On a CPU the fused kernel has no dropout, and is the slower of the two in bf16.
        scores = (query * query.size(-1) ** -0.5) @ key.transpose(-1, -2)
        scores += torch.zeros_like(mask, dtype=scores.dtype).masked_fill(~mask, -torch.inf)[:, None, None]
        context = attention.dropout(scores.softmax(-1)) @ value
    else:
        context = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
    return context.transpose(1, 2).flatten(2)


def logits(classifier: Any, token_ids: torch.Tensor, type_ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """A sequence classifier's logits, without the work that cannot change them.

    Linear layers see only real tokens, packed into one matrix; only attention sees padding. The last layer
    works out the first token alone, as the head reads no other.
    """
    base = classifier.base_model
    embedded, lengths = base.embeddings(input_ids=token_ids, token_type_ids=type_ids), mask.sum(1)
    count = int(lengths.sum())
    if torch.backends.mkldnn.enabled:
        spare = -mask.size(1) % POSITION_STEP
        embedded, mask = functional.pad(embedded, (0, 0, 0, spare)), functional.pad(mask, (0, spare))
        count += -count % TOKEN_STEP
    # The real tokens in their order, and then padding up to the count.
    real = (~mask).flatten().byte().sort(stable=True).indices[:count]

    def padded(packed: torch.Tensor) -> torch.Tensor:
        return packed.new_zeros(mask.numel(), packed.size(1)).index_copy_(0, real, packed).view(*mask.shape, -1)

    def packed(padded: torch.Tensor) -> torch.Tensor:
        return padded.flatten(0, 1).index_select(0, real)

    hidden = packed(embedded)
    for layer in base.encoder.layer:
        attention = layer.attention.self
        key, value = padded(attention.key(hidden)), padded(attention.value(hidden))
        if layer is base.encoder.layer[-1]:
            hidden = hidden.index_select(0, lengths.cumsum(0) - lengths)
            context = _attend(attention, attention.query(hidden)[:, None], key, value, mask)[:, 0]
        else:
            context = packed(_attend(attention, padded(attention.query(hidden)), key, value, mask))
        hidden = layer.attention.output(context, hidden)
        hidden = layer.output(layer.intermediate(hidden), hidden)
    if classifier.config.model_type == "bert":
        return classifier.classifier(classifier.dropout(base.pooler(hidden[:, None])))
    return classifier.classifier(hidden[:, None])
