"""The rows of a committee, which holds out no labels to validate on."""

from typing import Optional

from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.leaks import with_split_keys
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import as_first_given, corrections_in, most_corrections, with_shares, with_votes_joined
from allennlp_kd.readers.selection import TEST_SHARE, Parts, ReadRows, Selection


@Selection.register("out_of_fold")
class OutOfFold(Selection):
    """
    Every labelled row trains and, out of fold, validates. Rows without a label are passed over.

    Coders' rows are joined, and a row keeps the shares of its votes, tied or not.

    Registered as a `Selection` with name "out_of_fold".
    """

    def parts(self, read: ReadRows, labels: LabelSet, claims: bool = False) -> Parts:
        def read_votes(path: str, part: Optional[str]) -> list[Row]:
            return [with_shares(row, labels) for row in with_votes_joined(read(path, part))]

        return super().parts(read_votes, labels, claims)

    def is_benchmark(self, held_out: str) -> bool:
        """A committee is no method of the papers, and so has no published figure to be compared with."""
        return False

    def add_training_rows(self, parts: Parts, read: ReadRows, labels: LabelSet, claims: bool) -> dict[str, list[Row]]:
        given = [row for row in read(self.train, "train") if row.label or row.withheld] if self.train else []
        if not given:
            return {"validation": []}
        train = parts.resolved(given, labels, str(self.train))
        if self.validation not in (None, "split"):
            train += parts.resolved(read(str(self.validation), "validation"), labels, str(self.validation))
        if self.connected:
            train = with_split_keys(train, claims)
        split_off = {}
        if self.test == "split":
            train, split_off["test"] = self._split(train, TEST_SHARE, "test")
        split_off["train"] = train
        self._add_sample(parts, train, labels)

        train = split_off["validation"] = parts["train"]
        parts.corrections = corrections_in(train)
        parts.learns_corrections = parts.corrections <= most_corrections(len(train))
        if not parts.learns_corrections:
            parts["train"] = [with_shares(row, labels) for row in as_first_given(train)]
        return split_off
