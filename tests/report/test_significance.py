import numpy as np
import pytest
from scipy import stats

from allennlp_kd.report.significance import paired_bootstrap, paired_t_test
from allennlp_kd.statistics.two_phases import SecondLook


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


def test_after_a_second_look_a_gain_counts_each_change_by_its_weight():
    """A quarter of 400 rows is checked, and 10 of those change to our answer: 40 in all."""
    first = np.arange(400) % 2
    checked = np.arange(400) < 100
    ours = np.where(np.isin(np.arange(400), [*range(10), *range(100, 130)]), 1 - first, first)
    gold = np.where(checked, ours, first)
    look = SecondLook(np.eye(2)[first], np.eye(2)[gold], np.full(400, 0.25), checked)
    gain = paired_bootstrap(lambda a, b: float(np.mean(a == b)), gold, [ours], [first], look=look)
    # Ours is then right on every row, and theirs on 360. A checked row adds 7 to the difference, and 30 others -1.
    standard_error = np.std([7] * 10 + [-1] * 30 + [0] * 360) / 20
    assert gain.difference == pytest.approx(0.1) and gain.low < 0.1 < gain.high
    assert 0.5 * standard_error < (gain.high - gain.low) / 3.92 < 1.1 * standard_error
