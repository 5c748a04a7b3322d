"""Rows without labels, which learn from the teacher or from a group's consistency."""

import itertools
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Optional

from allennlp.common import FromParams

from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.leaks import bare
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import text_key
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.readers.pair_reader import PairReader, read_rows
from allennlp_kd.tables.headers import Origin, origins_of

logger = logging.getLogger(__name__)

RESERVED = 400
"""A committee's student does not train on a fifth of its unlabelled rows, or on this many if that is fewer."""
FEWEST = 100
"""With fewer unlabelled rows than this, made-up ones are added."""


def without_some_words(text: str, rate: float, mask: Optional[str], generator: random.Random) -> str:
    """Each word is lost at `rate`: dropped, or half of the time masked if there is a `mask`."""
    words = []
    for word in text.split():
        if generator.random() >= rate:
            words.append(word)
        elif mask and generator.random() < 0.5:
            words.append(mask)
    return " ".join(words) or text


def unlabelled_in(path: str, layout: Layout) -> list[Row]:
    """They may lack a target, and even a text."""
    layout = replace(layout, needs_target=False) if isinstance(layout, StanceLayout) else layout
    return read_rows(replace(layout, allow_blank=True), path, None)


class Pool(NamedTuple):
    """The unlabelled rows of a committee's student."""

    taught: list[Row]
    reserved: list[Row]
    """Never trained on. They calibrate the student, and show how well it agrees with the committee."""
    real: int
    """How many of all these are the user's own, and not made from labelled rows."""
    left_out: dict[str, int]
    """By the reason."""
    origins: list[Origin]


class UnlabelledRows(FromParams):
    """Each epoch draws `ratio` rows for each labelled one, from `path` or, without one, made from the
    training rows by losing words at `word_rate`. Only as many as `epochs` can draw are ever kept.

    Rows with a validation or test text are left out, unless `held_out` allows them.

    For a committee's student, `most` is given. Every epoch then has all rows of the `pool`, up to that many.
    """

    def __init__(
        self,
        epochs: int,
        path: Optional[str] = None,
        ratio: float = 1.0,
        held_out: bool = False,
        word_rate: float = 0.2,
        most: Optional[int] = None,
        blank_in: Optional[str] = None,
    ) -> None:
        self.epochs, self.path, self.ratio, self.held_out = epochs, path, ratio, held_out
        self.word_rate, self.most, self.blank_in = word_rate, most, blank_in

    def per_epoch(self, labelled: int) -> int:
        return max(1, round(self.ratio * labelled))

    def _from_file(self, path: str, reader: PairReader, train: Sequence[Row], generator: random.Random) -> list[Row]:
        layout, rows = reader.layout, unlabelled_in(path, reader.layout)
        if not isinstance(layout, StanceLayout):
            return rows
        targets = sorted({row.target for row in train if row.target})
        # A text that comes without a target is asked about any one of them.
        return [
            layout.with_target(row, generator.choice(targets)) if targets and not row.target else row for row in rows
        ]

    def _made(self, count: int, reader: PairReader, train: Sequence[Row], generator: random.Random) -> list[Row]:
        # A committee's members have different masks, or none.
        indexer = None if self.most else reader.pair_indexer
        mask = indexer.tokenizer.special_tokens_map.get("mask_token") if indexer else None
        rows = (train[position % len(train)] for position in range(count))
        made = ((row, without_some_words(row.first, self.word_rate, mask, generator)) for row in rows)
        return [replace(row, first=text, uncleaned=row.uncleaned and text) for row, text in made]

    def pool(self, reader: PairReader, parts: Mapping[str, Sequence[Row]]) -> Pool:
        """The rows of `path`, and those of the training file `blank_in` that have no label. No seed changes it."""
        generator, train = random.Random(0), parts["train"]
        given = read_rows(reader.layout, self.blank_in, "train") if self.blank_in else []
        given = [row for row in given if not row.label]
        given += self._from_file(self.path, reader, train, generator) if self.path else []
        barred = {bare(row.first) for row in itertools.chain(*([train] if self.held_out else parts.values()))}
        allowed = [row for row in given if row.first and bare(row.first) not in barred]
        distinct = list({(row.first, row.second): row for row in allowed}.values())
        real = generator.sample(distinct, min(len(distinct), (self.most or 0) + RESERVED))
        made = self._made(max(4 * len(train), FEWEST), reader, train, generator) if train and len(real) < FEWEST else []
        rows = [replace(row, label=None) for row in real + made]
        reserved = {text_key(row.first) for row in rows[: min(len(rows) // 5, RESERVED)]}
        taught = [row for row in rows if text_key(row.first) not in reserved][: self.most]
        reserve = [row for row in rows if text_key(row.first) in reserved]
        left_out = {
            "have no text": (blank := sum(not row.first for row in given)),
            "have the text of a labelled row": len(given) - blank - len(allowed),
            "repeat another": len(allowed) - len(distinct),
            "are beyond max_unlabelled": max(len(distinct) - len(taught) - len(reserve), 0),
        }
        return Pool(
            taught,
            reserve,
            len(real),
            {reason: count for reason, count in left_out.items() if count},
            origins_of(row.where for row in given),
        )

    def rows(self, reader: PairReader, parts: Mapping[str, Sequence[Row]], seed: int) -> list[Row]:
        if self.most:
            return self.pool(reader, parts).taught
        generator, train = random.Random(seed), parts["train"]
        wanted = self.per_epoch(len(train)) * self.epochs
        if self.path:
            rows = self._from_file(self.path, reader, train, generator)
            if blank := sum(not row.first for row in rows):
                logger.warning("%s: %d rows have no text, and are left out.", self.path, blank)
                rows = [row for row in rows if row.first]
        else:
            rows = self._made(max(wanted, len(train)), reader, train, generator)
        if not self.held_out:
            held_out = {text_key(row.first) for name, part in parts.items() if name != "train" for row in part}
            allowed = [row for row in rows if text_key(row.first) not in held_out]
            if self.path and len(allowed) < len(rows):
                logger.warning(
                    "%s: %d rows have a validation or test text, and are left out.", self.path, len(rows) - len(allowed)
                )
            rows = allowed
        if not rows:
            raise InputError(
                f"Every row of {self.path or 'the training file'} has a validation or test text. Name other "
                "unlabelled rows, or allow these with --set unlabelled_held_out=true."
            )
        return [replace(row, label=None) for row in generator.sample(rows, min(wanted, len(rows)))]
