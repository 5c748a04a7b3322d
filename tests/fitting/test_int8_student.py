"""Unless a precision is set, a CPU runs kd-fit's student in int8: in the fit, from its archive and from its folder."""

import json

import numpy as np
import pytest
import torch
import transformers

from allennlp_kd import api
from allennlp_kd.fitting import quantising
from tests import world
from tests.world import OPINIONS, SHEET, probabilities, read_json, read_lines, sets, without_labels, write_csv

TEST = world.without_copies(OPINIONS[980:], SHEET[:150])
NEW = without_labels(TEST)


def fit(folder, encoder, **settings):
    world.run(
        *("kd-fit", write_csv(folder / "sheet.csv", SHEET), "-s", folder / "run"),
        *("--unlabelled", write_csv(folder / "more.csv", without_labels(OPINIONS[400:700]))),
        *("--test", write_csv(folder / "test.csv", TEST)),
        *sets(members=["ngrams"], encoder=encoder, learning_rate=0.005, freeze_embeddings=False, device="cpu"),
        *sets(**settings),
    )
    return folder / "run"


@pytest.fixture(scope="module")
def run(tmp_path_factory, encoder):
    return fit(tmp_path_factory.mktemp("int8"), encoder, keep="cascade", epochs=2)


def exported(source, folder, *flags):
    world.run("kd-export", source, folder, "--format", "onnx", *flags)
    return api.load(folder)


def test_the_fit_its_archive_and_its_folder_give_the_same_logits(run, tmp_path):
    archive = api.load(run / "gen1")
    rows = [archive.layout.row(row, "a new row") for row in NEW]
    in_fit = [list(line["logits"].values()) for line in read_lines(run / "gen1/predictions/test.jsonl")]
    assert archive.logits(rows) == pytest.approx(np.array(in_fit), abs=1e-6)
    assert archive.logits(rows[5:6]) == pytest.approx(np.array(in_fit[5:6]), abs=1e-6)
    assert exported(run / "gen1", tmp_path / "onnx").logits(rows) == pytest.approx(np.array(in_fit), abs=1e-6)
    assert read_json(tmp_path / "onnx/kd.json")["precision"] == "int8"


def test_a_cascades_folder_passes_on_the_rows_that_its_archive_does(run, tmp_path, capsys):
    ours, theirs = (model.predict(NEW) for model in (api.load(run), exported(run, tmp_path / "onnx")))
    assert [row["answered_by"] for row in ours] == [row["answered_by"] for row in theirs]
    capsys.readouterr()
    world.run("evaluate", run / "model.tar.gz", run.parent / "test.csv")
    kept = read_json(run / "summary.json")["cascade"]["test"]
    assert json.loads(capsys.readouterr().out)["f_micro"] == pytest.approx(kept["f_micro"])


def test_an_export_in_fp32_is_near_the_archive_and_says_that_it_differs(run, tmp_path):
    rounded = probabilities(api.load(run / "gen1").predict(NEW))
    exact = probabilities(exported(run / "gen1", tmp_path / "onnx", "--precision", "fp32").predict(NEW))
    assert 1e-5 < np.abs(np.subtract(exact, rounded)).max() < 0.05
    assert "scored in int8" in (tmp_path / "onnx/README.md").read_text(encoding="utf-8")


def test_a_hugging_face_folder_holds_the_student_as_it_was_trained(encoder, tmp_path):
    run = fit(tmp_path, encoder, keep="student", student="transformer_pair", epochs=1)
    world.run("kd-export", run, tmp_path / "hf")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")
    inputs = tokenizer([row["text"] for row in NEW], [row["target"] for row in NEW], padding=True, return_tensors="pt")
    with torch.no_grad():
        logits = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "hf")(**inputs).logits
    rounded = np.reshape(probabilities(api.load(run).predict(NEW)), logits.shape)
    assert 1e-6 < np.abs(logits.softmax(1).numpy() - rounded).max() < 0.05


def test_a_student_that_rounding_would_change_stays_as_it_was_trained(encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(quantising, "MOST_MOVED", 0)
    run = fit(tmp_path, encoder, keep="student", epochs=1)
    assert "so it stays as trained" in capsys.readouterr().err
    exact = exported(run, tmp_path / "onnx", "--precision", "fp32")
    assert probabilities(exact.predict(NEW)) == pytest.approx(probabilities(api.load(run).predict(NEW)), abs=1e-5)
