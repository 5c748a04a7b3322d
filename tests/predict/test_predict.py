import io
import json

import numpy as np
import pandas
import pytest

from allennlp_kd import api
from allennlp_kd.plugin.archives.archive import read_card
from allennlp_kd.store import storage
from tests import world
from tests.world import OPINIONS, STANCE, predict, probabilities, read_csv, read_json, write_csv, write_lines

AWKWARD = [
    {"id": "1282689290649194496", "text": 'Keep them, "please",\nkeep the café', "target": "bike lanes"},
    {"id": "007", "text": "NA", "target": "wind farm"},
    {"id": "3", "text": "scrap the night buses " * 50, "target": "night buses"},
]


@pytest.mark.parametrize(("encoding", "emoji"), [("utf-8-sig", "😀"), ("utf-16", "😀")])
def test_a_csv_gives_what_json_lines_give(encoding, emoji, archive, tmp_path):
    rows = [row | {"text": row["text"] + emoji} for row in AWKWARD]
    expected = predict(archive, write_lines(tmp_path / "rows.jsonl", rows))
    assert predict(archive, write_csv(tmp_path / "rows.csv", rows, encoding), "--use-dataset-reader") == expected
    assert [row["id"] for row in expected] == [row["id"] for row in rows]
    for row in expected:
        assert list(row) == ["id", "label", "confidence", "probabilities"]
        assert row["probabilities"][row["label"]] == row["confidence"] == max(row["probabilities"].values())


def test_bad_input_is_named_and_costs_no_earlier_output(archive, tmp_path, monkeypatch):
    output, junk = tmp_path / "out.jsonl", tmp_path / "junk.csv"
    storage.write_text(output, "earlier")
    junk.write_bytes(bytes(range(256)) * 4)
    no_target = write_lines(tmp_path / "rows.jsonl", [AWKWARD[0], {"text": "alone"}])
    monkeypatch.setattr("sys.stdin", io.StringIO("text,target\n"))
    for arguments, expected in [
        ([write_csv(tmp_path / "rows.csv", AWKWARD, "utf-16")], "--use-dataset-reader"),
        (["-"], "--use-dataset-reader"),
        ([junk, "--use-dataset-reader"], "junk.csv"),
        ([no_target], "rows.jsonl, line 2"),
        ([tmp_path / "nowhere.jsonl"], "does not exist"),
        ([output], "would replace the input"),
    ]:
        assert expected in world.failure("predict", archive, *arguments, "--output-file", output)
        assert output.read_text() == "earlier"


def test_labels_are_ignored_whether_absent_blank_or_unknown(archive, tmp_path):
    expected = probabilities(predict(archive, write_csv(tmp_path / "bare.csv", AWKWARD), "--use-dataset-reader"))
    mixed = write_csv(
        tmp_path / "mixed.csv", [row | {"label": x} for row, x in zip(AWKWARD, ["FAVOR", "", "odd"], strict=True)]
    )
    for size in (1, 3):
        assert probabilities(predict(archive, mixed, "--use-dataset-reader", "--batch-size", size)) == pytest.approx(
            expected, abs=1e-5
        )


def test_a_model_trained_on_a_sample_and_a_split_predicts_every_row(stance, tmp_path, capsys):
    file = write_csv(tmp_path / "rows.csv", [{"Comment": row["text"], "Code": row["label"]} for row in OPINIONS[:120]])
    job = stance.but(
        train=file,
        validation=None,
        test="split",
        max_instances=20,
        max_validation_instances=6,
        columns={"label": "Code"},
    )
    archive = job.train(tmp_path / "run") / "model.tar.gz"
    assert "No validation file" in capsys.readouterr().err
    assert len(predict(archive, file, "--use-dataset-reader")) == 120
    # One row a call: on some processors, the last digits depend on a row's place in its batch.
    model = api.load(archive)
    assert model.predict(["keep it"]) == model.predict([("keep it", "bike lanes")])


def test_evaluate_gives_the_runs_own_scores(chain, stance, capsys):
    world.run("evaluate", chain / "gen0/model.tar.gz", stance.settings["test"])
    scores, expected = json.loads(capsys.readouterr().out), read_json(chain / "gen0/result.json")["test"]
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def bulk(archive, file, *flags):
    output = file.with_name("labelled.csv")
    world.run("kd-predict", archive, file, "--output", output, "--precision", "fp32", *flags)
    return read_csv(output)


