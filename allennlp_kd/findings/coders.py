"""How well the coders of a table agree, without any model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from allennlp_kd import runs
from allennlp_kd.analysis.coders import agreement
from allennlp_kd.data.labels import LabelSet, labels_in
from allennlp_kd.data.votes import labelled_as, vote_counts, with_votes_joined
from allennlp_kd.errors import InputError
from allennlp_kd.experiments.inputs import LAYOUTS, reader_for
from allennlp_kd.settings import Settings


def agreement_in(path: str, coders: Sequence[str]) -> runs.Coders:
    layout = LAYOUTS[reader_for(Settings(train=str(path)))](coders=tuple(coders))
    rows = [row for row in with_votes_joined(layout.rows(path, "train")) if len(row.votes) > 1]
    if rows:
        labels = LabelSet(labels_in([replace(row, **labelled_as(vote)) for row in rows for _, vote in row.votes]))
    if not (found := rows and agreement(np.array([vote_counts(row, labels) for row in rows]))):
        raise InputError(f"No row of {path} has two labels. Name the coders' columns, or add a column named 'coder'.")
    return found
