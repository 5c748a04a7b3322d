"""A job reads each table once, and takes a program's objects as they are."""

import json
import re
from collections import Counter
from pathlib import Path

import pandas
import pytest

from allennlp_kd import api
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.stance import StanceLayout
from tests import world
from tests.world import FAST, OPINIONS, SHEET, read_json, sets, without_labels, write_csv

TABLES = ("train.csv", "validation.csv", "test.csv", "sheet.csv", "more.csv")


@pytest.fixture
def reads(monkeypatch):
    """Counts how often each of the TABLES is opened to be read, and how often its records are all made into rows."""
    opened, made = Counter(), Counter()
    open_file, make_rows = Path.open, Layout.rows

    def counted_open(path, mode="r", *arguments, **options):
        opened.update([path.name] if path.name in TABLES and "r" in mode else [])
        return open_file(path, mode, *arguments, **options)

    def counted_rows(layout, table, part=None):
        made[Path(table).name] += 1
        return make_rows(layout, table, part)

    monkeypatch.setattr(Path, "open", counted_open)
    monkeypatch.setattr(Layout, "rows", counted_rows)
    return opened, made


def test_a_chain_reads_each_table_once(stance, tmp_path, reads):
    more = write_csv(tmp_path / "more.csv", without_labels(OPINIONS[200:240]))
    summary = stance.but(unlabelled=str(more), linear_baseline=False).chain(tmp_path / "run", 1)
    assert len(summary["generations"]) == 2
    once = dict.fromkeys(["train.csv", "validation.csv", "test.csv", "more.csv"], 1)
    assert reads == (once, once)


def test_a_fit_and_its_student_read_each_table_once(encoder, tmp_path, reads):
    sheet = write_csv(tmp_path / "sheet.csv", SHEET[:170])
    more = write_csv(tmp_path / "more.csv", without_labels(OPINIONS[400:520]))
    settings = sets(members="ngrams", encoder=encoder, epochs=1, small_encoder=None, keep="student", **FAST)
    world.run("kd-fit", sheet, "--unlabelled", more, "-s", tmp_path / "run", *settings)
    assert read_json(tmp_path / "run/gen1/result.json")
    once = {"sheet.csv": 1, "more.csv": 1}
    assert reads == (once, once)


def test_a_run_on_a_frame_is_recovered_and_does_not_look_for_the_frame_on_disk(tmp_path):
    frame = pandas.DataFrame(SHEET[:150])
    settings = {"train": frame, "members": ["ngrams"]} | FAST
    summary = api.run_chain(world.CONFIGS / "fit.jsonnet", tmp_path, settings, generations=0)
    assert api.run_chain(world.CONFIGS / "fit.jsonnet", tmp_path, settings, generations=0, recover=True) == summary
    shares = api.shares(tmp_path, frame.drop(columns=["label"]))
    assert shares.groupby("label")["share"].mean().sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("codebook", [None, {"questions": {"label": {"labels": ["PRO", "Con", "Neutral"]}}}])
def test_a_job_of_format_2_that_named_its_objects_otherwise_is_recovered(tmp_path, codebook):
    settings = {"train": SHEET[:150], "codebook": codebook, "members": ["ngrams"]} | FAST
    summary = api.run_chain(world.CONFIGS / "fit.jsonnet", tmp_path, settings, generations=0)
    for file in tmp_path.rglob("job.json"):
        job = {key: value for key, value in read_json(file).items() if key != "objects"} | {"format": 2}
        file.write_text(re.sub(r"<(train|codebook)>", r"\1 (in memory)", json.dumps(job)))
    assert api.run_chain(world.CONFIGS / "fit.jsonnet", tmp_path, settings, generations=0, recover=True) == summary


def test_a_regression_makes_rows_of_its_labelled_table_and_its_corpus_once(tmp_path, monkeypatch):
    distinct = {row["text"]: row for row in OPINIONS}.values()
    rows = [row | {"age": number % 71, "side": "abc"[number % 3]} for number, row in enumerate(distinct)]
    corpus = write_csv(tmp_path / "corpus.csv", without_labels(rows[200:]))
    sample = write_csv(tmp_path / "sample.csv", rows[200::4])
    model = api.PairClassifier(members=["ngrams"]).fit(rows[:200], [row["label"] for row in rows[:200]])
    made, make_row = Counter(), StanceLayout.row

    def counted_row(layout, record, where):
        made[str(where)] += 1
        return make_row(layout, record, where)

    monkeypatch.setattr(StanceLayout, "row", counted_row)
    api.regress(model, corpus, "favor ~ age + side", labelled=sample)
    assert made[f"{corpus}, line 9"] == made[f"{sample}, line 9"] == 1
