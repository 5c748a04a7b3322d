"""Seeded, stratified splits and samples. Both keep rows in file order."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Optional

from allennlp_kd.data.rows import Row


def text_key(text: str) -> str:
    return text.casefold()


def split_key(row: Row) -> str:
    return row.split_key or text_key(row.first)


def hold_out(rows: Sequence[Row], share: float, seed: int) -> tuple[list[Row], list[Row]]:
    """(kept, held out). About `share` of each label is held out, and rows of one split key stay together."""
    counts = Counter(row.label for row in rows)
    by_text: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_text[split_key(row)].append(row)
    strata: dict[Optional[str], list[str]] = defaultdict(list)
    for text, same in by_text.items():
        strata[min((row.label for row in same), key=counts.__getitem__)].append(text)

    generator = random.Random(seed)
    held: set[str] = set()
    for texts in strata.values():
        if len(texts) < 3:
            continue
        generator.shuffle(texts)
        wanted = max(1.0, share * sum(len(by_text[text]) for text in texts))
        taken = []
        for text in texts[:-1]:
            # A text that is repeated very often would overshoot by more than it helps.
            if len(by_text[text]) <= 2 * wanted:
                taken.append(text)
                wanted -= len(by_text[text])
        held.update(taken or [min(texts, key=lambda text: len(by_text[text]))])
    return ([row for row in rows if split_key(row) not in held], [row for row in rows if split_key(row) in held])


def sample(rows: Sequence[Row], size: Optional[int], seed: int, balance: bool = False) -> list[Row]:
    """`size` rows in the labels' proportions, or with `balance` as evenly as the labels' sizes allow.

    The rows are ranked and the ranking is cut, so a smaller sample lies inside a larger one.
    """
    if size is None or size >= len(rows):
        return list(rows)
    generator = random.Random(seed)
    strata: dict[Optional[str], dict[Optional[str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, row in enumerate(rows):
        strata[row.label][row.group].append(index)
    ranked = []
    for by_target in strata.values():
        order = _interleaved(by_target.values(), generator)
        ranked += [(rank if balance else rank / len(order), index) for rank, index in enumerate(order)]
    return [rows[index] for index in sorted(index for _, index in sorted(ranked)[:size])]


def _interleaved(groups: Iterable[list[int]], generator: random.Random) -> list[int]:
    """A random order, every beginning of which holds the groups in proportion."""
    placed = []
    for group in groups:
        generator.shuffle(group)
        offset = generator.random()
        placed += [((rank + offset) / len(group), index) for rank, index in enumerate(group)]
    return [index for _, index in sorted(placed)]
