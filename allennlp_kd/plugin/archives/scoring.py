"""The one batch scorer: for validation, teachers, prediction and the API."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from allennlp.data import Batch, Instance

from allennlp_kd.plugin.models.calibrated import CalibratedModel
from allennlp_kd.plugin.models.hardware import autocast, kernels_for

PIECES_PER_BATCH = {"cpu": 2048, "mps": 8192, "cuda": 16384}
"""On a CPU, larger batches fall out of the cache and run slower."""


def length_of(instance: Instance) -> int:
    return max(instance["tokens"].get_padding_lengths().values())


def _on_gpu(value: Any, device: torch.device) -> Any:
    """A copy from pinned memory does not wait for the steps that the GPU still has queued."""
    if isinstance(value, dict):
        return {key: _on_gpu(item, device) for key, item in value.items()}
    if not isinstance(value, torch.Tensor):
        return value
    return value.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else value.to(device)


def tensors_of(instances: Sequence[Instance], device: torch.device) -> dict[str, Any]:
    tensors = Batch(instances).as_tensor_dict()
    return tensors if device.type == "cpu" else _on_gpu(tensors, device)


def batches_by_length(lengths: Sequence[int], pieces: int) -> list[list[int]]:
    """Positions of rows of similar length, at most `pieces` to a batch once padded."""
    batches: list[list[int]] = []
    for position in np.argsort(lengths, kind="stable").tolist():
        if not batches or (len(batches[-1]) + 1) * lengths[position] > pieces:
            batches.append([])
        batches[-1].append(position)
    return batches


def score(
    model: CalibratedModel, instances: Sequence[Instance], precision: str = "fp32", share: tuple[int, int] = (0, 1)
) -> np.ndarray:
    """Raw logits (rows, students, labels) of indexed instances, in their order, with dropout off.

    With `share` (i, n), only every n-th batch from the i-th on is scored, and the other rows are zero. So
    the workers' results add up to exactly what one process gets.
    """
    device = model.temperature.device
    # A student that runs a graph forms batches of its own.
    pieces = max(PIECES_PER_BATCH[device.type], *(getattr(part, "pieces_at_once", 0) for part in model.modules()))
    batches = batches_by_length([length_of(instance) for instance in instances], pieces)
    logits = torch.zeros(len(instances), len(model.named_students()), len(model.labels), device=device)
    was_training = model.training
    model.eval()
    with torch.no_grad(), kernels_for(precision), autocast(device, precision):
        for batch in batches[share[0] :: share[1]]:
            tensors = tensors_of([instances[position] for position in batch], device)
            logits[batch] = model.student_logits(tensors["tokens"], tensors["metadata"])
    model.train(was_training)
    return logits.cpu().numpy()
