import pytest

from allennlp_kd.runtime.exported import Exported
from allennlp_kd.runtime.loading import load
from tests import world
from tests.world import OPINIONS, kd_run, probabilities, read_csv, write_csv

ROWS = world.without_labels(OPINIONS[:300])


@pytest.fixture
def scored(monkeypatch):
    """The texts that the model is given, in chunks of 50."""
    explained, texts = Exported.explained, []

    def counting(model, rows):
        texts.extend(row.first for row in rows)
        return explained(model, rows)

    monkeypatch.setattr(Exported, "explained", counting)
    monkeypatch.setattr("allennlp_kd.runtime.bulk.ROWS_AT_ONCE", 100)
    return texts


def test_both_commands_give_one_table_from_a_folder_and_its_archive(fitted, exported, tmp_path):
    file = write_csv(tmp_path / "rows.csv", [*ROWS, ROWS[0] | {"text": ""}, ROWS[0] | {"text": "=1+1"}])
    kd_run("predict", exported, file, "--output", tmp_path / "light.csv")
    world.run("kd-predict", exported, file, "--output", tmp_path / "folder.csv")
    world.run("kd-predict", fitted, file, "--output", tmp_path / "archive.csv", "--precision", "fp32")
    light, archive = read_csv(tmp_path / "light.csv"), read_csv(tmp_path / "archive.csv")
    assert light == read_csv(tmp_path / "folder.csv") and list(light[0]) == list(archive[0])
    assert [(row["text"], row["label"]) for row in light] == [(row["text"], row["label"]) for row in archive]
    assert (len(light), light[-2]["label"], light[-1]["text"]) == (302, "", "'=1+1")


def test_equal_rows_are_scored_once(exported, scored, tmp_path):
    kd_run("predict", exported, write_csv(tmp_path / "rows.csv", ROWS[:70] * 3), "--output", tmp_path / "out.csv")
    table = read_csv(tmp_path / "out.csv")
    assert table == table[:70] * 3 and len(scored) == len({(row["text"], row["target"]) for row in ROWS[:70]})


def test_a_stopped_command_goes_on_without_losing_or_repeating_a_row(exported, scored, tmp_path, monkeypatch):
    command = ["predict", exported, write_csv(tmp_path / "rows.csv", ROWS), "--output"]
    kd_run(*command, tmp_path / "straight.csv")
    expected, explained = list(scored), Exported.explained
    scored.clear()

    def dying(model, rows):
        if len(scored) > 120:
            raise KeyboardInterrupt
        return explained(model, rows)

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(Exported, "explained", dying)
        kd_run(*command, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
    kd_run(*command, tmp_path / "out.csv")
    assert scored == expected and read_csv(tmp_path / "out.csv") == read_csv(tmp_path / "straight.csv")
    assert not list(tmp_path.glob(".*"))


def test_the_progress_of_another_model_is_not_taken_over(exported, tmp_path, monkeypatch):
    file = write_csv(tmp_path / "rows.csv", ROWS[:20])
    with monkeypatch.context() as patched:
        patched.setattr("allennlp_kd.runtime.journal.Journal.discard", lambda journal: None)
        kd_run("predict", exported / "committee", file, "--output", tmp_path / "out.csv")
    kd_run("predict", exported, file, "--output", tmp_path / "out.csv")
    expected = [row["confidence"] for row in load(exported).predict(ROWS[:20])]
    assert [float(row["confidence"]) for row in read_csv(tmp_path / "out.csv")] == pytest.approx(expected, abs=1e-4)


def test_a_cascade_passes_on_the_least_sure_rows(fitted, exported, tmp_path):
    rows = OPINIONS[400:1000]
    student, committee, mixed = (
        load(*own).predict(rows) for own in ([exported], [exported / "committee"], [exported, 0.3])
    )
    passed = [abs(own["confidence"] - other["confidence"]) > 1e-6 for own, other in zip(mixed, student, strict=True)]
    assert 0.15 < sum(passed) / len(rows) < 0.45
    expected = [own[is_passed] for *own, is_passed in zip(student, committee, passed, strict=True)]
    assert probabilities(mixed) == pytest.approx(probabilities(expected), abs=1e-5)
    by_confidence = [own for _, own in sorted(zip((row["confidence"] for row in student), passed, strict=True))]
    assert by_confidence == sorted(passed, reverse=True)
    file = write_csv(tmp_path / "rows.csv", world.without_labels(rows[:50]))
    world.run("kd-predict", fitted, file, "--output", tmp_path / "out.csv", "--cascade", 0.3, "--precision", "fp32")
    assert [row["label"] for row in read_csv(tmp_path / "out.csv")] == [row["label"] for row in mixed[:50]]


def test_mistakes_get_the_way_out(fitted, exported, tmp_path):
    file, output = write_csv(tmp_path / "rows.csv", ROWS[:3]), ["--output", tmp_path / "out.csv"]
    for arguments, expected in (
        ([fitted, file, *output], "--format onnx"),
        ([exported / "committee", file, *output, "--cascade", 0.2], "--with-committee"),
        ([exported, file, *output, "--cascade", 20], "from 0 to 1"),
        ([exported, file, *output, "--device", "cuda"], "runs on the CPU"),
        ([exported, file, "--output", exported / "kd.json"], "kd.json"),
        ([exported, file, *output, "--cluster", "local", "--shares", tmp_path / "s.csv"], "in one process"),
    ):
        assert expected in world.failure("predict", *arguments, command=kd_run)
    assert list(tmp_path.iterdir()) == [file]
