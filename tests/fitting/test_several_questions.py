import json
import random
import re
import shlex
from pathlib import Path

import krippendorff
import numpy as np
import onnxruntime
import openpyxl
import pandas
import pytest
import torch
from allennlp.data import Vocabulary
from allennlp.models import Model
from fastapi.testclient import TestClient
from scipy.special import expit, logit, softmax
from sklearn.metrics import f1_score
from tokenizers import Tokenizer

from allennlp_kd import api
from allennlp_kd.committee.zero_shot import ZeroShot
from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.fitting.components.student import DistillationByHead
from allennlp_kd.fitting.heads import summarise
from allennlp_kd.fitting.keeping import choose
from allennlp_kd.predict.server import application
from allennlp_kd.readers.pair_reader import Source
from allennlp_kd.store.runs import Run
from tests import world
from tests.world import FAST, read_csv, sets, write_csv, write_lines

WORDS = [word for word in world.vocabulary() if word.isalpha() and len(word) > 3]
CUES = dict(zip(["Health", "Tax", "low", "mid", "high", "care", "loyalty", "purity"], WORDS, strict=False))
STEPS = {"low": 1, "mid": 2, "high": 3}
CODEBOOK = f"""\
questions:
  topic:
    labels: {{Health: {CUES["Health"]}, Tax: {CUES["Tax"]}}}
  heat:
    ordered: true
    labels: [low, mid, high]
  values:
    several: true
    labels: {{care: {CUES["care"]}, loyalty: {CUES["loyalty"]}, purity: {CUES["purity"]}}}
"""


def invented(count, seed):
    """Each label has a word that gives it away. No text has the label purity."""
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        row = {"topic": generator.choice(["Health", "Tax"]), "heat": generator.choice(["low", "mid", "high"])}
        values = [label for label in ("care", "loyalty") if generator.random() < 0.3]
        words = [CUES[label] for label in (*row.values(), *values)] + generator.sample(WORDS[8:], 3)
        generator.shuffle(words)
        rows.append({"text": " and the ".join(words), "party": generator.choice("AB")} | row)
        rows[-1]["values"] = ";".join(values) or "none"
    return rows


CORPUS = invented(500, 0)
NEW = invented(60, 1)


@pytest.fixture(scope="module")
def run(tmp_path_factory, encoder, entailer):
    """A third of the labelled rows are blank for heat."""
    folder = tmp_path_factory.mktemp("questions")
    (folder / "codebook.yaml").write_text(CODEBOOK)
    sheet = [row | {"heat": ""} if number % 3 == 0 else row for number, row in enumerate(CORPUS[:120])]
    corpus = [{"text": row["text"], "party": row["party"]} for row in CORPUS]
    members = ["ngrams", {"type": "embeddings", "encoder": encoder}]
    members.append({"type": "zero_shot", "encoder": entailer, "most_labels": 2})
    world.run(
        *("kd-fit", write_csv(folder / "sheet.csv", sheet), "--codebook", folder / "codebook.yaml"),
        *("--unlabelled", write_csv(folder / "corpus.csv", corpus), "--test", write_csv(folder / "new.csv", NEW)),
        *sets(members=members, encoder=encoder, learning_rate=0.005, epochs=8, freeze_embeddings=False, **FAST),
        *(*sets(keep="student"), "-s", folder / "run"),
    )
    return folder / "run"


def test_one_student_answers_every_question_and_its_scores_are_those_of_its_answers(run, tmp_path):
    world.run("kd-predict", run, run.parent / "new.csv", "--output", tmp_path / "out.csv")
    found = pandas.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert list(found.columns[5:9]) == ["topic_label", "topic_confidence"] + [
        f"topic_probability_{label}" for label in ("Health", "Tax")
    ]
    assert not api.load(run).card.targets, "The column topic holds answers, and must not be read as a target."
    topic, heat, values = Run(run / "gen1").result().questions
    assert topic.scores["test"] == pytest.approx(f1_score(found["topic"], found["topic_label"], average="macro"))
    gold, predicted = (found[name].str.get_dummies(";")[["care", "loyalty"]] for name in ("values", "values_label"))
    assert values.scores["test"] == pytest.approx(f1_score(gold, predicted, average="macro"))
    assert min(question.scores["test"] for question in (topic, heat, values)) > 0.85
    assert ((found["values_probability_care"] >= values.heads[0].threshold) == predicted["care"]).all()
    assert sum(heat.heads[0].training_rows.values()) == 80 and "mae" in heat.heads[0].scores["test"]
    assert "The score of 1 label(s) is unknown" in (run / "report.html").read_text(encoding="utf-8")


