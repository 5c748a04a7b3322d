"""The n-gram baseline, and its logistic regression."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
import torch
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.extmath import safe_sparse_dot

from allennlp_kd.data.rows import Row
from allennlp_kd.model.ngrams import ANALYZERS, Ngrams, by_target
from allennlp_kd.model.scorer import shares_of
from allennlp_kd.models.student import LabelledBatch, Student, labels_of
from allennlp_kd.plugin.models.arrays import Arrays
from allennlp_kd.plugin.models.baselines import rare_ngrams
from allennlp_kd.readers.pair_reader import Source

MAX_TARGETS = 50
"""With more, each has too few rows for a model of its own, and one model serves them all."""
FEWEST_ROWS = 15
"""With fewer rows for each target, hardly any n-gram is common within one, and one model serves them all too."""
NEVER = -10.0
"""The logit of a label that a target's training rows lack."""
MOST_ROWS_FACTORISED = 4000
MANY_LABELS = 10
"""L-BFGS keeps some 25 copies of the weights. With more labels than this, a regression is solved in leaner ways."""

Coefficients = tuple[np.ndarray, np.ndarray]
"""The weights, as (features, labels), and the intercepts."""
Regress = Callable[[Any, list[int]], Coefficients]
"""Gives the weights and intercepts for the features of the rows at some positions."""


def in_span_of_rows(features: Any, regress: Callable[[Any], Coefficients]) -> Coefficients:
    """Returns what `regress` gives for the features, which must be a regression with a squared penalty.

    Its weights lie in the span of the rows. Where those are fewer than the features, the same model is found in that
    smaller space, so that hundreds of labels take little time and memory.
    """
    rows, width = features.shape
    if rows >= width or rows > MOST_ROWS_FACTORISED:
        return regress(features)
    products = safe_sparse_dot(features, features.T, dense_output=True).astype(np.float64)
    # Equal rows would leave the products without a factor.
    factor = np.linalg.cholesky(products + 1e-5 * max(products.max(), 1e-6) * np.eye(rows))
    weights, intercepts = regress(factor)
    return features.T @ scipy.linalg.solve_triangular(factor.T, weights), intercepts


def _fit_logistic(features: Any, shares: np.ndarray, strength: float) -> Coefficients:
    totals = shares.sum(axis=0)
    weights = np.zeros((features.shape[1], len(totals)))
    intercepts = np.full(len(totals), NEVER)
    present = np.flatnonzero(totals)
    intercepts[present] = 0.0
    if len(present) > 1:
        rows, gold = np.nonzero(shares)
        counts = strength * shares[rows, gold] * len(shares) / (len(present) * totals[gold])
        solver = "lbfgs" if len(present) <= MANY_LABELS else "newton-cg"
        with warnings.catch_warnings():
            # Of many labels, each may have only a row or two.
            warnings.filterwarnings("ignore", "The number of unique classes is greater")
            fitted = LogisticRegression(solver=solver, max_iter=1000).fit(features[rows], gold, counts)
        # With two labels, scikit-learn gives only the second one's logit.
        scored = present[-len(fitted.coef_) :]
        weights[:, scored] = fitted.coef_.T
        intercepts[scored] = fitted.intercept_
    return weights, intercepts


def fit_regression(features: Any, shares: np.ndarray, strength: float) -> Coefficients:
    """Fits logistic regression with balanced classes. `strength` is the inverse penalty."""
    regress = partial(_fit_logistic, shares=shares, strength=strength)
    return regress(features) if shares.shape[1] <= MANY_LABELS else in_span_of_rows(features, regress)


