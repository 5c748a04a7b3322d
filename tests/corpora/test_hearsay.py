import random
from collections import Counter

import pytest

from allennlp_kd.corpora.hearsay import CONFIRMED, DENIED, HEDGED, Voice, with_hearsay
from allennlp_kd.data.labels import FNC, LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.readers.selection import Selection

SENTENCES = ("The mill was sold in May.", "Ada Quill bought it.")
ROWS = [Row(f"Claim {n}", " ".join(SENTENCES), FNC[n % 4], id=n) for n in range(2000)]


def reported(rows=ROWS, share=1.0, seed=0):
    return with_hearsay(rows, LabelSet(FNC), share, seed)


def test_about_the_share_is_rewritten_and_no_row_is_lost():
    rows = reported(share=0.3)
    assert [(row.id, row.first) for row in rows] == [(row.id, row.first) for row in ROWS]
    assert sum(new != old for new, old in zip(rows, ROWS, strict=True)) == pytest.approx(600, abs=60)
    assert rows == reported(share=0.3) != reported(share=0.3, seed=1)


def test_labels_follow_the_voice():
    pairs = list(zip(ROWS, reported(), strict=True))

    def outcomes(word):
        return {(old.label, new.label) for old, new in pairs if word in new.second}

    unrelated = ("unrelated", "unrelated")
    assert outcomes("reportedly") == {(label, "discuss") for label in FNC[:3]} | {unrelated}
    assert outcomes("hoax") == {("agree", "disagree"), unrelated}
    assert outcomes(" confirmed") == {(label, label) for label in FNC}


def test_every_sentence_is_reported_so_that_none_still_asserts_the_claim():
    for row in reported(ROWS[:200]):
        assert len(row.sentences) == 2 and set(row.sentences).isdisjoint(SENTENCES)
        assert row.second == " ".join(row.sentences)
        assert "sold in May" in row.sentences[0] and "Ada Quill bought it" in row.sentences[1]


def test_a_row_without_evidence_keeps_its_label():
    rows = [Row("A claim", "", "agree")] * 20
    assert reported(rows) == rows


@pytest.mark.parametrize("voice", [HEDGED, DENIED, CONFIRMED])
def test_the_users_text_is_never_read_as_a_pattern(voice):
    generator, odd = random.Random(0), "<a|b> {0} {} \\1"
    for _ in range(300):
        before, found, after = voice.report(f"Quill is {odd}.", generator).partition(odd)
        assert found and set(before + after).isdisjoint("<|>{}")


@pytest.mark.parametrize(
    "sentence, clause", [("The mill shut.", "the mill"), ("The Mill shut.", "The Mill"), ("Quill left.", "Quill")]
)
def test_names_keep_their_capitals(sentence, clause):
    assert Voice(["some say {}"], []).report(sentence, random.Random(0)).startswith(f"Some say {clause} ")


def test_only_training_rows_are_rewritten_and_then_balanced():
    selection = Selection("file", "other", "third", max_instances=400, balance=True, hearsay=1.0, keeps_copies=True)
    parts = selection.parts(lambda *_: ROWS, LabelSet(FNC))
    assert parts["validation"] == parts["test"] == ROWS
    assert set(parts["train"]).isdisjoint(ROWS)
    assert Counter(row.label for row in parts["train"]) == dict.fromkeys(FNC, 100)
