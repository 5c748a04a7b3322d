from pathlib import Path

import pytest

from allennlp_kd.dispatch import default_generations
from allennlp_kd.plugin.experiments import chain, study
from tests import world
from tests.world import CONFIGS, ROOT, Job, read_csv, read_json


def study_of(stance, folder, **keys):
    file = folder / "study.jsonnet"
    file.write_text(str({"configs": [str(stance.config)], "generations": 1} | keys))
    return Job(file, stance.settings)


@pytest.mark.parametrize(
    ("name", "runs", "models"),
    # For each data set and seed, the ablation has generation 0, LSR, three chains of 3 and KD-T's 9.
    [
        *(("ablation", 15, 3 * 20), ("bins", 9, 3 * 10), ("main", 30, 3 * 13), ("gl", 4, 4), ("gl_paper", 16, 16)),
        *(("ablation_covid19", 5, 20), ("ablation_samples", 4, 2 * 7), ("baselines_laptop", 10, 10)),
        *(("recipes", 4, 4), ("additions", 5, 3 + 1 + 5), ("best_samples", 3, 3), ("transfer", 2, 4)),
        *(("hearsay", 3, 3), ("best_minilm", 2, 2), ("domains", 4, 4), ("suspects", 13, 13)),
        *(("best_fnc_to_fever", 1, 1), ("ckd_minilm", 2, 7), ("ckd_overconfidence", 4, 6), ("gl_full", 8, 4)),
    ],
)
def test_shipped_studies_share_generation_0(name, runs, models):
    trials = study.read(CONFIGS / f"studies/{name}.jsonnet", default_generations, ["seeds=[7]", "max_instances=100"])
    assert (len(trials), sum(study.runs_to_train(trials))) == (runs, models)
    study.check_effects(trials)
    assert {(trial.request.settings.seed, trial.request.settings.max_instances) for trial in trials} == {(7, 100)}


def test_a_dry_run_lists_runs_and_writes_nothing(stance, tmp_path, capsys):
    world.run(*study_of(stance, tmp_path, seeds=[1, 2]).arguments("kd-study", tmp_path / "runs", "--dry-run"))
    assert "train/ckd_custom/seed2" in capsys.readouterr().out
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"seed": [1]}, "Did you mean 'seeds'"),
        ({"vary": {"metod": ["ckd"]}}, "Did you mean 'method'"),
        ({"vary": {"bins": 5}}, "lists"),
        ({"settings": {"temperature": 2}}, "temperature would do nothing"),
    ],
)
def test_mistakes_in_a_study_are_named(keys, expected, stance, tmp_path):
    assert expected in study_of(stance, tmp_path, **keys).failure(tmp_path / "runs", command="kd-study")


def test_a_users_loss_reaches_the_report_and_a_failed_run_loses_no_other(stance, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "fixtures")
    trained, train_run = [], chain.train_run

    def counting(request, data, run, *rest):
        if not run.result_file.exists():
            trained.append(run.directory.name)
        return train_run(request, data, run, *rest)

    monkeypatch.setattr(chain, "train_run", counting)
    job = study_of(stance, tmp_path, vary={"method": ["broken", "logit_distance", "ckd"]}, seeds=[1, 2])
    message = job.failure(tmp_path / "runs", "--include-package", "own_package", command="kd-study")
    assert "2 of 6 runs failed" in message and "this loss always fails" in message
    assert (trained.count("gen0"), trained.count("gen1")) == (2, 6)
    assert [entry["finished"] for entry in read_json(tmp_path / "runs/study.json")["runs"]] == [False] * 2 + [True] * 4
    table = {row["method"]: row for row in read_csv(tmp_path / "runs/report_files/train_scores_test.csv")}
    assert list(table) == ["Always the commonest label", "N-gram baseline", "Generation 0", "logit_distance", "CKD"]
    assert table["logit_distance"]["seeds"] == "2" and "±" in table["CKD"]["f_micro"]
    assert "ckd_custom-broken/seed1" in Path(tmp_path / "runs/report.html").read_text(encoding="utf-8")
