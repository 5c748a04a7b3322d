"""The two promises: what was written against a release keeps working, and what it stored opens whole.

fixtures/released/make.py made the files, and the expected values, with the release's own code.
"""

import argparse
import importlib
import re
import shutil
import sys
import tarfile
from pathlib import Path

import allennlp.commands
import numpy as np
import pandas
import pytest
from allennlp.common import Params, Registrable
from scipy.special import softmax

from allennlp_kd import api
from tests import world
from tests.world import CONFIGS, ROOT, probabilities, read_csv, read_json, read_lines

RELEASE = ROOT / "fixtures/released/f7382d9"
EXPECTED = read_json(RELEASE / "expected.json")
INTERFACE, COMMANDS = EXPECTED["interface"], EXPECTED["commands"]
RETRAINED = 0.02
"""How far logits may drift over a hundred steps on another processor."""


@pytest.fixture(autouse=True)
def _among_the_stored_files(tmp_path, monkeypatch):
    with tarfile.open(RELEASE / "stored.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def logits(run):
    return np.array([list(row["logits"].values()) for row in read_lines(f"{run}/predictions/test.jsonl")])


def holds(old, new):
    """Whether `new` has every key of `old`, at every depth."""
    if isinstance(old, dict):
        return all(key in new and holds(value, new[key]) for key, value in old.items())
    return not isinstance(old, list) or (len(old) == len(new) and all(map(holds, old, new)))


@pytest.mark.parametrize(("archive", "file"), EXPECTED["inputs"].items())
def test_a_released_archive_predicts_what_it_did(archive, file):
    expected = EXPECTED["predictions"][archive]
    assert np.ptp(probabilities(expected)) > 0.1, "The fixture must tell rows apart."
    for found in (api.load(archive).predict(read_lines(file)), world.predict(archive, file)):
        assert holds(expected, found)
        assert probabilities(found) == pytest.approx(probabilities(expected), abs=1e-5)
        assert [row.get("abstain") for row in found] == [row.get("abstain") for row in expected]


def test_a_released_archive_is_predicted_in_bulk_recalibrated_and_exported():
    world.run(
        "kd-predict", "recalibrated.tar.gz", "new_stance.jsonl", "--output", "table.csv", "--shares", "shares.csv"
    )
    for name, columns in EXPECTED["columns"].items():
        assert list(read_csv(f"{name}.csv")[0])[: len(columns)] == columns
    world.run("kd-calibrate", "blend", "calibration.csv", "--output", "again.tar.gz")
    assert probabilities(api.load("again.tar.gz").predict(read_lines("new_stance.jsonl"))) == pytest.approx(
        probabilities(EXPECTED["predictions"]["recalibrated.tar.gz"]), abs=1e-4
    )
    world.run("kd-export", "chain", "exported")
    rows = [(row["text"], row["target"]) for row in read_lines("new_stance.jsonl")[:4]]
    assert world.piped("exported", rows) == [
        pytest.approx(row["probabilities"], abs=1e-4) for row in EXPECTED["predictions"]["chain/model.tar.gz"][:4]
    ]


def test_a_released_bertweet_archive_is_mended_to_give_what_its_run_reported():
    rows, model = read_lines("bertweet/predictions/test.jsonl"), api.load("bertweet")
    expected = softmax(logits("bertweet") / model.temperature, axis=1)
    assert probabilities(model.predict(rows)) == pytest.approx(expected.ravel(), abs=1e-5)


@pytest.mark.parametrize("directory", ["chain", "study", "group"])
def test_a_released_directory_is_reported_as_it_was(directory):
    world.run("kd-report", directory, "--output", "page.html")
    ((name, table),) = EXPECTED["reports"][directory].items()
    Path("expected.csv").write_text(table, encoding="utf-8")
    found = {row["method"]: row for row in read_csv(f"page_files/{name}")}
    for row in read_csv("expected.csv"):
        row["method"] = {"Linear": "N-gram baseline"}.get(row["method"], row["method"])
        if (directory, row["method"]) == ("chain", "CKD"):
            # This chain kept generation 0, whose score the release gave as its student's.
            row = {"method": "CKD", "f_micro": f"{100 * read_json('chain/gen1/result.json')['test']['f_micro']:.1f}"}
        assert row.items() <= found[row["method"]].items()


@pytest.mark.usefixtures("no_report")
def test_a_killed_chain_goes_on_from_its_checkpoint():
    done = {path: Path(path).stat().st_mtime_ns for path in ("killed/gen0/best.th", "killed/gen1/metrics_epoch_0.json")}
    world.run(*COMMANDS["killed"], "--recover")
    assert {path: Path(path).stat().st_mtime_ns for path in done} == done
    assert logits("killed/gen1") == pytest.approx(np.array(EXPECTED["recovered"]), abs=RETRAINED)


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("name", ["chain", "study", "group", "blend", "linear"])
def test_recovering_a_finished_job_changes_no_model_or_score(name):
    def stored():
        return {path: path.read_bytes() for file in ("result.json", "*.tar.gz") for path in Path(name).rglob(file)}

    before, summaries = stored(), {path: read_json(path) for path in Path(name).rglob("summary.json")}
    world.run(*COMMANDS[name], "--recover")
    assert before and stored() == before
    assert all(holds(summary, read_json(path)) for path, summary in summaries.items())


@pytest.mark.usefixtures("no_report")
def test_a_released_archive_teaches_with_the_logits_that_it_gave():
    world.run("train", *COMMANDS["chain"][1:-2], "-s", "student", *world.sets(teacher="chain/gen1", epochs=1))
    taught = [list(row["logits"].values()) for row in read_lines("student/predictions/teacher_test.jsonl")]
    # One test row is a near copy of a training row, which the release still scored.
    is_scored = [row.get("scored", True) for row in read_lines("student/predictions/test.jsonl")]
    assert is_scored.count(False) == 1
    assert np.array(taught) == pytest.approx(logits("chain/gen1")[is_scored], abs=1e-5)


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("configs", ["copied", "shipped"])
def test_a_released_command_trains_the_same_models_and_writes_the_same_keys(configs):
    if configs == "shipped":
        shutil.rmtree("training_config")
        shutil.copytree(CONFIGS, "training_config")
    retrained = read_json(RELEASE / "retrained.json")
    world.run(*retrained["command"])
    for generation, expected in retrained["logits"].items():
        assert logits(f"again/{generation}") == pytest.approx(np.array(expected), abs=RETRAINED)
    for name in ("result.json", "settings.json", "metrics.json", "teacher.json", "../summary.json", "../linear.json"):
        assert holds(read_json(f"chain/gen1/{name}"), read_json(f"again/gen1/{name}")), name


def test_prepared_data_trains_and_is_prepared_with_the_same_manifest():
    manifest = read_json("data/am/manifest.json")
    world.run("train", "training_config/ckd_am.jsonnet", *world.sets(encoder="encoder", epochs=1))
    assert len(read_lines("runs/ckd_am/predictions/test.jsonl")) == manifest["counts"]["test.csv"]
    world.run("kd-data", "am", "--from", "copy", "--to", "anew")
    assert manifest.items() <= read_json("anew/am/manifest.json").items()


def test_every_copied_config_is_still_shipped_and_its_studies_still_plan(capsys):
    assert [name for name in INTERFACE["configs"] if not (ROOT / name).is_file()] == []
    for name in ("transfer", "additions"):
        world.run("kd-study", f"training_config/studies/{name}.jsonnet", "--dry-run", "--set", "seeds=[1]")
        assert "seed1" in capsys.readouterr().out


def test_a_config_may_build_on_a_shipped_default_and_allennlp_can_read_it():
    shutil.rmtree("training_config")
    shutil.copytree(CONFIGS, "training_config")
    Path("mine.jsonnet").write_text(
        "(import 'training_config/ckd_am.jsonnet') + { settings+:: { epochs: super.batch_size / 4 } }"
    )
    assert Params.from_file("mine.jsonnet")["trainer"]["num_epochs"] == 8


def test_every_released_name_is_still_there(monkeypatch):
    table = (ROOT / "docs/public.md").read_text(encoding="utf-8")
    for modules, names in re.findall(r"^\| (`.+`) \| (`.+`) \|$", table, re.MULTILINE):
        imported = [importlib.import_module(f"allennlp_kd.{module}") for module in re.findall(r"`(.+?)`", modules)]
        assert all(any(hasattr(module, name) for module in imported) for name in re.findall(r"`(.+?)`", names))
    registries = {base.__name__: set(names) for base, names in Registrable._registry.items()}
    assert all(set(names) <= registries[base] for base, names in INTERFACE["registered"].items())
    monkeypatch.setattr(sys, "argv", ["allennlp", "kd-init", "."])
    parser, _ = allennlp.commands.parse_args("allennlp")
    (commands,) = (action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    assert all(set(flags) <= set(commands[name]._option_string_actions) for name, flags in INTERFACE["flags"].items())
    for name in INTERFACE["settings"]:
        said = world.failure("train", "training_config/gl_custom.jsonnet", "--set", f"{name}=[[]]")
        assert f"setting {name} is [[]]" in said


def test_a_program_that_uses_the_api_and_extends_the_plugin_runs(monkeypatch):
    monkeypatch.syspath_prepend(RELEASE.parent)
    program = importlib.import_module("program")
    found = program.main(CONFIGS)
    assert {"loss", "consistency", "claim reader", "encoder student", "stored file", "error"} == program.USED
    assert found["summary"]["generations"][1]["teacher_temperature"] == 3
    assert found["labels"] == list(found["listed"][1]["probabilities"]) == world.STANCE
    assert {"text", "target", "label", "confidence", "probability_favor"} <= set(found["frame"].columns)


def test_a_released_kd_fit_run_predicts_recovers_exports_and_gives_shares():
    with tarfile.open(RELEASE.with_name("34d0e83") / "stored.tar.xz") as stored:
        stored.extractall(filter="data")
    expected, rows = read_json(RELEASE.with_name("34d0e83") / "expected.json"), read_lines("new_stance.jsonl")
    world.run("kd-export", "fitted", "onnx", "--format", "onnx", "--precision", "fp32", "--with-committee")
    for generation, exported in (("gen0", "onnx/committee"), ("gen1", "onnx")):
        found, wanted = api.load(f"fitted/{generation}").predict(rows), expected["predictions"][generation]
        assert holds(wanted, found) and probabilities(found) == pytest.approx(probabilities(wanted), abs=1e-4)
        shared = api.load(exported).predict(rows)
        common = api.load(world.without_rare_ngrams(f"fitted/{generation}")).predict(rows)
        assert holds(wanted, shared) and probabilities(shared) == pytest.approx(probabilities(common), abs=1e-4)
    before = Path("fitted/model.tar.gz").read_bytes()
    world.run(*expected["command"], "--recover")
    assert Path("fitted/model.tar.gz").read_bytes() == before
    world.run("kd-predict", "fitted", "sheet.csv", "--output", "out.csv", "--shares", "shares.csv", "--cascade", "0.2")
    predicted = pandas.read_csv("out.csv").groupby("target")["predicted_label"].value_counts(normalize=True)
    counted = pandas.read_csv("shares.csv").set_index(["target", "label"])["counted"]
    assert counted[counted > 0].to_dict() == pytest.approx(predicted.to_dict())
    # This model hardly knows the labels, so it can add little to the labelled rows.
    by_labels = pandas.read_csv("sheet.csv").groupby("target")["label"].value_counts(normalize=True)
    shares = api.shares("fitted", "sheet.csv").set_index(["target", "label"])["share"]
    assert shares.to_dict() == pytest.approx(by_labels.to_dict(), abs=0.05)
    labelled = [(row["text"], row["label"]) for row in read_csv("sheet.csv") if row["label"]]
    assert sorted(api.review("fitted")["labelled"][["text", "label"]].itertuples(index=False)) == sorted(labelled)


@pytest.mark.parametrize("model", ["voices/model.tar.gz", "voices_onnx"])
def test_a_stored_model_with_voices_predicts_what_it_did(model):
    with tarfile.open(RELEASE.with_name("onnx_version_2.tar.xz")) as stored:
        stored.extractall(filter="data")
    found, expected = api.load(model).predict(read_lines("news.jsonl")), read_lines("news_predicted.jsonl")
    assert probabilities(found) == pytest.approx(probabilities(expected), abs=1e-4)
    assert [row["evidence_used"] for row in found] == [row["evidence_used"] for row in expected]


def test_a_stored_onnx_folder_predicts_what_its_run_did():
    with tarfile.open(RELEASE.with_name("onnx_version_1.tar.xz")) as stored:
        stored.extractall(filter="data")
    expected = read_json(RELEASE.with_name("34d0e83") / "expected.json")["predictions"]
    for generation, folder in (("gen0", "onnx/committee"), ("gen1", "onnx")):
        found = api.load(folder).predict(read_lines("new_stance.jsonl"))
        assert probabilities(found) == pytest.approx(probabilities(expected[generation]), abs=1e-4)
