import json
import tarfile

import pytest
import torch

from allennlp_kd import api
from allennlp_kd.data.labels import FNC
from allennlp_kd.delex.tagging import Tagger
from allennlp_kd.plugin.archives.archive import read_card
from tests import world
from tests.world import CLAIMS, CONFIGS, ROOT, Job, read_json, read_lines, write_lines

FNC_FILE = ROOT / "fixtures/layouts/fnc_stances.csv"
LONG = ["It has a garden.", "Oslo is a city.", "The opera made a profit.", "Lima is a city.", "The opera lost money."]


def test_the_best_student_is_kept_and_the_archive_holds_it_alone(group_run):
    metrics = read_json(group_run / "metrics.json")
    scores = {view: metrics[f"validation_student_{view}_macro_f1"] for view in ("lexical", "oa_ner")}
    assert scores[metrics["kept_student"]] == max(scores.values()) == pytest.approx(metrics["validation_macro_f1"])
    assert metrics["training_consistency_loss_lexical_oa_ner"] > 0
    with tarfile.open(group_run / "model.tar.gz") as archive:
        weights = torch.load(archive.extractfile("weights.th"))
    assert sum("word_embeddings" in name for name in weights) == 1
    trained = torch.load(group_run / "best.th")[f"students.{metrics['kept_student']}.transformer.classifier.weight"]
    assert weights["student.transformer.classifier.weight"].equal(trained)


def test_the_target_rule_chooses_on_the_other_domains_validation_rows(group, tmp_path):
    other = {"target_validation": FNC_FILE, "target_test": FNC_FILE}
    metrics = read_json(
        group.but(**other, select_on="target", checkpoint_metric="loss").train(tmp_path) / "metrics.json"
    )
    losses = {view: metrics[f"validation_student_{view}_target_loss"] for view in ("lexical", "oa_ner")}
    assert metrics["kept_student"] == min(losses, key=losses.get)
    assert metrics["best_validation_merit"] == -min(losses.values())
    assert metrics["select_on"] == "target"
    assert {"target_validation_accuracy", "target_test_majority_accuracy", "target_test_ece"} <= metrics.keys()


def test_a_masked_archive_masks_raw_pairs_itself(group, tmp_path):
    model = api.load(group.but(views=["oa_ner"]).train(tmp_path))
    first, renamed, other = model.predict(
        [
            ("John Smith lived in Oxford.", "John Smith won an award."),
            ("Mary Jones lived in Lisbon.", "Mary Jones won an award."),
            ("Mary Jones lived in Lisbon.", "John Smith won an award."),
        ]
    )
    assert first["probabilities"] == pytest.approx(renamed["probabilities"], abs=1e-7)
    assert first["probabilities"] != pytest.approx(other["probabilities"], abs=1e-7)


def test_a_lexical_archive_loads_no_tagger_and_shows_the_evidence_it_used(group, tmp_path, monkeypatch):
    monkeypatch.delattr(Tagger, "tag")
    run = group.but(views=["lexical"]).train(tmp_path / "run")
    claim = "The opera made a profit."
    rows = [{"claim": claim, "evidence": evidence} for evidence in (LONG, " ".join(LONG), LONG[2::2], "")]
    listed, joined, short, empty = world.predict(run / "model.tar.gz", write_lines(tmp_path / "pairs.jsonl", rows))
    assert listed["evidence_used"] == joined["evidence_used"] == LONG[2::2]
    assert listed["probabilities"] == short["probabilities"] != empty["probabilities"]
    assert "evidence_used" not in short


def test_evaluation_maps_the_other_label_set_or_names_the_label(group_run, tmp_path, capsys):
    world.run("evaluate", group_run / "model.tar.gz", FNC_FILE)
    assert "f1_nei" in json.loads(capsys.readouterr().out)
    file = write_lines(tmp_path / "odd.jsonl", [CLAIMS[0], CLAIMS[1] | {"label": "half true"}])
    assert "odd.jsonl, line 2: the label 'half true'" in world.failure("evaluate", group_run / "model.tar.gz", file)


def test_balance_draws_evenly_for_training_rows_only(group, tmp_path):
    skewed = [row for position, row in enumerate(CLAIMS) if row["label"] == "nei" or position % 5 == 0]
    file = write_lines(tmp_path / "skewed.jsonl", skewed)
    held = write_lines(tmp_path / "held.jsonl", [row | {"evidence": f"{row['evidence']} Too."} for row in skewed])
    run = group.but(train=file, validation=held, views=["lexical"], max_instances=30).train(tmp_path / "run")
    assert read_card(run).training_rows == {"supports": 10, "refutes": 10, "nei": 10}
    assert len(read_lines(run / "predictions/validation.jsonl")) == len(skewed)


def test_hearsay_teaches_labels_that_the_file_lacks(group, tmp_path):
    rows = [row | {"evidence_source": "random"} for row in read_lines(group.settings["train"])]
    file = write_lines(tmp_path / "rows.jsonl", [row for row in rows if row["label"] != "refutes"])
    others = [row for row in read_lines(group.settings["validation"]) if row["label"] != "refutes"]
    held = [row | {"evidence_source": "random"} for row in others]
    job = group.but(train=file, validation=write_lines(tmp_path / "held.jsonl", held), test=None, labels=list(FNC))
    assert "no training row labelled 'disagree' or 'discuss'" in job.failure(tmp_path / "plain")
    run = job.but(hearsay=1).train(tmp_path / "run")
    assert all(read_card(run).training_rows[label] for label in FNC)
    assert {row["label"] for row in read_lines(run / "predictions/validation.jsonl")} == {"agree", "unrelated"}


def test_a_group_runs_on_stance_data_with_unlabelled_rows(stance, tmp_path):
    job = Job(CONFIGS / "gl_custom.jsonnet", stance.settings).but(views=["lexical", "oa_ner"], unlabelled="augment")
    assert read_json(job.train(tmp_path) / "result.json")["students"]["oa_ner"].keys() >= {"f_micro", "macro_f1"}


def test_mistakes_are_named_before_training(group, tmp_path):
    raw = write_lines(tmp_path / "raw.jsonl", CLAIMS[:40])
    bare = write_lines(tmp_path / "bare.jsonl", [row | {"evidence": ""} for row in CLAIMS[:40]])
    for changes, expected in [
        ({"train": raw, "tagger": "xx_no_such_model"}, "spacy download"),
        ({"train": bare}, "evidence text"),
        ({"views": ["oa_nr"]}, "Did you mean 'oa_ner'"),
        ({"select_on": "target"}, "--set target_validation"),
        ({"consistency": "mes"}, "Did you mean 'mse'"),
        ({"labels": ["agree", "disagree", "discuss", "unrelated"]}, "could be discuss or unrelated"),
        ({"hearsay": 0.5}, "--set labels=agree,disagree,discuss,unrelated"),
    ]:
        assert expected in group.but(**changes).failure(tmp_path / "run")
        assert not (tmp_path / "run").exists()


def test_delex_shows_a_view_under_the_users_own_keys(tmp_path, capsys):
    rows = [
        {"id": 7, "claim": "John Smith lived in Oxford.", "evidence": "Smith loved Oxford."},
        {"claim": "It Rains.", "evidence": ""},
    ]
    world.run("kd-delex", write_lines(tmp_path / "pairs.jsonl", rows), "--view", "oa_ner")
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == [
        {"id": 7, "claim": "personC1 lived in locationC1.", "evidence": "personC1 loved locationC1."},
        rows[1],
    ]
