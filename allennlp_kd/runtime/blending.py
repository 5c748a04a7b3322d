"""How an encoder's logits and the linear model's become one."""

from collections.abc import Sequence
from typing import Optional

import numpy as np
import scipy

from allennlp_kd.metrics.calibration import mixture_logits


def blend_of(
    logits: Sequence[np.ndarray], weights: Sequence[float], temperatures: Sequence[float], spared: Optional[int]
) -> np.ndarray:
    """The logits of the weighted mean of the two parts' calibrated probabilities.

    With a `spared` label, the second part's weighted logits are added to the first's instead. They only move
    probability among the other labels.
    """
    if spared is None:
        calibrated = [own / temperature for own, temperature in zip(logits, temperatures, strict=True)]
        return mixture_logits(calibrated, weights)
    blended, others = logits[0].copy(), np.arange(logits[0].shape[1]) != spared
    shares = scipy.special.log_softmax((logits[0] + weights[1] * logits[1])[:, others], axis=1)
    blended[:, others] = shares + scipy.special.logsumexp(logits[0][:, others], axis=1, keepdims=True)
    return blended
