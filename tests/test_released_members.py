"""What the release ec73f5a stored opens, gives the values that it printed, and resumes.

fixtures/released/make_members.py made the files, and the tables in `printed/`, with the release's own code.
"""

import tarfile

import numpy as np
import pandas
import pytest

from allennlp_kd import api
from tests import test_released_codebooks as earlier
from tests import world
from tests.test_released_codebooks import assert_same
from tests.world import ROOT, read_json

RELEASE = ROOT / "fixtures/released/ec73f5a"
EXPECTED = read_json(RELEASE / "expected.json")
COMMANDS, PRINTED = EXPECTED["commands"], EXPECTED["printed"]


@pytest.fixture(autouse=True)
def _among_the_stored_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("allennlp_kd.plugin.models.hardware.has_native_bf16", lambda device: False)
    earlier.unpack("inputs")
    for file in RELEASE.glob("*.tar.xz"):
        with tarfile.open(file) as stored:
            stored.extractall(filter="data")


def assert_predicts_as(model, name):
    world.run("kd-predict", model, "laws_test.csv", "--output", "again.csv")
    then = pandas.read_csv(f"printed/{name}.csv")
    assert np.ptp(then.filter(like="probability_").to_numpy(), axis=0).max() > 0.1, "It must tell rows apart."
    assert_same(pandas.read_csv("again.csv"), then, 1e-3)


@pytest.mark.parametrize("name", PRINTED)
def test_a_model_predicts_what_it_did_and_knows_how_many_rows_it_learnt_from(name):
    assert_predicts_as(name, name)
    sheet = pandas.read_csv(COMMANDS[name.removesuffix("_onnx")][1])
    assert api.load(name).card.labelled_rows == len(sheet)


@pytest.mark.parametrize("name", ["tuned", "frozen"])
def test_a_run_that_was_stopped_after_its_members_keeps_what_they_learnt(name, monkeypatch):
    monkeypatch.setattr("allennlp_kd.committee.each_head.EachHead.cross_validate", None)
    world.run(*COMMANDS[f"{name}_stopped"], "--recover")
    assert_predicts_as(f"{name}_stopped", name)


def test_a_stopped_run_keeps_the_kind_of_student_that_it_began_with():
    world.run(*COMMANDS["with_student"], "--recover")
    assert read_json("with_student/gen1/settings.json")["student"] == "pooled_pair"
    world.run(*COMMANDS["with_student"], "--force")
    assert read_json("with_student/gen1/settings.json")["student"] == "entailment_pair"
