"""Reads back a table that `kd-review` wrote, so that nothing done to it in a spreadsheet flatters the next score.

Earlier releases' workbooks showed the model's suggestions, and people corrected labels in place. Those corrections have
no known probability, and agree with the model too well. Such a table keeps its meaning: its corrections are learnt, and
its `first_label` is what scores and findings start from. All that reads those columns is here.
"""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import multimode
from typing import Any, Optional

from allennlp_kd.data.cells import label_key, tidy
from allennlp_kd.data.coding import Answer, vote_key
from allennlp_kd.data.rows import Row
from allennlp_kd.data.second_look import concluded, reviewed_questions, row_number
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import is_blank, origins_of
from allennlp_kd.tables.sheets import REVIEW_ROW

logger = logging.getLogger(__name__)

Records = list[tuple[dict[str, Any], Row]]
ReadCell = Callable[[Any], Mapping[str, Any]]
"""Gives the labels in a cell that a review wrote, by question, with their new names."""

SUGGESTED = "suggested"
DOUBT = "doubt"
FIRST_LABEL = "first_label"
FIRST_VOTES = "first_votes"
CHOSEN_BY = "chosen_by"

SETTLED = "(settled)"
"""In `first_votes`, the key under which stands a label that was given beside the votes before any review."""
AT_RANDOM = "chance"
BY_HAND = "hand"
"""In `chosen_by`, a row that someone added to the workbook, which is no part of a random sample."""
UNKNOWN = "(unknown)"
"""In `first_label`, a label that may have been replaced by the model's suggestion before that column was kept."""


def added_header(name: str, headers: Iterable[str]) -> Optional[str]:
    """Returns the header of one of a review's own columns, which begins with `model_` where the name was taken."""
    matching = [header for header in headers if re.fullmatch(f"(model_)*{name}", str(header))]
    return max(matching, key=len, default=None)


def as_reviewed(records: Records, read: ReadCell, labels_are_listed: bool = False) -> Records:
    """
    Returns one file's records, with the settled and the checked labels in place. Other files pass unchanged.

    # Parameters

    records : `Records`
        Every record of the file with its row, in order.
    read : `ReadCell`
        Reads one coder's first vote.
    labels_are_listed : `bool`, optional (default = `False`)
        Whether a codebook lists the labels, so that one can be scored which no row has any more.
    """
    headers = records[0][0] if records else {}
    if FIRST_LABEL not in headers and not reviewed_questions(tuple(headers)):
        if not any(origin.is_review for origin in origins_of(row.where for _, row in records[:1])):
            return records
        records = _with_first_labels_unknown(records)
    _require_every_row(records)
    records = [(record, _with_history(record, row, read)) for record, row in records]
    records = _with_cleared_labels_restored(records)
    records = _without_unknown_labels(records)
    if not labels_are_listed:
        _require_every_label(records)
    return [(record, _concluded(row)) for record, row in records]


def _concluded(row: Row) -> Row:
    """One coder's row has to wait until it is joined to the others'."""
    return row if row.coder and not row.has_votes else row.with_answers(map(concluded, row.answers))


def _require_every_row(records: Records) -> None:
    numbers_by_total: dict[int, set[int]] = defaultdict(set)
    for number, total in filter(None, (row_number(record) for record, _ in records)):
        numbers_by_total[total].add(number)
    for total, numbers in numbers_by_total.items():
        missing = [number for number in range(1, total + 1) if number not in numbers]
        if missing:
            listed = ", ".join(map(str, missing[:10])) + (", ..." if len(missing) > 10 else "")
            raise InputError(
                f"{records[0][1].where}: {len(missing):,} of the {total:,} rows that kd-review wrote were deleted "
                f"({REVIEW_ROW} {listed}). A score without the rows that the model doubts would be too high. Run "
                "kd-review again with another --output, and copy those rows back. If they had to go for a reason "
                f"that has nothing to do with their labels, delete the column {REVIEW_ROW} too."
            )


def with_first_labels(answers: Sequence[Answer], labels: Mapping[str, Any]) -> tuple[Answer, ...]:
    """Returns a row's answers with the first `labels` that a review kept. One that was blank then has its own."""
    by_question = {answer.question: answer for answer in answers}
    for question in labels:
        by_question.setdefault(question, Answer(question=question))
    has_votes = any(answer.votes for answer in answers)
    for question, answer in by_question.items():
        label = labels.get(question) or (None if has_votes else answer.label)
        if label:
            by_question[question] = answer._replace(
                first=Answer(question=question, adjudicated=True).labelled_as(label)
            )
    return tuple(by_question.values())


def _as_chosen(row: Row) -> Row:
    return replace(row, coding=row.coding._replace(chosen=True))


