"""The last and smallest student: a few layers of a sentence encoder, blended with an n-gram model."""

from collections.abc import Sequence

import numpy as np

from allennlp_kd.data.rows import Row
from allennlp_kd.fitting.components.pool import Pool
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.models.baselines.linear import Linear
from allennlp_kd.plugin.results.publishing import blend_with
from allennlp_kd.settings import Settings
from allennlp_kd.store.runs import Run

FEWEST_ROWS = 8000
"""On 4,000 unlabelled rows, a model of this size falls far behind its teacher."""
LAYERS = 4
LEARNING_RATE = 2e-4
VISITS = 48_000
"""It sees about this many rows in all, in two epochs or more."""
NGRAM_WEIGHT = 0.5


def is_taught(settings: Settings, pool: Pool) -> bool:
    """Says whether the students after the first are small ones."""
    return bool(settings.small_encoder) and len(pool.taught) >= FEWEST_ROWS


def request_of(request: Request, rows: int) -> Request:
    """Returns the request of a small student that learns from so many `rows`."""
    return request.vary(
        encoder=request.settings.small_encoder,
        student={"type": "pooled_pair", "layers": LAYERS, "dropout": False},
        frozen_layers=0,
        learning_rate=LEARNING_RATE,
        epochs=max(round(VISITS / rows), 2),
        batch_size=32,
        validations_per_epoch=1,
    )


def with_ngrams(encoder: Classifier, rows: Sequence[Row], teacher_run: Run) -> Classifier:
    """Returns the trained `encoder` in a blend with an n-gram model that learns from the same teacher and rows."""
    with np.load(teacher_run.answers_file) as answers:
        logits = answers["train"]
    ngrams = Linear(encoder.model.vocab)
    ngrams.distil(rows, logits)
    # Both parts have learnt the teacher's raw logits, which its temperature calibrates.
    temperature = teacher_run.result().temperature
    return blend_with(encoder, ngrams, NGRAM_WEIGHT, [temperature, temperature])
