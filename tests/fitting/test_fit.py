import json
import re
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import f1_score

from allennlp_kd import api
from allennlp_kd.committee.fine_tuned import FineTuned
from allennlp_kd.data.leaks import bare
from allennlp_kd.fitting import recipes
from allennlp_kd.fitting.keeping import choose
from allennlp_kd.fitting.reading import read_data
from allennlp_kd.fitting.unlabelled import read_pool
from allennlp_kd.plugin.configs.request import request_for
from allennlp_kd.store.runs import Run
from tests import world
from tests.world import (
    CLAIMS,
    CONFIGS,
    FAST,
    OPINIONS,
    SHEET,
    SPELT,
    read_csv,
    read_json,
    read_lines,
    sets,
    without_labels,
    write_csv,
    write_lines,
)


def test_the_committee_teaches_a_student_which_is_kept(fitted):
    summary = read_json(fitted / "summary.json")
    assert [member["name"] for member in summary["members"]] == ["ngrams", "embeddings", "entailment"]
    assert sum(member["weight"] for member in summary["members"]) == pytest.approx(1)
    assert summary["members"][0]["weight"] > summary["members"][2]["weight"], "The made-up entailer knows nothing."
    assert (fitted / "model.tar.gz").read_bytes() == (fitted / "gen1/model.tar.gz").read_bytes()
    assert not (fitted / "gen0/members").exists()
    committee, student = summary["generations"]
    assert student["test"]["f_micro"] > committee["test"]["f_micro"] - 0.1 > 0.4
    assert student["agreement"] > 0.75 and student["test"]["ece"] < 0.15
    assert student["interval"][0] < student["validation"]["f_micro"] <= committee["validation"]["f_micro"] + 0.02


def test_every_label_is_used_and_the_score_is_out_of_fold(fitted):
    result, rows = read_json(fitted / "gen0/result.json"), read_lines(fitted / "gen0/predictions/validation.jsonl")
    assert sum(result["training_rows"].values()) == len(rows) == 150
    gold, predicted = zip(*((row["label"], max(row["logits"], key=row["logits"].get)) for row in rows), strict=True)
    score = f1_score(gold, predicted, labels=["favor", "against"], average="macro")
    assert result["interval"][0] < result["validation"]["f_micro"] == pytest.approx(score)
    in_sample = [row["label"] for row in api.load(fitted / "gen0").predict(SHEET[:150])]
    assert (
        np.mean([row["label"] for row in SHEET[:150]] == np.array(in_sample)) > result["validation"]["accuracy"] + 0.1
    )
    taught = read_lines(fitted / "gen1/predictions/teacher_validation.jsonl")
    assert [row["logits"] for row in taught] == [pytest.approx(row["logits"], abs=1e-3) for row in rows]


def test_the_student_reads_blank_rows_and_the_file_but_no_test_or_reserved_row(fitted):
    request, data = read_data(request_for(CONFIGS / "fit.jsonnet", read_json(fitted / "job.json")["given"]))
    pool, _ = read_pool(request.config, data)
    taught, reserved = ({row.first for row in rows} for rows in (pool.taught, pool.reserved))
    labelled = {bare(row["text"]) for row in OPINIONS[:150] + OPINIONS[980:]}
    assert taught | reserved == {row["text"] for row in OPINIONS[150:1000] if bare(row["text"]) not in labelled}
    assert reserved and taught.isdisjoint(reserved)


@pytest.mark.parametrize("generation", ["gen0", "gen1"])
def test_its_models_give_the_users_spelling_and_the_scores_of_their_run(generation, fitted, tmp_path, capsys):
    world.run("kd-predict", fitted / generation, fitted.parent / "more.csv", "--output", tmp_path / "out.csv")
    table = read_csv(tmp_path / "out.csv")
    assert {row["label"] for row in table} == set(SPELT.values()) and "probability_PRO" in table[0]
    capsys.readouterr()
    world.run("evaluate", fitted / generation, fitted.parent / "test.csv")
    expected = read_json(fitted / generation / "result.json")["test"]
    assert json.loads(capsys.readouterr().out)["f_micro"] == pytest.approx(expected["f_micro"])


def test_a_pooled_student_has_a_head_for_each_target_that_it_saw(fitted):
    model = api.load(fitted)
    logits = model.logits([api.Row("So.", "it", target=name) for name in ("Bike Lanes", "bike lanes", "tea", "coffee")])
    assert logits[0] == pytest.approx(logits[1], abs=1e-5) and logits[2] == pytest.approx(logits[3], abs=1e-5)
    assert np.abs(logits[0] - logits[2]).max() > 0.01


