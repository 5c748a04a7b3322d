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
    return float(stats.ttest_rel(ours, theirs).pvalue)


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

    rows = np.arange(len(gold))
    found = stats.bootstrap([rows], difference, n_resamples=samples, batch=1, method="percentile", random_state=seed)
    observed = difference(rows)
    p = (1 + np.sum(np.abs(found.bootstrap_distribution - observed) >= abs(observed) - 1e-12)) / (samples + 1)
    return Bootstrap(observed, float(found.confidence_interval.low), float(found.confidence_interval.high), float(p))
