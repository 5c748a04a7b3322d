from collections import Counter
from dataclasses import replace

import pytest

from allennlp_kd.data.labels import STANCE, LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import hold_out
from allennlp_kd.errors import InputError
from allennlp_kd.readers.selection import Selection

LABELS = ["pro"] * 600 + ["against"] * 300 + ["none"] * 100
ROWS = [Row(f"text {n}", "tea", label, id=n, group=f"target {n % 2}") for n, label in enumerate(LABELS)]


def parts(rows=ROWS, labels=None, validation="other", test=None, **settings):
    """Every file has the same rows."""
    selection = Selection("file", validation, test, keeps_copies=True, **settings)
    return selection.parts(lambda *_: rows, labels or LabelSet(STANCE))


def counts(rows):
    return [sum(row.label == name for row in rows) for name in STANCE]


def test_splits_are_stratified_disjoint_and_announced(caplog):
    caplog.set_level("INFO")
    split = parts(validation=None, test="split")
    assert counts(split["test"]) == [90, 45, 15]
    assert counts(split["validation"]) == pytest.approx([51, 25.5, 8.5], abs=0.5)
    assert sorted(row.id for rows in split.values() for row in rows) == list(range(1000))
    assert "No validation file" in caplog.text
    assert split == parts(validation=None, test="split") != parts(validation=None, test="split", seed=1)


def test_equal_texts_stay_on_one_side():
    rows = [Row(f"text {n % 97}", f"target {n}", label) for n, label in enumerate(LABELS)]
    texts = [{row.first for row in part} for part in parts(rows, validation=None, test="split").values()]
    assert sum(map(len, texts)) == 97


def test_samples_are_stratified_nested_and_in_file_order():
    small, large = (parts(max_instances=size)["train"] for size in (100, 300))
    assert counts(small) == [60, 30, 10]
    assert Counter(row.group for row in small) == {"target 0": 50, "target 1": 50}
    assert set(small) < set(large)
    assert small == sorted(small, key=lambda row: row.id)


def test_balance_touches_training_rows_only():
    chosen = parts(max_instances=500, max_validation_instances=50, balance=True, target_validation="far")
    assert {name: counts(rows) for name, rows in chosen.items()} == {
        "train": [200, 200, 100],
        "validation": [30, 15, 5],
        "target_validation": [30, 15, 5],
    }


def test_ignored_rows_are_counted():
    found = parts(labels=LabelSet(STANCE[:2], ("none",)))
    assert counts(found["train"]) == [600, 300, 0]
    assert "100 rows of file that are labelled none" in found.left_out


def test_too_little_data_is_explained():
    with pytest.raises(InputError, match=r"too few different texts.*--set validation=FILE"):
        parts(ROWS[::300], validation=None)
    with pytest.raises(InputError, match="no training row labelled 'none'"):
        parts(ROWS[:900])
    with pytest.raises(InputError, match="max_instances=2 leaves no row"):
        parts(max_instances=2)


def test_a_rows_split_key_target_and_group_are_three_things():
    rows = [replace(row, split_key=f"author {row.id % 50}", target="tea") for row in ROWS]
    kept, held = hold_out(rows, 0.2, seed=1)
    assert held and {row.split_key for row in kept}.isdisjoint(row.split_key for row in held)
    assert ({row.target for row in held}, {row.group for row in held}) == ({"tea"}, {"target 0", "target 1"})