def test_the_exports_the_server_and_predict_give_the_archives_answers(run, tmp_path):
    world.run("kd-export", run, tmp_path / "onnx", "--format", "onnx", "--precision", "fp32", "--with-committee")
    rows = [{"text": row["text"]} for row in NEW[:5]]

    def probabilities(predictions):
        return [
            value
            for row in predictions
            for name in ("topic", "values")
            for value in row[f"{name}_probabilities"].values()
        ]

    expected = pytest.approx(probabilities(api.load(run).predict(rows)), abs=1e-3)
    with TestClient(application(api.load(tmp_path / "onnx"))) as client:
        assert probabilities(client.post("/predict", json={"rows": rows}).json()["predictions"]) == expected
    assert probabilities(world.predict(run, write_lines(tmp_path / "rows.jsonl", rows))) == expected
    tokenizer = Tokenizer.from_file(str(tmp_path / "onnx/tokenizer.json"))
    session = onnxruntime.InferenceSession(tmp_path / "onnx/model.onnx")
    pieces = np.array([tokenizer.encode(rows[0]["text"]).ids])
    given = {"input_ids": pieces, "attention_mask": np.ones_like(pieces), "token_type_ids": np.zeros_like(pieces)}
    of_graph, logits = session.run(None, {each.name: given[each.name] for each in session.get_inputs()})
    heads = api.load(run).card.heads
    by_head = zip(np.split(logits[0], [2, 5, 7, 9]), heads, strict=True)
    assert of_graph[0] == pytest.approx(np.hstack([softmax(own / head.temperature) for own, head in by_head]), abs=1e-5)
    committees = [api.load(path).predict(rows) for path in (run / "gen0", tmp_path / "onnx/committee")]
    assert probabilities(committees[0]) == pytest.approx(probabilities(committees[1]), abs=1e-3)
    card = api.load(tmp_path / "onnx/committee").card
    assert not (
        card.out_of_fold or card.confidences or any(head.random_rows or head.unanswered_keys for head in card.heads)
    )


def predicted_by(model, run, tmp_path, *flags):
    output = tmp_path / "predicted.csv"
    output.unlink(missing_ok=True)
    world.run("kd-predict", model, run.parent / "corpus.csv", "--output", output, "--precision", "fp32", *flags)
    return pandas.read_csv(output).filter(like="_probability_")


def test_priors_move_the_questions_that_they_name_by_bayes_rule(run, tmp_path, capsys):
    plain = predicted_by(run, run, tmp_path)
    moved = predicted_by(run, run, tmp_path, "--priors", "topic:Health=0.9,Tax=0.1,values:care=0.05")
    topic, _, care, *_ = api.load(run).card.heads
    for column, trained, given in [
        ("topic_probability_Health", topic.priors[0], 0.9),
        ("values_probability_care", care.priors[1], 0.05),
    ]:
        expected = expit(logit(plain[column]) + logit(given) - logit(trained))
        assert moved[column].tolist() == pytest.approx(expected.tolist(), abs=1e-3)
    assert moved.filter(regex="heat|loyalty").equals(plain.filter(regex="heat|loyalty"))

    mostly_tax = [row for number, row in enumerate(CORPUS) if row["topic"] == "Tax" or number % 10 == 0]
    file = write_csv(tmp_path / "tax.csv", [{"text": row["text"]} for row in mostly_tax])

    def estimated_by(model):
        world.run("kd-predict", model, file, "--output", tmp_path / "tax_out.csv", "--priors", "estimate")
        return float(re.search(r"Estimated topic priors: health ([\d.]+)%", capsys.readouterr().err)[1]) / 100

    true_share = np.mean([row["topic"] == "Health" for row in mostly_tax])
    assert estimated_by(run / "gen0") == pytest.approx(true_share, abs=0.02)
    # The student is less sure than it could be. Its estimate is the share at which EM comes to rest.
    unmoved = api.load(run).predict(pandas.read_csv(file))["topic_probability_Health"].to_numpy(float)
    share = topic.priors[0]
    for _ in range(1000):
        share = expit(logit(unmoved) + logit(share) - logit(topic.priors[0])).mean()
    assert estimated_by(run) == pytest.approx(share, abs=0.002)
    with pytest.raises(api.InputError, match="each of low, mid, high"):
        api.load(run).predict(["A text"], priors={"heat": {"low": 1}})


