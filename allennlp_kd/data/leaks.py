"""Which rows must stay on one side of a split, and what held-out rows share with training rows, in linear time."""

import re
import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Optional

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import text_key

Links = list[tuple[int, int]]

_DRESSING = re.compile(r"^(?:rt @\w+:? ?)+|(?:https?://|www\.|pic\.twitter\.com/)\S+|@\w+")
_WORD = re.compile(r"\w+")
SHARED_WORDS = 0.8
"""Two texts are near-equal if this share of the words that either has are in both, or if one is the other cut short."""
FEWEST_WORDS = 6
LARGEST_GROUP = 1 / 3
"""A rule that ties more than this share of all rows together leaves no split."""
_RIVALS = 3
BOILERPLATE = 0.1
"""Up to this share of evidence may recur in training rows without a warning, as menus of web pages do."""


def bare(text: str) -> str:
    """Returns a text's words, without case, punctuation, links, mentions or the mark of a retweet."""
    text = text_key(text)
    undressed = _DRESSING.sub(" ", text) if "@" in text or "/" in text or "www." in text else text
    return " ".join(_WORD.findall(undressed)) or text


def _equal(keys: Iterable[Iterable[Optional[Hashable]]]) -> Links:
    """Joins each row to the first that has one of its keys."""
    first: dict[Hashable, int] = {}
    links = []
    for position, row_keys in enumerate(keys):
        for key in filter(None, row_keys):
            if first.setdefault(key, position) != position:
                links.append((position, first[key]))
    return links


def _is_near(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    if (
        2 * len(short) >= len(long)
        and short.count(" ") >= 2 * FEWEST_WORDS
        and long.startswith(short.rpartition(" ")[0])
    ):
        return True
    first_words = set(first.split())
    second_words = set(second.split())
    return len(first_words & second_words) >= SHARED_WORDS * len(first_words | second_words)


def _digest(text: bytes) -> int:
    return zlib.crc32(text) << 31 ^ zlib.adler32(text)


def _near(texts: Sequence[str]) -> Links:
    """Links near-equal texts, comparing each only with a few that start or end like it, or have its longest words."""
    keys = np.zeros((3, len(texts)), np.int64)
    for position, text in enumerate(texts):
        words = text.split()
        if len(words) >= FEWEST_WORDS:
            parts = words[:5], words[-5:], sorted(words, key=len)[-3:]
            keys[:, position] = [_digest(" ".join(part).encode()) for part in parts]
    links = []
    for digests in keys:
        order = np.argsort(digests, kind="stable")
        ordered = digests[order]
        for step in range(1, _RIVALS + 1):
            alike = np.flatnonzero((ordered[step:] == ordered[:-step]) & (ordered[step:] != 0))
            pairs = zip(order[alike].tolist(), order[alike + step].tolist(), strict=True)
            links += [(i, j) for i, j in pairs if texts[i] == texts[j] or _is_near(texts[i], texts[j])]
    return links


def _groups(count: int, links: Links) -> np.ndarray:
    ends = np.array(links, dtype=int).reshape(-1, 2).T
    return connected_components(coo_matrix((np.ones(len(links), bool), ends), (count, count)), directed=False)[1]


def _evidence(row: Row) -> tuple[str, ...]:
    return row.sentences or (row.second,)


def _rules(rows: Sequence[Row], claims: bool) -> Iterator[Links]:
    """Yields what should stay together, from all of it down to the least."""
    texts = [bare(row.first) for row in rows]
    named = _equal([row.split_key] for row in rows)
    equal = named + _equal([text] for text in texts)
    near = equal + _near(texts)
    if claims:
        yield near + _equal(map(_evidence, rows))
        yield near + _equal([row.second] for row in rows)
    yield from (near, equal)
    yield named + _equal([None if row.split_key else text_key(row.first)] for row in rows)


def with_split_keys(rows: Sequence[Row], claims: bool) -> list[Row]:
    """Returns the rows with one `split_key` for each connected group, by the strictest rule that allows a split."""
    for links in _rules(rows, claims):
        groups = _groups(len(rows), links)
        if np.bincount(groups).max() <= LARGEST_GROUP * len(rows):
            break
    sizes = np.bincount(groups)[groups].tolist()
    return [
        replace(row, split_key=f"\n{group}") if size > 1 or row.split_key else row
        for row, group, size in zip(rows, groups.tolist(), sizes, strict=True)
    ]


def copies(train: Sequence[Row], held: Sequence[Row]) -> list[int]:
    """Returns the positions of the `held` rows that have a training row's text, or nearly, and its target or evidence.

    As in a split, only equal texts count where nearness would tie too many rows together, as a template does.
    """
    rows = [*train, *held]
    texts = [bare(row.first) for row in rows]
    equal = _equal([text] for text in texts)
    groups = _groups(len(rows), equal + _near(texts))
    if np.bincount(groups).max() > LARGEST_GROUP * len(rows):
        groups = _groups(len(rows), equal)
    keys = [(group, hash(text_key(row.second))) for group, row in zip(groups.tolist(), rows, strict=True)]
    learnt = set(keys[: len(train)])
    return [position for position, key in enumerate(keys[len(train) :]) if key in learnt]


def shared(train: Sequence[Row], held: Sequence[Row], claims: bool) -> dict[str, int]:
    """Counts the `held` rows that have something of a training row, by what that is. Each counts once."""
    pairs = {(text_key(row.first), row.second) for row in train}
    texts = [bare(row.first) for row in (*train, *held)]
    links = _equal([text] for text in texts) + _near(texts)
    near = {max(link) - len(train) for link in links if min(link) < len(train)}
    evidence = {sentence for row in train if claims and row.second for sentence in _evidence(row)}

    def kind(position: int, row: Row) -> Optional[str]:
        if (text_key(row.first), row.second) in pairs:
            return "are also training rows"
        seen = sum(len(sentence) for sentence in _evidence(row) if sentence in evidence)
        if seen > BOILERPLATE * len(row.second):
            return "share evidence with a training row"
        return "have the same or nearly the same text as a training row" if position in near else None

    return dict(Counter(filter(None, map(kind, range(len(held)), held))))
