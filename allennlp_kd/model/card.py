"""The card, kd.json: what is known of a model beyond its weights."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Optional, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from allennlp_kd import __version__
from allennlp_kd.model.head_card import HeadCard
from allennlp_kd.model.row_keys import SHORT_KEY as SHORT_KEY
from allennlp_kd.model.row_keys import row_key as row_key
from allennlp_kd.model.row_keys import text_hash as text_hash
from allennlp_kd.model.row_keys import verbatim_key as verbatim_key
from allennlp_kd.statistics import abstention
from allennlp_kd.store.migrations import CARD_FORMAT
from allennlp_kd.store.runs import Scores

QUANTILES = np.arange(1, 20) / 20
UNCALIBRATED = "No labels have checked this model: its scores are unknown, and its probabilities are uncalibrated."


class Recipe(Struct):
    """The settings that a user of the model should know."""

    encoder: str
    method: str | dict
    max_length: int
    clean: bool
    evidence: str
    evidence_sentences: int
    balance: bool
    select_on: str


class Card(Struct):
    """An archive's card holds something for each labelled row. `for_sharing` gives one that does not."""

    labels: list[str]
    """The name of each logit."""
    heads: list[HeadCard]
    """One or more, in the order of the logits."""
    format: int = CARD_FORMAT
    version: str = __version__
    view: str = "lexical"
    targets: list[str] = []
    lone_targets: list[str] = []
    """Those of `targets` that only one text has. An export does not name them."""
    training_rows: dict[str, int] = {}
    """How many rows had each of `labels`."""
    labelled_rows: int = 0
    settings: Optional[Recipe] = None
    saw_held_out_text: bool = False
    scores: dict[str, Scores] = {}
    """What `overall_scores` makes of the heads' scores."""
    encoder_scores: Optional[dict[str, Scores]] = None
    """Of a blend's encoder alone, which is what is exported. It has its own temperature once it is recalibrated."""
    encoder_temperature: Optional[float] = None
    answered_share: float = 0.0
    """Of a committee that reads a language model's answers, the share of its labelled rows that had one."""

    out_of_fold: dict[str, list[float]] = {}
    """A committee's logits for its training rows, by `row_key`, from members that had not seen them."""
    confidences: list[float] = []
    """The `confidence` of rows that the model did not train on."""
    confidence_quantiles: list[float] = []
    """On a card that is shared, `confidences` at each of `QUANTILES` take their place."""
    by_gap: bool = False
    """Whether `confidence` is the gap between the two likeliest labels. In 0.2.0 it was the top probability."""
    is_cascade: bool = False
    """Whether the model is a student that passes its unsure rows to its committee."""

    @classmethod
    def of_labels(cls, labels: Sequence[str]) -> "Card":
        """Returns the card of a model of which nothing is known but the labels of its one question."""
        return cls(list(labels), [HeadCard(list(labels))])

    @property
    def head(self) -> HeadCard:
        """The head of a model that has one, as each of `heads_of` a model does."""
        (head,) = self.heads
        return head

    @property
    def sizes(self) -> list[int]:
        """How many logits each head has."""
        return [len(head.labels) for head in self.heads]

    @property
    def temperatures(self) -> np.ndarray:
        """The temperature of each logit."""
        return np.repeat([head.temperature for head in self.heads], self.sizes)

    @property
    def mean_temperature(self) -> float:
        """The mean of the heads' temperatures, for summaries."""
        return float(np.mean([head.temperature for head in self.heads]))

    @property
    def is_calibrated(self) -> bool:
        """False for a model that has had no labels."""
        return any(head.is_calibrated for head in self.heads)

    @property
    def taught(self) -> bool:
        """Whether this is a committee's student, and is still calibrated by that committee."""
        return any(head.taught for head in self.heads)

    @property
    def knows_training_rows(self) -> bool:
        """Whether the card can tell the rows that the model learnt from, if there are any, from other rows."""
        has_keys = self.out_of_fold or any(head.training_keys for head in self.heads)
        return bool(has_keys) or not any(self.training_rows.values())

    @property
    def has_targets(self) -> bool:
        """Whether the model was trained with targets. A card that is shared may not list them all."""
        return bool(self.targets) or any(cell.target for head in self.heads for cell in head.cells)

    def by_head(self, values: np.ndarray) -> Iterator[tuple[HeadCard, np.ndarray]]:
        """Yields each head with its columns of the model's logits or probabilities."""
        bounds = pairwise(accumulate(self.sizes, initial=0))
        return ((head, values[..., start:stop]) for head, (start, stop) in zip(self.heads, bounds, strict=True))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Returns calibrated probabilities in the shape of the raw logits. Those of each head add up to 1."""
        return np.hstack([head.probabilities(of_head) for head, of_head in self.by_head(logits)])

    def chosen(self, probabilities: np.ndarray) -> np.ndarray:
        """Returns, as (rows, heads), the position of the label that each row gets."""
        return np.stack([head.chosen(of_head) for head, of_head in self.by_head(probabilities)], axis=1)

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """Returns how sure the model is of each row, which goes by the head that is least sure of it."""
        if self.by_gap:
            return np.min([head.gap(own) for head, own in self.by_head(probabilities) if head.is_calibrated], axis=0)
        return np.min([own.max(axis=1) for _, own in self.by_head(probabilities)], axis=0)

    def passing_threshold(self, share: float) -> float:
        """Returns the `confidence` below which about that share of rows like the known ones lie."""
        if self.confidences or not 0 < share < 1:
            return abstention.passing_threshold(np.array(self.confidences)[:, None], share)
        lowest = 0 if self.by_gap else 1 / max(self.sizes)
        return float(np.interp(share, [0, *QUANTILES, 1], [lowest, *self.confidence_quantiles, 1]))

    def of_head(self, position: int) -> "Card":
        """Returns the card of a model that has only this head. The two cards share the head's own."""
        head = self.heads[position]
        start = sum(self.sizes[:position])
        unanswered = set(head.unanswered_keys)
        held_out = ((key, logits) for key, logits in self.out_of_fold.items() if key not in unanswered)
        return msgspec.structs.replace(
            self,
            labels=head.labels,
            heads=[head],
            training_rows=head.training_rows,
            scores=head.scores,
            out_of_fold={key: logits[start : start + len(head.labels)] for key, logits in held_out},
        )

    def at_temperature_one(self) -> "Card":
        """Returns a copy for a model whose logits are calibrated already, or are yet to be."""
        heads = [msgspec.structs.replace(head, temperature=1.0) for head in self.heads]
        return msgspec.structs.replace(self, heads=heads)


AnyCard = TypeVar("AnyCard", bound=Card)


def for_sharing(card: AnyCard) -> AnyCard:
    """Returns a copy of the card that holds nothing for any single row, and from which shares, priors and a cascade
    can still be worked out."""
    quantiles = card.confidence_quantiles
    if card.confidences:
        quantiles = np.quantile(card.confidences, QUANTILES).round(4).tolist()
    heads = [head.for_sharing() for head in card.heads]
    return msgspec.structs.replace(card, heads=heads, out_of_fold={}, confidences=[], confidence_quantiles=quantiles)
