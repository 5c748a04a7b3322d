"""After a second look, scores and findings are those that checking every row would give."""

import numpy as np
import pandas
import pytest
import statsmodels.formula.api as smf

from allennlp_kd import api
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.findings.methods import methods_paragraph
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.statistics.review import check_chances, draw_checks
from tests import world
from tests.world import OPINIONS, read_csv, read_json, read_lines, sets

ROWS = pandas.DataFrame(OPINIONS).drop_duplicates("text")[:400][["text", "label"]].reset_index(drop=True)
ROWS["age"] = np.random.default_rng(0).normal(size=400) + (ROWS["label"] == "against")
ROWS["tone"] = np.where((ROWS.index % 3 == 0) ^ (ROWS["label"] == "favor"), "calm", "cross")
IS_MISCODED = (ROWS["label"] == "against") & (ROWS.index % 2 == 0)
FIRST = ROWS.assign(label=ROWS["label"].mask(IS_MISCODED, "none"), tone=ROWS["tone"].mask(IS_MISCODED, "calm"))
CODEBOOK = '{"questions": {"label": {"labels": ["favor", "against", "none"]}, "tone": {"labels": ["calm", "cross"]}}}'
QUESTIONS = ["label", "tone"]


def fit(folder, table, name):
    table.to_csv(folder / f"{name}.csv", index=False)
    given = sets(members=["ngrams"], linear_baseline=False)
    flags = ["--codebook", folder / "codebook.yaml", "--generations", 0, "-s", folder / name]
    world.run("kd-fit", folder / f"{name}.csv", *flags, *given)
    return folder / name


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("second_look")
    (folder / "codebook.yaml").write_text(CODEBOOK)
    return fit(folder, FIRST, "first")


@pytest.fixture(scope="module")
def checked(first_run):
    """A run on a review whose checker did 120 of 160 rows, and each row's weight in the second phase."""
    sheets = api.review(first_run, next=0, check=160)
    done = sheets["check"]["check_row"][:120] - 1
    sheets["check"].loc[:119, QUESTIONS] = ROWS.loc[done, QUESTIONS].to_numpy()
    weights = ROWS.index.isin(done) / (sheets["labelled"]["draw_probability: label"] * 120 / 160)
    return fit(first_run.parent, pandas.concat(sheets.values()), "checked"), weights.to_numpy()


def two_phase_mean(value, weights):
    return np.mean(value(FIRST) + weights * (value(ROWS) - value(FIRST)))


@pytest.mark.parametrize("from_card", [True, False])
def test_shares_count_each_change_by_the_inverse_of_its_probability(checked, from_card):
    run, weights = checked
    labelled = None if from_card else run.with_suffix(".csv")
    shares = api.shares(run, ROWS[["text"]], labelled=labelled).set_index("label").loc["against"]
    expected = two_phase_mean(lambda rows: 1.0 * (rows["label"] == "against"), weights)
    assert shares["share"] == pytest.approx(expected, abs=1e-4)
    assert (FIRST["label"] == "against").mean() < shares["low"] < (ROWS["label"] == "against").mean() < shares["high"]


def test_a_share_by_another_coded_variable_counts_a_row_with_two_changes_once(checked):
    run, weights = checked
    shares = api.shares(run, ROWS[["text"]], by="tone").set_index(["tone", "label"])["labels_only"]
    both = two_phase_mean(lambda rows: 1.0 * ((rows["label"] == "against") & (rows["tone"] == "cross")), weights)
    cross = two_phase_mean(lambda rows: 1.0 * (rows["tone"] == "cross"), weights)
    assert shares["cross", "against"] == pytest.approx(both / cross, abs=1e-4)


def test_coefficients_solve_the_two_phase_equations(checked):
    run, weights = checked
    formula = "against ~ tone + age"
    estimates = api.regress(run, ROWS[["text", "age"]], formula, family="linear")["labels_only"]
    stacked = pandas.concat([FIRST, ROWS]).assign(against=lambda rows: 1.0 * (rows["label"] == "against"))
    model = smf.ols(formula, stacked)
    weighted = model.exog.T * np.concatenate([1 - weights, weights])
    assert list(estimates) == pytest.approx(np.linalg.solve(weighted @ model.exog, weighted @ model.endog))


def test_the_score_is_against_the_checked_labels_of_all_rows(first_run, checked):
    run, weights = checked
    records = read_lines(run / "gen0/predictions/validation.jsonl")
    assert [record["text"] for record in records] == list(ROWS["text"])
    labels = np.array(["favor", "against", "none"])
    predicted = labels[np.argmax([list(record["logits"].values())[:3] for record in records], axis=1)]
    expected = two_phase_mean(lambda rows: 1.0 * (rows["label"] == predicted), weights)
    before, after = (read_json(each / "gen0/result.json")["questions"][0] for each in (first_run, run))
    assert after["heads"][0]["scores"]["validation"]["accuracy"] == pytest.approx(expected, abs=0.01)
    assert np.ptp(after["intervals"]["validation"]) > np.ptp(before["intervals"]["validation"])


def test_the_reports_confusion_matrix_and_calibration_agree_with_its_scores(checked):
    run, _ = checked
    scores = read_json(run / "gen0/result.json")["questions"][0]["heads"][0]["scores"]["validation"]
    matrix = np.array(
        [list(row.values())[1:] for row in read_csv(run / "report_files/checked_label_confusion.csv")], int
    )
    assert matrix.sum() == len(ROWS) and matrix.trace() / len(ROWS) == pytest.approx(scores["accuracy"])
    assert f"Reliability diagram: ECE {100 * scores['ece']:.1f}%" in (run / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("from_card", [True, False])
def test_the_methods_paragraph_names_the_second_look(first_run, checked, from_card):
    def paragraph(run):
        return methods_paragraph(Fitted(run), None if from_card else run.with_suffix(".csv"), "")

    assert "120 were drawn with known probabilities" in paragraph(checked[0])
    assert "second look" not in paragraph(first_run)


def test_two_second_looks_join_their_probabilities(checked, tmp_path):
    sheets = api.review(checked[0], next=0, check=50)
    sheets["check"]["label"] = "none"
    earlier, now = (sheets["labelled"][f"{kind}_probability: label"].astype(float) for kind in ("check", "draw"))
    table = pandas.concat(sheets.values()).drop(columns=[name for name in sheets["labelled"] if ": tone" in name])
    looks = [row.answer.look for row in StanceLayout().rows(api.Table.of(table), "train")]
    assert sum(bool(look.before) for look in looks) == 170
    assert [look.probability for look in looks] == pytest.approx(list(1 - (1 - earlier) * (1 - now)))


def test_a_checked_label_without_its_probability_is_refused(tmp_path):
    (tmp_path / "rows.csv").write_text("text,label,checked: label\na,favor,\nb,none,against\n")
    with pytest.raises(InputError, match=r"line 3.*no 'check_probability: label'"):
        StanceLayout().rows(tmp_path / "rows.csv", "train")


def test_rows_are_checked_as_often_as_their_probabilities_say():
    generator = np.random.default_rng(0)
    doubts = np.array([1.0, 0.9, *np.linspace(0, 0.3, 18)])
    chances = check_chances(doubts, np.ones(20, bool), 8)
    draws = [draw_checks(chances, generator) for _ in range(3000)]
    assert {len(drawn) for drawn in draws} == {8} and chances[0] == 1 and chances.min() >= 0.2
    assert np.bincount(np.concatenate(draws)) / 3000 == pytest.approx(chances, abs=0.03)
