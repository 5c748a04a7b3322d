import numpy as np
import pytest

from allennlp_kd.statistics import inferred
from benchmarks import designs

DRAWS = 6
ESTIMATORS = {
    "random": "ppi",
    "by_group": "ppi",
    "by_target": "ppi",
    "by_label": "shifted",
    "distinct_texts": "ppi",
    "viral_random": "ppi",
    "viral_distinct": "ppi",
    "other_corpus": "shifted",
    "second_round_after_distinct": "ppi",
    "second_round_after_by_label": "ppi",
}


@pytest.mark.parametrize(("name", "method"), ESTIMATORS.items())
def test_intervals_hold_however_the_rows_were_drawn(name, method):
    """So few draws cannot show 93%, but they do show the 30 to 75% that come of ignoring the design."""
    for result in designs.measure(name, DRAWS).values():
        assert np.mean(result.held) > 0.85 and result.methods.most_common(1)[0][0] == method


def test_a_random_sample_gets_narrower_intervals_than_its_labels_alone_would():
    alone = [
        2 * 1.96 * np.sqrt(share * (1 - share) / (designs.LABELLED * part))
        for target, part in designs.TARGETS.items()
        for share in np.average(
            [designs.MIXES[party, target] for party in designs.PARTIES], axis=0, weights=list(designs.PARTIES.values())
        )
    ]
    assert np.mean(designs.measure("random", 3)["kd-predict"].widths) < 0.85 * np.mean(alone)


def test_a_second_round_narrows_the_intervals():
    generator = np.random.default_rng(0)
    corpus = designs.simulated(generator, designs.SKILL)
    labelled = designs.then_reviewed(designs.at_random)(corpus, generator)
    widths = []
    for rows in ([row for row in labelled if not row.drawn_at_random], labelled):
        records = designs.kd_predict(designs.Model(corpus.logits, rows), corpus)
        widths.append(np.mean([record["high"] - record["low"] for record in records]))
    assert widths[1] / widths[0] == pytest.approx(np.sqrt(1 / 2), abs=0.12)


def test_chances_are_each_stratum_s_labelled_share_and_stay_even_in_a_random_sample():
    party = np.repeat([1, 2], [900, 100])
    even = np.ones(1000)
    found = inferred.estimate_chances(even, np.r_[0:45, 900:941], np.zeros(1000, int), {"party": party})
    assert found.reasons == ["party"] and found.of_rows[[0, -1]] == pytest.approx([45 / 900, 41 / 100])
    found = inferred.estimate_chances(even, np.r_[0:88, 900:912], np.zeros(1000, int), {"party": party})
    assert not found.reasons and found.of_rows == pytest.approx(0.1)


def test_notes_and_batches_are_no_strata():
    sampled = np.arange(100)
    notes = np.repeat([1, inferred.BLANK], [20, 980])
    batches = np.repeat([1, 2], [100, 900])
    small_party_in_full = np.repeat([1, 2], [50, 950])
    found = [inferred.was_filled_in_later(values, sampled) for values in (notes, batches, small_party_in_full)]
    assert found == [True, True, False]


def test_quotas_are_seen_and_chance_is_seldom_taken_for_them():
    for counts in ([100, 100, 100], [100, 99, 98], [67, 67], [150, 100, 50]):
        assert inferred.look_like_quotas(np.array(counts))
    random_counts = np.random.default_rng(0).multinomial(300, [1 / 3] * 3, 2000)
    assert np.mean(list(map(inferred.look_like_quotas, random_counts))) < 0.01
