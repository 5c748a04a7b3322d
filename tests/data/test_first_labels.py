from allennlp_kd.data.coding import Answer
from allennlp_kd.data.labels import STANCE, LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.data.votes import as_first_given


def test_a_first_label_is_renamed_and_resolved_like_the_label(tmp_path):
    file = tmp_path / "reviewed.csv"
    file.write_text("text,label,first_label\na,Pro,2\nb,2,\nc,Neutral,Pro\nd,Pro,Pro\n")
    rows = StanceLayout(label_names=(("2", "Con"),)).rows(file, "train")

    resolved = [LabelSet(STANCE).resolved(row) for row in rows]

    assert [row.label for row in resolved] == ["favor", "against", "none", "favor"]
    assert [row.label for row in as_first_given(resolved)] == ["against", "against", "favor", "favor"]


def test_vote_shares_go_only_where_the_first_label_differs():
    changed = Row("a").with_answers([Answer("favor", shares=(0.75, 0.25), first=Answer("against"))])
    confirmed = Row("b").with_answers([Answer("favor", shares=(0.75, 0.25), first=Answer("favor"))])

    assert [row.shares for row in as_first_given([changed, confirmed])] == [None, (0.75, 0.25)]
