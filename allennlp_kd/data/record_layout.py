"""From one record of a table to a row: what the stance and the claim layouts share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Optional

from more_itertools import always_iterable

from allennlp_kd.data import hints
from allennlp_kd.data.cells import is_deleted, label_key, tidy
from allennlp_kd.data.codebook import Codebook, Question
from allennlp_kd.data.coding import Coding, label_of
from allennlp_kd.data.designs import design_in
from allennlp_kd.data.exports import WantedColumns, plain_record
from allennlp_kd.data.question_columns import AnswerColumns, answer_columns, answer_keys
from allennlp_kd.data.record_answers import RecordAnswers
from allennlp_kd.data.reviewed import AT_RANDOM, CHOSEN_BY
from allennlp_kd.data.roles import TIME_KEYS, Roles, by_key, cells_named, coder_keys
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.limits import check_document
from allennlp_kd.tables.headers import header_key, is_blank, unique_headers


class OtherLayout(InputError):
    """The file, or the `columns` setting, does not even name this layout's first text."""


class MissingText(InputError):
    """A row lacks the first text that it needs."""


@dataclass(frozen=True)
class RecordLayout(ABC):
    """Makes a row of a record that holds a pair of texts.

    # Parameters

    columns : `tuple[tuple[str, str], ...]`
        Each role with a header that is not a usual one. If a role has several, each file must have one of them.
    encoding, sheet : `Optional[str]`
        The encoding of text that is not UTF-8, and the sheet to read of a workbook.
    carried : `tuple[str, ...]`
        The headers of further columns to put into each row's `cells`.
    label_names : `tuple[tuple[str, Optional[str]], ...]`
        Labels as they are written, with their new names. A row whose new name is None is not labelled.
    coders : `tuple[str, ...]`
        People who have a column each, or one for each question. A row without a label has the one that most gave.
    split_by : `Optional[str]`
        The header of the column that gives each row's `split_key`.
    codebook : `Optional[Codebook]`
        Its questions name the columns that hold labels.
    in_pieces : `bool`
        Whether the model reads a text whole, so that its length has a limit.
    allow_blank : `bool`
        Whether a row may have no text. Prediction gives such a row no answer.
    labelled : `bool`
        Whether labels are being read, so that a workbook's sheet should have them.
    """

    names: ClassVar[tuple[str, str]]
    usual_headers: ClassVar[Mapping[str, tuple[str, ...]]]
    """For each role, the headers that are found without `columns`, the likeliest first."""

    columns: tuple[tuple[str, str], ...] = ()
    encoding: Optional[str] = None
    carried: tuple[str, ...] = field(default=(), kw_only=True)
    label_names: tuple[tuple[str, Optional[str]], ...] = field(default=(), kw_only=True)
    coders: tuple[str, ...] = field(default=(), kw_only=True)
    split_by: Optional[str] = field(default=None, kw_only=True)
    sheet: Optional[str] = field(default=None, kw_only=True)
    codebook: Optional[Codebook] = field(default=None, kw_only=True)
    in_pieces: bool = field(default=False, kw_only=True)
    allow_blank: bool = field(default=False, kw_only=True)
    labelled: bool = field(default=False, kw_only=True)

    @classmethod
    def of(
        cls,
        columns: Optional[Mapping[str, Any]],
        *arguments: Any,
        reading: Optional[Mapping[str, Any]] = None,
        **options: Any,
    ) -> Any:
        """Builds a layout from a reader's config, in which `reading` holds the fields that are given by keyword."""
        named = tuple(
            (role, header) for role, headers in (columns or {}).items() for header in always_iterable(headers)
        )
        for name, value in (reading or {}).items():
            if name == "codebook":
                value = Codebook.loads(value)
            elif hasattr(value, "items"):
                value = list(value.items())
            options[name] = tuple(value) if isinstance(value, list) else value
        return cls(named, *arguments, **options)

    def __post_init__(self) -> None:
        roles = [*self.names, "label", "id"]
        for role, _ in self.columns:
            if role not in self.usual_headers:
                raise OtherLayout(f"The columns setting has an unknown key {role!r}. {suggestion(role, roles)}")

    @cached_property
    def _roles(self) -> Roles:
        """Every row needs this and the next two, which a cache would find only by hashing the whole layout."""
        return roles_of(self)

    @cached_property
    def _wanted(self) -> WantedColumns:
        return _wanted(self)

    @cached_property
    def _answers(self) -> RecordAnswers:
        new_names = {label_key(old): new for old, new in self.label_names}
        return RecordAnswers(self._roles, new_names, self.labelled, self.codebook or Codebook.of_labels(()))

    @property
    def answer_keys(self) -> frozenset[str]:
        """The `header_key` of each column that holds answers to the codebook, which no model may read."""
        return answer_keys(self.codebook) | self.coder_keys if self.codebook else frozenset()

    @cached_property
    def coder_keys(self) -> frozenset[str]:
        """The `header_key` of each column that may hold the votes of one of the `coders`."""
        return coder_keys(self.coders, _question_names(self))

    @abstractmethod
    def row(self, record: Mapping[str, Any], where: str) -> Row:
        """Returns the row for one record, such as a JSON object given for prediction."""

    def plain(self, record: Mapping[str, Any], where: str = "") -> Mapping[str, Any]:
        """Returns a record that a tool exported as an ordinary table would have it, and any other as it is."""
        if not isinstance(record, (dict, Mapping)):
            raise InputError(f"{where}: expected an object with the keys {' and '.join(self.names)}.")
        return plain_record(record, where, self._wanted)

    def roles_in(self, record: Mapping[str, Any]) -> dict[str, str]:
        """Returns the header of each role that the record has."""
        return self._roles.among(tuple(record))

    def answer_columns(self, record: Mapping[str, Any]) -> dict[Question, AnswerColumns]:
        """Returns the columns in which a record answers each question."""
        return answer_columns(self._answers.codebook, tuple(record), self.roles_in(record).get("label"))

    def candidates(self, role: str, record: Mapping[str, Any]) -> list[str]:
        """Returns the record's headers that would do for a role, the likeliest first."""
        return self._roles.candidates(role, record)

    def as_read(self, row: Row) -> Row:
        """Returns a row that another model's layout made, as this one would have made it."""
        return row

    def with_texts(self, record: Mapping[str, Any], first: str, second: str) -> dict[str, Any]:
        """Returns the record with other texts under its own headers, and without the offsets into its old ones."""
        record = self.plain(record)
        roles = self.roles_in(record)
        stale = {header for role, header in roles.items() if role.endswith("_entities")}
        texts = {roles.get(role, role): text for role, text in zip(self.names, (first, second), strict=True)}
        return {header: cell for header, cell in record.items() if header not in stale} | texts

    def _fields(self, record: Mapping[str, Any], where: str) -> dict[str, Any]:
        """Returns the record's cells by role. A role with no column is absent."""
        return {role: record[header] for role, header in self._headers_by_role(record, where).items()}

    def _headers_by_role(self, record: Mapping[str, Any], where: str) -> dict[str, str]:
        try:
            return self._roles.among(tuple(record))
        except InputError:
            # Raised again with the place, which would defeat the cache.
            unique_headers(tuple(record), self._roles.known, where)
            raise

    def _first_text(self, fields: Mapping[str, Any], record: Mapping[str, Any], where: str) -> str:
        role = self.names[0]
        if role not in fields:
            raise self._no_column(role, record, where, hints.for_text(role, record, "id" in fields, self.labelled))
        if isinstance(fields[role], (list, dict)):
            raise InputError(f"{where}: the {role} is {fields[role]!r:.60}. Give it as one string.")
        text = tidy(fields[role])
        if self.in_pieces:
            check_document(text, where)
        if is_deleted(text) and (self.allow_blank or self.labelled):
            return ""
        if text or self.allow_blank:
            return text
        answers = self._answers.read(fields, record, where)
        if self.labelled and not any(answer.label or answer.votes for answer in answers):
            return ""
        raise MissingText(f"{where}: the {role} is missing from this row. Fill it in, or delete the row.")

    def _no_column(self, role: str, headers: Mapping[str, Any], where: str, advice: str) -> InputError:
        error = OtherLayout if role == self.names[0] else InputError
        return error(f"{where}: {hints.missing_column(role, self._roles.named(role), headers)} {advice}")

    def _common(self, fields: Mapping[str, Any], record: Mapping[str, Any], where: str = "") -> dict[str, Any]:
        """Returns the fields of a Row that all layouts fill alike."""
        headers = by_key(tuple(record))
        answers = self._answers.read(fields, record, where)
        common = {"id": _id_in(fields.get("id")), "answers": answers, "label": label_of(answers, "")}
        if self.labelled:
            common["design"] = design_in(record, where)
        if CHOSEN_BY in fields or "coder" in fields:
            coder = tidy(fields.get("coder")) or None
            times = (tidy(record[headers[key]]) for key in TIME_KEYS if coder and key in headers)
            chosen_by = tidy(fields.get(CHOSEN_BY))
            common["coding"] = Coding(coder, next(times, None), chosen_by == "kd-review", chosen_by == AT_RANDOM)
        if self.carried:
            common["cells"] = tuple((name, tidy(cell)) for name, cell in cells_named(self.carried, record))
        if self.split_by and header_key(self.split_by) in headers:
            common["split_key"] = tidy(record[headers[header_key(self.split_by)]]).casefold() or None
        return common


