"""What the methods paragraph and the report say of samples and scores."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import f1_score

from allennlp_kd import PairClassifier, api
from allennlp_kd.report.methods import of_sampling
from allennlp_kd.statistics.scores import Task
from tests import world
from tests.world import OPINIONS, STANCE, read_csv, read_json, sets, write_csv

CORPUS = pandas.DataFrame(OPINIONS).drop_duplicates("text")[["text", "label"]][:400].reset_index(drop=True)
NGRAMS = [*sets(members=["ngrams"], linear_baseline=False), "--generations", "0"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def coded_sample(size, seed):
    sheet = api.sample(CORPUS[["text"]], size, seed=seed)
    return sheet.assign(label=sheet["text"].map(CORPUS.set_index("text")["label"]))


def test_the_paragraph_describes_a_model_without_a_directory_and_the_sample_that_was_used():
    sheet = coded_sample(60, seed=0)
    model = PairClassifier(members=["ngrams"], generations=0, settings={"linear_baseline": False})
    model.fit(sheet.drop(columns="label"), sheet["label"])
    own = api.shares(model, CORPUS[["text"]]).attrs["methods"]
    assert "60 labelled texts. They were drawn at random from the corpus, each with a probability of 0.15." in own
    assert "committee of: logistic regression on n-grams." in own and "In cross-validation" in own

    other = api.shares(model, CORPUS[["text"]], labelled=coded_sample(100, seed=1)).attrs["methods"]
    assert (
        "measured on a sample of 100 labelled texts. They were drawn at random from the corpus, each with a "
        "probability of 0.25." in other
    )


def test_probabilities_that_round_alike_are_no_range():
    assert "each with a probability of about 0.15." in next(of_sampling([0.1499, 0.1502]))
    assert "from 0.1 to 0.5" in next(of_sampling([0.1, 0.5]))


def test_a_mean_f1_leaves_out_a_label_that_the_rows_lack():
    gold, predicted = np.array([0, 0, 1, 1, 1]), np.array([0, 2, 1, 1, 0])
    task = Task("verification", ["supports", "refutes", "nei"])
    expected = f1_score(gold, predicted, labels=[0, 1], average="macro")
    assert task.label_scores(gold, predicted, [None] * 5)["macro_f1"] == pytest.approx(expected)
    assert task.headline_score(gold, predicted) == pytest.approx(expected)


def test_a_chain_that_kept_generation_0_is_not_credited_with_its_score(chain):
    shutil.copytree(chain, "run")
    summary = read_json("run/summary.json") | {"best_generation": 0}
    Path("run/summary.json").write_text(json.dumps(summary))
    world.run("kd-report", "run", "--output", "page.html")
    student = max(summary["generations"][1:], key=lambda generation: generation["validation"]["f_micro"])
    table = {row["method"]: float(row["f_micro"]) for row in read_csv("page_files/train_scores_test.csv")}
    assert table["CKD"] == pytest.approx(100 * student["test"]["f_micro"], abs=0.051)
    assert table["Generation 0"] == pytest.approx(100 * summary["generations"][0]["test"]["f_micro"], abs=0.051)


def test_a_model_that_is_worse_than_the_commonest_label_is_called_so():
    rows = CORPUS.to_dict("records")
    new = world.without_copies(rows[100:220], rows[:60])[:100]
    test = [row | {"label": STANCE[int(position % 20 == 0)]} for position, row in enumerate(new)]
    world.run("kd-fit", write_csv(Path("a.csv"), rows[:60]), "--test", write_csv(Path("b.csv"), test), *NGRAMS)
    page = BeautifulSoup(Path("runs/a/report.html").read_text(encoding="utf-8"), "html.parser")
    assert "worse than always giving the commonest label (95.0%)" in page.text


@pytest.mark.parametrize("has_corpus", [False, True])
def test_the_next_steps_run_as_printed_on_files_that_need_flags(has_corpus, capsys):
    table = CORPUS.rename(columns={"text": "Q7"})
    for name, rows in (("my rows.xlsx", table[:45]), ("more.xlsx", table[45:60][["Q7"]])):
        with pandas.ExcelWriter(name) as workbook:
            pandas.DataFrame({"Q7": ["A note"]}).to_excel(workbook, sheet_name="notes", index=False)
            rows.to_excel(workbook, sheet_name="wave 2", index=False)
    Path("labelled.csv").write_text("mine")

    def run_printed():
        world.run(*shlex.split(capsys.readouterr().out.splitlines()[-1]))

    corpus = ["--unlabelled", "more.xlsx"] * has_corpus
    world.run("kd-fit", "my rows.xlsx", *corpus, "-s", "run", *NGRAMS, *sets(columns={"text": "Q7"}, sheet="wave 2"))
    run_printed()
    assert len(read_csv("labelled_2.csv")) == (15 if has_corpus else 45)
    world.run("kd-review", "run", "--output", "review.xlsx", "--next", 5)
    run_printed()
    assert sum(read_json("runs/review/gen0/result.json")["training_rows"].values()) == 45
    run_printed()
    assert Path("labelled_3.csv").is_file() and Path("labelled.csv").read_text() == "mine"
