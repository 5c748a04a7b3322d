"""A workbook of 0.1.0, whose labels may have been changed to the model's suggestions without a trace."""

from pathlib import Path

import pandas
import pytest

from tests import world
from tests.world import FAST, OPINIONS, STANCE, read_json, sets, write_csv

DISTINCT = list({row["text"]: row for row in OPINIONS}.values())
NGRAMS = sets(members=["ngrams"])


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_workbook(following):
    with pandas.ExcelWriter("review.xlsx") as workbook:
        reviewed = pandas.DataFrame(row | {"suggested": row["label"], "doubt": 0.6} for row in DISTINCT[:200])
        reviewed.to_excel(workbook, sheet_name="doubtful", index=False)
        added = pandas.DataFrame(following, columns=["text", "target", "label"]).assign(chosen_by="kd-review")
        added.to_excel(workbook, sheet_name="next", index=False)


def test_it_is_learnt_and_only_the_rows_that_were_labelled_blind_give_the_score():
    # The labels of the new rows have nothing to do with their texts, so no model can get most of them right.
    following = [row | {"label": STANCE[number % 3]} for number, row in enumerate(DISTINCT[200:260])]
    write_workbook(following)
    world.run("kd-fit", "review.xlsx", "-s", "run", "--generations", 0, *NGRAMS)
    result = read_json("run/gen0/result.json")
    right = 60 * result["validation"]["accuracy"]
    assert sum(result["training_rows"].values()) == 260 and right == pytest.approx(round(right)) and right < 33


def test_without_such_rows_it_trains_gives_no_score_and_says_what_is_missing(encoder, capsys):
    write_workbook([])
    write_csv(Path("more.csv"), world.without_labels(DISTINCT[300:600]))
    write_csv(Path("test.csv"), DISTINCT[600:700])
    student = sets(**FAST, members=["ngrams"], encoder=encoder, epochs=1, keep="student")
    world.run("kd-fit", "review.xlsx", "--unlabelled", "more.csv", "-s", "run", "--test", "test.csv", *student)
    captured = capsys.readouterr()
    page = Path("run/report.html").read_text(encoding="utf-8")
    for said in (" ".join((captured.err + captured.out).split()), page):
        assert "its scores are unknown" in said and "lacks its first labels" in said and "expect the" not in said
    assert "lacks the first labels of 200 rows" in " ".join(captured.err.split())
    assert not read_json("run/gen0/result.json")["validation"] and not read_json("run/linear.json")["validation"]
    assert read_json("run/gen0/result.json")["test"]["accuracy"] > 0.6


def test_the_papers_methods_hold_out_none_of_its_rows(stance):
    write_workbook([])
    settings = stance.settings | {"train": "review.xlsx", "validation": None}
    said = world.failure("train", stance.config, "-s", "run", *sets(**settings))
    assert "review.xlsx lacks its first labels" in said and "--set validation=FILE" in said