def test_an_entailment_student_reads_a_hypothesis_and_its_export_says_so(entailer, tmp_path, capsys):
    own = sets(members=["ngrams"], encoder=entailer, epochs=1, hypothesis="I like {target}.", keep="student", **FAST)
    world.run("kd-fit", write_csv(tmp_path / "rows.csv", SHEET[100:260]), "-s", tmp_path / "run", *own)
    assert "keep=student" in world.failure("kd-export", tmp_path / "run/gen0", tmp_path / "model")
    world.run("kd-export", tmp_path / "run", tmp_path / "model")
    assert "reads the pair `<text>`, `I like <target>.`" in capsys.readouterr().out
    expected = api.load(tmp_path / "run").predict([("So it is.", "tea")])[0]["probabilities"]
    assert world.piped(tmp_path / "model", [("So it is.", "I like tea.")])[0] == pytest.approx(expected, abs=1e-4)


def test_the_report_gives_rows_members_intervals_and_the_test_against_ngrams(fitted):
    text = BeautifulSoup((fitted / "report.html").read_text(encoding="utf-8"), "html.parser").text
    for expected in (
        "Train: 150 rows",
        "Unlabelled: ",
        "the mean F1 of favor, against",
        "agreement with the committee",
    ):
        assert expected in text
    committee, linear = read_json(fitted / "gen0/result.json"), read_json(fitted / "linear.json")
    row = read_csv(fitted / "report_files/sheet_headline.csv")[0]
    assert row["95% interval"] == "{:.1f} to {:.1f}".format(*100 * np.array(committee["interval"]))
    gain = committee["validation"]["f_micro"] - linear["validation"]["f_micro"]
    assert float(row["gain over the n-gram baseline"]) == pytest.approx(100 * gain, abs=0.06)
    assert linear["validation"]["f_micro"] == committee["members"][0]["validation"]["f_micro"]


