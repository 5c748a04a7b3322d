"""How much each member counts. Members' logits are (members, rows, labels), and each row's are out of fold."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Optional

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from allennlp_kd.committee.folds import Fold
from allennlp_kd.model.mixing import Mix, centred
from allennlp_kd.statistics.calibration import fit_temperature

SHRINKAGE = 2.0
"""How strongly the weights are drawn towards each other, and the biases towards 0. It counts less with more rows."""
SHRINKAGE_TO_SKILL = 30.0
"""How strongly the weights are drawn towards `_shares_by_skill` instead, in a mix that leans to its best member."""
SKILL_POWER = 6
RARITY = 0.5
"""A row counts as its label's inverse frequency to this power. At 0, a rare label would hardly ever be predicted."""
CLEAR_LEAD = 0.02
"""The best of several members is partly the luckiest, so it replaces their mix only if it leads by more than this."""


class Labels(NamedTuple):
    """One head's labels: each row's `gold` label, its `truth`, which is 1 for that label or the shares of its votes,
    and its sampling weight."""

    gold: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    @classmethod
    def equally_weighted(cls, truth: np.ndarray) -> "Labels":
        return cls(truth.argmax(axis=1), truth, np.ones(len(truth)))

    def of_rows(self, positions: np.ndarray) -> "Labels":
        return Labels(self.gold[positions], self.truth[positions], self.weights[positions])

    def temperature(self, logits: np.ndarray, temperature_of: "TemperatureOf") -> float:
        """Fits a temperature to the votes, so that rows on which coders differ stay uncertain."""
        rows, labels = np.nonzero(self.truth)
        return temperature_of(logits[rows], labels, self.weights[rows] * self.truth[rows, labels])


class FittedMix(NamedTuple):
    """A mix, its temperature, and each row's calibrated logits from a mix and a temperature that did not see it."""

    mix: Mix
    temperature: float
    out_of_fold: np.ndarray


Fit = Callable[[np.ndarray, Labels], Mix]
TemperatureOf = Callable[[np.ndarray, np.ndarray, Optional[np.ndarray]], float]


def _spreads(members: np.ndarray) -> np.ndarray:
    return centred(members).std(axis=(1, 2)).clip(min=1e-6)


def shares_of_vote(mix: Mix, members: np.ndarray) -> list[float]:
    """Returns the weights that the members would have if their logits had one spread, as shares of their sum."""
    scaled = mix.weights * _spreads(members)
    return (scaled / max(scaled.sum(), 1e-12)).tolist()