def test_a_cascade_passes_on_whole_rows_in_a_run_and_in_its_export(run, tmp_path):
    world.run("kd-export", run, tmp_path / "onnx", "--format", "onnx", "--precision", "fp32", "--with-committee")
    student, committee = (predicted_by(run / name, run, tmp_path) for name in ("gen1", "gen0"))
    for model in (run, tmp_path / "onnx"):
        cascade = predicted_by(model, run, tmp_path, "--cascade", "0.3")
        is_kept, is_passed = (np.isclose(cascade, each, atol=1e-3).all(axis=1) for each in (student, committee))
        assert (is_kept | is_passed).all() and 0.15 < 1 - is_kept.mean() < 0.45


def test_each_question_marks_its_own_rows_to_read(run, tmp_path):
    generator = random.Random(0)
    noisy = write_csv(
        tmp_path / "noisy.csv", [row | {"heat": generator.choice(list(STEPS))} for row in invented(200, 2)]
    )
    world.run("kd-calibrate", run, noisy, "--output", tmp_path / "new.tar.gz", "--accuracy", "0.8")
    predictions = pandas.DataFrame(api.load(tmp_path / "new.tar.gz").predict([row["text"] for row in NEW]))
    assert predictions["heat_abstain"].all() and predictions["topic_abstain"].mean() < 0.2


