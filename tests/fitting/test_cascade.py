"""The cascade that kd-fit keeps is a model like any other."""

import json
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pandas
import pytest
from bs4 import BeautifulSoup
from distributed import LocalCluster
from fastapi.testclient import TestClient
from sklearn.metrics import f1_score

from allennlp_kd import PairClassifier, api
from allennlp_kd.fitting.keeping import choose
from allennlp_kd.model.head_card import HeadCard
from allennlp_kd.predict import server
from allennlp_kd.runtime.loading import load
from tests import world
from tests.fitting.test_several_questions import CODEBOOK, invented
from tests.world import FAST, OPINIONS, SHEET, kd_run, read_csv, read_json, sets, write_csv

TEST = world.without_copies(OPINIONS[980:], SHEET[:150])
NEW = world.without_labels(TEST)
HALF = ("--cascade", "0.5", "--precision", "fp32")


@pytest.fixture(scope="module")
def run(tmp_path_factory, encoder):
    """Its student learns too little to do without the committee."""
    folder = tmp_path_factory.mktemp("cascade")
    members = ["ngrams", {"type": "embeddings", "encoder": encoder}]
    world.run(
        *("kd-fit", write_csv(folder / "sheet.csv", SHEET), "-s", folder / "run"),
        *("--unlabelled", write_csv(folder / "more.csv", world.without_labels(OPINIONS[400:800]))),
        *("--test", write_csv(folder / "test.csv", TEST)),
        *sets(members=members, encoder=encoder, learning_rate=0.005, epochs=3, freeze_embeddings=False, **FAST),
        *sets(keep="cascade"),
    )
    return folder / "run"


@pytest.fixture(scope="module")
def predicted(run):
    return api.load(run).predict(NEW)


def probabilities(predictions):
    return np.array([list(row["probabilities"].values()) for row in predictions])


def column(rows, name):
    return [row[name] for row in rows]


def test_the_rows_with_the_smallest_gap_get_the_committees_answer(run, predicted):
    student, committee = (api.load(run / name).predict(NEW) for name in ("gen1", "gen0"))
    passed = np.array(column(predicted, "answered_by")) == "committee"
    second, first = np.sort(probabilities(student), axis=1)[:, -2:].T
    assert (first - second)[passed].max() < (first - second)[~passed].min()
    assert passed.mean() == pytest.approx(read_json(run / "summary.json")["cascade"]["share"], abs=0.15)
    assert (
        column(predicted, "label") == np.where(passed, *(column(own, "label") for own in (committee, student))).tolist()
    )
    temperature = read_json(run / "cascade/result.json")["temperature"]
    expected = np.where(passed[:, None], probabilities(committee), probabilities(student)) ** (1 / temperature)
    assert probabilities(predicted) == pytest.approx(expected / expected.sum(axis=1, keepdims=True), abs=1e-4)


def test_it_passes_on_the_fewest_rows_that_lose_at_most_a_point(run):
    summary = read_json(run / "summary.json")
    least = summary["generations"][0]["validation"]["f_micro"] - 0.01
    curve = read_json(run / "gen1/result.json")["cascade"]
    assert summary["cascade"]["share"] == min(share for share, _, score in curve[1:] if score >= least)
    assert summary["cascade"]["validation"]["f_micro"] >= least - 1e-9


def test_a_rows_answer_does_not_depend_on_the_others(run, predicted):
    model = api.load(run)
    alone = [model.predict([row])[0] for row in NEW[:12]]
    assert column(alone, "answered_by") == column(predicted[:12], "answered_by")
    assert probabilities(alone) == pytest.approx(probabilities(predicted[:12]), abs=1e-4)


def test_its_archive_alone_gives_the_scores_of_its_run_in_every_command(run, predicted, tmp_path, capsys):
    archive = shutil.copy(run / "model.tar.gz", tmp_path)
    gold = [row["label"].lower() for row in TEST]
    labels = [{spelt: label for label, spelt in world.SPELT.items()}[row["label"]] for row in predicted]
    score = f1_score(gold, labels, labels=["favor", "against"], average="macro")
    summary = read_json(run / "summary.json")
    assert summary["cascade"]["test"]["f_micro"] == pytest.approx(score)
    student = read_json(run / "gen1/result.json")
    on_test = dict(zip((share for share, _, _ in student["cascade"]), student["cascade_on_test"], strict=True))
    assert on_test[summary["cascade"]["share"]] == pytest.approx(score)

    world.run("evaluate", archive, run.parent / "test.csv")
    assert json.loads(capsys.readouterr().out)["f_micro"] == pytest.approx(score)
    world.run(
        "predict",
        archive,
        world.write_lines(tmp_path / "new.jsonl", NEW[:20]),
        "--silent",
        "--output-file",
        tmp_path / "out.jsonl",
    )
    assert column(world.read_lines(tmp_path / "out.jsonl"), "answered_by") == column(predicted[:20], "answered_by")
    file = write_csv(tmp_path / "new.csv", [*NEW, NEW[0] | {"text": ""}])
    world.run("kd-predict", archive, file, "--output", tmp_path / "out.csv", "--precision", "fp32")
    assert column(read_csv(tmp_path / "out.csv"), "answered_by") == [*column(predicted, "answered_by"), ""]
    estimator = pickle.loads(pickle.dumps(PairClassifier.load(archive)))
    assert estimator.predict(NEW).tolist() == column(predicted, "label")


