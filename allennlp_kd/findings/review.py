"""`kd-review`: the labels to check and the rows to label next, as tables that `kd-fit` reads back."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import numpy as np

from allennlp_kd import storage
from allennlp_kd.analysis import review
from allennlp_kd.data.guards import files_named
from allennlp_kd.data.layouts import CHOSEN_BY
from allennlp_kd.data.leaks import bare
from allennlp_kd.data.votes import pair_key, vote_counts, with_shares, with_votes_joined
from allennlp_kd.errors import InputError
from allennlp_kd.findings.sources import Fitted, Records
from allennlp_kd.tables.headers import header_key, is_blank, origins_of
from allennlp_kd.tables.sheets import REVIEW, Sheet, checked, write_sheets
from allennlp_kd.tables.writing import flattened

logger = logging.getLogger(__name__)

Table = list[dict[str, Any]]
MOST_NEXT = 5000
ADDED = ("suggested", "doubt")


@dataclass
class Review:
    sheets: dict[str, Sheet]
    choices: list[Any]
    """The labels, as the user's table writes them."""

    def write(self, path: Path) -> None:
        sheets = {
            title: own._replace(records=list(checked(map(flattened, map(dict, own.records)))))
            for title, own in self.sheets.items()
        }
        with storage.atomic(path) as partial, partial.open("wb") as file:
            write_sheets(file, sheets, self.choices)


def _headers(table: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(header for record in table for header in record))


def _free(name: str, taken: Iterable[str]) -> str:
    keys = set(map(header_key, taken))
    while header_key(name) in keys:
        name = f"model_{name}"
    return name


def _without_ours(records: Records) -> Records:
    """An earlier review's suggestions make way for new ones."""
    if not any(origin.is_review for origin in origins_of(row.where for _, row in records)):
        return records
    headers = _headers(record for record, _ in records)
    ours = {_free(name, headers).removeprefix("model_") for name in ADDED}
    return [({key: cell for key, cell in record.items() if key not in ours}, row) for record, row in records]


def _own_table(fitted: Fitted, labelled: Optional[str]) -> Records:
    if labelled:
        return fitted.records(labelled)
    found = [own for part in ("train", "validation") for own in fitted.own_records(part, "--labelled FILE")]
    # Test rows that a column marks are part of the table, and must come back with it.
    marked = found and "set" in fitted.layout.roles_in(found[0][0]) and fitted.path("test") == fitted.path("train")
    return found + (fitted.own_records("test", "--labelled FILE") if marked else [])


def _choices(fitted: Fitted, answered: Records) -> list[Any]:
    written: dict[Optional[str], Counter[Any]] = {label: Counter() for label in fitted.judge.labels}
    for record, row in answered:
        if row.label and not row.votes and (label := fitted.labels.resolve(row)):
            written[label][record[fitted.layout.roles_in(record)["label"]]] += 1
    spelt = zip(written.values(), fitted.judge.spelt_labels, strict=True)
    return [own.most_common(1)[0][0] if own else other for own, other in spelt]


def _doubtful(fitted: Fitted, answered: Records, choices: Sequence[Any]) -> Table:
    """Rows that the committee did not learn from, such as test rows, come last and are not judged."""
    labels, headers = fitted.labels, _headers(record for record, _ in answered)
    rows = [with_shares(row, labels) for _, row in answered]
    judged = [i for i, row in enumerate(rows) if labels.resolve(row) and fitted.judge.out_of_fold(row)]
    probabilities = fitted.unseen_probabilities([rows[i] for i in judged])
    doubts = review.doubt(
        probabilities, np.array([labels.names.index(str(labels.resolve(rows[i]))) for i in judged], int)
    )
    found = {
        judged[i]: (choices[probabilities[i].argmax()], round(float(doubts[i]), 4))
        for i in np.argsort(-doubts, kind="stable")
    }
    found |= {i: (None, None) for i in range(len(rows)) if i not in found}  # type: ignore[misc]
    added = [_free(name, headers) for name in ADDED]
    return [dict.fromkeys(headers) | answered[i][0] | dict(zip(added, own, strict=True)) for i, own in found.items()]


