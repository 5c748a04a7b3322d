"""Which labels to check, and which rows to label next."""

import numpy as np
from scipy.special import entr


def doubt(probabilities: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """From 0 to 1: how unlikely a model that has not seen a row finds its label."""
    return 1 - probabilities[np.arange(len(gold)), gold]


def disagreement(members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The Jensen-Shannon divergence of the members' probabilities (members, rows, labels), for each row."""
    weights = weights / weights.sum()
    return entr(np.tensordot(weights, members, 1)).sum(axis=1) - weights @ entr(members).sum(axis=2)


def varied(worth: np.ndarray, likeness: np.ndarray, count: int) -> list[int]:
    """The rows of most `worth`, each discounted by its `likeness` (rows, rows) to the earlier ones."""
    nearest, chosen = np.zeros(len(worth)), list[int]()
    for _ in range(min(count, len(worth))):
        left = worth * (1 - nearest)
        left[chosen] = -np.inf
        chosen.append(int(left.argmax()))
        nearest = np.maximum(nearest, likeness[chosen[-1]])
    return chosen
