"""A run of three questions has the whole report for each: one plain, one ordered, and one with several labels."""

import random
import re
import tarfile

import krippendorff
import numpy as np
import pandas
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import confusion_matrix, f1_score

from allennlp_kd import api
from allennlp_kd.store.runs import Run
from tests import world
from tests.fitting.test_several_questions import CODEBOOK, invented
from tests.world import FAST, ROOT, read_csv, read_json, sets, write_csv

LABELS = {"topic": ["Health", "Tax"], "heat": ["low", "mid", "high"], "values": ["care", "loyalty"]}
SECTIONS = ["Expected scores", "The language model", "The committee", "Scores in detail", "Calibration", "Mistakes"]
TABLES = ["headline", "members", "coders", "confusion", "mistakes", "language_model", "language_model_bias"]


def with_noise(rows, share, seed):
    generator = random.Random(seed)
    return [
        row | {name: generator.choice(labels) for name, labels in LABELS.items() if generator.random() < share}
        for row in rows
    ]


def answers(rows, suffix):
    return [{f"{name}_{suffix}": row[name] for name in LABELS} for row in rows]


ANNA = with_noise(invented(90, 0), 0.1, seed=1)
BEN = with_noise(ANNA[:40], 0.2, seed=2)
TEST = with_noise(invented(50, 1), 0.2, seed=3)
TEST_ANSWERS = with_noise(TEST, 0.3, seed=4)


