"""The named scores of a task: what runs, `allennlp evaluate` and reports all show.

Shapes: `gold` and `predicted` are (rows,) of label indices, and `logits` is (rows, labels).
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np

from allennlp_kd.statistics.calibration import BinScore, ece, log_loss, probabilities_at
from allennlp_kd.statistics.classification import accuracy, f1_by_label, fnc_score
from allennlp_kd.statistics.intervals import mean_f1_interval
from allennlp_kd.statistics.ordinal import ordinal_scores, weighted_kappa
from allennlp_kd.statistics.units import Units

LOWER_IS_BETTER = ("loss", "ece", "ece_raw", "mae")
NOT_SHARES = ("loss", "mae", "weighted_kappa", "ordinal_alpha")
"""The scores that are shown as plain numbers, and not in percent."""
MOST_LABELS_NAMED = 8
STANCES = ("favor", "against")
FNC_LABELS = {"agree", "disagree", "discuss", "unrelated"}


def spelt_alike(targets: Sequence[Optional[str]]) -> list[str]:
    """Returns each target in the commonest of its spellings that differ only in case, and "" where there is none."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(filter(None, targets)).most_common():
        spellings.setdefault(name.casefold(), name)
    return [spellings[target.casefold()] if target else "" for target in targets]


def within_bounds(scores: dict[str, float]) -> dict[str, float]:
    """Returns estimated scores, each moved to the nearest value that it can have."""
    bounds = {"mae": (0, np.inf), "weighted_kappa": (-1, 1), "ordinal_alpha": (-1, 1)}
    return {name: float(np.clip(score, *bounds.get(name, (0, 1)))) for name, score in scores.items()}


