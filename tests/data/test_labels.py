import pytest

from allennlp_kd.data.labels import FEVER, FNC, STANCE, LabelSet, labels_in
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError


@pytest.mark.parametrize(
    ("names", "labels", "expected"),
    [
        (STANCE, "favour,argument_against,noargument", STANCE),
        (FEVER, "supported,refuted,not enough info", FEVER),
        (FEVER, "agree,disagree,discuss,unrelated", (*FEVER, "nei")),
        (STANCE, "favor.,ａｇａｉｎｓｔ,none", STANCE),
        (FNC, "supports,refutes", FNC[:2]),
        (("pro", "con"), "favor,against", ("pro", "con")),
        ((*STANCE, "neutral"), "neutral,none", ("neutral", "none")),
        (("Up", "-1", "1"), "up,1,-1", ("Up", "1", "-1")),
    ],
)
def test_spellings_and_mappings(names, labels, expected):
    assert tuple(LabelSet(names).resolve(Row("a", label=label)) for label in labels.split(",")) == expected


@pytest.mark.parametrize(("source", "expected"), [("retrieved", "discuss"), ("random", "unrelated")])
def test_nei_maps_by_where_its_evidence_came_from(source, expected):
    assert LabelSet(FNC).resolve(Row("a", label="not enough info", evidence_source=source)) == expected


def test_an_ignored_label_has_no_name_in_any_spelling():
    labels = LabelSet(("favor", "against"), ignored=("none",))
    assert [labels.resolve(Row("a", label=label)) for label in ("none", "neutral")] == [None, None]


@pytest.mark.parametrize(
    ("names", "label", "message"),
    [
        (STANCE, None, "has no label"),
        (STANCE, "unrelated", "'unrelated' is not one of favor, against, none"),
        (FNC, "nei", "could be discuss or unrelated"),
        (("positive", "neutral", "negative"), "none", "'none' is not one of"),
    ],
)
def test_a_label_with_no_mapping_is_named(names, label, message):
    with pytest.raises(InputError, match=f"a.csv, line 2: .*{message}"):
        LabelSet(names).resolve(Row("a", label=label, where="a.csv, line 2"))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("neutral,con,pro,favor", STANCE),
        ("against,favour", STANCE[:2]),
        ("refutes,not enough info,supports", FEVER),
        ("unrelated,discuss,disagree,agree", FNC),
        ("positive,neutral,negative", ("negative", "neutral", "positive")),
        ("neutral,disagree,agree", ("agree", "disagree", "neutral")),
    ],
)
def test_a_files_own_labels(labels, expected):
    assert labels_in([Row("a", label=label) for label in labels.split(",")]) == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [([None], "no labels"), (["yes", "yes"], "every label is"), (list("abcdefghijkl"), "free text")],
)
def test_a_column_that_cannot_be_labels(labels, message):
    with pytest.raises(InputError, match=message):
        labels_in([Row("a", label=label) for label in labels])
