"""Setting aside the rows that a model is least sure of. `confidence` and `correct` are (rows,)."""

from typing import Optional

import numpy as np
import scipy
from numpy.typing import ArrayLike

CANDIDATES = 20
RISK = 0.05


def accuracy_by_coverage(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of rows kept, most confident first, and the accuracy on them."""
    kept = np.arange(1, len(correct) + 1)
    return kept / len(correct), np.cumsum(correct[np.argsort(-confidence, kind="stable")]) / kept


def accuracy_bound(right: int, rows: int, risk: float) -> float:
    """The Clopper-Pearson lower bound: the true accuracy is below it with probability at most `risk`."""
    return float(scipy.stats.beta.ppf(risk, right, rows - right + 1)) if right else 0.0


def threshold_for(wanted_accuracy: float, confidence: np.ndarray, correct: np.ndarray) -> Optional[float]:
    """The lowest confidence from which on accuracy is as wanted, with 95% certainty. None if there is none.

    The candidates keep 100%, 95%, ... 5% of the rows, and share the risk equally (Bonferroni).
    """
    for threshold in np.sort(confidence)[np.arange(CANDIDATES) * len(confidence) // CANDIDATES]:
        kept = confidence >= threshold
        if accuracy_bound(int(correct[kept].sum()), int(kept.sum()), RISK / CANDIDATES) >= wanted_accuracy:
            return float(threshold)
    return None


def passing_threshold(probabilities: ArrayLike, share: float) -> float:
    """The confidence below which that share of these rows lie. None is below that of 0, and all below that of 1."""
    return float(np.quantile(np.max(probabilities, axis=1), share)) if 0 < share < 1 else 2 * share
