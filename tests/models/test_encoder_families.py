import json
import logging
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from scipy.special import softmax

from allennlp_kd import api
from allennlp_kd.models.checkpoints import load_classifier
from allennlp_kd.readers import pretrained
from tests import encoders, world
from tests.world import CLAIMS, STANCE, read_json, read_lines, write_lines

NLI = ["contradiction", "entailment", "neutral"]
CASES = {name: {"family": name} for name in encoders.FAMILIES} | {
    "bf16": {"family": "modernbert", "dtype": torch.bfloat16},
    "entailment": {"family": "deberta", "labels": NLI},
}
SPECIAL = "</s> <s> <pad> [SEP] [CLS] [PAD] <mask> <|endoftext|>"
AWKWARD = [
    {"claim": "The opera thanked the printer.", "evidence": "", "label": "nei"},
    {"claim": "The opera made a profit.", "evidence": "The theatre lost money " * 200, "label": "refutes"},
    {"claim": f"The {SPECIAL} opera", "evidence": f"It made a profit {SPECIAL}", "label": "supports"},
    {"claim": "A", "evidence": "The opera made a profit.", "label": "nei"},
]


def logits_in(file):
    return np.array([list(row["logits"].values()) for row in read_lines(file)])


@pytest.mark.parametrize("name", CASES)
def test_the_trained_model_its_archive_its_teaching_and_its_export_agree(name, stance, tmp_path, capfd):
    file = write_lines(tmp_path / "awkward.jsonl", AWKWARD)
    encoder = encoders.build(tmp_path / "encoder", **CASES[name])
    learnt = CLAIMS[:24] + [row | {"evidence": f"{row['evidence']} Too."} for row in AWKWARD]
    job = stance.but(train=write_lines(tmp_path / "rows.jsonl", learnt), validation=file, test=file)
    run = job.but(encoder=encoder, validations_per_epoch=1).train(tmp_path / "run")
    trained = logits_in(run / "predictions/test.jsonl")
    assert np.ptp(trained, axis=0).max() > 0.01, "The model must tell the rows apart."
    assert "overflowing" not in capfd.readouterr().err
    shutil.rmtree(encoder)

    model = api.load(run)
    one_by_one = (
        np.log([list(model.predict([row])[0]["probabilities"].values()) for row in AWKWARD]) * model.temperature
    )
    assert softmax(one_by_one, axis=1) == pytest.approx(softmax(trained, axis=1), abs=1e-4)

    student = job.but(teacher=run, validations_per_epoch=1).train(tmp_path / "student")
    assert logits_in(student / "predictions/teacher_test.jsonl") == pytest.approx(trained, abs=1e-4)

    world.run("kd-export", run, tmp_path / "exported")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "exported")
    exported = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "exported")
    pairs = [(row["claim"], row["evidence"] or None) for row in read_lines(run / "predictions/test.jsonl")]
    inputs = [tokenizer(*pair, truncation=True, return_tensors="pt") for pair in pairs]
    found = torch.cat([exported(**own).logits for own in inputs]).detach().numpy()
    assert found * model.temperature == pytest.approx(trained, abs=1e-4)

    to_onnx = ["kd-export", run, tmp_path / "onnx", "--format", "onnx", "--precision", "fp32"]
    if name in ("bertweet", "bart", "t5"):
        assert "another encoder" in world.failure(*to_onnx) and not (tmp_path / "onnx").exists()
    elif name not in ("bf16", "gpt2"):  # They take the slow exporter of torch, for which ModernBERT stands.
        world.run(*to_onnx)
        expected = world.probabilities(model.predict(AWKWARD))
        assert world.probabilities(api.load(tmp_path / "onnx").predict(AWKWARD)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("family", "longest"), [("bertweet", 128), ("mpnet", 128), ("gpt2", 1024), ("xlnet", None)])
def test_the_longest_input_is_the_one_that_the_encoder_can_read(family, longest, tmp_path):
    model = load_classifier(encoders.build(tmp_path / "encoder", family), STANCE, None).transformer
    assert pretrained.longest_input(model) == longest
    model(torch.full((1, longest or 1100), 9))
    if longest:
        with pytest.raises((IndexError, RuntimeError)):
            model(torch.full((1, longest + 1), 9))


def test_more_pieces_than_positions_are_refused(stance, tmp_path):
    job = stance.but(encoder=encoders.build(tmp_path / "encoder", "mpnet"), max_length=130)
    assert "--set max_length=128" in job.failure(tmp_path / "run")


