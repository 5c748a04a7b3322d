"""Encoders as ONNX graphs, by tracing them."""

import inspect
import io
import warnings
from collections.abc import Callable
from typing import Any, Optional

import onnx
import torch

from allennlp_kd.delex.pretrained import quietly
from allennlp_kd.models import fast_cpu
from allennlp_kd.models.baselines.linear import MAX_TARGETS
from allennlp_kd.models.baselines.words import masked_mean
from allennlp_kd.models.pooled import PooledPair
from allennlp_kd.models.transformer import encoder_inputs

Tensors = dict[str, torch.Tensor]
INPUTS = {"token_ids": "input_ids", "mask": "attention_mask", "type_ids": "token_type_ids", "target": "target"}


class _Positions:
    """DeBERTa's relative positions, projected once for the longest input, and cut to a batch's length."""

    def __init__(self, encoder: Any, longest: int) -> None:
        distances = fast_cpu.Distances.of(encoder, torch.zeros(1, longest, 1))
        self.index, self.projected = distances.index, {}
        for attention in (layer.attention.self for layer in encoder.layer):
            for projection in (attention.key_proj, attention.query_proj):
                by_head = projection(distances.embeddings).unflatten(-1, (attention.num_attention_heads, -1))
                self.projected[projection] = by_head.permute(1, 2, 0).detach().contiguous()

    def scores(self, attention: Any, query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
        index = self.index[: query.size(2), : key.size(2)]
        low, high = index.min(), index.max()

        def against(content: torch.Tensor, projection: Any, index: torch.Tensor) -> torch.Tensor:
            products = content @ self.projected[projection][:, :, low : high + 1]
            return products.gather(3, (index - low).expand(content.size(0), content.size(1), -1, -1))

        return against(query, attention.key_proj, index) + against(key, attention.query_proj, index.t()).transpose(2, 3)


def _states(base: Any, tensors: Tensors, positions: Optional[_Positions], first_only: bool) -> torch.Tensor:
    """The last layer's states, in the few operations that ONNX Runtime is quickest at."""
    hidden = base.embeddings(input_ids=tensors["token_ids"], token_type_ids=tensors["type_ids"])
    padding = (tensors["mask"][:, None, None].float() - 1) * 1e9
    for layer in base.encoder.layer:
        attention, width = layer.attention.self, base.config.hidden_size
        heads = attention.num_attention_heads
        asking = hidden[:, :1] if first_only and layer is base.encoder.layer[-1] else hidden
        query, key, value = (
            getattr(attention, name + "_proj" * bool(positions))(own)
            .reshape(own.size(0), -1, heads, width // heads)
            .transpose(1, 2)
            for name, own in (("query", asking), ("key", hidden), ("value", hidden))
        )
        scores = query @ key.transpose(2, 3)
        scores = scores + positions.scores(attention, query, key) if positions else scores
        weights = (scores * (width // heads * (3 if positions else 1)) ** -0.5 + padding).softmax(-1)
        hidden = layer.attention.output((weights @ value).transpose(1, 2).reshape(asking.size(0), -1, width), asking)
        hidden = layer.output(layer.intermediate(hidden), hidden)
    return hidden


def _encoder(transformer: Any, longest: int, first_only: bool) -> Callable[[Tensors], torch.Tensor]:
    base = transformer.base_model
    if not fast_cpu.supports(transformer.config):
        return lambda tensors: transformer(**encoder_inputs(transformer, tensors))[0]
    positions = _Positions(base.encoder, longest) if transformer.config.model_type == "deberta-v2" else None
    if first_only:
        return lambda tensors: fast_cpu.head(transformer, _states(base, tensors, positions, True))
    return lambda tensors: _states(base, tensors, positions, False)


class _Traced(torch.nn.Module):
    def __init__(self, owner: torch.nn.Module, compute: Callable[[Tensors], torch.Tensor]) -> None:
        super().__init__()
        self.owner, self.compute = owner, compute

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.compute(dict(zip(INPUTS, inputs, strict=True)))


def _trace(owner: Any, compute: Callable[[Tensors], torch.Tensor], example: Tensors, output: str) -> onnx.ModelProto:
    owner.transformer.config._attn_implementation = "eager"
    inputs = *(example[key].long() for key in list(INPUTS)[:3]), torch.zeros(len(example["mask"]), dtype=torch.long)
    axes = {name: {0: "rows", 1: "pieces"} for name in INPUTS.values()} | {
        own: {0: "rows"} for own in ("target", output)
    }
    options = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    names = {"input_names": list(INPUTS.values()), "output_names": [output], "dynamic_axes": axes}
    # The tracer warns of every size that it records. The export is checked against the archive instead.
    with warnings.catch_warnings(), quietly(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Traced(owner, compute).eval(), inputs, graph := io.BytesIO(), opset_version=17, **names, **options
        )
    return onnx.load_from_string(graph.getvalue())


def classifier_graph(student: Any, example: Tensors, longest: int) -> onnx.ModelProto:
    """Gives `logits`. A pooled student with heads for its targets also takes `target`, which is -1 for a new one."""
    if not isinstance(student, PooledPair):
        return _trace(student, _encoder(student.transformer, longest, first_only=True), example, "logits")
    states, (names,) = _encoder(student.transformer, longest, first_only=False), student.stored()

    def logits(tensors: Tensors) -> torch.Tensor:
        mean = masked_mean(states(tensors), tensors["mask"].bool())
        if not names:
            return student.classifier(mean)
        own = (tensors["target"][:, None] == torch.arange(MAX_TARGETS)).float()
        heads = student.target_classifier(mean).reshape(-1, MAX_TARGETS, student.classifier.out_features)
        return student.classifier(mean) + (own[..., None] * heads).sum(1)

    return _trace(student, logits, example, "logits")


def vectors_graph(member: Any, example: Tensors, longest: int) -> onnx.ModelProto:
    """Gives `vectors`, the mean of the states."""
    states = _encoder(member.transformer, longest, first_only=False)
    return _trace(member, lambda tensors: masked_mean(states(tensors), tensors["mask"].bool()), example, "vectors")
