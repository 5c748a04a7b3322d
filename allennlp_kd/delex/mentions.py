"""A tagged span of text, and the coarse types that taggers' labels stand for."""

import re
from dataclasses import dataclass
from typing import Optional


@dataclass(frozen=True)
class Mention:
    """The characters `start:end` of a text.

    `type` is a coarse lower-case word such as `person` or `date`, or for a common word its WordNet
    class, such as `noun.artifact`. `figer` is a path such as `/person/author`; only names have one.
    """

    start: int
    end: int
    type: str
    figer: Optional[str] = None

    @property
    def is_supersense(self) -> bool:
        return self.type.startswith(("noun.", "verb."))


# Types of things that are counted or dated rather than named. They get no FIGER path.
VALUES = frozenset({"date", "time", "duration", "set", "number", "ordinal", "money", "percent", "quantity"})

# The labels of spaCy, CoreNLP and CoNLL that are not already the word we write.
_COARSE = {
    "per": "person",
    "org": "organization",
    "organisation": "organization",
    "loc": "location",
    "gpe": "location",
    "city": "location",
    "country": "location",
    "state_or_province": "location",
    "fac": "facility",
    "norp": "nationality",
    "work_of_art": "work",
    "cardinal": "number",
}


def plain_label(label: str) -> str:
    """A tagger's label in lower case, without a `B-` or `I-` prefix."""
    return re.sub(r"[\W_]+", "_", re.sub(r"^[biluse]-", "", label.strip().lower())).strip("_")


def coarse_type(label: str) -> str:
    """The type word for a tagger's label. A label that we don't know is its own type."""
    label = plain_label(label)
    return _COARSE.get(label, label)
