import numpy as np
import ppi_py
import pytest
from scipy.special import softmax

from allennlp_kd.analysis import shares


def drawn(generator, count, mix, skill):
    """Rows of a model that overrates the first label."""
    truth = np.eye(len(mix))[generator.choice(len(mix), count, p=mix)]
    return shares.Sample(softmax(skill * truth + generator.normal(size=truth.shape) + np.eye(len(mix))[0], 1), truth)


def test_it_agrees_with_the_authors_package_on_a_large_sample():
    generator = np.random.default_rng(0)
    corpus, sample = (drawn(generator, count, [0.2, 0.5, 0.3], 2) for count in (40_000, 5000))
    ours = shares.prediction_powered({"all": shares.Group(corpus.probabilities, 40_000, sample)})["all"]
    given = sample.truth, sample.probabilities, corpus.probabilities
    assert ours.share == pytest.approx(ppi_py.ppi_mean_pointestimate(*given, lam_optim_mode="overall"), abs=1e-4)
    assert np.array(ours[1:3]) == pytest.approx(np.array(ppi_py.ppi_mean_ci(*given, alpha=0.05)), abs=4e-4)
    assert np.abs(ours.share - sample.truth.mean(axis=0)).max() > 0.001, "The model must have moved the estimate."


@pytest.mark.parametrize("skill", [0, 3])
@pytest.mark.parametrize(("labelled", "method"), [(25, "ppi"), (150, "ppi"), (5, "pooled"), (0, "pooled")])
def test_intervals_cover_with_few_labels_and_with_a_model_that_guesses(labelled, method, skill):
    generator, mixes, covered, errors = np.random.default_rng(1), ([0.04, 0.66, 0.3], [0.6, 0.15, 0.25]), [], []
    for _ in range(200):
        everything = drawn(generator, 300, np.mean(mixes, axis=0), skill)
        groups = {
            i: shares.Group(drawn(generator, 500, mix, skill)[0], 500, drawn(generator, labelled, mix, skill))
            for i, mix in enumerate(mixes)
        }
        found = shares.estimate(groups, everything, np.full(300, ""))
        for own, mix, group in zip(found.values(), mixes, groups.values(), strict=True):
            assert own.method == method and own.share.sum() == pytest.approx(1)
            assert own.low.min() >= 0 and own.high.max() <= 1
            covered.append((own.low <= mix) & (mix <= own.high))
            counted = np.bincount(group.probabilities.argmax(axis=1), minlength=3) / 500
            alone = (group.own if labelled else everything).truth.mean(axis=0)
            errors.append([np.square(estimate - mix).mean() for estimate in (own.share, counted, alone)])
        _, low, high = shares.difference(*found.values())
        covered.append((low <= np.subtract(*mixes)) & (np.subtract(*mixes) <= high))
    assert np.mean(covered) > 0.93
    ours, counting, labels_alone = np.mean(errors, axis=0)
    assert not skill or ours < min(counting, labels_alone)


def test_a_label_that_no_one_gave_still_has_an_interval():
    sample = shares.Sample(*[np.tile([1.0, 0], (30, 1))] * 2)
    groups = {n: shares.Group(sample.probabilities, 30, sample.of(np.arange(n))) for n in (0, 30)}
    for found in shares.estimate(groups, sample, np.full(30, "")).values():
        assert found.share[1] < 0.05 < found.high[1] and found.low[0] < 0.95
