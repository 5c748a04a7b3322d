"""When the mix of labels changes and each label's texts do not. `probabilities` are (rows, labels), calibrated."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

SUM_WEIGHT = 1000.0
"""How much the least-squares fit cares that shares add up to 1."""


def under_priors(probabilities: np.ndarray, trained: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Bayes' rule: the probabilities of a model trained under the priors `trained`, where `priors` hold."""
    weighted = np.maximum(probabilities, 1e-300) * (priors / trained)
    return weighted / weighted.sum(axis=1, keepdims=True)


def estimate_priors(probabilities: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """The priors under which the rows are likeliest, by EM (Saerens et al. 2002)."""
    priors = trained
    for _ in range(1000):
        priors, earlier = under_priors(probabilities, trained, priors).mean(axis=0), priors
        if np.abs(priors - earlier).max() < 1e-7:
            break
    return priors


@dataclass(frozen=True)
class Shares:
    """One value for each label. `low` and `high` are the 95% interval of `corrected`."""

    counted: np.ndarray
    corrected: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _unmix(mean: np.ndarray, mean_by_label: np.ndarray) -> np.ndarray:
    ones = np.full((1, len(mean)), SUM_WEIGHT)
    found = nnls(np.vstack([mean_by_label.T, ones]), np.append(mean, SUM_WEIGHT))[0]
    return found / found.sum()


def _plausible_means(rows: np.ndarray, spread: np.ndarray, samples: int, generator: np.random.Generator) -> np.ndarray:
    """Draws from the sampling distribution of the rows' mean. One row has no spread of its own."""
    covariance = np.cov((rows if len(rows) > 1 else spread).T) / len(rows)
    return generator.multivariate_normal(rows.mean(axis=0), covariance, samples, check_valid="ignore")


def shares(probabilities: np.ndarray, known: np.ndarray, gold: np.ndarray, samples: int = 1000) -> Shares:
    """Each label's share of the rows, corrected for the errors that the model makes on the `known` rows.

    The rows' mean probabilities are a mixture of each label's own, weighted by the shares (Bella et al. 2010).
    The interval covers the sampling error of both sets of rows. `gold` must have every label.
    """
    generator, labels = np.random.default_rng(0), probabilities.shape[1]
    by_label = [known[gold == label] for label in range(labels)]
    means = _plausible_means(probabilities, known, samples, generator)
    means_by_label = np.stack([_plausible_means(rows, known, samples, generator) for rows in by_label], axis=1)
    low, high = np.percentile([_unmix(*draw) for draw in zip(means, means_by_label, strict=True)], [2.5, 97.5], axis=0)
    corrected = _unmix(probabilities.mean(axis=0), np.stack([rows.mean(axis=0) for rows in by_label]))
    counted = np.bincount(probabilities.argmax(axis=1), minlength=labels) / len(probabilities)
    return Shares(counted, corrected, np.minimum(low, corrected), np.maximum(high, corrected))
