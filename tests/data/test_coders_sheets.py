"""Sheets with several labels to a text, as coders and their tools fill them in."""

import re
from collections import Counter
from pathlib import Path

import pytest

from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.data.votes import with_votes_joined
from allennlp_kd.errors import InputError
from allennlp_kd.tables.table import Table
from allennlp_kd.tables.writing import write_table
from tests import world
from tests.world import read_csv

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
TAGS = read_codebook(CASES / "codes.yaml")
QUESTIONS = {"tone": {"labels": ["warm", "cold"]}, "tag": {"several": True, "labels": ["cost", "safety"]}}
TWO = read_codebook({"questions": QUESTIONS})
COUNTS = [46, 47, 52]
"""How many of the 90 texts speak of cost, safety and noise."""


def plain(ticks):
    return list(ticks.yes) if ticks.no is None else dict.fromkeys(ticks.yes, "yes") | dict.fromkeys(ticks.no, "no")


def is_tagged(answer):
    return answer.question == "tag" and answer.label


def tags_in(path, codebook=TAGS, **options):
    rows = with_votes_joined(StanceLayout(codebook=codebook, **options).rows(path, "train"))
    return [next((plain(answer.label) for answer in row.answers if is_tagged(answer)), None) for row in rows]


@pytest.fixture
def tags(tmp_path):
    def read(table, codebook=TAGS, **options):
        (tmp_path / "sheet.csv").write_text(table)
        return tags_in(tmp_path / "sheet.csv", codebook, **options)

    return read


def sheet(header, cells):
    return "\n".join([f"text,{header}", *(f"text {number},{cell}" for number, cell in enumerate(cells))])


@pytest.mark.parametrize(
    "name, codebook",
    [
        ("joined_codes.csv", "codes.yaml"),
        ("row_per_code.csv", "codes.yaml"),
        ("second_code_column.csv", "codes.yaml"),
        ("numbered_code_columns.csv", "codes.yaml"),
        ("multi_hot.jsonl", "codes.yaml"),
        ("multi_hot.jsonl", "codes_as_numbers.yaml"),
    ],
)
def test_every_form_gives_the_same_labels(name, codebook):
    codebook = read_codebook(CASES / codebook)
    tags = tags_in(CASES / name, codebook)
    counts = Counter(label for labels in tags for label in labels)
    assert len(tags) == 90 and [counts[label] for label in codebook.questions[0].labels] == COUNTS


@pytest.mark.parametrize("ids", ["absent", "numbering the rows"])
def test_a_row_for_each_label_is_joined_by_its_text_where_ids_tell_nothing(tmp_path, ids):
    rows = read_csv(CASES / "row_per_code.csv")
    rows = [row | {"id": None if ids == "absent" else number} for number, row in enumerate(rows)]
    write_table(tmp_path / "rows.csv", rows)
    assert tags_in(tmp_path / "rows.csv") == tags_in(CASES / "joined_codes.csv")


def test_taguettes_exports_give_the_true_shares(tmp_path):
    rows = [
        {"content" if key == "text" else key: row[key] for key in row} for row in read_csv(CASES / "row_per_code.csv")
    ]
    write_table(tmp_path / "all_tags.csv", rows)
    (tmp_path / "codebook.csv").write_text("tag,description,number of highlights\ncost,,46\nsafety,,47\nnoise,,52\n")
    fit = ("kd-fit", tmp_path / "all_tags.csv", "--codebook", tmp_path / "codebook.csv", "-s", tmp_path / "run")
    world.run(*fit, "--generations", 0, "--set", "members=ngrams")
    world.run("kd-shares", tmp_path / "run", CASES / "codes_corpus.csv", "--output", tmp_path / "shares.csv")
    shares = [float(row["share"]) for row in read_csv(tmp_path / "shares.csv")]
    assert shares == pytest.approx([count / 90 for count in COUNTS], abs=1e-3)


