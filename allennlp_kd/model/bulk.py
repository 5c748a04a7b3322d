"""Prediction for a whole table, in memory that does not grow with it."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Optional

import numpy as np
from more_itertools import chunked, peekable
from tqdm import tqdm

from allennlp_kd.data import provenance
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.model.journal import Journal
from allennlp_kd.model.priors import estimated_priors, given_priors, under_priors
from allennlp_kd.model.scorer import Details
from allennlp_kd.tables.headers import Origin, origins_of
from allennlp_kd.tables.spool import Spool
from allennlp_kd.tables.table import Table, TableSource

if TYPE_CHECKING:
    from allennlp_kd.model.trained import TrainedModel

GROUNDS = ("evidence_used", "missing_from_evidence")
"""What a prediction for a claim may show of its evidence."""
Records = Iterable[tuple[dict[str, Any], Row]]
Priors = Optional[str | Mapping[str, Any]]
Chunk = list[tuple[dict[str, Any], Row]]
ROWS_PER_CHUNK = 2048
"""Two chunks are in memory at once: one is scored while the other is written."""
ROWS_TO_MEASURE = 2000
"""The share of texts that are cut is worked out on at most this many rows, so that it costs next to nothing."""


def with_targets(read: Callable[[Layout], Records], layout: Layout, targets: Sequence[str]) -> Records:
    """Yields the records that `read` gives. With `targets`, it yields each of them once for each target."""
    if not targets:
        yield from read(layout)
        return
    if not isinstance(layout, StanceLayout) or not layout.needs_target:
        raise InputError("This model reads no target. Leave --target out.")
    if not all(map(str.strip, targets)):
        raise InputError("A --target is empty. Give each a name.")
    for record, row in read(replace(layout, needs_target=False)):
        if row.target:
            raise InputError(
                f"{row.where} has its own target, {row.target!r}. Leave --target out, or remove that column."
            )
        for target in targets:
            yield record | {"target": target}, layout.with_target(row, target)


class Predictions:
    """The predictions for some records, which are made as they are asked for.

    All records are read before any is scored, which finds bad input before the long work. Meanwhile they wait on disk.

    # Parameters

    model : `TrainedModel`
        The model that scores the rows.
    records : `Records`
        Each of the user's records, with its row.
    priors : `Priors`, optional (default = `None`)
        Each label's share among the rows, or `estimate`. By default the probabilities stay as the model gives them.
    """

    def __init__(self, model: "TrainedModel", records: Records, priors: Priors = None) -> None:
        has_priors = priors is not None and len(priors) > 0
        if has_priors:
            model.require_calibration("Priors")
            if not any(head.priors for head in model.card.heads):
                raise InputError(
                    "This folder lacks the priors that its probabilities reflect, so it can't be given others. "
                    "Export its archive again with kd-export."
                )
        self.model = model
        self.journal = Journal(model, model.kept_answers)
        self.origins: list[Origin] = []
        self.blank = 0
        """How many rows have no text, and so get an empty prediction."""
        self.said: list[str] = []
        """What the user was told of these rows."""
        self._given_priors = given_priors(priors, model)
        self._headers: set[str] = set()
        self._row_count = 0
        self._spool: Spool[tuple[dict[str, Any], Row]] = Spool()
        for chunk in chunked(records, ROWS_PER_CHUNK):
            self._add(chunk)
        self._changes_priors = has_priors and self._row_count > self.blank
        self._warn_of_cut_texts()

    def _add(self, chunk: Chunk) -> None:
        self._spool.add(chunk)
        self._row_count += len(chunk)
        self.origins = list(dict.fromkeys(self.origins + origins_of(row.where for _, row in chunk)))
        for record, row in chunk:
            self._headers.update(record)
            self.model.warn_of_unseen(row.target)
            if not row.first:
                self.blank += 1

    def _warn_of_cut_texts(self) -> None:
        """Says how many texts are longer than the model reads. Of many rows, it looks at evenly spaced ones."""
        with_text = self._row_count - self.blank
        if not with_text or self.model.layout.in_pieces:
            return
        step = math.ceil(with_text / ROWS_TO_MEASURE)
        rows = (row for chunk in self.chunks() for _, row in chunk if row.first)
        sample = list(itertools.islice(rows, 0, None, step))
        cut = self.model.count_cut(sample)
        if cut:
            how_many = f"{cut:,}" if step == 1 else f"about {cut / len(sample):.1%}"
            way_out = "use kd-fit with --set in_pieces=true"
            if not isinstance(self.model.layout, StanceLayout):
                way_out = "give its evidence as a list of short sentences"
            warning = (
                f"{provenance.WARNING}This model reads only the start of {how_many} of the {with_text:,} texts. To "
                f"read more of a long text, train with a larger max_length, or {way_out}."
            )
            self.say([warning])

    def say(self, lines: Sequence[str]) -> None:
        """Tells the user these lines, and remembers them."""
        provenance.say(lines)
        self.said += lines

    def __len__(self) -> int:
        return self._row_count

    def chunks(self) -> Iterator[Chunk]:
        """Yields the records with their rows, a few thousand at a time."""
        return self._spool.chunks()

    def scored(self) -> Iterator[tuple[Chunk, np.ndarray, Sequence[Details]]]:
        """Yields each chunk with its probabilities, before any change of priors, and its rows' details."""
        progress = tqdm(total=len(self), desc="Predicting", unit="rows", delay=2, leave=False)
        with progress, ThreadPoolExecutor(1) as scorer:

            def start(chunk: Chunk) -> tuple[Chunk, Future]:
                return chunk, scorer.submit(self.journal.explained, [row for _, row in chunk])

            started = peekable(map(start, self.chunks()))
            for chunk, answer in started:
                # This starts the next chunk, which is then scored while the caller writes this one.
                started.peek(None)
                logits, details = answer.result()
                progress.update(len(chunk))
                yield chunk, self.model.probabilities(logits), details

    def _of_rows_with_text(self) -> np.ndarray:
        by_chunk = (of_chunk[[bool(row.first) for _, row in chunk]] for chunk, of_chunk, _ in self.scored())
        return np.concatenate(list(by_chunk))

    @cached_property
    def _under_priors(self) -> Callable[[np.ndarray], np.ndarray]:
        """The function that moves the model's probabilities to the priors that were asked for."""
        if not self._changes_priors:
            return np.asarray
        priors = self._given_priors or estimated_priors(self.model, self._of_rows_with_text())
        return partial(under_priors, self.model, priors)

    @property
    def probabilities(self) -> np.ndarray:
        """All probabilities, as (rows, labels)."""
        by_chunk = [probabilities for _, probabilities, _ in self.scored()]
        return self._under_priors(np.concatenate([np.zeros((0, len(self.model.labels))), *by_chunk]))

    def __iter__(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Yields each record with its prediction."""
        # Estimating the priors reads every chunk, so it must be over before the loop starts to read them.
        under_priors = self._under_priors
        for chunk, probabilities, details in self.scored():
            for (record, row), shifted, own in zip(chunk, under_priors(probabilities), details, strict=True):
                yield record, self.model.describe(row, shifted, own)

    def added_headers(self, headers: Iterable[Any] = ()) -> dict[str, str]:
        """Returns the header of each column that is added. None is a header of the records, or one of `headers`."""
        taken = {str(header).strip().casefold() for header in (*self._headers, *headers)}
        added = {}
        for name in self.model.column_names():
            header = name
            while header.casefold() in taken:
                header = f"predicted_{header}"
            added[name] = header
        return added

    def table(self) -> Generator[dict[str, Any], None, None]:
        """Yields the user's records, with the prediction's columns added."""
        headers = self.added_headers()
        for record, prediction in self:
            for key in [key for key in prediction if key.endswith("probabilities")]:
                prefix = key.removesuffix("probabilities")
                prediction |= {f"{prefix}probability_{label}": value for label, value in prediction[key].items()}
            wanted = (name for name in headers if name not in GROUNDS or name in prediction)
            yield record | {headers[name]: prediction.get(name) for name in wanted}


def records_at(source: TableSource, layout: Layout, targets: Sequence[str]) -> tuple[Records, Layout]:
    """Returns the records of a table to predict, and the layout that reads them."""
    table = Table.of(source)
    layout = replace(layout, allow_blank=True)
    if isinstance(layout, StanceLayout) and not table.is_stream:
        wants_question = layout.needs_target and not targets
        first = layout.first_records(table, None)
        layout = layout.with_prose(first, questions=wants_question and "target" not in layout.roles_in(first[0]))
    return with_targets(lambda reader: reader.records(table), layout, targets), layout
