"""Paired significance tests, over seeds and over rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np
from scipy import stats

from allennlp_kd.statistics.two_phases import SecondLook, first_gold, imputed_gold
from allennlp_kd.statistics.units import Units, resampled_rows, unit_numbers

LEVEL = 0.05
SAMPLES = 1000


def paired_t_test(ours: Sequence[float], theirs: Sequence[float]) -> Optional[float]:
    """Returns the two-sided p-value over seeds, or None with one seed, which has no spread to test against."""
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


def bootstrap(
    observed: float,
    of_sample: Callable[[np.ndarray], float],
    numbers: np.ndarray,
    samples: int = SAMPLES,
    seed: int = 0,
) -> Bootstrap:
    """Resamples whole units, whose `numbers` the rows have. `of_sample` gives the difference at some rows' positions.

    The two-sided p-value is how often a sample strays from the `observed` difference by as much as that is from zero.
    """
    generator = np.random.default_rng(seed)
    resampled = np.array([of_sample(resampled_rows(numbers, generator)) for _ in range(samples)])
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    p = (1 + np.sum(np.abs(resampled - observed) >= abs(observed) - 1e-12)) / (samples + 1)
    return Bootstrap(observed, low, high, float(p))


def _two_phase_pairs(look: SecondLook, gold: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns gold and predicted labels, in no order, whose confusion matrix is the two-phase estimate."""
    width = look.first.shape[1]
    last = np.bincount(gold * width + predicted, look.weights, width**2)
    first = np.bincount(first_gold(look, gold) * width + predicted, 1 - look.weights, width**2)
    return np.divmod(np.repeat(np.arange(width**2), np.round(last + first).clip(min=0).astype(int)), width)


def paired_bootstrap(
    score: Callable[[np.ndarray, np.ndarray], float],
    gold: np.ndarray,
    ours: Sequence[np.ndarray],
    theirs: Sequence[np.ndarray],
    samples: int = SAMPLES,
    seed: int = 0,
    units: Units = None,
    look: Optional[SecondLook] = None,
) -> Bootstrap:
    """Returns the difference in `score(gold, predicted)`, averaged over seeds, after any second `look`."""

    def difference(score_of: Callable[[np.ndarray], float]) -> float:
        return float(np.mean(list(map(score_of, ours))) - np.mean(list(map(score_of, theirs))))

    def on_all_rows(predicted: np.ndarray) -> float:
        return score(imputed_gold(look, gold, predicted, np.zeros(len(gold))) if look else gold, predicted)

    def of_sample(rows: np.ndarray) -> float:
        if look is None:
            return difference(lambda predicted: score(gold[rows], predicted[rows]))
        # Imputing each sample's labels would take time in the square of its rows.
        checks = look.of(rows)
        return difference(lambda predicted: score(*_two_phase_pairs(checks, gold[rows], predicted[rows])))

    return bootstrap(difference(on_all_rows), of_sample, unit_numbers(units, len(gold)), samples, seed)