def test_rows_are_joined_for_each_coder_and_a_repeated_label_is_another_copy(tags, tmp_path):
    assert tags("text,tag\na,cost\na,noise\na,cost\nb,cost") == [["cost", "noise"], ["cost"], ["cost"]]
    tags("id,text,coder,tag\n1,a,ann,cost\n1,a,bo,cost\n1,a,ann,noise")
    (row,) = with_votes_joined(StanceLayout(codebook=TAGS).rows(tmp_path / "sheet.csv", "train"))
    assert {coder: plain(vote) for coder, vote in row.answers[0].votes} == {"ann": ["cost", "noise"], "bo": ["cost"]}


def test_where_a_cell_lists_several_labels_a_coders_later_row_is_a_correction(tags):
    table = "id,text,coder,tag\n1,a,ann,cost\n2,b,ann,cost;safety\n1,a,ann,noise"
    assert tags(table) == [None, ["cost", "safety"], ["noise"]]


def test_the_rows_of_one_text_must_agree_on_its_other_answers(tags):
    assert tags("id,text,tone,tag\n1,a,,cost\n1,a,warm,safety", TWO) == [["cost", "safety"]]
    with pytest.raises(InputError, match=r"line 3 repeats the text of .*line 2 .* another answer to 'tone'"):
        tags("id,text,tone,tag\n1,a,cold,cost\n1,a,warm,safety", TWO)


def test_numbered_columns_that_repeat_each_other_are_not_taken_for_one_persons_labels(tags):
    table = sheet("tag 1,tag 2", ["cost,cost", "noise,noise", "cost,safety"])
    with pytest.raises(InputError, match="--set 'coders=tag 1,tag 2'"):
        tags(table)
    assert tags(table, coders=("tag 1", "tag 2"))[:2] == [["cost"], ["noise"]]


def test_a_column_that_is_only_named_like_a_label_is_no_tick(tags):
    assert tags("text,tag,Cost\na,noise,1\nb,cost,120") == [["noise"], ["cost"]]


def test_two_numbers_are_ticks_only_if_every_row_has_two(tags):
    codebook = read_codebook({"questions": {"tag": {"several": True, "labels": [0, 1]}}})
    assert tags(sheet("tag", ['"[0, 1]"', '"[1, 0]"']), codebook) == [["1"], ["0"]]
    assert tags(sheet("tag", ['"[0, 1]"', "[1]"]), codebook) == [["0", "1"], ["1"]]


@pytest.mark.parametrize("header, ticked, blank", [("cost,safety", "x,", ","), ("tag", "cost", "")])
def test_no_tick_in_a_row_that_was_otherwise_coded_means_none(tags, header, ticked, blank):
    cells = [f"warm,{ticked}", *[f"cold,{blank}"] * 11] * 5 + [f",{blank}"] * 3
    assert tags(sheet(f"tone,{header}", cells), TWO) == [["cost"], *[[]] * 11] * 5 + [None] * 3


def test_shares_count_the_rows_without_a_tick(tmp_path):
    rows = [
        {"text": f"{'Too dear' if n % 12 == 0 else 'A bus'} number {n}", "tone": ["warm", "cold"][n % 2]}
        | {"cost": "x" * (n % 12 == 0), "safety": "x" * (n % 10 == 0)}
        for n in range(120)
    ]
    write_table(tmp_path / "sheet.xlsx", rows)
    write_table(tmp_path / "corpus.csv", [{"text": row["text"]} for row in rows])
    (tmp_path / "codes.yaml").write_text(TWO.dumps())
    fit = ("kd-fit", tmp_path / "sheet.xlsx", "--codebook", tmp_path / "codes.yaml", "-s", tmp_path / "run")
    world.run(*fit, "--generations", 0, "--set", "members=ngrams")
    world.run("kd-shares", tmp_path / "run", tmp_path / "corpus.csv", "--output", tmp_path / "shares.csv")
    shares = {row["label"]: float(row["share"]) for row in read_csv(tmp_path / "shares.csv")}
    assert shares == pytest.approx({"warm": 1 / 2, "cold": 1 / 2, "cost": 1 / 12, "safety": 1 / 10}, abs=1e-3)


