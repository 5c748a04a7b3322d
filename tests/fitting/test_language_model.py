import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

from allennlp_kd import api
from allennlp_kd.llm.record import FORMAT, Asked, AskRecord, write_record
from allennlp_kd.store.runs import Run
from tests import world
from tests.world import FAST, OPINIONS, STANCE, read_json, sets, write_csv

LABELLED = 60
ANSWERED = 260
"""The sheet's rows after these have no answer."""


def answered(rows, seed=0):
    """A language model that calls a third of the rows without a stance `favor`, and is otherwise right."""
    generator = random.Random(seed)
    return [
        row | {"llm": "FAVOR" if row["label"] == "none" and generator.random() < 1 / 3 else row["label"].upper()}
        for row in rows
    ]


def sheet(labelled=LABELLED):
    rows = answered(OPINIONS[:320])
    return [
        row | {"label": row["label"] if number < labelled else "", "llm": row["llm"] if number < ANSWERED else ""}
        for number, row in enumerate(rows)
    ]


TEST = answered(OPINIONS[1000:1100], seed=1)


def score(labels):
    return f1_score([row["label"] for row in TEST], labels, labels=["favor", "against"], average="macro")


def labels_of(model, rows):
    return [prediction["label"] for prediction in api.load(model).predict(rows)]


def without_answers(rows):
    return [{"text": row["text"], "target": row["target"]} for row in rows]


@pytest.fixture(scope="module")
def run(tmp_path_factory, encoder):
    """Its student trains too briefly to be kept."""
    folder = tmp_path_factory.mktemp("answers")
    table = write_csv(folder / "sheet.csv", sheet())
    asked = Asked(
        "llm", "big-1", ["big-1-0131"], ["http://localhost/v1"], "Say <b>", "2025-01-31", "2025-01-31", 260, {}
    )
    write_record(table, AskRecord(FORMAT, [asked]))
    given = sets(members=["ngrams"], encoder=encoder, epochs=1, learning_rate=1e-6, **FAST)
    world.run("kd-fit", table, "--test", write_csv(folder / "test.csv", TEST), "-s", folder / "run", *given)
    return folder / "run"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_committee_uses_the_answers_with_no_setting_and_says_so(run):
    summary = read_json(run / "summary.json")
    assert "the column llm, for 60 of 60 labelled rows" in " ".join(read_json(run / "rows.json")["lines"])
    with_answers = score(labels_of(run / "gen0", TEST))
    assert summary["generations"][0]["test"]["f_micro"] == pytest.approx(with_answers)
    assert with_answers > summary["without_llm"]["test"]["f_micro"] + 0.1
    assert summary["members"][-1]["test"]["f_micro"] == pytest.approx(score([row["llm"].lower() for row in TEST]))


def test_a_row_without_an_answer_gets_what_a_fit_without_answers_gives(run):
    given = sets(members=["ngrams"], llm_columns=[], linear_baseline=False, max_length=128, **FAST)
    world.run("kd-fit", run.parent / "sheet.csv", "-s", "plain", "--generations", 0, *given)
    assert not Path("plain/llm.json").exists()
    expected = world.probabilities(api.load("plain").predict(without_answers(TEST)))
    for rows in (without_answers(TEST), [row | {"llm": "no idea"} for row in TEST]):
        assert world.probabilities(api.load(run / "gen0").predict(rows)) == pytest.approx(expected, abs=1e-5)


def test_a_kept_committee_reads_no_answers_and_promises_only_what_it_scores_without(run):
    summary = read_json(run / "summary.json")
    assert summary["best_generation"] == 0
    assert labels_of(run, TEST) == labels_of(run, without_answers(TEST))
    assert score(labels_of(run, TEST)) == pytest.approx(summary["without_llm"]["test"]["f_micro"])
    promised = 100 * summary["without_llm"]["validation"]["f_micro"]
    assert f"expect the committee to score {promised:.1f}%" in (run / "report.html").read_text(encoding="utf-8")
    assert "Export the whole run" in world.failure("kd-export", run / "gen0", "onnx", "--format", "onnx")


