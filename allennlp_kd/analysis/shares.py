"""Each label's share of a group of rows, from a model's probabilities and a random sample of labels."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

OWN, POOLED = "ppi", "pooled"
FEWEST_LABELS = 20
"""A group with fewer labelled rows than this borrows from the others."""
FEWEST_OF_EACH = 5
"""It borrows from rows of its own target if they have this many of every label, and otherwise from all."""
PRIOR_ROWS = 4
"""A group's variance is drawn towards that of all groups with the weight of this many rows."""
DRIFT = 1 / 40
"""Between groups, a label's mean probabilities are taken to vary by this share of their variance between rows."""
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
    """Of all its rows in the corpus."""
    own: Sample
    related: Sample
    """The labelled rows of its target, in any group."""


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
    for corpus, (probabilities, truth), _ in groups:
        gain += _squares(probabilities, truth).sum()
        both = np.concatenate([corpus, probabilities])
        cost += len(truth) * (1 + len(truth) / len(corpus)) * both.var(axis=0, ddof=1).sum()
    return float(np.clip(gain / cost, 0, 1))


def _as_shares(values: np.ndarray) -> np.ndarray:
    return values.clip(min=0) / values.clip(min=0).sum()


def _estimate(share: np.ndarray, rows: np.ndarray, method: str) -> Estimate:
    """With the interval of a share that was counted in so many rows: midway between Jeffreys's and the exact one."""
    low = special.betaincinv(share * rows + 0.25, (1 - share) * rows + 0.75, 0.025)
    high = special.betaincinv(share * rows + 0.75, (1 - share) * rows + 0.25, 0.975)
    return Estimate(share, np.minimum(low, share), np.maximum(high, share), method)


def _prediction_powered(groups: Mapping[Any, Group]) -> dict[Any, Estimate]:
    trust, found = power(groups.values()), {}
    errors = {key: own.truth - trust * own.probabilities for key, (_, own, _) in groups.items()}
    left = {key: _squares(own, own) for key, own in errors.items()}
    counted = {key: len(own.truth) * own.truth.mean(0) * (1 - own.truth.mean(0)) for key, (_, own, _) in groups.items()}
    usual = (sum(left.values()) + 1) / (sum(counted.values()) + 1)
    for key, (corpus, own, _) in groups.items():
        count, share = len(own.truth), _as_shares(trust * corpus.mean(axis=0) + errors[key].mean(axis=0))
        # The variance, as a multiple of that of the labels alone. A label that the sample hardly has shows little.
        ratio = (left[key] + usual * PRIOR_ROWS) / (counted[key] + PRIOR_ROWS)
        ratio += trust**2 * corpus.var(axis=0) * count / len(corpus) / np.maximum(share * (1 - share), 1 / count)
        found[key] = _estimate(share, (count - 1) / ratio, OWN)
    return found


def _pooled(group: Group, everything: Sample) -> Estimate:
    """The group's few labels, updated by what its mean probabilities say: they are a mixture of each label's own."""
    corpus, own, related = group
    known = related if related.truth.sum(axis=0).min() >= FEWEST_OF_EACH else everything
    counts, labels = known.truth.sum(axis=0), corpus.shape[1]
    means = (known.truth.T @ known.probabilities + known.probabilities.mean(axis=0)) / (counts[:, None] + 1)
    within = np.cov((known.probabilities - known.truth @ means).T) + 1e-4 * np.eye(labels)
    seen = own.truth.sum(axis=0) + (counts + 1) / (counts + 1).sum()
    start = share = seen / seen.sum()
    middle = (seen + 0.5) / (seen + 0.5).sum()
    before = (np.diag(middle) - np.outer(middle, middle)) / seen.sum()
    for _ in range(2):
        noise = within * (1 / len(corpus) + share**2 @ (1 / counts.clip(min=0.5)) + DRIFT)
        gain = np.linalg.solve(means.T @ before @ means + noise, means.T @ before).T
        share = _as_shares(start + gain @ (corpus.mean(axis=0) - start @ means))
    after = np.diag(before - gain @ means.T @ before)
    rows = np.maximum(share * (1 - share), 0.1) / after
    return _estimate(share, np.minimum(rows, seen.sum() * np.diag(before) / after), POOLED)


def estimate(groups: Mapping[Any, Group], everything: Sample) -> dict[Any, Estimate]:
    """Prediction-powered where a group has labels enough, which holds however bad the model is, and else pooled."""
    found = _prediction_powered({key: own for key, own in groups.items() if len(own.own.truth) >= FEWEST_LABELS})
    return {key: found.get(key) or _pooled(own, everything) for key, own in groups.items()}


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