@pytest.fixture(scope="module")
def run(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("report")
    (folder / "codebook.yaml").write_text(CODEBOOK)
    columns = [answers(ANNA, "anna"), answers(BEN, "ben"), answers(with_noise(ANNA, 0.3, seed=5), "llm")]
    sheet = pandas.concat(map(pandas.DataFrame, columns), axis=1)
    sheet.assign(text=[row["text"] for row in ANNA], sample_probability=0.25).to_csv(folder / "sheet.csv", index=False)
    test = [row | llm for row, llm in zip(TEST, answers(TEST_ANSWERS, "llm"), strict=True)]
    corpus = [{"text": row["text"]} for row in invented(200, 2)]
    world.run(
        *("kd-fit", folder / "sheet.csv", "--codebook", folder / "codebook.yaml", "-s", folder / "run"),
        *("--unlabelled", write_csv(folder / "corpus.csv", corpus), "--test", write_csv(folder / "test.csv", test)),
        *sets(members=["ngrams"], coders=["anna", "ben"], keep="student", encoder=encoder, **FAST),
        *sets(learning_rate=0.005, epochs=5, freeze_embeddings=False),
    )
    return folder / "run"


def page_of(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def in_chapter(page, question, tag):
    return [each for each in page.find_all(tag) if (h2 := each.find_previous("h2")) and h2.text.endswith(question)]


def table(run, question, name):
    (path,) = (run / "report_files").glob(f"*_{question}_{name}.csv")
    return read_csv(path)


def mean_f1(question, predicted):
    gold, predicted = (
        pandas.Series(each).str.get_dummies(";") for each in ([row[question] for row in TEST], predicted)
    )
    gold, predicted = (each.reindex(columns=LABELS[question], fill_value=0) for each in (gold, predicted))
    return 100 * f1_score(gold, predicted, average="macro")


def predicted_by(run, question):
    labels = [row[f"{question}_label"] for row in api.load(run).predict([row["text"] for row in TEST])]
    return [label if isinstance(label, str) else ";".join(label) for label in labels]


@pytest.mark.parametrize("question", LABELS)
def test_each_question_has_every_section(run, question):
    page = page_of(run / "report.html")
    assert [heading.text for heading in in_chapter(page, question, "h3")] == SECTIONS
    figures = " ".join(image["alt"] for image in in_chapter(page, question, "img"))
    assert all(title in figures for title in ("Score against speed", "Reliability diagram", "least confident"))
    assert all(table(run, question, name) for name in TABLES)
    (verdict,) = (each.text for each in page.select(".finding") if each.text.startswith(f"{question}: "))
    assert all(words in verdict for words in ("95% interval", "Two coders agree", "n-gram baseline", "language model"))
    assert ("weighted kappa" in verdict) == (question == "heat")


@pytest.mark.parametrize("question", LABELS)
def test_each_questions_scores_are_those_of_its_own_answers(run, question):
    (kept,) = (
        row for row in table(run, question, "headline") if "kept" in row["model"] and row["basis"] == "test rows"
    )
    low, high = map(float, kept["95% interval"].split(" to "))
    assert low < float(kept["f_micro"]) == pytest.approx(mean_f1(question, predicted_by(run, question)), abs=0.051)
    assert float(kept["f_micro"]) < high
    alone = next(row for row in table(run, question, "language_model") if "test" in row["basis"])
    assert float(alone["f_micro"]) == pytest.approx(
        mean_f1(question, [row[question] for row in TEST_ANSWERS]), abs=0.051
    )


@pytest.mark.parametrize("question", LABELS)
def test_the_tables_give_one_interval_and_one_accuracy_for_the_same_answers(run, question):
    *_, in_headline = table(run, question, "headline")
    *_, beside_language_model = table(run, question, "language_model")
    assert in_headline["95% interval"] == beside_language_model["95% interval"]
    assert table(run, question, "scores_test")[-1]["accuracy"] == beside_language_model["accuracy"]


def test_the_confusion_matrices_count_the_kept_models_answers(run):
    def counts(question):
        return [[int(cell) for cell in list(row.values())[1:]] for row in table(run, question, "confusion")]

    expected = confusion_matrix([row["heat"] for row in TEST], predicted_by(run, "heat"), labels=LABELS["heat"])
    assert counts("heat") == expected.tolist()
    values = predicted_by(run, "values")
    expected = [
        confusion_matrix([label in row["values"] for row in TEST], [label in given for given in values])
        for label in LABELS["values"]
    ]
    assert counts("values")[:4] == np.vstack(expected).tolist()


def test_the_methods_paragraph_has_the_sample_and_each_questions_coders_and_scores(run):
    paragraph = page_of(run / "report.html").find("h3", string="For your methods section").find_next("li").text
    assert "90 labelled texts. They were drawn at random from the corpus, each with a probability of 0.25." in paragraph
    for question, level, kind in [("topic", "nominal", ""), ("heat", "ordinal", "ordinal ")]:
        votes = [[LABELS[question].index(row[question]) for row in coder[:40]] for coder in (ANNA, BEN)]
        alpha = krippendorff.alpha(votes, level_of_measurement=level)
        assert f"labelled 40 of them for {question} (Krippendorff's {kind}alpha = {alpha:.2f})" in paragraph
    low, high = sorted(
        krippendorff.alpha([[int(label in row["values"]) for row in coder[:40]] for coder in (ANNA, BEN)])
        for label in LABELS["values"]
    )
    assert f"for values (Krippendorff's alpha = {low:.2f} to {high:.2f}, label by label)" in paragraph
    for question in Run(run / "gen0").result().questions:
        assert re.search(rf"{100 * question.scores['validation']:.1f}% \(95% [^)]*\) on {question.name}", paragraph)
    assert "answers of a language model" in paragraph


def test_a_released_run_of_three_questions_is_reported_with_the_values_that_it_stored(tmp_path):
    with tarfile.open(ROOT / "fixtures/released/5dc6fb7/several.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    run = tmp_path / "several"
    world.run("kd-report", run)
    page = page_of(run / "report.html")
    kept = read_json(run / f"gen{read_json(run / 'summary.json')['best_generation']}/result.json")
    for question in kept["questions"]:
        name, heads = question["name"], question["heads"]
        (row,) = (row for row in table(run, name, "headline") if "kept" in row["model"] and row["basis"] == "test rows")
        assert float(row["f_micro"]) == pytest.approx(100 * question["scores"]["test"], abs=0.051)
        counts = pandas.DataFrame(table(run, name, "confusion")).iloc[:, 1:].astype(int).to_numpy()
        accuracies = [np.trace(own) / own.sum() for own in np.split(counts, len(heads))]
        assert accuracies == pytest.approx([head["scores"]["test"]["accuracy"] for head in heads])
    members = read_json(run / "gen0/result.json")["members"]
    weights = [float(row["weight"]) for row in table(run, "all_questions", "members")]
    assert weights == pytest.approx([100 * member["weight"] for member in members], abs=0.51)
    (diagram,) = (image["alt"] for image in in_chapter(page, "topic", "img") if "ECE" in image["alt"])
    assert f"ECE {100 * kept['questions'][0]['heads'][0]['scores']['test']['ece']:.1f}%" in diagram
