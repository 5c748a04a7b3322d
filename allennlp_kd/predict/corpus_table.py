"""A corpus as findings need it: arrays with an entry for each row that counts, and those rows' records.

For a file that a stored model has read before, the arrays come from the cache, and no row is made or scored again.
"""

import copy
import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, Optional

import numpy as np

from allennlp_kd.data import provenance
from allennlp_kd.data.guesses import is_of_a_language_model
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.model.bulk import Chunk, Predictions
from allennlp_kd.model.card import row_key, text_hash, verbatim_key
from allennlp_kd.model.heads import HeadModel
from allennlp_kd.model.journal import Journal, kept_arrays
from allennlp_kd.model.trained import TrainedModel
from allennlp_kd.predict.files import Options
from allennlp_kd.statistics.inferred import BLANK
from allennlp_kd.store.cache import Arrays
from allennlp_kd.tables.headers import header_key, is_blank
from allennlp_kd.tables.spool import Spool
from allennlp_kd.tables.table import Table, TableSource

MOST_STRATA = 60
"""A sample is not taken to be stratified by a column that has more values than this."""

Cells = tuple[Mapping[str, Any], str]
"""A record, with its file and line."""


class Items:
    """Tells which rows of a corpus count in shares, when it is asked of each row in order."""

    def __init__(self) -> None:
        self._answers: Counter[Hashable] = Counter()
        self._items: Counter[Hashable] = Counter()

    def counts(self, row: Row) -> bool:
        """A row without text does not count, nor does a further coder's answer about the same item."""
        if not (row.first and row.coder):
            return bool(row.first)
        item = (str(row.id), row_key(row))
        self._answers[item, row.coder] += 1
        # Without ids, a text that one coder has answered twice is two items.
        needed = self._answers[item, row.coder] if row.id is None else 1
        is_new = needed > self._items[item]
        self._items[item] = max(self._items[item], needed)
        return is_new


def counted_rows(table: Predictions | Spool[tuple[dict[str, Any], Row]]) -> Iterator[tuple[Mapping[str, Any], Row]]:
    """Yields the records and rows that count in shares."""
    items = Items()
    return ((record, row) for chunk in table.chunks() for record, row in chunk if items.counts(row))


class Numbers(dict[Hashable, int]):
    """Gives each key that it is asked for the next free number."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]

    def of(self, keys: Iterable[Hashable]) -> np.ndarray:
        """Returns the number of each key."""
        return np.array([self[key] for key in keys], int)


class _Strata:
    """Collects the columns that have few values and no role, since a sample may have been stratified by any."""

    def __init__(self, example: Mapping[str, Any], layout: Layout) -> None:
        with_role = set(map(header_key, [*layout.roles_in(example).values(), *layout.coders])) | layout.answer_keys
        self._numbers = {header: Numbers({None: BLANK}) for header in example if header_key(header) not in with_role}
        self._values = {header: array("B") for header in self._numbers}

    def add(self, record: Mapping[str, Any]) -> None:
        for header in list(self._values):
            cell = record.get(header)
            number = self._numbers[header][None if is_blank(cell) else str(cell)]
            self._values[header].append(number)
            if number > MOST_STRATA:
                del self._values[header]

    def columns(self) -> dict[str, array]:
        """Where `kd-ask` has answered only some rows, it took the labelled ones first, so that is no stratum."""
        return {
            str(header): values
            for header, values in self._values.items()
            if not (is_of_a_language_model(header) and BLANK in values)
        }


class Facts(NamedTuple):
    """All that one reading of a corpus finds out. It holds no text, and no cell but the targets' names."""

    said: np.ndarray
    """The lines that told the user what was read."""
    blank: np.ndarray
    """How many rows have no text."""
    counts: np.ndarray
    """Whether each row of the file counts. The further arrays have an entry for each that does."""
    keys: np.ndarray
    verbatim_keys: np.ndarray
    hashes: np.ndarray
    lengths: np.ndarray
    targets: np.ndarray
    """Positions in `target_names`, in which "" stands for none."""
    target_names: np.ndarray
    strata: np.ndarray
    """As (columns, rows), the number of each row's value in each of `strata_names`."""
    strata_names: np.ndarray


