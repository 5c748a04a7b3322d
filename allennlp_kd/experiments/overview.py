"""Says what was read, before training and in the report."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Optional

from allennlp_kd import runs, storage
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.readers.pair_reader import PairReader
from allennlp_kd.readers.selection import overlap

logger = logging.getLogger(__name__)

ROWS_TO_MEASURE = 2000
"""The share of rows that are cut to length is measured on about this many."""


def _counts(values: Iterable[Optional[str]], most: int = 12) -> str:
    counts = Counter(values).most_common()
    listed = ", ".join(f"{value} {count:,}" for value, count in counts[:most])
    return listed + (f", and {len(counts) - most} more" if len(counts) > most else "")


def _lines(plan: Plan, reader: PairReader) -> Iterator[str]:
    train, committee = plan.parts["train"], plan.settings.committee
    for name, rows in plan.parts.items():
        if committee and name == "validation":
            yield "Validation: every training row, out of fold"
        else:
            yield f"{name.replace('_', ' ').capitalize()}: {len(rows):,} rows ({_counts(row.label for row in rows)})"
    if plan.uses_target:
        yield f"Targets: {_counts(row.target for row in train)}"
    if committee and (plan.pool.real or plan.pool.left_out):
        left_out = "".join(f"; left out: {count:,} that {reason}" for reason, count in plan.pool.left_out.items())
        yield f"Unlabelled: {plan.pool.real:,} rows{left_out}"
    if indexer := reader.pair_indexer:
        rows = train[:: len(train) // ROWS_TO_MEASURE + 1]
        cut = sum(indexer.is_cut(row.first, " ".join(reader.shorten(row) or [row.second])) for row in rows)
        yield f"{cut / len(rows):.1%} of training rows are cut to max_length, {indexer.max_length} pieces."
    for name, count in overlap(plan.parts, committee).items():
        if count:
            yield f"Warning: {count} {name.replace('_', ' ')} rows are also training rows, which flatters their scores."


def describe(plan: Plan, reader: PairReader, directory: Optional[Path] = None, aloud: bool = True) -> None:
    """With a `directory`, the lines are also kept there for the report."""
    lines = list(_lines(plan, reader))
    for line in lines if aloud else ():
        logger.log(logging.WARNING if line.startswith("Warning: ") else logging.INFO, line.removeprefix("Warning: "))
    if directory:
        storage.write_json(directory / runs.ROWS, {"format": runs.FORMAT, "lines": lines})
