import random

import pandas
import pytest

from allennlp_kd import api
from tests import world
from tests.world import OPINIONS, read_csv, sets, write_csv

_generator = random.Random(0)
CORPUS = [
    row
    | {
        "Party": "Green"
        if _generator.random() < {"favor": 0.85, "against": 0.15, "none": 0.5}[row["label"]]
        else "Blue",
        "posted": f"{_generator.randint(1, 28)}/{_generator.randint(1, 4)}/2020",
    }
    for row in OPINIONS
]
FRAME = pandas.DataFrame(CORPUS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shares")
    write_csv(folder / "corpus.csv", world.without_labels(CORPUS))
    with pytest.MonkeyPatch.context() as patched:
        patched.chdir(folder)
        world.run("kd-fit", write_csv(folder / "sample.csv", CORPUS[:300]).name, "-s", "run", *sets(members=["ngrams"]))
    return folder


def shares(folder, output, *flags, file="corpus.csv"):
    world.run("kd-shares", folder / "run", folder / file, "--output", output, *flags)
    return pandas.read_csv(output)


def with_truth(table, by):
    truth = FRAME.groupby(by)["label"].value_counts(normalize=True).rename("truth")
    return table.join(truth, [*by, "label"])


def test_shares_by_group_are_nearer_the_truth_than_counting_and_give_the_gap(folder, tmp_path, capsys):
    flags = "--by", "party", "--plot", tmp_path / "plot.png", "--differences", tmp_path / "gaps.csv"
    table = shares(folder, tmp_path / "shares.csv", *flags)
    assert list(table) == ["Party", "target", "label", "rows", "counted", "share", "low", "high", "method"]
    assert table.groupby(["Party", "target"])["share"].sum().tolist() == pytest.approx([1] * (len(table) // 3))
    assert table["rows"].sum() == 3 * len(CORPUS) and set(table["method"]) == {"ppi"}
    found = with_truth(table, ["Party", "target"])
    assert found.eval("low <= truth <= high").mean() > 0.85
    gaps = pandas.read_csv(tmp_path / "gaps.csv").query("label == 'favor'")
    assert set(gaps["Party"]) == {"Blue less Green"} and (gaps["high"] < 0).all()
    said = capsys.readouterr().err
    assert "must be a random sample" in said and "Warning" not in said
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    from_python = api.shares(folder / "run", FRAME.drop(columns="label"), "Party", FRAME[:300])
    pandas.testing.assert_frame_equal(from_python, table, check_dtype=False)


def test_groups_with_few_labels_or_none_are_pooled_and_say_so(folder, tmp_path, capsys):
    table = shares(folder, tmp_path / "a.csv", "--by", "posted:month", "--by", "Party", "--plot", tmp_path / "a.svg")
    assert sorted(set(table["posted"])) == [f"2020-0{month}" for month in "1234"] and "pooled" in set(table["method"])
    assert "That assumes" in capsys.readouterr().err
    bare = write_csv(tmp_path / "bare.csv", OPINIONS[:300])
    found = with_truth(shares(folder, tmp_path / "b.csv", "--by", "Party", "--labelled", bare), ["Party", "target"])
    assert set(found["method"]) == {"pooled"} and "lack the column 'Party'" in capsys.readouterr().err
    assert found.eval("low <= truth <= high").mean() > 0.85
    assert found.eval("abs(share - truth)").mean() < found.eval("abs(counted - truth)").mean()


def test_a_sample_that_is_not_random_is_warned_of_and_chosen_rows_change_nothing(folder, tmp_path, capsys):
    favouring = [row for row in CORPUS[300:] if row["label"] == "favor"]
    skewed = write_csv(tmp_path / "skewed.csv", CORPUS[:100] + favouring)
    shares(folder, tmp_path / "a.csv", "--labelled", skewed)
    assert "plainly not a random sample" in capsys.readouterr().err
    marked = [row | {"chosen_by": ""} for row in CORPUS[:300]] + [row | {"chosen_by": "kd-review"} for row in favouring]
    found = shares(folder, tmp_path / "b.csv", "--labelled", write_csv(tmp_path / "marked.csv", marked))
    assert f"{len(favouring)} that kd-review chose" in capsys.readouterr().err
    pandas.testing.assert_frame_equal(found, shares(folder, tmp_path / "c.csv"))


def test_a_student_counts_and_its_committee_corrects(fitted, tmp_path):
    corpus = FRAME.drop(columns="label")
    student, committee = (api.shares(own, corpus) for own in (fitted, fitted / "gen0"))
    assert student["share"].tolist() == pytest.approx(committee["share"].tolist(), abs=1e-4)
    counts = api.load(fitted).predict(corpus).groupby("target")["label"].value_counts(normalize=True)
    assert student["counted"].tolist() == pytest.approx(
        [counts[own.target, own.label] for own in student.itertuples()], abs=0.01
    )


def test_any_model_works_with_labelled_rows_that_it_did_not_train_on(archive, exported, tmp_path):
    command = ["kd-shares", archive, write_csv(tmp_path / "corpus.csv", CORPUS[600:]), "--output", tmp_path / "a.csv"]
    said = world.failure(*command, "--labelled", write_csv(tmp_path / "seen.csv", CORPUS[:300]))
    assert "300 that the model trained on" in said and "--labelled FILE" in said
    world.run(*command, "--labelled", write_csv(tmp_path / "new.csv", CORPUS[600:900]))
    assert {row["method"] for row in read_csv(tmp_path / "a.csv")} == {"ppi"}
    assert set(api.shares(exported, FRAME, labelled=FRAME[600:900])["label"]) == set(world.SPELT.values())


def test_kd_predict_uses_the_same_estimator_where_it_can(folder, tmp_path):
    flags = "--output", tmp_path / "out.csv", "--shares", tmp_path / "old.csv"
    corpus = write_csv(tmp_path / "corpus.csv", world.without_labels(CORPUS[400:]))
    world.run("kd-predict", folder / "run", corpus, *flags)
    old = pandas.read_csv(tmp_path / "old.csv").sort_values("target", kind="stable")
    assert old["corrected"].tolist() == pytest.approx(
        shares(folder, tmp_path / "new.csv", file=corpus)["share"].tolist(), abs=0.005
    )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--by", "Partie"], "Did you mean 'Party'"),
        (["--by", "posted:fortnight"], "no period 'fortnight'"),
        (["--by", "Party:month"], "corpus.csv, line 2: "),
        (["--by", "Party", "--compare", "Green", "Red"], "has both"),
        (["--plot", "plot.gif"], "no name for a plot"),
    ],
)
def test_mistakes_are_named(flags, expected, folder, tmp_path):
    command = "kd-shares", folder / "run", folder / "corpus.csv", "--output"
    assert expected in world.failure(*command, tmp_path / "a.csv", *flags)
    assert "would replace the input" in world.failure(*command, folder / "sample.csv")
