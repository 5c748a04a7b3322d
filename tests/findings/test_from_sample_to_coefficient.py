"""`kd-sample` and `kd-regress`, on a corpus in which a small party is far more often against."""

import random
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import accuracy_score

from allennlp_kd import api
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.predict.files import Options
from allennlp_kd.store.cache import cache_folder
from allennlp_kd.store.runs import Run
from tests import world
from tests.world import FAST, sets

WORDS = [word for word in world.vocabulary() if word.isalpha() and len(word) > 3]
CUES = {"favor": "wonderful", "against": "dreadful"}
CODEBOOK = "questions:\n  label:\n    ask: For or against?\n    labels: {favor: Is for it., against: Is against it.}\n"


def invented(count=2000):
    """The small party's texts give their label away less often, so a model errs more on them."""
    generator = random.Random(0)
    rows = []
    for number in range(count):
        party = "Green" if generator.random() < 0.1 else "Blue"
        label = "against" if generator.random() < (0.75 if party == "Green" else 0.3) else "favor"
        cue = CUES[label] if generator.random() < (0.4 if party == "Green" else 0.85) else ""
        text = " ".join([*generator.sample(WORDS, 4), cue]).strip()
        more = {"age": generator.randint(18, 80), "author": f"a{number // 4}", "weight": 4 if label == "against" else 1}
        rows.append({"text": text, "party": party, **more, "label": label})
    return pandas.DataFrame(rows)


TRUTH = invented()
CORPUS = TRUTH.drop(columns="label")
LABELS = dict(zip(TRUTH["text"], TRUTH["label"], strict=True))
AGAINST = TRUTH.assign(against=(TRUTH["label"] == "against").astype(int))