def test_a_small_student_answers_every_question_and_exports(run, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("allennlp_kd.fitting.small_student.FEWEST_ROWS", 100)
    monkeypatch.setattr("allennlp_kd.fitting.small_student.VISITS", 800)
    monkeypatch.setattr("allennlp_kd.fitting.small_student.LAYERS", 1)
    folder = run.parent
    world.run(
        *(
            "kd-fit",
            folder / "sheet.csv",
            "--codebook",
            folder / "codebook.yaml",
            "--unlabelled",
            folder / "corpus.csv",
        ),
        *sets(members=["ngrams"], encoder=encoder, small_encoder=encoder, **FAST),
        *sets(learning_rate=0.005, epochs=5, freeze_embeddings=False, keep="student"),
        *("-s", tmp_path / "run"),
    )
    world.run("kd-export", tmp_path / "run/gen2", tmp_path / "onnx", "--format", "onnx", "--precision", "fp32")
    predictions = pandas.DataFrame(api.load(tmp_path / "onnx").predict([row["text"] for row in NEW]))
    for question in ("topic", "heat"):
        assert np.mean(predictions[f"{question}_label"] == [row[question] for row in NEW]) > 0.8


def test_predict_gives_each_questions_shares(run, tmp_path):
    predicted_by(run, run, tmp_path, "--shares", tmp_path / "shares.csv")
    shares = {(row["question"], row["label"]): row for row in read_csv(tmp_path / "shares.csv")}
    for question, label in [("topic", "Tax"), ("heat", "low"), ("values", "care")]:
        low, high = (float(shares[question, label][end]) for end in ("low", "high"))
        assert low <= np.mean([label in row[question] for row in CORPUS]) <= high < low + 0.2


def test_evaluate_gives_the_runs_test_scores(run, tmp_path):
    world.run("evaluate", run, run.parent / "new.csv", "--output-file", tmp_path / "scores.json")
    scores = world.read_json(tmp_path / "scores.json")
    for question in Run(run / "gen1").result().questions:
        assert scores[f"f1_{question.name}"] == pytest.approx(question.scores["test"])


def test_every_question_has_an_interval_and_every_member_a_test_score(run):
    for generation in ("gen0", "gen1"):
        for question in Run(run / generation).result().questions:
            low, high = question.intervals["validation"]
            assert low <= question.scores["validation"] <= high
    ngrams = Run(run / "gen0").result().heads[0].members[0]
    assert ngrams.name == "ngrams" and ngrams.test["accuracy"] == 1


@pytest.mark.usefixtures("small_recipes")
def test_a_question_gets_the_same_probabilities_alone_and_beside_others(tmp_path):
    generator = random.Random(0)
    sheet = [row | {"heat": generator.choice(["", "low", *[row["heat"]] * 3])} for row in CORPUS[:90]]
    questions = {
        "heat": {"ordered": True, "labels": list(STEPS)},
        "values": {"several": True, "labels": ["care", "loyalty"]},
        "party": {"labels": list("ABCDEFG")},
    }

    def probabilities(*names):
        folder = tmp_path / "_".join(names)
        folder.mkdir()
        (folder / "codebook.yaml").write_text(json.dumps({"questions": {name: questions[name] for name in names}}))
        rows = [{name: row[name] for name in ("text", *names)} for row in sheet]
        flags = ["--codebook", folder / "codebook.yaml", "--generations", "0", *sets(**FAST), "-s", folder / "run"]
        world.run("kd-fit", write_csv(folder / "sheet.csv", rows), *flags)
        predictions = api.load(folder / "run").predict([row["text"] for row in NEW[:20]])
        keys = [key for key in predictions[0] if key.endswith("probabilities")]
        return [np.array([list(row[key].values()) for row in predictions]) for key in keys]

    for name, beside in zip(questions, probabilities(*questions), strict=True):
        assert probabilities(name)[0] == pytest.approx(beside, abs=1e-4), name


def test_a_fit_names_each_questions_agreement_and_contradictions(run, tmp_path, capsys):
    flags = ["--codebook", run.parent / "codebook.yaml", "--dry-run", *sets(members=["ngrams"]), "-s", tmp_path / "run"]
    other_topic = {"Tax": "Health", "Health": "Tax"}
    second = [row | {"topic": other_topic[row["topic"]]} for row in CORPUS[:5]] + CORPUS[5:40]
    coded = [row | {"coder": coder} for coder, rows in [("anna", CORPUS[:40]), ("ben", second)] for row in rows]
    world.run("kd-fit", write_csv(tmp_path / "coded.csv", coded), *flags)
    said = " ".join(capsys.readouterr().err.split())
    alpha = krippendorff.alpha([[int(row["topic"] == "Tax") for row in rows] for rows in (CORPUS[:40], second)])
    assert re.search(f"Coders of topic: they disagree on 5 of the 40 rows [^.]* alpha is {alpha:.3f}", said)
    assert "Coders of values: care: they disagree on 0 of the 40" in said and "ordinal alpha is 1.000" in said

    world.run("kd-fit", write_csv(tmp_path / "repeats.csv", CORPUS[:40] + second[:2]), *flags)
    said = " ".join(capsys.readouterr().err.split())
    assert "2 text(s) have contradictory labels for topic" in said and said.count("contradictory") == 1


def test_a_student_that_gives_one_question_one_answer_is_not_kept(run):
    results = [Run(run / generation).result() for generation in ("gen0", "gen1")]
    student, codebook = results[1], api.load(run).codebook
    student.validation[student.task.headline] = 1.1
    # Topics, degrees of heat and the value `care` each take turns.
    logits = np.zeros((6, len(codebook.outputs)))
    for head in codebook.heads[:3]:
        logits[:, head.columns] = 50 * np.tile(np.eye(len(head.labels)), (3, 1))[:6]
    summarise(student, api.load(run).card, codebook, logits)
    assert choose(results, "best", can_cascade=False).generation == 1

    logits[:, codebook.heads[1].columns] = [0, 50, 0]
    summarise(student, api.load(run).card, codebook, logits)
    assert [head.labels_given for head in student.heads[:3]] == [2, 1, 2]
    assert choose(results, "best", can_cascade=False).generation == 0


def test_every_questions_score_is_for_new_targets_where_targets_are_many(tmp_path, capsys):
    """A target's rows share their answers and a word, so a fold that had seen the target would get them all right."""
    generator = random.Random(0)
    rows = []
    for number in range(60):
        answers = {"side": generator.choice("ab"), "tone": generator.choice("cd")}
        texts = (" ".join([WORDS[number]] * 3 + generator.sample(WORDS[60:], 3)) for _ in range(4))
        rows += [{"text": text, "target": f"issue {number}"} | answers for text in texts]
    codebook = {"questions": {"side": {"labels": ["a", "b"]}, "tone": {"labels": ["c", "d"]}}}
    (tmp_path / "codebook.yaml").write_text(json.dumps(codebook))
    flags = ["--codebook", tmp_path / "codebook.yaml", "--generations", 0, *sets(members=["ngrams"])]
    world.run("kd-fit", write_csv(tmp_path / "rows.csv", rows), *flags, "-s", tmp_path / "run")
    assert "each fold holds out whole ones" in capsys.readouterr().err
    member = api.load(tmp_path / "run").model.student.members[0]
    learnt = member.logits([api.Row(row["text"], row["target"], target=row["target"]) for row in rows])
    for number, question in enumerate(Run(tmp_path / "run/gen0").result().questions):
        labels = np.array(codebook["questions"][question.name]["labels"])
        predicted = labels[learnt[:, 2 * number : 2 * number + 2].argmax(axis=1)]
        assert np.mean(predicted == [row[question.name] for row in rows]) > 0.95
        assert question.scores["validation"] < 0.7


def test_a_student_learns_each_heads_own_labels_and_the_teacher_where_a_head_has_none():
    labels = {"a": {"labels": ["x", "y"]}, "b": {"labels": ["u", "v", "w"]}}
    codebook = read_codebook({"questions": labels})
    vocab = Vocabulary(tokens_to_add={"labels": codebook.outputs})
    model = DistillationByHead(vocab, Model(vocab), codebook=codebook.dumps(), teacher_weight=0, rows_count_alike=True)
    row = StanceLayout(codebook=codebook, labelled=True).row({"text": "A text", "a": "y", "b": ""}, "row 1")
    student, teacher = torch.tensor([[0.2, 0.8, 0.5, 0.25, 0.25], [0.5, 0.5, 0.25, 0.5, 0.25]]).log()
    source = Source(row, LabelSet(tuple(codebook.outputs), codebook=codebook))
    loss = model.batch_losses(student[None, None], torch.tensor([-1]), [source], teacher[None])["loss"]
    assert float(loss) == pytest.approx((-np.log(0.8) + 0.25 * np.log(0.5) + 0.5 * np.log(2)) / 2)


def test_a_hypothesis_is_tested_for_the_questions_that_it_fits(entailer):
    questions = {"tone": {"labels": ["calm", "angry"]}, "values": {"several": True, "labels": ["care", "loyalty"]}}
    codebook = read_codebook({"questions": questions})

    def tested(hypothesis):
        return ZeroShot(
            Vocabulary(tokens_to_add={"labels": codebook.outputs}), entailer, hypothesis, codebook=codebook
        ).tested

    assert tested("It shows {label}.") == [f"It shows {label}." for label in ("calm", "angry", "care", "loyalty")]
    own = ["This text is about calm.", "This text is about angry."]
    assert tested({"loyalty": "It is loyal.", "care": "It cares."}) == [*own, "It cares.", "It is loyal."]
    with pytest.raises(api.InputError, match="calm, angry; or care, loyalty"):
        tested({"calm": "It is calm."})


def test_shares_are_given_for_each_question(run, tmp_path, capsys):
    world.run("kd-shares", run, run.parent / "corpus.csv", "--output", tmp_path / "shares.csv")
    shares = {(row["question"], row["label"]): row for row in read_csv(tmp_path / "shares.csv")}
    for question, label in [("topic", "Tax"), ("heat", "low"), ("values", "care"), ("values", "purity")]:
        truth = np.mean([label in row[question] for row in CORPUS])
        low, high = (float(shares[question, label][end]) for end in ("low", "high"))
        assert low <= truth <= high and high - low < 0.2
    assert shares["topic", "Tax"]["mean"] == ""
    assert "mean_low" in capsys.readouterr().out
    mean, low, high = (float(shares["heat", "low"][header]) for header in ("mean", "mean_low", "mean_high"))
    assert mean == pytest.approx(sum(step * float(shares["heat", label]["share"]) for label, step in STEPS.items()))
    assert low <= np.mean([STEPS[row["heat"]] for row in CORPUS]) <= high and high - low < 0.3


def test_two_groups_differ_on_a_scale_by_the_difference_of_their_means(run):
    corpus = pandas.DataFrame(CORPUS)[["text", "party"]]
    means = api.shares(run, corpus, by="party").dropna(subset="mean").groupby("party")["mean"].first()
    gap = api.shares(run, corpus, by="party", compare=("A", "B")).dropna(subset="mean").iloc[0]
    assert gap["mean_low"] < gap["mean"] == pytest.approx(means["A"] - means["B"]) and gap["mean"] < gap["mean_high"]


def test_a_review_is_likeliest_to_check_a_wrong_answer(run, tmp_path, capsys):
    sheet = pandas.read_csv(run.parent / "sheet.csv", keep_default_na=False)
    sheet.loc[7, "topic"] = {"Tax": "Health", "Health": "Tax"}[sheet.loc[7, "topic"]]
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    review = tmp_path / "review.xlsx"
    world.run("kd-review", run, "--labelled", tmp_path / "sheet.csv", "--output", review, "--next", "5")
    assert "--codebook" in shlex.split(capsys.readouterr().out.splitlines()[-1])
    sheets = pandas.read_excel(review, None)
    assert sheets["next"][["topic", "heat", "values"]].isna().all(axis=None)
    chances = sheets["labelled"]["draw_probability: topic"]
    assert chances[7] == chances.max() > chances.median()
    lists = openpyxl.load_workbook(review)["next"].data_validations.dataValidation
    offered = [set(drop_down.formula1.strip('"').split(",")) for drop_down in lists]
    assert offered == [set(sheet[question]) - {""} for question in ("topic", "heat")]


def test_calibrating_anew_gives_each_head_its_own_temperature(run, tmp_path):
    noisy = [row | {"topic": "Tax"} if number % 2 else row for number, row in enumerate(NEW)]
    world.run("kd-calibrate", run, write_csv(tmp_path / "noisy.csv", noisy), "--output", tmp_path / "new.tar.gz")
    before, after = (
        [head.temperature for head in api.load(path).card.heads] for path in (run, tmp_path / "new.tar.gz")
    )
    assert after[0] > 1.5 * before[0] and after[1] < 1.5 * before[1] and after[-1] == before[-1]


def test_coders_get_an_alpha_for_each_head_and_on_a_scale_the_ordinal_one(run):
    steps = ["low", "mid", "high"]
    votes = [[0, 1, 2, 2, 0, 1], [0, 2, 2, 1, 1, 1]]
    rows = [
        {"id": item, "text": f"text {item}", "coder": f"c{coder}", "topic": "", "heat": steps[vote], "values": "care"}
        for coder, of_coder in enumerate(votes)
        for item, vote in enumerate(of_coder)
    ]
    found = api.agreement(rows, codebook=run.parent / "codebook.yaml")
    assert found["heat"]["alpha"] == pytest.approx(krippendorff.alpha(votes, level_of_measurement="ordinal"))
    assert found["values: care"]["with_each_other"] == 1 and "topic" not in found


@pytest.mark.usefixtures("small_recipes")
def test_the_estimator_takes_and_gives_a_matrix_of_ticks():
    codebook = {"questions": {"values": {"several": True, "labels": ["care", "loyalty"]}}}
    texts = [row["text"] for row in CORPUS]
    ticks = np.array([[label in row["values"] for label in ("care", "loyalty")] for row in CORPUS], int)
    model = api.PairClassifier(members=["ngrams"], codebook=codebook, settings=FAST).fit(texts[:80], ticks[:80])
    predicted = model.predict(texts[80:])
    assert model.score(texts[80:], ticks[80:]) == pytest.approx(np.mean(predicted == ticks[80:]))
    assert np.mean(predicted == ticks[80:]) > 0.95 and model.predict_proba(texts[:3]).shape == (3, 2)


@pytest.mark.usefixtures("small_recipes")
def test_several_questions_need_no_labels_for_a_first_model(run, tmp_path):
    flags = ["--codebook", run.parent / "codebook.yaml", *sets(**FAST), "-s", tmp_path / "first"]
    world.run(
        "kd-fit", "--unlabelled", write_csv(tmp_path / "rows.csv", [{"text": row["text"]} for row in NEW]), *flags
    )
    (prediction,) = api.load(tmp_path / "first").predict([NEW[0]["text"]])
    assert sum(prediction["heat_probabilities"].values()) == pytest.approx(1)
    assert "uncalibrated" in (tmp_path / "first/report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("small_recipes")
def test_the_last_sentence_of_a_long_text_is_learnt(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator = random.Random(0)
    stock = [" and the ".join(generator.sample(WORDS[8:], 25)) + "." for _ in range(12)]
    labels = ["Health", "Tax"] * 30
    rows = [
        {"text": " ".join([*generator.choices(stock, k=9), f"{CUES[label]} " * 12]), "label": label} for label in labels
    ]
    members = [{"type": "embeddings", "encoder": encoder}]
    world.run("kd-fit", write_csv(Path("long.csv"), rows[:40]), *sets(members=members, **FAST))
    world.run("kd-export", "runs/long", "onnx", "--format", "onnx", "--precision", "fp32")
    model = api.load("onnx")
    assert np.mean([row["label"] for row in model.predict(rows[40:])] == np.array(labels[40:])) > 0.9
    with pytest.raises(api.InputError, match=r"row 0: this text has 1,000,001 characters"):
        model.predict(["a" * 1_000_001])
