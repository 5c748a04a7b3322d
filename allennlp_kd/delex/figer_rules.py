"""Weighs a language model's scores for a name against the tagger's label."""

from functools import cache

import numpy as np

from allennlp_kd.delex.figer_types import TYPES, coarse_type_of_path
from allennlp_kd.delex.mentions import coarse_type


@cache
def _prior(label: str) -> np.ndarray:
    return np.array([4.0 * (coarse_type_of_path(path) == coarse_type(label)) for path in TYPES])


def choose_type(scores: np.ndarray, text: str, start: int, end: int, label: str) -> str:
    return TYPES[int((scores + _prior(label)).argmax())]
