"""Label sets, the usual spellings of their labels, and the mappings between FEVER's and FNC's."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn, Optional

from allennlp_kd.data.cells import JOINERS, label_key, tidy
from allennlp_kd.data.codebook import Codebook, Head, Question
from allennlp_kd.data.coding import Answer, Ticks, Votes
from allennlp_kd.data.rows import MISSING_VALUE, Row
from allennlp_kd.data.tools.base import REJECTED
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import header_key

STANCE = ("favor", "against", "none")
FEVER = ("supports", "refutes", "nei")
FNC = ("agree", "disagree", "discuss", "unrelated")

MOST_WHOLE_LABELS = 30
MOST_FRACTIONS = 7
"""More different numbers than these are taken for scores."""


def _spellings(names: Sequence[str], *others: str) -> dict[str, str]:
    pairs = zip(names, others, strict=True)
    return {header_key(word): name for name, words in pairs for word in [name, *words.split(",")]}


_SPELLINGS: dict[tuple[str, ...], dict[str, str]] = {
    STANCE: _spellings(
        STANCE,
        "favour, favors, favours, in favor, in favour, pro, for, support, supports, argument for",
        "con, contra, anti, oppose, opposes, opposed, argument against",
        "neutral, neither, no stance, no argument",
    ),
    FEVER: _spellings(
        FEVER,
        "support, supported",
        "refute, refuted",
        "not enough info, not enough information, not enough evidence, no info, neutral",
    ),
    FNC: _spellings(FNC, "agrees", "disagrees", "discusses", "not related"),
}
_FNC_TO_FEVER = {"agree": "supports", "disagree": "refutes", "discuss": "nei", "unrelated": "nei"}
_FEVER_TO_FNC = {"supports": "agree", "refutes": "disagree"}
_NEI_TO_FNC = {"retrieved": "discuss", "random": "unrelated"}


@dataclass(frozen=True)
class LabelSet:
    """The labels of a task.

    # Parameters

    names : `tuple[str, ...]`
        The labels, in the order of the model's outputs.
    ignored : `tuple[str, ...]`
        Labels whose rows the task leaves out.
    codebook : `Optional[Codebook]`
        Where the labels come from, if the user gave one. A label of it need not have any row.
    """

    names: tuple[str, ...]
    ignored: tuple[str, ...] = ()
    codebook: Optional[Codebook] = None

    def of_head(self, head: Head) -> "LabelSet":
        """Returns the labels of one head."""
        return LabelSet(head.labels, self.ignored)

    def names_for(self, answer: Answer) -> tuple[str, ...]:
        """Returns the labels that an answer chooses among."""
        question = self.codebook and self.codebook.by_key.get(answer.question)
        return question.names if question else self.names

    def name_of(self, label: Any, answer: Answer, row: Row) -> Any:
        """Returns the name of a label or a vote in one of a row's answers, or None if it is none of these labels."""
        names = self.names_for(answer)
        if isinstance(label, Ticks) or label in names:
            return label
        name = _name_in((*names, *self.ignored), tidy(label).lower(), row.evidence_source)
        return name if name in names else None

    def resolved(self, row: Row) -> Optional[Row]:
        """Returns the row with all its labels and votes under their names in this set, or None if it is left out."""
        if not (row.label or row.withheld or self.codebook):
            raise InputError(
                f"{row.where}: this row has no label. Give it one of {', '.join(self.names)}, or delete it. "
                "For a half-labelled table use kd-fit, which learns from its blank rows as unlabelled ones."
            )
        answers = tuple(self._resolved(answer, row) for answer in row.answers)
        if answers != row.answers:
            row = row.with_answers(answers)
        return row if row.label else None

    def resolve(self, row: Row) -> Optional[str]:
        """Returns the `label` of the `resolved` row, or None if it is left out."""
        resolved = self.resolved(row)
        return resolved.label if resolved else None

    def _resolved(self, answer: Answer, row: Row) -> Answer:
        """A first label that is none of these labels can't be scored, so the answer then counts as never reviewed."""

        def name(label: Any) -> Any:
            return label and self.name_of(label, answer, row)

        def named(votes: Votes) -> Votes:
            return tuple((coder, self.name_of(vote, answer, row) or vote) for coder, vote in votes)

        label = name(answer.spelling if answer.withheld == MISSING_VALUE else answer.label)
        if answer.label and not label and not _name_in((*self.names, *self.ignored), answer.label, row.evidence_source):
            self._refuse(answer, row)
        first, look = answer.first, answer.look
        if label == answer.label and not (answer.votes or first or look):
            return answer
        if first:
            first = first._replace(label=name(first.label), votes=named(first.votes))
        if look:
            names = (self.name_of(each, answer, row) for each in look.before)
            look = look._replace(before=tuple(filter(None, names)))
        withheld = None if label else answer.withheld
        return answer._replace(label=label, withheld=withheld, votes=named(answer.votes), first=first, look=look)

    def _refuse(self, answer: Answer, row: Row) -> NoReturn:
        if self.codebook:
            raise self.codebook.by_key[answer.question].unknown(answer.spelling or answer.label, row.where)
        if _kind(self.names) == FNC and _SPELLINGS[FEVER].get(header_key(answer.label)) == "nei":
            raise InputError(
                f"{row.where}: the label {answer.label!r} could be discuss or unrelated. Write one of those, or "
                "add an evidence_source of retrieved or random, as allennlp kd-data fever does."
            )
        raise InputError(
            f"{row.where}: the label {answer.label!r:.80} is not one of {', '.join(self.names)}, and has no "
            "mapping to them. Correct it, or train on your own labels with "
            f"--set labels='{json.dumps([*self.names, answer.label[:40]])}', or leave such rows out with "
            f"--set label_names={shlex.quote(json.dumps({answer.label[:40]: None}))}"
        )


