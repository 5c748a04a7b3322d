"""No command overwrites or deletes what it reads, and a refusal costs nothing."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from tests import world
from tests.world import OPINIONS, ROOT, Job, write_csv

pytestmark = pytest.mark.usefixtures("no_report")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture
def files(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(archive, "m.tar.gz")
    Path("in").mkdir()
    for name in ("in/a.csv", "in/b.csv"):
        write_csv(Path(name), OPINIONS[:9])
    shutil.copy(ROOT / "fixtures/layouts/fnc_bodies.csv", "in")
    Path("soft.csv").symlink_to("in/a.csv")
    Path("hard.csv").hardlink_to("in/a.csv")
    Path("linked").symlink_to("in")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "command",
    [
        "evaluate in/a.csv --output-file in/a.csv",
        "evaluate in/a.csv --predictions-output-file hard.csv",
        "evaluate in/a.csv,in/b.csv --output-file x.json,soft.csv",
        "evaluate in/a.csv --output-file m.tar.gz",
        "evaluate in/a.csv --output-file x.json --predictions-output-file x.json",
        "predict in/a.csv --use-dataset-reader --output-file soft.csv",
        "predict in/a.csv --use-dataset-reader --output-file m.tar.gz",
        "kd-predict in/*.csv --output in/b.csv",
        "kd-predict in/*.csv --output linked/new.csv",
        "kd-predict in --output in/out.csv",
        "kd-predict ~/in/a.csv --output in/../in/a.csv",
        "kd-predict in/a.csv --output out.csv --shares linked/a.csv",
        "kd-predict in/a.csv --output in/fnc_bodies.csv",
    ],
)
def test_an_output_is_never_an_input(command):
    name, *arguments = command.split()
    before = contents(".")
    assert "Name a" in world.failure(name, "m.tar.gz", *arguments)
    assert contents(".") == before


@pytest.mark.usefixtures("files")
def test_an_output_that_cannot_be_written_is_refused_before_the_model_is_loaded(monkeypatch):
    monkeypatch.setattr("allennlp_kd.inference.classifier.Classifier.load", lambda *given: pytest.fail("It loaded."))
    assert "can't be written" in world.failure("kd-predict", "m.tar.gz", "in/a.csv", "--output", "in/b.csv/out.csv")

    def forbidden(**options):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", forbidden)
    assert "Permission denied" in world.failure("kd-predict", "m.tar.gz", "in/a.csv", "--output", "out.csv")


@pytest.mark.usefixtures("files")
def test_a_replaced_file_keeps_its_mode():
    Path("out.csv").touch(0o640)
    world.run("kd-predict", "m.tar.gz", "in/a.csv", "--output", "out.csv")
    assert Path("out.csv").stat().st_size and Path("out.csv").stat().st_mode & 0o777 == 0o640


@pytest.fixture
def old_run(chain, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(chain / "gen0", "run")
    shutil.copytree(encoder, "run/encoder")
    write_csv(Path("run/rows.csv"), OPINIONS[:60])
    Path("folder").mkdir()
    Path("folder/rows.csv").symlink_to(tmp_path / "run/rows.csv")
    Path("run/link.csv").symlink_to(write_csv(tmp_path / "outside.csv", OPINIONS[:60]))
    Path("cut.tar.gz").write_bytes(Path("run/model.tar.gz").read_bytes()[:-30_000])
    before = contents("run")
    yield
    assert contents("run") == before


@pytest.mark.usefixtures("old_run")
@pytest.mark.parametrize(
    ("changes", "flags", "expected"),
    [
        ({"train": "r*n/rows*.csv"}, [], "would delete"),
        ({"train": "folder"}, [], "would delete"),
        ({"train": "run/link.csv"}, [], "would delete"),
        ({"teacher_encoder": "run/encoder"}, [], "would delete"),
        ({"student": {"type": "transformer_pair", "encoder": "run/encoder"}}, [], "would delete"),
        ({"teacher": "cut.tar.gz"}, [], "damaged"),
        ({}, ["-o", '{"distributed": {"cuda_devices": [-1]}}'], "two or more workers"),
        ({}, ["-o", '{"trainer.patiense": 3}'], "patiense"),
    ],
)
def test_force_deletes_nothing_when_the_new_run_is_refused(changes, flags, expected, stance):
    assert expected in stance.but(**changes).failure("run", "--force", *flags, command="kd-generations")


def test_force_spares_what_a_config_or_a_study_imports(stance, chain, tmp_path):
    run = shutil.copytree(chain / "gen0", tmp_path / "run")
    (run / "part.libsonnet").write_text("{}")
    (tmp_path / "mine.jsonnet").write_text(f"(import '{stance.config}') + (import 'run/part.libsonnet')")
    assert "part.libsonnet" in Job(tmp_path / "mine.jsonnet", stance.settings).failure(run, "--force")
    (run / "study.jsonnet").write_text(json.dumps({"configs": [str(stance.config)]}))
    assert "study.jsonnet" in Job(run / "study.jsonnet", stance.settings).failure(run, "--force", command="kd-study")
    (tmp_path / "stock.json").write_text(json.dumps({"train_data_path": str(run / "part.libsonnet")}))
    assert "would delete" in world.failure("train", tmp_path / "stock.json", "-s", run, "--force")


def test_force_leaves_nothing_of_the_old_run_once_the_new_one_has_finished(stance, chain, tmp_path):
    run = shutil.copytree(chain, tmp_path / "run")
    stance.train(run, "--force")
    assert (run / "result.json").exists() and not [*run.rglob("gen0")]


def test_preparing_data_spares_a_source_that_is_linked_into_its_destination(tmp_path):
    for folder in ("data/fever", "copy"):
        (tmp_path / folder).mkdir(parents=True)
    original = shutil.copy(ROOT / "fixtures/layouts/fever_with_text.jsonl", tmp_path / "data/fever/train.jsonl")
    (tmp_path / "copy/train.jsonl").symlink_to(original)
    assert "would overwrite" in world.failure(
        "kd-data", "fever", "--from", tmp_path / "copy", "--to", tmp_path / "data"
    )
