"""Coders get only ids, texts and questions, and all else is joined back whatever becomes of their files."""

import shlex
from pathlib import Path

import openpyxl
import pandas
import pytest

from allennlp_kd.data.stance import StanceLayout
from tests import world
from tests.world import OPINIONS, read_json, sets

CORPUS = pandas.DataFrame(OPINIONS).drop_duplicates("text")[:300][["text", "target", "label"]]
CORPUS["party"] = ["small"] * 40 + ["large"] * 260
TRUTH = dict(zip(CORPUS["text"], CORPUS.pop("label"), strict=True))
FILES = ["sheet_anna.xlsx", "sheet_ben.xlsx"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draw_and_code(corpus=CORPUS):
    corpus.to_csv("corpus.csv", index=False)
    flags = "--size 60 --by party --coders anna,ben --overlap 10 --seed 1 --output sheet.xlsx"
    world.run("kd-sample", "corpus.csv", *flags.split())
    for file in FILES:
        workbook = openpyxl.load_workbook(file)
        for _, text, _, label in workbook["rows"].iter_rows(min_row=2):
            label.value = TRUTH[text.value]
        workbook.save(file)
    return pandas.read_excel("sheet.xlsx").round(12)


def test_the_coders_see_no_covariate_and_the_printed_command_fits_their_sheets(capsys):
    whole = draw_and_code()
    command = shlex.split(capsys.readouterr().out.splitlines()[-1])
    for file in FILES:
        sheets = pandas.read_excel(file, None)
        assert list(sheets["rows"]) == ["id", "text", "target", "label"] and len(sheets["rows"]) == 35
        assert not any(sheet.isin(["small", "large"]).any(axis=None) for sheet in sheets.values())
    records = [record for record, _ in StanceLayout().plain_records(command[1], "train")]
    pandas.testing.assert_frame_equal(pandas.DataFrame(records), whole.assign(label=whole["text"].map(TRUTH)))
    world.run(*command, "-s", "run", "--generations", 0, *sets(members=["ngrams"], linear_baseline=False))
    result = read_json("run/gen0/result.json")
    assert sum(result["training_rows"].values()) == 60 and result["coders"]["rows"] == 10
    again = world.failure("kd-sample", "corpus.csv", "--size", 9, "--coders", "cy", "--output", "sheet.csv")
    assert "would be taken for a coder's workbook" in again


def moved_away_from_the_sample():
    Path("sheet.xlsx").unlink()
    Path("back").mkdir()
    for number, file in enumerate(FILES):
        Path(file).rename(f"back/done {number}.xlsx")
    return "back"


def saved_as_csv():
    for number, file in enumerate(FILES):
        pandas.read_excel(file).to_csv(f"done_{number}.csv", index=False)
    return "done_*.csv"


def pasted_together():
    pandas.concat(map(pandas.read_excel, FILES)).to_csv("pasted.csv", index=False)
    return "pasted.csv"


def written_anew():
    for file in FILES:
        pandas.read_excel(file).to_excel(file, index=False)
    return "sheet_*.xlsx"


@pytest.mark.parametrize(
    "files", [moved_away_from_the_sample, saved_as_csv, pasted_together, written_anew, lambda: "sheet*.xlsx"]
)
def test_each_row_keeps_its_coder_and_its_probability(files):
    whole = draw_and_code()
    assert whole["sample_probability"].nunique() == 2
    rows = StanceLayout().rows(files(), "train")
    expected = whole[["text", "coder", "sample_probability"]].itertuples(index=False, name=None)
    assert sorted((row.first, row.coder, round(row.sampling_probability, 12)) for row in rows) == sorted(expected)
    assert all(row.design.round for row in rows)


def test_ids_that_repeat_are_told_apart_and_come_back_as_they_were():
    whole = draw_and_code(CORPUS.assign(id=[f"user {number % 7}" for number in range(300)]))
    rows = StanceLayout().rows("sheet_*.xlsx", "train")
    assert [row.id for row in rows] == list(whole["id"])
    assert [row.sampling_probability for row in rows] == pytest.approx(list(whole["sample_probability"]))


def test_the_whole_sample_alone_is_not_fitted_as_if_nobody_had_coded():
    draw_and_code()
    assert "'sheet_*.xlsx'" in world.failure("kd-fit", "sheet.xlsx", *sets(labels=world.STANCE))


def test_another_table_with_the_same_ids_gets_no_design():
    whole = draw_and_code()
    whole[["id", "target"]].assign(text=whole["text"] + " Really.", label="none").to_csv("other.csv", index=False)
    assert not any(row.design or row.coder for row in StanceLayout().rows("other.csv", "train"))
