import re
import shutil

import numpy as np
import onnx
import pytest

from allennlp_kd import api
from allennlp_kd.export import folder as export
from allennlp_kd.runtime.loading import load
from tests import world
from tests.world import CLAIMS, FAST, OPINIONS, probabilities, read_json, sets, write_csv, write_lines

ROWS = [*OPINIONS[1000:1100], {"text": "A new one &amp; more.", "target": "tea"}]


def to_onnx(source, folder, *flags):
    world.run("kd-export", source, folder, "--format", "onnx", *flags)
    return folder


def assert_alike(archive, folder, rows=ROWS, tolerance=1e-4):
    expected, found = api.load(archive).predict(rows), load(folder).predict(rows)
    assert np.ptp([row["confidence"] for row in expected]) > 0.01, "The model must tell the rows apart."
    assert probabilities(found) == pytest.approx(probabilities(expected), abs=tolerance)
    for key in ("evidence_used", "probabilities"):
        assert [list(row.get(key, ())) for row in found] == [list(row.get(key, ())) for row in expected]


def readme_prints(folder, monkeypatch, capsys):
    (snippet,) = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    monkeypatch.chdir(folder)
    capsys.readouterr()
    exec(snippet, {})
    return snippet, eval(capsys.readouterr().out)


def test_int8_is_the_default_where_it_agrees_and_the_folder_says_what_was_measured(chain, tmp_path, capsys):
    folder = to_onnx(chain, tmp_path / "model")
    files = {"model.onnx", "tokenizer.json", "kd.json", "requirements.txt", "README.md"}
    assert {file.name for file in folder.iterdir()} == files
    card = read_json(folder / "kd.json")
    assert (card["precision"], card["against_archive"]["rows"]) == ("int8", 50)
    assert "MatMulIntegerToFloat" in {node.op_type for node in onnx.load(folder / "model.onnx").graph.node}
    assert "int8 gives the archive's label on" in capsys.readouterr().out
    assert 0 < abs(card["temperature"] - api.load(chain).temperature) < 0.1
    assert_alike(chain, folder, tolerance=0.1)
    assert probabilities(load(folder).predict(ROWS[:1])) == probabilities(load(folder).predict(ROWS)[:1])


def test_fp32_is_kept_where_int8_disagrees_or_cannot_be_measured(chain, archive, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("allennlp_kd.export.graphs.LARGEST_WEIGHT", 0.55)
    assert read_json(to_onnx(chain, tmp_path / "coarse") / "kd.json")["precision"] == "fp32"
    assert "below 98%" in capsys.readouterr().out
    assert_alike(chain, tmp_path / "coarse")
    alone = shutil.copy(archive, tmp_path / "alone.tar.gz")
    assert read_json(to_onnx(alone, tmp_path / "unmeasured") / "kd.json")["precision"] == "fp32"
    assert "Give --rows FILE" in capsys.readouterr().out
    rows = write_csv(tmp_path / "rows.csv", ROWS[:30])
    assert read_json(to_onnx(alone, tmp_path / "given", "--rows", rows) / "kd.json")["against_archive"]["rows"] == 30


def test_a_student_and_its_committee_export_whole(fitted, exported):
    assert_alike(fitted, exported)
    assert_alike(fitted / "gen0", exported / "committee")


def test_the_readmes_lines_give_calibrated_probabilities_without_our_code(exported, monkeypatch, capsys):
    snippet, found = readme_prints(exported, monkeypatch, capsys)
    assert "allennlp" not in snippet and len(snippet.splitlines()) < 16
    (expected,) = load(exported).predict([("The text.", read_json("kd.json")["targets"][0])])
    assert list(found.values()) == pytest.approx(list(expected["probabilities"].values()), abs=1e-5)
    assert readme_prints(exported / "committee", monkeypatch, capsys)[1][0]["label"] in world.SPELT.values()


@pytest.mark.parametrize("changes", [{"blend": 0.5, "clean": True}, {"student": "tfidf_linear"}])
def test_a_blend_and_an_ngram_model_export_whole(changes, stance, tmp_path):
    run = stance.but(**changes).train(tmp_path / "run")
    assert_alike(run, to_onnx(run, tmp_path / "model", "--precision", "fp32"))


def test_a_claim_committee_and_its_student_read_long_evidence_as_their_archives_do(entailer, tmp_path):
    members = ["ngrams", {"type": "entailment", "encoder": entailer, "epochs": 1}]
    own = sets(members=members, keep="student", encoder=entailer, epochs=1, **FAST)
    world.run("kd-fit", write_lines(tmp_path / "claims.jsonl", CLAIMS[:40]), "-s", tmp_path / "run", *own)
    folder = to_onnx(tmp_path / "run", tmp_path / "model", "--precision", "fp32", "--with-committee")
    rows = [
        {"claim": row["claim"], "evidence": [own["claim"] for own in CLAIMS[i : i + 6]]}
        for i, row in enumerate(CLAIMS[:20])
    ]
    assert_alike(tmp_path / "run", folder, rows)
    assert_alike(tmp_path / "run/gen0", folder / "committee", rows)


def test_what_cannot_be_exported_is_refused_with_the_way_out(group, tmp_path):
    masked = group.but(views=["oa_ner"]).train(tmp_path / "masked")
    rows = write_csv(tmp_path / "rows.csv", [row | {"llm": row["label"]} for row in OPINIONS[:60]])
    world.run("kd-fit", rows, "-s", tmp_path / "columns", *sets(members=[{"type": "columns", "columns": ["llm"]}]))
    for run, flags, expected in (
        (masked, [], "needs a tagger. Use allennlp kd-predict"),
        (tmp_path / "columns", [], "Export its student"),
        (masked, ["--with-committee"], "kept a student"),
    ):
        assert expected in world.failure("kd-export", run, tmp_path / "model", "--format", "onnx", *flags)
        assert not list(tmp_path.glob("*model*"))
    assert "Add --format onnx" in world.failure("kd-export", masked, tmp_path / "model", "--precision", "int8")


def test_a_graph_that_is_not_the_archives_is_not_written(chain, tmp_path, monkeypatch):
    monkeypatch.setattr(export.Exported, "logits", lambda self, rows: np.zeros((len(rows), 3)))
    assert "was not exported" in world.failure("kd-export", chain, tmp_path / "model", "--format", "onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("file", "change", "expected"),
    [
        ("model.onnx", lambda stored: stored[:999], "is damaged"),
        ("tokenizer.json", lambda stored: b"", "is damaged"),
        ("committee/parts/1/arrays.npz", lambda stored: stored[:99], "is damaged"),
        ("kd.json", lambda stored: stored[:99], "is damaged"),
        ("kd.json", lambda stored: stored.replace(b'"format": 1', b'"format": 3'), "Install a newer"),
    ],
)
def test_a_damaged_or_newer_folder_gets_a_message(file, change, expected, exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "model")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(api.InputError, match=expected):
        load(folder, cascade=0.1)
