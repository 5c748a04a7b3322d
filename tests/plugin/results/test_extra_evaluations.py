"""Other domains, swapped names, new targets and long evidence."""

import numpy as np
import pytest
import torch
from bs4 import BeautifulSoup

from allennlp_kd import api
from allennlp_kd.committee.folds import can_hold_out_targets, folds_of
from allennlp_kd.data.evidence import shortened
from allennlp_kd.data.rows import Row
from allennlp_kd.delex.mentions import Mention
from allennlp_kd.delex.swapping import swap_names
from allennlp_kd.delex.tagging import Tagger
from allennlp_kd.model.hypotheses import Hypotheses
from allennlp_kd.model.mixing import blend_of
from allennlp_kd.plugin.results.extra_evaluations import with_new_names
from tests import world
from tests.world import CLAIMS, OPINIONS, read_json, sets, write_csv, write_lines

VERDICTS = ["supports", "refutes", "nei"]


def test_a_name_is_swapped_alike_in_both_texts_and_values_stay():
    texts = ["Ada Byron was born in 1815.", "In 1815, Byron's mother left London."]
    mentions = [
        [Mention(0, 9, "person"), Mention(22, 26, "date")],
        [Mention(9, 16, "person"), Mention(29, 35, "location")],
    ]
    claim, evidence = swap_names(texts, mentions)
    name = claim.removesuffix(" was born in 1815.")
    assert evidence.startswith(f"In 1815, {name}'s mother left ") and not {"Ada", "Byron", "London."} & {
        *claim.split(),
        *evidence.split(),
    }
    assert swap_names(texts, mentions) == [claim, evidence]


def test_a_run_is_scored_on_other_domains_and_with_its_names_swapped(group, tmp_path, capsys):
    two = [row for row in CLAIMS[330:400] if row["label"] != "nei"]
    job = group.but(other_tests={"Two labels": str(write_lines(tmp_path / "two.jsonl", two))}, swap_names=True)
    run = job.but(views=["lexical"], epochs=6).train(tmp_path / "run")
    said = capsys.readouterr()
    assert "Two labels" in said.out and "Not scored: 1 row(s) of" in said.out + said.err
    two = world.without_copies(two, CLAIMS[:64])
    found, model = read_json(run / "result.json")["further"], api.load(run)
    predicted = [max(VERDICTS[:2], key=row["probabilities"].get) for row in model.predict(two)]
    assert found["Two labels"]["accuracy"] == pytest.approx(
        np.mean(np.array(predicted) == [row["label"] for row in two])
    )
    rows = world.parts_of(job.config, job.settings)["test"]
    swapped = with_new_names(rows, Tagger(["oa_ner"]))
    assert all(row.entities[0][0] not in new.first for row, new in zip(rows, swapped, strict=True))
    flipped = model.logits(rows).argmax(axis=1) != model.logits(swapped).argmax(axis=1)
    assert flipped.any() and found["test rows, names swapped"]["flips"] == pytest.approx(flipped.mean())
    world.run("kd-report", run, "--output", tmp_path / "page.html")
    assert (
        "Flips are the share" in BeautifulSoup((tmp_path / "page.html").read_text(encoding="utf-8"), "html.parser").text
    )
    job = job.but(other_tests={"One": str(write_lines(tmp_path / "one.jsonl", two[:1]))})
    assert "only one label" in job.failure(tmp_path / "other")


def test_a_shared_encoder_is_one_set_of_weights_that_learns_from_every_view(group, group_run, tmp_path):
    shared = group.but(shared_encoder=True).train(tmp_path / "run")
    sizes = [sum(name.startswith("students.") for name in torch.load(run / "best.th")) for run in (shared, group_run)]
    assert 2 * sizes[0] == sizes[1] and read_json(shared / "metrics.json")["training_consistency_loss"] > 0


def test_many_targets_are_held_out_whole_and_scored_apart(tmp_path, capsys):
    rows = [row | {"target": f"topic {i % 60}"} for i, row in enumerate(OPINIONS[:240])]
    parsed = [api.Row(row["text"], label=row["label"], target=row["target"]) for row in rows]
    assert can_hold_out_targets(parsed, 1) and not can_hold_out_targets(parsed[:40], 1)
    for fold in folds_of(parsed, 5, 1, whole_targets=True):
        assert set.isdisjoint(*({parsed[i].target for i in own} for own in fold))
    test = write_csv(tmp_path / "test.csv", [row | {"target": f"topic {i}"} for i, row in enumerate(OPINIONS[300:400])])
    world.run(
        "kd-fit",
        write_csv(tmp_path / "rows.csv", rows),
        "--test",
        test,
        "-s",
        tmp_path / "run",
        *sets(members=["ngrams"]),
    )
    assert "each fold holds out whole ones" in capsys.readouterr().err
    found = read_json(tmp_path / "run/gen0/result.json")["further"]
    assert [found[f"test rows, {name} targets"]["rows"] for name in ("seen", "unseen")] == [60, 40]
    baseline = read_json(tmp_path / "run/linear.json")["validation"]["f_micro"]
    assert baseline == read_json(tmp_path / "run/summary.json")["members"][0]["validation"]["f_micro"]


