"""Each label's share of a group of rows, from a model's probabilities and a random sample of labels."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Optional

import numpy as np
import scipy

OWN, POOLED = "ppi", "pooled"
FEWEST_LABELS = 20
"""A group with fewer labelled rows than this borrows from the others."""
PRIOR_ROWS = 4
"""A group's variance is drawn towards that of all groups with the weight of this many rows."""
LIKENESS = 2
"""Before any evidence, a group is taken to be as like its target's other groups as a sample of this many rows is."""
DRIFT, DRIFT_BETWEEN_TARGETS = 1 / 200, 1.0
"""Between groups, a label's mean probabilities are taken to vary by this share of their variance between rows.
A model errs differently on each target."""
PLAINLY = 4.5
"""In standard errors: by how much the labelled rows must differ from the corpus to be plainly no random sample."""


class Sample(NamedTuple):
    """Labelled rows that the model has not trained on. Both are (rows, labels)."""

    probabilities: np.ndarray
    truth: np.ndarray
    """1 for a row's label, or the shares of its votes."""

    def of(self, rows: np.ndarray) -> "Sample":
        return Sample(self.probabilities[rows], self.truth[rows])


class Group(NamedTuple):
    probabilities: np.ndarray
    """Of its rows in the corpus, or of a random sample of them."""
    size: int
    """How many rows it has there."""
    own: Sample
    target: str = ""


class Estimate(NamedTuple):
    """One value for each label. `low` and `high` are the 95% interval."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray
    method: str


def _squares(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ((first - first.mean(axis=0)) * (second - second.mean(axis=0))).sum(axis=0)


def power(groups: Iterable[Group]) -> float:
    """How far to trust the model, from 0 to 1 (Angelopoulos et al. 2023, PPI++).

    It is one number for all labels, so that shares add up to 1, and for all groups, since each has few labels.
    """
    gain, cost = 0.0, 1e-12
    for corpus, _, (probabilities, truth), _ in groups:
        gain += _squares(probabilities, truth).sum()
        both = np.concatenate([corpus, probabilities])
        cost += len(truth) * (1 + len(truth) / len(corpus)) * both.var(axis=0, ddof=1).sum()
    return float(np.clip(gain / cost, 0, 1))


def _as_shares(values: np.ndarray) -> np.ndarray:
    return values.clip(min=0) / values.clip(min=0).sum()


def _estimate(share: np.ndarray, rows: np.ndarray, method: str) -> Estimate:
    """With the interval of a share that was counted in so many rows: midway between Jeffreys's and the exact one."""
    low = scipy.special.betaincinv(share * rows + 0.25, (1 - share) * rows + 0.75, 0.025)
    high = scipy.special.betaincinv(share * rows + 0.75, (1 - share) * rows + 0.25, 0.975)
    return Estimate(share, np.minimum(low, share), np.maximum(high, share), method)


def prediction_powered(groups: Mapping[Any, Group]) -> dict[Any, Estimate]:
    trust, found = power(groups.values()), {}
    samples = {key: group.own for key, group in groups.items()}
    errors = {key: own.truth - trust * own.probabilities for key, own in samples.items()}
    left = {key: _squares(own, own) for key, own in errors.items()}
    counted = {key: len(own.truth) * own.truth.mean(0) * (1 - own.truth.mean(0)) for key, own in samples.items()}
    usual = (sum(left.values()) + 1) / (sum(counted.values()) + 1)
    for key, (corpus, _, own, _) in groups.items():
        count, share = len(own.truth), _as_shares(trust * corpus.mean(axis=0) + errors[key].mean(axis=0))
        # The variance, as a multiple of that of the labels alone. A label that the sample hardly has shows little.
        ratio = (left[key] + usual * PRIOR_ROWS) / (counted[key] + PRIOR_ROWS)
        ratio += trust**2 * corpus.var(axis=0) * count / len(corpus) / np.maximum(share * (1 - share), 1 / count)
        found[key] = _estimate(share, (count - 1) / ratio, OWN)
    return found


