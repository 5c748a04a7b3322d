"""Which sentences an entailment model tests for each of a codebook's heads."""

from collections.abc import Mapping, Sequence
from typing import Any, Optional

from allennlp_kd.data.codebook import Head, Question
from allennlp_kd.data.definitions import described_hypotheses, hypotheses_of
from allennlp_kd.data.hypotheses import hypotheses_for
from allennlp_kd.data.labels import matching_positions
from allennlp_kd.errors import InputError


def fits(given: Any, question: Question) -> bool:
    """Says whether the setting `hypothesis` is worded for a question. Of several labels, each needs its own."""
    if isinstance(given, str):
        return "{label}" in given or not question.several
    is_named = not isinstance(given, Mapping) or matching_positions(question.labels, list(given)) is not None
    return is_named and len(given) == len(question.labels)


def check_hypothesis(given: Optional[Any], questions: Sequence[Question]) -> None:
    """Refuses a setting `hypothesis` that is worded for none of the questions."""
    if given and not any(fits(given, question) for question in questions):
        labels = "; or ".join(dict.fromkeys(", ".join(question.labels) for question in questions))
        raise InputError(f"The setting hypothesis must be one sentence with {{label}}, or one for each of {labels}.")


def head_hypotheses(head: Head, given: Optional[Any]) -> list[str]:
    """Returns one sentence for all of a head's labels, or one for each. `given` is the setting `hypothesis`."""
    question = head.question
    if given is None or not fits(given, question):
        given = hypotheses_of(question) if question.several else described_hypotheses(question)
    hypotheses = hypotheses_for(question.names, given)
    return hypotheses if head.label is None else [hypotheses[question.labels.index(head.label)]]