def test_a_blank_is_no_answer_from_a_coder_who_writes_none_or_to_a_question_that_nobody_answered(tags):
    assert tags(sheet("tone,tag", ["warm,none", "warm,", "cold,cost", "cold,"]), TWO) == [[], None, ["cost"], None]
    assert tags(sheet("tone,tag", ["warm,", "cold,"]), TWO) == [None, None]
    assert tags(sheet("tag", ["cost", "", "none", ""])) == [["cost"], None, [], None]
    assert tags(sheet("tag", ["cost", "NA"])) == [["cost"], None]
    table = sheet("coder,tone,tag", ["ann,warm,none", "ann,warm,", "bo,warm,", "bo,cold,cost"])
    assert tags(table, TWO) == [[], None, [], ["cost"]]


@pytest.mark.parametrize(
    "codebook, header, cells, message",
    [
        (TAGS, "tag", ["cost", "", "noise"], "line 3: 1 row(s) have no label for 'tag', and no row says none"),
        (TAGS, "cost,safety,noise", ["x,,", ",,"], "no row says none"),
        (TWO, "tone,tag", ["warm,none", *["warm,"] * 9, "cold,cost"], "9 row(s) have no label for 'tag', and only 1"),
        (TWO, "tone,tag", ["warm,cost"] * 20 + ["cold,"] * 20, "line 22: 20 row(s) have no label for 'tag', and they"),
    ],
)
def test_blanks_that_could_mean_either_are_refused(tags, codebook, header, cells, message):
    with pytest.raises(InputError, match=re.escape(message)):
        tags(sheet(header, cells), codebook)


def test_with_numbers_for_labels_numbered_columns_are_ticks_or_a_list(tags):
    codebook = read_codebook({"questions": {"tag": {"several": True, "labels": [1, 2, 3]}}})
    assert tags(sheet("tag_1,tag_2,tag_3", ["0,1,1"]), codebook) == [["2", "3"]]
    assert tags(sheet("tag_1,tag_2", ["3,1", "2,"]), codebook) == [["1", "3"], ["2"]]
    assert tags('{"text": "a", "tag_2": 1}\n{"text": "b", "tag_1": 1, "tag_3": 1}', codebook) == [["2"], ["1", "3"]]


def test_further_labels_are_not_passed_over_by_a_model_of_one_label(tmp_path):
    settings = ("-s", tmp_path / "run", "--set", 'columns={"label": "tag"}', "--set", "members=ngrams", "--dry-run")
    assert "as 55 texts do" in world.failure("kd-fit", CASES / "row_per_code.csv", *settings)
    refusal = world.failure("kd-fit", CASES / "second_code_column.csv", *settings)
    assert "'tag 2' gives this row a second label" in refusal and "--set 'coders=tag,tag 2'" in refusal


@pytest.mark.parametrize("others", [{}, {"tone": {"labels": ["calm", "angry"]}}])
def test_a_second_code_column_is_refused_only_if_it_adds_a_label(others):
    codebook = read_codebook({"questions": {"tag": {"labels": ["Cost", "Noise"]}} | others})

    def rows(second):
        records = [{"text": "a", "tag": "cost", "tag 2": ""}, {"text": "b", "tag": "cost", "tag 2": second}]
        table = Table.of([record | {"tone": "calm"} for record in records], "sheet")
        return StanceLayout(codebook=codebook).rows(table, "train")

    with pytest.raises(InputError, match="sheet, row 1: the column 'tag 2' gives this row a second label, 'noise'"):
        rows("noise")
    assert rows("ask Ben") == rows("Cost") == rows("NA")


def test_a_number_is_its_label_in_any_digits_and_format(tags):
    codebook = read_codebook({"questions": {"tag": {"several": True, "labels": [1, 2, 12]}}})
    assert tags(sheet("tag", ["\uff11", "\u0661\u0662", "2E+00", "1.20E+01"]), codebook) == [
        ["1"],
        ["12"],
        ["2"],
        ["12"],
    ]
