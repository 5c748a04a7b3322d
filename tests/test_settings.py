import dataclasses
import shutil
import subprocess
import sys
import tarfile

import pytest

from allennlp_kd import settings
from tests import world
from tests.world import ROOT, Job, read_json

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.mark.parametrize(
    "changes",
    [
        *({"unlabelled": "augment"}, {"unlabelled_ratio": 2}, {"hearsay": 0.5}, {"evidence": "first"}),
        *({"view": "oa_ner", "student": "tfidf_linear"}, {"tagger": "other"}, {"label_weight": 3}, {"method": "kd1"}),
        *({"bins": 5}, {"temperature": 2}, {"ensemble": 2}, {"teacher_learning_rate": 0.1}),
    ],
    ids=str,
)
def test_a_setting_that_would_do_nothing_is_refused_by_name(changes, stance, tmp_path):
    assert f"setting {next(iter(changes))} would do nothing" in stance.but(**changes).failure(tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_config_may_hold_defaults_and_what_its_other_runs_need_but_not_what_none_could_use(stance, tmp_path):
    def job(own):
        (tmp_path / "mine.jsonnet").write_text(f"(import '{stance.config}') + {{ settings+:: {own} }}")
        return Job(tmp_path / "mine.jsonnet", stance.settings)

    job({"evidence": "nearest", "method": "kd1", "ensemble": 2}).train(tmp_path / "run", "--dry-run")
    assert "setting evidence would do nothing" in job({"evidence": "first"}).failure(tmp_path / "run")


def test_the_linear_model_says_which_neural_settings_it_passes_over(stance, tmp_path, capsys):
    stance.but(student="tfidf_linear").train(tmp_path / "run", "--dry-run")
    assert "Warning: The setting epochs would do nothing here" in capsys.readouterr().err


def test_every_default_is_of_its_declared_type_and_is_in_the_help(capsys):
    settings.checked(dataclasses.asdict(settings.DEFAULTS))
    with pytest.raises(SystemExit):
        world.run("kd-generations", "--help")
    said = capsys.readouterr().out
    assert "epochs=5\n      Passes over the training rows. Null depends on their number. For neural students." in said
    assert all(f"\n  {name}=" in said for name in settings.DECLARED)


def test_a_new_setting_needs_only_its_declaration_and_reaches_a_config_that_a_release_copied(tmp_path):
    with tarfile.open(ROOT / "fixtures/released/f7382d9/stored.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    source = shutil.copytree(ROOT / "allennlp_kd", tmp_path / "allennlp_kd") / "settings.py"
    new = '    patience: Count = setting(7, "A new one.")\n    max_length:'
    source.write_text(source.read_text(encoding="utf-8").replace("    max_length:", new, 1), encoding="utf-8")
    arguments = ["train", "training_config/ckd_am.jsonnet", *world.sets(encoder="encoder", epochs=1)]
    subprocess.run([sys.executable, "-m", "allennlp", *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert read_json(tmp_path / "runs/ckd_am/settings.json")["patience"] == 7
