"""The n-gram model's scores on a run's rows, as the yardstick in its report."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from allennlp_kd.data.designs import for_scoring
from allennlp_kd.data.rows import Row
from allennlp_kd.model.scorer import gold_of
from allennlp_kd.plugin.archives.calibrate import temperature_for
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run


def write_baseline(
    run: Run, data: Data, validation_logits: np.ndarray, logits_of: Callable[[Sequence[Row]], np.ndarray]
) -> None:
    """Writes `linear.json`, from the model's logits for the validation rows and its way to score the others."""
    labels = data.task.labels
    temperature = temperature_for(data.parts["validation"], validation_logits, labels)
    stored: dict[str, Any] = {"format": runs.FORMAT, "predicted": {}}
    for name, rows in data.parts.items():
        if name != "train":
            logits = validation_logits if name == "validation" else logits_of(rows)
            positions, scored = for_scoring(rows)
            targets = [row.group for row in scored]
            stored[name] = data.task.scores(logits[positions], gold_of(scored, labels), targets, temperature)
            stored["predicted"][name] = logits.argmax(axis=1).tolist()
    storage.write_json(run.baseline_file, stored)