class CorpusTable:
    """
    The rows of a corpus that count.

    # Parameters

    model : `TrainedModel`
        The model that labels them.
    judge : `TrainedModel`
        The model whose errors are known. It is the same model, or else that student's committee.
    read : `Callable[[], Predictions]`
        Reads the rows. It is called only if something is wanted that is not kept, and at most once.
    name : `Optional[str]`, optional (default = `None`)
        Stands for both models and the rows. Without one, nothing is kept.
    cells : `Optional[Callable[[], Iterable[Cells]]]`, optional (default = `None`)
        Gives the records of `read` again, more quickly. It goes with `name`.
    """

    def __init__(
        self,
        model: TrainedModel,
        judge: TrainedModel,
        read: Callable[[], Predictions],
        name: Optional[str] = None,
        cells: Optional[Callable[[], Iterable[Cells]]] = None,
    ) -> None:
        self.model = model
        self.judge = judge
        self.source: Optional[tuple[Path, Options]] = None
        """The file and how it is read, for the commands that messages suggest."""
        self._whole = self
        self._columns = slice(None)
        self._arrays: dict[str, Arrays] = {}
        self._read = read
        self._name = name
        self._cells = cells
        self.facts = Facts(**self._kept("facts", self._find_facts))
        if self._cells:
            provenance.say(self.facts.said.tolist())
            for target in self.facts.target_names.tolist():
                model.warn_of_unseen(target)

    @classmethod
    def at(cls, source: TableSource, model: TrainedModel, judge: TrainedModel, options: Options) -> "CorpusTable":
        """Returns the corpus in a table."""
        file = Table.of(source)
        name = None
        # A claim's evidence may lie in other files, and a layout of the user's own may read anything.
        is_all_in_file = type(judge.layout) is StanceLayout and file.path is not None
        if is_all_in_file and model.fingerprint and judge.fingerprint and not file.is_stream:
            tables = [(table.name, table.checksum) for table in file.files]
            name = repr((Facts._fields, model.fingerprint, judge.fingerprint, tables, options))
        table = cls(
            model,
            judge,
            lambda: options.read(model, file, judge.layout),
            name,
            lambda: options.cells(file, judge.layout),
        )
        table.source = (Path(file.name), options) if file.path else None
        return table

    def of_head(self, model: HeadModel, judge: HeadModel) -> "CorpusTable":
        """Returns the same rows for one head. All heads share one reading and one scoring."""
        table = copy.copy(self)
        table.model, table.judge, table._columns = model, judge, model.head.columns
        return table

    def __len__(self) -> int:
        return len(self.facts.keys)

    def _kept(self, what: str, compute: Callable[[], Arrays]) -> Arrays:
        if what not in self._arrays:
            self._arrays[what] = kept_arrays(self._name and f"{what} of {self._name}", compute)
        return self._arrays[what]

    @cached_property
    def _predictions(self) -> Predictions:
        # From now on the records are read back from where these rows wait.
        self._cells = None
        return self._read()

    def _find_facts(self) -> Arrays:
        layout = self.judge.layout
        items = Items()
        counts = []
        keys = bytearray()
        verbatim_keys = bytearray()
        target_numbers = Numbers()
        targets = array("i")
        hashes = array("q")
        lengths = array("i")
        strata = None
        for chunk in self._predictions.chunks():
            for record, row in chunk:
                counts.append(items.counts(row))
                if not counts[-1]:
                    continue
                plain = layout.plain(record)
                strata = strata or _Strata(plain, layout)
                strata.add(plain)
                targets.append(target_numbers[row.group or ""])
                hashes.append(text_hash(row))
                lengths.append(len(row.uncleaned or row.first))
                row = layout.as_read(row)
                keys += row_key(row).encode()
                verbatim_keys += verbatim_key(row).encode()
        columns = strata.columns() if strata else {}
        return Facts(
            said=np.array(self._predictions.said, str),
            blank=np.array(self._predictions.blank),
            counts=np.array(counts, bool),
            keys=np.frombuffer(keys, "S16"),
            verbatim_keys=np.frombuffer(verbatim_keys, "S16"),
            hashes=np.array(hashes, np.int64),
            lengths=np.array(lengths, np.int32),
            targets=np.array(targets, np.int32),
            target_names=np.array(list(target_numbers), str),
            strata=np.array(list(columns.values()), np.uint8),
            strata_names=np.array(list(columns), str),
        )._asdict()

    def targets(self) -> list[str]:
        """Returns each row's target, which is "" where it has none."""
        names = self.facts.target_names.tolist()
        return [names[number] for number in self.facts.targets.tolist()]

    def records(self) -> Iterator[Cells]:
        """Yields each row's plain record."""
        whole = self._whole
        if whole._cells:
            cells = whole._cells()
        else:
            cells = ((record, row.where) for chunk in whole._predictions.chunks() for record, row in chunk)
        plain = whole.model.layout.plain
        return ((plain(record), where) for record, where in compress(cells, self.facts.counts))

    def probabilities(self) -> np.ndarray:
        """Returns the model's probabilities."""

        def compute() -> Arrays:
            of_all = np.concatenate([probabilities for _, probabilities, _ in self._whole._predictions.scored()])
            return {"probabilities": of_all[self.facts.counts]}

        return self._kept("probabilities", compute)["probabilities"][:, self._columns].astype(float)

    def _chunks_of(self, wanted: np.ndarray) -> Iterator[Chunk]:
        is_wanted = np.zeros(len(self.facts.counts), bool)
        is_wanted[self.facts.counts] = wanted
        start = 0
        for chunk in self._whole._predictions.chunks():
            yield list(compress(chunk, is_wanted[start : start + len(chunk)]))
            start += len(chunk)

    def judged_probabilities(self, wanted: np.ndarray) -> np.ndarray:
        """Returns the judge's probabilities for the rows that a mask picks."""

        def compute() -> Arrays:
            judge = self._whole.judge
            journal = Journal(judge, judge.kept_answers)
            logits = [journal.explained([row for _, row in chunk])[0] for chunk in self._chunks_of(wanted) if chunk]
            return {"probabilities": judge.probabilities(np.concatenate(logits))}

        kept = self._kept(f"the judged rows {hashlib.sha256(wanted.tobytes()).hexdigest()}", compute)
        return kept["probabilities"][:, self._columns]