def _with_history(record: Mapping[str, Any], row: Row, read: ReadCell) -> Row:
    """Returns the row with its first votes, and marked as chosen if it was added by hand."""
    chosen_by = tidy(record.get(CHOSEN_BY))
    was_added = REVIEW_ROW in record and is_blank(record[REVIEW_ROW]) and not row.first_label and not chosen_by
    if was_added or chosen_by == BY_HAND:
        row = _as_chosen(row)
    if is_blank(record.get(FIRST_VOTES)):
        return row
    try:
        by_coder = {coder: read(vote) for coder, vote in json.loads(record[FIRST_VOTES]).items()}
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"{row.where}: {FIRST_VOTES} is {record[FIRST_VOTES]!r:.60}, which is not what kd-review wrote. Put the "
            "cell back as it was, or clear it."
        ) from None
    settled = by_coder.pop(SETTLED, None)
    leading = _commonest([labels for labels in by_coder.values() if labels])
    by_question = {answer.question: answer for answer in row.answers}
    for question in dict.fromkeys(question for labels in by_coder.values() for question in labels):
        answer = by_question.get(question, Answer(question=question))
        votes = tuple((coder, labels[question]) for coder, labels in by_coder.items() if question in labels)
        first = (answer.first or Answer(question=question))._replace(votes=votes)
        adjudicated = _was_adjudicated(answer, first, leading) if settled is None else question in settled
        by_question[question] = answer._replace(first=first._replace(adjudicated=adjudicated))
    return row.with_answers(by_question.values())


def _commonest(coders: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Returns the labels, by question, of those coders who gave the commonest whole answer."""
    wholes = [frozenset((question, vote_key(vote)) for question, vote in labels.items()) for labels in coders]
    return [labels for labels, whole in zip(coders, wholes, strict=True) if whole in multimode(wholes)]


def _was_adjudicated(answer: Answer, first: Answer, leading: Sequence[Mapping[str, Any]]) -> bool:
    """Says whether a first label that is not marked as settled can't have come from the `leading` first votes."""
    possible = [vote_key(labels[answer.question]) for labels in leading if answer.question in labels]
    return answer.adjudicated and bool(first.label) and vote_key(first.label) not in possible


def _is_unknown(row: Row) -> bool:
    return any(answer.first and answer.first.label == UNKNOWN for answer in row.answers)


def _with_cleared_labels_restored(records: Records) -> Records:
    restored = list(records)
    places = []
    for position, (record, row) in enumerate(records):
        if row.label or row.has_votes or not row.first_label or _is_unknown(row):
            continue
        answers = (answer.labelled_as(answer.first.label) for answer in row.answers if answer.first)
        restored[position] = record, row.with_answers(answers)
        places.append(row.where)
    if places:
        logger.warning(
            "%d label(s) were cleared in the review, the first in %s. Those rows keep their first label, since a "
            "score without them would be too high. To change a label, type another.",
            len(places),
            places[0],
        )
    return restored


def _require_every_label(records: Records) -> None:
    """A first label that no row has any more could not be scored, and the model's misses of it would vanish."""
    present = {label_key(row.label) for _, row in records if row.label}
    present |= {label_key(vote) for _, row in records for _, vote in row.votes}
    for _, row in records:
        if row.first_label and not _is_unknown(row) and label_key(row.first_label) not in present:
            raise InputError(
                f"{row.where}: this row was first labelled {row.first_label!r}, and no row has that label any more. "
                "Give it back to the rows that deserve it. If you renamed it or merged it with another, say so with "
                f"--set label_names='{json.dumps({row.first_label: 'ITS NEW NAME'}, ensure_ascii=False)}'."
            )


def _with_first(row: Row, first: Optional[Answer]) -> Row:
    return row.with_answers(answer._replace(first=first) for answer in row.answers)


def _with_first_labels_unknown(records: Records) -> Records:
    """Marks the rows that stand beside a suggestion, in a workbook that does not keep the first labels."""
    suggested = added_header(SUGGESTED, records[0][0])
    return [
        (record | {FIRST_LABEL: UNKNOWN}, _with_first(row, Answer(UNKNOWN)))
        if suggested and row.label and not is_blank(record.get(suggested))
        else (record, row)
        for record, row in records
    ]


def _without_unknown_labels(records: Records) -> Records:
    """A file with unknown first labels is learnt as it is, and none of its reviewed rows checks the model.

    Those whose first label is known would flatter it too, since the others are the ones that it got wrong.
    """
    unknown = [row for _, row in records if _is_unknown(row)]
    if not unknown:
        return records
    logger.warning(
        "%s: this workbook lacks the first labels of %d rows, which may have been changed to a model's suggestions. "
        "The reviewed rows are learnt, but give no score, calibration or share. Only rows that were labelled on the "
        "sheet 'next' do. For more, label those, or fit the table that was reviewed and run kd-review again.",
        unknown[0].where,
        len(unknown),
    )

    def marked(row: Row) -> Row:
        row = _with_first(row, None) if _is_unknown(row) else row
        return replace(row, coding=row.coding._replace(chosen=True, may_follow_model=True))

    return [(record, marked(row) if row.first_label else row) for record, row in records]
