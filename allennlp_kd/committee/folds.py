"""Cross-validation's folds."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import split_key
from allennlp_kd.models.baselines.linear import MAX_TARGETS

Fold = tuple[np.ndarray, np.ndarray]
"""The positions of the rows to train on, and of those to score."""


def folds_of(rows: Sequence[Row], count: int, seed: int, whole_targets: bool = False) -> list[Fold]:
    """Every row is scored once. The labels are spread evenly, and no split key is on both sides of a fold.

    With `whole_targets`, no target is either. A text that has several targets then trains in fewer folds.
    """
    keys = list(map(split_key, rows))
    groups = [str(row.target).casefold() for row in rows] if whole_targets else keys
    splitter = StratifiedGroupKFold(min(count, len(set(groups))), shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        # A label with fewer rows than there are folds has been warned of in our own words.
        warnings.simplefilter("ignore", UserWarning)
        folds = list(splitter.split(groups, [row.label for row in rows], groups))
    numbers = np.unique(np.array(keys, object), return_inverse=True)[1]
    return [(train[~np.isin(numbers[train], numbers[held])], held) for train, held in folds if len(held)]


def can_hold_out_targets(rows: Sequence[Row], seed: int) -> bool:
    """Whether targets are many, as they are where new ones keep coming, and most texts have only one or two."""
    if len({str(row.target).casefold() for row in rows}) <= MAX_TARGETS:
        return False
    return all(len(train) > len(rows) / 4 for train, _ in folds_of(rows, 3, seed, whole_targets=True))