def _ranked_score(probabilities: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's ranked probability score, and its gradient with respect to the logits."""
    gaps = (probabilities - truth).cumsum(axis=1)
    by_probability = 2 * gaps[:, ::-1].cumsum(axis=1)[:, ::-1]
    mean = (probabilities * by_probability).sum(axis=1, keepdims=True)
    return (gaps**2).sum(axis=1), probabilities * (by_probability - mean)


def favouring_rare_labels(gold: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns the rows' sampling weights, raised for labels that are rare in the corpus. Their sum stays the same."""
    raised = weights * np.bincount(gold, weights)[gold] ** -RARITY
    return raised * weights.sum() / raised.sum()


def _shares_by_skill(scaled: np.ndarray, truth: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """Returns shares of the vote that fall steeply with a member's skill, its mean `scaled` logit for the right label.

    A few labels show how good each member is long before they show what it adds to the others.
    """
    skills = np.average((scaled * truth).sum(axis=2), axis=1, weights=row_weights).clip(min=1e-3)
    return skills**SKILL_POWER / (skills**SKILL_POWER).sum()


def fit_mix(members: np.ndarray, labelled: Labels, ordered: bool = False, leans: bool = False) -> Mix:
    """Returns the weights, none below 0, and a bias for each label that minimise the penalised log loss.

    For `ordered` labels the ranked probability score is added, by which a near miss costs less than a far one.
    With few labels the members count about alike, unless the mix `leans` to the best of them.
    """
    count, _, labels = members.shape
    spreads = _spreads(members)
    scaled = centred(members) / spreads[:, None, None]
    truth = labelled.truth
    row_weights = favouring_rare_labels(labelled.gold, labelled.weights)
    shares = _shares_by_skill(scaled, truth, row_weights) if leans else np.full(count, 1 / count)
    pull = SHRINKAGE_TO_SKILL if leans else SHRINKAGE

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = values[:count]
        biases = values[count:]
        logs = log_softmax(np.tensordot(weights, scaled, 1) + biases, axis=1)
        errors = row_weights[:, None] * (np.exp(logs) - truth)
        apart = weights - shares * weights.sum()
        penalty = pull * apart @ apart + weights @ weights / 2 + SHRINKAGE * biases @ biases
        loss = penalty - row_weights @ (logs * truth).sum(axis=1)
        if ordered:
            distances, slopes = _ranked_score(np.exp(logs), truth)
            loss += row_weights @ distances
            errors += row_weights[:, None] * slopes
        by_weight = np.tensordot(scaled, errors, 2) + weights + 2 * pull * (apart - apart @ shares)
        return loss, np.append(by_weight, errors.sum(axis=0) + 2 * SHRINKAGE * biases)

    start = np.append(np.full(count, 0.3), np.zeros(labels))
    bounds = [(0, None)] * count + [(None, None)] * labels
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Mix(best[:count] / spreads, best[count:])


def _fit_alone(position: int, members: np.ndarray, labelled: Labels) -> Mix:
    """Returns the mix that gives one member's answers. Its biases only undo what unequal sampling did to them."""
    member = members[[position]]
    weights = np.zeros(len(members))
    weights[position] = 1 / labelled.temperature(centred(member)[0], fit_temperature)
    biases = np.zeros(members.shape[2])
    if np.ptp(labelled.weights):
        as_sampled = labelled._replace(weights=np.full(len(labelled.gold), labelled.weights.mean()))
        biases = fit_mix(member, labelled).biases - fit_mix(member, as_sampled).biases
    return Mix(weights, biases)


def cross_fitted(
    fit: Fit,
    members: np.ndarray,
    labelled: Labels,
    folds: Sequence[Fold],
    temperature_of: TemperatureOf = fit_temperature,
) -> FittedMix:
    """Fits a mix and its temperature to all rows, and again without each fold."""

    def fitted_to(positions: np.ndarray) -> tuple[Mix, float]:
        known = labelled.of_rows(positions)
        mix = fit(members[:, positions], known)
        return mix, known.temperature(mix(members[:, positions]), temperature_of)

    out_of_fold = np.zeros(members.shape[1:])
    for train, held in folds:
        mix, temperature = fitted_to(train)
        out_of_fold[held] = mix(members[:, held]) / temperature
    return FittedMix(*fitted_to(np.arange(len(out_of_fold))), out_of_fold)


def choose_mix(
    members: np.ndarray,
    labelled: Labels,
    folds: Sequence[Fold],
    score: Callable[[np.ndarray], float],
    ordered: bool = False,
    leans: bool = False,
    temperature_of: TemperatureOf = fit_temperature,
) -> FittedMix:
    """Returns the mix of all members, or the best member alone if its predicted labels have a better `score`."""
    mixed = cross_fitted(partial(fit_mix, ordered=ordered, leans=leans), members, labelled, folds, temperature_of)
    alone = [score(member.argmax(axis=1)) for member in members]
    needed_lead = CLEAR_LEAD if len(members) > 1 else 0
    if max(alone) - score(mixed.out_of_fold.argmax(axis=1)) <= needed_lead:
        return mixed
    return cross_fitted(partial(_fit_alone, int(np.argmax(alone))), members, labelled, folds, temperature_of)
