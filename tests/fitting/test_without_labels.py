import shlex
from pathlib import Path

import numpy as np
import pandas
import pytest

from allennlp_kd import api
from tests import world
from tests.world import CLAIMS, FAST, OPINIONS, read_json, sets, without_labels, write_csv, write_lines

pytestmark = pytest.mark.usefixtures("small_recipes")
STANCES = ["--set", "labels=favor,against,none"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_untrained_members_teach_a_student_and_the_user_is_led_to_the_first_labels(encoder, capsys):
    file = write_csv(Path("rows.csv"), without_labels(OPINIONS[:400]))
    world.run(
        "kd-fit",
        "--unlabelled",
        file,
        *STANCES,
        *sets(encoder=encoder, epochs=10, learning_rate=0.003, freeze_embeddings=False, **FAST),
    )
    said = capsys.readouterr().out
    for text in (" ".join(said.split()), Path("runs/rows/report.html").read_text(encoding="utf-8")):
        assert "its scores are unknown and its probabilities are uncalibrated" in text
    summary = read_json("runs/rows/summary.json")
    assert summary["best_generation"] == 1 and [own["validation"] for own in summary["generations"]] == [{}, {}]
    student, committee = (world.probabilities(api.load(f"runs/rows/gen{n}").predict(OPINIONS[500:600])) for n in "10")
    assert np.abs(np.subtract(student, committee)).mean() < np.abs(np.subtract(1 / 3, committee)).mean() * 0.75

    predict = ["kd-predict", "runs/rows", file, "--output", "out.csv"]
    world.run(*predict)
    assert "uncalibrated" in capsys.readouterr().err
    for flags in (["--shares", "shares.csv"], ["--priors", "estimate"], ["--cascade", "0.2"]):
        assert "no labels have checked" in world.failure(*predict, *flags)
    world.run("kd-export", "runs/rows", "onnx", "--format", "onnx")
    assert "uncalibrated" in Path("onnx/README.md").read_text(encoding="utf-8")

    world.run(*shlex.split(said.splitlines()[-1]))
    command, sheets = shlex.split(capsys.readouterr().out.splitlines()[-1]), pandas.read_excel("review.xlsx", None)
    assert {title: len(sheet) for title, sheet in sheets.items()} == {"next": 200, "labelled": 0}
    sheets["next"]["label"] = sheets["next"]["text"].map({row["text"]: row["label"] for row in OPINIONS})
    with pandas.ExcelWriter("review.xlsx") as workbook:
        for title, sheet in sheets.items():
            sheet.to_excel(workbook, sheet_name=title, index=False)
    world.run(*command, *sets(members=["ngrams"]), "--generations", 0)
    assert set(api.shares("runs/review", file)["method"]) == {"ppi"}


def test_claims_with_blank_labels_get_the_committee_and_test_rows_give_a_score(entailer, capsys):
    file = write_lines(Path("claims.jsonl"), [row | {"label": ""} for row in CLAIMS[:30]])
    test = write_lines(Path("test.jsonl"), CLAIMS[400:])
    world.run("kd-fit", file, "--test", test, "--set", "labels=supports,refutes,nei", *sets(encoder=entailer, **FAST))
    assert "Only the test rows give a score" in " ".join(capsys.readouterr().out.split())
    (only,) = read_json("runs/claims/summary.json")["generations"]
    found = [row["label"] for row in api.load("runs/claims").predict(CLAIMS[400:])]
    assert only["test"]["accuracy"] == pytest.approx(np.mean(np.array(found) == [row["label"] for row in CLAIMS[400:]]))
    world.run("kd-calibrate", "runs/claims", test, "--output", "calibrated.tar.gz")
    world.run("kd-predict", "calibrated.tar.gz", file, "--output", "out.csv", "--priors", "estimate")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "--set labels=favor,against,none"),
        ([*STANCES, "--set", "members=ngrams"], "ngrams needs labelled rows"),
        ([*STANCES, "--set", "keep=student"], "100 or more"),
    ],
)
def test_what_needs_labels_is_refused(flags, expected):
    file = write_csv(Path("rows.csv"), without_labels(OPINIONS[:20]))
    assert expected in world.failure("kd-fit", "--unlabelled", file, *flags)
