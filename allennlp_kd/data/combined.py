"""Takes one head's or one question's part out of rows that may answer many."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from allennlp_kd.data.codebook import UNNAMED, Codebook, Head, Question
from allennlp_kd.data.coding import NO_ANSWER, Answer, Ticks
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import with_shares


def _head_label(head: Head, label: Any) -> Any:
    """Returns what a label of the head's question says to that head, or None if it says nothing."""
    return label.of(head.label.lower()) if head.label is not None and isinstance(label, Ticks) else label


def answer_to(question: Question, answers: Sequence[Answer]) -> Answer:
    """Returns the one of a row's answers that is to this question, or an empty one."""
    names = (UNNAMED, question.name.lower())
    return next((answer for answer in answers if answer.question in names), NO_ANSWER)


def _for_head(head: Head, answer: Answer) -> Answer:
    first = answer.first and _for_head(head, answer.first)
    if head.label is None:
        return answer._replace(question=UNNAMED, first=first)
    labels = ((coder, _head_label(head, vote)) for coder, vote in answer.votes)
    votes = tuple((coder, label) for coder, label in labels if label)
    label = votes[0][1] if votes and not answer.adjudicated else _head_label(head, answer.label)
    look = answer.look
    if look:
        look = look._replace(before=tuple(filter(None, (_head_label(head, each) for each in look.before))))
    withheld = None if label else answer.withheld
    return Answer(label, label, UNNAMED, withheld, votes, None, answer.adjudicated, first, look=look)


def _with_only(answer: Answer, row: Row) -> Row:
    return row if row.answers == (answer,) else row.with_answers([answer])


def _was_reviewed(answer: Answer) -> bool:
    return bool(answer.first and (answer.first.label or answer.first.votes))


def row_of_head(head: Head, row: Row) -> Row:
    """Returns a row of a table with only one head's answer, with which shares are corrected.

    An answer that was first given in a review, beside the model's suggestion, is no part of a random sample.
    """
    answer = _for_head(head, answer_to(head.question, row.answers))
    if any(map(_was_reviewed, row.answers)) and not _was_reviewed(answer):
        answer = Answer(withheld=row.withheld)
    return _with_only(answer, row)


def for_head(head: Head, rows: Sequence[Row]) -> tuple[list[int], list[Row]]:
    """Returns the positions of the resolved rows that are labelled for a head, and those rows with only that label."""
    labels = LabelSet(head.labels)
    kept = {}
    for position, row in enumerate(rows):
        answer = _for_head(head, answer_to(head.question, row.answers))
        if answer.label in head.labels and not answer.withheld:
            alone = _with_only(answer, row)
            kept[position] = with_shares(alone, labels) if head.question.several else alone
    return list(kept), list(kept.values())


def for_question(question: Question, rows: Sequence[Row]) -> tuple[list[int], list[Row]]:
    """Returns the positions of the rows that answer a question, and those rows as if it were the only one."""
    (key,) = Codebook((question,)).by_key
    answers = {position: answer_to(question, row.answers) for position, row in enumerate(rows)}
    positions = [position for position, answer in answers.items() if answer.label]
    return positions, [_with_only(answers[position]._replace(question=key), rows[position]) for position in positions]


def truth_of(rows: Sequence[Row], codebook: Codebook) -> np.ndarray:
    """Returns, as (rows, logits), each head's label or the shares of its votes. It is 0 where a head has neither."""
    truth = np.zeros((len(rows), codebook.heads[-1].columns.stop))
    by_question = {question: [answer_to(question, row.answers) for row in rows] for question in codebook.questions}
    for head in codebook.heads:
        of_head = truth[:, head.columns]
        indices = {label: index for index, label in enumerate(head.labels)}
        for position, answer in enumerate(by_question[head.question]):
            if answer.shares:
                of_head[position] = answer.shares
                continue
            by_votes = head.question.several and answer.is_by_votes
            labels = [vote for _, vote in answer.votes] if by_votes else [answer.label]
            given = [indices[label] for label in (_head_label(head, each) for each in labels) if label in indices]
            for index in given:
                of_head[position, index] += 1 / len(given)
    return truth
