"""`kd-sample`: draws the rows that people are to label, and lays them out for coding."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Optional

import numpy as np
from more_itertools import chunked

from allennlp_kd.data import provenance
from allennlp_kd.data.codebook import Codebook
from allennlp_kd.data.designs import SAMPLE_DRAW, SAMPLE_PROBABILITY, draw_cell
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.findings.coding_sheets import CodingSheets, sure_answer_keys
from allennlp_kd.findings.groups import columns_for
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.model import bulk
from allennlp_kd.model.bulk import Predictions
from allennlp_kd.model.card import row_key, text_hash
from allennlp_kd.predict.corpus_table import Items, Numbers, counted_rows
from allennlp_kd.predict.files import Options
from allennlp_kd.predict.plain_tables import text_records
from allennlp_kd.statistics import allocation, rounds
from allennlp_kd.statistics.corpus import locate
from allennlp_kd.tables.headers import origins_of
from allennlp_kd.tables.spool import Spool
from allennlp_kd.tables.table import TableSource

logger = logging.getLogger(__name__)

SIZE = 400
OVERLAP = 50
MOST_ROWS = 100_000

SpooledRows = Predictions | Spool[tuple[dict[str, Any], Row]]


@dataclass(frozen=True)
class Wanted:
    """
    What kind of sample to draw.

    # Parameters

    size : `int`, optional (default = `400`)
        How many of the corpus's rows to draw.
    by : `Sequence[str]`, optional (default = `()`)
        The columns whose groups each get enough rows, with an optional period, as in `date:month`.
    coders : `Sequence[str]`, optional (default = `()`)
        The people among whom the rows are shared out.
    overlap : `Optional[int]`, optional (default = `None`)
        How many of the rows all coders get. By default that is 50, or a quarter of a small sample.
    seed : `Optional[int]`, optional (default = `None`)
        The same seed draws the same rows. By default a new one is chosen, and printed.
    dates : `Optional[str]`, optional (default = `None`)
        How to read dates that do not show how they are meant.
    """

    size: int = SIZE
    by: Sequence[str] = ()
    coders: Sequence[str] = ()
    overlap: Optional[int] = None
    seed: Optional[int] = None
    dates: Optional[str] = None

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MOST_ROWS:
            raise InputError(f"--size is {self.size:,}, and must be from 1 to {MOST_ROWS:,}.")
        if self.seed is not None and self.seed < 0:
            raise InputError(f"--seed is {self.seed}, and must be 0 or more.")
        if len({name.strip().casefold() for name in self.coders} - {""}) < len(self.coders):
            raise InputError("--coders has a blank name, or one name twice. Give it as in --coders anna,ben.")
        if any(re.search(r'[\\/:*?"<>|\x00-\x1f]', name) for name in self.coders):
            raise InputError("--coders has a name that can't be part of a file's name. Use letters and digits.")
        if self.size < len(self.coders):
            raise InputError(f"--size is {self.size}, which leaves some of the coders without a row.")
        if self.overlap is not None and len(self.coders) < 2:
            raise InputError("--overlap needs two or more people. Add them, as in --coders anna,ben.")
        if self.overlap is not None and not 0 <= self.overlap <= self.size:
            raise InputError(f"--overlap is {self.overlap:,}, and must be from 0 to the sample's {self.size:,} rows.")

    @property
    def rows_in_common(self) -> int:
        """How many of the rows all coders get."""
        return min(OVERLAP, self.size // 4) if self.overlap is None else self.overlap


def _read(
    file: TableSource, codebook: Optional[Codebook], fitted: Optional[Fitted], options: Options
) -> tuple[SpooledRows, Layout]:
    if fitted:
        return options.read(fitted.kept, file), fitted.kept.layout
    records, layout = text_records(file, options, sure_answer_keys(codebook) if codebook else frozenset())
    table: Spool[tuple[dict[str, Any], Row]] = Spool()
    origins = []
    for chunk in chunked(records, bulk.ROWS_PER_CHUNK):
        table.add(chunk)
        origins += origins_of(row.where for _, row in chunk)
    provenance.say(provenance.of_tables(origins, layout))
    return table, layout


def _groups(table: SpooledRows, layout: Layout, file: TableSource, wanted: Wanted) -> np.ndarray:
    """Returns the number of each row's group, for the rows that have a text."""
    first = next(counted_rows(table), None)
    if first is None:
        raise InputError(f"No row of {file} has a text. Name another file.")
    columns = columns_for(wanted.by, layout.plain(first[0]), first[1].where, ())
    count = 0
    for record, row in counted_rows(table):
        count += 1
        for column in columns:
            column.add(layout.plain(record), row.where, labelled=False)
    if not columns:
        return np.zeros(count, int)
    return Numbers().of(zip(*(column.values(count, wanted.dates) for column in columns), strict=True))


def _labelled_keys(fitted: Fitted) -> list[str]:
    """Returns the key of each row that the model has a label for, under any of its questions."""
    models = [head.judge for head in fitted.heads]
    if not all(model.card.knows_training_rows for model in models):
        raise InputError(
            "This model can't tell which rows are labelled already. Give --model a kd-fit run's directory."
        )
    most = max((model.card.head.random_rows.keys if model.card.head.random_rows else [] for model in models), key=len)
    return most + sorted({key for model in models for key in model.card.out_of_fold} - set(most))


