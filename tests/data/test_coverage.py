"""Which sentences of a document are read for a claim, and what is counted of them."""

import numpy as np
import pytest

from allennlp_kd.data import evidence
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.coverage import coverage_counts, missing_from_evidence
from allennlp_kd.data.evidence import shortened, with_evidence

FILLER = [f"Nothing happened on day {day}." for day in range(100, 120)]


def row_of(claim, document):
    return ClaimLayout().row({"claim": claim, "evidence": document}, "")


def test_a_further_sentence_is_chosen_for_what_the_first_left_out():
    repeats = ["Anna Berg built the mill.", "Anna Berg built the mill alone."]
    row = row_of("Anna Berg built the mill near Lund in 1921.", ["Lund grew in 1921.", *FILLER, *repeats])
    assert shortened(row, 2, "nearest") == repeats
    assert shortened(row, 2, "cover") == ["Lund grew in 1921.", repeats[0]]


def test_a_sentence_that_starts_with_a_pronoun_brings_the_one_before_it():
    pair = ["Anna came to town.", "She built the mill."]
    row = row_of("The mill was built.", [*FILLER, *pair, "The mill is red."])
    assert shortened(row, 2, "cover") == pair
    assert shortened(row, 1, "cover") == pair[1:]


def test_short_evidence_is_read_whole_and_unrelated_evidence_from_its_start():
    assert shortened(row_of("The mill stands.", "It rains. The mill fell."), 2, "cover") is None
    assert shortened(row_of("The mill stands.", ""), 2, "cover") is None
    assert shortened(row_of("The mill stands.", FILLER), 2, "cover") == FILLER[:2]


def test_a_transcript_without_full_stops_is_read_where_it_bears_on_the_claim():
    row = row_of("The mill burned.", " ".join([*map("word{}".format, range(5000)), "the mill burned"]))
    (kept,) = shortened(row, 1, "cover")
    assert kept.endswith("the mill burned") and len(kept.split()) <= 80


def test_a_document_that_claims_share_is_prepared_once(monkeypatch):
    prepared, weights = [], evidence._weights
    monkeypatch.setattr(evidence, "_weights", lambda sentences: prepared.append(sentences) or weights(sentences))
    rows = [row_of(f"Day {day} was calm.", " ".join(["A page for many claims.", *FILLER])) for day in range(100, 110)]
    coverage_counts([with_evidence(row, shortened(row, 3, "cover")) for row in rows])
    assert len(prepared) == 1


def test_the_counts_are_of_the_whole_evidence_whatever_was_kept_of_it():
    # Of six content words, the sentences add three, one and none. Lund and 1921 are nowhere.
    row = row_of("Anna built a red mill in Lund in 1921.", ["Anna built a mill.", "Roofs are red.", "Rain fell."])
    expected = [3 / 6, 4 / 6, 4 / 6, 4 / 6, 2 / 6, np.log(3), np.log(3), np.log(7), *[0] * 6]
    assert coverage_counts([row, with_evidence(row, ["Rain fell."])]) == pytest.approx(np.array([expected] * 2))
    assert coverage_counts([row_of("It is.", "")]).tolist() == [[0] * 14]


@pytest.mark.parametrize(
    ("claim", "document", "in_claim", "in_evidence"),
    [
        ("The mill didn’t burn.", "The mill burned in May.", [1, 0, 0], [0, 0, 0]),
        ("The mill may be a hoax.", "No mill burned, and none fell. Berg denied it.", [0, 1, 1], [2, 1, 0]),
        ("The mill burned.", "The mill REPORTEDLY burned, according to a notable denizen.", [0, 0, 0], [0, 0, 2]),
        ("Nothing happened on day 100.", [*FILLER, "A fake report is not news."], [0, 0, 0], [0, 0, 0]),
    ],
)
def test_negation_denial_and_hedging_count_where_they_bear_on_the_claim(claim, document, in_claim, in_evidence):
    (counts,) = coverage_counts([row_of(claim, document)])
    assert counts[8:] == pytest.approx([*in_claim, *np.log1p(in_evidence)])


@pytest.mark.parametrize(
    ("claim", "document", "expected"),
    [
        ("Anna Berg sold 1,200 mills in New York.", "Berg sold 1200 houses.", ["Anna", "New York"]),
        ("The rate was 3.5% in Oslo, Lima and Rome.", "In OSLO it was 5.3%.", ["3.5", "Lima", "Rome"]),
        ("It opened on 7 March 1921.", "Opened: 07 March 1912.", ["1921"]),
        ("Zoë's mill makes the iPad.", "", ["Zoë", "iPad"]),
    ],
)
def test_the_names_and_numbers_that_the_evidence_lacks(claim, document, expected):
    assert missing_from_evidence(row_of(claim, document)) == expected
