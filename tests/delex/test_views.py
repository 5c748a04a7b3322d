import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allennlp_kd.delex.mentions import Mention
from allennlp_kd.delex.views import VIEWS, mask_pair, placeholders
from allennlp_kd.errors import InputError


def parse(marked):
    """`[Oxford|location|/location/city]` is a mention. Returns the plain text and its mentions."""
    text, mentions = "", []
    for number, part in enumerate(re.split(r"[\[\]]", marked)):
        surface, *types = part.split("|")
        if number % 2:
            mentions.append(Mention(len(text), len(text) + len(surface), *types))
        text += surface
    return text, mentions


def masked(claim, evidence, view="oa_ner", separator=""):
    (claim, claim_mentions), (evidence, evidence_mentions) = parse(claim), parse(evidence)
    return mask_pair(claim, evidence, claim_mentions, evidence_mentions, view, separator)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("lexical", "J. R. R. Tolkien lived in Oxford in 1930"),
        ("oa_ner", "personC1 lived in locationC1 in dateC1"),
        ("figer_abstract", "personC1 lived in locationC1 in 1930"),
        ("figer_specific", "authorC1 lived in cityC1 in 1930"),
        ("supersense", "personC1 stativeC1 in locationC1 in dateC1"),
    ],
)
def test_each_view_takes_the_mentions_it_needs(view, expected):
    claim = (
        "[J. R. R. Tolkien|person|/person/author] [lived|verb.stative] in "
        "[Oxford|location|/location/city] in [1930|date]"
    )
    assert masked(claim, "", view) == (expected, "")


LINKING = {
    "numbered by type and side": (
        ("[Ann|person] met [Bo|person] in [Rome|location]", "[Cy|person] met [Bo|person], [Di|person]"),
        ("personC1 met personC2 in locationC1", "personE1 met personC2, personE2"),
    ),
    "fewer words": (("[J. R. R. Tolkien|person]", "[Tolkien|person]"), ("personC1", "personC1")),
    "more words": (("[John Ray|person]", "[John F. Ray|person]"), ("personC1", "personC1")),
    "a shared word is not enough": (
        ("[Boston Bruins|team]", "[Boston Celtics|team]"),
        ("teamC1", "teamE1"),
    ),
    "a short name is no bridge": (
        ("[Boston|team], [Boston Bruins|team]", "[Boston Celtics|team]"),
        ("teamC1, teamC1", "teamE1"),
    ),
    "the claim's comes first": (
        ("[Ann Lee|person]", "[Bo Lee|person] and [Lee|person]"),
        ("personC1", "personE1 and personC1"),
    ),
    "one name, two types": (("[Jordan|person]", "[Jordan|location]"), ("personC1", "personC1")),
    "a mistyped surname": (("[J. R. R. Tolkien|person]", "[Tolkien|organization]"), ("personC1", "personC1")),
    "a town is not its university": (
        ("[Oxford|location]", "[Oxford University|organization]"),
        ("locationC1", "organizationE1"),
    ),
    "missed in the evidence": (
        ("[Oslo|location]", "OSLO, or Oslo's"),
        ("locationC1", "locationC1, or locationC1's"),
    ),
    "missed in the claim": (("Oslo is cold", "[Oslo|location]"), ("locationC1 is cold", "locationC1")),
    "a missed surname": (("[Ann Lee Jr.|person] won", "Lee lost"), ("personC1 won", "personC1 lost")),
    "a missed repeat": (("", "[Acme|firm] sued Acme"), ("", "firmE1 sued firmE1")),
    "half tagged": (("[Bank of Peru|firm]", "Bank of [Peru|location]"), ("firmC1", "firmC1")),
    "not a common word": (("[Apple|firm]", "an apple, Applebee"), ("firmC1", "an apple, Applebee")),
    "not part of a number": (("[5|number]", "3.5, 5,000 or 5."), ("numberC1", "3.5, 5,000 or numberC1.")),
    "decimals are one word": (("[5|number]", "[3.5|number]"), ("numberC1", "numberE1")),
    "offsets survive case folding": (("[Oslo|location]", "İİ Oslo!"), ("locationC1", "İİ locationC1!")),
}


@pytest.mark.parametrize(("pair", "expected"), LINKING.values(), ids=LINKING)
def test_linking(pair, expected):
    assert masked(*pair) == expected


def test_a_missed_name_is_not_masked_as_a_common_noun():
    pair = masked("[Bush|person] [ran|verb.motion]", "[Bush|noun.plant] [ran|verb.motion]", "supersense")
    assert pair == ("personC1 motionC1", "personC1 motionC1")


@pytest.mark.parametrize(("separator", "expected"), [("", "sports_teamC1"), (" ", "sports team C1")])
def test_separator(separator, expected):
    marked = "[Ajax|organization|/organization/sports_team]"
    assert masked(marked, "", "figer_specific", separator)[0] == expected
    assert expected in placeholders(parse(marked)[1][0], "figer_specific", separator)


def test_a_mention_that_a_view_leaves_has_no_placeholders():
    assert placeholders(Mention(0, 4, "date"), "figer_abstract") == []


def test_unknown_view():
    with pytest.raises(InputError, match="Did you mean 'oa_ner'"):
        mask_pair("", "", [], [], "oaner")


NAMES = ["Ann Lee", "Lee", "Bo Lee", "Oslo", "Oslo Bank", "Łódź", "İzmir"]
KINDS = ["person|/person/actor", "location|/location/city", "organization|/organization/sports_team"]
MASK = r"[a-z_]+[CE]\d+"
gaps = st.text("xyé😀 ,.\t\n", max_size=5).map(" ;{}; ".format)
tagged = st.builds("[{}|{}]".format, st.sampled_from(NAMES), st.sampled_from(KINDS))
texts = st.lists(st.tuples(tagged, gaps), max_size=6).map(lambda parts: "".join(map("".join, parts)))
views = st.sampled_from(VIEWS[1:])
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@seeded
@given(texts, texts, views)
def test_only_mentions_change_and_equal_names_get_equal_masks(claim, evidence, view):
    pair = masked(claim, evidence, view)
    for marked, result in zip((claim, evidence), pair, strict=True):
        assert re.split(MASK, result) == re.split(r"\[.*?\]", marked)
    names = re.findall(r"\[(.*?)\|", claim + evidence)
    masks = re.findall(MASK, " ".join(pair))
    assert len(set(zip(names, masks, strict=True))) == len(set(names))
    mentions = parse(claim + evidence)[1]
    assert set(masks) <= {mask for mention in mentions for mask in placeholders(mention, view)}


@seeded
@given(texts, texts, views)
def test_new_masks_count_up_on_their_own_side(claim, evidence, view):
    seen = set()
    for side, result in zip("CE", masked(claim, evidence, view), strict=True):
        for word, letter, number in re.findall(r"([a-z_]+)([CE])(\d+)", result):
            if (word, letter, number) not in seen:
                assert (letter, int(number)) == (side, 1 + sum(old[:2] == (word, side) for old in seen))
                seen.add((word, letter, number))


@seeded
@given(texts, views)
def test_untagged_evidence_that_repeats_the_claim_is_masked_like_it(claim, view):
    result, evidence = masked(claim, parse(claim)[0], view)
    assert evidence == result


@seeded
@given(st.text(), st.data(), views)
def test_any_span_of_any_text_is_masked(text, data, view):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    claim, _ = mask_pair(text, text, [Mention(start, end, "person", "/person")], [], view)
    assert "personC1" in claim
