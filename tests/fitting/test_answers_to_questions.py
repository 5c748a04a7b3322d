"""From `kd-ask` to findings, for a codebook of three questions."""

import json
import random
from pathlib import Path

import numpy as np
import pandas
import pytest
from sklearn.metrics import f1_score

from allennlp_kd import api
from allennlp_kd.store.runs import Run
from tests import world
from tests.llm.mock import serving, text_of
from tests.world import FAST, read_csv, sets, write_csv

CODEBOOK = """\
questions:
  topic:
    labels: [Health, Tax]
  heat:
    ordered: true
    labels: [low, mid, high]
  values:
    several: true
    labels: [care, loyalty]
"""
WORDS = [word for word in world.vocabulary() if word.isalpha() and len(word) > 3]
ANSWERS = {
    "topic": ["Health", "Tax"],
    "heat": ["low", "mid", "high"],
    "values": ["none", "care", "loyalty", "care;loyalty"],
}
LABELLED = 30
COLUMNS = [f"{question}_llm" for question in ANSWERS]


def invented(count, seed):
    """Any of six words gives an answer away, so that a few labels show only some of them often enough."""
    generator = random.Random(seed)
    words = iter(WORDS)
    cues = {answer: [next(words) for _ in range(6)] for answers in ANSWERS.values() for answer in answers}
    rows = [{question: generator.choice(answers) for question, answers in ANSWERS.items()} for _ in range(count)]
    return [{"text": " and ".join(generator.choice(cues[answer]) for answer in row.values())} | row for row in rows]


ROWS = list({row["text"]: row for row in invented(460, 0)}.values())
CORPUS, NEW = ROWS[:340], ROWS[340:]
BY_TEXT = {row["text"]: row for row in ROWS}


def respond(request):
    """One answer in ten is given at random."""
    prompt = request["messages"][0]["content"]
    question = next(name for name, answers in ANSWERS.items() if f'"{answers[1]}"' in prompt)
    generator = random.Random(question + text_of(request))
    answer = generator.choice(ANSWERS[question]) if generator.random() < 0.1 else BY_TEXT[text_of(request)][question]
    if question == "values":
        return json.dumps({label: label in answer for label in ("care", "loyalty")})
    return json.dumps({"label": answer})


def scores(model, rows):
    """Returns each question's macro F1 on the new rows."""
    Path("predicted.csv").unlink(missing_ok=True)
    world.run("kd-predict", model, write_csv(Path("new.csv"), rows), "--output", "predicted.csv")
    predicted = pandas.read_csv("predicted.csv", keep_default_na=False)
    gold = pandas.DataFrame(NEW)

    def ticks(column):
        return [[label in cell for label in ("care", "loyalty")] for cell in column]

    single = [f1_score(gold[name], predicted[f"{name}_label"], average="macro") for name in ("topic", "heat")]
    return np.array([*single, f1_score(ticks(gold["values"]), ticks(predicted["values_label"]), average="macro")])


def texts(rows):
    return [{"text": row["text"]} for row in rows]


def fit(folder, table, name, *flags, **settings):
    given = sets(members=["ngrams"], linear_baseline=False, **settings, **FAST)
    world.run("kd-fit", table, "--codebook", folder / "codebook.yaml", "-s", name, *given, *flags)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("asked")
    (folder / "codebook.yaml").write_text(CODEBOOK)
    sheet = [row if number < LABELLED else row | dict.fromkeys(ANSWERS, "") for number, row in enumerate(CORPUS)]
    with serving(respond) as server:
        world.run(
            *("kd-ask", write_csv(folder / "sheet.csv", sheet), "--codebook", folder / "codebook.yaml"),
            *("--url", server.url, "--model", "mock", "--output", folder / "answers.csv"),
        )
    student = {"encoder": encoder, "learning_rate": 0.005, "epochs": 8, "freeze_embeddings": False, "keep": "student"}
    fit(folder, folder / "answers.csv", folder / "run", **student)
    return folder


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_question_gains_from_the_answers_on_rows_that_have_none(folder):
    fit(folder, folder / "sheet.csv", "plain", "--generations", 0)
    without = scores("plain", texts(NEW))
    assert np.all(scores(folder / "run", texts(NEW)) > without + 0.1)


