"""Finds the columns that answer each of a codebook's questions."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Optional

from allennlp_kd.data.answers import VOTE_PREFIX
from allennlp_kd.data.cells import parsed
from allennlp_kd.data.codebook import Codebook, Question
from allennlp_kd.data.roles import by_key
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.tables.headers import header_key

MOST_NUMBERED_COLUMNS = 30
_NUMBERED = re.compile(r"(.*\D)(\d{1,2})\s*")


@lru_cache(maxsize=16)
def tick_keys(codebook: Codebook) -> dict[str, dict[str, list[str]]]:
    """Returns, by question and label, the `header_key` of each header that a label's 0/1 column may have.

    That is the label after its question's name, or alone where no question or other such label has that name.
    """
    several = [question for question in codebook.questions if question.several]
    names = [question.name for question in codebook.questions] + [label for each in several for label in each.labels]
    counts = Counter(map(header_key, [*names, "text"]))
    keys: dict[str, dict[str, list[str]]] = {question.name: {} for question in codebook.questions}
    for question in several:
        for label in question.labels:
            headers = [f"{question.name}{joiner}{label}" for joiner in "_:."]
            if counts[header_key(label)] == 1:
                headers.append(label)
            keys[question.name][label] = list(map(header_key, headers))
    return keys


@lru_cache(maxsize=16)
def answer_keys(codebook: Codebook) -> frozenset[str]:
    """Returns the `header_key` of every column that may hold answers."""
    ticks = (key for labels in tick_keys(codebook).values() for keys in labels.values() for key in keys)
    # The key of `Q7 1` is also that of `Q71`, which is another question of a survey.
    stems = [question.name for question in codebook.questions if question.several and not question.name[-1].isdigit()]
    numbered = (
        header_key(f"{stem}{dot}{n}") for stem in stems for dot in ("", ".") for n in range(MOST_NUMBERED_COLUMNS)
    )
    return frozenset([*(header_key(question.name) for question in codebook.questions), *ticks, *numbered])


class AnswerColumns(NamedTuple):
    """The headers of the columns in which a question's labels are written out, and of each label's 0/1 column."""

    lists: list[str]
    ticks: dict[str, str]


@lru_cache(maxsize=256)
def answer_columns(
    codebook: Codebook, headers: tuple[str, ...], label_header: Optional[str] = None
) -> dict[Question, AnswerColumns]:
    """Returns each question's columns. `label_header` is the one that has the role of the label, if any has."""
    present = by_key(headers) if codebook.is_given else {}
    columns = {}
    for question in codebook.questions:
        is_meant = label_header in headers and question is codebook.only_question
        own = label_header if is_meant else present.get(header_key(question.name))
        lists = [] if own is None else [own]
        ticks = _tick_headers(codebook, question, present, bool(lists))
        lists += _numbered_headers(codebook, question, headers, len(lists), ticks) if question.several else []
        columns[question] = AnswerColumns(lists, {label: each for label, each in ticks.items() if each not in lists})
    return columns


def _numbered_headers(
    codebook: Codebook, question: Question, headers: Sequence[str], own_columns: int, ticks: Mapping[str, str]
) -> list[str]:
    """Returns the further columns that list a question's several labels, such as `tag 2`."""
    key = header_key(question.name)
    names = {header_key(other.name) for other in codebook.questions}
    numbers = {}
    for header in headers:
        parts = _NUMBERED.fullmatch(str(header))
        if parts and header_key(parts[1].rstrip("_-")) == key and header_key(header) not in names:
            numbers[header] = int(parts[2])
    # With numbers for labels, `tag 2` may be the 0/1 column of the label 2. A list's columns count up without a gap.
    positions = sorted([1] * own_columns + list(numbers.values()))
    may_be_list = len(ticks) < len(question.labels) and len(positions) > 1 and positions[-1] <= len(positions)
    return [header for header in numbers if may_be_list or header not in ticks.values()]


def _tick_headers(codebook: Codebook, question: Question, present: Mapping[str, str], has_list: bool) -> dict[str, str]:
    """Returns the header of each of the question's labels that has a 0/1 column."""
    columns = {}
    for label, keys in tick_keys(codebook)[question.name].items():
        matching = [present[key] for key in keys if key in present]
        if matching:
            columns[label] = matching[0]
    if len(columns) == len(question.labels) or not has_list:
        return columns
    # Beside a list of topics, a lone column `education` is a covariate, and no tick for the topic of that name.
    return {label: header for label, header in columns.items() if header_key(header) != header_key(label)}


def require_columns(
    codebook: Codebook,
    records: Sequence[Mapping[str, Any]],
    label_header: Optional[str],
    answered: Collection[str],
    where: str,
    needs_all: bool,
) -> None:
    """Refuses a table that lacks a question's column or one of its 0/1 columns. Only training `needs_all` questions.

    `answered` holds the key of each question that some row answers, as coders may in columns that do not name it.
    """
    # A JSON record leaves out the keys that it has no value for, and several coders' answers have a cell each.
    votes = [
        parsed(cell, objects=True) for record in records for key, cell in record.items() if VOTE_PREFIX in str(key)
    ]
    objects = [*records, *(vote for vote in votes if isinstance(vote, dict))]
    headers = tuple(dict.fromkeys(header for record in objects for header in record))
    names = list(map(str, headers))
    missing = []
    for key, question in codebook.by_key.items():
        lists, ticks = answer_columns(codebook, headers, label_header)[question]
        if lists:
            continue
        absent = [label for label in question.labels if label not in ticks]
        if ticks and absent:
            raise InputError(
                f"{where}: the question {question.name!r} has a 0/1 column for some labels, but none for "
                f"{absent[0]!r}. {suggestion(absent[0], names)} Add it, even if it is empty."
            )
        if not (ticks or key in answered):
            missing.append(question)
    if missing and (needs_all or len(missing) == len(codebook.questions)):
        name = missing[0].name
        further = ", and no 0/1 columns for its labels" if missing[0].several else ""
        raise InputError(
            f"{where}: there is no column for the codebook's question {name!r}{further}. {suggestion(name, names)} "
            "Add it, even if it is empty. A table without any labels goes after --unlabelled."
        )
