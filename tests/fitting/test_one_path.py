"""What works for one question works for each of several."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
import transformers
from allennlp.data import Vocabulary
from allennlp.models import Model
from sklearn.metrics import accuracy_score, f1_score

from allennlp_kd import api
from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.fitting import recipes
from allennlp_kd.fitting.components.student import DistillationByHead
from allennlp_kd.fitting.fit import CONFIG
from allennlp_kd.fitting.reading import read_data
from allennlp_kd.fitting.unlabelled import read_pool
from allennlp_kd.plugin.configs.request import request_for
from allennlp_kd.readers.stance import StanceReader
from allennlp_kd.store.runs import Run
from tests import world
from tests.fitting.test_several_questions import CORPUS, NEW, STEPS, invented
from tests.world import FAST, sets, write_csv

QUESTIONS = {
    "topic": {"labels": ["Health", "Tax"]},
    "heat": {"ordered": True, "labels": list(STEPS)},
    "values": {"several": True, "labels": ["care", "loyalty"]},
}
SHEET = [row | {"heat": ""} if number % 3 == 0 else row for number, row in enumerate(CORPUS[:60])]
TEXTS = [row["text"] for row in NEW]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(*flags, questions=QUESTIONS, sheet=SHEET, **settings):
    name = "_".join(["run", *map(str, range(len(list(Path().glob("run*")))))])
    Path("codebook.yaml").write_text(json.dumps({"questions": questions}))
    write_csv(Path("sheet.csv"), [{key: row[key] for key in ("text", *questions)} for row in sheet])
    world.run("kd-fit", "sheet.csv", "--codebook", "codebook.yaml", *flags, *sets(**FAST | settings), "-s", name)
    return Path(name)


def probabilities_of(model, question=""):
    table = api.load(model).predict(pandas.DataFrame({"text": TEXTS}))
    return table.filter(regex=f"^{question}.?probability_").to_numpy(float)


def tuned(entailer):
    return {"type": "entailment", "encoder": entailer, "epochs": 1}


def test_fine_tuned_members_give_a_question_the_same_logits_alone_and_beside_others(encoder, entailer):
    members = [tuned(entailer), {"type": "pooled_pair", "encoder": encoder, "epochs": 2, "learning_rate": 0.01}]
    rows = [api.Row(text) for text in TEXTS]

    def by_member(run):
        return np.array([member.logits(rows) for member in api.load(run).model.student.members])

    whole = fit("--generations", 0, members=members)
    beside = by_member(whole)
    for name, columns in {"heat": slice(2, 5), "values": slice(5, 9)}.items():
        alone = fit("--generations", 0, questions={name: QUESTIONS[name]}, members=members)
        assert np.ptp(beside[1, :, columns], axis=0).min() > 0.01, "It must tell rows apart."
        assert by_member(alone) == pytest.approx(beside[:, :, columns], abs=1e-5)
        assert probabilities_of(alone) == pytest.approx(probabilities_of(whole, name), abs=1e-4)

    world.run("kd-export", whole, "onnx", "--format", "onnx", "--precision", "fp32")
    assert probabilities_of("onnx") == pytest.approx(probabilities_of(whole), abs=1e-3)
    assert not list(whole.glob("gen0/members/**/*.th"))


def test_copies_of_a_fine_tuned_member_share_their_frozen_weights_and_no_others(entailer):
    run = fit("--generations", 0, members=["ngrams", tuned(entailer) | {"questions": ["topic", "heat"]}])
    first, second = api.load(run).model.student.members[1].copies
    pairs = list(zip(first.parameters(), second.parameters(), strict=True))
    assert all((ours is theirs) != ours.requires_grad for ours, theirs in pairs)
    assert {ours.requires_grad for ours, _ in pairs} == {True, False}
    assert [len(head.members) for head in Run(run / "gen0").result().heads] == [2, 2, 1, 1]


@pytest.mark.usefixtures("small_recipes")
def test_the_best_effort_fine_tunes_for_each_question_with_one_answer():
    heads = Run(fit("--generations", 0, "--effort", "best", sheet=SHEET[:30]) / "gen0").result().heads
    is_tuned = [any(member.name.startswith("entailment") for member in head.members) for head in heads]
    assert is_tuned == [True, True, False, False]


def test_a_member_that_names_no_question_answers_none():
    with pytest.raises(SystemExit, match="No member answers the question 'topic'"):
        fit("--dry-run", members=[{"type": "ngrams", "questions": []}])


def test_a_question_without_labels_is_left_to_the_members_that_read_its_definitions(encoder, entailer):
    sheet = [row | {"heat": ""} for row in SHEET]
    embeddings = {"type": "embeddings", "encoder": encoder}
    runs = [fit("--generations", 0, sheet=sheet, members=[embeddings, *more]) for more in ([], [tuned(entailer)])]
    assert probabilities_of(runs[1], "heat") == pytest.approx(probabilities_of(runs[0], "heat"))


def test_a_columns_member_learns_each_question_from_its_own_labels():
    sheet = [row | {"text": f"text {number}", "old": row["topic"][0] + row["heat"]} for number, row in enumerate(SHEET)]
    Path("codebook.yaml").write_text(json.dumps({"questions": {name: QUESTIONS[name] for name in ("topic", "heat")}}))
    members = [{"type": "columns", "columns": "old"}]
    flags = ["--codebook", "codebook.yaml", "--generations", 0, *sets(members=members), "-s", "run"]
    world.run("kd-fit", write_csv(Path("sheet.csv"), sheet), *flags)
    (prediction,) = api.load("run").predict([{"text": "A new text", "old": "Thigh"}])
    assert (prediction["topic_label"], prediction["heat_label"]) == ("Tax", "high")


def noisy(rows):
    """Every third row has the answers of the row before it."""
    return [rows[n - 1] | {"text": row["text"]} if n % 3 == 0 else row for n, row in enumerate(rows)]


def test_scored_labels_and_other_tests_hold_for_each_question():
    other = noisy(invented(90, 5))
    columns = ["text", *QUESTIONS]
    write_csv(Path("other.csv"), [{name: row[name] for name in columns} for row in other])
    settings = {"members": ["ngrams"], "scored_labels": ["heat: High", "low"], "other_tests": {"News": "other.csv"}}
    run = fit("--generations", 0, "--test", "other.csv", **settings)

    table = api.load(run).predict(pandas.DataFrame(other)[columns])
    ticks = [table[name].str.get_dummies(";")[["care", "loyalty"]] for name in ("values", "values_label")]
    expected = [
        f1_score(table["topic"], table["topic_label"], average="macro"),
        f1_score(table["heat"], table["heat_label"], labels=["high", "low"], average="macro"),
        f1_score(*ticks, average="macro"),
    ]
    accuracies = [accuracy_score(table[name], table[f"{name}_label"]) for name in ("topic", "heat")]
    accuracies.append((ticks[0] == ticks[1]).to_numpy().mean())
    result = Run(run / "gen0").result()
    assert [question.scores["test"] for question in result.questions] == pytest.approx(expected)
    for scores in (result.test, result.further["News"]):
        assert (scores["f_micro"], scores["accuracy"]) == pytest.approx((np.mean(expected), np.mean(accuracies)))
    low, high = result.interval
    assert low < result.validation["f_micro"] <= high


def test_a_model_that_had_no_labels_scores_the_mean_of_its_questions_on_test_rows(entailer):
    questions = {name: QUESTIONS[name] for name in ("topic", "heat")}
    Path("codebook.yaml").write_text(json.dumps({"questions": questions}))
    test = write_csv(Path("test.csv"), [{name: row[name] for name in ("text", *questions)} for row in NEW])
    unlabelled = write_csv(Path("rows.csv"), [{"text": row["text"]} for row in SHEET])
    flags = ["--test", test, "--codebook", "codebook.yaml", "--generations", 0, "-s", "run"]
    world.run("kd-fit", "--unlabelled", unlabelled, *flags, *sets(members=[tuned(entailer)], **FAST))
    table = api.load("run").predict(pandas.read_csv(test))
    expected = np.mean([f1_score(table[name], table[f"{name}_label"], average="macro") for name in questions])
    assert Run(Path("run/gen0")).result().test["f_micro"] == pytest.approx(expected) and expected > 0


@pytest.mark.usefixtures("small_recipes")
def test_without_labels_no_random_head_answers_a_codebooks_own_labels():
    Path("codebook.yaml").write_text(json.dumps({"questions": {"tone": {"labels": ["kind", "unkind"]}}}))
    unlabelled = write_csv(Path("rows.csv"), [{"text": row["text"]} for row in SHEET])
    flags = ["--unlabelled", unlabelled, "--codebook", "codebook.yaml", "--generations", 0, "--effort", "quick"]
    for seed in (1, 2):
        world.run("kd-fit", *flags, *sets(hypothesis="It is kind.", **FAST | {"seed": seed}), "-s", f"run{seed}")
    assert probabilities_of("run1") == pytest.approx(probabilities_of("run2"))


@pytest.mark.parametrize("name", ["care", "topic:low"])
def test_scored_labels_must_be_labels_of_a_question_with_one_answer(name):
    with pytest.raises(SystemExit, match=f"scored_labels has '{name}'"):
        fit("--dry-run", members=["ngrams"], scored_labels=[name])


def test_balance_weighs_each_heads_labels_by_their_own_counts():
    codebook = read_codebook({"questions": {"a": {"labels": ["x", "y"]}, "b": {"labels": ["u", "v"]}}})
    reader = StanceReader(labels=codebook.outputs, reading={"codebook": codebook.dumps()}, token_indexers={})
    cells = [("x", "u"), ("x", "v"), ("x", ""), ("y", "v")]
    rows = [reader.layout.row({"text": "A text", "a": a, "b": b}, "a row") for a, b in cells]
    vocab = Vocabulary(tokens_to_add={"labels": codebook.outputs})
    model = DistillationByHead(vocab, Model(vocab), codebook=codebook.dumps(), balance=True)
    model.prepare(reader.instances(rows))
    assert model.class_weights.tolist() == pytest.approx([4 / 6, 4 / 2, 3 / 2, 3 / 4])


def test_each_question_gets_a_hugging_face_folder_that_gives_the_archives_probabilities(entailer):
    questions = {"../topic": QUESTIONS["topic"], "values": QUESTIONS["values"]}
    sheet = [row | {"../topic": row["topic"]} for row in SHEET]
    write_csv(Path("corpus.csv"), [{"text": row["text"]} for row in CORPUS[60:260]])
    settings = {"members": ["ngrams"], "encoder": entailer, "keep": "student", "balance": True, "precision": "fp32"}
    settings |= {"epochs": 2, "learning_rate": 0.01}
    run = fit("--unlabelled", "corpus.csv", questions=questions, sheet=sheet, **settings)
    world.run("kd-export", run, "folder")
    assert sorted(path.name for path in Path("folder").iterdir()) == ["1_topic", "2_values"]
    predictions = api.load(run).predict(TEXTS[:8])
    for folder, name in zip(sorted(Path("folder").iterdir()), questions, strict=True):
        classify = transformers.pipeline("text-classification", str(folder), top_k=None, device=torch.device("cpu"))
        for scores, prediction in zip(classify(TEXTS[:8]), predictions, strict=True):
            given = {each["label"]: each["score"] for each in scores}
            assert given == pytest.approx(prediction[f"{name}_probabilities"], abs=1e-4)
    assert "reaches its threshold: `care`" in Path("folder/2_values/README.md").read_text(encoding="utf-8")


def settled(labels, codebook=None, text="This is a text about the {}", **settings):
    """Returns the settings that a fit would have, with a student."""
    rows = [{"text": text.format(n), "label": labels[n % len(labels)], "tone": "calm"} for n in range(200)]
    write_csv(Path("rows.csv"), [row | {"label": "", "tone": ""} if n >= 60 else row for n, row in enumerate(rows)])
    if codebook:
        Path("codebook.yaml").write_text(json.dumps({"questions": codebook}))
    given = {"train": "rows.csv", "max_length": 32} | ({"codebook": "codebook.yaml"} if codebook else {}) | settings
    request, data = read_data(request_for(CONFIG, given))
    pool, data = read_pool(request.config, data)
    return recipes.settled(request, data, pool).settings


@pytest.fixture
def _without_the_hub(encoder, entailer, monkeypatch):
    configs = {"cross-encoder/nli-deberta-v3-xsmall": entailer}
    load_config = recipes.pretrained.load_config
    monkeypatch.setattr(recipes.pretrained, "load_config", lambda name: load_config(configs.get(name, encoder)))
    monkeypatch.setattr(recipes, "megabytes_to_download", lambda encoders: 0)


TONE = {"tone": {"labels": ["calm", "angry"]}}


@pytest.mark.usefixtures("_without_the_hub")
@pytest.mark.parametrize(
    ("labels", "codebook", "settings", "student"),
    [
        (["pro", "con"], None, {}, "entailment_pair"),
        (["health", "tax", "arms"], None, {}, "pooled_pair"),
        (["a", "b"], None, {"hypothesis": "It is kind."}, "entailment_pair"),
        (["a", "b"], {"label": {"labels": {"a": "It is kind.", "b": "It is not."}}}, {}, "entailment_pair"),
        (["a", "b"], {"label": {"labels": {"a": "It is kind.", "b": "It is not."}}} | TONE, {}, "pooled_pair"),
    ],
)
def test_the_student_is_an_entailment_model_only_where_it_has_a_sentence_to_test(labels, codebook, settings, student):
    chosen = settled(labels, codebook, **settings)
    assert (chosen.student, "e5" in chosen.encoder) == (student, student == "pooled_pair")


@pytest.mark.usefixtures("_without_the_hub")
def test_in_another_language_a_question_with_one_answer_is_fine_tuned_for_beside_others():
    codebook = {"label": {"labels": ["favor", "against"]}, "tone": {"several": True, "labels": ["calm", "angry"]}}
    members = settled(["favor", "against"], codebook, text="Это длинный текст на русском языке {}").members
    asked = {member["type"]: member["questions"] for member in members if "questions" in member}
    assert asked == {"entailment": ["label"], "zero_shot": ["tone"]}
