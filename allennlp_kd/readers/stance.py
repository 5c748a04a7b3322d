"""Readers of (text, target, label)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Optional

from allennlp.data import DatasetReader, Instance, TokenIndexer

from allennlp_kd.data.labels import STANCE, LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.readers.pair_reader import PairReader


@DatasetReader.register("stance")
class StanceReader(PairReader):
    """Registered as `stance`. Reads a table with your own columns and labels.

    `columns` maps `text`, `target` and `label` to headers; the usual ones are found without it. `clean` drops
    URLs and emoji, lower-cases and splits hashtags, as the CKD authors do. Training sets
    `uses_target` from its rows: if true, a row without a target is an error; if false, targets are not read.
    """

    task = "stance"
    default_labels: tuple[str, ...] = STANCE
    ignored_labels: tuple[str, ...] = ()

    def __init__(
        self,
        token_indexers: dict[str, TokenIndexer],
        labels: Optional[list[str]] = None,
        columns: Optional[dict[str, Any]] = None,
        encoding: Optional[str] = None,
        clean: bool = False,
        uses_target: Optional[bool] = None,
        tagging: Optional[dict[str, Any]] = None,
        serialization_dir: Optional[str] = None,
        reading: Optional[dict[str, Any]] = None,
    ) -> None:
        names = tuple(labels or self.default_labels)
        super().__init__(
            StanceLayout.of(columns, encoding, clean, bool(uses_target), reading=reading),
            LabelSet(names, tuple(label for label in self.ignored_labels if label not in names)),
            token_indexers,
            tagging,
            serialization_dir=serialization_dir,
        )
        self.uses_target = uses_target

    def instances(self, rows: Sequence[Row]) -> list[Instance]:
        return super().instances([replace(row, second="") for row in rows] if self.uses_target is False else rows)


@DatasetReader.register("am")
class ArgumentMiningReader(StanceReader):
    """Registered as `am`. UKP's sentential argument mining corpus (Stab et al. 2018)."""


@DatasetReader.register("covid19")
class Covid19Reader(StanceReader):
    """Registered as `covid19`. COVID-19-Stance (Glandt et al. 2021)."""


@DatasetReader.register("pstance")
class PStanceReader(StanceReader):
    """Registered as `pstance`. P-Stance (Li et al. 2021), a two-label task that leaves out `none` rows."""

    default_labels = ("favor", "against")
    ignored_labels = ("none",)
