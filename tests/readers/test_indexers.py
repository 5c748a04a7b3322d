import pytest
import transformers
from allennlp.common import Params
from allennlp.data import Batch, DatasetReader, Vocabulary

from allennlp_kd.data.rows import Row
from tests import encoders
from tests.world import ROOT

TOLKIEN = Row(
    "Tolkien lived in Oxford.", "Oxford welcomes Tolkien.", entities=(("Tolkien", "PERSON"), ("Oxford", "GPE"))
)
MASKED = ("person C1 lived in location C1.", "location C1 welcomes person C1.")


def indexed(rows, inner, view="lexical", vocab=None):
    config = {
        "type": "fever",
        "evidence": "first",
        "token_indexers": {"tokens": {"type": "delexicalized", "view": view, "indexer": inner}},
    }
    reader = DatasetReader.from_params(Params(config))
    instances = reader.instances(rows)
    for instance in instances:
        reader.apply_token_indexers(instance)
    vocab = vocab or Vocabulary.from_instances(instances)
    batch = Batch(instances)
    batch.index_instances(vocab)
    return {key: values.tolist() for key, values in batch.as_tensor_dict()["tokens"]["tokens"].items()}, vocab


@pytest.fixture(scope="module")
def bertweet(tmp_path_factory):
    return encoders.build(tmp_path_factory.mktemp("encoders") / "bertweet", "bertweet")


@pytest.mark.parametrize("name", ["encoder", "bertweet"])
@pytest.mark.parametrize(("view", "name_as_read"), [("lexical", "Tolkien"), ("oa_ner", "person C1")])
def test_a_long_pair_is_cut_as_hugging_face_cuts_it(name, view, name_as_read, request):
    folder, target = request.getfixturevalue(name), "keep the new bike network"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    rows = [Row("Tolkien lived in it " * 150, target, entities=TOLKIEN.entities), Row("a", "b", entities=())]
    tensors, _ = indexed(rows, {"type": "pair", "encoder": folder, "sides": True}, view)
    expected = tokenizer(
        f"{name_as_read} lived in it " * 150, target, truncation=True, max_length=128, return_token_type_ids=True
    )
    assert (tensors["token_ids"][0], tensors["type_ids"][0]) == (expected["input_ids"], expected["token_type_ids"])
    assert len(tensors["token_ids"][0]) == 128
    second = [piece for piece, side in zip(tensors["token_ids"][0], tensors["sides"][0], strict=True) if side == 2]
    assert second == tokenizer.encode(target, add_special_tokens=False)
    assert (tensors["token_ids"][1][-1], tensors["mask"][1][-1]) == (tokenizer.pad_token_id, False)


@pytest.mark.parametrize(("kind", "key"), [("pair", "encoder"), ("pretrained_transformer", "model_name")])
def test_a_masked_names_pieces_never_reach_the_student(kind, key, encoder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    names = set(tokenizer.encode("Tolkien Oxford", add_special_tokens=False))
    lexical, masked = (indexed([TOLKIEN], {"type": kind, key: encoder}, view)[0] for view in ("lexical", "oa_ner"))
    assert names <= set(lexical["token_ids"][0])
    assert names.isdisjoint(masked["token_ids"][0])
    expected = tokenizer(*MASKED, return_token_type_ids=True)
    assert (masked["token_ids"][0], masked["type_ids"][0]) == (expected["input_ids"], expected["token_type_ids"])


def test_a_word_vocabulary_knows_masks_and_not_names():
    tensors, vocab = indexed([TOLKIEN], {"type": "single_id"}, "oa_ner")
    assert "".join(map(vocab.get_token_from_index, tensors["tokens"][0])) == "".join(MASKED).replace(" ", "")
    assert "Tolkien" not in vocab.get_token_to_index_vocabulary()


@pytest.mark.parametrize(
    ("name", "file", "labels"),
    [
        ("am", "ukp", {"favor", "against", "none"}),
        ("covid19", "covid19.csv", {"favor", "against"}),
        ("pstance", "pstance", {"favor", "against"}),
        ("fnc", "fnc_stances.csv", {"agree", "disagree", "unrelated"}),
        ("fever", "fnc_stances.csv", {"supports", "refutes", "nei"}),
    ],
)
def test_readers_give_every_row_of_a_plain_path(name, file, labels):
    reader = DatasetReader.from_params(Params({"type": name, "token_indexers": {}}))
    path = ROOT / "fixtures/layouts" / file
    indices = [instance["label"].label for instance in reader.read(path)]
    assert len(indices) == len(reader.layout.rows(path))
    assert {reader.labels.names[index] for index in indices if index >= 0} == labels