def test_a_question_without_an_answer_gets_the_probabilities_of_the_committee_alone(folder):
    rows = [{"text": row["text"], "heat_llm": row["heat"], "values_llm": "NA"} for row in NEW]
    tables = []
    for model in (Run(folder / "run").committee.directory, folder / "run/without_llm"):
        world.run("kd-predict", model, write_csv(Path("new.csv"), rows), "--output", f"{model.name}.csv")
        tables.append(pandas.read_csv(f"{model.name}.csv"))
    with_answers, without = (table.filter(regex="^(topic|values)_probability_").to_numpy() for table in tables)
    assert with_answers.shape[1] == 4 and with_answers == pytest.approx(without, abs=1e-4)
    assert np.mean(tables[0]["heat_label"] == tables[0]["heat_llm"]) > 0.95


def test_each_head_scores_the_answers_as_a_member(folder):
    rows = pandas.read_csv(folder / "answers.csv", keep_default_na=False)[:LABELLED]
    expected = [np.mean(rows[name] == rows[f"{name}_llm"]) for name in ("topic", "heat")]
    for label in ("care", "loyalty"):
        expected.append(np.mean(rows["values"].str.contains(label) == rows["values_llm"].str.contains(label)))
    members = [head.members[-1] for head in Run(folder / "run").committee.result().heads]
    assert [member.validation["accuracy"] for member in members] == pytest.approx(expected)
    assert all(member.name == "llm" and member.weight > 0 for member in members)


def test_shares_use_the_answers_only_if_every_question_has_them(folder, caplog):
    def width(rows):
        table = api.shares(folder / "run", rows)
        return np.mean(table["high"] - table["low"])

    corpus = [{name: row[name] for name in ("text", *COLUMNS)} for row in read_csv(folder / "answers.csv")]
    without = width(texts(corpus))
    assert width(corpus) < 0.8 * without
    with caplog.at_level("INFO", "allennlp_kd"):
        assert width([row | {"values_llm": ""} for row in corpus]) == pytest.approx(without)
    assert "0% of the corpus's rows have an answer in values_llm" in caplog.text


def test_the_answers_narrow_a_coefficient_of_the_ordered_question(folder):
    rows = [row | {"party": "AB"[number % 2]} for number, row in enumerate(read_csv(folder / "answers.csv"))]
    corpora = ([{name: row[name] for name in ("text", "party", *columns)} for row in rows] for columns in (COLUMNS, ()))
    with_answers, without = (api.regress(folder / "run", corpus, "heat ~ party")["std_error"] for corpus in corpora)
    assert np.all(with_answers < 0.9 * without)


def test_a_question_that_nobody_labelled_takes_the_answers_at_their_word(folder):
    rows = [row | {"heat": ""} for row in read_csv(folder / "answers.csv")[:60]]
    fit(folder, write_csv(Path("rows.csv"), rows), "run", "--generations", 0)
    assert (
        scores(Run(Path("run")).committee.directory, [{"text": row["text"], "heat_llm": row["heat"]} for row in NEW])[1]
        == 1
    )


@pytest.mark.parametrize(
    ("changed", "flags", "expected"),
    [
        ({"gpt": "Tax"}, sets(llm_columns=["gpt"]), "does not say which question"),
        ({"heat_llm": ""}, sets(llm_columns=COLUMNS), "Only 0 labelled rows"),
        (dict.fromkeys(ANSWERS, ""), sets(llm_columns=COLUMNS[:2]), "answers for the question 'values'"),
    ],
)
def test_answers_that_cannot_serve_a_question_are_refused(folder, changed, flags, expected):
    table = write_csv(Path("rows.csv"), [row | changed for row in read_csv(folder / "answers.csv")])
    assert expected in world.failure("kd-fit", table, "--codebook", folder / "codebook.yaml", "--dry-run", *flags)
