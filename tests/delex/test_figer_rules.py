import numpy as np
import pytest

from allennlp_kd.delex.figer_rules import choose_type
from allennlp_kd.delex.figer_types import TOPIC_WORDS, TYPES


def chosen(marked, label, personal=None, **scores):
    """The type of the name in brackets, when the model prefers only the types named in `scores`."""
    start, end = marked.index("["), marked.index("]") - 1
    vector = np.array([scores.get(path.rpartition("/")[2], 0.0) for path in TYPES])
    return choose_type(vector, marked.replace("[", "").replace("]", ""), start, end, label, personal)


def test_the_inventory():
    assert len(TYPES) == 113
    assert set(TOPIC_WORDS) <= set(TYPES)


@pytest.mark.parametrize(
    ("marked", "label", "expected"),
    [
        ("the novelist [Ann Lee]", "PERSON", "/person/author"),
        ("[Ann Lee] (born 1950) is a Welsh singer from Rhyl", "PERSON", "/person/musician"),
        ("Sen. [Ann Lee]", "PERSON", "/person/politician"),
        ("[Ann Lee] scored twice", "PERSON", "/person/athlete"),
        ("[University of Rhyl]", "ORG", "/organization/educational_institution"),
        ("the president of [Peru]", "GPE", "/location/country"),
        ("in [Ohio]", "GPE", "/location/province"),
        ("in [Rhyl]", "GPE", "/location/city"),
    ],
)
def test_cues_decide_when_the_model_has_no_opinion(marked, label, expected):
    assert chosen(marked, label) == expected


def test_a_sure_model_overrules_the_tagger():
    assert chosen("[Rhyl Rovers]", "PERSON", sports_team=8) == "/organization/sports_team"


def test_pronouns_tell_a_surname_from_a_firm():
    assert chosen("[Finch] grew", "ORG", personal=3, company=1).startswith("/person")
    assert chosen("[Finch] grew", "ORG", personal=-3, company=1) == "/organization/company"
