"""Shares over all targets and by a coded variable, what the labels are worth, and the model's errors by group."""

import numpy as np
import pandas
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score

from allennlp_kd import api
from tests import world
from tests.world import FAST, sets

CODEBOOK = """questions:
  stance: {labels: [favor, against]}
  tone: {ordered: true, labels: [calm, angry]}
  values: {several: true, labels: [care, thrift]}
"""


def invented(count=2400):
    """A vague text has wrong words for both stance and tone, so the errors correlate. Right has more such texts."""
    generator = np.random.default_rng(0)
    rows = pandas.DataFrame({"party": generator.choice(["Left", "Right"], count)})
    rows["target"] = generator.choice(["trams", "tolls"], count, p=[0.75, 0.25])
    angry = generator.random(count) < 0.35
    against = generator.random(count) < expit(2 * angry + 2 * (rows["target"] == "tolls") - 1.5)
    rows["stance"], rows["tone"] = np.where(against, "against", "favor"), np.where(angry, "angry", "calm")
    rows["values"] = generator.choice(["care", "thrift", "care;thrift"], count)
    is_vague = generator.random(count) < np.where(rows["party"] == "Right", 0.35, 0.05)
    words = (rows["stance"] + " " + rows["tone"]).mask(is_vague, "against angry")
    return rows.assign(text=words + " number " + rows.index.astype(str))


TRUTH = invented()
CORPUS = TRUTH.drop(columns=["stance", "tone", "values"])
SAMPLE = TRUTH[:400]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worth")
    CORPUS.to_csv(folder / "corpus.csv", index=False)
    SAMPLE.to_csv(folder / "coded.csv", index=False)
    (folder / "codebook.yaml").write_text(CODEBOOK)
    flags = ["--codebook", folder / "codebook.yaml", *sets(members=["ngrams"], **FAST)]
    world.run("kd-fit", folder / "coded.csv", "-s", folder / "run", *flags)
    return folder


def against(folder, by=(), **options):
    table = api.shares(folder / "run", folder / "corpus.csv", by, **{"overall": True} | options)
    return table[table["label"] == "against"].reset_index(drop=True)


def share_against(rows, by):
    return rows["stance"].eq("against").groupby(by).mean()


def test_the_overall_share_spans_the_targets_and_stands_beside_that_of_the_labels_alone(folder):
    (found,) = against(folder).to_dict("records")
    assert "target" not in found and "bias" not in found and found["rows"] == len(CORPUS)
    assert found["low"] < TRUTH["stance"].eq("against").mean() < found["high"]
    alone = SAMPLE["stance"].eq("against").mean()
    assert found["labels_only"] == pytest.approx(alone)
    width_alone = found["labels_only_high"] - found["labels_only_low"]
    assert width_alone == pytest.approx(2 * 1.96 * np.sqrt(alone * (1 - alone) / 400), rel=0.03)
    assert found["worth"] == pytest.approx(400 * (width_alone / (found["high"] - found["low"])) ** 2, rel=0.03)
    assert found["worth"] > 600
    assert set(against(folder, "target")["target"]) == {"trams", "tolls"}


def test_a_model_that_knows_nothing_of_a_question_leaves_its_labels_worth_their_number(folder):
    table = api.shares(folder / "run", folder / "corpus.csv", overall=True)
    assert table.query("question == 'values'")["worth"].tolist() == pytest.approx([400, 400], rel=0.03)


def test_without_a_sample_the_overall_share_is_the_mean_of_the_targets(folder):
    options = {"model": folder / "run", "rows": CORPUS[400:]}
    by_target, overall = (api.shares(**options, overall=each).query("label == 'angry'") for each in (False, True))
    assert set(overall["method"]) == {"shifted"} and overall["labels_only"].isna().all()
    assert overall["share"].item() == pytest.approx(np.average(by_target["share"], weights=by_target["rows"]))