@pytest.mark.parametrize("family", ["bart", "t5", "gpt2", "xlnet"])
def test_every_familys_new_head_gets_the_heads_rate(family, tmp_path):
    from allennlp.training.optimizers import Optimizer

    model = load_classifier(encoders.build(tmp_path / "encoder", family), STANCE, None).transformer
    optimizer = Optimizer.by_name("fused_adamw")(list(model.named_parameters()), lr=1.0, head_lr=2.0)
    fast = {id(parameter) for group in optimizer.param_groups if group["lr"] == 2 for parameter in group["params"]}
    assert fast == set(map(id, model.parameters())) - set(map(id, model.base_model.parameters()))


@pytest.mark.parametrize(
    ("own", "labels", "rows"),
    [
        (NLI, ["supports", "refutes", "nei"], [1, 0, 2]),
        (["ENTAILMENT", "NEUTRAL", "CONTRADICTION"], ["favor", "against"], [0, 2]),
        (["b", "a", "c"], ["a", "b", "c"], [1, 0, 2]),
        (NLI, ["happy", "sad", "neutral"], None),
        (["negative", "neutral", "positive"], STANCE, None),
        (NLI, ["agree", "disagree", "discuss", "unrelated"], [1, 0, 2, 2]),
    ],
)
def test_a_head_is_kept_only_where_its_labels_match_by_name(own, labels, rows, tmp_path):
    encoder = encoders.build(tmp_path / "encoder", "bert", labels=own)
    saved = load_file(tmp_path / "encoder/model.safetensors")["classifier.weight"]
    model, is_kept, said = load_classifier(encoder, labels, None)
    assert list(model.config.id2label.values()) == labels
    assert is_kept == (rows is not None and len(set(rows)) == len(rows))
    if rows:
        assert model.classifier.weight.equal(saved[rows]) and f"{own[rows[0]]} as {labels[0]}" in said
    else:
        assert not any(new.equal(old) for new in model.classifier.weight for old in saved) and "new head" in said


def test_the_run_says_what_became_of_the_head(stance, tmp_path, capsys):
    stance.but(encoder=encoders.build(tmp_path / "encoder", "bert", labels=NLI)).train(tmp_path / "run", "--dry-run")
    assert "is kept, with entailment as favor, contradiction as against, neutral as none" in capsys.readouterr().err


def test_weights_that_do_not_fit_the_encoder_are_refused_or_named(stance, tmp_path, caplog):
    encoder, file = encoders.build(tmp_path / "encoder", "bert"), tmp_path / "encoder/model.safetensors"
    weights = load_file(file)
    save_file({key: value for key, value in weights.items() if "1.output.dense.w" not in key}, tmp_path / "some")
    save_file({f"other.{key}_": value for key, value in weights.items()}, tmp_path / "none")
    (tmp_path / "some").replace(file)
    with caplog.at_level(logging.WARNING):
        load_classifier(encoder, STANCE, None)
    assert "encoder.layer.1.output.dense.weight" in caplog.text
    (tmp_path / "none").replace(file)
    assert "would train from random ones" in stance.but(encoder=encoder).failure(tmp_path / "run")


def test_a_run_named_as_encoder_gets_a_way_to_go_on_from_it_that_works(stance, chain, tmp_path, capsys):
    for given in (chain, chain / "model.tar.gz"):
        assert f"kd-export {given} exported" in stance.but(encoder=given).failure(tmp_path / "run")
    world.run("kd-export", chain, tmp_path / "exported")
    run = stance.but(encoder=tmp_path / "exported", learning_rate=1e-9, head_learning_rate=1e-9).train(tmp_path / "run")
    summary = read_json(chain / "summary.json")
    expected = summary["generations"][summary["best_generation"]]["test"]["accuracy"]
    assert read_json(run / "result.json")["test"]["accuracy"] == expected


def test_an_archive_that_would_disagree_with_the_trained_model_is_not_published(stance, tmp_path, monkeypatch):
    def save_with_words_swapped(tokenizer, folder):
        tokenizer.save_pretrained(folder)
        saved = read_json(folder / "tokenizer.json")
        words = saved["model"]["vocab"]
        words["the"], words["a"] = words["a"], words["the"]
        (folder / "tokenizer.json").write_text(json.dumps(saved))

    monkeypatch.setattr(pretrained, "save_tokenizer", save_with_words_swapped)
    said = stance.failure(tmp_path)
    assert "disagrees with the trained model" in said and "validation.csv, line" in said
    assert not [*tmp_path.glob("*model.tar.gz"), *tmp_path.glob("result.json")]
