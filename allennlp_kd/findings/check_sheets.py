"""The sheets of a review on which people look at labelled rows again: `check` and `disagreements`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from allennlp_kd.data import second_look
from allennlp_kd.data.codebook import Question
from allennlp_kd.data.coding import Answer, Ticks
from allennlp_kd.data.combined import answer_to
from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.question_cells import NONE_APPLIES
from allennlp_kd.data.reviewed import Records
from allennlp_kd.data.rows import Row
from allennlp_kd.data.second_look import CHECK_ROW, DISPUTED_ROW, NOT_ASKED, QUESTION, SETTLED, second_look_of
from allennlp_kd.data.votes import vote_names, with_shares, with_votes_joined
from allennlp_kd.findings.coding_sheets import PROSE
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.statistics.review import check_chances, doubt, draw_checks
from allennlp_kd.statistics.two_phases import first_gold
from allennlp_kd.tables.headers import header_key
from allennlp_kd.tables.sheets import Sheet

AGREEMENT = "agreement"


class CodedText(NamedTuple):
    """A text with all its coders' answers, and the `number` and cells of its first record among the labelled ones."""

    number: int
    record: Mapping[str, Any]
    row: Row


class ReviewQuestion(NamedTuple):
    """A `question`, the `header` under which a review asks it, and the `choices` of its drop-down list."""

    question: Question
    header: str
    choices: Sequence[Any]


def items_of(fitted: Fitted, answered: Records) -> list[CodedText]:
    """Returns the items that have a text and a label, with their labels resolved."""
    positions = {row.where: position for position, (_, row) in enumerate(answered)}
    joined = (with_shares(row, fitted.labels) for row in with_votes_joined(row for _, row in answered))
    rows = filter(None, (fitted.labels.resolved(row) for row in joined if row.first and row.label))
    return [CodedText(positions[row.where] + 1, answered[positions[row.where]][0], row) for row in rows]


def _agreement(fitted: Fitted, row: Row, answer: Answer) -> float:
    """Returns the share of an answer's votes that its commonest one has, which is 1 if it has none."""
    counts = vote_names(answer, row, fitted.labels)
    return max(counts.values()) / counts.total() if counts else 1.0


def _free(name: str, taken: Sequence[str]) -> str:
    """Returns a header like `name` that is none of those `taken`."""
    while header_key(name) in map(header_key, taken):
        name = f"{name} (as given)"
    return name


def _shown(fitted: Fitted, item: CodedText, roles: Sequence[str]) -> dict[str, Any]:
    headers = fitted.layout.roles_in(item.record)
    cells = {headers[role]: item.record[headers[role]] for role in roles if role in headers}
    # A target may come from the file's name, and evidence from a file of bodies.
    second = fitted.layout.names[1]
    return cells if second in headers or not item.row.second else cells | {second: item.row.second}


def _sheet(fitted: Fitted, records: list[dict[str, Any]], last: Sequence[str], choosing: Mapping[str, Any]) -> Sheet:
    headers = list(dict.fromkeys(header for record in records for header in record))
    roles = fitted.layout.roles_in(dict.fromkeys(headers))
    prose = [roles[role] for role in PROSE if role in roles]
    return Sheet([*(header for header in headers if header not in last), *last], records, choosing, prose)


def _as_written(asked: ReviewQuestion, label: Any) -> Any:
    spelt = {str(each).lower(): each for each in asked.question.labels}
    if isinstance(label, Ticks):
        return "; ".join(spelt[name] for name in label.yes) or NONE_APPLIES
    return dict(zip(spelt, asked.choices or spelt.values(), strict=True)).get(label, label)