def test_a_share_by_a_coded_variable_holds_where_counting_is_far_off(folder):
    found = against(folder, "tone").set_index("tone")
    truth = share_against(TRUTH, TRUTH["tone"])[found.index]
    assert list(found.index) == ["calm", "angry"]
    assert ((found["low"] < truth) & (truth < found["high"])).all()
    assert found["counted"]["angry"] > found["high"]["angry"] and found["bias_low"]["angry"] > 0
    assert found["labels_only"].to_dict() == pytest.approx(share_against(SAMPLE, SAMPLE["tone"]).to_dict())
    assert (found["worth"] > SAMPLE["tone"].value_counts()[found.index]).all()

    (gap,) = against(folder, "tone", compare=("angry", "calm")).to_dict("records")
    assert gap["low"] < truth["angry"] - truth["calm"] < gap["high"]
    assert gap["labels_only"] == pytest.approx(found["labels_only"]["angry"] - found["labels_only"]["calm"])


def test_with_every_row_labelled_the_shares_by_coded_variables_are_the_cross_table(folder):
    found = against(folder, ["party", "tone", "values_care"], labelled=TRUTH, overall=False)
    by = TRUTH.assign(values_care=np.where(TRUTH["values"].str.contains("care"), "yes", "no"))
    names = ["party", "tone", "values_care", "target"]
    expected = share_against(by, [by[name] for name in names]).to_dict()
    assert found.set_index(names)["share"].to_dict() == pytest.approx(expected)


def test_labelling_the_rows_that_a_margin_needs_reaches_it_and_half_of_them_does_not(folder):
    def margin_with(more):
        found = against(folder, labelled=TRUTH[: 400 + more], margin=0.02)
        return (found["high"] - found["low"]).item() / 2, found["labels_needed"].item()

    _, needed = margin_with(0)
    (reached, still_needed), (halfway, _) = margin_with(needed), margin_with(needed // 2)
    assert reached <= 0.02 < halfway and still_needed == 0


def test_no_number_of_labels_is_promised_where_the_clusters_make_the_width(folder):
    authors = TRUTH["stance"] + (TRUTH.index % 15).astype(str)
    found = api.shares(folder / "run", CORPUS.assign(author=authors), overall=True, cluster_by="author", margin=0.03)
    assert found.query("question == 'stance'")["labels_needed"].isna().all()
    assert "No number of further labels" in found.attrs["worth"]


def test_each_group_gets_the_models_score_and_bias(folder):
    found = against(folder, "party").set_index("party")
    given = api.load(folder / "run").predict(CORPUS)["stance_label"]
    for party, rows in TRUTH.groupby("party"):
        said, true = given[rows.index] == "against", rows["stance"] == "against"
        figures = {"accuracy": (said == true).mean(), "f1": f1_score(true, said), "bias": said.mean() - true.mean()}
        for name, figure in figures.items():
            assert found.loc[party, f"{name}_low"] < figure < found.loc[party, f"{name}_high"]
    assert found["accuracy_high"]["Right"] < found["accuracy_low"]["Left"]
    assert found["bias_low"]["Left"] < 0.03 < found["bias_low"]["Right"]


def test_the_command_says_what_the_model_added_and_what_the_margin_needs(folder, tmp_path, capsys):
    command = ["kd-shares", folder / "run", folder / "corpus.csv", "--output", tmp_path / "shares.csv", "--overall"]
    world.run(*command, "--by", "party", "--margin", "0.04")
    table = pandas.read_csv(tmp_path / "shares.csv")
    size = int(np.ceil((table["labels_needed"] * len(CORPUS) / table["rows"]).max()))
    printed = capsys.readouterr().out
    assert f"kd-sample --size {size})" in printed
    biased = table[(table["bias_low"] > 0) | (table["bias_high"] < 0)]
    assert 0 < len(biased) < len(table) and f"biased for {len(biased)} of {len(table)} shares" in printed
    for _, row in table.iterrows():
        cell = f"{row['bias']:.2f} [{row['bias_low']:.2f}, {row['bias_high']:.2f}]"
        assert (cell in printed) == (row.name in biased.index)
    assert "The model helped: with it, the 400 labels" in printed
    assert "For 3 points, write 0.03" in world.failure(*command, "--margin", "3")
    assert "as in --by values_care" in world.failure(*command, "--by", "values")


def test_a_coefficient_has_the_interval_of_the_labels_alone(folder):
    found = api.regress(folder / "run", CORPUS, "against ~ 1", "linear")
    outcome = SAMPLE["stance"].eq("against")
    expected = outcome.mean() + 1.966 * outcome.sem() * np.array([-1, 1])
    assert [found["labels_only_low"][0], found["labels_only_high"][0]] == pytest.approx(expected, abs=1e-3)
    assert found.attrs["worth"].startswith("The model helped")
