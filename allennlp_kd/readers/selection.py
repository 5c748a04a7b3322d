"""Which rows a run trains, validates and tests on."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Optional

from allennlp_kd.corpora.hearsay import with_hearsay
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import hold_out, sample, text_key
from allennlp_kd.errors import InputError

logger = logging.getLogger(__name__)

VALIDATION_SHARE = 0.10
TEST_SHARE = 0.15


@dataclass(frozen=True)
class Selection:
    """A `validation` of None is split off the training file. So is a `test` of "split"; None skips it."""

    train: str
    validation: Optional[str]
    test: Optional[str]
    max_instances: Optional[int] = None
    max_validation_instances: Optional[int] = None
    max_test_instances: Optional[int] = None
    balance: bool = False
    seed: int = 13
    target_validation: Optional[str] = None
    target_test: Optional[str] = None
    hearsay: Optional[float] = None
    out_of_fold: bool = False
    """For a committee: every labelled row trains and, out of fold, validates. Rows without a label are passed over."""

    def parts(self, read: Callable[[str, Optional[str]], list[Row]], labels: LabelSet) -> dict[str, list[Row]]:
        """Each part's rows, with their labels resolved. `read(path, part)` gives a file's rows."""
        given = read(self.train, "train")
        train = _resolved([row for row in given if row.label] if self.out_of_fold else given, labels, self.train)
        held_out: dict[str, list[Row]] = {}
        if self.test == "split":
            train, held_out["test"] = self._split(train, TEST_SHARE, "test")
        if self.validation in (None, "split"):
            if not self.out_of_fold:
                train, held_out["validation"] = self._split(train, VALIDATION_SHARE, "validation")
        elif self.out_of_fold:
            train += _resolved(read(str(self.validation), "validation"), labels, str(self.validation))
        if self.hearsay:
            train = with_hearsay(train, labels, self.hearsay, self.seed)
        self._require_every_label(train, labels, f"{self.train} has no training row")
        parts = {"train": sample(train, self.max_instances, self.seed, self.balance)}
        self._require_every_label(parts["train"], labels, f"max_instances={self.max_instances} leaves no row")
        if self.out_of_fold:
            held_out["validation"] = parts["train"]

        for name, path, size in (
            ("validation", self.validation, self.max_validation_instances),
            ("test", self.test, self.max_test_instances),
            ("target_validation", self.target_validation, self.max_validation_instances),
            ("target_test", self.target_test, self.max_test_instances),
        ):
            if name not in held_out and path is not None:
                held_out[name] = _resolved(read(path, name.removeprefix("target_")), labels, path)
            if name in held_out:
                parts[name] = sample(held_out[name], size, self.seed)
        return parts

    def _split(self, rows: list[Row], share: float, part: str) -> tuple[list[Row], list[Row]]:
        kept, held = hold_out(rows, share, self.seed)
        if not held:
            skip = ", or go without with --set test=null" if part == "test" else ""
            raise InputError(
                f"{self.train} has too few different texts to split off {part} rows ({len(rows)} rows are "
                f"left). Add rows, or name a file with --set {part}=FILE{skip}."
            )
        logger.info("No %s file: %d rows of %s are held out for it.", part, len(held), self.train)
        return kept, held

    @staticmethod
    def _require_every_label(rows: Sequence[Row], labels: LabelSet, problem: str) -> None:
        present = {row.label for row in rows}
        absent = [repr(name) for name in labels.names if name not in present]
        if absent:
            raise InputError(
                f"{problem} labelled {' or '.join(absent)}, so the model can't learn it. Train on more rows, "
                "or list only the labels that occur with --set labels."
            )


def _resolved(rows: Sequence[Row], labels: LabelSet, path: str) -> list[Row]:
    named = ((row, labels.resolve(row)) for row in rows)
    kept = [row if name == row.label else replace(row, label=name) for row, name in named if name is not None]
    ignored = " or ".join(labels.ignored)
    if not kept:
        raise InputError(f"{path} has no row labelled {' or '.join(labels.names)}. Name another file.")
    if len(kept) < len(rows):
        logger.warning("%s: %d rows labelled %s are left out.", path, len(rows) - len(kept), ignored)
    return kept


def overlap(parts: Mapping[str, Sequence[Row]], out_of_fold: bool = False) -> dict[str, int]:
    """How many rows of each held-out part have both texts of a training row."""
    seen = {(text_key(row.first), row.second) for row in parts["train"]}
    return {
        name: sum((text_key(row.first), row.second) in seen for row in rows)
        for name, rows in parts.items()
        if name != "train" and (name != "validation" or not out_of_fold)
    }
