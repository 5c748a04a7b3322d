import numpy as np
import pytest
from scipy import stats

from allennlp_kd.report.significance import paired_bootstrap, paired_t_test


def accuracy(gold, predicted):
    return np.mean(gold == predicted)


def test_the_t_test_agrees_with_scipy():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 4))
    assert paired_t_test(ours, theirs) == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    assert paired_t_test([0.7], [0.6]) is None
    assert paired_t_test([0.7, 0.6], [0.7, 0.6]) == 1


def rejections(accuracies, trials):
    generator, gold = np.random.default_rng(0), np.ones(300, bool)
    systems = ([[generator.random(300) < own] for own in accuracies] for _ in range(trials))
    return np.mean(
        [paired_bootstrap(accuracy, gold, *pair, samples=200, seed=i).p < 0.05 for i, pair in enumerate(systems)]
    )


def test_the_bootstrap_rejects_one_in_twenty_equal_pairs_and_most_unequal_ones():
    assert 0.025 <= rejections((0.7, 0.7), 400) <= 0.075
    assert rejections((0.8, 0.65), 30) > 0.9
