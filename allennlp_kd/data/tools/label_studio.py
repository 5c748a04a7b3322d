"""Label Studio's JSON export, which has one record for each task with its annotations inside."""

from collections.abc import Mapping, Set
from typing import Any, Optional

from allennlp_kd.data.cells import parsed
from allennlp_kd.data.tools.base import SKIPPED, Annotation, Item, Tool


class LabelStudio(Tool):
    description = (
        "Label Studio's tasks: each annotation is a vote, unless it was cancelled, and predictions are not read"
    )

    def writes(self, headers: Set[str]) -> bool:
        return {"data", "annotations"} <= headers or {"data", "completions"} <= headers

    def read(self, record: Mapping[str, Any]) -> Optional[Item]:
        data = parsed(record["data"])
        annotations = parsed(record.get("annotations") or record.get("completions")) or []
        if not isinstance(data, dict) or not isinstance(annotations, list):
            return None
        answers = [_answer(annotation) for annotation in annotations if isinstance(annotation, dict)]
        if not any(answer.choices for answer in answers):
            # Nobody has labelled the task, even if a label was imported with it.
            answers.append(Annotation({"label": None}))
        return Item(data, sorted(answers, key=lambda answer: str(answer.time or "")), record.get("id"))


def _answer(annotation: Mapping[str, Any]) -> Annotation:
    coder = annotation.get("completed_by")
    if isinstance(coder, dict):
        coder = coder.get("email") or coder.get("id")
    return Annotation(
        choices=_choices(annotation.get("result")),
        coder=coder,
        time=annotation.get("updated_at") or annotation.get("created_at"),
        left_out=SKIPPED if annotation.get("was_cancelled") or annotation.get("skipped") else None,
        is_truth=bool(annotation.get("ground_truth")),
    )


def _choices(results: Any) -> dict[str, list[Any]]:
    """Returns the answers about the whole text. Marked spans and free text are not labels."""
    choices: dict[str, list[Any]] = {}
    for result in results if isinstance(results, list) else []:
        match result:
            case {"value": {"start": _}}:
                continue
            case {"value": {"choices": list(chosen)}}:
                labels = chosen
            case {"value": {"taxonomy": list(paths)}}:
                labels = [" > ".join(map(str, path)) if isinstance(path, list) else path for path in paths]
            case {"value": {"rating": rating}}:
                labels = [rating]
            case _:
                continue
        choices.setdefault(str(result.get("from_name", "label")), []).extend(labels)
    return choices


TOOL = LabelStudio()
