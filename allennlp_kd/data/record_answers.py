"""Reads all that one record says about its answers: the labels, the coders' votes, and what a review kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Optional

from allennlp_kd.data.answers import LEFT_OUT, MOST_REMEMBERED, VOTE_PREFIX, LabelReader
from allennlp_kd.data.cells import parsed, tidy
from allennlp_kd.data.codebook import UNNAMED, Codebook
from allennlp_kd.data.coding import Answer, Label, Look, Ticks, labels_in_cell, with_withheld
from allennlp_kd.data.question_cells import QuestionCells
from allennlp_kd.data.question_columns import AnswerColumns, answer_columns
from allennlp_kd.data.reviewed import FIRST_LABEL, with_first_labels
from allennlp_kd.data.roles import Roles
from allennlp_kd.data.second_look import CHECK_PROBABILITY, CHECKED, SETTLED, column, probability_in, reviewed_questions
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import header_key, is_blank

_LABEL = "label"


@dataclass(frozen=True)
class RecordAnswers:
    """Reads a table's answers, one question after another.

    # Parameters

    roles : `Roles`
        Finds the label's column and the coders'.
    new_names : `Mapping[str, Optional[str]]`
        The `label_names` setting, by the `label_key` of each label as it is written.
    strict : `bool`
        Whether labels are being read, so that a mistake in them is refused. Prediction passes over it.
    codebook : `Codebook`
        The questions. If the user gave none, its question lists no labels, and takes any.
    """

    roles: Roles
    new_names: Mapping[str, Optional[str]]
    strict: bool
    codebook: Codebook
    _known: dict[Any, Any] = field(default_factory=dict, init=False)
    _known_answers: dict[Any, tuple[Answer, ...]] = field(default_factory=dict, init=False)

    def _readers(self, where: str) -> list[LabelReader]:
        return [
            LabelReader(question, key, self.new_names, where, self.strict, self._known)
            for key, question in self.codebook.by_key.items()
        ]

    def cells(self, record: Mapping[str, Any], label_header: Optional[str], where: str) -> list[QuestionCells]:
        """Returns one person's cells for each question. `label_header` is the column that has the role of the label."""
        columns = answer_columns(self.codebook, tuple(record), label_header).values()
        return [QuestionCells(reader, record, own) for reader, own in zip(self._readers(where), columns, strict=True)]

    def read(self, fields: Mapping[str, Any], record: Mapping[str, Any], where: str) -> tuple[Answer, ...]:
        """Returns the answers in a plain record, whose cells by role are `fields`."""
        try:
            answers = self._given(fields, record, where)
            if FIRST_LABEL in fields and not is_blank(fields[FIRST_LABEL]):
                answers = with_first_labels(answers, self._first_labels(fields[FIRST_LABEL], where))
        except InputError:
            if self.strict:
                raise
            return (Answer(withheld="do not have exactly one label"),)
        if self.strict and reviewed_questions(tuple(record)):
            answers = self._with_review(answers, record, where)
        is_left_out = LEFT_OUT in record and not is_blank(record[LEFT_OUT])
        if is_left_out and not any(answer.label or answer.votes for answer in answers):
            answers = with_withheld(answers, tidy(record[LEFT_OUT]))
        return answers

    def _given(self, fields: Mapping[str, Any], record: Mapping[str, Any], where: str) -> tuple[Answer, ...]:
        """Most tables repeat a few answers in every row, and each is read once."""
        headers = tuple(record)
        answer_headers = _answer_headers(self.codebook, self.roles, headers)
        if not (answer_headers or self.strict):
            # A corpus has no labels, and may have millions of rows.
            return ()
        has_coder = "coder" in fields and not is_blank(fields["coder"])
        # Unlike the cells themselves, their `repr` tells 1 from True, and can be hashed if they are lists.
        key = headers, has_coder, repr([record[header] for header in answer_headers])
        answers = self._known_answers.get(key)
        if answers is None:
            answers = self._read_cells(record, has_coder, where)
            if len(self._known_answers) < MOST_REMEMBERED:
                self._known_answers[key] = answers
        return answers

    def _read_cells(self, record: Mapping[str, Any], has_coder: bool, where: str) -> tuple[Answer, ...]:
        own = self.cells(self.roles.without_votes(record), self.roles.among(tuple(record)).get(_LABEL), where)
        by_coder = [(coder, self._vote_cells(cell, own)) for coder, cell in self.roles.votes_in(record)]
        answers = []
        for position, cells in enumerate(own):
            of_question = [(coder, of_coder[position]) for coder, of_coder in by_coder]
            answer = cells.labels.answer(cells.cell(), of_question, has_coder)
            if answer.label or answer.withheld:
                answers.append(answer)
        return tuple(answers)

    def _vote_cells(self, cell: Any, own: Sequence[QuestionCells]) -> list[Any]:
        """Returns a coder's cell for each question. Theirs holds an object with a key for each, or else a label."""
        record, label_header = parsed(cell, objects=True), None
        if not (self.codebook.is_given and isinstance(record, dict)):
            record, label_header = {_LABEL: cell}, _LABEL
        columns = answer_columns(self.codebook, tuple(record), label_header).values()
        if label_header and not (any(lists for lists, _ in columns) or is_blank(cell)):
            raise InputError(
                f"{own[0].labels.where}: a coder's cell, {cell!r:.60}, can't answer several questions. Give each coder "
                f"a column for each question, as in '{own[0].question.name}_NAME', or give each coder's answers a row "
                "of their own, with a column named 'coder'."
            )
        return [QuestionCells(cells.labels, record, each).cell() for cells, each in zip(own, columns, strict=True)]

    def _with_review(self, answers: Sequence[Answer], record: Mapping[str, Any], where: str) -> tuple[Answer, ...]:
        """Adds what a review's columns say. In a coder's row, they are about all coders' answers."""
        by_question = {answer.question: answer for answer in answers}
        names = reviewed_questions(tuple(record))
        meant = answer_columns(self.codebook, tuple(names), self._reviewed_label(names, record))
        for reader, (own_names, _) in zip(self._readers(where), meant.values(), strict=True):
            for name in own_names[:1]:
                settled, checked = (self._label(reader, record.get(column(kind, name))) for kind in (SETTLED, CHECKED))
                probability = probability_in(record, column(CHECK_PROBABILITY, name), where)
                if checked is not None and not probability:
                    raise InputError(
                        f"{where}: this row has a checked label, but no {column(CHECK_PROBABILITY, name)!r}. Give the "
                        "probability with which it was drawn for checking. Other corrections go in the place of the "
                        "label."
                    )
                if settled is not None or probability:
                    answer = by_question.get(reader.key, Answer(question=reader.key))
                    look = Look(probability, checked) if probability else None
                    by_question[reader.key] = answer._replace(settled=settled, look=look)
        return tuple(by_question.values())

    def _reviewed_label(self, names: Sequence[str], record: Mapping[str, Any]) -> Optional[str]:
        """Returns the one of a review's questions that has the role of the label, even if its column was renamed."""
        gone = [name for name in names if header_key(name) not in map(header_key, record)]
        return next(iter(self.roles.candidates(_LABEL, names) or gone), None)

    def _label(self, reader: LabelReader, cell: Any) -> Any:
        if is_blank(cell):
            return None
        given = QuestionCells(reader, {_LABEL: cell}, AnswerColumns([_LABEL], {})).cell()
        answer = reader.answer(given, (), has_coder=False)
        return answer.spelling if answer.label else None

    def reviewed(self, cell: Any) -> dict[str, Any]:
        """Returns the labels, by question, in a cell that a review wrote. They have the names that they have now.

        It raises `ValueError` if the cell is not about these questions.
        """
        readers = {reader.key: reader for reader in self._readers("")}
        written = parsed(cell, objects=True)
        if self.codebook.is_given and isinstance(written, dict):
            by_name = labels_in_cell({str(name).lower(): label for name, label in written.items()})
            labels = {key: _as_now(each, by_name.get(each.question.name.lower(), "")) for key, each in readers.items()}
            return {key: label for key, label in labels.items() if label}
        if UNNAMED not in readers:
            raise ValueError(cell)
        label = readers[UNNAMED].renamed(cell)
        return {} if label is None else {UNNAMED: label}

    def _first_labels(self, cell: Any, where: str) -> Mapping[str, Any]:
        try:
            return self.reviewed(cell)
        except ValueError:
            raise InputError(
                f"{where}: first_label is {cell!r:.60}, which kd-review did not write for this codebook. Put the cell "
                "back as it was. If the column is from a review of one question, rename it."
            ) from None


@lru_cache(maxsize=256)
def _answer_headers(codebook: Codebook, roles: Roles, headers: tuple[str, ...]) -> list[str]:
    """Returns the headers of all cells that hold anyone's answer to any question."""
    of_coders = [each for each in headers if header_key(each) in roles.coder_keys or str(each).startswith(VOTE_PREFIX)]
    others = tuple(roles.without_votes(dict.fromkeys(headers)))
    columns = answer_columns(codebook, others, roles.among(headers).get(_LABEL)).values()
    return of_coders + [header for lists, ticks in columns for header in (*lists, *ticks.values())]


def _as_now(reader: LabelReader, label: Label) -> Label:
    """A review writes the codebook's labels into its objects, so only those that it no longer has are renamed."""

    def name_of(name: str) -> str:
        return (reader.question.find(name) or reader.question.find(tidy(reader.renamed(name))) or "").lower()

    if not isinstance(label, Ticks):
        return label and name_of(label)
    yes, no = (set(map(name_of, names or ())) - {""} for names in label)
    return Ticks(tuple(sorted(yes)), None if label.no is None else tuple(sorted(no - yes)))
