"""Turns a row's probabilities into a prediction: an answer to each question, under the names of the output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.codebook import Codebook, Question
from allennlp_kd.model.head_card import HeadCard

JOINER = ";"


@dataclass(frozen=True)
class Output:
    """How predictions give the answer to one question."""

    question: Question
    cards: Sequence[HeadCard]
    """Those of its heads."""
    columns: slice
    """Its part of the model's logits."""
    prefix: str
    """What stands before the names of its keys and columns."""

    @property
    def labels(self) -> list[Any]:
        """Its labels as predictions give them."""
        return list(self.question.labels) if self.question.several else self.cards[0].spelt_labels

    @property
    def abstains(self) -> bool:
        """Whether the rows that someone should read are marked."""
        return any(card.abstention for card in self.cards)

    def column_names(self) -> Iterator[str]:
        """Yields the name of each column that it fills."""
        names = ["label", "confidence", "abstain"] if self.abstains else ["label", "confidence"]
        return (self.prefix + name for name in (*names, *(f"probability_{label}" for label in self.labels)))

    def of_labels(self, probabilities: np.ndarray) -> np.ndarray:
        """Returns the probability of each of its labels, from all of the model's. Of several labels, that is of yes."""
        own = probabilities[..., self.columns]
        return own[..., 1::2] if self.question.several else own

    def _answer(self, probabilities: np.ndarray) -> dict[str, Any]:
        of_labels = self.of_labels(probabilities)
        if self.question.several:
            applies = of_labels >= [card.threshold for card in self.cards]
            label = JOINER.join(label for label, is_given in zip(self.labels, applies, strict=True) if is_given)
            confidences = np.where(applies, of_labels, 1 - of_labels)
        else:
            label = self.labels[int(of_labels.argmax())]
            confidences = of_labels.max(keepdims=True)
        by_label = dict(zip(map(str, self.labels), of_labels.tolist(), strict=True))
        answer = {"label": label, "confidence": float(confidences.prod()), "probabilities": by_label}
        if self.abstains:
            answer["abstain"] = not all(map(_is_sure, self.cards, confidences.tolist()))
        return answer

    def described(self, probabilities: Optional[np.ndarray]) -> dict[str, Any]:
        """Returns its `label`, `confidence` and `probabilities` for one row. Without any, they are empty."""
        if probabilities is None:
            answer = {"label": None, "confidence": None, "probabilities": dict.fromkeys(map(str, self.labels))}
        else:
            answer = self._answer(probabilities)
        return {self.prefix + name: value for name, value in answer.items()}


def _is_sure(card: HeadCard, confidence: float) -> bool:
    threshold = card.abstention.threshold if card.abstention else None
    return threshold is not None and confidence >= threshold


def outputs_of(codebook: Codebook, cards: Sequence[HeadCard]) -> list[Output]:
    """Returns the output of each question. Their names have a prefix only where there are several."""
    outputs = []
    for question in codebook.questions:
        own = [position for position, head in enumerate(codebook.heads) if head.question is question]
        columns = slice(codebook.heads[own[0]].start, codebook.heads[own[-1]].columns.stop)
        prefix = "" if codebook.only_question else f"{question.name}_"
        outputs.append(Output(question, [cards[position] for position in own], columns, prefix))
    return outputs