def test_answers_never_count_as_labels(run):
    for name in ("gen0", "without_llm", "gen1"):
        assert sum(Run(run / name).result().training_rows.values()) == LABELLED


def test_the_report_names_the_model_and_shows_its_bias(run):
    page = (run / "report.html").read_text(encoding="utf-8")
    for text in ("big-1 (served as big-1-0131)", "on 2025-01-31", "Say &lt;b&gt;", "model-labelled"):
        assert text in page
    (table,) = (run / "report_files").glob("*_language_model_bias.csv")
    favor = next(row for row in world.read_csv(table) if row["label"] == "favor")
    rows = sheet()[:LABELLED]
    assert float(favor["people"]) == round(100 * np.mean([row["label"] == "favor" for row in rows]), 1)
    assert float(favor["language model"]) == round(100 * np.mean([row["llm"] == "FAVOR" for row in rows]), 1)


def test_shares_use_the_answers_only_where_the_corpus_has_them_as_the_labelled_rows_did(run, caplog):
    def widths(corpus, model=run):
        found = api.shares(model, corpus)
        assert set(found["method"]) <= {"ppi", "pooled"}
        return list(found["high"] - found["low"])

    corpus = answered(OPINIONS[:320])
    with caplog.at_level("INFO", "allennlp_kd"):
        without = widths(without_answers(corpus))
        assert np.mean(widths(corpus)) < 0.9 * np.mean(without)
        assert widths(sheet(), run / "gen0") == pytest.approx(without)
        assert widths([row | {"llm": "none"} for row in corpus]) == pytest.approx(without)
    for reason in ("has no answers", "81% of the corpus's rows have an answer", "another model or prompt"):
        assert reason in caplog.text


def test_a_run_is_not_recovered_with_other_answers(run, encoder):
    changed = write_csv(Path("sheet.csv"), [row | {"llm": "none"} if row["llm"] else row for row in sheet()])
    given = sets(members=["ngrams"], encoder=encoder, epochs=1, learning_rate=1e-6, **FAST)
    refusal = world.failure("kd-fit", changed, "--test", run.parent / "test.csv", "-s", run, "--recover", *given)
    assert "data.llm: was" in refusal


def test_without_labels_the_answers_alone_teach(encoder, capsys):
    rows = world.without_labels(answered(OPINIONS[:900])) + [row | {"llm": ""} for row in without_answers(TEST)]
    given = sets(encoder=encoder, epochs=6, learning_rate=0.005, freeze_embeddings=False, **FAST)
    world.run("kd-fit", "--unlabelled", write_csv(Path("rows.csv"), rows), *given)
    said = " ".join(capsys.readouterr().out.split())
    assert "its scores are unknown" in said
    assert "that have no answer" in " ".join(read_json("runs/rows/rows.json")["lines"])
    assert api.load("runs/rows").labels == STANCE
    assert score(labels_of("runs/rows", without_answers(TEST))) > 0.55


@pytest.mark.parametrize(
    ("rows", "flags", "expected"),
    [
        (sheet(labelled=0)[:50], [], "larger --limit"),
        (sheet(labelled=0), ["--generations", 0], "can't label new rows"),
        (sheet(), ["--set", "llm_columns=gpt"], "no column 'gpt'"),
        ([row | {"llm_probability_none": "high"} for row in sheet()], [], "line 2: llm_probability_none is 'high'"),
    ],
)
def test_answers_that_cannot_serve_are_refused(rows, flags, expected):
    assert expected in world.failure("kd-fit", write_csv(Path("rows.csv"), rows), "--dry-run", *flags)


def test_a_column_of_that_name_with_another_meaning_is_left_alone(capsys):
    rows = [row | {"llm": f"model {number % 3}"} for number, row in enumerate(OPINIONS[:LABELLED])]
    world.run("kd-fit", write_csv(Path("rows.csv"), rows), "--dry-run", *sets(members=["ngrams"]))
    assert "So the column is not used" in capsys.readouterr().err