def test_without_unlabelled_rows_the_committee_is_kept_and_a_kill_loses_no_fold(
    encoder, entailer, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    members = [
        "ngrams",
        {"type": "embeddings", "encoder": encoder},
        {"type": "entailment", "encoder": entailer, "epochs": 1},
    ]
    command = ["kd-fit", write_csv(Path("rows.csv"), OPINIONS[:60]), *sets(members=members, **FAST)]
    train = FineTuned._train
    trained = []

    def dying(member, rows, how, label):
        trained.append(label)
        if len(trained) == 2:
            raise KeyboardInterrupt
        train(member, rows, how, label)

    monkeypatch.setattr(FineTuned, "_train", dying)
    with pytest.raises(SystemExit):
        world.run(*command)
    world.run(*command, "--recover")
    assert [label[-6] for label in trained] == ["1", "2", "2", "3"]
    said = capsys.readouterr()
    assert "A committee of ngrams, embeddings, entailment will learn from 60 labelled rows, in about" in said.err
    paragraph = " ".join(said.out.split())
    assert "expect the committee to score" in paragraph and "n-gram baseline scores" in paragraph
    assert paragraph.endswith("run: kd-predict runs/rows rows.csv --output labelled.csv")
    world.run(*command, "-s", "straight")
    assert read_lines("straight/gen0/predictions/validation.jsonl") == read_lines(
        "runs/rows/gen0/predictions/validation.jsonl"
    )
    assert not Path("straight/gen1").exists()


def test_a_column_teaches_a_student_that_does_not_need_it(encoder, tmp_path):
    rows = [
        row | {"LLM says": row["label"][0], "label": row["label"] * (i < 90)} for i, row in enumerate(OPINIONS[:300])
    ]
    own = sets(members=["ngrams", {"type": "columns", "columns": ["llm says"]}], encoder=encoder, epochs=1, **FAST)
    command = ["kd-fit", write_csv(tmp_path / "rows.csv", rows), "-s", tmp_path / "run", *own]
    bare = write_csv(tmp_path / "bare.csv", without_labels(OPINIONS[300:400]))
    assert "bare.csv, line" in world.failure(*command, "--unlabelled", bare)
    world.run(*command, "--set", "keep=committee", "--generations", 2)
    summary = read_json(tmp_path / "run/summary.json")
    assert summary["generations"][0]["validation"]["accuracy"] > 0.95 and summary["members"][1]["weight"] > 0.6
    assert (summary["best_generation"], len(summary["generations"])) == (0, 3)
    assert "no column 'llm says'" in world.failure("kd-predict", tmp_path / "run", bare, "--output", tmp_path / "a.csv")
    world.run("kd-predict", tmp_path / "run/gen2", bare, "--output", tmp_path / "a.csv")


@pytest.mark.usefixtures("small_recipes")
def test_claims_get_a_committee_and_on_request_a_student_of_made_rows(entailer, tmp_path, capsys):
    file = write_lines(tmp_path / "claims.jsonl", CLAIMS[:60])
    world.run("kd-fit", file, "-s", tmp_path / "run", *sets(keep="student", encoder=entailer, epochs=1, **FAST))
    assert "of synthetic rows" in " ".join(capsys.readouterr().out.split())
    assert read_json(tmp_path / "run/summary.json")["chosen_by"] == "macro_f1"


def test_a_study_runs_it_and_a_lone_ngram_member_is_not_compared_with_itself(tmp_path, capsys):
    given = {"train": str(write_csv(tmp_path / "rows.csv", OPINIONS[:60])), "members": ["ngrams"]}
    study = {"configs": [str(CONFIGS / "fit.jsonnet")], "settings": given, "seeds": [1, 2]}
    (tmp_path / "study.jsonnet").write_text(json.dumps(study))
    world.run("kd-study", tmp_path / "study.jsonnet", "-s", tmp_path / "study")
    said = capsys.readouterr().out
    assert "expect the committee" in said and "n-gram baseline scores" not in said


def test_other_languages_get_multilingual_members_and_student(tmp_path):
    rows = [{"text": f"هذا رأي {n}", "label": "ab"[n % 2]} for n in range(50)]
    given = {"learning_rate": 1e-4, "student": "pooled_pair", "max_length": 128, "keep": "student"}
    request, data = read_data(
        request_for(CONFIGS / "fit.jsonnet", given | {"train": write_csv(tmp_path / "a.csv", rows)})
    )
    settings = recipes.settled(request, data, read_pool(request.config, data)[0]).settings
    assert (settings.members, settings.encoder) == (recipes.OTHER_LANGUAGES["standard"], recipes.MULTILINGUAL)


@pytest.mark.parametrize(("words", "length", "cut"), [(20, 128, "0.0%"), (200, 224, "0.0%"), (700, 256, "100.0%")])
def test_the_length_that_is_read_goes_by_the_rows_and_what_is_unread_is_said(words, length, cut, tmp_path, capsys):
    encoder = world.build_bert(tmp_path / "encoder", positions=256)
    rows = [{"text": f"{n} " + "the " * words, "label": "ab"[n % 2]} for n in range(10)]
    members = [{"type": "embeddings", "encoder": encoder}]
    world.run("kd-fit", write_csv(tmp_path / "rows.csv", rows), "--dry-run", *sets(members=members, in_pieces=False))
    said = capsys.readouterr().err
    assert f"{cut} of training rows are cut to max_length, {length} pieces." in said
    assert (f"leaves {1 - 256 / 703:.1%} of all their text unread" in said) == (words == 700)


def test_a_far_worse_student_is_not_kept_unless_it_is_asked_for(encoder, tmp_path, capsys):
    untrained = sets(members=["ngrams"], encoder=encoder, epochs=1, learning_rate=1e-9, head_learning_rate=None, **FAST)
    world.run("kd-fit", write_csv(tmp_path / "rows.csv", SHEET), "-s", tmp_path / "run", *untrained)
    assert read_json(tmp_path / "run/summary.json")["best_generation"] == 0
    assert "is not kept" in " ".join(capsys.readouterr().out.split())
    results = [Run(tmp_path / "run" / name).result() for name in ("gen0", "gen1")]
    assert choose(results, "student").generation == 1


def test_a_model_that_gives_one_label_to_every_row_is_called_out(tmp_path, capsys):
    rows = [row | {"answer": "", "label": "ab"[n % 10 == 0]} for n, row in enumerate(OPINIONS[:100])]
    members = [{"type": "columns", "columns": ["answer"]}]
    world.run("kd-fit", write_csv(tmp_path / "rows.csv", rows), "-s", tmp_path / "run", *sets(members=members))
    assert "gives one label to every row" in " ".join(capsys.readouterr().out.split())


def test_the_report_and_the_help_speak_plainly(fitted, capsys):
    text = BeautifulSoup((fitted / "report.html").read_text(encoding="utf-8"), "html.parser").text
    assert not re.search(r"τ|chain|[Gg]eneration|Linear", text) and "not the usual micro F1" in text
    with pytest.raises(SystemExit):
        world.run("kd-fit", "--help")
    assert len(capsys.readouterr().out.splitlines()) < 55


@pytest.mark.parametrize(
    ("extra", "flags", "expected"),
    [
        ([{"label": "sarcasm"}], [], "line 62: only 1 distinct text(s) have the label 'sarcasm'"),
        ([], ["--set", "members=ngram"], "Did you mean 'ngrams'"),
        ([], ["--set", "members=ngrams", "--effort", "best"], "Leave one out"),
        ([], ["--effort", "quick", "--set", "hypothesis=So."], "hypothesis would do nothing"),
        ([], ["--set", "blend=true"], "blend would do nothing"),
        ([], ["--set", "keep=student", "--generations", "0"], "needs a student"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(extra, flags, expected, encoder, small_recipes, tmp_path):
    file = write_csv(tmp_path / "rows.csv", OPINIONS[:60] + [OPINIONS[70] | own for own in extra])
    assert expected in world.failure("kd-fit", file, "-s", tmp_path / "run", "--set", f"encoder={encoder}", *flags)
    assert not (tmp_path / "run").exists()


def test_few_rows_of_a_label_or_a_target_are_warned_of(tmp_path, capsys):
    file = write_csv(tmp_path / "rows.csv", OPINIONS[:30])
    world.run("kd-fit", file, "--set", "members=ngrams", "--dry-run")
    said = capsys.readouterr().err
    assert said.count("will often be missed") == 1 and "'favor' (" in said and "'bike lanes' (" in said