@Model.register("tfidf_linear")
class Linear(Arrays, Student):
    """
    For each target, logistic regression with balanced classes on TF-IDF of word 1-2-grams and character 2-5-grams.

    It takes no steps. It is stored as every target's features one after another, and their names as UTF-8 JSON.

    Registered as a `Model` with name "tfidf_linear".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    strength : `float`, optional (default = `10.0`)
        The inverse of the penalty on the weights.
    """

    reads = "rows"
    ARRAYS = ("names", "idf", "weights", "intercepts")

    def __init__(self, vocab: Vocabulary, strength: float = 10.0) -> None:
        super().__init__(vocab)
        self.strength = strength
        self.labels = labels_of(vocab)
        self.reserve()

    def fit_by(self, rows: Sequence[Row], regress: Regress, keeps_rare: bool, definitions: Sequence[Row] = ()) -> None:
        """Finds the n-grams of the rows and then of the `definitions`, and has `regress` fit their weights.

        Unless it `keeps_rare`, it leaves out those that only one text has, and can then be shared as it is.
        """
        private = len(rows)
        rows = [*rows, *definitions]
        targets = {str(row.target).casefold() for row in rows}
        is_pooled = len(targets) > MAX_TARGETS or (len(targets) > max(private / FEWEST_ROWS, 1) and not keeps_rare)
        names = {}
        arrays = []
        for target, positions, texts in by_target(rows, () if is_pooled else targets):
            own = [rows[position] for position in positions if position < private]
            # A pooled model reads both texts of a row, and many rows may have the same evidence.
            sides = [row.first for row in own] + [row.second for row in own if not target]
            vectorizers = []
            for analyzer in ANALYZERS:
                common = rare_ngrams.common_ngrams(analyzer, sides, texts[len(own) :])
                vocabulary = rare_ngrams.vocabulary(analyzer, common, texts if keeps_rare else ())
                vectorizers.append(TfidfVectorizer(sublinear_tf=True, analyzer=analyzer, vocabulary=vocabulary))
            features = scipy.sparse.hstack([vectorizer.fit_transform(texts) for vectorizer in vectorizers]).tocsr()
            weights, intercepts = regress(features, positions)
            names[target] = [vectorizer.get_feature_names_out().tolist() for vectorizer in vectorizers]
            arrays.append((np.concatenate([vectorizer.idf_ for vectorizer in vectorizers]), weights, [intercepts]))
        idf, weights, intercepts = map(np.concatenate, zip(*arrays, strict=True))
        self.store(names, idf=idf, weights=weights, intercepts=intercepts)

    def fit(self, rows: Sequence[Row]) -> None:
        """Learns the rows' labels from all their n-grams. An export leaves out the rare ones."""
        shares = shares_of(rows, self.labels)

        def regress(features: Any, positions: list[int]) -> tuple[np.ndarray, np.ndarray]:
            return fit_regression(features, shares[positions], self.strength)

        self.fit_by(rows, regress, keeps_rare=True)

    def distil(self, rows: Sequence[Row], logits: np.ndarray) -> None:
        """Learns a teacher's `logits` for the rows, by ridge regression."""
        centred = logits - logits.mean(axis=1, keepdims=True)

        def regress(features: Any, positions: list[int]) -> tuple[np.ndarray, np.ndarray]:
            fitted = Ridge(alpha=1.0).fit(features, centred[positions])
            return fitted.coef_.T, fitted.intercept_

        self.fit_by(rows, regress, keeps_rare=False)

    def drop_rare_ngrams(self) -> bool:
        """Takes the rare n-grams out of a model that was fitted with them. Says whether it had any."""
        names, idf, weights, _ = self.stored()
        names, kept_idf, weights = rare_ngrams.without_rare(names, idf, weights)
        self.store(names, idf=kept_idf, weights=weights)
        return len(kept_idf) < len(idf)

    def prepare(self, batches: Iterable[LabelledBatch]) -> None:
        self.fit([source.row for batch in batches for source in batch.sources])

    @cached_property
    def scorer(self) -> Ngrams:
        return Ngrams.of(*self.stored())

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self.scorer.logits(rows)

    def classify(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
        return {"logits": torch.from_numpy(self.logits([source.row for source in sources])).to(self.idf.device)}
