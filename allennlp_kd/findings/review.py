"""`kd-review`: the rows to check, the disagreements to settle and the rows to label next."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Optional

from allennlp_kd.data import reviewed
from allennlp_kd.data.reviewed import CHOSEN_BY, DOUBT, SUGGESTED, Records
from allennlp_kd.data.roles import coder_keys
from allennlp_kd.data.rows import Row
from allennlp_kd.data.second_look import DRAW_PROBABILITY, column, reviewed_questions
from allennlp_kd.errors import InputError
from allennlp_kd.findings.check_sheets import ReviewQuestion, disagreements, draw_second_look, items_of
from allennlp_kd.findings.coding_sheets import PROSE
from allennlp_kd.findings.review_pool import draw_rows, with_targets
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.tables.headers import header_key, is_blank, origins_of
from allennlp_kd.tables.sheets import CHECK, DISAGREEMENTS, LABELLED, NEXT, REVIEW_ROW, Sheet
from allennlp_kd.tables.table import TableSource

logger = logging.getLogger(__name__)

MOST_NEXT = 5000
CHECKS = 100


@dataclass
class Review:
    """
    The contents of a review's workbook.

    # Parameters

    sheets : `dict[str, Sheet]`
        The sheets by title.
    holds_test_rows : `bool`
        Whether the run's test rows are in the workbook, marked in a column.
    """

    sheets: dict[str, Sheet]
    holds_test_rows: bool


def _headers(table: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(header for record in table for header in record))


def _without_suggestions(records: Records) -> Records:
    """The suggestions in an earlier release's workbook are of an earlier model."""
    headers = _headers(record for record, _ in records)
    is_review = any(origin.is_review for origin in origins_of(row.where for _, row in records))
    if not is_review or reviewed_questions(tuple(headers)):
        return records
    earlier = {reviewed.added_header(name, headers) for name in (SUGGESTED, DOUBT)}
    return [({header: record[header] for header in record if header not in earlier}, row) for record, row in records]


def _labelled_table(fitted: Fitted, labelled: Optional[TableSource]) -> Records:
    if labelled:
        return fitted.labelled_records(labelled)
    records = fitted.own_records("train", "--labelled FILE") + fitted.own_records("validation", "--labelled FILE")
    # Test rows that a column marks are part of the table, and must come back with it.
    if records and "set" in fitted.layout.roles_in(records[0][0]) and fitted.path("test") == fitted.path("train"):
        records += fitted.own_records("test", "--labelled FILE")
    return records


def _test_rows(fitted: Fitted) -> list[Row]:
    if not fitted.has_file("test"):
        return []
    return [row for _, row in fitted.own_records("test", "--labelled FILE")]


def _choices(fitted: Fitted, answered: Records) -> list[Any]:
    """Returns each label in its commonest spelling in the user's table."""
    spellings: dict[str, Counter[Any]] = {label: Counter() for label in fitted.judge.labels}
    for record, row in answered:
        label = fitted.labels.resolve(row) if row.label and not row.votes else None
        cell = record.get(fitted.layout.roles_in(record).get("label", ""))
        if label and isinstance(cell, (str, int, float)) and not is_blank(cell):
            spellings[label][cell] += 1
    return [
        counts.most_common(1)[0][0] if counts else spelt
        for counts, spelt in zip(spellings.values(), fitted.judge.spelt_labels, strict=True)
    ]


def _questions(fitted: Fitted, answered: Records, roles: Mapping[str, str]) -> list[ReviewQuestion]:
    """Without a codebook, the labelled table shows what the question and its labels are called."""
    codebook = fitted.layout.codebook
    if codebook is None:
        return [
            ReviewQuestion(fitted.judge.codebook.questions[0], roles.get("label", "label"), _choices(fitted, answered))
        ]
    return [ReviewQuestion(each, each.name, () if each.several else each.labels) for each in codebook.questions]


def _answer_columns(fitted: Fitted, given: Records, questions: Sequence[ReviewQuestion]) -> dict[str, Sequence[Any]]:
    """Returns the columns in which the labelled table has its answers, each with the choices of its list."""
    layout = fitted.layout
    headers = _headers(record for record, _ in given)
    of_coders = [header for header in headers if header_key(header) in layout.coder_keys]
    of_questions = [header for header in headers if header_key(header) in layout.answer_keys]
    of_label = [header for role, header in layout.roles_in(dict.fromkeys(headers)).items() if role == "label"]
    choices = {header_key(header): questions[0].choices for header in of_label}
    for asked in questions:
        choices |= dict.fromkeys([header_key(asked.header), *coder_keys(layout.coders, [asked.header])], asked.choices)
    named = of_label if "label" in dict(layout.columns) else []
    columns = of_coders or named or of_questions or of_label or [asked.header for asked in questions]
    return {header: choices.get(header_key(header), ()) for header in columns}


