"""Upgrades the results, predictions and `linear.json` of runs that did not store everything for each head."""

import json
import tarfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional

from allennlp_kd.errors import InputError
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import PARTS, QuestionResult, Run


def _heads_in_card(archive: Path) -> list[dict[str, Any]]:
    try:
        with tarfile.open(archive, "r|gz") as members:
            card = next(members.extractfile(member) for member in members if member.name == runs.CARD)
            return json.loads(card.read() if card else b"")["heads"]
    except (OSError, tarfile.TarError, StopIteration, ValueError, KeyError) as error:
        raise InputError(
            f"{archive} is missing or damaged, and only it has this run's temperatures. Copy it again."
        ) from error


def complete_result(run: Run) -> runs.Result:
    """Returns a run's result. Of several heads, the temperatures and scored labels were stored only in the card."""
    result = run.result()
    questions = storage.read_json(run.result_file).get("questions")
    if questions and "task" not in questions[0]["heads"][0]:
        for head, in_card in zip(result.heads, _heads_in_card(run.archive), strict=True):
            head.temperature = in_card["temperature"]
            head.task = replace(head.task, scored_labels=in_card["scored_labels"])
    return result


def _has_one_plain_head(questions: Sequence[QuestionResult]) -> bool:
    return len(questions) == 1 and questions[0].heads[0].label is None


def upgraded_prediction(line: dict[str, Any], questions: Sequence[QuestionResult]) -> dict[str, Any]:
    """Adds `labels`, with one label or None for each head. The answers for several heads were one JSON text."""
    if "labels" in line:
        return line
    if _has_one_plain_head(questions):
        return line | {"labels": [line["label"]]}
    answers = json.loads(line["label"])
    labels: list[Optional[str]] = []
    for question in questions:
        answer = answers.get(question.name)
        for head in question.heads:
            if answer is None or head.label is None:
                labels.append(answer)
            else:
                labels.append("yes" if head.label.lower() in answer else "no")
    return line | {"labels": labels}


def upgraded_baseline(stored: dict[str, Any], questions: Sequence[QuestionResult]) -> dict[str, Any]:
    """Adds `heads` to a `linear.json`. Of several heads, only each question's score was stored."""
    if "heads" in stored:
        return stored
    if _has_one_plain_head(questions):
        return stored | {"heads": [{"predicted": {}} | stored]}
    heads: list[dict[str, Any]] = []
    for question in questions:
        key = f"f1_{question.name}"
        scores = {part: stored[part][key] for part in PARTS if key in stored.get(part, {})}
        for head in question.heads:
            heads.append({part: {head.task.headline: score} for part, score in scores.items()} | {"predicted": {}})
    return stored | {"heads": heads}
