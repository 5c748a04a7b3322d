"""The forward pass of BERT's family, with no wait for the GPU.

Hugging Face's reads back whether a batch has any padding, so Python can't queue a step while the last one runs.
"""

from typing import Any

import torch
from torch.nn import functional

from allennlp_kd.models import fast_cpu


def supports(config: Any) -> bool:
    has_fused_attention = hasattr(functional, "scaled_dot_product_attention")
    return has_fused_attention and config.model_type in fast_cpu.FAST_MODEL_TYPES and fast_cpu.supports(config)


def states(base: Any, token_ids: torch.Tensor, type_ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Returns an encoder's last states, as (rows, positions, hidden)."""
    hidden = base.embeddings(input_ids=token_ids, token_type_ids=type_ids)
    visible = mask[:, None, None]
    for layer in base.encoder.layer:
        attention = layer.attention.self
        query, key, value = (
            projection(hidden).unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
            for projection in (attention.query, attention.key, attention.value)
        )
        dropout = attention.dropout.p if attention.training else 0.0
        context = functional.scaled_dot_product_attention(query, key, value, visible, dropout)
        hidden = layer.attention.output(context.transpose(1, 2).flatten(2), hidden)
        hidden = layer.output(layer.intermediate(hidden), hidden)
    return hidden
