from pathlib import Path

import pytest

from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError

LAYOUTS = Path(__file__).parents[2] / "fixtures" / "layouts"


def test_the_ckd_release():
    rows = StanceLayout().rows(LAYOUTS / "ckd.csv")
    assert [(row.first, row.label) for row in rows[:2]] == [
        ("Helmets on, heads safe & sound.", "favor"),
        ("Nobody asked for this rule. Scrap it.", "against"),
    ]
    assert (rows[0].id, rows[0].group) == ("1400000000000000001", "bike helmets")


def test_covid19_targets_are_spelt_as_in_the_ckd_release():
    rows = StanceLayout().rows(LAYOUTS / "covid19.csv")
    assert [row.second for row in rows] == ["face masks", "stay at home orders"]


@pytest.mark.parametrize(
    ("part", "ids"),
    [(None, "a1 a2 a3 b1 b2"), ("train", "a1 b1"), ("validation", "a2"), ("test", "a3 b2")],
)
def test_unquoted_topic_files_lose_no_row_and_split_by_their_set_column(part, ids):
    assert [row.id for row in StanceLayout().rows(LAYOUTS / "ukp", part)] == ids.split()


def test_a_file_of_one_part_can_serve_as_any(tmp_path):
    (tmp_path / "val.csv").write_text("text,set,label\na,val,pro\nb,val,con\n")
    assert len(StanceLayout().rows(tmp_path / "val.csv", "test")) == 2


def test_a_row_in_no_part_is_not_dropped(tmp_path):
    (tmp_path / "all.csv").write_text("text,set,label\na,train,pro\nb,test,pro\nc,trian,pro\n")
    with pytest.raises(InputError, match="line 4: the set column holds 'trian'"):
        StanceLayout().rows(tmp_path / "all.csv", "train")


@pytest.mark.parametrize(("path", "part"), [("pstance", "train"), ("pstance/raw_train_*.csv", None)])
def test_one_file_for_each_target(path, part):
    rows = StanceLayout().rows(LAYOUTS / path, part)
    assert [row.group for row in rows] == ["Ada Marsh", "Ada Marsh", "Ben Quill"]


@pytest.mark.parametrize(
    ("name", "columns", "found"),
    [
        ("covid19_ids_only.csv", (), "'Tweet Id', 'Target', 'Stance'"),
        ("covid19_ids_only.csv", (("text", "Tweet Id"),), "'Tweet Id', 'Target', 'Stance'"),
        ("ukp_no_sentences.tsv", (), "'topic', 'retrievedUrl'"),
    ],
)
def test_ids_and_dashes_are_never_read_as_text(name, columns, found):
    with pytest.raises(InputError, match=f"text is missing.*columns found are: {found}"):
        StanceLayout(columns).rows(LAYOUTS / name)


def test_labels_are_optional_and_unchecked(tmp_path):
    (tmp_path / "mixed.csv").write_text("text,label\na,\nb, Whatever \n")
    rows = StanceLayout().rows(tmp_path / "mixed.csv")
    assert [(row.label, row.second, row.group) for row in rows] == [(None, "", None), ("whatever", "", None)]


def test_the_standard_keys_work_beside_named_columns():
    layout = StanceLayout(columns=(("text", "Answer"), ("target", "Question")))
    named = layout.row({"answer": "Yes", "Question": "tea", "id": 7}, "here")
    assert named == layout.row({"text": "Yes", "target": "tea", "id": 7}, "here")
    assert (named.first, named.second, named.id) == ("Yes", "tea", 7)


def test_a_misspelt_column_stops_training(tmp_path):
    (tmp_path / "own.csv").write_text("text,Question\nYes,tea\n")
    with pytest.raises(InputError, match=r"no column 'Qestion'.*'Question'"):
        StanceLayout(columns=(("target", "Qestion"),)).rows(tmp_path / "own.csv", "train")
    with pytest.raises(InputError, match="Did you mean 'target'"):
        StanceLayout(columns=(("targt", "Question"),))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"text": " ", "target": "tea"}, "text is missing"),
        ({"text": ["a"], "target": "tea"}, "one string"),
        ({"text": "a", "Text": "b"}, "two columns"),
        ({"text": "a"}, "--target"),
        ({"text": "a", "target": None}, "--target"),
    ],
)
def test_a_faulty_record_is_named(record, message):
    with pytest.raises(InputError, match=f"here: .*{message}"):
        StanceLayout(needs_target=True).row(record, "here")


def test_cleaning():
    record = {"text": "Go &amp; #WearAMask2020 🙂 https://a.example/?b&copy=1 \ud83d"}
    assert StanceLayout().row(record, "").first == "Go & #WearAMask2020 🙂 https://a.example/?b&copy=1"
    layout = StanceLayout(clean=True)
    row = layout.with_target(layout.row(record, ""), "Ada Marsh")
    assert (row.first, row.second, row.group) == ("go & wear a mask 2020", "ada marsh", "Ada Marsh")
