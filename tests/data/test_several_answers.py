import json

import numpy as np
import pytest

from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.data.combined import for_head, truth_of
from allennlp_kd.data.given_answers import answer_cells
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.data.votes import with_shares, with_votes_joined
from allennlp_kd.errors import InputError
from allennlp_kd.model.pieces import pieces_of, whole_vectors
from allennlp_kd.statistics.thresholds import best_threshold

VALUES = {"several": True, "labels": ["Care", "Law, order", "Purity"]}
ONE = read_codebook({"questions": {"values": VALUES}})
TWO = read_codebook({"questions": {"topic": {"labels": ["Health", "Tax"]}, "values": VALUES}})


def rows_of(tmp_path, codebook, text, name="rows.csv"):
    (tmp_path / name).write_text(text)
    return StanceLayout(codebook=codebook).rows(tmp_path / name, "train")


def tallied(rows, codebook):
    labels = LabelSet(tuple(codebook.outputs), codebook=codebook)
    return [labels.resolved(with_shares(row, labels)) for row in with_votes_joined(rows)]


def lines(*records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize(
    "cell, expected",
    [
        ("care; Purity", ["care", "purity"]),
        ("Purity#Care", ["care", "purity"]),
        ("Law, order|Care", ["care", "law, order"]),
        ("Care, Purity", ["care", "purity"]),
        ("Law, order", ["law, order"]),
        ("Care\u060c Purity", ["care", "purity"]),
        ("Care\u3001Purity", ["care", "purity"]),
        ("Care\nLaw, order", ["care", "law, order"]),
        ("Care, Purity; Law, order", ["care", "law, order", "purity"]),
        ([1, 0, 1], ["care", "purity"]),
        ([False, False, False], []),
        ("[0. 1. 1.]", ["law, order", "purity"]),
        ("[True, False, False]", ["care"]),
        ("['Care', 'Purity']", ["care", "purity"]),
        (["Purity"], ["purity"]),
        ([], []),
        ("none", []),
        ("", None),
        ("NA", None),
    ],
)
@pytest.mark.parametrize("header", ["values", "labels"])
def test_several_labels_are_read_from_a_list_or_a_joined_cell(tmp_path, header, cell, expected):
    (row,) = rows_of(tmp_path, ONE, lines({"text": "a", header: cell}), "rows.jsonl")
    assert [list(answer.label.yes) for answer in row.answers] == ([] if expected is None else [expected])


def test_a_blank_beside_ticks_is_no_and_beside_a_zero_is_not_labelled(tmp_path):
    table = 'text,topic,care,"values: Law, order",values_purity\na,Tax,1,0,TRUE\nb,,x,,\nc,health,0,,1\nd,,,,\n'
    rows = rows_of(tmp_path, TWO, table)
    assert not any(row.target for row in rows) and rows[3].label is None
    assert truth_of(rows, TWO).tolist() == [
        [0, 1, 0, 1, 1, 0, 0, 1],
        [0, 0, 0, 1, 1, 0, 1, 0],
        [1, 0, 1, 0, 0, 0, 0, 1],
        [0] * 8,
    ]


@pytest.mark.parametrize(
    "table, message",
    [
        ("text,topic,values\na,Tax,care;purety", "line 2: .*'purety'.* Did you mean 'Purity'"),
        ("text,topic,values\na,Tax,care\nb,Helth,", "line 3: .* Did you mean 'Health'"),
        ("text,topics,values\na,Tax,care", "no column for the codebook's question 'topic'. Did you mean 'topics'"),
        ("text,topic,care,purity\na,Tax,1,0", "none for 'Law, order'"),
        ('text,topic,care,"law, order",purity\na,Tax,2,0,0', "line 2: the column 'care' has '2'"),
        ('text,topic,values,care,"law, order",purity\na,Tax,care,0,0,1', "line 2: the list .* differs"),
    ],
)
def test_a_mistake_in_the_answers_is_named_by_its_line(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        rows_of(tmp_path, TWO, table)


def test_each_head_learns_the_shares_of_the_votes_that_it_got(tmp_path):
    table = "id,text,coder,topic,values\n1,a,ann,Tax,care\n1,a,bo,Health,care;purity\n1,a,cy,Tax,NA\n"
    rows = tallied(rows_of(tmp_path, TWO, table), TWO)
    assert truth_of(rows, TWO)[0] == pytest.approx([1 / 3, 2 / 3, 0, 1, 1, 0, 0.5, 0.5])
    _, (topic,) = for_head(TWO.heads[0], rows)
    assert (topic.label, topic.shares) == ("tax", pytest.approx((1 / 3, 2 / 3)))


def test_a_tools_export_gives_the_answers_to_all_questions(tmp_path):
    def annotation(coder, **choices):
        results = [{"from_name": name, "value": {"choices": chosen}} for name, chosen in choices.items()]
        return {"completed_by": coder, "result": results}

    tasks = [
        {"data": {"text": "a"}, "annotations": [annotation(1, topic=["Tax"], values=["Care", "Purity"])]},
        {"data": {"text": "b"}, "annotations": [annotation(1, topic=["Tax"]), annotation(2, topic=["Health"])]},
    ]
    truth = truth_of(tallied(rows_of(tmp_path, TWO, json.dumps(tasks), "tasks.json"), TWO), TWO)
    assert truth.tolist() == [[0, 1, 0, 1, 1, 0, 0, 1], [0.5, 0.5, 1, 0, 1, 0, 1, 0]]


def test_a_program_may_give_a_matrix_of_ticks_or_lists_of_labels():
    assert answer_cells(ONE, np.array([[1, 0, 1]])) == [{"values_Care": 1, "values_Law, order": 0, "values_Purity": 1}]
    assert answer_cells(ONE, [["Care"], [], None]) == [{"values": ["Care"]}, {"values": []}, {"values": "NA"}]


def test_the_threshold_has_the_highest_expected_f1():
    # Giving the label to the first 20 rows has the expected F1 2 * 12 / (20 + 13), and nothing else has more.
    assert best_threshold(np.repeat([0.6, 0.01], [20, 100])) == pytest.approx(12 / 33, abs=1e-4)
    assert best_threshold(np.full(100, 0.02)) > 0.02


@pytest.mark.parametrize("text", ["One two three. " * 200, "word " * 999, "字" * 2000, "文です。" * 300, "Short."])
def test_the_pieces_of_a_text_hold_all_of_it_and_each_fits(text):
    pieces = pieces_of(text, 100)
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
    assert max(len(piece.encode()) for piece in pieces) <= 100 and len(pieces) <= len(text.encode()) / 50 + 1


def test_a_long_texts_vector_does_not_depend_on_the_texts_beside_it():
    def vectors(pieces):
        return np.array([[piece.count("a"), piece.count("b")] for piece in pieces], float)

    texts = ["aa. b. ab.", "b."]
    found = whole_vectors(vectors, texts, 4)
    expected = np.array([1, 2 / 3, 2, 1, 2, 0, 1, 1])
    assert found[0] == pytest.approx(expected / np.linalg.norm(expected))
    assert found[1] == pytest.approx(whole_vectors(vectors, texts[1:], 4)[0])