class _Pool:
    """Groups that borrow from each other. Each one's mean probabilities are a mixture of every label's own."""

    def __init__(self, groups: Sequence[Group], known: Sample, drift: float = DRIFT) -> None:
        self.drift = drift
        self.counts, sizes = known.truth.sum(axis=0), [group.size for group in groups]
        self.mean = np.average([group.probabilities.mean(axis=0) for group in groups], 0, sizes)
        trust = power([Group(np.concatenate([group.probabilities for group in groups]), sum(sizes), known)])
        share = _as_shares(known.truth.mean(axis=0) + trust * (self.mean - known.probabilities.mean(axis=0)))
        self.share = _as_shares(share * len(known.truth) + 0.5)
        sums = known.truth.T @ known.probabilities + known.probabilities.mean(axis=0)
        self.by_label = sums / (self.counts[:, None] + 1)
        self.within = np.cov((known.probabilities - known.truth @ self.by_label).T) + 1e-4 * np.eye(len(share))

    def estimate(self, group: Group) -> Estimate:
        """The group's few labels, updated by how its mean probabilities differ from the pool's: a Kalman step."""
        corpus, by_label = group.probabilities, self.by_label
        seen = group.own.truth.sum(axis=0) + LIKENESS * self.share
        start = share = _as_shares(seen)
        middle = _as_shares(seen + 0.5)
        before = (np.diag(middle) - np.outer(middle, middle)) / seen.sum()
        surprise = corpus.mean(axis=0) - self.mean - (start - self.share) @ by_label
        for _ in range(2):
            noise = self.within * (1 / len(corpus) + (share - self.share) ** 2 @ (1 / (self.counts + 1)) + self.drift)
            gain = np.linalg.solve(by_label.T @ before @ by_label + noise, by_label.T @ before).T
            share = _as_shares(start + gain @ surprise)
        left = np.diag(before - gain @ by_label.T @ before) / np.diag(before)
        found = _estimate(share, 1 / (left / seen.sum() + 1 / self.counts.sum() + 1 / group.size), POOLED)
        # A small group's share can only be one of a few fractions.
        low, high = np.floor(found.low * group.size), np.ceil(found.high * group.size)
        return found._replace(low=low / group.size, high=high / group.size)


def estimate(groups: Mapping[Any, Group], sample: Sample, targets: np.ndarray) -> dict[Any, Estimate]:
    """Prediction-powered where a group has labels enough, which holds however bad the model is.

    The others are pooled: within their target if that has labels enough. `targets` are those of the whole `sample`.
    """
    found = prediction_powered({key: own for key, own in groups.items() if len(own.own.truth) >= FEWEST_LABELS})

    @functools.cache
    def pool(target: Optional[str]) -> _Pool:
        if target is None:
            return _Pool(list(groups.values()), sample, DRIFT_BETWEEN_TARGETS)
        if np.count_nonzero(targets == target) < FEWEST_LABELS:
            return pool(None)
        return _Pool([group for group in groups.values() if group.target == target], sample.of(targets == target))

    return {key: found.get(key) or pool(own.target).estimate(own) for key, own in groups.items()}


def difference(first: Estimate, second: Estimate) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first's shares less the second's, and the 95% interval that theirs give (Newcombe 1998)."""
    gap = first.share - second.share
    below = np.hypot(first.share - first.low, second.high - second.share)
    above = np.hypot(first.high - first.share, second.share - second.low)
    return gap, gap - below, gap + above


def unlike(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether some measure, a column of each group's (corpus, sample), plainly has another mean in the samples."""
    gap, variance = np.zeros(1), np.full(1, 1e-9)
    for corpus, sample in (pair for pair in pairs if len(pair[1])):
        gap = gap + (sample - corpus.mean(axis=0)).sum(axis=0)
        variance = variance + len(sample) * (1 + len(sample) / len(corpus)) * np.concatenate([corpus, sample]).var(0)
    return bool((np.abs(gap) > PLAINLY * np.sqrt(variance)).any())
