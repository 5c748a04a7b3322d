"""Labelled rows with the codebook that they answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from allennlp_kd.data.codebook import Codebook, Head
from allennlp_kd.data.combined import for_head, truth_of
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.rows import Row


@dataclass(frozen=True)
class HeadRows:
    """The rows of a dataset that are labelled for one head."""

    head: Head
    positions: list[int]
    """Where they stand in the dataset."""
    rows: list[Row]
    """Each has this head's label alone."""

    @cached_property
    def gold(self) -> np.ndarray:
        """The index of each row's label among the head's."""
        indices: dict[Any, int] = {label: index for index, label in enumerate(self.head.labels)}
        return np.array([indices[row.label] for row in self.rows], int)

    @cached_property
    def truth(self) -> np.ndarray:
        """As (rows, labels), the shares of each row's votes, or else 1 for its label."""
        truth = np.eye(len(self.head.labels))[self.gold]
        for row, of_row in zip(self.rows, truth, strict=True):
            if row.shares:
                of_row[:] = row.shares
        return truth


class Dataset(Sequence[Row]):
    """Rows whose labels have been resolved. It works out each head's share of them once.

    # Parameters

    rows : `Iterable[Row]`
        The rows. Each has its answers, and its sampling design if it was drawn.
    codebook : `Codebook`
        The questions that they answer.
    """

    def __init__(self, rows: Iterable[Row], codebook: Codebook) -> None:
        self.rows = list(rows)
        self.codebook = codebook
        self._by_head: dict[Head, HeadRows] = {}

    @classmethod
    def of_labels(cls, rows: Iterable[Row], labels: LabelSet) -> "Dataset":
        """Returns the rows with the codebook of `labels`, which is made from their names if the user gave none."""
        return cls(rows, labels.codebook or Codebook.of_labels(labels.names))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def of_head(self, head: Head) -> HeadRows:
        """Returns the rows that are labelled for one of the codebook's heads."""
        if head not in self._by_head:
            self._by_head[head] = HeadRows(head, *for_head(head, self.rows))
        return self._by_head[head]

    @property
    def has_labels(self) -> bool:
        """Whether any head has a row to be scored on."""
        return any(self.of_head(head).rows for head in self.codebook.heads)

    @cached_property
    def truth(self) -> np.ndarray:
        """As (rows, logits), what is to be learnt of the rows. It is 0 where a head has no label."""
        return truth_of(self.rows, self.codebook)