def test_a_new_target_goes_only_to_members_that_can_read_it(fitted):
    committee = api.load(fitted / "gen0").model.student
    committee.weights.fill_(1)
    rows = [api.Row(OPINIONS[0]["text"], name, target=name) for name in ("tea", OPINIONS[0]["target"])]
    together, alone = committee.mixed.explained(rows)[0], committee.members[2].logits(rows)
    assert np.diff(together[0]) == pytest.approx(np.diff(alone[0]), abs=1e-5)
    assert np.abs(np.diff(together[1]) - np.diff(alone[1])).max() > 0.1


def test_one_telling_sentence_decides_against_many_idle_ones():
    sentences = ("The mill is old.", "The mill burned down.", "The mill is red.", "Nothing else happened.")
    rows = [api.Row("The mill stands.", "The mill is old.", sentences=sentences), api.Row("So.", "Short.")]
    questions = Hypotheses(VERDICTS, sentences=3)
    premises = [premise for row in rows for premise, _ in questions.pairs(row)]
    assert set(sentences[:3]) <= set(premises) and sentences[3] not in premises
    outputs = np.array([[0, 4, 1] if premise == sentences[1] else [1, 0, 5] for premise in premises], float)
    assert questions.logits(outputs, rows).argmax(axis=1).tolist() == [1, 2]
    assert questions.deciders(outputs, rows) == [[sentences[1]], None]


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_the_evidence_in_one_piece_counts_for_half_and_is_never_named_as_the_decider(array):
    sentences = ("The mill is old.", "It burned down.", "The mill is red.")
    rows = [Row("So.", "Short."), Row("The mill stands.", " ".join(sentences[:2]), sentences=sentences)]
    questions = Hypotheses(VERDICTS, sentences=3, together=True)
    said = {rows[1].second: [0.0, 9, 1], sentences[0]: [3.0, 0, 1], "Short.": [5.0, 0, 1]}
    outputs = [said.get(premise, [0.0, 0, 1]) for row in rows for premise, _ in questions.pairs(row)]
    assert questions.logits(array(outputs), rows).tolist() == [[4, -1, 0], [0.5, 3.5, 0]]
    assert questions.deciders(np.array(outputs), rows) == [None, [sentences[0]]]


def in_fnc_labels(path):
    names = {"supports": ["agree"], "refutes": ["disagree"], "nei": ["discuss", "unrelated"]}
    rows = world.read_lines(path)
    return [row | {"label": names[row["label"]][i % len(names[row["label"]])]} for i, row in enumerate(rows)]


@pytest.fixture
def fnc_files(group, entailer, tmp_path):
    parts = ("train", "validation", "test")
    files = {part: str(write_lines(tmp_path / f"{part}.jsonl", in_fnc_labels(group.settings[part]))) for part in parts}
    return files | {"encoder": entailer, "target_validation": None} | world.FAST


@pytest.mark.usefixtures("no_report")
def test_the_best_group_from_fever_keeps_one_entailment_model_and_teaches_a_student(fnc_files, tmp_path):
    news = write_lines(tmp_path / "news.jsonl", world.without_labels(world.read_lines(fnc_files["train"])))
    given = fnc_files | {"target_test": None, "unlabelled": str(news)}
    summary = world.Job(world.CONFIGS / "best_fever_to_fnc.jsonnet", given).chain(tmp_path / "run", 1)
    assert len(summary["generations"]) == 2
    assert set(read_json(tmp_path / "run/gen0/result.json")["students"]) == {"lexical", "oa_ner"}
    assert api.load(tmp_path / "run").labels == ["agree", "disagree", "discuss", "unrelated"]


def test_voices_leave_the_chance_of_the_spared_label_alone():
    encoder, voices = np.log([[0.1, 0.2, 0.3, 0.4]]), np.log([[4.0, 1, 1, 9]])
    assert np.exp(blend_of([encoder, voices], [0.5, 0.5], [1, 1], 3))[0] == pytest.approx(
        [1.2 / 7, 1.2 / 7, 1.8 / 7, 0.4]
    )


def test_the_lead_sentence_comes_before_the_nearest_and_is_kept_once():
    row = Row("The mill was sold.", "It rained. The mill stood. The mill was sold. Nobody came.")
    assert shortened(row, 2, "lead") == ["It rained.", "The mill was sold."]
    assert shortened(Row("Rained at the mill.", row.second), 3, "lead").count("It rained.") == 1


@pytest.mark.usefixtures("no_report")
def test_the_best_model_from_fnc_leaves_hedged_rows_out_and_says_so(fnc_files, group, tmp_path, capsys):
    given = fnc_files | {"target_test": group.settings["test"]}
    run = world.Job(world.CONFIGS / "best_fnc_to_fever.jsonnet", given).train(tmp_path / "run")
    labels = [row["label"] for row in world.read_lines(fnc_files["train"])]
    assert read_json(run / "result.json")["training_rows"]["nei"] == labels.count("unrelated")
    assert f"Left out: {labels.count('discuss')} rows" in "".join(capsys.readouterr())
