"""The exports of labelling tools and crowd platforms, and what else their files hold besides texts and labels."""

import csv
import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from allennlp_kd.data import tools
from allennlp_kd.data.labels import labels_in
from allennlp_kd.data.provenance import of_tables
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.data.votes import with_votes_joined
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import origins_of
from allennlp_kd.tables.writing import write_table

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
LAYOUT = StanceLayout()
FOR_PREDICTION = StanceLayout(allow_blank=True)


def by_json_module(name):
    return [json.loads(line) for line in (CASES / name).read_text().splitlines()]


def items_in(path, layout=LAYOUT):
    return with_votes_joined(layout.rows(path, "train"))


def votes_in(path, layout=LAYOUT):
    return [[vote for _, vote in row.votes] for row in items_in(path, layout) if row.votes]


def said_of(path):
    return "\n".join(of_tables(origins_of(row.where for row in LAYOUT.rows(path, "train")), LAYOUT))


@pytest.fixture
def saved(tmp_path):
    def save(records, name="export.jsonl"):
        write_table(tmp_path / name, records)
        return tmp_path / name

    return save


def annotation(coder, *choices, question="stance", **more):
    result = {"from_name": question, "type": "choices", "value": {"choices": list(choices)}}
    return {"completed_by": coder, "result": [result], **more}


def task(*annotations, **more):
    return {"id": 1, "data": {"text": "a"}, "annotations": list(annotations), **more}


def test_only_the_labels_that_were_accepted_in_prodigy_are_learnt():
    records = by_json_module("accept_reject.jsonl")
    accepted = [(record["text"], record["label"].lower()) for record in records if record["answer"] == "accept"]
    assert [(row.first, row.label) for row in items_in(CASES / "accept_reject.jsonl") if row.label] == accepted
    assert len(accepted) == 18 and "Prodigy" in said_of(CASES / "accept_reject.jsonl")


def test_prodigys_ticked_options_are_votes_of_its_annotators(saved):
    shared = {"text": "a", "_input_hash": -7, "_task_hash": 1, "answer": "accept"}
    records = [shared | {"accept": [label], "_annotator_id": coder} for coder, label in ("xa", "yb")]
    assert [row.votes for row in items_in(saved(records))] == [(("x", "a"), ("y", "b"))]


@pytest.mark.parametrize("name", ["crowd_rejected.csv", "crowd_short_rows.csv"])
def test_rejected_work_from_mechanical_turk_is_no_vote(name):
    with (CASES / "crowd_rejected.csv").open(newline="") as file:
        approved = [record["label"] for record in csv.DictReader(file) if record["AssignmentStatus"] == "Approved"]
    votes = votes_in(CASES / name)
    assert (len(votes), len(approved)) == (24, 48)
    assert [vote for item in votes for vote in item] == approved


@pytest.mark.parametrize(
    "answer",
    [
        {"Answer.sentiment.label": "favor"},
        {"Answer.view.favor": "true", "Answer.view.against": "false"},
        {"Answer.taskAnswers": '[{"sentiment": {"label": "favor"}}]'},
        {"Answer.taskAnswers": '[{"view": {"favor": true, "against": false}}]'},
    ],
)
def test_each_form_of_an_answer_from_mechanical_turk(saved, answer):
    assert votes_in(saved([{"HITId": "H", "WorkerId": "W", "Input.text": "a"} | answer], "batch.csv")) == [["favor"]]


def test_tainted_judgments_from_appen_and_rejected_ones_from_toloka_are_no_votes(saved):
    appen = [
        {"_unit_id": 5, "_id": number, "_worker_id": number, "_tainted": tainted, "label": label, "text": "a"}
        for number, (tainted, label) in enumerate([("false", "favor"), ("true", "against"), ("false", "none")])
    ]
    toloka = [
        {
            "INPUT:text": "a",
            "OUTPUT:result": label,
            "ASSIGNMENT:task_id": "t",
            "ASSIGNMENT:worker_id": label,
            "ASSIGNMENT:status": status,
        }
        for status, label in [("APPROVED", "favor"), ("REJECTED", "against"), ("SUBMITTED", "none")]
    ]
    assert votes_in(saved(appen, "appen.csv")) == votes_in(saved(toloka, "toloka.tsv")) == [["favor", "none"]]


@pytest.mark.parametrize("name", ["export.jsonl", "export.csv", "export.parquet"])
def test_a_list_of_one_label_is_that_label_and_an_empty_one_is_none(saved, name):
    rows = items_in(saved(by_json_module("list_labels.jsonl"), name))
    assert Counter(row.label for row in rows) == {"favor": 12, "against": 12, "none": 12, None: 12}


@pytest.mark.parametrize("name", ["export.jsonl", "export.csv"])
def test_each_response_in_argilla_is_a_vote(saved, name):
    records = by_json_module("responses_lists.jsonl")
    assert votes_in(saved(records, name)) == [record["label.responses"] for record in records]


