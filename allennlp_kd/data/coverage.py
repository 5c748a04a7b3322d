"""How much of a claim its whole evidence covers. What counts is whether a word recurs, and not which word it is."""

import re
from collections.abc import Sequence
from itertools import groupby, islice

import numpy as np

from allennlp_kd.data.evidence import NUMBER, Document, content_words, document_of, number_key
from allennlp_kd.data.rows import Row

SENTENCES = 4
_NEGATION = r"not|no|never|none|nor|neither|without|cannot|\w+n't"
_DENIAL = r"fake|fraud|hoax|false|den(?:y|ie[sd])|debunk\w*|untrue|doubt\w*|retract\w*|bogus|prank"
# With a capital, May is the month.
_HEDGE = (
    r"report(?:s|ed|edly)?|alleged(?:ly)?|claim(?:s|ed)?|apparently|rumou?r\w*|(?-i:may)|might|could|unconfirmed"
    r"|purported(?:ly)?|according"
)
_CUES = [re.compile(rf"\b(?:{words})\b", re.IGNORECASE) for words in (_NEGATION, _DENIAL, _HEDGE)]
COUNTS = 2 * SENTENCES + 2 * len(_CUES)
"""How many numbers `coverage_counts` gives. Stored models have a weight for each, so new ones go at the end."""
_TOKEN = re.compile(rf"{NUMBER.pattern}|\w+|\S")


def _is_lacking(token: str, document: Document) -> bool:
    """Says whether a token is a number or a word of a name, and is nowhere in the document."""
    if NUMBER.fullmatch(token):
        return number_key(token) not in document.numbers
    return token != token.lower() and any(word not in document.weights for word in content_words(token))


def missing_from_evidence(row: Row) -> list[str]:
    """Returns the claim's numbers and capitalised words that its whole evidence lacks. Neighbours are joined."""
    document = document_of(row)
    runs = groupby(_TOKEN.findall(row.first), lambda token: _is_lacking(token, document))
    return list(dict.fromkeys(" ".join(tokens) for is_lacking, tokens in runs if is_lacking))


def _counts(row: Row) -> list[float]:
    document = document_of(row)
    words = set(content_words(row.first))
    total = max(len(words), 1)
    covered: set[str] = set()
    shares = []
    sentences = [document.sentences[position] for position in islice(document.covering(row.first), SENTENCES)]
    for sentence in sentences:
        covered |= words.intersection(content_words(sentence))
        shares.append(len(covered) / total)
    shares += [len(covered) / total] * (SENTENCES - len(shares))
    absent = sum(word not in document.weights for word in words)
    names = sum(_is_lacking(token, document) for token in set(_TOKEN.findall(row.first)))
    in_claim = [bool(cue.search(row.first)) for cue in _CUES]
    in_evidence = [len(cue.findall(" ".join(sentences))) for cue in _CUES]
    return [*shares, absent / total, *np.log1p([absent, names, len(words)]), *in_claim, *np.log1p(in_evidence)]


def coverage_counts(rows: Sequence[Row]) -> np.ndarray:
    """Returns, as (rows, `COUNTS`), the shares of the claim's content words that one to four sentences cover and the
    share that is nowhere in the evidence. Then come log(1 + n) of the number of those, of the names and numbers that
    are nowhere, and of all its content words. Last come whether the claim has a word of negation, of denial and of
    hedging, and log(1 + n) of how many of each those four sentences have.
    """
    return np.array([_counts(row) for row in rows]).reshape(len(rows), COUNTS)