def shared_means(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Returns the mean of each score that all have."""
    shared = [name for name in scores[0] if all(name in own for own in scores)] if scores else []
    return {name: float(np.mean([own[name] for own in scores])) for name in shared}


@dataclass(frozen=True)
class Task:
    """
    A set of labels, and the way in which predictions of them are scored.

    # Parameters

    kind : `str`
        Either `stance` or `verification`.
    labels : `Sequence[str]`
        The labels, in the order of a model's logits.
    scored_labels : `Optional[Sequence[str]]`, optional (default = `None`)
        The labels whose F1 scores F_avg averages. By default those are `favor` and `against` if both occur, and
        otherwise all of them.
    ordered : `bool`, optional (default = `False`)
        Whether the labels are the steps of a scale.
    """

    kind: str
    labels: Sequence[str]
    scored_labels: Optional[Sequence[str]] = None
    ordered: bool = False

    @property
    def headline(self) -> str:
        """The name of the score by which generations are compared."""
        return "f_micro" if self.kind == "stance" else "macro_f1"

    @property
    def averaged(self) -> Sequence[str]:
        """The labels whose F1 scores F_avg averages."""
        if self.scored_labels:
            return self.scored_labels
        return STANCES if set(STANCES) <= set(self.labels) else self.labels

    @property
    def definition(self) -> str:
        """The headline score in words."""
        labels = self._headline_labels
        if len(labels) <= MOST_LABELS_NAMED:
            return f"the mean F1 of {', '.join(labels)}"
        which = "all" if len(labels) == len(self.labels) else f"{len(labels)} of the"
        return f"the mean F1 of {which} {len(self.labels)} labels"

    @property
    def explanation(self) -> str:
        """A sentence that says what the headline score is, for where its name first appears."""
        if self.headline == "f_micro":
            return f"f_micro is {self.definition} over all rows, and not the usual micro F1."
        return f"{self.headline} is {self.definition}."

    @property
    def _headline_labels(self) -> Sequence[str]:
        return self.averaged if self.kind == "stance" else self.labels

    def _indices(self, labels: Sequence[str]) -> list[int]:
        positions = {label: position for position, label in enumerate(self.labels)}
        return [positions[label] for label in labels]

    def _scored_in(self, gold: np.ndarray, labels: Sequence[str]) -> list[int]:
        """Returns the indices of those `labels` that some row has. No model could earn an F1 for the others."""
        counts = np.bincount(gold, minlength=len(self.labels))
        indices = self._indices(labels)
        return [index for index in indices if counts[index]] or indices

    def headline_indices(self, gold: np.ndarray) -> list[int]:
        """Returns the indices of the labels whose F1 the headline score averages on these rows."""
        return self._scored_in(gold, self._headline_labels)

    def _mean_f1(self, gold: np.ndarray, predicted: np.ndarray, indices: list[int]) -> float:
        return float(f1_by_label(gold, predicted, len(self.labels))[indices].mean())

    def f_avg(self, gold: np.ndarray, predicted: np.ndarray) -> float:
        """Returns the mean F1 of the `averaged` labels, which is the usual score of stance."""
        return self._mean_f1(gold, predicted, self._indices(self.averaged))

    def macro_f1(self, gold: np.ndarray, predicted: np.ndarray) -> float:
        """Returns the mean F1 of all labels."""
        return self._mean_f1(gold, predicted, self._indices(self.labels))

    def bin_score(self, name: str) -> BinScore:
        """Returns what the setting `bin_score` names."""
        scores: dict[str, BinScore] = {"accuracy": accuracy, "f1": self.macro_f1, "f_avg": self.f_avg}
        return scores[name]

    def headline_score(self, gold: np.ndarray, predicted: np.ndarray) -> float:
        """Returns the score that `headline` names."""
        return self._mean_f1(gold, predicted, self.headline_indices(gold))

    def merit(self, gold: np.ndarray, predicted: np.ndarray) -> float:
        """Returns the score by which a mix is chosen. On a scale, a near miss counts less than a far one."""
        if self.ordered:
            return weighted_kappa(gold, predicted, len(self.labels))
        return self.headline_score(gold, predicted)

    def interval(self, gold: np.ndarray, predicted: np.ndarray, units: Units = None) -> tuple[float, float]:
        """Returns the headline score's 95% interval. `units` holds each row's split key."""
        return mean_f1_interval(gold, predicted, len(self.labels), self.headline_indices(gold), units)

    def _f_avg_by_target(
        self, gold: np.ndarray, predicted: np.ndarray, targets: Sequence[Optional[str]]
    ) -> dict[str, float]:
        """A label that a target's rows neither have nor are given has no F1 there, and is left out of its mean."""
        names, target_of_row = np.unique(spelt_alike(targets), return_inverse=True)
        by_target = {}
        for number, name in enumerate(names):
            rows = target_of_row == number
            present = [
                label for label in self._indices(self.averaged) if label in gold[rows] or label in predicted[rows]
            ]
            if present:
                by_target[name] = self._mean_f1(gold[rows], predicted[rows], present)
        return by_target

    def label_scores(
        self, gold: np.ndarray, predicted: np.ndarray, targets: Sequence[Optional[str]]
    ) -> dict[str, float]:
        """Returns every score that needs only the predicted labels, by name. `targets` holds each row's target."""
        f1 = f1_by_label(gold, predicted, len(self.labels))
        scores = {
            "accuracy": accuracy(gold, predicted),
            "majority_accuracy": float(np.bincount(gold).max() / len(gold)),
            "macro_f1": float(f1[self._scored_in(gold, self.labels)].mean()),
            **{f"f1_{label}": float(score) for label, score in zip(self.labels, f1, strict=True)},
        }
        if self.ordered:
            scores |= ordinal_scores(gold, predicted, len(self.labels))
        if set(self.labels) == FNC_LABELS:
            scores["fnc_score"] = fnc_score(gold, predicted, self.labels)
        if self.kind == "stance":
            by_target = self._f_avg_by_target(gold, predicted, targets)
            scores["f_micro"] = self.headline_score(gold, predicted)
            scores["f_macro"] = float(np.mean(list(by_target.values()))) if by_target else 0.0
            scores |= {f"f_avg_{name}": score for name, score in by_target.items() if name}
        return scores

    def scores(
        self, logits: np.ndarray, gold: np.ndarray, targets: Sequence[Optional[str]], temperature: float
    ) -> dict[str, float]:
        """Returns `label_scores` together with the scores of the probabilities.

        `ece` is measured at the `temperature`, and `ece_raw` without it. `loss` is the plain cross-entropy of the raw
        logits, so it compares between epochs and methods.
        """
        return self.label_scores(gold, logits.argmax(axis=1), targets) | {
            "ece": ece(probabilities_at(logits, temperature), gold),
            "ece_raw": ece(probabilities_at(logits), gold),
            "loss": log_loss(logits, gold),
        }
