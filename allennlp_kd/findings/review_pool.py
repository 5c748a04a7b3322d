"""Which of a corpus's rows are still without a label, and a random draw from them."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Optional

from allennlp_kd.data.cells import tidy
from allennlp_kd.data.items import pair_key
from allennlp_kd.data.leaks import bare
from allennlp_kd.data.reviewed import Records
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import with_votes_joined
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.statistics.review import draw_next


def _id(row: Row) -> Optional[str]:
    """A workbook may give back as text an id that was a number."""
    return tidy(row.id) or None


def positions_in(corpus: Sequence[Row], rows: Sequence[Row]) -> dict[int, int]:
    """
    Finds rows in a corpus, and returns a dictionary from the position of each that is there to its position there.

    Each row accounts for one of the corpus's rows, so the other copies of its text are not found. Where both have an
    id, the ids must be equal too. A row of the corpus that has no target may stand for a row with any target.
    """
    by_id: dict[tuple[str, str, Optional[str]], list[int]] = defaultdict(list)
    by_text: dict[tuple[str, str], list[int]] = defaultdict(list)
    # Lists are used up from their ends, where the copies that carry a label go.
    for position in sorted(range(len(corpus)), key=lambda position: bool(corpus[position].label)):
        by_id[(*pair_key(corpus[position]), _id(corpus[position]))].append(position)
        by_text[pair_key(corpus[position])].append(position)

    by_item: dict[int, int] = {}
    used: set[int] = set()
    for number in sorted(range(len(rows)), key=lambda number: _id(rows[number]) is None):
        row = rows[number]
        text, second = pair_key(row)
        pairs = [(text, second), (text, "")]
        if _id(row):
            candidates = [by_id.get((*pair, row_id), []) for row_id in (_id(row), None) for pair in pairs]
        else:
            candidates = [by_text.get(pair, []) for pair in pairs]
        for positions in candidates:
            while positions and positions[-1] in used:
                positions.pop()
            if positions:
                by_item[number] = positions[-1]
                used.add(positions[-1])
                break
    return by_item


class NextRows(NamedTuple):
    """The result of `draw_rows`."""

    drawn: Records
    """The rows to label next, in a random order."""
    left_over: Records
    """The labelled table's blank rows that were not drawn, and that the unlabelled file does not have."""


def draw_rows(answered: Records, blank: Records, corpus: Records, tested: Sequence[Row], count: int) -> NextRows:
    """
    Draws rows to label, giving every row without a label the same sampling probability.

    # Parameters

    answered : `Records`
        The labelled table's rows that have a label. They are not drawn, but other copies of their texts may be.
    blank : `Records`
        The labelled table's other rows.
    corpus : `Records`
        The unlabelled file's rows, which may include those of the labelled table.
    tested : `Sequence[Row]`
        The test rows. No copy of their texts is drawn, since the next model would then train on its test.
    count : `int`
        How many rows to draw.
    """
    items = with_votes_joined(row for _, row in answered)
    located = positions_in([row for _, row in corpus], items + [row for _, row in blank])
    pool = corpus + blank
    test_texts = {bare(row.first) for row in tested}
    taken = set(located.values())
    for position, (_, row) in enumerate(pool):
        if not row.first or (test_texts and bare(row.first) in test_texts):
            taken.add(position)
    positions = draw_next(len(pool), taken, count, seed=len(answered))
    drawn = set(positions)
    left_over = [
        blank[number]
        for number in range(len(blank))
        if len(items) + number not in located and len(corpus) + number not in drawn
    ]
    return NextRows([pool[position] for position in positions], left_over)


def with_targets(fitted: Fitted, records: Records) -> Records:
    """Returns the records, giving each that lacks a target one of the model's targets at random."""
    targets = fitted.judge.card.targets
    generator = random.Random(len(records))
    completed = []
    for record, row in records:
        if targets and not row.target:
            target = generator.choice(targets)
            record = record | {fitted.layout.roles_in(record).get("target", "target"): target}
            row = fitted.layout.with_target(row, target)  # type: ignore[attr-defined]
        completed.append((record, row))
    return completed
