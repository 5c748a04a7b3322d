"""Which rows are answers about one item, and which label the item then has."""

import csv
from collections import Counter
from pathlib import Path

import pytest

from allennlp_kd import api
from allennlp_kd.data.items import REPLACED
from allennlp_kd.data.labels import STANCE, LabelSet
from allennlp_kd.data.sampling import split_key
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.data.votes import with_shares, with_votes_joined
from allennlp_kd.errors import InputError
from allennlp_kd.fitting.components.selection import OutOfFold
from allennlp_kd.readers.selection import Selection

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
LABELS = LabelSet(STANCE)


def by_csv_module(name):
    with (CASES / name).open(newline="") as file:
        return list(csv.DictReader(file))


def items_in(path, **reading):
    rows = with_votes_joined(StanceLayout(**reading).rows(path, "train"))
    return [with_shares(row, LABELS) for row in rows if row.withheld != REPLACED]


def parts_of(path, **selection):
    selection = OutOfFold(str(path), None, None, connected=True, **selection)
    return selection.parts(StanceLayout().rows, LABELS)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return save


def test_equal_texts_with_different_ids_all_count_and_share_a_fold():
    written = by_csv_module("repeated_with_annotator.csv")
    train = parts_of(CASES / "repeated_with_annotator.csv")["train"]
    assert Counter(row.label for row in train) == Counter(record["label"] for record in written)
    assert len({split_key(row) for row in train if row.first == "Hands off our harbour!"}) == 1


def test_coders_who_agree_on_every_id_have_an_alpha_of_one():
    found = api.agreement(CASES / "coders_same_text.csv")
    assert (found["rows"], found["disagreements"], found["alpha"]) == (27, 0, 1)


def test_one_id_with_two_targets_is_two_items(saved):
    table = "id,text,target,coder,label\n1,a,trams,anna,favor\n1,a,buses,anna,against\n1.0,a,trams,ben,favor\n"
    assert [(row.group, len(row.votes)) for row in items_in(saved(table))] == [("trams", 2), ("buses", 1)]


def test_ids_that_only_number_the_answers_do_not_part_an_item(saved):
    lines = [f"{number},text {number // 2},{('anna', 'ben')[number % 2]},favor" for number in range(24)]
    items = items_in(saved("\n".join(["id,text,coder,label", *lines])))
    assert [len(row.votes) for row in items] == [2] * 12


def test_without_ids_a_repeated_text_still_counts_each_time(saved):
    table = "text,coder,label\n" + "Hands off,anna,against\nHands off,ben,against\n" * 3
    assert [len(row.votes) for row in items_in(saved(table))] == [2, 2, 2]


def test_without_ids_a_repeat_that_may_be_a_correction_is_refused(saved):
    with pytest.raises(InputError, match=r"line 3: anna also labelled this text in .*line 2.*column named 'id'"):
        items_in(saved("text,coder,label\na,anna,favor\na,anna,against\n"))


def test_a_coders_later_answer_replaces_the_earlier_one():
    by_time = sorted(by_csv_module("coder_corrects_self.csv"), key=lambda record: record["updated_at"])
    latest = {record["id"]: record["label"] for record in by_time}
    items = items_in(CASES / "coder_corrects_self.csv")
    assert len(items) == 36 and {row.id: row.label for row in items} == latest


@pytest.mark.parametrize(
    "times", [("2024-01-02", "2024-01-01"), ("1000", "999"), ("2024-01-01T09:00Z", "2024-01-01T10:00+02:00")]
)
def test_the_later_answer_is_told_by_its_time_and_not_its_line(saved, times):
    table = f"id,text,coder,label,updated_at\n1,a,anna,favor,{times[0]}\n1,a,anna,against,{times[1]}\n"
    assert [row.label for row in items_in(saved(table))] == ["favor"]


def test_times_that_do_not_show_the_later_answer_are_refused(saved):
    with pytest.raises(InputError, match="do not show which answer is the later one"):
        items_in(saved("id,text,coder,label,updated_at\n1,a,anna,favor,1/2/24\n1,a,anna,against,2/1/24\n"))


def test_files_that_label_the_same_items_are_coders():
    items = items_in(CASES / "file_per_coder")
    assert [[coder for coder, _ in row.votes] for row in items] == [["coder_a", "coder_b"]] * 36


def test_batches_that_each_count_from_one_are_not_coders(saved, tmp_path):
    saved("id,text,label\n1,a,favor\n2,b,none\n", "first.csv")
    saved("id,text,label\n1,c,favor\n2,d,none\n", "second.csv")
    assert [(row.first, row.votes) for row in items_in(tmp_path)] == [(text, ()) for text in "abcd"]


def test_the_users_id_is_read_before_a_tools():
    ids = {record["id"] for record in by_csv_module("two_id_columns.csv")}
    assert {row.id: len(row.votes) for row in items_in(CASES / "two_id_columns.csv")} == dict.fromkeys(ids, 2)


def test_a_label_beside_the_votes_is_the_truth(saved):
    path = saved("text,anna,ben,carl,label\na,favor,favor,none,against\nb,favor,favor,none,\n")
    settled, unsettled = items_in(path, coders=("anna", "ben", "carl"))
    assert (settled.label, settled.shares, len(settled.votes)) == ("against", None, 3)
    assert (unsettled.label, unsettled.shares) == ("favor", pytest.approx((2 / 3, 0, 1 / 3)))


def test_a_missing_value_is_no_vote():
    votes = [[record[coder] for coder in ("anna", "ben", "carl")] for record in by_csv_module("coders_na.csv")]
    given = [[vote for vote in row if vote != "NA"] for row in votes]
    found = api.agreement(CASES / "coders_na.csv", ["anna", "ben", "carl"])
    assert found["rows"] == sum(len(row) > 1 for row in given)
    assert found["disagreements"] == sum(len(set(row)) > 1 for row in given)


def test_votes_for_one_label_say_why_there_is_no_alpha():
    with pytest.raises(InputError, match="alpha is not defined, since every vote is for the same label"):
        api.agreement(CASES / "coders_one_value.csv", ["anna", "ben"])


def test_corrections_are_learnt_and_every_held_out_part_keeps_its_first_labels(saved):
    path = str(saved("text,label,first_label\na,favor,against\nb,against,none\nc,none,favor\n"))
    selection = Selection(path, path, path, target_validation=path, target_test=path, keeps_copies=True)
    for parts in (selection.parts(StanceLayout().rows, LABELS), parts_of(path)):
        assert [row.label for row in parts.pop("train")] == ["favor", "against", "none"]
        assert {tuple(row.label for row in rows) for rows in parts.values()} == {("against", "none", "favor")}