def _id_in(cell: Any) -> Any:
    if is_blank(cell):
        return None
    return cell if isinstance(cell, (str, int, float, list, dict)) else str(cell)


@lru_cache(maxsize=64)
def roles_of(layout: RecordLayout) -> Roles:
    """Returns what finds each role's column for this layout."""
    # A question's column holds its labels even if it has a header such as `topic`, which is usual for a target.
    of_question = [("label", name) for name in _question_names(layout)]
    named = (*layout.columns, *of_question)
    return Roles(layout.usual_headers, named, layout.coders, layout.answer_keys, _question_names(layout))


def _question_names(layout: RecordLayout) -> list[str]:
    return [question.name for question in layout.codebook.questions] if layout.codebook else []


def _wanted(layout: RecordLayout) -> WantedColumns:
    named = [*(header for _, header in layout.columns), *layout.coders, *layout.carried, layout.split_by]
    questions = frozenset() if layout.codebook and layout.codebook.only_question else layout.answer_keys
    return WantedColumns(
        named=frozenset(header_key(header) for header in named if header) | questions,
        named_labels=tuple(header_key(header) for role, header in layout.columns if role == "label"),
        usual_labels=tuple(map(header_key, (*_question_names(layout), *layout.usual_headers["label"]))),
        ids=frozenset(roles_of(layout).keys("id")),
        needs_label=layout.labelled,
        questions=questions,
    )
