"""Rows without labels, which learn from the teacher or from a group's consistency."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Optional

from allennlp.common import FromParams

from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import text_key
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.readers.pair_reader import PairReader, read_rows

logger = logging.getLogger(__name__)


def without_some_words(text: str, rate: float, mask: Optional[str], generator: random.Random) -> str:
    """Each word is lost at `rate`: dropped, or half of the time masked if there is a `mask`."""
    words = []
    for word in text.split():
        if generator.random() >= rate:
            words.append(word)
        elif mask and generator.random() < 0.5:
            words.append(mask)
    return " ".join(words) or text


class UnlabelledRows(FromParams):
    """Each epoch draws `ratio` rows for each labelled one, from `path` or, without one, made from the
    training rows by losing words at `word_rate`. Only as many as `epochs` can draw are ever kept.

    Rows with a validation or test text are left out, unless `held_out` allows them.
    """

    def __init__(
        self,
        epochs: int,
        path: Optional[str] = None,
        ratio: float = 1.0,
        held_out: bool = False,
        word_rate: float = 0.2,
    ) -> None:
        self.epochs, self.path, self.ratio, self.held_out, self.word_rate = (epochs, path, ratio, held_out, word_rate)

    def per_epoch(self, labelled: int) -> int:
        return max(1, round(self.ratio * labelled))

    def _from_file(self, path: str, reader: PairReader, train: Sequence[Row], generator: random.Random) -> list[Row]:
        layout = reader.layout
        if not isinstance(layout, StanceLayout):
            return read_rows(layout, path, None)
        rows = read_rows(replace(layout, needs_target=False), path, None)
        targets = sorted({row.target for row in train if row.target})
        # A text that comes without a target is asked about any one of them.
        return [
            layout.with_target(row, generator.choice(targets)) if targets and not row.target else row for row in rows
        ]

    def _made(self, count: int, reader: PairReader, train: Sequence[Row], generator: random.Random) -> list[Row]:
        mask = reader.pair_indexer.tokenizer.special_tokens_map.get("mask_token") if reader.pair_indexer else None
        rows = (train[position % len(train)] for position in range(count))
        made = ((row, without_some_words(row.first, self.word_rate, mask, generator)) for row in rows)
        return [replace(row, first=text, uncleaned=row.uncleaned and text) for row, text in made]

    def rows(self, reader: PairReader, parts: Mapping[str, Sequence[Row]], seed: int) -> list[Row]:
        generator, train = random.Random(seed), parts["train"]
        wanted = self.per_epoch(len(train)) * self.epochs
        if self.path:
            rows = self._from_file(self.path, reader, train, generator)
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