def _kind(labels: Iterable[str]) -> Optional[tuple[str, ...]]:
    """Returns the known set that all of `labels` are spellings of, if they leave no doubt."""
    keys = set(map(header_key, labels))
    for kind, spellings in _SPELLINGS.items():
        if keys <= spellings.keys():
            both_sides = set(kind[:2]) <= {spellings[key] for key in keys}
            if both_sides or keys <= set(kind):
                return kind
    return None


@lru_cache(maxsize=1024)
def _name_in(names: tuple[str, ...], label: str, evidence_source: Optional[str]) -> Optional[str]:
    if label in names:
        return label
    key = header_key(label)
    for name in names:
        if label_key(name) == label_key(label):
            return name
    kind = _kind(names)
    if kind is None:
        return None
    meaning = _SPELLINGS[kind].get(key)
    if meaning is None and kind == FEVER:
        meaning = _FNC_TO_FEVER.get(_SPELLINGS[FNC].get(key, ""))
    elif meaning is None and kind == FNC:
        fever = _SPELLINGS[FEVER].get(key, "")
        meaning = _NEI_TO_FNC.get(evidence_source or "") if fever == "nei" else _FEVER_TO_FNC.get(fever)
    matches = [name for name in names if _SPELLINGS[kind][header_key(name)] == meaning]
    return matches[0] if len(matches) == 1 else None


def name_among(question: Question, label: Any) -> Optional[str]:
    """Returns the name of the question's label that a cell can mean, in any of its usual spellings."""
    return _name_in(question.names, tidy(label).lower(), "retrieved")


def _refuse_joined_labels(labels: Sequence[str], rows: Sequence[Row]) -> None:
    """Tools write several ticked labels into one cell, as in `favor#against`, which is no class of its own."""
    keys = set(map(label_key, labels))
    for label in labels:
        parts = [label_key(part) for part in re.split(f"[{JOINERS}]", label) if part.strip()]
        known = [part for part in parts if part in keys]
        is_joined = len(known) == len(parts) or (known and re.search(r"\w#\w", label))
        if len(set(parts)) > 1 and is_joined and not re.fullmatch(r"[+-]?\d+,\d+", label):
            where = next(row.where for row in rows if row.label == label)
            raise InputError(
                f"{where}: {label!r:.80} is several labels in one cell, and a model learns one for each row. Keep "
                "one of them, or give a codebook with `several: true`. If it is a class of its own, list all classes "
                "with --set labels. Or leave such rows out "
                f"with --set label_names={shlex.quote(json.dumps({label: None}))}"
            )


