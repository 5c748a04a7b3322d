"""What the release 6e7ff09 stored opens, gives the values that it printed, and resumes.

fixtures/released/make_cascades.py made the files, and the tables in `printed/`, with the release's own code.
"""

import tarfile
from pathlib import Path

import numpy as np
import pandas
import pytest

from tests import test_released_codebooks as earlier
from tests import world
from tests.llm.mock import error, serving
from tests.test_released_codebooks import assert_same, recovered
from tests.world import ROOT, read_csv, read_json

RELEASE = ROOT / "fixtures/released/6e7ff09"
EXPECTED = read_json(RELEASE / "expected.json")
COMMANDS, PRINTED = EXPECTED["commands"], EXPECTED["printed"]


def unpack(name):
    with tarfile.open(RELEASE / f"{name}.tar.xz") as stored:
        stored.extractall(filter="data")


@pytest.fixture(autouse=True)
def _among_the_stored_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The tables were printed in fp32, which every processor gives alike.
    monkeypatch.setattr("allennlp_kd.plugin.models.hardware.has_native_bf16", lambda device: False)
    earlier.unpack("inputs")
    unpack("inputs")


def printed_again(name):
    """Repeats a command of the release. Returns the table that it gives now, and the one that it gave then."""
    command = PRINTED[name].split()
    unpack(command[1].partition("/")[0].removesuffix("_onnx"))
    world.run(*command, "--output", "again.csv")
    return pandas.read_csv("again.csv"), pandas.read_csv(f"printed/{name}.csv")


@pytest.mark.parametrize("name", [name for name in PRINTED if "int8" not in name])
def test_a_command_prints_what_it_did(name):
    now, then = printed_again(name)
    if name.startswith("cascade"):
        assert set(then["answered_by"]) == {"student", "committee"}
    assert_same(now, then)


@pytest.mark.parametrize("name", ["predict_int8", "predict_int8_onnx"])
def test_a_member_in_int8_predicts_what_it_did(name):
    """Another processor may round a few of its values the other way."""
    now, then = (table.filter(like="probability_").to_numpy() for table in printed_again(name))
    assert np.ptp(then, axis=0).max() > 0.1, "It must tell rows apart."
    assert np.median(np.abs(now - then)) < 1e-4 and np.abs(now - then).max() < 0.02


@pytest.mark.parametrize("name", ["one", "several", "claims", "answered", "reviewed"])
def test_recovering_a_finished_run_reports_it_and_changes_no_model_or_score(name):
    def stored():
        return {path: path.read_bytes() for file in ("result.json", "*.tar.gz") for path in Path(name).rglob(file)}

    unpack(name)
    before = stored()
    world.run(*COMMANDS[name], "--recover")
    assert before and stored() == before
    assert Path(name, "report.html").exists()


@pytest.mark.parametrize(
    ("name", "file"), [("in_student", "opinions_test.csv"), ("several_in_student", "laws_test.csv")]
)
def test_a_run_that_was_stopped_in_its_student_learns_what_it_would_have_under_the_release(name, file):
    unpack(name)
    world.run(*COMMANDS[name], "--recover")
    assert_same(*recovered(name, "gen0", file))
    now, then = (table.filter(like="probability_").to_numpy() for table in recovered(name, "gen1", file))
    assert now == pytest.approx(then, abs=0.02)
    assert "cascade" in read_json(f"{name}/summary.json")


@pytest.mark.parametrize("name", ["coded", "reviewed"])
def test_workbooks_are_fitted_again_and_give_the_same_shares(name):
    world.run(*COMMANDS[name])
    world.run(*PRINTED[f"shares_{name}"].split(), "--output", "again.csv")
    columns = ["label", "rows", "share", "low", "high", "method"]
    assert_same(pandas.read_csv("again.csv"), pandas.read_csv(f"printed/shares_{name}.csv")[columns], 0.01)


def test_replies_that_were_paid_for_give_the_same_table_without_a_request(monkeypatch):
    monkeypatch.setenv("ALLENNLP_KD_CACHE", str(Path("replies").resolve()))
    # The release's mock listened on another port.
    monkeypatch.setattr("allennlp_kd.llm.cache._place", lambda url: "the same server")
    with serving(lambda request: error(401)) as server:
        world.run(*EXPECTED["asked"], "--url", server.url, "--output", "again.csv")
    assert not server.requests
    assert read_csv("again.csv") == read_csv("asked.csv")
