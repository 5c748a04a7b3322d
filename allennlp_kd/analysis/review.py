"""Which labels to check."""

import numpy as np


def doubt(probabilities: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """From 0 to 1: how unlikely a model that has not seen a row finds its label."""
    return 1 - probabilities[np.arange(len(gold)), gold]
