"""Cross-validation's folds."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import split_key

Fold = tuple[np.ndarray, np.ndarray]
"""The positions of the rows to train on, and of those to score."""


def folds_of(rows: Sequence[Row], count: int, seed: int) -> list[Fold]:
    """Every row is scored once. The labels are spread evenly, and rows of one split key stay together."""
    keys = list(map(split_key, rows))
    splitter = StratifiedGroupKFold(min(count, len(set(keys))), shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        # A label with fewer rows than there are folds has been warned of in our own words.
        warnings.simplefilter("ignore", UserWarning)
        folds = list(splitter.split(keys, [row.label for row in rows], keys))
    return [fold for fold in folds if len(fold[1])]
