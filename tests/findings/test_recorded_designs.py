"""What users do to a corpus and a sheet after `kd-sample`, on a corpus whose later rows are more often against."""

import random
import shlex
import shutil

import numpy as np
import pandas
import pytest

from allennlp_kd import api
from tests import world
from tests.world import FAST, sets

WORDS = [word for word in world.vocabulary() if word.isalpha() and len(word) > 3]
CUES = {"favor": "wonderful", "against": "dreadful"}
QUICK = sets(members=["ngrams"], **FAST)
TOPICS = ["Education", "Health", "Housing"]
CODEBOOK = f"""questions:
  stance:
    ask: For or against?
    labels: [favor, against]
  topics:
    ask: What is it about?
    several: true
    labels: [{", ".join(TOPICS)}]
"""


def invented():
    generator = random.Random(0)
    rows = []
    for day in range(1500):
        label = "against" if generator.random() < (0.3 if day < 600 else 0.8) else "favor"
        cue = CUES[label] if generator.random() < 0.6 else ""
        text = " ".join([*generator.sample(WORDS, 5), cue]).strip()
        rows.append({"text": text, "day": day, "wave": 1 + (day >= 1000), "one": 1, "label": label})
    return pandas.DataFrame(rows)


TRUTH = invented()
GROWN = TRUTH.drop(columns="label")
CORPUS = GROWN[:1000]
LABELS = dict(zip(TRUTH["text"], TRUTH["label"], strict=True))


def coded(sheet):
    return sheet.assign(label=sheet["text"].map(LABELS))


SHEET = coded(api.sample(CORPUS, 300, seed=1))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("designs")
    SHEET.to_excel(folder / "sheet.xlsx", index=False)
    world.run("kd-fit", folder / "sheet.xlsx", "-s", folder / "run", *QUICK)
    return folder / "run"


def against(shares):
    return shares.query("label == 'against'")


def holds(shares, corpus, widest):
    (row,) = against(shares).itertuples()
    return row.low < (corpus["text"].map(LABELS) == "against").mean() < row.high < row.low + widest


def printed_command(said):
    return shlex.split(next(line for line in said.splitlines() if line.startswith("  kd-")))