def test_bulk_prediction_gives_the_users_table_back_in_order(archive, tmp_path, monkeypatch):
    monkeypatch.setattr("allennlp_kd.model.bulk.ROWS_PER_CHUNK", 7)
    rows = [row | {"label": "mine"} for row in AWKWARD] + [{"id": str(i)} | row for i, row in enumerate(OPINIONS[:30])]
    file = write_csv(tmp_path / "rows.csv", rows)
    table, expected = bulk(archive, file), predict(archive, file, "--use-dataset-reader")
    assert [{key: row[key] for key in rows[0]} for row in table] == rows
    assert [row["predicted_label"] for row in table] == [row["label"] for row in expected]
    assert [float(row[f"probability_{x}"]) for row in table for x in STANCE] == pytest.approx(
        probabilities(expected), abs=1e-5
    )


def test_targets_can_be_named_and_an_unseen_one_is_warned_of(archive, tmp_path, capsys):
    file = write_csv(tmp_path / "rows.csv", [{"text": "keep it"}, {"text": "=1+1"}])
    assert "--target" in world.failure("kd-predict", archive, file, "--output", tmp_path / "out.csv")
    table = bulk(archive, file, "--target", "bike lanes", "--target", "moon base")
    assert [(row["text"], row["target"]) for row in table] == [
        (x, t) for x in ("keep it", "'=1+1") for t in ("bike lanes", "moon base")
    ]
    assert capsys.readouterr().err.count("was never seen in training") == 1


def test_priors_shift_probabilities_by_bayes_rule(archive, tmp_path):
    file = write_csv(tmp_path / "rows.csv", OPINIONS[:5])
    plain, shifted = bulk(archive, file)[0], bulk(archive, file, "--priors", "favor=8,against=1,none=1")[0]
    favor, against, _ = read_card(archive).head.priors
    odds = [float(row["probability_favor"]) / float(row["probability_against"]) for row in (plain, shifted)]
    assert odds[1] == pytest.approx(odds[0] * 8 * against / favor, rel=1e-3)
    series = pandas.Series({"favor": 8, "against": 1, "none": 1})
    assert api.load(archive).predict(OPINIONS[:1], priors=series)[0]["probabilities"]["favor"] == pytest.approx(
        float(shifted["probability_favor"]), abs=1e-5
    )
    assert "each of favor" in world.failure(
        "kd-predict", archive, file, "--output", tmp_path / "x.csv", "--priors", "favor=1"
    )


def in_pairs(rows):
    """Adds to each text the next one that has its target and its label."""

    def following(position):
        kind = rows[position]["target"], rows[position]["label"]
        return next(row for row in rows[position + 1 :] + rows if (row["target"], row["label"]) == kind)

    return [row | {"text": f"{row['text']} {following(position)['text']}"} for position, row in enumerate(rows)]


def test_shares_follow_a_skewed_file_more_closely_than_counting_does(stance, tmp_path, capsys):
    """An interval allows for other texts by how much the model's answers to one label vary, whatever the rows' number.

    So it is narrow only if the model is fairly good, as it is on texts that give their stance twice.
    """
    labelled = in_pairs(OPINIONS[600:])
    run = stance.but(
        student="tfidf_linear",
        train=write_csv(tmp_path / "train.csv", in_pairs(OPINIONS[:600])),
        validation=write_csv(tmp_path / "mine.csv", labelled),
    ).train(tmp_path / "run")
    rows = [row for position, row in enumerate(labelled) if row["label"] == "none" or position % 8 == 0] * 3
    table = bulk(run, write_csv(tmp_path / "rows.csv", rows), "--shares", tmp_path / "shares.csv")
    errors = {"counted": [], "corrected": []}
    for share in read_csv(tmp_path / "shares.csv"):
        own = pandas.DataFrame(table).query("target == @share['target']")
        truth = (own["label"] == share["label"]).mean()
        assert float(share["counted"]) == pytest.approx((own["predicted_label"] == share["label"]).mean())
        assert float(share["low"]) <= truth <= float(share["high"]) < float(share["low"]) + 0.5
        for name, found in errors.items():
            found.append(abs(float(share[name]) - truth))
    assert sum(errors["corrected"]) < sum(errors["counted"])
    assert "get no share" not in capsys.readouterr().err


def test_shares_that_the_rows_cannot_correct_say_so(stance, tmp_path, capsys):
    run = stance.but(max_validation_instances=25).train(tmp_path / "run")
    bulk(run, write_csv(tmp_path / "rows.csv", OPINIONS[:300]), "--shares", tmp_path / "shares.csv")
    assert "get no share" in capsys.readouterr().err
    for row in read_csv(tmp_path / "shares.csv"):
        assert (row["corrected"], row["low"], row["high"], row["note"]) == ("", "0.0", "1.0", "not corrected")


