import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

from allennlp_kd.delex.figer_types import TYPES
from allennlp_kd.delex.mentions import Mention
from allennlp_kd.delex.recognizers import join_words
from allennlp_kd.delex.tagging import Tagger
from allennlp_kd.delex.views import mask_pair
from allennlp_kd.errors import InputError

TINY = "google/bert_uncased_L-2_H-128_A-2"
CLAIM = "J. R. R. Tolkien lived in Oxford in 1930."


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ALLENNLP_KD_CACHE", str(tmp_path / "cache"))


def shown(tagger, claim, evidence, view):
    return mask_pair(claim, evidence, *tagger.tag([claim, evidence]), view)


def rule_tagger(folder, label):
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": label, "pattern": "the Acme's"}])
    pipeline.to_disk(folder)
    return str(folder)


@pytest.fixture
def token_classifier(tmp_path):
    """A BERT with no layers and 14 positions, whose label depends on the word piece alone."""
    import torch
    from transformers import BertConfig, BertForTokenClassification, BertTokenizerFast

    labels = ["O", "B-PER", "I-PER", "B-LOC"]
    pieces = {"[PAD]": 0, "[UNK]": 0, "[CLS]": 0, "[SEP]": 0, "ann": 1, "lee": 2, "os": 3, "##lo": 0}
    folder = tmp_path / "ner"
    config = BertConfig(
        vocab_size=len(pieces),
        hidden_size=4,
        num_hidden_layers=0,
        num_attention_heads=1,
        max_position_embeddings=14,
        id2label=dict(enumerate(labels)),
    )
    model = BertForTokenClassification(config)
    with torch.no_grad():
        model.bert.embeddings.word_embeddings.weight.copy_(10 * torch.eye(4)[list(pieces.values())])
        model.classifier.weight.copy_(torch.eye(4))
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(pieces))
    BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    return str(folder)


def test_the_real_tagger_and_typer():
    tagger = Tagger(["oa_ner", "figer_specific"])
    evidence = "Tolkien liked the Boston Bruins and visited Canada."
    assert shown(tagger, CLAIM, evidence, "oa_ner") == (
        "personC1 lived in locationC1 in dateC1.",
        "personC1 liked the organizationE1 and visited locationE1.",
    )
    assert shown(tagger, CLAIM, evidence, "figer_specific") == (
        "authorC1 lived in cityC1 in 1930.",
        "authorC1 liked the sports_teamE1 and visited countryE1.",
    )


def test_tags_do_not_depend_on_the_batch_and_a_full_cache_loads_no_model(tmp_path):
    texts = [CLAIM, "", "Half an emoji \ud83d from Paris.", "Ann Lee joined Microsoft.", CLAIM]
    together = Tagger(["figer_abstract"], typer=TINY).tag(texts)
    alone = Tagger(["figer_abstract"], typer=TINY, cache=str(tmp_path / "other"))
    assert together == [alone.tag([text])[0] for text in texts]
    assert [mention.figer in TYPES for mention in together[0]] == [True, True, False]

    script = f"""
import sys
from allennlp_kd.delex.tagging import Tagger
tagger = Tagger(["figer_abstract"], typer={TINY!r})
tagger.check()
print(tagger.tag([{CLAIM!r}])[0], sorted({{"torch", "spacy", "transformers"}} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    assert output.strip() == f"{together[0]} []"


def test_the_cache_is_keyed_by_tagger(tmp_path):
    for label, expected in [("ORG", "organization"), ("GPE", "location")]:
        tagger = Tagger(["oa_ner"], rule_tagger(tmp_path / label, label))
        assert tagger.tag(["See the Acme's sign"]) == [(Mention(8, 12, expected),)]


def test_missing_spacy_model():
    tagger = Tagger(["oa_ner"], "en_core_web_absent")
    for call in (tagger.check, lambda: tagger.tag(["Oslo"])):
        with pytest.raises(InputError, match="python -m spacy download en_core_web_absent"):
            call()


def test_the_lexical_view_needs_no_tagger():
    tagger = Tagger(["lexical"], "en_core_web_absent")
    tagger.check()
    assert not tagger.needed
    assert tagger.tag(["Oslo"]) == [()]


def test_unusable_typers(tmp_path, token_classifier):
    with pytest.raises(InputError, match=r"typer .* can't be loaded"):
        Tagger(["figer_specific"], typer=str(tmp_path)).check()
    with pytest.raises(InputError, match="not trained as an AutoModelForMaskedLM"):
        Tagger(["figer_specific"], typer=token_classifier).check()


def test_token_classifier_reads_past_its_last_position(token_classifier):
    tagger = Tagger(["oa_ner"], f"hf:{token_classifier}")
    assert tagger.tag(["Ann Lee saw " + "x " * 30 + "Oslo", ""]) == [
        (Mention(0, 7, "person"), Mention(72, 76, "location")),
        (),
    ]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("B-X I-X B-X", [(0, 3, "X"), (4, 5, "X")]),
        ("X X Y", [(0, 3, "X"), (4, 5, "Y")]),
        ("U-X B-X L-X", [(0, 1, "X"), (2, 5, "X")]),
        ("I-X O I-X", [(0, 1, "X"), (4, 5, "X")]),
    ],
)
def test_label_schemes(tags, expected):
    assert join_words("a b c", [(2 * i, 2 * i + 1, tag) for i, tag in enumerate(tags.split())]) == expected


def test_own_tags_need_no_spacy_model():
    tagger = Tagger(["oa_ner"], "en_core_web_absent")
    entities = [("York", "gpe"), ("New York", "B-LOC"), ("Ann", "/person/author"), ("absent", "ORG")]
    assert tagger.locate("Ann: New York, York, Yorkshire", entities) == (
        Mention(0, 3, "person"),
        Mention(5, 13, "location"),
        Mention(15, 19, "location"),
    )


def test_own_tags_keep_their_figer_path_or_are_typed():
    tagger = Tagger(["figer_specific"], "en_core_web_absent", TINY)
    found = tagger.locate("Ann, Peru, 1930", [("Ann", "/person/coach"), ("Peru", "GPE"), ("1930", "DATE")])
    assert [mention.figer for mention in found] == ["/person/coach", "/location/country", None]
    with pytest.raises(InputError, match="Did you mean '/person/author'"):
        tagger.locate("Ann", [("Ann", "/person/autor")])


@pytest.mark.skipif(importlib.util.find_spec("wn") is None, reason="WordNet is optional")
def test_supersenses():
    pair = shown(Tagger(["supersense"]), "The dogs ate bread in Paris.", "It is bread.", "supersense")
    assert pair == ("The animalC1 consumptionC1 foodC1 in locationC1.", "It is foodC1.")


def test_missing_wordnet(monkeypatch):
    monkeypatch.setitem(sys.modules, "wn", None)
    with pytest.raises(InputError, match="pip install wn=="):
        Tagger(["supersense"]).check()