def test_a_corpus_that_grew_gets_no_share_until_the_printed_command_has_drawn_a_round(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GROWN.rename(columns={"text": "Q 7"}).to_csv("all posts.csv", index=False)
    said = world.failure("kd-shares", run, "all posts.csv", "--text-column", "Q 7", "--output", "shares.csv")
    assert "500 of the corpus's rows (33.3%) had no chance" in said
    world.run(*printed_command(said), "--seed", 2)
    second = coded(pandas.read_excel("round_2.xlsx").rename(columns={"Q 7": "text"}))
    both = pandas.concat([second, SHEET]).sort_values("text")
    assert holds(api.shares(run, GROWN, labelled=both), GROWN, 0.1)
    assert len(api.regress(run, GROWN, "against ~ day", labelled=both)) == 2


def test_the_rows_that_were_there_keep_their_shares(run):
    by_wave = against(api.shares(run, GROWN, by="wave"))
    assert by_wave["method"].tolist() == ["ppi", "none"]
    expected = against(api.shares(run, CORPUS))
    assert by_wave[["share", "low", "high"]].to_numpy()[0] == pytest.approx(expected.iloc[0][["share", "low", "high"]])
    with pytest.raises(api.InputError, match="No labelled row stands for 33%"):
        api.regress(run, GROWN, "against ~ day")


def test_a_corpus_may_be_sorted_or_cut_but_not_gain_rows_unseen(run):
    ends = ["share", "low", "high"]
    assert np.allclose(api.shares(run, CORPUS.sort_values("text"))[ends], api.shares(run, CORPUS)[ends])
    assert holds(api.shares(run, CORPUS[500:]), CORPUS[500:], 0.15)
    with pytest.raises(api.InputError, match="Rows were added to the corpus"):
        api.shares(run, GROWN[500:].sort_values("text"))


def test_a_sheet_that_was_sorted_and_partly_coded_is_refused_and_one_coded_from_the_top_is_not(run):
    with pytest.raises(api.InputError, match="sort the sheet by sample_draw"):
        api.shares(run, CORPUS, labelled=SHEET.sort_values("day")[:170])
    restored = SHEET.sort_values("day").sort_values("sample_draw")
    assert restored.equals(SHEET) and holds(api.shares(run, CORPUS, labelled=restored[:170]), CORPUS, 0.15)


def test_a_changed_record_of_the_draw_is_named(run):
    changed = SHEET.assign(sample_draw=SHEET["sample_draw"].str.replace("-000007-", "-000008-"))
    with pytest.raises(api.InputError, match=r"row 6: the sample_draw .* not what kd-sample wrote"):
        api.shares(run, CORPUS, labelled=changed)


def test_unit_weights_change_nothing(run):
    corpus = CORPUS.assign(part=np.minimum(CORPUS["day"] % 30, 2))
    weighted = api.shares(run, corpus, by="part", weight="one")
    assert set(weighted["method"]) == {"ppi", "pooled"}
    pandas.testing.assert_frame_equal(weighted, api.shares(run, corpus, by="part"))


def test_the_models_own_predictions_do_not_pass_for_labels(run):
    predicted = api.load(run).predict(CORPUS)
    with pytest.raises(api.InputError, match="'label' holds what kd-predict wrote"):
        api.shares(run, CORPUS, labelled=predicted)
    with pytest.raises(api.InputError, match="seem to be its predictions"):
        api.shares(run, CORPUS, labelled=predicted[["text", "label"]])
    assert api.shares(run, CORPUS, labelled=api.load(run).predict(SHEET)).equals(
        api.shares(run, CORPUS, labelled=SHEET)
    )


def test_a_sheet_that_was_edited_after_the_fit_is_not_read_again(run, tmp_path, caplog):
    expected = api.shares(run, CORPUS)
    assert "changed after the fit" not in caplog.text
    sheet = run.parent / "sheet.xlsx"
    shutil.copy(sheet, tmp_path)
    SHEET.assign(label=sorted(SHEET["label"])).to_excel(sheet, index=False)
    found = api.shares(run, CORPUS)
    shutil.copy(tmp_path / sheet.name, sheet)
    pandas.testing.assert_frame_equal(found, expected)
    assert "changed after the fit" in caplog.text


@pytest.mark.parametrize("dropped", [[], ["sample_draw", "sample_probability"]])
def test_after_corrections_the_shares_are_those_of_the_first_labels(dropped, tmp_path):
    corrected = SHEET.assign(first_label=SHEET["label"]).drop(columns=dropped)
    corrected.loc[corrected.query("label == 'favor'").index[:27], "label"] = "against"
    corrected.to_csv(tmp_path / "sheet.csv", index=False)
    world.run("kd-fit", tmp_path / "sheet.csv", "-s", tmp_path / "run", *QUICK)
    share = (SHEET["label"] == "against").mean()
    assert against(api.shares(tmp_path / "run", CORPUS))["share"].item() == pytest.approx(share)
    assert api.regress(tmp_path / "run", CORPUS, "against ~ 1", "linear")["estimate"].item() == pytest.approx(share)


@pytest.mark.parametrize(
    ("corpus", "output", "flags"),
    [
        ("my survey.xlsx", "sheet.xlsx", ["--sheet", "wave 2"]),
        ("my survey.xlsx", "sheet.csv", ["--sheet", "wave 2"]),
        ("my survey.csv", "sheet.csv", ["--encoding", "cp1252"]),
    ],
)
def test_the_command_that_kd_sample_prints_runs(corpus, output, flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    answers = pandas.DataFrame({"Q6": CORPUS["text"][::-1].to_numpy(), "Q7": CORPUS["text"] + " café"})[:200]
    answers.to_csv("my survey.csv", index=False, encoding="cp1252")
    with pandas.ExcelWriter("my survey.xlsx") as book:
        answers[:5].to_excel(book, sheet_name="wave 1", index=False)
        answers.to_excel(book, sheet_name="wave 2", index=False)
    world.run("kd-sample", corpus, "--output", output, "--size", 80, "--text-column", "Q7", *flags)
    command = printed_command(capsys.readouterr().out)

    def labelled(sheet):
        return sheet.assign(label=sheet["Q7"].str.removesuffix(" café").map(LABELS))

    if output.endswith(".csv"):
        labelled(pandas.read_csv(output)).to_csv(output, index=False, encoding="utf-8-sig")
    else:
        ((title, sheet),) = pandas.read_excel(output, None).items()
        labelled(sheet).to_excel(output, sheet_name=title, index=False)
    world.run(*command, "-s", "run", "--generations", 0, *QUICK)
    world.run("kd-shares", "run", corpus, "--output", "shares.csv", *flags)
    assert holds(pandas.read_csv("shares.csv"), CORPUS[:200], 0.25)
    assert "80 labelled rows correct the model.\n" in capsys.readouterr().err


def test_a_column_with_a_labels_name_stays_and_each_note_is_printed_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "codebook.yaml").write_text(CODEBOOK)
    corpus = CORPUS[:400].assign(education=np.resize(["school", "college"], 400))
    ticked = api.sample(
        corpus.drop(columns="education").assign(**dict.fromkeys(TOPICS, 1)), 9, codebook="codebook.yaml"
    )
    assert not set(TOPICS) & set(ticked)
    sheet = api.sample(corpus, 120, codebook="codebook.yaml", seed=1)
    assert sheet["education"].tolist() == corpus["education"][sheet["day"]].tolist()

    sheet.assign(stance=sheet["text"].map(LABELS), topics=np.resize(TOPICS, 120)).to_csv("sheet.csv", index=False)
    corpus.to_csv("corpus.csv", index=False)
    world.run("kd-fit", "sheet.csv", "--codebook", "codebook.yaml", "-s", "run", *QUICK)
    capsys.readouterr()
    world.run("kd-shares", "run", "corpus.csv", "--by", "education", "--output", "shares.csv")
    notes = capsys.readouterr().err.splitlines()
    assert len(notes) == len(set(notes)) < 10 and "120 labelled rows correct the model." in notes
    found = pandas.read_csv("shares.csv").query("label == 'Education'").set_index("education")["share"]
    expected = pandas.Series(np.resize([1, 0, 0], 120)).groupby(sheet["education"]).mean()
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=0.02)