@pytest.mark.parametrize("changes", [{"balance": True}, {"student": "tfidf_linear"}, {"blend": True}])
def test_estimated_priors_start_from_those_that_the_probabilities_reflect(changes, stance, tmp_path):
    """Trained on rows that are mostly `none`, and then given rows of which half are `favor`."""
    skewed = [row for position, row in enumerate(OPINIONS[:900]) if row["label"] == "none" or position % 7 == 0]
    files = {
        "train": write_csv(tmp_path / "a.csv", skewed[:250]),
        "validation": write_csv(tmp_path / "b.csv", skewed[250:]),
    }
    training = {"epochs": 12, "validations_per_epoch": 1, "checkpoint_metric": "last", "freeze_embeddings": False}
    model = api.load(stance.but(**files, **changes, **training).train(tmp_path / "run"))
    rows = [row for row in OPINIONS[900:] if row["label"] != "against"]
    for given in (rows, skewed[250:]):
        estimate = np.mean([row["probabilities"]["favor"] for row in model.predict(given, priors="estimate")])
        truth = np.mean([row["label"] == "favor" for row in given])
        assert estimate == pytest.approx(truth, abs=0.2 if given is rows else 0.02)


def test_a_file_with_several_parts_is_evaluated_and_calibrated_on_its_held_out_rows(archive, tmp_path, capsys):
    parts = {"train": OPINIONS[:300], "val": OPINIONS[900:960], "test": OPINIONS[1000:1100]}
    whole = write_csv(tmp_path / "whole.csv", [row | {"set": name} for name, rows in parts.items() for row in rows])
    (tmp_path / "folder").mkdir()
    alone = {name: write_csv(tmp_path / f"folder/{name}.csv", rows) for name, rows in parts.items()}
    found = []
    for number, files in enumerate([(alone["test"], alone["val"]), (whole, whole), (tmp_path / "folder",) * 2]):
        world.run("evaluate", archive, files[0])
        said = capsys.readouterr()
        assert ("Only its 100 test rows, of 460" in said.err) == bool(number)
        world.run("kd-calibrate", archive, files[1], "--output", tmp_path / f"{number}.tar.gz")
        assert ("Only its 60 validation rows" in capsys.readouterr().err) == bool(number)
        found.append((json.loads(said.out), api.load(tmp_path / f"{number}.tar.gz").temperature))
    assert found[0] == found[1] == found[2]
    assert len(predict(archive, whole, "--use-dataset-reader")) == 460


def test_calibrating_anew_changes_no_label_and_marks_rows_to_read(stance, tmp_path):
    train = write_csv(tmp_path / "train.csv", OPINIONS[:600])
    archive = stance.but(student="tfidf_linear", train=train).train(tmp_path / "run")
    file, new = write_csv(tmp_path / "mine.csv", OPINIONS[600:]), tmp_path / "new.tar.gz"
    world.run("kd-calibrate", archive, file, "--output", new, "--accuracy", 0.8)
    before, after = api.load(archive).predict(OPINIONS[600:]), api.load(new).predict(OPINIONS[600:])
    assert api.load(new).temperature != api.load(archive).temperature
    assert [row["label"] for row in before] == [row["label"] for row in after]
    kept = [
        row["label"] == gold["label"] for row, gold in zip(after, OPINIONS[600:], strict=True) if not row["abstain"]
    ]
    assert 0 < len(kept) < len(after) and sum(kept) / len(kept) >= 0.8
    assert "abstain" in predict(new, write_lines(tmp_path / "one.jsonl", AWKWARD))[0]
    assert "exists already" in world.failure("kd-calibrate", archive, file, "--output", new)


def test_an_accuracy_out_of_reach_marks_every_row(stance, tmp_path, capsys):
    model = api.load(stance.but(wanted_accuracy=0.99).train(tmp_path))
    assert "every row will be marked" in capsys.readouterr().err
    assert all(row["abstain"] for row in model.predict(OPINIONS[:5]))


def test_the_api_takes_lists_and_data_frames(archive):
    model = api.load(archive)
    frame = pandas.DataFrame(OPINIONS[:4], index=list("wxyz")).assign(note=[1.5, None, 2, 3])
    labelled = model.predict(frame)
    pandas.testing.assert_frame_equal(labelled[frame.columns], frame)
    assert labelled["confidence"].tolist() == [row["confidence"] for row in model.predict(OPINIONS[:4])]
    assert model.predict(frame[["text"]], targets=["bike lanes", "wind farm"]).index.tolist() == list("wwxxyyzz")
    assert model.predict([]) == [] and model.predict(frame[:0]).empty
    with pytest.raises(api.InputError, match="row 1"):
        model.predict([("keep it", "bike lanes"), ("scrap it", "")])


def test_the_api_runs_a_chain(stance, tmp_path):
    summary = api.run_chain(stance.config, tmp_path, stance.settings, generations=0)
    assert summary == read_json(tmp_path / "summary.json")
    assert (tmp_path / "report.html").exists()
