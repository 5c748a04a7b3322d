"""Is one system better than another beyond noise?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np
from scipy import stats

LEVEL = 0.05
SAMPLES = 1000


def paired_t_test(ours: Sequence[float], theirs: Sequence[float]) -> Optional[float]:
    """The two-sided p-value over seeds. None with one seed, which has no spread to test against."""
    differences = np.subtract(ours, theirs)
    if len(differences) < 2:
        return None
    if not differences.std():
        return float(not differences.any())
    t = differences.mean() / (differences.std(ddof=1) / np.sqrt(len(differences)))
    return float(2 * stats.t.sf(abs(t), len(differences) - 1))


@dataclass(frozen=True)
class Bootstrap:
    difference: float
    low: float
    high: float
    p: float


def paired_bootstrap(
    score: Callable[[np.ndarray, np.ndarray], float],
    gold: np.ndarray,
    ours: Sequence[np.ndarray],
    theirs: Sequence[np.ndarray],
    samples: int = SAMPLES,
    seed: int = 0,
) -> Bootstrap:
    """The difference in `score(gold, predicted)`, averaged over seeds, with both systems on the same resampled rows.

    The two-sided p-value is how often a sample strays from the difference by as much as that is from zero.
    """

    def difference(rows: np.ndarray) -> float:
        means = [np.mean([score(gold[rows], predicted[rows]) for predicted in system]) for system in (ours, theirs)]
        return float(means[0] - means[1])

    generator = np.random.default_rng(seed)
    observed = difference(np.arange(len(gold)))
    resampled = np.array([difference(generator.integers(len(gold), size=len(gold))) for _ in range(samples)])
    low, high = np.percentile(resampled, [2.5, 97.5])
    p = (1 + np.sum(np.abs(resampled - observed) >= abs(observed) - 1e-12)) / (samples + 1)
    return Bootstrap(observed, float(low), float(high), float(p))
