import shutil
from pathlib import Path

import pytest

from allennlp_kd import settings
from allennlp_kd.errors import InputError
from allennlp_kd.plugin.configs import jsonnet
from allennlp_kd.plugin.configs.request import request_for
from allennlp_kd.store import locking, runs, storage
from tests import world
from tests.world import CONFIGS, OPINIONS, ROOT, read_csv, read_json, write_csv

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"epochs": "many"}, "whole number above 0"),
        ({"views": ["lexical"]}, "does not apply"),
        ({"method": "ckdd"}, "Did you mean 'ckd'"),
        ({"method": {"type": "ckd", "heat": 2}}, "heat"),
        ({"checkpoint_metric": "fmicro"}, "Did you mean 'f_micro'"),
        ({"train": "nowhere.csv"}, "nowhere.csv does not exist"),
        ({"train": str(ROOT / "fixtures/layouts/covid19_ids_only.csv")}, "'Tweet Id'"),
        ({"columns": {"target": "Thema"}}, "no column 'Thema'"),
        ({"labels": ["favor", "against"]}, "train.csv, line"),
        ({"scored_labels": ["favour!"]}, "not a label"),
        ({"encoder": str(ROOT / "examples")}, "--set encoder="),
        ({"teacher": "nowhere.tar.gz"}, "no archive nowhere.tar.gz"),
        ({"teacher": str(ROOT / "README.md")}, "is not a model archive"),
        ({"unlabelled": "nowhere.csv"}, "nowhere.csv does not exist"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(changes, expected, stance, tmp_path):
    assert expected in stance.but(**changes).failure(tmp_path / "run", command="kd-generations")
    assert not (tmp_path / "run").exists()


def test_missing_data_names_the_command_that_fetches_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "allennlp kd-data am" in world.failure("train", CONFIGS / "ckd_am.jsonnet")
    assert "allennlp kd-data fever" in world.failure("train", CONFIGS / "gl_fever.jsonnet")


@pytest.mark.parametrize(
    "overrides", ['{"settings.epochs": 1}', '{"settings": {"epochs": 1}}', '{"train_data_path": "x"}']
)
def test_overrides_of_settings_point_to_set(overrides, stance, tmp_path):
    assert "--set" in stance.failure(tmp_path, "-o", overrides)


@pytest.mark.parametrize(
    "config", sorted(CONFIGS.glob("*.jsonnet")) + sorted(CONFIGS.glob("baselines/*.jsonnet")), ids=lambda p: p.stem
)
def test_every_shipped_config_has_sound_settings(config):
    assert request_for(config).config["model"]["type"] in ("distillation", "group_learning")


def test_a_variant_is_one_line_from_any_folder_and_its_typos_are_caught(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variant = tmp_path / "variant.jsonnet"
    variant.write_text("(import 'training_config/ckd_am.jsonnet') + { settings+:: { epochs: 3 } }")
    assert jsonnet.read(variant).epochs == 3
    variant.write_text(variant.read_text().replace("epochs", "epoch"))
    assert "Did you mean 'epochs'" in world.failure("train", variant)


def test_set_values_are_json_and_text_stays_text():
    text = 'a\'b" + error "x" + \\ é 😀.csv'
    changes = settings.parse([f"train={text}", "test=null", "validation=2024", "labels=a,b", "learning_rate=3e-4"])
    assert changes == {"train": text, "test": None, "validation": "2024", "labels": ["a", "b"], "learning_rate": 3e-4}
    assert jsonnet.read(CONFIGS / "ckd_custom.jsonnet", changes).train == text


def test_a_run_is_never_overwritten_without_force(stance, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world.run("train", stance.config, *world.sets(**stance.settings))
    run = tmp_path / "runs/ckd_custom"
    before = (run / "model.tar.gz").read_bytes()
    no_weights = shutil.copytree(encoder, tmp_path / "encoder", ignore=shutil.ignore_patterns("*.safetensors"))
    assert "--force" in stance.failure(run)
    assert "could not be loaded" in stance.but(encoder=no_weights).failure(run, "--force")
    assert "would delete" in stance.but(teacher=run / "model.tar.gz").failure(run, "--force")
    assert (run / "model.tar.gz").read_bytes() == before
    assert read_json(stance.but(seed=2).train(run, "--force") / "settings.json")["seed"] == 2


def test_force_refuses_a_directory_that_is_not_ours(stance, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    assert "not one of our runs" in stance.failure(tmp_path, "--force")
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


def test_recovery_says_what_changed(stance, tmp_path):
    job = stance.but(train=write_csv(tmp_path / "rows.csv", OPINIONS[:40]))
    job.train(tmp_path / "run")
    assert "settings.epochs: was 1, is now 2" in job.but(epochs=2).failure(tmp_path / "run", "--recover")
    write_csv(tmp_path / "rows.csv", OPINIONS[1:41])
    assert "data.train: was" in job.failure(tmp_path / "run", "--recover")


def test_two_commands_cannot_write_one_directory(stance, tmp_path):
    with locking.locked_for(tmp_path, {"kind": "run"}):
        assert "Another command is writing" in stance.failure(tmp_path, "--force")


def test_a_directory_from_a_newer_version_is_refused(tmp_path):
    storage.write_json(tmp_path / "job.json", {"format": runs.JOB_FORMAT + 1})
    with pytest.raises(InputError, match="Install a newer"), locking.locked_for(tmp_path, {}, recover=True):
        pass


def test_what_was_read_is_said_before_training(stance, tmp_path, capsys):
    rows = [*OPINIONS[:199], read_csv(stance.settings["validation"])[0], OPINIONS[200] | {"label": "favro"}]
    stance.but(train=write_csv(tmp_path / "rows.csv", rows), max_length=8).train(tmp_path / "run", "--dry-run")
    said = capsys.readouterr().err
    for expected in (
        "Train: 201 rows",
        "wind farm",
        "100.0% of training rows are cut",
        "of 50 validation rows are copies or near copies of training rows",
        "validation.csv, line 2. They are still predicted.",
        "Was 'favor' meant",
    ):
        assert expected in said
    assert not (tmp_path / "run").exists()


def test_jsonnet_is_given_a_configs_text_and_opens_no_file_itself(tmp_path, monkeypatch):
    """On Windows it could not open a path with accents."""
    (tmp_path / "José").mkdir()
    config = tmp_path / "José/mine.jsonnet"
    config.write_text("import 'training_config/ckd_am.jsonnet'")
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path).replace(b"ckd_am", b"ckd_pstance"))
    assert jsonnet.read(config).reader == "pstance"
    config.write_text("import 'absent.libsonnet'")
    assert "absent.libsonnet" in world.failure("train", config)
