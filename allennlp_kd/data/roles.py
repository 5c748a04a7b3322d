"""Finds the columns of a table that hold its texts, its label, its id and so on. Each of those is a role."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

from allennlp_kd.data.answers import ANSWERED_AT, VOTE_PREFIX
from allennlp_kd.data.reviewed import CHOSEN_BY, FIRST_LABEL
from allennlp_kd.data.tools import fixed_header_keys
from allennlp_kd.tables.headers import header_key, unique_headers

LABEL_HEADERS = ("label", "stance", "stance 1", "annotation", "gold label", "verdict", "class", "labels", "claim label")
OF_LABELLING = {
    "set": ("set",),
    "coder": ("coder", "annotator", "rater", "coder id", "annotator id", "rater id", "worker id"),
    CHOSEN_BY: (CHOSEN_BY,),
    FIRST_LABEL: (FIRST_LABEL,),
}
"""The usual headers of the roles that say how a row was labelled, whatever its task."""
TIME_KEYS = tuple(map(header_key, (ANSWERED_AT, "updated at", "submitted at", "timestamp", "created at")))
"""Where the time of a coder's answer is looked for, the likeliest first."""


class Roles:
    """The headers that can fill each role.

    # Parameters

    usual : `Mapping[str, Sequence[str]]`
        For each role, the headers that are found without a setting, the likeliest first.
    named : `Sequence[tuple[str, str]]`
        Each role and header that the `columns` setting gives.
    coders : `Sequence[str]`
        The headers that the `coders` setting gives.
    reserved : `Collection[str]`
        The `header_key` of each column that holds a codebook's answers, and so fills no role unless it is named.
    questions : `Sequence[str]`
        The names of the codebook's questions. Each coder may have a column for each, as in `stance_anna`.
    """

    def __init__(
        self,
        usual: Mapping[str, Sequence[str]],
        named: Sequence[tuple[str, str]],
        coders: Sequence[str],
        reserved: Collection[str] = (),
        questions: Sequence[str] = (),
    ) -> None:
        self._usual = usual
        self._named = named
        self._coders = coders
        self._reserved = reserved
        self._questions = questions
        self.coder_keys = coder_keys(coders, questions)
        """The `header_key` of each column that may hold the votes of one of the `coders`."""
        readable = fixed_header_keys() | {header_key(header) for headers in usual.values() for header in headers}
        # A table may well have several columns named for coders, which is no mistake.
        readable -= set(map(header_key, usual.get("coder", ())))
        self.known = readable | {header_key(header) for _, header in named} | set(reserved)
        """The `header_key` of each header that may be read, and so must not occur twice."""

    def named(self, role: str) -> list[str]:
        """Returns the headers that the `columns` setting gives for a role."""
        return [header for named_role, header in self._named if named_role == role]

    def keys(self, role: str) -> list[str]:
        """Returns the `header_key` of every header that would do for a role, the likeliest first."""
        usual = [key for key in map(header_key, self._usual.get(role, ())) if key not in self._reserved]
        return [*map(header_key, self.named(role)), *usual]

    def candidates(self, role: str, headers: Iterable[str]) -> list[str]:
        """Returns those of `headers` that would do for a role, the likeliest first."""
        present = by_key(tuple(headers))
        return list(dict.fromkeys(present[key] for key in self.keys(role) if key in present))

    @lru_cache(maxsize=256)  # noqa: B019
    def among(self, headers: tuple[str, ...]) -> dict[str, str]:
        """Returns the header of each role that `headers` can fill. No header fills two unless a setting says so."""
        unique_headers(headers, self.known, "The record")
        present = by_key(headers)
        roles: dict[str, str] = {}
        for role, name in self._named:
            if header_key(name) in present:
                roles.setdefault(role, present[header_key(name)])
        for role in self._usual:
            free = [header for header in self.candidates(role, headers) if header not in roles.values()]
            if free:
                roles.setdefault(role, free[0])
        if header_key(roles.get("label", "")) in self.coder_keys:
            # A coder's column may have a usual header, such as `Stance 1`, and is still only a vote.
            del roles["label"]
        return roles

    def votes_in(self, record: Mapping[str, Any]) -> list[tuple[str, Any]]:
        """Returns (coder, cell) for the `coders` columns or, without that setting, those that are marked as votes."""
        if not self._coders:
            return [(header.removeprefix(VOTE_PREFIX), record[header]) for header in _vote_headers(tuple(record))]
        votes = dict(cells_named(self._coders, record))
        for coder, headers in self.coder_columns(tuple(record)).items():
            votes[coder] = {question: record[header] for question, header in headers.items()}
        return [(coder, votes[coder]) for coder in self._coders if coder in votes]

    @lru_cache(maxsize=256)  # noqa: B019
    def coder_columns(self, headers: tuple[str, ...]) -> dict[str, dict[str, str]]:
        """Returns, by coder and question, the header of each column that is named after both."""
        present = by_key(headers)
        columns: dict[str, dict[str, str]] = {}
        for coder, question in product(self._coders, self._questions):
            for key in filter(present.__contains__, _keys_of_pair(coder, question)):
                columns.setdefault(coder, {}).setdefault(question, present[key])
        return columns

    def without_votes(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """Returns the record without the `coders` columns, whose headers may look like those of answers."""
        if not self._coders:
            return record
        return {header: cell for header, cell in record.items() if header_key(header) not in self.coder_keys}


def _keys_of_pair(coder: str, question: str) -> list[str]:
    pairs = ((question, coder), (coder, question))
    return [header_key(joiner.join(pair)) for pair in pairs for joiner in "_:."]


def coder_keys(coders: Sequence[str], questions: Sequence[str]) -> frozenset[str]:
    """Returns the `header_key` of each column that is named after a coder, or after a coder and a question."""
    of_pairs = (key for coder, question in product(coders, questions) for key in _keys_of_pair(coder, question))
    return frozenset([*map(header_key, coders), *of_pairs])


@lru_cache(maxsize=256)
def _vote_headers(headers: tuple[str, ...]) -> list[str]:
    return [header for header in headers if str(header).startswith(VOTE_PREFIX)]


@lru_cache(maxsize=256)
def by_key(headers: tuple[str, ...]) -> dict[str, str]:
    """Returns the headers by their `header_key`. Of `id` and `_id`, the first is kept, as the second is a tool's."""
    underscored_first = sorted(headers, key=lambda header: not str(header).startswith("_"))
    return {header_key(header): header for header in underscored_first}


def cells_named(names: Sequence[str], record: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Returns (name, cell) for each of the named columns that the record has."""
    headers = by_key(tuple(record))
    return [(name, record[headers[header_key(name)]]) for name in names if header_key(name) in headers]