def coded(sheet):
    return sheet.assign(label=sheet["text"].map(LABELS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    CORPUS.to_csv(folder / "corpus.csv", index=False)
    (folder / "codebook.yaml").write_text(CODEBOOK)
    flags = ["--size", 150, "--by", "party", "--seed", 1, "--codebook", folder / "codebook.yaml"]
    world.run("kd-sample", folder / "corpus.csv", "--output", folder / "sheet.xlsx", *flags)
    book = openpyxl.load_workbook(folder / "sheet.xlsx")
    for text, *_, label, _, _ in book["rows"].iter_rows(min_row=2):
        label.value = LABELS[text.value]
    book.save(folder / "coded.xlsx")
    world.run("kd-fit", folder / "coded.xlsx", "-s", folder / "run", *sets(members=["ngrams"], **FAST))
    return folder


def test_the_sheet_is_ready_to_code_and_is_never_replaced(folder):
    sheets = pandas.read_excel(folder / "sheet.xlsx", None)
    sheet = sheets["rows"]
    assert list(sheet) == [*CORPUS, "label", "sample_probability", "sample_draw"] and sheet["label"].isna().all()
    assert sheet["party"].value_counts().to_dict() == {"Blue": 100, "Green": 50}
    stand_for = (1 / sheet["sample_probability"]).groupby(sheet["party"]).sum()
    assert stand_for.to_dict() == pytest.approx(CORPUS["party"].value_counts().to_dict())
    assert "Is against it." in set(sheets["codebook"]["meaning"])
    (choices,) = openpyxl.load_workbook(folder / "sheet.xlsx")["rows"].data_validations.dataValidation
    assert choices.formula1 == '"favor,against"'
    assert "may hold your work" in world.failure("kd-sample", folder / "corpus.csv", "--output", folder / "sheet.xlsx")


def test_coders_share_the_rows_and_see_no_guess(folder):
    guessed = api.load(folder / "run").predict(CORPUS).assign(llm="favor")
    sheet = api.sample(
        pandas.concat([CORPUS, guessed.drop(columns=list(CORPUS), errors="ignore")], axis=1),
        100,
        coders=["anna", "ben"],
        overlap=20,
        seed=1,
    )
    assert list(sheet) == [*CORPUS, "label", "sample_probability", "sample_draw", "coder"]
    assert sheet["label"].isna().all()
    assert sheet["coder"].value_counts().to_dict() == {"anna": 60, "ben": 60} and sheet["text"].nunique() == 100
    assert api.agreement(coded(sheet))["rows"] == 20


def test_scores_weight_the_rows_by_their_chances(folder):
    sheet = pandas.read_excel(folder / "coded.xlsx")
    records = Run(folder / "run/gen0").predictions("validation")
    predicted = [max(record["logits"], key=record["logits"].get) for record in records]
    weighted = accuracy_score(sheet["label"], predicted, sample_weight=1 / sheet["sample_probability"])
    result = Run(folder / "run/gen0").result()
    assert result.validation["accuracy"] == pytest.approx(weighted, abs=0.005)
    assert abs(weighted - accuracy_score(sheet["label"], predicted)) > 0.015
    assert np.mean(result.interval) == pytest.approx(result.validation["f_micro"], abs=0.02)


def against_in(shares):
    return shares.set_index("label").loc["against"]


def test_shares_need_neither_a_flag_nor_the_column_that_was_sampled_by(folder):
    found = api.shares(folder / "run", CORPUS[["text"]])
    row = against_in(found)
    assert row["method"] == "ppi" and row["low"] < AGAINST["against"].mean() < row["high"] < row["low"] + 0.13
    assert "with known probabilities" in found.attrs["methods"] and "Angelopoulos" in found.attrs["methods"]
    weighted = against_in(api.shares(folder / "run", CORPUS, weight="weight", cluster_by="author"))
    assert row["high"] < weighted["low"] < np.average(AGAINST["against"], weights=TRUTH["weight"]) < weighted["high"]


def test_a_second_round_leaves_out_labelled_rows_and_narrows_the_interval(folder):
    first = pandas.read_excel(folder / "coded.xlsx")
    second = api.sample(CORPUS, 150, model=folder / "run", seed=2)
    assert not set(first["text"]) & set(second["text"]) and second["sample_probability"].nunique() > 1
    assert (1 / second["sample_probability"]).sum() == pytest.approx(len(CORPUS) - len(first))
    before = against_in(api.shares(folder / "run", CORPUS))
    after = against_in(api.shares(folder / "run", CORPUS, labelled=pandas.concat([first, coded(second)])))
    assert after["low"] < AGAINST["against"].mean() < after["high"]
    assert after["high"] - after["low"] < 0.85 * (before["high"] - before["low"])


def test_a_sheet_of_which_one_party_was_never_coded_stands_for_no_corpus(folder):
    sheet = coded(api.sample(CORPUS, 300, seed=3))
    sheet.loc[sheet["party"] == "Green", "label"] = None
    with pytest.raises(api.InputError, match=r"\d+% of the sample's rows were skipped"):
        api.regress(folder / "run", CORPUS, "against ~ age", labelled=sheet)
    with pytest.raises(api.InputError, match=r"No labelled row stands for 1\d% .* the column 'party'"):
        api.regress(folder / "run", CORPUS, "against ~ age", labelled=sheet.drop(columns="sample_draw"))


def test_the_coefficients_hold_the_truth_where_the_naive_ones_miss(folder, tmp_path, capsys):
    outputs = ["--output", tmp_path / "out.csv", "--table", tmp_path / "out.tex", "--plot", tmp_path / "out.pdf"]
    world.run("kd-regress", folder / "run", folder / "corpus.csv", "--formula", "against ~ party + age", *outputs)
    found = pandas.read_csv(tmp_path / "out.csv").set_index("term")
    assert list(found)[:7] == ["estimate", "std_error", "low", "high", "p_value", "naive", "labels_only"]
    assert found["worth"].median() > 150 and (found["std_error"] / found["labels_only_std_error"]).median() < 1
    assert list(found.index) == ["Intercept", "party[Green]", "age"]
    truth = smf.logit("against ~ party + age", AGAINST).fit(disp=0).params.to_numpy()
    assert ((found["low"] < truth) & (truth < found["high"])).all()
    green = found.loc["party[Green]"]
    assert abs(green["naive"] - truth[1]) > abs(green["estimate"] - truth[1])
    assert "party{[}Green{]}" in (tmp_path / "out.tex").read_text() and (tmp_path / "out.pdf").stat().st_size
    assert "learnt from 150 labelled texts" in capsys.readouterr().out


@pytest.mark.parametrize("formula", ["against ~ party * log(age)", "age ~ against + party", "age ~ label * party"])
def test_with_every_row_labelled_a_formula_gives_what_statsmodels_gives(folder, formula):
    rows = AGAINST[:400]
    found = api.regress(folder / "run", CORPUS[:400], formula, "linear", labelled=TRUTH[:400])
    theirs = formula.replace("log", "np.log").replace("label", "C(label, Treatment('favor'))")
    expected = smf.ols(theirs, rows).fit(cov_type="HC1")
    assert sorted(found["estimate"]) == pytest.approx(sorted(expected.params))
    errors = found.sort_values("estimate")["std_error"].to_numpy()
    order = np.argsort(expected.params.to_numpy())
    usual, jackknife = expected.bse.to_numpy()[order], expected.HC3_se.to_numpy()[order]
    # The few Green rows carry their terms alone, so those may get the allowance for leverage.
    is_raised = expected.params.index.str.contains("Green")[order] & (errors > 1.05 * usual)
    assert errors[~is_raised] == pytest.approx(usual[~is_raised])
    assert (errors[is_raised] < jackknife[is_raised]).all()


def test_a_reference_level_and_a_categorys_order_choose_the_comparison(folder):
    usual = api.regress(folder / "run", CORPUS, "against ~ party")
    named = api.regress(folder / "run", CORPUS, "against ~ C(party, Treatment('Green'))")
    ordered = CORPUS.assign(party=pandas.Categorical(CORPUS["party"], ["Green", "Blue"]))
    assert named["term"][1] == "party[Blue]" and named["estimate"][1] == pytest.approx(-usual["estimate"][1], rel=0.05)
    assert api.regress(folder / "run", ordered, "against ~ party").equals(named)


def test_a_label_hides_no_column(folder):
    expected = api.regress(folder / "run", CORPUS, "against ~ age")["estimate"]
    assert api.regress(folder / "run", CORPUS.assign(Favor=CORPUS["age"]), "against ~ Favor")["estimate"].equals(
        expected
    )
    with pytest.raises(api.InputError, match="may be the label or the corpus's column 'favor'"):
        api.regress(folder / "run", CORPUS.assign(favor=CORPUS["age"]), "against ~ favor")


def test_covariates_as_other_programs_write_them_give_what_statsmodels_gives(folder):
    year = 2018 + CORPUS["age"] % 7
    rows = AGAINST.assign(year=year, yearsq=year**2, side=CORPUS["party"].mask(CORPUS.index % 9 == 0, ".a"))[:400]
    corpus = rows.drop(columns=["label", "against"]).assign(once=(rows.index == 1).astype(int))
    found = api.regress(folder / "run", corpus, "against ~ side + year + yearsq", "linear", labelled=TRUTH[:400])
    expected = smf.ols("against ~ side + I(year - 2020) + I((year - 2020)**2)", rows[rows["side"] != ".a"]).fit()
    assert found["estimate"][[1, 3]].tolist() == pytest.approx(expected.params.iloc[[1, 3]].tolist())
    dated = corpus.assign(ymd=20240300 + rows["age"] % 28)
    found = api.regress(folder / "run", dated, "against ~ ymd", "linear", labelled=TRUTH[:400])
    assert found["estimate"][1] == pytest.approx(smf.ols("against ~ I(age % 28)", rows).fit().params.iloc[1])
    rare = api.regress(folder / "run", corpus, "against ~ age + once", "linear", labelled=TRUTH[:400])
    assert rare["p_value"].isna().tolist() == [False, False, True]
    with pytest.raises(api.InputError, match=r"the point in '1\.805'"):
        api.regress(folder / "run", CORPUS.assign(reach=["1.805", "574"] * 1000), "against ~ reach")


def test_spellings_of_one_level_are_one_level(folder):
    spelt = CORPUS["party"].mask(CORPUS.index % 7 == 3, CORPUS["party"].str.lower() + ".")
    found = api.regress(folder / "run", CORPUS.assign(party=spelt), "against ~ party")
    assert found.equals(api.regress(folder / "run", CORPUS, "against ~ party"))


def test_a_file_is_predicted_once(folder, monkeypatch):
    first = api.regress(folder / "run", CORPUS, "against ~ party")
    monkeypatch.setattr(Classifier, "explained", lambda *_: pytest.fail("The rows were predicted again."))
    assert api.regress(folder / "run", CORPUS, "against ~ party").equals(first)
    assert len(api.shares(folder / "run", CORPUS, by="party")) == 4


def test_a_second_finding_on_a_file_loads_no_weights_and_makes_no_rows(folder, tmp_path, monkeypatch, caplog):
    with_blank = pandas.concat([CORPUS[:5].assign(text=""), CORPUS])
    with_blank.to_csv(file := tmp_path / "corpus.csv", index=False)
    expected = api.regress(folder / "run", with_blank, "against ~ age", cluster_by="author")
    expected_shares = api.shares(folder / "run", with_blank, by="party")
    api.regress(folder / "run", file, "against ~ party")

    monkeypatch.setattr(Classifier, "load", lambda *_: pytest.fail("The weights were loaded."))
    monkeypatch.setattr(Options, "read", lambda *_: pytest.fail("The rows were made again."))
    caplog.clear()
    caplog.set_level("INFO", "allennlp_kd")
    assert api.regress(folder / "run", file, "against ~ age", cluster_by="author").equals(expected)
    assert "Rows: 2,005" in caplog.text
    assert "5 row(s) have no text" in caplog.text
    assert api.shares(folder / "run", file, by="party").equals(expected_shares)


def test_what_is_kept_is_not_used_for_a_changed_file_and_holds_no_text(folder, tmp_path):
    CORPUS.to_csv(file := tmp_path / "corpus.csv", index=False)
    before = api.regress(folder / "run", file, "against ~ party")
    CORPUS[::-1].to_csv(file, index=False)
    expected = api.regress(folder / "run", CORPUS[::-1], "against ~ party")
    assert api.regress(folder / "run", file, "against ~ party").equals(expected)
    assert expected["naive"].tolist() == pytest.approx(before["naive"].tolist())

    assert b"wonderful" not in (cache_folder() / "predictions.sqlite").read_bytes().replace(b"\0", b"")


def test_rows_without_a_covariate_are_counted_aloud(folder, caplog):
    corpus = CORPUS.assign(age=CORPUS["age"].astype(str).mask(CORPUS.index % 10 == 0, "NA"))
    assert "1,800 texts" in api.regress(folder / "run", corpus, "against ~ age").attrs["methods"]
    assert "200 rows have no age" in caplog.text


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("against ~ open('trap', 'w')", "can't have 'open\\('"),
        ("against ~ {open('trap', 'w')}", "can't have '{'"),
        ("against ~ `open('trap', 'w')`", "there is no column"),
        ("against ~ C(open('trap', 'w'))", "can't have"),
        ("against party", "one outcome, then ~"),
        ("against ~ (party", "can't be read"),
        ("agains ~ party", "names nothing that the model predicts.*against"),
        ("against ~ partie", "no column 'partie'.*party"),
        ("against ~ party + again", "In the corpus, the other terms determine again"),
        ("against ~ heavy", "heavy.* is called separation"),
        ("against ~ region", "No labelled row has the region 'Isles'"),
        ("against ~ typo", "row 7: the column 'typo' needs numbers, and has '4o'"),
        ("against ~ author", "500 different values"),
    ],
)
def test_mistakes_are_named_and_a_formula_runs_no_code(folder, formula, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_labelled = CORPUS["text"].isin(pandas.read_excel(folder / "coded.xlsx")["text"])
    corpus = CORPUS.assign(
        again=CORPUS["party"],
        heavy=CORPUS["weight"] > 1,
        region=np.where(~is_labelled & (CORPUS.index < 10), "Isles", "Mainland"),
        typo=CORPUS["age"].astype(str).mask(CORPUS.index == 7, "4o"),
    )
    with pytest.raises(api.InputError, match=expected):
        api.regress(folder / "run", corpus, formula)
    assert not Path("trap").exists()
