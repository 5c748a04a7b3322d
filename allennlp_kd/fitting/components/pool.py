"""The unlabelled rows on which a committee teaches."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Optional

from allennlp_kd.data.leaks import bare
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import text_key
from allennlp_kd.llm.columns import has_answer
from allennlp_kd.plugin.training.unlabelled import UnlabelledRows
from allennlp_kd.readers.pair_reader import PairReader
from allennlp_kd.tables.headers import Origin, origins_of

RESERVED = 800
"""With half as many, a cascade that should lose one point loses over one and a half twice as often."""
FEWEST = 100
"""With fewer unlabelled rows than this, made-up ones are added."""


def _blank_rows(path: str, reader: PairReader) -> list[Row]:
    """Returns the rows of a training file that nobody has labelled."""
    rows = reader.tables.rows(reader.layout, path, "train")
    answered = {row.first for row in rows if row.label or row.votes}
    # A rejected or replaced answer is no row of its own if its text has another.
    return [row for row in rows if not (row.label or row.votes or (row.withheld and row.first in answered))]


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
    distinct: int
    """How many distinct unlabelled rows the user gave, which may be more than a pool holds."""


@UnlabelledRows.register("pool")
class PoolRows(UnlabelledRows):
    """
    Gives a committee's student the same unlabelled rows in every epoch, and reserves others to judge it by.

    Registered as an `UnlabelledRows` with name "pool".

    # Parameters

    most : `int`
        The most rows that a student is taught on.
    path : `Optional[str]`, optional (default = `None`)
        The file of rows.
    blank_in : `Optional[str]`, optional (default = `None`)
        A training file, whose rows without a label join the pool.
    held_out : `bool`, optional (default = `False`)
        Whether rows with a test text are allowed.
    first : `Optional[int]`, optional (default = `None`)
        If it is given, the loader holds only this many of the pool's rows.
    llm_column : `Optional[str]`, optional (default = `None`)
        The column of a language model's answers. Rows that have one come first in the pool.
    reserved : `int`, optional (default = `800`)
        The student does not train on a fifth of the rows, or on this many if that is fewer.
    """

    def __init__(
        self,
        most: int,
        path: Optional[str] = None,
        blank_in: Optional[str] = None,
        held_out: bool = False,
        first: Optional[int] = None,
        llm_column: Optional[str] = None,
        reserved: int = RESERVED,
    ) -> None:
        super().__init__(epochs=1, path=path, held_out=held_out)
        self.most = most
        self.blank_in = blank_in
        self.first = first
        self.llm_column = llm_column
        self.reserved = reserved

    def per_epoch(self, labelled: int, unlabelled: int) -> int:
        return unlabelled

    def _drawn(self, rows: Sequence[Row], generator: random.Random) -> list[Row]:
        """Returns as many of the rows as a pool can hold, in a random order, but those with an answer first."""
        room = self.most + self.reserved
        answered = [row for row in rows if has_answer(row, self.llm_column)]
        others = [row for row in rows if not has_answer(row, self.llm_column)]
        drawn = generator.sample(answered, min(len(answered), room))
        return drawn + generator.sample(others, min(len(others), room - len(drawn)))

    def _to_reserve(self, rows: Sequence[Row]) -> Sequence[Row]:
        """Returns the rows that will judge the student. Answers judge best, but at most a fifth of them is spent."""
        answered = sum(has_answer(row, self.llm_column) for row in rows)
        wanted = min(len(rows) // 5, self.reserved)
        with_answers = min(answered // 5, wanted)
        if with_answers >= FEWEST:
            return rows[:with_answers]
        return [*rows[:with_answers], *rows[answered:][: wanted - with_answers]]

    def pool(self, reader: PairReader, parts: Mapping[str, Sequence[Row]]) -> Pool:
        """Returns the rows of `path` and the blank ones of `blank_in`, in an order that no seed changes."""
        generator = random.Random(0)
        train = parts["train"]
        given = _blank_rows(self.blank_in, reader) if self.blank_in else []
        if self.path:
            given += self._from_file(self.path, reader, train, generator)
        labelled = train if self.held_out else [row for part in parts.values() for row in part]
        barred = {bare(row.first) for row in labelled}
        with_text = [row for row in given if row.first]
        allowed = [row for row in with_text if bare(row.first) not in barred]
        by_pair = {(row.first, row.second): row for row in allowed}
        answered = {(row.first, row.second): row for row in allowed if has_answer(row, self.llm_column)}
        # Without labels, nothing but the answers can teach.
        distinct = list((answered if self.llm_column and not train else by_pair | answered).values())

        rows = self._drawn(distinct, generator)
        real = len(rows)
        if train and real < FEWEST:
            # The members have different mask tokens, or none.
            rows += self._made(max(4 * len(train), FEWEST), None, train, generator)
        rows = [replace(row, label=None) for row in rows]
        reserved_texts = {text_key(row.first) for row in self._to_reserve(rows)}
        taught = [row for row in rows if text_key(row.first) not in reserved_texts][: self.most]
        reserved = [row for row in rows if text_key(row.first) in reserved_texts]

        counts = {
            "have no text": len(given) - len(with_text),
            "have the text of a labelled row": len(with_text) - len(allowed),
            "repeat another": len(allowed) - len(by_pair),
            "have no answer": len(by_pair) - len(distinct),
            "are beyond max_unlabelled": len(distinct) - len(taught) - len(reserved),
        }
        left_out = {reason: count for reason, count in counts.items() if count > 0}
        return Pool(taught, reserved, real, left_out, origins_of(row.where for row in given), len(by_pair))

    def rows(self, reader: PairReader, parts: Mapping[str, Sequence[Row]], seed: int) -> list[Row]:
        return self.pool(reader, parts).taught[: self.first]
