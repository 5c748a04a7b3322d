"""Which rows a run trains, validates and tests on."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Optional

from allennlp.common import Registrable

from allennlp_kd.corpora.hearsay import with_hearsay
from allennlp_kd.corpora.sources import is_published
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.leaks import copies, with_split_keys
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import hold_out, sample
from allennlp_kd.data.votes import as_first_given
from allennlp_kd.errors import InputError

logger = logging.getLogger(__name__)

VALIDATION_SHARE = 0.10
TEST_SHARE = 0.15

ReadRows = Callable[[str, Optional[str]], list[Row]]
"""Takes a path and the name of a part, and gives that file's rows."""


class Parts(dict[str, list[Row]]):
    """Each part's rows, the training rows first."""

    def __init__(self) -> None:
        super().__init__(train=[])
        self.left_out: list[str] = []
        """Which rows of the files are in no part, and why."""
        self.copies: dict[str, dict[int, Row]] = {}
        """For a held-out part, the copies of training rows that were taken out of it, by their positions in it."""
        self.published: set[str] = set()
        """The held-out parts that keep their copies, since published figures are for all their rows."""
        self.corrections = 0
        """How many of the training rows' labels a review has changed."""
        self.learns_corrections = True
        """Whether the training rows have those corrections, and not their first labels."""

    def resolved(self, rows: Sequence[Row], labels: LabelSet, path: str) -> list[Row]:
        """Returns the rows that have one of `labels`, under its name, and counts the others as left out."""
        kept = []
        reasons: Counter[str] = Counter()
        for row in rows:
            resolved = labels.resolved(row)
            if resolved is None:
                reasons[row.withheld or (f"are labelled {row.label}" if row.label else "have no label")] += 1
            else:
                kept.append(resolved)
        if not kept:
            wanted = "by the codebook" if labels.codebook else " or ".join(labels.names)
            raise InputError(f"{path} has no row labelled {wanted}. Name another file.")
        self.left_out += [f"{count:,} rows of {path} that {reason}" for reason, count in reasons.items()]
        return kept

    def add(self, name: str, rows: Sequence[Row], chosen: list[Row]) -> None:
        """Makes `chosen` the part `name`, and counts the other `rows` as left out."""
        self[name] = chosen
        if len(chosen) < len(rows):
            self.left_out.append(
                f"{len(rows) - len(chosen):,} {name.replace('_', ' ')} rows that the sample did not draw"
            )

    def set_copies_aside(self, name: str, train: Sequence[Row], path: str) -> None:
        """Takes the copies of `train` rows out of a held-out part, since the model could recall their labels."""
        rows = self[name]
        self.copies[name] = {position: rows[position] for position in copies(train, rows)}
        self[name] = [row for position, row in enumerate(rows) if position not in self.copies[name]]
        if not self[name]:
            raise InputError(
                f"Every row of {path} is also a training row, or nearly, so none can be scored. Name a file of other "
                "rows, or leave it out."
            )


@dataclass(frozen=True)
class Selection(Registrable):
    """Says where each part's rows come from.

    A data path holds its fields, and may name a registered subclass as its `type`.

    # Parameters

    train, validation, test : `Optional[str]`
        The files. A `validation` of None is split off the training file. So is a `test` of "split"; None skips it.
    max_instances, max_validation_instances, max_test_instances : `Optional[int]`
        The size of a seeded, stratified sample of each part.
    balance : `bool`
        Whether the sample of training rows has each label equally often, as far as it can.
    seed : `int`
        The seed of the splits and samples.
    target_validation, target_test : `Optional[str]`
        Files of another domain, which are only scored.
    hearsay : `Optional[float]`
        The share of training rows that `with_hearsay` rewrites.
    connected : `bool`
        Whether near-equal texts, and claims that share evidence, stay on one side of a split as equal texts do.
    keeps_copies : `bool`
        Whether a held-out file's copies of training rows are scored. Only a job from before 0.4.0 goes on so.
    """

    train: Optional[str]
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
    connected: bool = False
    keeps_copies: bool = False

    def parts(self, read: ReadRows, labels: LabelSet, claims: bool = False) -> Parts:
        """Returns each part's rows, with their labels resolved."""
        parts = Parts()
        split_off = self.add_training_rows(parts, read, labels, claims)
        for name, path, size in (
            ("validation", self.validation, self.max_validation_instances),
            ("test", self.test, self.max_test_instances),
            ("target_validation", self.target_validation, self.max_validation_instances),
            ("target_test", self.target_test, self.max_test_instances),
        ):
            rows = split_off.get(name)
            if rows is None and path is not None:
                rows = parts.resolved(read(path, name.removeprefix("target_")), labels, path)
            if rows is not None:
                # Corrections are learnt, but a score that was measured on them would flatter the model.
                parts.add(name, rows, as_first_given(sample(rows, size, self.seed)))
            if path is None or name in split_off or "train" not in split_off:
                continue
            if self.is_benchmark(path):
                parts.published.add(name)
            elif not self.keeps_copies:
                # Samples of every size are scored on the same rows.
                parts.set_copies_aside(name, split_off["train"], path)
        return parts

    def is_benchmark(self, held_out: str) -> bool:
        """Says whether scores on this file are to be compared with published ones, which are for all its rows."""
        return is_published(str(self.train)) and is_published(held_out)

    def add_training_rows(self, parts: Parts, read: ReadRows, labels: LabelSet, claims: bool) -> dict[str, list[Row]]:
        """Adds the training rows to `parts`. Returns each part of that file, before any sample is drawn."""
        given = read(self.train, "train") if self.train else []
        if not given:
            return {}
        train = parts.resolved(given, labels, str(self.train))
        splits_validation = self.validation in (None, "split")
        if (splits_validation or self.test == "split") and any(row.coding.may_follow_model for row in train):
            raise InputError(
                f"{self.train} lacks its first labels, so a score on its rows would be too high. Name other rows with "
                "--set validation=FILE, and with --set test=FILE or test=null. Or give it to kd-fit."
            )
        if self.connected and (self.test == "split" or splits_validation):
            train = with_split_keys(train, claims)
        split_off = {}
        if self.test == "split":
            train, split_off["test"] = self._split(train, TEST_SHARE, "test")
        if splits_validation:
            train, split_off["validation"] = self._split(train, VALIDATION_SHARE, "validation")
        self._add_sample(parts, train, labels)
        return split_off | {"train": train}

    def _add_sample(self, parts: Parts, train: list[Row], labels: LabelSet) -> None:
        if self.hearsay:
            train = with_hearsay(train, labels, self.hearsay, self.seed)
        self._require_every_label(train, labels, f"{self.train} has no training row")
        parts.add("train", train, sample(train, self.max_instances, self.seed, self.balance))
        self._require_every_label(parts["train"], labels, f"max_instances={self.max_instances} leaves no row")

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
        if absent and not labels.codebook:
            raise InputError(
                f"{problem} labelled {' or '.join(absent)}, so the model can't learn it. Train on more rows, "
                "or list only the labels that occur with --set labels."
            )