def _unlabelled(table: SpooledRows, fitted: Fitted) -> np.ndarray:
    """Says which rows have no label yet. Of a labelled text's copies, the others may still be drawn."""
    keys = _labelled_keys(fitted)
    numbers = Numbers()
    labelled = numbers.of(keys)
    layout = fitted.judge.layout
    texts = np.array([numbers.get(row_key(layout.as_read(row)), -1) for _, row in counted_rows(table)])
    positions = locate(labelled, np.zeros(len(labelled), int), texts, np.zeros(len(texts), int))
    is_unlabelled = np.ones(len(texts), bool)
    is_unlabelled[positions[positions >= 0]] = False
    logger.info("%s rows are labelled already, and are not drawn again.", f"{np.count_nonzero(~is_unlabelled):,}")
    return is_unlabelled


def _doubt(predictions: Predictions) -> np.ndarray:
    """Returns the size of the error that the model expects of each row's probabilities."""
    heads = len(predictions.model.card.heads)
    items = Items()
    doubt = []
    for chunk, probabilities, _ in predictions.scored():
        counted = probabilities[[items.counts(row) for _, row in chunk]]
        doubt.append(np.sqrt((heads - np.square(counted).sum(axis=1)).clip(min=0)))
    return np.concatenate(doubt)


def _next_round(fitted: Optional[Fitted]) -> int:
    """Returns a number above that of every round which the model has labels from."""
    if fitted is None:
        return 1
    cards = fitted.judge.card.heads
    designs = (design for card in cards if card.random_rows for design in card.random_rows.designs())
    return 1 + max((design.round.number for design in designs if design and design.round), default=1)


def _queues(wanted: Wanted) -> np.ndarray:
    """Returns the number of each drawn row's coder, counting from 1, or 0 where all coders get the row."""
    queues = np.zeros(wanted.size, int)
    if wanted.coders:
        common = np.linspace(0, wanted.size, wanted.rows_in_common, endpoint=False).astype(int)
        others = np.setdiff1d(np.arange(wanted.size), common)
        queues[others] = np.arange(len(others)) % len(wanted.coders) + 1
    return queues


def _shared_out(wanted: Wanted) -> dict[str, list[int]]:
    """Returns the positions of each coder's rows, with the common ones among them."""
    queues = _queues(wanted)
    numbered = enumerate(wanted.coders, 1)
    return {coder.strip(): np.flatnonzero(np.isin(queues, (0, queue))).tolist() for queue, coder in numbered}


def draw_sheets(
    file: TableSource, wanted: Wanted, codebook: Optional[Codebook], fitted: Optional[Fitted], options: Options
) -> CodingSheets:
    """
    Returns the rows that are to be coded.

    # Parameters

    file : `TableSource`
        The corpus.
    wanted : `Wanted`
        What kind of sample to draw.
    codebook : `Optional[Codebook]`
        The questions. By default they are the model's, or else there is one column named `label`.
    fitted : `Optional[Fitted]`
        A model. Rows that it is unsure of get a larger sampling probability, and those that it has labels for get none.
    options : `Options`
        How to read the corpus.
    """
    codebook = codebook or (fitted.kept.layout.codebook if fitted else None)
    table, layout = _read(file, codebook, fitted, options)
    groups = _groups(table, layout, file, wanted)
    rows = len(groups)
    candidates = np.flatnonzero(_unlabelled(table, fitted)) if fitted else np.arange(rows)
    groups = np.unique(groups[candidates], return_inverse=True)[1]
    if wanted.size > len(candidates):
        raise InputError(f"{file} has only {len(candidates):,} rows with a text to draw from. Give a smaller --size.")
    if wanted.size < 2 * (groups.max() + 1) and wanted.by:
        raise InputError(
            f"--by makes {groups.max() + 1:,} groups, which need 2 rows each at least, and better 20. Give a larger "
            "--size or fewer --by, or group dates by a longer period, as in --by date:year."
        )

    seed = int(np.random.default_rng().integers(10**6)) if wanted.seed is None else wanted.seed
    doubt = _doubt(table)[candidates] if isinstance(table, Predictions) else None
    drawn, probabilities = allocation.draw(groups, wanted.size, np.random.default_rng(seed), doubt)
    logger.info("Drew %s of %s rows with a text, with --seed %d.", f"{wanted.size:,}", f"{len(candidates):,}", seed)

    positions = candidates[drawn]
    record_at: dict[int, dict[str, Any]] = {position: {} for position in positions.tolist()}
    hashes = np.zeros(rows, np.int64)
    for position, (record, row) in enumerate(counted_rows(table)):
        hashes[position] = text_hash(row)
        if position in record_at:
            record_at[position] = dict(layout.plain(record))
    designs = rounds.recorded(
        hashes, positions, probabilities, _queues(wanted), _next_round(fitted), rows - len(candidates)
    )
    records = [
        record | {SAMPLE_PROBABILITY: design.probability, SAMPLE_DRAW: draw_cell(design)}
        for record, design in zip(record_at.values(), designs, strict=True)
    ]
    labels = fitted.kept.spelt_labels if fitted else ()
    return CodingSheets(records, (positions + 1).tolist(), layout, codebook, labels, _shared_out(wanted))