def test_label_studios_tasks_give_their_texts_and_choices():
    tasks = json.loads((CASES / "nested_annotations.json").read_text())
    written = [(task["data"]["text"], *task["annotations"][0]["result"][0]["value"]["choices"]) for task in tasks]
    assert [(row.first, row.label) for row in items_in(CASES / "nested_annotations.json")] == written
    assert "the answers to 'stance'" in said_of(CASES / "nested_annotations.json")


def test_cancelled_annotations_and_predictions_are_no_votes_and_ground_truth_settles(saved):
    annotations = [annotation(1, "favor"), annotation(2, "none", was_cancelled=True), annotation(3, "favor")]
    annotations.append(annotation(4, "against", ground_truth=True))
    (row,) = items_in(saved([task(*annotations, predictions=[annotation(5, "none")])]))
    assert (row.label, row.answer.adjudicated) == ("against", True)
    assert row.votes == (("1", "favor"), ("3", "favor"), ("4", "against"))


def test_label_studios_flat_export_has_a_row_for_each_vote(saved):
    shared = {"id": 7, "text": "a", "lead_time": 2.5}
    records = [shared | {"annotator": coder, "annotation_id": coder, "stance": "favor"} for coder in (1, 2)]
    assert votes_in(saved(records, "export.csv")) == [["favor", "favor"]]


def test_answers_to_several_questions_need_one_to_be_named(saved):
    path = saved([task(annotation(1, "calm", question="tone"), annotation(1, "rail", question="theme"))])
    with pytest.raises(InputError, match="several questions: 'tone', 'theme'"):
        items_in(path)
    assert votes_in(path, StanceLayout((("label", "theme"),))) == [["rail"]]


@pytest.mark.parametrize(
    "record",
    [
        {"text": "a", "label": ["favor", "against"]},
        {"text": "a", "label": "['favor', 'against']"},
        {"text": "a", "label": "favor#against"},
        {"text": "a", "label": "favor;against"},
        {"text": "a", "label": "favor, against"},
        {"HITId": "H", "WorkerId": "W", "Input.text": "a", "Answer.label": "favor|against"},
        {"text": "a", "annotator": 1, "annotation_id": 1, "lead_time": 1, "label": '{"choices": ["favor", "against"]}'},
        task(annotation(1, "favor", "against")),
    ],
)
def test_several_labels_in_a_cell_are_never_a_new_class(saved, record):
    path = saved([{"text": "b", "label": "favor"}, {"text": "c", "label": "against"}, record])
    with pytest.raises(InputError, match=r"line 3: .*several labels"):
        labels_in(items_in(path))
    assert len(FOR_PREDICTION.rows(path)) == 3


@pytest.mark.parametrize(
    "name",
    [
        "accept_reject.jsonl",
        "crowd_short_rows.csv",
        "responses_lists.jsonl",
        "coder_corrects_self.csv",
        "file_per_coder",
    ],
)
def test_plain_records_in_a_workbook_give_the_same_labels_and_votes(saved, name):
    workbook = saved([cells for cells, _ in LAYOUT.plain_records(CASES / name, "train")], "plain.xlsx")
    found = [
        [(row.first, row.label, row.votes, row.withheld) for row in items_in(path)] for path in (workbook, CASES / name)
    ]
    assert found[0] == found[1]


def test_a_row_with_an_id_and_nothing_else_is_counted_as_empty():
    assert len(items_in(CASES / "blank_row_no_label.csv")) == 36
    assert "1 line(s) empty skipped" in said_of(CASES / "blank_row_no_label.csv")


def test_a_deleted_post_has_no_text():
    with (CASES / "removed_posts.csv").open(newline="") as file:
        texts = [record["text"] for record in csv.DictReader(file)]
    expected = ["" if text in ("[deleted]", "[removed]") else text for text in texts]
    assert [row.first for row in FOR_PREDICTION.rows(CASES / "removed_posts.csv")] == expected
    assert "" in expected


def test_a_tweet_that_was_cut_off_is_read_in_full(saved):
    whole = [record["extended_tweet"]["full_text"] for record in by_json_module("cut_tweets.jsonl")]
    assert [row.first for row in FOR_PREDICTION.rows(CASES / "cut_tweets.jsonl")] == whole
    retweet = {"text": "RT @hall: Trams a…", "retweeted_status": {"text": "Trams are fine"}}
    assert [row.first for row in FOR_PREDICTION.rows(saved([retweet]))] == ["RT @hall: Trams are fine"]


def test_a_corpus_without_labels_is_told_how_to_get_some():
    with pytest.raises(InputError, match=r"not labelled yet, give a random sample.*kd-fit --unlabelled"):
        items_in(CASES / "repeated_corpus.csv")