def _disagreements(fitted: Fitted, answered: Records, choices: Sequence[Any]) -> Optional[Table]:
    """None where no row has several votes."""
    records = {row.where: record for record, row in answered}
    rows = [row for row in with_votes_joined(row for _, row in answered) if len(row.votes) > 1]
    counts = np.array([vote_counts(row, fitted.labels) for row in rows]).reshape(-1, len(choices))
    table, agreeing = [], counts.max(axis=1) / counts.sum(axis=1).clip(min=1)
    for i in (i for i in np.argsort(agreeing, kind="stable") if 0 < agreeing[i] < 1):
        record, roles = records[rows[i].where], fitted.layout.roles_in(records[rows[i].where])
        own = {header: record[header] for role, header in roles.items() if role in ("id", *fitted.layout.names)}
        own |= {_free(str(coder), own): vote for coder, vote in rows[i].votes}
        table.append({**own, _free("agreement", own): round(float(agreeing[i]), 4)})
    return table if rows else None


def _drawn(fitted: Fitted, records: Records, answered: Records, count: int) -> Records:
    """At random, since rows picked for being hard taught a committee no more: see benchmarks/findings.py."""
    tested = fitted.own_records("test", "--labelled FILE") if any(files_named(fitted.path("test"))) else []
    barred, targets = {bare(row.first) for _, row in answered + tested}, fitted.judge.card.targets
    distinct = list(
        {
            pair_key(row): (record, row) for record, row in records if row.first and bare(row.first) not in barred
        }.values()
    )
    generator = random.Random(len(answered))
    found = generator.sample(distinct, min(len(distinct), count))
    for position, (record, row) in enumerate(found):
        if targets and not row.target:
            target, header = generator.choice(targets), fitted.layout.roles_in(record).get("target", "target")
            found[position] = record | {header: target}, fitted.layout.with_target(row, target)  # type: ignore[attr-defined]
    return found


def _as_table(fitted: Fitted, record: dict[str, Any], roles: dict[str, str], answers: Sequence[str]) -> dict[str, Any]:
    """An unlabelled record under the labelled table's headers, with empty cells for the answers."""
    own = fitted.layout.roles_in(record)
    names = {header: roles.get(role, header) for role, header in own.items()}
    if "label" in own and not is_blank(record[own["label"]]):
        names[own["label"]] = f"{own['label']} (as it came)"
    found = {names.get(header, header): cell for header, cell in record.items()} | dict.fromkeys(answers)
    return found | ({roles["set"]: "train"} if "set" in roles else {})


def make_review(
    fitted: Fitted, count: int = 100, labelled: Optional[str] = None, unlabelled: Optional[str] = None
) -> Review:
    card, layout = fitted.judge.card, fitted.layout
    if not 0 <= count <= MOST_NEXT:
        raise InputError(f"--next is {count}, and must be from 0 to {MOST_NEXT}.")
    if (card.is_calibrated and not card.out_of_fold) or not (fitted.settings or labelled):
        raise InputError(
            "A review needs a committee's out-of-fold probabilities and its rows. Name the directory of a kd-fit "
            "run. The quickest is: allennlp kd-fit LABELLED --effort quick --generations 0"
        )
    given = _without_ours(_own_table(fitted, labelled))
    answered = [(record, row) for record, row in given if row.label or row.withheld]
    blank = [(record, row) for record, row in given if not (row.label or row.withheld)]
    blank += fitted.records(unlabelled) if unlabelled else fitted.own_records("unlabelled", "--unlabelled FILE")
    roles = {"label": "label"} | (layout.roles_in((given or blank)[0][0]) if given or blank else {})
    answers = [
        own for own in _headers(record for record, _ in given[:1]) if header_key(own) in map(header_key, layout.coders)
    ]
    answers, choices = answers or [roles["label"]], _choices(fitted, answered)

    mark = {CHOSEN_BY: "kd-review" if answered else "chance"}
    following = [
        _as_table(fitted, record, roles, answers) | mark for record, _ in _drawn(fitted, blank, answered, count)
    ]
    if len(following) < count:
        logger.warning(
            "There are only %d unlabelled rows to pick from. Give more with --unlabelled FILE.", len(following)
        )
    tables = dict(zip(REVIEW, (_doubtful(fitted, answered, choices), following), strict=True))
    if (disagreements := _disagreements(fitted, answered, choices)) is not None:
        tables["disagreements"] = disagreements
    prose = [roles[role] for role in ("text", "claim", "evidence") if role in roles]
    sheets = {
        title: Sheet(_headers(table) or [*prose, *answers], table, answers if title in REVIEW else (), prose)
        for title, table in tables.items()
    }
    return Review(sheets, choices)
