"""The named scores of a task: what runs, `allennlp evaluate` and reports all show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np
import scipy

from allennlp_kd.metrics.calibration import ece, log_loss, probabilities_at
from allennlp_kd.metrics.classification import f1_by_label, fnc_score

LOWER_IS_BETTER = ("loss", "ece", "ece_raw")


def spelt_alike(targets: Sequence[Optional[str]]) -> list[str]:
    """Each target in the commonest of its spellings that differ only in case."""
    spellings = {name.casefold(): name for name, _ in reversed(Counter(filter(None, targets)).most_common())}
    return [spellings[target.casefold()] if target else "" for target in targets]


@dataclass(frozen=True)
class Task:
    kind: str
    """`stance` or `verification`."""
    labels: Sequence[str]
    scored_labels: Optional[Sequence[str]] = None
    """What F_avg averages. By default `favor` and `against` if both occur, else all."""

    @property
    def headline(self) -> str:
        """The score by which generations are compared."""
        return "f_micro" if self.kind == "stance" else "macro_f1"

    @property
    def averaged(self) -> Sequence[str]:
        stances = ("favor", "against")
        return self.scored_labels or (stances if set(stances) <= set(self.labels) else self.labels)

    def f_avg(self, gold: np.ndarray, predicted: np.ndarray) -> float:
        return float(f1_by_label(gold, predicted, len(self.labels))[list(map(self.labels.index, self.averaged))].mean())

    def _f_avg_of_present(self, gold: np.ndarray, predicted: np.ndarray) -> Optional[float]:
        """A label that a target's rows neither have nor are given has no F1 there, and is left out of its mean."""
        present = [i for i in map(self.labels.index, self.averaged) if i in gold or i in predicted]
        return float(f1_by_label(gold, predicted, len(self.labels))[present].mean()) if present else None

    def headline_score(self, gold: np.ndarray, predicted: np.ndarray) -> float:
        if self.kind == "stance":
            return self.f_avg(gold, predicted)
        return float(f1_by_label(gold, predicted, len(self.labels)).mean())

    def label_scores(
        self, gold: np.ndarray, predicted: np.ndarray, targets: Sequence[Optional[str]]
    ) -> dict[str, float]:
        f1 = f1_by_label(gold, predicted, len(self.labels))
        scores = {
            "accuracy": float(np.mean(gold == predicted)),
            "majority_accuracy": float(np.bincount(gold).max() / len(gold)),
            "macro_f1": float(f1.mean()),
            **{f"f1_{label}": float(score) for label, score in zip(self.labels, f1, strict=True)},
        }
        if set(self.labels) == {"agree", "disagree", "discuss", "unrelated"}:
            scores["fnc_score"] = fnc_score(gold, predicted, self.labels)
        if self.kind == "stance":
            names, index = np.unique(spelt_alike(targets), return_inverse=True)
            found = {
                name: self._f_avg_of_present(gold[index == i], predicted[index == i]) for i, name in enumerate(names)
            }
            by_target = {name: score for name, score in found.items() if score is not None}
            scores["f_micro"] = self.f_avg(gold, predicted)
            scores["f_macro"] = float(np.mean(list(by_target.values()) or [0]))
            scores |= {f"f_avg_{name}": score for name, score in by_target.items() if name}
        return scores

    def scores(
        self, logits: np.ndarray, gold: np.ndarray, targets: Sequence[Optional[str]], temperature: float
    ) -> dict[str, float]:
        """`loss` is the plain cross-entropy of the raw logits, so it compares between epochs and methods."""
        return self.label_scores(gold, logits.argmax(axis=1), targets) | {
            "ece": ece(probabilities_at(logits, temperature), gold),
            "ece_raw": ece(probabilities_at(logits), gold),
            "loss": log_loss(logits, gold),
        }

    def interval(self, gold: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
        """The headline score's 95% interval, by a bootstrap over rows."""
        found = scipy.stats.bootstrap(
            (gold, predicted),
            self.headline_score,
            n_resamples=1000,
            batch=1,
            paired=True,
            method="percentile",
            random_state=0,
        )
        return float(found.confidence_interval.low), float(found.confidence_interval.high)

    @property
    def definition(self) -> str:
        """The headline score in words."""
        return f"the mean F1 of {', '.join(self.averaged if self.kind == 'stance' else self.labels)}"
