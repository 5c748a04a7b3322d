import json

import pytest

from tests.world import ROOT, read_json, read_lines, write_lines

TWO_WORKERS = {"distributed": {"cuda_devices": [-1, -1]}}

pytestmark = pytest.mark.usefixtures("no_report")


def test_two_workers_judge_given_weights_as_one_does(group, tmp_path):
    """A rate too small to move a float32 weight keeps the weights given. Long rows make several batches."""
    rows = [row | {"evidence": [row["evidence"][0] * 40]} for row in read_lines(group.settings["validation"])[:19]]
    job = group.but(
        learning_rate=1e-30, validation=write_lines(tmp_path / "odd.jsonl", rows), max_instances=7, batch_size=1
    )
    one = read_json(job.train(tmp_path / "one") / "metrics.json")
    two = read_json(job.train(tmp_path / "two", "-o", json.dumps(TWO_WORKERS)) / "metrics.json")
    compared = [key for key in one if key.startswith(("best_", "validation_", "test_", "kept_", "temperature"))]
    assert {"best_validation_ece", "best_validation_student_oa_ner_macro_f1", "temperature", "kept_student"} <= set(
        compared
    )
    assert {key: two[key] for key in compared} == pytest.approx({key: one[key] for key in compared}, abs=1e-6)
    assert (tmp_path / "two/out_worker1.log").exists()


def test_workers_find_the_users_package_in_every_generation(stance, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "fixtures")
    job = stance.but(reader="own_reader", method="logit_distance")
    summary = job.chain(tmp_path, 1, "--include-package", "own_package", "-o", json.dumps(TWO_WORKERS))
    assert len(summary["generations"]) == 2
    assert read_json(tmp_path / "gen1/metrics.json")["training_teacher_loss"] > 0
