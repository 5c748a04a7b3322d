import pytest
import torch

from allennlp_kd.plugin.experiments import run
from allennlp_kd.plugin.training.trainer import CalibratedTrainer
from allennlp_kd.report import stored_runs
from allennlp_kd.report.comparisons import compare
from tests import world
from tests.world import CLAIMS, Job, read_json, write_lines

SWAPPED = {"SUPPORTS": "REFUTES", "REFUTES": "SUPPORTS"}


@pytest.fixture(scope="module")
def at_odds(group, tmp_path_factory):
    """The other domain has two labels the wrong way round, so that the rules choose different checkpoints."""
    rows = [row | {"label": SWAPPED.get(row["label"].upper(), row["label"])} for row in CLAIMS[330:370]]
    file = write_lines(tmp_path_factory.mktemp("other") / "other.jsonl", rows)
    other = {"target_validation": str(file), "target_test": str(file)}
    return group.but(**other, epochs=3, checkpoint_metric="loss", checkpoint_seconds=0)


@pytest.fixture(scope="module")
def alone(at_odds, tmp_path_factory):
    return at_odds.train(tmp_path_factory.mktemp("alone"))


@pytest.fixture
def study(at_odds, tmp_path):
    file = tmp_path / "study.jsonnet"
    file.write_text(str({"configs": [str(at_odds.config)], "vary": {"select_on": ["target", "source"]}}))
    return Job(file, at_odds.settings)


def runs_of(directory):
    return [next(directory.glob(f"*/*select_on_{rule}/seed*/gen0")) for rule in ("target", "source")]


def assert_alike(found, alone):
    ours, theirs = (torch.load(directory / "best.th") for directory in (found, alone))
    assert all(ours[name].equal(theirs[name]) for name in theirs if name != "temperature")
    for name in ("result.json", "metrics.json", "metrics_epoch_3.json"):
        ours, theirs = (read_json(directory / name) for directory in (found, alone))
        timed = {"seconds", "rows_per_second", "training_duration"}
        assert {key: ours[key] for key in ours.keys() - timed} == {key: theirs[key] for key in theirs.keys() - timed}
    assert {file.name for file in found.iterdir()} == {file.name for file in alone.iterdir()} - {"rows.json", ".lock"}


def test_one_training_serves_both_rules(study, alone, tmp_path, monkeypatch, no_report):
    trained, train_model = [], run.train_model
    monkeypatch.setattr(run, "train_model", lambda *arguments: trained.append(arguments) or train_model(*arguments))
    world.run(*study.arguments("kd-study", tmp_path / "runs"))
    by_target, by_source = runs_of(tmp_path / "runs")
    assert len(trained) == 1
    assert read_json(by_target / "metrics.json")["best_epoch"] != read_json(by_source / "metrics.json")["best_epoch"]
    assert_alike(by_source, alone)
    assert not list(tmp_path.rglob("by_source.th"))


def test_it_still_does_after_an_interruption(study, alone, tmp_path, monkeypatch, no_report):
    take_step = CalibratedTrainer._take_step

    def interrupted(trainer, batches, epoch):
        if epoch == 5:
            raise KeyboardInterrupt
        take_step(trainer, batches, epoch)

    with monkeypatch.context() as patched, pytest.raises((KeyboardInterrupt, SystemExit)):
        patched.setattr(CalibratedTrainer, "_take_step", interrupted)
        world.run(*study.arguments("kd-study", tmp_path / "runs"))
    assert not list(tmp_path.rglob("by_source.th"))
    world.run(*study.arguments("kd-study", tmp_path / "runs", "--recover"))
    assert_alike(runs_of(tmp_path / "runs")[1], alone)


def test_a_group_is_held_against_the_lexical_student_of_its_own_rule(at_odds, tmp_path, no_report):
    views = {"Lexical": ["lexical"], "Group": ["lexical", "oa_ner"]}
    configs = [{"config": str(at_odds.config), "name": name, "settings": {"views": views[name]}} for name in views]
    file = tmp_path / "study.jsonnet"
    file.write_text(str({"configs": configs, "vary": {"select_on": ["target", "source"]}}))
    settings = {name: value for name, value in at_odds.settings.items() if name != "views"}
    # Until a student gives more than one label, both rules' checkpoints score alike.
    settings["epochs"] = 12
    world.run(*Job(file, settings).arguments("kd-study", tmp_path / "runs"))
    (data,), _ = stored_runs.load([tmp_path / "runs"])
    methods = {method.name: method for method in data.methods}
    rivals = {}
    for rule in ("target", "source"):
        rivals[rule] = compare(data, methods[f"Group, select_on_{rule}"]).theirs
        assert [rivals[rule]] == methods[f"Lexical, select_on_{rule}"].scores("target_test", "macro_f1")
    assert rivals["target"] != rivals["source"]
