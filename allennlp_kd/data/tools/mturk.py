"""Amazon Mechanical Turk's batch results, which have one row for each assignment."""

from collections.abc import Mapping, Set
from typing import Any

from allennlp_kd.data.cells import parsed, tidy
from allennlp_kd.data.tools.base import REJECTED, Annotation, Item, Tool, is_true, without

_BOOKKEEPING = {"HITId", "WorkerId", "AssignmentStatus", "Approve", "Reject"}
_WHOLE_FORM = "Answer.taskAnswers"


class MechanicalTurk(Tool):
    description = "Mechanical Turk's results: each assignment is a vote on its HIT, unless it was rejected"
    fixed_headers = _BOOKKEEPING
    prefixes = ("Input.", "Answer.")

    def writes(self, headers: Set[str]) -> bool:
        return "HITId" in headers and not headers.isdisjoint({"WorkerId", "AssignmentStatus"})

    def read(self, record: Mapping[str, Any]) -> Item:
        # Requesters reject work by writing a reason under `Reject`, and the status follows only after an upload.
        is_rejected = tidy(record.get("AssignmentStatus")).lower() == "rejected" or tidy(record.get("Reject"))
        answer = Annotation(_choices(record), record.get("WorkerId"), left_out=REJECTED if is_rejected else None)
        return Item(without(record, _BOOKKEEPING), [answer], record["HITId"])

    def short_name(self, header: str) -> str:
        if header.startswith("Answer."):
            return header.removeprefix("Answer.").removesuffix(".label")
        return header.removeprefix("Input.")

    def labels(self, cell: Any) -> Any:
        return cell.split("|") if isinstance(cell, str) and "|" in cell else cell


def _choices(record: Mapping[str, Any]) -> dict[str, Any]:
    choices: dict[str, Any] = {}
    for header, cell in _answer_cells(record).items():
        question, _, option = header.rpartition(".")
        if question != "Answer" and option != "label" and tidy(cell).lower() in ("true", "false"):
            # A group of radio buttons has a column for each button.
            ticked = choices.get(question) or []
            choices[question] = [*ticked, option] if is_true(cell) else ticked
        else:
            choices[header] = cell
    return choices


def _answer_cells(record: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the `Answer.` columns. A form that came back as one JSON cell is spread over such columns."""
    cells = {header: cell for header, cell in record.items() if str(header).startswith("Answer.")}
    match parsed(cells.pop(_WHOLE_FORM, None)):
        case [dict(form)]:
            for question, value in form.items():
                if isinstance(value, dict):
                    cells |= {f"Answer.{question}.{part}": cell for part, cell in value.items()}
                else:
                    cells[f"Answer.{question}"] = value
    return cells


TOOL = MechanicalTurk()
