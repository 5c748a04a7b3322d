"""How well the coders of a table agree, without any model."""

from collections.abc import Sequence
from typing import Optional

import numpy as np

from allennlp_kd.data.cells import label_key
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.codebook import Codebook
from allennlp_kd.data.combined import row_of_head
from allennlp_kd.data.kinds import holds_claims
from allennlp_kd.data.labels import LabelSet, labels_in
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.data.votes import as_first_given, vote_counts, with_votes_joined
from allennlp_kd.errors import InputError
from allennlp_kd.statistics.coders import ONE_VALUE, Coders, agreement
from allennlp_kd.tables.table import Table


def _codebook_of_votes(table: Table, rows: Sequence[Row]) -> Codebook:
    votes = [row.labelled_as(vote) for row in rows for _, vote in row.votes]
    if len({label_key(vote.label) for vote in votes}) == 1:
        raise InputError(
            f"{table}: Krippendorff's alpha is not defined, {ONE_VALUE}. The coders agree on {votes[0].label!r} in all "
            f"{len(rows):,} rows. Have them code some rows of another label too."
        )
    return Codebook.of_labels(labels_in(votes))


def agreement_by_head(table: Table, coders: Sequence[str], codebook: Optional[Codebook]) -> dict[str, Coders]:
    """Returns the agreement on each question, or each of its several labels, for which some row has two votes.

    They are in the `coders` columns or in a row each, and count as they were given before any review.
    """
    kind = ClaimLayout if holds_claims(table, codebook) else StanceLayout
    layout = kind(coders=tuple(coders), codebook=codebook)
    joined = as_first_given(with_votes_joined(layout.rows(table, "train")))
    rows = [row for row in joined if any(len(answer.votes) > 1 for answer in row.answers)]
    by_head = {}
    for head in (codebook or _codebook_of_votes(table, rows)).heads if rows else ():
        labels = LabelSet(head.labels)
        counts = np.array([vote_counts(row_of_head(head, row), labels) for row in rows])
        of_head = agreement(counts, ordered=head.question.ordered)
        if of_head:
            by_head[head.name] = of_head
    if not by_head:
        raise InputError(f"No row of {table} has two labels. Name the coders' columns, or add a column named 'coder'.")
    return by_head
