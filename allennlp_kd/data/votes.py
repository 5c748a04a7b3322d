"""Several people's answers about one text, and the answers from before a review. Each question is taken by itself."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import is_
from typing import Any

import numpy as np
from more_itertools import first_true, map_reduce

from allennlp_kd.data.coding import NO_ANSWER, Answer, Ticks, Votes, by_lot, vote_key
from allennlp_kd.data.coding import leaders as leaders
from allennlp_kd.data.items import items_among, pair_key, without_replaced_answers
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.data.second_look import concluded

TIED = "have a tie of votes"
MAY_FOLLOW_MODEL = "may have been changed to a model's suggestion"
LARGEST_CORRECTED_SHARE = 0.1
"""With more of its labels corrected than this, a committee would no longer be like its folds."""
FEW_CORRECTIONS = 10
"""This many corrections are learnt however few the rows are."""


def _with_each(row: Row, change: Callable[[Answer], Answer]) -> Row:
    """Returns the row with each answer changed. It is the same object if none is."""
    changed = list(map(change, row.answers))
    return row if all(map(is_, changed, row.answers)) else row.with_answers(changed)


def with_votes_joined(rows: Iterable[Row]) -> list[Row]:
    """Returns one row for each item that named coders have labelled in rows of their own, in its first row's place.

    The other rows stay as they are. An answer that its coder later replaced stays too, but is withheld.
    """
    marked = without_replaced_answers(list(rows))
    joined = dict(enumerate(marked))
    for positions in items_among(marked):
        joined[positions[0]] = _joined([marked[position] for position in positions])
        for position in positions[1:]:
            del joined[position]
    return list(joined.values())


def _joined(rows: Sequence[Row]) -> Row:
    # An answer that was added to a review was given in sight of the others.
    independent = [row for row in rows if row.first_label or not row.chosen]
    if not any(row.first_label for row in rows):
        independent = []
    first_votes = map_reduce(
        ((row, answer) for row in independent for answer in row.answers if answer.label or answer.first),
        lambda pair: pair[1].question,
        lambda pair: (str(pair[0].coder), (pair[1].first or NO_ANSWER).label or pair[1].spelling),
    )
    by_question = map_reduce(((row, answer) for row in rows for answer in row.answers), lambda pair: pair[1].question)
    answers = []
    for question, given in by_question.items():
        votes = tuple((str(row.coder), answer.spelling) for row, answer in given if answer.label)
        joined = next((answer for _, answer in given if answer.label), given[0][1])
        first = None
        if question in first_votes:
            first = Answer(question=question, votes=tuple(first_votes[question]))
            first = first.labelled_as(by_lot([vote for _, vote in first.votes], rows[0].first))
        settled = first_true((answer.settled for _, answer in given), pred=lambda label: label is not None)
        look = first_true(answer.look for _, answer in given)
        answers.append(
            concluded(joined._replace(votes=votes, adjudicated=False, first=first, settled=settled, look=look))
        )
    chosen = (independent or rows)[0].chosen
    return replace(rows[0].with_answers(answers), coding=rows[0].coding._replace(chosen=chosen))


def as_first_given(rows: Iterable[Row]) -> list[Row]:
    """Returns the rows in order, each without the corrections that an earlier release's review left in it.

    Those follow the model's suggestions, so a score that is measured on them flatters the model. Where the corrections
    can't be undone, the answers are withheld from every head, and are still learnt.
    """

    def unscored(answer: Answer) -> Answer:
        return _before_review(answer)._replace(withheld=MAY_FOLLOW_MODEL)

    return [_with_each(row, unscored if row.coding.may_follow_model else _before_review) for row in rows]


def as_first_counted(row: Row, labels: LabelSet) -> Row:
    """Returns a resolved row as it was before any review, with the shares of its votes as they were first cast."""

    def counted(answer: Answer) -> Answer:
        before = _before_review(answer)
        has_first_votes = answer.first and answer.first.votes
        return before._replace(shares=_with_shares(before, row, labels).shares) if has_first_votes else before

    return _with_each(row, counted)


def corrections_in(rows: Iterable[Row]) -> int:
    """Counts the rows whose label or votes a review has changed."""
    return sum(any(_before_review(answer) is not answer for answer in row.answers) for row in rows)


def most_corrections(rows: int) -> int:
    """Returns how many corrections among so many labelled rows can pass for mended slips.

    More are a sign that a model's suggestions were accepted unread. Learning them makes a model worse, and its score,
    which comes from the first labels, would not show that.
    """
    return max(FEW_CORRECTIONS, int(LARGEST_CORRECTED_SHARE * rows))


def _counted(votes: Votes) -> Counter[str]:
    return Counter(vote_key(vote) for _, vote in votes)


def _before_review(answer: Answer) -> Answer:
    first = answer.first
    if first is None:
        return answer
    votes_changed = bool(first.votes) and _counted(first.votes) != _counted(answer.votes)
    was_settled = first.is_by_votes and answer.adjudicated
    label_changed = first.label not in (None, answer.label)
    if votes_changed or was_settled:
        answer = answer._replace(votes=first.votes, shares=first.shares)
    if was_settled:
        answer = answer._replace(adjudicated=False)
    if label_changed:
        answer = answer.labelled_as(first.label)._replace(shares=first.shares, adjudicated=not first.is_by_votes)
    return answer


def vote_names(answer: Answer, row: Row, labels: LabelSet) -> Counter[Any]:
    """Counts the votes in one of a row's answers by their names, leaving out votes for none of the labels."""
    return Counter(filter(None, (labels.name_of(vote, answer, row) for _, vote in answer.votes)))


def vote_counts(row: Row, labels: LabelSet) -> np.ndarray:
    """Counts the votes for each label in a row of one head."""
    counts = vote_names(row.answer, row, labels)
    return np.array([counts[name] for name in labels.names], int)


def with_shares(row: Row, labels: LabelSet) -> Row:
    """Returns a row that learns its votes, and is scored by the commonest. An adjudicated answer keeps its label."""
    return _with_each(row, lambda answer: _with_shares(answer, row, labels))


def _with_shares(answer: Answer, row: Row, labels: LabelSet) -> Answer:
    if answer.first and answer.first.is_by_votes:
        first = _tallied(answer.first, row, labels)
        if vote_names(first, row, labels) == vote_names(answer, row, labels):
            # They differ at most in their spelling.
            first = first._replace(votes=answer.votes or first.votes)
        answer = answer._replace(first=first)
    return _tallied(answer, row, labels) if answer.is_by_votes else answer


def _tallied(answer: Answer, row: Row, labels: LabelSet) -> Answer:
    """Where several labels may apply, each label's head works out its own shares."""
    votes = [vote for _, vote in answer.votes]
    known = [vote for vote in votes if labels.name_of(vote, answer, row)]
    counts = vote_names(answer, row, labels)
    has_shares = len(counts) > 1 and not isinstance(votes[0], Ticks)
    shares = tuple(counts[name] / len(known) for name in labels.names_for(answer)) if has_shares else None
    return answer.labelled_as(by_lot(known or votes, row.first))._replace(shares=shares)


def contradictions(rows: Iterable[Row]) -> list[list[Row]]:
    """Returns the rows of each pair that occurs with more than one label."""
    return [equal for equal in map_reduce(rows, pair_key).values() if len({row.label for row in equal}) > 1]
