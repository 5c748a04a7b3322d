"""The families of regression models: each row's loss, and its derivatives by the row's linear predictors."""

from typing import NamedTuple

import numpy as np
from scipy import special


class Derivatives(NamedTuple):
    """Each row's negative log-likelihood, with its derivatives."""

    loss: np.ndarray
    residuals: np.ndarray
    """The negative gradient, as (rows, linear predictors)."""
    curvature: np.ndarray
    """The second derivatives, as (rows, linear predictors, linear predictors)."""


class Family:
    """
    A likelihood. It is linear in the outcomes, so a predicted outcome is given by its expected value.

    Outcomes are (rows, 1), or for a categorical family the probability of each level, as (rows, levels).
    """

    name: str
    adjective: str
    """What a paper calls the regression."""
    unit: str
    """What the coefficients measure."""
    is_categorical = False

    def link(self, means: np.ndarray) -> np.ndarray:
        """Returns the linear predictors at which the outcomes have these means."""
        raise NotImplementedError

    def derivatives(self, linear: np.ndarray, outcomes: np.ndarray) -> Derivatives:
        """Returns the loss and its derivatives at the linear predictors, which are (rows, linear predictors)."""
        raise NotImplementedError

    def loadings(self, columns: int, width: int) -> np.ndarray:
        """Returns the map from the coefficients to each column's slope in each of `width` linear predictors in turn."""
        return np.eye(width * columns)


class LeastSquares(Family):
    """Least squares."""

    name = adjective = "linear"
    unit = "units of the outcome"

    def link(self, means: np.ndarray) -> np.ndarray:
        return means

    def derivatives(self, linear: np.ndarray, outcomes: np.ndarray) -> Derivatives:
        residuals = outcomes - linear
        return Derivatives(residuals[:, 0] ** 2 / 2, residuals, np.ones((len(linear), 1, 1)))


class Logit(Family):
    """Logistic regression."""

    name = "logit"
    adjective = "logistic"
    unit = "log odds"

    def link(self, means: np.ndarray) -> np.ndarray:
        return special.logit(means)

    def derivatives(self, linear: np.ndarray, outcomes: np.ndarray) -> Derivatives:
        means = special.expit(linear)
        loss = np.logaddexp(0, linear) - outcomes * linear
        return Derivatives(loss[:, 0], outcomes - means, (means * (1 - means))[:, :, None])


class Poisson(Family):
    """A log-linear model of counts. With robust standard errors, the counts may be overdispersed."""

    name = "poisson"
    adjective = "Poisson"
    unit = "log rate ratios"

    def link(self, means: np.ndarray) -> np.ndarray:
        return np.log(means)

    def derivatives(self, linear: np.ndarray, outcomes: np.ndarray) -> Derivatives:
        means = np.exp(linear)
        return Derivatives((means - outcomes * linear)[:, 0], outcomes - means, means[:, :, None])


class Multinomial(Family):
    """Multinomial logistic regression: the log odds of each level against the first."""

    name = "multinomial"
    adjective = "multinomial logistic"
    unit = "log odds"
    is_categorical = True

    def link(self, means: np.ndarray) -> np.ndarray:
        return np.log(means[1:] / means[0])

    def derivatives(self, linear: np.ndarray, outcomes: np.ndarray) -> Derivatives:
        logarithms = special.log_softmax(np.column_stack([np.zeros(len(linear)), linear]), axis=1)
        means = np.exp(logarithms[:, 1:])
        curvature = means[:, :, None] * (np.eye(means.shape[1]) - means[:, None, :])
        return Derivatives(-(outcomes * logarithms).sum(axis=1), outcomes[:, 1:] - means, curvature)


class Ordered(Family):
    """
    Proportional odds (McCullagh 1980): the log odds of level k or lower are `cutpoint[k] - predictors @ slopes`.

    The first column must be the intercept. The coefficients are the other columns' slopes, and then the cutpoints.
    """

    name = "ordered"
    adjective = "ordered logistic"
    unit = "log odds"
    is_categorical = True

    def link(self, means: np.ndarray) -> np.ndarray:
        return special.logit(np.cumsum(means)[:-1])

    def derivatives(self, linear: np.ndarray, outcomes: np.ndarray) -> Derivatives:
        # Between the cutpoints a and b, a level's probability is expit(b) * expit(-a) * (1 - exp(a - b)). Unlike the
        # difference of two cumulative probabilities, that product stays exact far from the cutpoints.
        below, above, between = outcomes[:, :-1], outcomes[:, 1:], outcomes[:, 1:-1]
        cumulative = special.expit(linear)
        gaps = np.diff(linear, axis=1)
        loss = (below * np.logaddexp(0, -linear) + above * np.logaddexp(0, linear)).sum(axis=1)
        loss -= (between * np.log(-np.expm1(-gaps))).sum(axis=1)

        to_gaps = np.diff(np.eye(linear.shape[1]), axis=0)
        pull = 1 / np.expm1(gaps)
        residuals = below - (below + above) * cumulative + (between * pull) @ to_gaps
        curvature = np.tensordot(between * pull * (1 + pull), to_gaps[:, :, None] * to_gaps[:, None, :], 1)
        curvature += ((below + above) * cumulative * (1 - cumulative))[:, :, None] * np.eye(linear.shape[1])
        return Derivatives(loss, residuals, curvature)

    def loadings(self, columns: int, width: int) -> np.ndarray:
        loadings = np.zeros((width, columns, columns - 1 + width))
        loadings[:, 1:, : columns - 1] = -np.eye(columns - 1)
        loadings[:, 0, columns - 1 :] = np.eye(width)
        return loadings.reshape(width * columns, -1)


LOGIT = Logit()
LINEAR = LeastSquares()
MULTINOMIAL = Multinomial()
ORDERED = Ordered()
POISSON = Poisson()
FAMILIES = {family.name: family for family in (LOGIT, LINEAR, MULTINOMIAL, ORDERED, POISSON)}
