"""How much each member counts. Members' logits are (members, rows, labels), and each row's are out of fold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Optional

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from allennlp_kd.committee.folds import Fold
from allennlp_kd.runtime.scorer import centred, weighted_sum

SHRINKAGE = 2.0
"""How strongly the weights are drawn towards each other, and the biases towards 0. It counts less with more rows."""
RARITY = 0.5
"""A row counts as its label's inverse frequency to this power. At 0, a rare label would hardly ever be predicted."""


class Mix(NamedTuple):
    weights: np.ndarray
    biases: np.ndarray
    shares: np.ndarray
    """The weights of members whose logits were scaled to one spread, as shares of their sum."""

    def __call__(self, members: np.ndarray) -> np.ndarray:
        return weighted_sum(members, self.weights, self.biases)


def fit_mix(members: np.ndarray, gold: np.ndarray, shares: Optional[np.ndarray] = None) -> Mix:
    """The weights, none below 0, and a bias for each label that minimise the penalised log loss.

    Where there are `shares` of votes, the loss is against those.
    """
    count, _, labels = members.shape
    spreads = centred(members).std(axis=(1, 2)).clip(min=1e-6)
    scaled, truth = centred(members) / spreads[:, None, None], np.eye(labels)[gold] if shares is None else shares
    counts = np.bincount(gold)[gold] ** -RARITY
    counts /= counts.mean()

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = values[:count], values[count:]
        logs = log_softmax(np.tensordot(weights, scaled, 1) + biases, axis=1)
        errors, apart = counts[:, None] * (np.exp(logs) - truth), np.append(weights - weights.mean(), biases)
        gradient = np.append(np.tensordot(scaled, errors, 2) + weights, errors.sum(axis=0)) + 2 * SHRINKAGE * apart
        return -counts @ (logs * truth).sum(axis=1) + SHRINKAGE * apart @ apart + weights @ weights / 2, gradient

    start, bounds = np.append(np.full(count, 0.3), np.zeros(labels)), [(0, None)] * count + [(None, None)] * labels
    found = minimize(loss, start, jac=True, bounds=bounds).x
    return Mix(found[:count] / spreads, found[count:], found[:count] / max(found[:count].sum(), 1e-12))


def cross_fitted(
    members: np.ndarray,
    gold: np.ndarray,
    folds: Sequence[Fold],
    temperature_of: Callable[[np.ndarray, np.ndarray], float],
    shares: Optional[np.ndarray] = None,
) -> np.ndarray:
    """Calibrated logits for each row, from a mix and a temperature that were fitted without it."""
    logits = np.zeros(members.shape[1:])
    for train, held in folds:
        mix = fit_mix(members[:, train], gold[train], None if shares is None else shares[train])
        logits[held] = mix(members[:, held]) / temperature_of(mix(members[:, train]), gold[train])
    return logits
