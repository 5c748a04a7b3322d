"""When the mix of labels changes and each label's texts do not. `probabilities` are (rows, labels), calibrated."""

from dataclasses import dataclass

import numpy as np
import scipy

SUM_WEIGHT = 1000.0
"""How much the least-squares fit cares that shares add up to 1."""
FEWEST_KNOWN = 10
"""With fewer known rows of some label, the model's errors on that label are not known well enough."""
WIDEST = 0.5
"""A correction that is more uncertain than this says nothing."""


def under_priors(probabilities: np.ndarray, trained: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Bayes' rule: the probabilities of a model trained under the priors `trained`, where `priors` hold."""
    weighted = np.maximum(probabilities, 1e-300) * (priors / trained)
    return weighted / weighted.sum(axis=1, keepdims=True)


def reflected_priors(probabilities: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """The priors that a model's probabilities reflect, whatever its training rows and class weights were.

    They are those from which Bayes' rule leads to the labelled rows' own mix of labels.
    """
    mix = np.bincount(gold, minlength=probabilities.shape[1]).clip(min=0.5)
    priors = mix = mix / mix.sum()
    for _ in range(1000):
        excess = under_priors(probabilities, priors, mix).mean(axis=0) / mix
        priors = priors * excess / (priors @ excess)
        if np.abs(excess - 1).max() < 1e-7:
            break
    return priors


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
    supported: bool = True
    """If false, the known rows cannot support a correction: `corrected` is `counted`, and the interval 0 to 1."""


def _unmix(mean: np.ndarray, mean_by_label: np.ndarray) -> np.ndarray:
    ones = np.full((1, len(mean)), SUM_WEIGHT)
    found = scipy.optimize.nnls(np.vstack([mean_by_label.T, ones]), np.append(mean, SUM_WEIGHT))[0]
    return found / found.sum()


def _plausible_means(rows: np.ndarray, spread: np.ndarray, samples: int, generator: np.random.Generator) -> np.ndarray:
    """Draws from the sampling distribution of the rows' mean. A few rows do not show their own spread."""
    covariance = np.cov((rows if len(rows) >= FEWEST_KNOWN else spread).T) / len(rows)
    return generator.multivariate_normal(rows.mean(axis=0), covariance, samples, check_valid="ignore")


def shares(probabilities: np.ndarray, known: np.ndarray, gold: np.ndarray, samples: int = 1000) -> Shares:
    """Each label's share of the rows, corrected for the errors that the model makes on the `known` rows.

    The rows' mean probabilities are a mixture of each label's own, weighted by the shares (Bella et al. 2010).
    The interval covers the sampling error of both sets of rows.
    """
    generator, labels = np.random.default_rng(0), probabilities.shape[1]
    counted = np.bincount(probabilities.argmax(axis=1), minlength=labels) / len(probabilities)
    uncorrected = Shares(counted, counted, np.zeros(labels), np.ones(labels), supported=False)
    by_label = [known[gold == label] for label in range(labels)]
    if min(map(len, by_label)) < FEWEST_KNOWN:
        return uncorrected
    means = _plausible_means(probabilities, known, samples, generator)
    means_by_label = np.stack([_plausible_means(rows, known, samples, generator) for rows in by_label], axis=1)
    # Held between 0 and 1, wild solutions pile up on an edge and look certain. Left free, they show their spread.
    free = np.einsum("sj,sjk->sk", means, np.linalg.pinv(means_by_label))
    width = np.ptp(np.percentile(free, [2.5, 97.5], axis=0), axis=0)
    if width.max() > WIDEST or np.linalg.matrix_rank(means_by_label[0], tol=1e-3) < labels:
        return uncorrected
    low, high = np.percentile([_unmix(*draw) for draw in zip(means, means_by_label, strict=True)], [2.5, 97.5], axis=0)
    corrected = _unmix(probabilities.mean(axis=0), np.stack([rows.mean(axis=0) for rows in by_label]))
    return Shares(
        counted,
        corrected,
        np.minimum(low, corrected).clip(max=1 - width / 2),
        np.maximum(high, corrected).clip(min=width / 2),
    )
