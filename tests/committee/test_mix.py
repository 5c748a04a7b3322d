import numpy as np
import pytest
from scipy.special import softmax

from allennlp_kd.committee.folds import folds_of
from allennlp_kd.committee.mix import cross_fitted, fit_mix
from allennlp_kd.data.rows import Row
from allennlp_kd.metrics.calibration import drawn_labels

GENERATOR = np.random.default_rng(0)


def member(gold, skill, scale=1.0):
    return scale * (skill * np.eye(3)[gold] + GENERATOR.normal(size=(len(gold), 3)))


def accuracy(logits, gold):
    return np.mean(logits.argmax(axis=1) == gold)


def test_unlike_members_beat_the_best_of_them_and_a_loud_guesser_is_not_heard():
    gold, new = GENERATOR.integers(3, size=400), GENERATOR.integers(3, size=5000)
    known, unseen = (np.array([member(own, 1), member(own, 1, 0.1), member(own, 0, 2)]) for own in (gold, new))
    mix = fit_mix(known, gold)
    assert mix.shares[2] < 0.1 and mix.shares[0] == pytest.approx(mix.shares[1], abs=0.15)
    assert accuracy(mix(unseen), new) > max(accuracy(own, new) for own in unseen) + 0.08


def test_a_rare_label_is_found_more_often_than_under_its_natural_prior():
    gold = GENERATOR.choice(3, 4000, p=[0.07, 0.08, 0.85])
    logits = member(gold, 1.3, 1.3)
    natural, mixed = logits + np.log([0.07, 0.08, 0.85]), fit_mix(logits[None], gold)(logits[None])
    assert accuracy(mixed[gold < 2], gold[gold < 2]) > 1.5 * accuracy(natural[gold < 2], gold[gold < 2])


def test_fitting_the_weights_does_not_flatter_the_score():
    found = []
    for _ in range(8):
        gold = np.arange(60) % 3
        guessers = np.array([member(gold, 0) for _ in range(20)])
        folds = folds_of([Row(str(i), label=str(label)) for i, label in enumerate(gold)], 10, 0)
        honest = cross_fitted(guessers, gold, folds, lambda logits, gold: 1.0)
        found.append((accuracy(honest, gold), accuracy(fit_mix(guessers, gold)(guessers), gold)))
    honest, flattered = np.mean(found, axis=0)
    assert honest == pytest.approx(1 / 3, abs=0.06) and flattered > 0.45


def test_folds_score_every_row_once_and_keep_equal_texts_together():
    rows = [Row(f"Text {n % 40}".swapcase() if n % 2 else f"Text {n % 40}", label="abc"[n % 3]) for n in range(130)]
    folds = folds_of(rows, 5, seed=1)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(130))
    for train, held in folds:
        assert {rows[i].first.lower() for i in train}.isdisjoint(rows[i].first.lower() for i in held)


def test_drawn_labels_come_in_each_rows_proportions():
    probabilities = softmax(GENERATOR.normal(size=(50, 3)), axis=1)
    assert np.eye(3)[drawn_labels(probabilities, 100)].mean(axis=0) == pytest.approx(probabilities, abs=0.011)
