"""`kd-fit` on claims whose evidence is a whole document."""

import random
from pathlib import Path

import numpy as np
import pytest

from allennlp_kd import api
from allennlp_kd.fitting import small_student
from tests import world
from tests.world import CLAIMS, FAST, OPINIONS, probabilities, read_json, sets, without_labels, write_csv, write_lines


def claims_with_documents(count):
    """A claim is supported if both its names are in the document. No name recurs, so none can be learnt."""
    generator = random.Random(0)

    def name():
        return "".join(generator.choices("bdfgklmnprtv", k=3) + generator.choices("aiou", k=4)).title()

    rows = []
    for number in range(count):
        person, town, other = name(), name(), name()
        document = [f"{name()} met {name()}." for _ in range(12)]
        document[generator.randrange(6)] = f"{person} built a mill."
        document[generator.randrange(6, 12)] = f"The mill stands in {town}."
        claim = f"{person} built a mill in {other if number % 2 else town}."
        rows.append({"claim": claim, "evidence": " ".join(document), "label": "nei" if number % 2 else "supports"})
    return rows


ROWS = claims_with_documents(260)
NEW = ROWS[220:]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(Path("claims.jsonl"), ROWS[:60])


@pytest.mark.usefixtures("small_recipes")
def test_the_counts_reach_committee_students_export_and_report(entailer, monkeypatch):
    for name, value in (("FEWEST_ROWS", 100), ("VISITS", 1), ("LAYERS", 1)):
        monkeypatch.setattr(small_student, name, value)
    more = write_lines(Path("more.jsonl"), without_labels(ROWS[60:220]))
    test = write_lines(Path("test.jsonl"), [*NEW[2:], NEW[1] | {"label": "supports"}])
    settings = sets(encoder=entailer, small_encoder=entailer, max_committee_rows=80, keep="student", **FAST)
    world.run("kd-fit", "claims.jsonl", "--unlabelled", more, "--test", test, "--effort=quick", "-s", "run", *settings)
    for name in ("gen0", "gen1", "gen2"):
        world.run("kd-export", f"run/{name}", name, "--format", "onnx", "--precision", "fp32")
    towns = [row["claim"].split()[-1].rstrip(".") for row in NEW]
    for name in ("gen0", "gen1", "gen2"):
        predictions, exported = (api.load(model).predict(NEW) for model in (f"run/{name}", name))
        assert probabilities(exported) == pytest.approx(probabilities(predictions), abs=1e-4)
        for row, town, *both in zip(NEW, towns, predictions, exported, strict=True):
            for prediction in both:
                assert prediction["label"] == row["label"]
                assert prediction.get("missing_from_evidence") == ([town] if row["label"] == "nei" else None)
                assert len(prediction["evidence_used"]) == 6
                assert f"{row['claim'].split()[0]} built a mill." in prediction["evidence_used"]
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "missing from evidence" in page and f">{towns[1]}<" in page


@pytest.mark.usefixtures("no_report")
def test_a_rule_that_the_user_chose_is_kept_when_the_run_is_recovered():
    command = ("kd-fit", "claims.jsonl", "-s", "run", *sets(members=["coverage"]))
    world.run(*command, *sets(evidence="nearest"))
    world.run(*command, "--recover")
    assert read_json("run/job.json")["settings"]["evidence"] == "nearest"
    assert np.unique([len(row["evidence_used"]) for row in api.load("run").predict(NEW)]).tolist() == [2]


def test_coverage_is_refused_for_texts_that_are_no_claims():
    file = write_csv(Path("rows.csv"), OPINIONS[:60])
    assert "coverage needs claims" in world.failure("kd-fit", file, *sets(members=["coverage"]))


@pytest.mark.usefixtures("no_report", "small_recipes")
def test_without_labels_the_label_that_means_support_may_stand_anywhere():
    file = write_lines(Path("blank.jsonl"), without_labels(CLAIMS[:30]))
    supported = []
    for run, labels in enumerate(("supported,unsupported", "unsupported,supported")):
        world.run("kd-fit", "--unlabelled", file, "-s", run, "--set", f"labels={labels}", *sets(**FAST))
        supported.append([row["probabilities"]["supported"] for row in api.load(str(run)).predict(CLAIMS[:8])])
    assert supported[0] == pytest.approx(supported[1], abs=1e-6) and np.ptp(supported[0]) > 1e-4
    assert "cannot tell what a, b, c mean" in world.failure("kd-fit", "--unlabelled", file, "--set", "labels=a,b,c")


@pytest.mark.usefixtures("no_report")
def test_the_baseline_reads_no_more_of_a_document_than_the_encoders_do():
    # Only the last sentence tells the label, and it has no word of the claim.
    rows = [
        row | {"claim": row["claim"].split(" in ")[0], "evidence": f"{row['evidence']} Verdict {row['label']}."}
        for row in ROWS[:60]
    ]
    file = write_lines(Path("told.jsonl"), rows)
    accuracies = []
    for sentences in (1, 13):
        world.run("kd-fit", file, "-s", sentences, *sets(members=["coverage"], evidence_sentences=sentences))
        accuracies.append(read_json(f"{sentences}/linear.json")["validation"]["accuracy"])
    assert accuracies[0] < 0.7 < 0.9 < accuracies[1]