def test_a_text_under_another_header_can_be_named():
    with pytest.raises(InputError, match="--text-column body"):
        FOR_PREDICTION.rows(CASES / "forum_comments.jsonl")
    rows = replace(FOR_PREDICTION, columns=(("text", "body"),)).rows(CASES / "forum_comments.jsonl")
    assert [row.first for row in rows] == [record["body"] for record in by_json_module("forum_comments.jsonl")]


FURTHER_TOOL = """
from allennlp_kd.data.tools.base import Annotation, Item, Tool

class Tickets(Tool):
    description = "tickets"

    def writes(self, headers):
        return "ticket" in headers

    def read(self, record):
        answers = [Annotation({"label": label}, coder) for coder, label in record["verdicts"].items()]
        return Item({"text": record["body"]}, answers, record["ticket"])

TOOL = Tickets()
"""


def test_a_further_tool_takes_one_new_file(saved, tmp_path, monkeypatch):
    (tmp_path / "tickets.py").write_text(FURTHER_TOOL)
    monkeypatch.setattr(tools, "__path__", [*tools.__path__, str(tmp_path)])
    monkeypatch.setattr(tools, "all_tools", tools.all_tools.__wrapped__)
    path = saved([{"ticket": 4, "body": "a", "verdicts": {"anna": "favor", "ben": "none"}}])
    assert [(row.id, row.votes) for row in items_in(path)] == [(4, (("anna", "favor"), ("ben", "none")))]


def decisions(*answers):
    return [
        {"text": text, "label": label, "answer": answer, "_input_hash": ord(text), "_annotator_id": "anna"}
        for text, label, answer in answers
    ]


def test_two_labels_that_were_accepted_for_one_text_are_no_correction(saved):
    with pytest.raises(InputError, match="line 2: this text has several labels"):
        items_in(saved(decisions(("a", "RAIL", "accept"), ("a", "ROAD", "accept"))))


def test_the_decisions_on_one_label_can_be_learnt_as_yes_and_no(saved):
    path = saved(decisions(("a", "RAIL", "accept"), ("b", "RAIL", "reject"), ("c", "RAIL", "ignore")))
    with pytest.raises(InputError, match='"label": "answer"'):
        labels_in(items_in(path))
    assert [row.label for row in items_in(path, StanceLayout((("label", "answer"),)))] == ["accept", "reject", None]


def test_doccanos_file_for_each_user_repeats_no_unlabelled_example(saved, tmp_path):
    for user, labels in {"anna": [["favor"], ["none"], [], []], "ben": [["favor"], [], ["none"], []]}.items():
        examples = [{"id": at, "text": "abcd"[at], "label": label, "Comments": []} for at, label in enumerate(labels)]
        saved(examples, f"{user}.jsonl")
    assert sorted((row.first, len(row.votes)) for row in items_in(tmp_path)) == [("a", 2), ("b", 1), ("c", 1), ("d", 0)]
    with pytest.raises(InputError, match=r"is a ZIP archive.*Unpack it"):
        items_in(shutil.make_archive(tmp_path / "download", "zip", tmp_path, "anna.jsonl"))


def test_statas_missing_value_is_no_class(saved):
    assert labels_in(items_in(saved([{"text": "a", "label": label} for label in "1.0"], "stata.csv"))) == ("0", "1")


def test_columns_with_the_same_labels_are_suggested_as_coders():
    with pytest.raises(InputError, match="--set coders=anna,ben,carl"):
        items_in(CASES / "coders_na.csv")


def test_a_spreadsheets_error_in_csv_is_no_text_and_no_label(saved):
    records = [{"text": "#NAME?", "label": "favor"}, {"text": "a", "label": "#REF!"}, {"text": "#1", "label": "none"}]
    assert [(row.first, row.label) for row in items_in(saved(records, "excel.csv"))] == [("a", None), ("#1", "none")]


@pytest.mark.parametrize(
    "header",
    [
        "hit_id,worker_id,assignment_status,text,label,approve,reject",
        "HITID ,WORKERID ,ASSIGNMENTSTATUS ,INPUT.TEXT ,ANSWER.LABEL ,APPROVE ,REJECT ",
        "Batch of May\n\nHITId,WorkerId,AssignmentStatus,Input.text,Answer.label,Approve,Reject",
    ],
)
def test_an_export_with_tidied_headers_or_a_title_is_still_that_tools(tmp_path, header):
    _, rows = (CASES / "crowd_short_rows.csv").read_text().split("\n", 1)
    (tmp_path / "batch.csv").write_text(f"{header}\n{rows}")
    assert votes_in(tmp_path / "batch.csv") == votes_in(CASES / "crowd_short_rows.csv")


def test_the_only_unused_column_of_a_flat_export_holds_its_answers(saved):
    record = {"id": 7, "text": "a", "annotator": 1, "annotation_id": 1, "lead_time": 2.5, "sentiment": "favor"}
    assert LAYOUT.only_answer_column(saved([record], "one.csv")) == "sentiment"
    assert LAYOUT.only_answer_column(saved([record | {"party": "Left"}], "two.csv")) is None