def labels_in(rows: Sequence[Row], key: Callable[[str], str] = label_key) -> tuple[str, ...]:
    """Returns the label names of a training file: a known set's, in its order, or else the file's own, sorted."""
    labelled = [row.label for row in rows if row.label]
    # Reversed, so that the first of several spellings is the one kept.
    distinct = sorted({key(label): label for label in sorted(set(labelled), reverse=True)}.values())
    file = rows[0].where.rpartition(", ")[0] if rows else ""
    file = file or "The training file"
    choose = """name the label column with --set columns='{"label": "ITS HEADER"}'."""
    if not distinct:
        raise InputError(f"{file} has no labels. Add a column named 'label', or {choose}")
    numbers = [label for label in distinct if re.fullmatch(r"[+-]?\d*[.,]?\d+(e[+-]?\d+)?%?", label)]
    whole = all(label_key(label).lstrip("-").isdigit() for label in numbers)
    if (
        key is label_key
        and len(numbers) > (MOST_WHOLE_LABELS if whole else MOST_FRACTIONS)
        and 2 * len(numbers) > len(distinct)
    ):
        raise InputError(
            f"{file}: the labels look like scores, with {len(numbers)} different numbers such as "
            f"{numbers[len(numbers) // 2]}. Round them into a few classes. If they are classes, list them with "
            f"--set labels. Or {choose}"
        )
    _refuse_joined_labels(distinct, rows)
    if len(distinct) > max(10, len(labelled) / 2) or sum(map(len, distinct)) > 80 * len(distinct):
        raise InputError(
            f"{file}: the label column looks like free text, with {len(distinct)} different values in "
            f"{len(labelled)} rows, such as {labelled[0]!r:.60}. List them with --set labels, or {choose}"
        )
    kind = _kind(distinct)
    if kind:
        meanings = {_SPELLINGS[kind][header_key(label)] for label in distinct}
        distinct = [name for name in kind if name in meanings]
    if len(distinct) < 2 and any(row.withheld == REJECTED for row in rows):
        raise InputError(
            f"{file}: every label that was not rejected is {distinct[0]!r}. Add rows of a second label. Or, if "
            """rejecting it in Prodigy meant "no", learn those decisions with --set columns='{"label": "answer"}'"""
        )
    if len(distinct) < 2:
        raise InputError(f"{file}: every label is {distinct[0]!r}. Add rows of a second label, or {choose}")
    return tuple(distinct)


_AS_ENTAILMENT = {
    **dict.fromkeys(("favor", "supports", "agree", "entails"), "entailment"),
    **dict.fromkeys(("against", "refutes", "disagree", "contradicts"), "contradiction"),
    **dict.fromkeys(("none", "nei"), "neutral"),
}


def _as_entailment(label: str) -> str:
    key = header_key(label)
    name = next((spellings[key] for spellings in _SPELLINGS.values() if key in spellings), key)
    return _AS_ENTAILMENT.get(name, name)


def matching_positions(labels: Sequence[str], others: Sequence[str]) -> Optional[list[int]]:
    """Returns where each label stands among another model's, by name or by what it means for entailment.

    It returns None unless every label has a match of its own.
    """
    for key in (header_key, _as_entailment):
        wanted = list(map(key, labels))
        offered = list(map(key, others))
        if len(set(wanted)) == len(wanted) and all(offered.count(name) == 1 for name in wanted):
            return [offered.index(name) for name in wanted]
    return None


def mean_entailment(labels: Sequence[str]) -> bool:
    """Says whether the labels are stances or verdicts, which an entailment model's own head can give."""
    return matching_positions(labels, FEVER) is not None or set(labels) == set(FNC)


def fnc_positions(labels: Sequence[str], others: Sequence[str]) -> Optional[list[int]]:
    """Returns where FNC's labels stand among an entailment model's. `discuss` and `unrelated` share neutral."""
    positions = matching_positions(FEVER, others)
    if positions is None or set(labels) != set(FNC):
        return None
    return [positions[FEVER.index(_FNC_TO_FEVER[label])] for label in labels]


def spellings_in(rows: Sequence[Row]) -> dict[str, Any]:
    """Returns how the user most often wrote each resolved label, or nothing if two labels were written alike."""
    spellings: dict[str, Any] = {}
    for (label, spelling), _ in Counter((str(row.label), row.spelling) for row in rows).most_common():
        spellings.setdefault(label, label if spelling in (None, "") else spelling)
    return spellings if len(set(map(str, spellings.values()))) == len(spellings) else {}
