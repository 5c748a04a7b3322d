import numpy as np
import pytest
from sklearn.metrics import accuracy_score

from allennlp_kd.committee.folds import folds_of
from allennlp_kd.committee.mix import Labels, choose_mix, cross_fitted, fit_mix, shares_of_vote
from allennlp_kd.data.rows import Row

GENERATOR = np.random.default_rng(0)


def member(gold, skill, scale=1.0):
    return scale * (skill * np.eye(3)[gold] + GENERATOR.normal(size=(len(gold), 3)))


def mix_of(members, gold):
    return fit_mix(members, Labels.equally_weighted(np.eye(3)[gold]))


def accuracy(logits, gold):
    return np.mean(logits.argmax(axis=1) == gold)


def test_unlike_members_beat_the_best_of_them_and_a_loud_guesser_is_not_heard():
    gold, new = GENERATOR.integers(3, size=400), GENERATOR.integers(3, size=5000)
    known, unseen = (np.array([member(own, 1), member(own, 1, 0.1), member(own, 0, 2)]) for own in (gold, new))
    mix = mix_of(known, gold)
    shares = shares_of_vote(mix, known)
    assert shares[2] < 0.1 and shares[0] == pytest.approx(shares[1], abs=0.15)
    assert accuracy(mix(unseen), new) > max(accuracy(own, new) for own in unseen) + 0.08


def test_a_rare_label_is_found_more_often_than_under_its_natural_prior():
    gold = GENERATOR.choice(3, 4000, p=[0.07, 0.08, 0.85])
    logits = member(gold, 1.3, 1.3)
    natural, mixed = logits + np.log([0.07, 0.08, 0.85]), mix_of(logits[None], gold)(logits[None])
    assert accuracy(mixed[gold < 2], gold[gold < 2]) > 1.5 * accuracy(natural[gold < 2], gold[gold < 2])


def test_fitting_the_weights_does_not_flatter_the_score():
    found = []
    for _ in range(8):
        gold = np.arange(60) % 3
        guessers = np.array([member(gold, 0) for _ in range(20)])
        folds = folds_of([Row(str(i), label=str(label)) for i, label in enumerate(gold)], 10, 0)
        honest = cross_fitted(fit_mix, guessers, Labels.equally_weighted(np.eye(3)[gold]), folds).out_of_fold
        found.append((accuracy(honest, gold), accuracy(mix_of(guessers, gold)(guessers), gold)))
    honest, flattered = np.mean(found, axis=0)
    assert honest == pytest.approx(1 / 3, abs=0.06) and flattered > 0.45


def test_folds_score_every_row_once_and_keep_equal_texts_together():
    rows = [Row(f"Text {n % 40}".swapcase() if n % 2 else f"Text {n % 40}", label="abc"[n % 3]) for n in range(130)]
    folds = folds_of(rows, 5, seed=1)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(130))
    for train, held in folds:
        assert {rows[i].first.lower() for i in train}.isdisjoint(rows[i].first.lower() for i in held)


@pytest.mark.parametrize("seed", range(5))
def test_a_committee_is_never_worse_than_its_only_member(seed):
    generator = np.random.default_rng(seed)
    gold = np.arange(120) % 20
    logits = 0.8 * np.eye(20)[gold] + generator.normal(size=(120, 20))
    folds = folds_of([Row(str(i), label=str(label)) for i, label in enumerate(gold)], 10, seed)
    labelled = Labels.equally_weighted(np.eye(20)[gold])
    mixed = choose_mix(logits[None], labelled, folds, lambda predicted: accuracy_score(gold, predicted)).out_of_fold
    assert accuracy(mixed, gold) >= accuracy(logits, gold)


def test_each_fold_has_its_share_of_a_rare_label_even_when_labels_have_fewer_rows_than_there_are_folds():
    rows = [Row(f"Text {n}", label="rare" if n % 10 == 0 else "common") for n in range(100)]
    for seed in range(5):
        assert [sum(rows[i].label == "rare" for i in held) for _, held in folds_of(rows, 5, seed)] == [2] * 5
    nine_each = [Row(f"Text {n}", label="abc"[n % 3]) for n in range(27)]
    assert [len(held) for _, held in folds_of(nine_each, 10, 0)] == [3] * 9


@pytest.mark.parametrize("rows", [45, 6000])
def test_a_mix_that_leans_gives_a_weaker_member_its_due_only_once_labels_are_many(rows):
    generator = np.random.default_rng(0)
    gold = np.arange(rows) % 3
    shares = []
    for _ in range(10):
        members = np.array([skill * np.eye(3)[gold] + generator.normal(size=(rows, 3)) for skill in (1.5, 0.75)])
        mix = fit_mix(members, Labels.equally_weighted(np.eye(3)[gold]), leans=True)
        shares.append(mix.weights[1] / mix.weights.sum())
    # With independent noise of one size, the ideal weights are as the skills.
    assert np.mean(shares) < 0.15 if rows == 45 else np.mean(shares) == pytest.approx(1 / 3, abs=0.03)