@pytest.mark.parametrize(("share", "name", "generation"), [(0, "student", "gen1"), (1, "committee", "gen0")])
def test_another_share_may_be_asked_for(share, name, generation, run, tmp_path):
    file = write_csv(tmp_path / "new.csv", NEW)
    world.run("kd-predict", run, file, "--output", tmp_path / "out.csv", "--cascade", share, "--precision", "fp32")
    table = read_csv(tmp_path / "out.csv")
    assert set(column(table, "answered_by")) == {name}
    assert column(table, "label") == column(api.load(run / generation).predict(NEW), "label")


def test_its_onnx_folder_gives_the_same_answers_in_shares_a_server_and_a_cluster(run, predicted, tmp_path):
    folder = tmp_path / "onnx"
    world.run("kd-export", run, folder, "--format", "onnx", "--precision", "fp32")
    exported = load(folder).predict(NEW)
    assert column(exported, "answered_by") == column(predicted, "answered_by")
    assert probabilities(exported) == pytest.approx(probabilities(predicted), abs=1e-3)
    assert column(load(folder / "student").predict(NEW), "label") == column(load(folder, 0).predict(NEW), "label")
    assert not any(read_json(card)["out_of_fold"] for card in folder.rglob("kd.json"))
    file = write_csv(tmp_path / "new.csv", NEW)
    kd_run("predict", folder, file, "--output", tmp_path / "out.csv", "--shares", tmp_path / "shares.csv")
    counted = sum(
        int(row["rows"]) * float(row["counted"]) for row in read_csv(tmp_path / "shares.csv") if row["label"] == "PRO"
    )
    assert counted == pytest.approx(column(predicted, "label").count("PRO"), abs=0.1)

    with TestClient(server.application(load(folder))) as client:
        assert client.post("/predict", json={"rows": NEW}).json()["predictions"] == exported
    on_loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **on_loopback) as workers:
        kd_run("predict", folder, file, "--output", tmp_path / "parts", "--cluster", workers.scheduler_address)
    parts = pandas.read_parquet(tmp_path / "parts")
    assert [parts[name].tolist() for name in ("label", "answered_by")] == [
        column(exported, name) for name in ("label", "answered_by")
    ]


def test_recalibrating_it_changes_no_label_and_no_route(run, predicted, tmp_path):
    world.run("kd-calibrate", run, run.parent / "test.csv", "--output", tmp_path / "new.tar.gz")
    again = api.load(tmp_path / "new.tar.gz").predict(NEW)
    assert all(column(again, name) == column(predicted, name) for name in ("label", "answered_by"))
    assert column(again, "confidence") != column(predicted, "confidence")


def test_a_cascade_of_several_questions_passes_on_whole_rows(encoder, tmp_path):
    (tmp_path / "codebook.yaml").write_text(CODEBOOK)
    new = invented(60, 1)
    texts = [{"text": row["text"]} for row in new]
    corpus = [{"text": row["text"]} for row in invented(300, 2)]
    run = tmp_path / "run"
    world.run(
        *("kd-fit", write_csv(tmp_path / "sheet.csv", invented(100, 0)), "--codebook", tmp_path / "codebook.yaml"),
        *("--unlabelled", write_csv(tmp_path / "more.csv", corpus), "--test", write_csv(tmp_path / "new.csv", new)),
        *sets(members=["ngrams"], encoder=encoder, learning_rate=0.005, epochs=6, freeze_embeddings=False, **FAST),
        *(*sets(keep="cascade"), "-s", run),
    )
    kept, student, committee = (api.load(run / name).predict(texts) for name in ("", "gen1", "gen0"))
    # How many rows the kept threshold passes on depends on the library's arithmetic, so a share is also given.
    world.run("kd-predict", run, write_csv(tmp_path / "texts.csv", texts), *HALF, "--output", tmp_path / "half.csv")
    for predictions in (kept, read_csv(tmp_path / "half.csv")):
        passed = np.array(column(predictions, "answered_by")) == "committee"
        for name in ("topic_label", "heat_label"):
            expected = np.where(passed, column(committee, name), column(student, name))
            assert column(predictions, name) == expected.tolist()
    assert 0 < passed.sum() < len(new)
    gold, given = (
        pandas.Series(cells).str.get_dummies(";")[["care", "loyalty"]]
        for cells in (column(new, "values"), column(kept, "values_label"))
    )
    values = read_json(run / "cascade/result.json")["questions"][2]
    assert values["scores"]["test"] == pytest.approx(f1_score(gold, given, average="macro"))
    world.run("kd-export", run, tmp_path / "onnx", "--format", "onnx", "--precision", "fp32")
    assert column(load(tmp_path / "onnx").predict(texts), "values_label") == column(kept, "values_label")


