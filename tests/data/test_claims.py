import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from allennlp_kd.data.claims import ClaimLayout, require_evidence
from allennlp_kd.data.evidence import nearest, sentences_of
from allennlp_kd.data.prose import normalise
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError

LAYOUTS = Path(__file__).parents[2] / "fixtures" / "layouts"
SENTENCES = ("Lorna Vale (born 1950) is a painter.", "It shows her work.")


def test_every_form_of_evidence_text_gives_one_row():
    rows = ClaimLayout().rows(LAYOUTS / "fever_with_text.jsonl")
    assert [(row.first, sentences_of(row)) for row in rows] == [("Lorna Vale is a painter.", SENTENCES)] * 5


@pytest.mark.parametrize("cell", ['["One.", "Two."]', "['One.', 'Two.']"])
def test_a_list_saved_in_a_cell_is_a_list(cell):
    assert ClaimLayout().row({"claim": "a", "evidence": cell}, "").sentences == ("One.", "Two.")


@pytest.mark.parametrize("zipped", [False, True])
def test_official_claims_are_joined_to_the_dump(tmp_path, zipped):
    wiki = str(LAYOUTS / "wiki-pages")
    if zipped:
        wiki = shutil.make_archive(str(tmp_path / "wiki-pages"), "zip", LAYOUTS, "wiki-pages")
    rows = ClaimLayout(wiki=wiki).rows(LAYOUTS / "fever_official.jsonl")
    assert [(row.id, row.sentences) for row in rows] == [(1, SENTENCES), (2, ())]


def test_official_claims_without_the_dump_name_the_way_out():
    with pytest.raises(InputError, match=r"line 1: .*kd-data fever.*--set wiki="):
        ClaimLayout().rows(LAYOUTS / "fever_official.jsonl")


def test_fnc_bodies_are_found_beside_the_stances_and_shared():
    rows = ClaimLayout().rows(LAYOUTS / "fnc_stances.csv")
    assert rows[0].second == "An otter won the vote. It starts on Monday."
    assert rows[0].second is rows[2].second
    (row,) = ClaimLayout(bodies="gone.csv").rows(LAYOUTS / "fnc_stances_unlabeled.csv")
    assert (row.second, row.label) == ("The bridge is shut until May.", None)


def test_a_body_id_with_no_body_is_named(tmp_path):
    (tmp_path / "stances.csv").write_text("Headline,Body ID\nOtter wins,7\nOtter loses,99\n")
    with pytest.raises(InputError, match=r"line 2: .*--set bodies="):
        ClaimLayout().rows(tmp_path / "stances.csv")
    with pytest.raises(InputError, match="line 3: there is no body with the id '99'"):
        ClaimLayout(bodies=str(LAYOUTS / "fnc_bodies.csv")).rows(tmp_path / "stances.csv")


@pytest.mark.parametrize("evidence", ["", None, [], [""]])
def test_evidence_may_be_empty(evidence):
    row = ClaimLayout().row({"claim": "a", "evidence": evidence}, "")
    assert (row.second, nearest(row.first, sentences_of(row), 2)) == ("", [])


def test_training_needs_evidence_that_hides_the_label():
    full, empty = Row("a", "b", "supports"), Row("a", "", "nei")
    require_evidence([full, empty, Row("a", "b", "nei")])
    with pytest.raises(InputError, match="any other training row has evidence"):
        require_evidence([empty])
    with pytest.raises(InputError, match="1 of the 1 labelled 'nei'"):
        require_evidence([full, empty])


def test_given_spans_point_into_the_raw_texts():
    record = {
        "claim": "  Lorna Vale paints .",
        "evidence": ["Yes .", "At St. John 's ."],
        "claim_entities": [{"start": 2, "end": 12, "type": "PERSON"}],
        "evidence_entities": [[9, 20, "ORG"]],
    }
    assert ClaimLayout().row(record, "").entities == (("Lorna Vale", "PERSON"), ("St. John's", "ORG"))
    with pytest.raises(InputError, match="here: evidence_entities holds"):
        ClaimLayout().row({**record, "evidence_entities": [[9, 99, "ORG"]]}, "here")


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ('He sang "Rain", twice.', ["He sang `` Rain '' , twice .", "He sang “Rain”, twice."]),
        ('Ann "Bo" Li', ["Ann ' Bo ' Li", "Ann ` Bo ' Li", 'Ann " Bo " Li', "Ann ‘Bo’ Li"]),
        ("It isn't Jo's [1]", ["It is n't Jo 's -LSB- 1 -RSB-", "It isn’t Jo’s [ 1 ]"]),
        ("the players' union", ["the players ' union"]),
        ("$5, or .5% (1 - 2)", ["$ 5 , or .5 % -lrb- 1 -- 2 -rrb-", "$5, or .5% (1–2)"]),
    ],
)
def test_tokenised_and_natural_text_look_alike(expected, spellings):
    assert {normalise(text) for text in [expected, *spellings]} == {expected}


def test_sentences_do_not_end_at_titles_or_initials():
    sentences = ("Dr. J. Vale left the U.S. on Monday.", '"Why?" she asked.', "It cost 1.5 million!", "Yes")
    assert sentences_of(Row("", " ".join(sentences))) == sentences


def test_the_nearest_sentences_share_the_claims_rarer_words():
    sentences = ["The town met.", "The town voted.", "An otter swam.", "The town elected an otter."]
    assert nearest("Town elects otter", sentences, 3) == [sentences[3], sentences[2], sentences[0]]
    assert nearest("Bridge shut", sentences, 2) == sentences[:2]


@pytest.mark.parametrize(
    "sentences", [["The mill was sold.", "1", "It burned down."], ['It\'s "new".', "Two " * 30 + "more."]]
)
@pytest.mark.parametrize("saved", [list, json.dumps, repr, np.array, lambda x: str(np.array(x, dtype=object))])
def test_a_list_of_sentences_is_whole_however_pandas_holds_or_saves_it(sentences, saved):
    row = ClaimLayout().row({"claim": "A claim.", "evidence": saved(sentences)}, "here")
    assert (row.sentences, row.second) == (tuple(sentences), " ".join(sentences))
