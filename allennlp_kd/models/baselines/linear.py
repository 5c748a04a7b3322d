import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from allennlp_kd.data.rows import Row
from allennlp_kd.metrics.calibration import mixture_logits
from allennlp_kd.models.student import LabelledBatch, Student
from allennlp_kd.readers.pair_reader import Source

NGRAMS: tuple[dict[str, Any], ...] = (
    {"analyzer": "word", "ngram_range": (1, 2), "token_pattern": r"(?u)\b\w\w+\b|^\S"},
    {"analyzer": "char_wb", "ngram_range": (2, 5)},
)
MAX_TARGETS = 50
"""With more, each has too few rows for a model of its own, and one model serves them all."""
NEVER = -10.0
"""The logit of a label that a target's training rows lack."""


class Regression(NamedTuple):
    vectorizers: list[TfidfVectorizer]
    weights: np.ndarray
    """(features, labels)"""
    intercepts: np.ndarray

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        return (
            scipy.sparse.hstack([v.transform(texts) for v in self.vectorizers]).tocsr() @ self.weights + self.intercepts
        )


def _fit(texts: Sequence[str], gold: Sequence[int], labels: int, strength: float) -> Regression:
    vectorizers = [TfidfVectorizer(sublinear_tf=True, **ngrams) for ngrams in NGRAMS]
    features = scipy.sparse.hstack([vectorizer.fit_transform(texts) for vectorizer in vectorizers]).tocsr()
    weights, intercepts = np.zeros((features.shape[1], labels)), np.full(labels, NEVER)
    present = sorted(set(gold))
    intercepts[present] = 0.0
    if len(present) > 1:
        # scikit-learn 1.10 replaces C by its inverse.
        penalty = {"alpha": 1 / strength} if "alpha" in LogisticRegression().get_params() else {"C": strength}
        fitted = LogisticRegression(**penalty, class_weight="balanced", max_iter=1000).fit(features, gold)
        # With two labels, scikit-learn gives only the second one's logit.
        scored = present[-len(fitted.coef_) :]
        weights[:, scored], intercepts[scored] = fitted.coef_.T, fitted.intercept_
    return Regression(vectorizers, weights, intercepts)


def _target(row: Row) -> str:
    return (row.group or "").casefold()


def _by_target(rows: Sequence[Row], targets: Collection[str]) -> Iterator[tuple[str, list[int], list[str]]]:
    """Each target's positions and texts. Rows of any other target go under "". One model for all reads both texts."""
    positions = defaultdict(list)
    for position, row in enumerate(rows):
        positions[_target(row) if _target(row) in targets else ""].append(position)
    pooled = "" in targets or not targets
    for target, own in positions.items():
        yield target, own, [f"{rows[i].first} {rows[i].second}" if pooled else rows[i].first for i in own]


@Model.register("tfidf_linear")
class Linear(Student):
    """Registered as `tfidf_linear`. For each target, logistic regression with balanced classes and inverse
    penalty `strength`, on TF-IDF of word 1-2-grams and character 2-5-grams.

    A target that it never saw gets the mean of all targets' probabilities. It takes no training steps, and
    is stored as plain arrays: every target's features one after another, and their names as UTF-8 JSON.
    """

    reads = "rows"
    ARRAYS = ("names", "idf", "weights", "intercepts")

    def __init__(self, vocab: Vocabulary, strength: float = 10.0) -> None:
        super().__init__(vocab)
        self.strength = strength
        for name in self.ARRAYS:
            self.register_buffer(name, torch.zeros(0))

    def _store(self, **arrays: torch.Tensor) -> None:
        for name, array in arrays.items():
            setattr(self, name, array.to(getattr(self, name).device))
        self.__dict__.pop("_regressions", None)

    def _load_from_state_dict(self, state: dict[str, torch.Tensor], prefix: str, *args: Any) -> None:
        """The arrays' sizes are known only from the weights."""
        self._store(**{name: state[prefix + name] for name in self.ARRAYS if prefix + name in state})
        super()._load_from_state_dict(state, prefix, *args)

    def fit(self, rows: Sequence[Row]) -> None:
        targets = set(map(_target, rows))
        gold = [self.vocab.get_token_index(row.label, "labels") for row in rows]
        labels = self.vocab.get_vocab_size("labels")
        fitted = {
            target: _fit(texts, [gold[i] for i in own], labels, self.strength)
            for target, own, texts in _by_target(rows, targets if len(targets) <= MAX_TARGETS else ())
        }
        names = {
            target: [v.get_feature_names_out().tolist() for v in own.vectorizers] for target, own in fitted.items()
        }
        self._store(
            names=torch.frombuffer(bytearray(json.dumps(names).encode()), dtype=torch.uint8).clone(),
            idf=torch.tensor(np.concatenate([v.idf_ for own in fitted.values() for v in own.vectorizers])).float(),
            weights=torch.tensor(np.concatenate([own.weights for own in fitted.values()])).float(),
            intercepts=torch.tensor(np.stack([own.intercepts for own in fitted.values()])).float(),
        )

    def prepare(self, batches: Iterable[LabelledBatch]) -> None:
        self.fit([source.row for batch in batches for source in batch.sources])

    @cached_property
    def _regressions(self) -> dict[str, Regression]:
        names, idf, weights, intercepts = (getattr(self, name).cpu().numpy() for name in self.ARRAYS)
        regressions, end = {}, 0
        for (target, vocabularies), own in zip(json.loads(names.tobytes()).items(), intercepts, strict=True):
            start, vectorizers = end, []
            for ngrams, vocabulary in zip(NGRAMS, vocabularies, strict=True):
                vectorizers.append(TfidfVectorizer(sublinear_tf=True, vocabulary=vocabulary, **ngrams))
                vectorizers[-1].idf_ = idf[end : end + len(vocabulary)].astype(np.float64)
                end += len(vocabulary)
            regressions[target] = Regression(vectorizers, weights[start:end].astype(np.float64), own)
        return regressions

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        logits = np.zeros((len(rows), self.vocab.get_vocab_size("labels")), np.float32)
        for target, own, texts in _by_target(rows, self._regressions):
            if target in self._regressions:
                logits[own] = self._regressions[target].logits(texts)
            else:
                logits[own] = mixture_logits([regression.logits(texts) for regression in self._regressions.values()])
        return logits

    def classify(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
        return {"logits": torch.from_numpy(self.logits([source.row for source in sources])).to(self.idf.device)}
