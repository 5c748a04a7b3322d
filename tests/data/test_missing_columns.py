from pathlib import Path

import pytest
from allennlp.evaluation import SimpleEvaluator

from tests import world
from tests.world import OPINIONS, write_csv

CASES = Path(__file__).parents[2] / "fixtures" / "cases"


def test_a_file_without_a_header_is_named_as_such(tmp_path):
    message = world.failure("kd-fit", CASES / "no_header.tsv", "-s", tmp_path / "run", "--set", "members=ngrams")
    assert "no header row" in message and "--set columns" not in message


@pytest.mark.parametrize(
    "last, cause",
    [(None, "there is no column 'label'. The columns found are: 'text', 'target', 'opinion'"), ("odd", "label 'odd'")],
)
def test_evaluate_refuses_labels_that_it_cannot_score_before_it_predicts(archive, tmp_path, monkeypatch, last, cause):
    header = "label" if last else "opinion"
    rows = [{"text": row["text"], "target": row["target"], header: row["label"]} for row in OPINIONS[:100]]
    rows[-1][header] = last or "favor"
    monkeypatch.setattr(SimpleEvaluator, "__call__", lambda *_, **__: pytest.fail("Rows were scored."))
    assert cause in world.failure("evaluate", archive, write_csv(tmp_path / "rows.csv", rows))


@pytest.mark.parametrize("label", ["favor", ""])
@pytest.mark.parametrize(
    "answer, way_out", [("", "Fill them in."), ("More of these, please.", """--set columns='{"text": "answer"}'""")]
)
def test_a_sheet_whose_texts_are_all_blank_is_refused_for_that(tmp_path, label, answer, way_out):
    rows = [{"id": number, "text": " ", "answer": answer, "label": label} for number in range(3)]
    message = world.failure("kd-fit", write_csv(tmp_path / "sheet.csv", rows), "-s", tmp_path / "run")
    assert "missing from every row: the column 'text' has only blank" in message and way_out in message


def test_one_blank_text_beside_a_label_is_named_by_its_line(tmp_path):
    rows = [{"text": "", "label": "favor"}, {"text": "So.", "label": "none"}]
    message = world.failure("kd-fit", write_csv(tmp_path / "sheet.csv", rows), "-s", tmp_path / "run")
    assert "line 2: the text is missing from this row" in message