def test_findings_count_its_answers(run):
    sheet = run.parent / "sheet.csv"
    counted = api.shares(run, sheet).set_index("label").loc["PRO"]
    labels = column(api.load(run, precision="auto").predict(world.without_labels(SHEET)), "label")
    assert np.sum(counted["rows"] * counted["counted"]) == pytest.approx(labels.count("PRO"), abs=0.5)


def test_its_archive_alone_gives_the_shares_of_its_run(run, tmp_path):
    sheet = run.parent / "sheet.csv"
    alone, in_run = (api.shares(each, sheet) for each in (shutil.copy(run / "model.tar.gz", tmp_path), run))
    assert set(alone["method"]) == {"ppi"}
    assert alone[["share", "low", "high"]].to_numpy() == pytest.approx(in_run[["share", "low", "high"]].to_numpy())


def test_the_report_and_the_methods_paragraph_say_what_was_kept(run):
    cascade = read_json(run / "summary.json")["cascade"]
    text = " ".join(BeautifulSoup((run / "report.html").read_text(encoding="utf-8"), "html.parser").text.split())
    assert f"expect the cascade to score {100 * cascade['validation']['f_micro']:.1f}%" in text
    assert f"the model that was kept scored {100 * cascade['test']['f_micro']:.1f}%" in text
    assert f"passed on {cascade['share']:.0%} of held-out unlabelled texts" in text
    kept = [row["model"] for row in read_csv(run / "report_files/sheet_headline.csv") if "kept" in row["model"]]
    assert kept == ["The cascade, kept"] * 2


def test_the_gap_of_one_of_several_labels_is_measured_from_its_threshold():
    yes = np.array([0, 0.1, 0.2, 0.6, 1])
    gaps = HeadCard(["no", "yes"], threshold=0.2).gap(np.stack([1 - yes, yes], axis=1))
    assert gaps == pytest.approx([1, 0.5, 0, 0.5, 1])


def results(*scores, made_rows=False, speed_up=10):
    """Each model is smaller and faster than the one before. Passing on half of the rows makes up a student's loss."""
    facts = {"task": SimpleNamespace(headline="f_micro"), "made_rows": made_rows, "labels_given": 3}
    shares = np.arange(11) / 10
    return [
        SimpleNamespace(
            validation={"f_micro": score},
            rows_per_second=speed_up**n,
            parameters=100 - n,
            cascade=[(share, 0, np.interp(share, [0, 0.5], [score, scores[0]])) for share in shares],
            **facts,
        )
        for n, score in enumerate(scores)
    ]


@pytest.mark.parametrize(
    ("scores", "keep", "expected"),
    [
        ((0.80, 0.795, 0.792), None, (2, 0)),
        ((0.80, 0.795, 0.70), "fastest", (1, 0)),
        ((0.80, 0.77, 0.60), None, (1, 0.4)),
        ((0.80, 0.785, 0.785), None, (2, 0.2)),
        ((0.70, 0.80, 0.75), None, (1, 0)),
        ((0.80, 0.78, 0.76), "best", (0, 0)),
        ((0.88, 0.48, 0.47), "student", (1, 0)),
        ((0.80, 0.80, 0.80), "committee", (0, 0)),
        ((0.80, 0.80), "cascade", (1, 0.1)),
    ],
)
def test_the_fastest_model_within_a_point_of_the_best_is_kept(scores, keep, expected):
    assert choose(results(*scores), keep) == expected


def test_no_cascade_is_kept_that_is_slower_than_its_committee_or_needs_columns():
    assert choose(results(0.8, 0.6, speed_up=1.5), None) == (0, 0)
    assert choose(results(0.8, 0.6), None, can_cascade=False, needs_columns=True) == (0, 0)


def test_a_student_that_was_judged_on_made_up_rows_is_kept_only_on_request():
    assert [choose(results(0.8, 0.8, made_rows=True), keep).generation for keep in (None, "student")] == [0, 1]
