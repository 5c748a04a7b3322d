"""Says what was read, before training and in the report."""

import difflib
import json
import re
import shlex
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Optional

from allennlp_kd.data import leaks
from allennlp_kd.data.cells import label_key
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.provenance import WARNING, of_tables, say
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import contradictions
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.statistics.scores import Task, spelt_alike
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run
from allennlp_kd.tables.headers import Origin, origins_of

NO_ANSWER = re.compile(r"-1|-9+|[-–—?.]+|#?n/?a|nan|null|nil|tbd|todo|skip(ped)?|unlabell?ed|missing")


def counts_of(values: Iterable[Optional[str]], most: int = 12) -> str:
    """Lists the commonest values, each with how often it occurs."""
    counts = Counter(values).most_common()
    listed = ", ".join(
        f"{textwrap.shorten(str(value), 60, placeholder='…')} {count:,}" for value, count in counts[:most]
    )
    return listed + (f", and {len(counts) - most} more" if len(counts) > most else "")


def of_labels(given: Sequence[Row], labels: LabelSet, labels_were_named: bool) -> Iterator[str]:
    """Points out what may be a slip among the labels of the training file's rows."""
    first_rows = {row.label: row for row in reversed(given)}
    written = Counter(row.label for row in given if row.label)
    merged = defaultdict(list)
    for label, count in written.items():
        row = first_rows[label]
        merged[labels.resolve(row)].append(label)
        if labels_were_named or labels.resolve(row) != label:
            continue
        common = [other for other in written if written[other] > 20 * count]
        warning = f"{WARNING}{row.where}: {label!r} becomes a label of its own, with {count} rows"
        if NO_ANSWER.fullmatch(label_key(label)):
            flag = f"--set label_names={shlex.quote(json.dumps({label: None}))}"
            yield f"{warning}. If it means not labelled, use {flag}"
        elif near := difflib.get_close_matches(label, common, n=1):
            yield f"{warning}. Was {near[0]!r} meant?"
    for name, spellings in merged.items():
        if name and len(set(map(label_key, spellings))) > 1:
            listed = " and ".join(f"{label!r} ({written[label]:,})" for label in spellings)
            yield f"{WARNING}The labels {listed} are both read as {name!r}. To part them, list both with --set labels."


def contradictory(rows: Sequence[Row]) -> list[list[Row]]:
    """Returns the rows of each pair that has several labels, unless those are votes or its evidence was made."""
    return contradictions(row for row in rows if not (row.has_votes or row.evidence_source))


def of_contradictions(rows: Sequence[Row], called: str = "labels") -> Iterator[str]:
    """Warns of texts that occur with different labels."""
    clashes = contradictory(rows)
    if clashes:
        first, *rest = clashes[0]
        other = next(row for row in rest if row.label != first.label)
        yield (
            f"{WARNING}{len(clashes):,} text(s) have contradictory {called}, such as {first.label!r} in {first.where} "
            f"and {other.label!r} in {other.where}. All are learnt. Correct them, or if they are several people's, "
            "add a column named 'coder'."
        )


def of_files(train: Optional[str], data: Data, further_origins: Sequence[Origin]) -> Iterator[str]:
    """Says how each file was read: those of the parts, and the `further_origins` of unlabelled rows."""
    # Joined votes name only the first coder's file.
    as_written = data.reader.tables.rows(data.reader.layout, train, "train") if train else []
    origins = origins_of(row.where for rows in (as_written, *data.parts.values()) for row in rows)
    return of_tables([*origins, *further_origins], data.reader.layout)


def of_part(name: str, rows: Sequence[Row]) -> str:
    """Counts the rows of one part, by label."""
    return f"{name.replace('_', ' ').capitalize()}: {len(rows):,} rows ({counts_of(row.label for row in rows)})"


def of_targets(data: Data) -> Iterator[str]:
    """Counts the rows of each target, if there are targets."""
    if data.uses_target:
        yield f"Targets: {counts_of(spelt_alike([row.target for row in data.examples]))}"


def of_left_out(data: Data) -> Iterator[str]:
    """Says which rows are in no part, and why."""
    return (f"Left out: {line}" for line in data.parts.left_out)


def of_overlap(
    learnt: Sequence[Row], scored: Sequence[Row], called: str, task: Task, is_published: bool = False
) -> Iterator[str]:
    """Says what the `scored` rows, which the user knows as `called`, share with the `learnt` ones."""
    counts = leaks.shared(learnt, scored, task.kind == "verification")
    overlap = ", and ".join(f"{count:,} of {len(scored):,} {called} {what}" for what, count in counts.items())
    if overlap and is_published:
        yield f"{overlap}. A published set is scored whole, so that its figures can be compared with the papers'."
    elif overlap:
        yield f"{WARNING}{overlap}, so their score may not hold for rows that are wholly new."


def of_held_out(part: str, data: Data) -> Iterator[str]:
    """Says which rows of a held-out part are not scored, and what the others share with the training rows."""
    parts = data.parts
    called = f"{part.replace('_', ' ')} rows"
    copies = list(parts.copies.get(part, {}).values())
    if copies:
        yield (
            f"Not scored: {len(copies):,} of {len(copies) + len(parts[part]):,} {called} are copies or near copies of "
            f"training rows, such as {copies[0].where}. They are still predicted."
        )
    yield from of_overlap(parts["train"], parts[part], called, data.task, part in parts.published)


def keep(lines: Sequence[str], run: Run) -> None:
    """Stores the lines in a run's directory, for its report."""
    storage.write_json(run.overview_file, {"format": runs.FORMAT, "lines": lines, "started_in": str(Path.cwd())})


def describe(lines: Sequence[str], run: Optional[Run] = None) -> None:
    """Says the lines and, given a `run`, keeps them there."""
    say(lines)
    if run:
        keep(lines, run)
