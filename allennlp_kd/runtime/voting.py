"""How the members of a committee vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.rows import Row
from allennlp_kd.runtime.scorer import Explained, centred


@dataclass
class Vote:
    """The weighted sum of the members' log-probabilities, plus a bias for each label.

    A member has `logits` and `reads`, and may have `explained`.
    """

    members: Sequence[Any]
    weights: np.ndarray
    biases: np.ndarray
    routes_targets: bool = False
    """Whether a new target goes only to those members that can read it, if there are any."""

    def _able(self, target: str) -> list[bool]:
        able = [member.reads(target) or not self.routes_targets for member in self.members]
        return able if self.weights @ able else [True] * len(able)

    def combined(self, logits: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
        """`logits` are (members, rows, labels). The biases go with the targets that all members know."""
        by_target = {target: self._able(target) for target in {str(row.target) for row in rows}}
        able = np.array([by_target[str(row.target)] for row in rows])
        votes = np.einsum("rm,mrl->rl", able * self.weights, centred(logits))
        return votes + able.all(axis=1, keepdims=True) * self.biases

    def each(self, rows: Sequence[Row]) -> Explained:
        """The logits of every member that has a vote, and the evidence of the weightiest one that names any."""
        logits = np.zeros((len(self.members), len(rows), len(self.biases)))
        evidence: list[Optional[Sequence[str]]] = [None] * len(rows)
        for position in filter(self.weights.__getitem__, np.argsort(self.weights).tolist()):
            if hasattr(member := self.members[position], "explained"):
                logits[position], own = member.explained(rows)
                evidence = [new or old for new, old in zip(own, evidence, strict=True)]
            else:
                logits[position] = member.logits(rows)
        return logits, evidence

    def explained(self, rows: Sequence[Row]) -> Explained:
        logits, evidence = self.each(rows)
        return self.combined(logits, rows), evidence

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self.explained(rows)[0]