def _labelled(
    answered: Records, questions: Sequence[ReviewQuestion], drawn: Mapping[int, Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """Returns the labelled rows in their own order, numbered, and with the cells that tell how checks were `drawn`."""
    blanks = dict.fromkeys(_headers(record for record, _ in answered))
    blanks |= dict.fromkeys(column(DRAW_PROBABILITY, asked.header) for asked in questions)
    table = []
    for number, (record, row) in enumerate(answered, 1):
        cells = blanks | record | dict(drawn.get(number, {})) | {REVIEW_ROW: f"{number} of {len(answered)}"}
        if row.chosen and is_blank(cells.get(CHOSEN_BY)):
            cells[CHOSEN_BY] = reviewed.BY_HAND
        table.append(cells)
    return table


def _to_label(fitted: Fitted, record: dict[str, Any], roles: dict[str, str], answers: Sequence[str]) -> dict[str, Any]:
    """Returns an unlabelled record under the labelled table's headers, with empty cells for the answers."""
    record_roles = fitted.layout.roles_in(record)
    names = {header: roles.get(role, header) for role, header in record_roles.items()}
    for role in ("label", reviewed.FIRST_LABEL):
        if role in record_roles and not is_blank(record[record_roles[role]]):
            names[record_roles[role]] = f"{record_roles[role]} (as it came)"
    for header in answers:
        if not is_blank(record.get(header)):
            names[header] = f"{header} (as it came)"
    cells = {names.get(header, header): cell for header, cell in record.items() if header != REVIEW_ROW}
    cells |= dict.fromkeys(answers)
    if "set" in roles:
        cells[roles["set"]] = "train"
    return cells | {CHOSEN_BY: reviewed.AT_RANDOM}


def _check(fitted: Fitted, count: int, checks: int, labelled: Optional[TableSource]) -> None:
    card = fitted.judge.card
    if not 0 <= count <= MOST_NEXT:
        raise InputError(f"--next is {count}, and must be from 0 to {MOST_NEXT}.")
    if checks < 0:
        raise InputError(f"--check is {checks}, and must be 0 or more.")
    if (card.is_calibrated and not card.out_of_fold) or not (fitted.settings or labelled):
        raise InputError(
            "A review needs a committee's out-of-fold probabilities and its rows. Name the directory of a kd-fit "
            "run. The quickest is: kd-fit LABELLED --effort quick --generations 0"
        )


def make_review(
    fitted: Fitted,
    count: int = 100,
    labelled: Optional[TableSource] = None,
    unlabelled: Optional[TableSource] = None,
    checks: int = CHECKS,
) -> Review:
    """
    Returns the sheets `check`, `disagreements` and `next`, where they have rows to fill in, and `labelled`.

    # Parameters

    fitted : `Fitted`
        A finished run of `kd-fit`.
    count : `int`, optional (default = `100`)
        How many rows `next` should have.
    labelled : `Optional[TableSource]`, optional (default = `None`)
        The labelled table, in place of the one that the run read.
    unlabelled : `Optional[TableSource]`, optional (default = `None`)
        The rows to draw from, in place of the run's unlabelled file.
    checks : `int`, optional (default = `100`)
        How many rows `check` should have.
    """
    _check(fitted, count, checks, labelled)
    layout = fitted.layout
    given = _without_suggestions(_labelled_table(fitted, labelled))
    answered = [(record, row) for record, row in given if row.label or row.withheld]
    blank = [(record, row) for record, row in given if not (row.label or row.withheld)]
    corpus = fitted.records(unlabelled) if unlabelled else fitted.own_records("unlabelled", "--unlabelled FILE")

    example = next((record for record, _ in given or corpus), {})
    roles = layout.roles_in(example)
    questions = _questions(fitted, answered, roles)
    answers = _answer_columns(fitted, given, questions)
    items = items_of(fitted, answered)
    second_look = draw_second_look(fitted, items, questions, checks)

    draw = draw_rows(answered, blank, corpus, _test_rows(fitted), count)
    if len(draw.drawn) < count:
        logger.warning(
            "There are only %d unlabelled rows to pick from. Give more with --unlabelled FILE.", len(draw.drawn)
        )
    kept = _labelled(answered, questions, second_look.cells)
    if corpus:
        # The next run reads the workbook and the unlabelled file, and would otherwise lose these rows.
        kept += [record | {CHOSEN_BY: None} if CHOSEN_BY in record else record for record, _ in draw.left_over]
    following = [_to_label(fitted, record, roles, list(answers)) for record, _ in with_targets(fitted, draw.drawn)]

    prose = [roles[role] for role in PROSE if role in roles]
    to_fill = {CHECK: second_look.sheet, DISAGREEMENTS: disagreements(fitted, items, questions)}
    sheets = {title: sheet for title, sheet in to_fill.items() if sheet.records}
    sheets[NEXT] = Sheet(_headers(following) or [*prose, *answers], following, answers, prose)
    headers = _headers([*kept, dict.fromkeys([*prose, REVIEW_ROW])])
    sheets[LABELLED] = Sheet(headers, kept, answers, prose, hidden=True)
    holds_test_rows = "set" in roles and fitted.path("test") == fitted.path("train")
    return Review(sheets, holds_test_rows)
