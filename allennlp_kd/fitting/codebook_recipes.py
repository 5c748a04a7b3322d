"""What `kd-fit` decides otherwise when it has a codebook. Above all, its time must not grow with the labels."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from more_itertools import flatten, unique_everseen

from allennlp_kd.data.codebook import YES, Codebook, Question
from allennlp_kd.data.combined import for_head
from allennlp_kd.data.definitions import FEWEST_TO_SCORE, hypotheses_of, texts_by_label
from allennlp_kd.data.labels import mean_entailment
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import split_key
from allennlp_kd.errors import InputError
from allennlp_kd.fitting.members import QUESTIONS, member_config
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.report.labels import listed
from allennlp_kd.settings import Settings, type_of

logger = logging.getLogger(__name__)

MOST_HYPOTHESES = {"quick": 5, "standard": 5, "best": 10}
"""Each hypothesis costs a pass over the rows. Of a question with more labels, only embeddings read the definitions."""
ENTAILERS = ("entailment", "zero_shot")
FEW_ROWS = 20


def check_labels(codebook: Codebook, rows: Sequence[Row]) -> None:
    """Refuses rows that are too few to be put in folds, and warns of labels that have few rows or none."""
    if not rows:
        return
    if len(set(map(split_key, rows))) < FEWEST_TO_SCORE:
        raise InputError(
            f"{rows[0].where}: fewer than {FEWEST_TO_SCORE} distinct texts are labelled, too few to check a model. "
            "Label more, or give the file with --unlabelled for a first model that goes by the definitions alone."
        )
    rare = []
    for head in codebook.heads:
        texts = texts_by_label(for_head(head, rows)[1])
        counts = {head.label: texts[YES]} if head.label else {label: texts[label] for label in head.labels}
        rare += [f"{label!r} ({count})" for label, count in counts.items() if count < FEW_ROWS]
    if rare:
        logger.warning(
            "%d label(s) have under %d labelled texts, so they lean on their definitions and will often be missed: %s.",
            len(rare),
            FEW_ROWS,
            listed(rare),
        )


def _without_labels(member: Any) -> dict[str, Any]:
    config = member_config(member) | ({QUESTIONS: member[QUESTIONS]} if QUESTIONS in member else {})
    if config["type"] not in (*ENTAILERS, "embeddings", "llm"):
        raise InputError(
            f"The member {type_of(member)} needs labelled rows. Give some, or leave the setting members out."
        )
    return config | {"pretrained_head": True} if config["type"] == "zero_shot" else config


def _of_types(members: Sequence[Any], *types: str) -> list[Any]:
    return [member for member in members if type_of(member) in types]


def _has_too_many_labels(settings: Settings, question: Question) -> bool:
    return len(question.labels) > MOST_HYPOTHESES[str(settings.effort)] and not settings.hypothesis


def _of_effort(settings: Settings, question: Question, by_effort: Mapping[str, list[Any]]) -> list[Any]:
    """Returns the members of one question. Fine-tuning for each of its several labels would take too long."""
    effort = str(settings.effort)
    if _has_too_many_labels(settings, question) and effort != "quick":
        return _of_types(by_effort["best"], "ngrams", "embeddings")
    if not question.several:
        return by_effort[effort]
    cheap = _of_types(by_effort[effort], "ngrams", "embeddings")
    return cheap + _of_types(by_effort["best"], "zero_shot") if _of_types(by_effort[effort], *ENTAILERS) else cheap


def _untrained(settings: Settings, question: Question, cheap: Sequence[Any], entailers: Sequence[Any]) -> list[Any]:
    """Entailment models answer a question that has few labels, and embeddings any other."""
    if settings.in_pieces or _has_too_many_labels(settings, question):
        return _of_types(cheap, "embeddings")
    # For other labels than stances and verdicts, an `entailment` member may get a new head, which must be trained.
    keeps_head = not question.several and mean_entailment(question.names)
    return [member if keeps_head else member | {"type": "zero_shot"} for member in entailers]


def _united(by_question: Mapping[str, Sequence[Any]]) -> list[Any]:
    """Returns every question's members, each once. One that not all questions have names those that it answers."""
    united = []
    for member in unique_everseen(flatten(by_question.values()), key=repr):
        names = [name for name, members in by_question.items() if member in members]
        united.append(member if len(names) == len(by_question) else member_config(member) | {QUESTIONS: names})
    return united


def members(
    settings: Settings, data: Data, codebook: Codebook, by_effort: Mapping[str, list[Any]], entailers: list[Any]
) -> list[Any]:
    """Returns the committee's members. Each question gets those that it would get alone.

    `by_effort` holds the usual members of each effort, and `entailers` those that would answer without labels.
    """

    def of_question(question: Question) -> list[Any]:
        usual = _of_effort(settings, question, by_effort)
        return usual if data.has_labels else _untrained(settings, question, usual, entailers)

    chosen = settings.members or _united({question.name: of_question(question) for question in codebook.questions})
    return chosen if data.has_labels else list(map(_without_labels, chosen))


def with_hypotheses(pairs: Sequence[tuple[str, str]], codebook: Codebook, settings: Settings) -> list[tuple[str, str]]:
    """Returns the pairs with the longest hypothesis added, if any member reads it, so that it takes no text's place."""
    if set(ENTAILERS).isdisjoint(map(type_of, settings.members or ())):
        return list(pairs)
    longest = max((sentence for question in codebook.questions for sentence in hypotheses_of(question)), key=len)
    return [(first, f"{second} {longest}") for first, second in pairs]