def disagreements(fitted: Fitted, items: Sequence[CodedText], questions: Sequence[ReviewQuestion]) -> Sheet:
    """Returns a record for each item and question on which coders differ, the most disputed first."""
    own = [DISPUTED_ROW, QUESTION, AGREEMENT, SETTLED]
    records: list[dict[str, Any]] = []
    for item in items:
        for asked in questions:
            answer = answer_to(asked.question, item.row.answers)
            agreement = _agreement(fitted, item.row, answer)
            if agreement == 1:
                continue
            shown = _shown(fitted, item, ("id", *fitted.layout.names))
            cells = {DISPUTED_ROW: item.number} | {_free(header, own): cell for header, cell in shown.items()}
            cells[QUESTION] = asked.header
            cells |= {_free(str(coder), [*own, *shown]): _as_written(asked, vote) for coder, vote in answer.votes}
            settled = _as_written(asked, answer.label) if answer.adjudicated else None
            records.append(cells | {AGREEMENT: round(agreement, 4), SETTLED: settled})
    records.sort(key=lambda record: record[AGREEMENT])
    # One column takes all questions' answers. A list would bar those that have several labels.
    is_listed = all(asked.choices for asked in questions)
    choices = list(dict.fromkeys(choice for asked in questions for choice in asked.choices)) if is_listed else []
    return _sheet(fitted, records, [AGREEMENT, SETTLED], {SETTLED: choices})


def _doubts(fitted: Fitted, rows: Sequence[Row]) -> np.ndarray:
    """Returns how unlikely the committee finds each row's least likely answer, as it was before any second look.

    A row that the committee did not learn from gets the mean doubt.
    """
    judge = fitted.judge
    judged = np.flatnonzero([judge.out_of_fold(row) is not None for row in rows])
    if not len(judged):
        return np.ones(len(rows))
    dataset = Dataset((rows[position] for position in judged.tolist()), judge.codebook)
    probabilities = judge.card.probabilities(np.array([judge.out_of_fold(row) for row in dataset]))
    highest = np.zeros(len(judged))
    for head, card in zip(judge.codebook.heads, judge.card.heads, strict=True):
        labelled = dataset.of_head(head)
        if labelled.rows and card.has_score:
            look = second_look_of(labelled.rows, head.labels)
            gold = first_gold(look, labelled.gold) if look else labelled.gold
            of_head = doubt(probabilities[labelled.positions, head.columns], gold)
            highest[labelled.positions] = np.maximum(highest[labelled.positions], of_head)
    doubts = np.full(len(rows), highest.mean())
    doubts[judged] = highest
    return doubts


class Checks(NamedTuple):
    """The `sheet` for the checker, and the `cells` that each item's first record gets, by its number."""

    sheet: Sheet
    cells: dict[int, dict[str, Any]]


def draw_second_look(
    fitted: Fitted, items: Sequence[CodedText], questions: Sequence[ReviewQuestion], count: int
) -> Checks:
    """Draws `count` items to check. Answers that coders dispute are settled instead, and none is checked twice."""
    shape = (len(items), len(questions))
    answers = [(item.row, answer_to(asked.question, item.row.answers)) for item in items for asked in questions]
    can_check = np.reshape([bool(each.label) and _agreement(fitted, row, each) == 1 for row, each in answers], shape)
    was_checked = np.reshape([bool(answer.look and answer.look.before) for _, answer in answers], shape)
    is_open = can_check.astype(bool) & ~was_checked.astype(bool)

    probabilities = check_chances(_doubts(fitted, [item.row for item in items]), is_open.any(axis=1), count)
    generator = np.random.default_rng([len(items), int(was_checked.sum())])
    records = [
        {CHECK_ROW: items[position].number}
        | _shown(fitted, items[position], fitted.layout.names)
        | {asked.header: None if is_open[position, number] else NOT_ASKED for number, asked in enumerate(questions)}
        for position in draw_checks(probabilities * is_open.any(axis=1), generator)
    ]
    cells = {
        item.number: {
            second_look.column(second_look.DRAW_PROBABILITY, asked.header): float(probability) if may else None
            for asked, may in zip(questions, of_item, strict=True)
        }
        for item, probability, of_item in zip(items, probabilities, can_check, strict=True)
    }
    choosing = {asked.header: asked.choices for asked in questions}
    return Checks(_sheet(fitted, records, list(choosing), choosing), cells)
