"""Upgrades whose loss would change no prediction of a stored model, on files that the releases wrote."""

import json
import tarfile
from pathlib import Path

import pytest

from allennlp_kd import api
from allennlp_kd.llm.stored import read_answers
from allennlp_kd.store import old_runs
from allennlp_kd.store.runs import Run
from tests.world import ROOT, read_json, read_lines


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unpack(name):
    with tarfile.open(ROOT / f"fixtures/released/{name}.tar.xz") as stored:
        stored.extractall(filter="data")


def stored_card(run):
    with tarfile.open(f"{run}/model.tar.gz") as archive:
        return json.load(archive.extractfile("kd.json"))


def test_an_export_that_kept_the_lead_of_the_evidence_still_does():
    unpack("5dc6fb7/claims")
    card = Path("claims_onnx/kd.json")
    card.write_text(json.dumps(read_json(card) | {"keeps_lead": True}))
    evidence = "Alder is a town. It rains a lot. The mill opened late. The mill opened in May, late in spring."
    (found,) = api.load("claims_onnx").predict([{"claim": "The mill opened in May.", "evidence": evidence}])
    assert found["evidence_used"][0] == "Alder is a town."


def test_each_head_of_a_committee_knows_only_the_rows_that_were_labelled_for_it():
    unpack("5dc6fb7/several")
    expected = [set(head["out_of_fold"]) for head in stored_card("several/gen0")["heads"]]
    card = api.load("several/gen0").card
    assert len(set(map(len, expected))) > 1
    assert [set(card.of_head(position).out_of_fold) for position in range(len(expected))] == expected


def test_a_result_of_several_questions_gets_its_temperatures_and_its_baseline():
    unpack("5dc6fb7/several")
    result = old_runs.complete_result(Run(Path("several/gen1")))
    temperatures = [head["temperature"] for head in stored_card("several/gen1")["heads"]]
    assert len(set(temperatures)) > 1 and [head.temperature for head in result.heads] == temperatures

    stored = read_json("several/linear.json")
    heads = old_runs.upgraded_baseline(stored, result.questions)["heads"]
    expected = [stored["test"][f"f1_{name}"] for name in ("topic", "heat", "values", "values")]
    assert [head["test"]["f_micro"] for head in heads] == expected


def test_a_prediction_of_several_questions_gets_a_label_for_each_head():
    unpack("5dc6fb7/several")
    line = read_lines("several/gen0/predictions/validation.jsonl")[0]
    assert json.loads(line["label"]) == {"topic": "arms", "values": ["care"]}
    upgraded = old_runs.upgraded_prediction(line, Run(Path("several/gen0")).result().questions)
    assert upgraded["labels"] == ["arms", None, "yes", "no"]


def test_the_answers_to_one_question_become_those_of_its_head():
    unpack("5dc6fb7/answered")
    stored = read_json("answered/llm.json")
    stored["answers"]["validation"] = ["tax", None, "arms", "tax"]
    Path("answered/llm.json").write_text(json.dumps(stored))
    answers = read_answers(Run(Path("answered")))
    assert (answers.columns, answers.of_head(0), answers.heads[0].share) == (["llm"], stored["answers"], 0.75)
