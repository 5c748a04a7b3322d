"""A question's cells mean the same whether the codebook asks it alone or beside others."""

import random

import pytest

from allennlp_kd import api
from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.provenance import of_tables
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.fitting.components.selection import OutOfFold
from allennlp_kd.tables.headers import origins_of
from allennlp_kd.tables.table import Table

QUESTIONS = {
    "stance": {"labels": ["Favor", "Against", "None"]},
    "heat": {"labels": [1, 2, "N/A"]},
    "tag": {"several": True, "labels": ["cost", "safety"]},
}
CELLS = {
    "stance": ["favor", "Pro", "AGAINST", "neutral", "NA", "", "skip"],
    "heat": [1, "1.0", 2, "n/a", None],
    "tag": ["cost", "Cost; safety", "none", "NA"],
}
ALONE_AND_BESIDE = pytest.mark.parametrize("others", [[], ["heat", "tag"]], ids=["alone", "beside"])


def book(names):
    return {"questions": {name: QUESTIONS[name] for name in names}}


def read(records, names, **options):
    """Returns, by head, what is learnt of each text."""
    codebook = read_codebook(book(names))
    layout = StanceLayout(codebook=codebook, label_names=(("skip", None),), **options)
    labels = LabelSet(tuple(codebook.outputs), codebook=codebook)
    parts = OutOfFold("rows", None, None).parts(lambda _, part: layout.rows(Table.of(records), part), labels)
    by_head = map(Dataset(parts["train"], codebook).of_head, codebook.heads)
    return {
        own.head.name: {row.first: (row.label, truth) for row, truth in zip(own.rows, own.truth.tolist(), strict=True)}
        for own in by_head
    }


@pytest.mark.parametrize("form", ["one coder", "a row for each coder", "a column for each coder"])
def test_any_sheet_gives_a_question_the_same_labels_and_shares_alone_and_beside_others(form):
    generator = random.Random(0)

    def answers(suffix=""):
        return {name + suffix: generator.choice(cells) for name, cells in CELLS.items()}

    records = []
    for number in range(60):
        text = {"id": number, "text": f"text {number}"}
        if form == "a row for each coder":
            records += [text | {"coder": coder} | answers() for coder in ("anna", "ben")]
        else:
            records.append(text | (answers() if form == "one coder" else answers("_anna") | answers("_ben")))
    options = {"coders": ("anna", "ben")} if form == "a column for each coder" else {}

    alone = {head: rows for name in QUESTIONS for head, rows in read(records, [name], **options).items()}
    assert read(records, QUESTIONS, **options) == alone and min(map(len, alone.values())) > 20


@ALONE_AND_BESIDE
def test_votes_may_have_any_usual_spelling_and_an_unknown_one_is_refused_at_its_own_line(others):
    common = {"id": 1, "text": "a", "heat": 1, "tag": "cost"}
    records = [
        common | {"coder": coder, "stance": vote} for coder, vote in enumerate(["Pro", "favor", "for", "con"], 1)
    ]
    assert read(records, ["stance", *others])["stance"] == {"a": ("favor", [0.75, 0.25, 0])}
    records[2]["stance"] = "favr"
    with pytest.raises(InputError, match="row 2: the codebook has no label 'favr' for the question 'stance'"):
        read(records, ["stance", *others])


@ALONE_AND_BESIDE
def test_the_columns_that_were_read_are_named_without_a_warning(others):
    layout = StanceLayout(codebook=read_codebook(book(["stance", *others])))
    (row,) = layout.rows(Table.of([{"text": "a", "stance": "pro", "heat": 1, "tag": "cost", "class": "x"}]), "train")
    headers = " and ".join(map(repr, ["stance", *others]))
    assert list(of_tables(origins_of([row.where]), layout)) == [f"Read <rows>: text from 'text', label from {headers}"]


def test_a_mark_of_a_missing_value_that_the_codebook_lists_is_a_vote():
    records = [{"text": "a", "anna": "N/A", "ben": "n/a", "cy": 2, "di": "NULL"}]
    label, shares = read(records, ["heat"], coders=("anna", "ben", "cy", "di"))["heat"]["a"]
    assert (label, shares) == ("n/a", pytest.approx([0, 1 / 3, 2 / 3]))


@pytest.mark.parametrize("names", [["stance"], ["heat"], ["stance", "heat"]])
def test_a_review_of_several_questions_gives_each_only_its_own_settled_label(names):
    record = {"text": "a", "stance": "favor", "heat": 1, "settled: stance": "against", "settled: heat": 2}
    learnt = read([record], names)
    assert {name: learnt[name]["a"][0] for name in names} == {
        name: {"stance": "against", "heat": "2"}[name] for name in names
    }


def test_a_review_with_too_many_corrections_is_learnt_by_its_first_votes_in_any_spelling():
    records = [{"text": f"text {n}", "anna": "con", "ben": "con", "first_label": "Pro"} for n in range(12)]
    records = [record | {"first_votes": '{"anna": "Pro", "ben": "Pro"}'} for record in records]
    learnt = read(records, ["stance"], coders=("anna", "ben"))["stance"]
    assert [label for label, _ in learnt.values()] == ["favor"] * 12


@ALONE_AND_BESIDE
def test_the_estimator_gives_labels_back_as_they_were_written_and_scores_any_spelling(others):
    texts = [f"{word} number {number}" for number in range(20) for word in ("splendid lovely", "awful dreadful")]
    answers = [{"stance": stance, "heat": 1, "tag": ["cost"]} for stance in ["Pro", "Con"] * 20]
    model = api.PairClassifier(members=["ngrams"], codebook=book(["stance", *others])).fit(texts, answers)
    assert model.predict(texts[:2]).reshape(2, -1)[:, 0].tolist() == ["Pro", "Con"]
    assert model.score(texts[:4], [{"stance": stance} for stance in ("favor", "against", "for", "favor")]) == 0.75
