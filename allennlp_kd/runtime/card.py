"""The card, kd.json: what is known of a model beyond its weights."""

import hashlib
from typing import Any, Optional

from msgspec import Struct, field

from allennlp_kd import __version__
from allennlp_kd.data.rows import Row
from allennlp_kd.runs import Abstention, Scores

CARD_FORMAT = 1
SHORT_KEY = 10
UNCALIBRATED = "This model has had no labels: its scores are unknown, and its probabilities are uncalibrated."


class KnownRows(Struct):
    """Labelled rows that the model did not train on, without their text. They show how it errs."""

    targets: list[Optional[str]] = []
    gold: list[int] = []
    probabilities: list[list[float]] = []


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
    labels: list[str]
    format: int = CARD_FORMAT
    version: str = __version__
    view: str = "lexical"
    targets: list[str] = []
    training_rows: dict[str, int] = {}
    priors: list[float] = []
    settings: Optional[Recipe] = None
    saw_held_out_text: bool = False
    known_rows: KnownRows = field(default_factory=KnownRows)
    abstention: Optional[Abstention] = None
    scores: dict[str, Scores] = {}
    encoder_scores: Optional[dict[str, Scores]] = None
    """Of a blend's encoder alone, which is what is exported. It has its own temperature once it is recalibrated."""
    encoder_temperature: Optional[float] = None
    spellings: dict[str, Any] = {}
    """How predictions give each label, where that is not by its lower-case name."""
    out_of_fold: dict[str, list[float]] = {}
    """A committee's logits for its training rows, by `row_key`, from members that had not seen them."""
    training_keys: list[str] = []
    """The `row_key` of each labelled row that any other model learnt from, cut to `SHORT_KEY` characters."""
    random_rows: Optional[KnownRows] = None
    """Known rows whose labels the user gave, without those that `kd-review` chose. A student has its committee's."""

    @property
    def is_calibrated(self) -> bool:
        """False for a model that has had no labels."""
        return bool(self.known_rows.gold)


def row_key(row: Row) -> str:
    return hashlib.sha256(f"{row.first}\t{row.second}".encode()).hexdigest()[:16]
