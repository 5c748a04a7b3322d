"""Turns a record that a tool exported into the plain record of an ordinary table."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Optional

from allennlp_kd.data.answers import ANSWERED_AT, LEFT_OUT, VOTE_PREFIX, labels_of, left_out_as
from allennlp_kd.data.cells import tidy
from allennlp_kd.data.tools import tools_that_write
from allennlp_kd.data.tools.base import REJECTED, Annotation, Item, Tool
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import Place, header_key, is_blank


@dataclass(frozen=True)
class WantedColumns:
    """What a layout looks for in a record. Each header is held as its `header_key`.

    # Parameters

    named : `frozenset[str]`
        Every header that a setting names. These keep their names.
    named_labels : `tuple[str, ...]`
        The headers that the `columns` setting gives for the label.
    usual_labels : `tuple[str, ...]`
        The headers under which a label is found without that setting, the likeliest first.
    ids : `frozenset[str]`
        The headers under which an id is found.
    needs_label : `bool`
        Whether labels are being read, so that it must be clear which question they answer.
    questions : `frozenset[str]`
        With a codebook of several questions, the headers that hold their answers.
    """

    named: frozenset[str]
    named_labels: tuple[str, ...]
    usual_labels: tuple[str, ...]
    ids: frozenset[str]
    needs_label: bool
    questions: frozenset[str] = frozenset()


def plain_record(record: Mapping[str, Any], where: str, wanted: WantedColumns) -> Mapping[str, Any]:
    """Returns a tool's record with flat columns under the usual headers, and any other record as it is."""
    for tool, headers in tools_that_write(tuple(record)):
        respelt = dict(zip(headers, record.values(), strict=True))
        item = tool.read(respelt)
        if item is None:
            continue
        if isinstance(where, Place):
            where.origin.note(f"Read {where.origin.file} as {tool.description}.")
        return _flattened(tool, item, respelt, where, wanted)
    return record


def _flattened(tool: Tool, item: Item, record: Mapping[str, Any], where: str, wanted: WantedColumns) -> dict[str, Any]:
    # A setting may name one of the tool's own columns, as in split_by=WorkerId.
    named = {header: cell for header, cell in record.items() if header_key(header) in wanted.named}
    questions = list(dict.fromkeys(question for answer in item.answers for question in answer.choices))
    cells = _with_short_names(tool, {**named, **item.cells}, questions, wanted)
    if not is_blank(item.id) and wanted.ids.isdisjoint(map(header_key, cells)):
        cells = {"id": item.id} | cells
    if not item.answers:
        return cells

    if wanted.questions:
        return _with_all_answers(tool, item, cells, wanted)

    column = _first_of(list(cells), (*wanted.named_labels, *wanted.usual_labels))
    # A `label` column that the user has added to the export is meant to be read.
    has_added_label = "label" in record and "label" in item.cells
    question = None if has_added_label and not wanted.named_labels else _question(tool, questions, where, wanted)
    if question is None and column is None:
        answer = item.answers[0]
        return cells | _coder_cells(answer) | ({LEFT_OUT: answer.left_out} if answer.left_out else {})
    if question is None:
        header = str(column)
        given = [(answer, tool.labels(cells[header])) for answer in item.answers]
        if header == tool.decision:
            given = [(_with_rejection_counted(answer), cell) for answer, cell in given]
    else:
        header = _label_header(tool, question, wanted)
        cells.pop(question, None)
        cells = {f"{name} (imported)" if _is_same(name, header) else name: cell for name, cell in cells.items()}
        given = [(answer, tool.labels(answer.choices.get(question))) for answer in item.answers]
        if wanted.needs_label and isinstance(where, Place) and any(labels_of(cell) for _, cell in given):
            _require_one_question(tool.short_name(question), where)
            _require_one_label(item, given, where)
    return cells | _label_cells(header, given)


def _with_all_answers(tool: Tool, item: Item, cells: dict[str, Any], wanted: WantedColumns) -> dict[str, Any]:
    """One person's answers fill a column for each question. Several people's fill a column for each person."""

    def answers_among(given: Mapping[str, Any]) -> dict[str, Any]:
        named = {tool.short_name(str(header)): cell for header, cell in given.items()}
        return {name: tool.labels(cell) for name, cell in named.items() if header_key(name) in wanted.questions}

    others = {name: cell for name, cell in cells.items() if not answers_among({name: None})}
    # Where an export tells answers from other columns, a column of a question's name came in with the text.
    in_cells = {} if any(answer.choices for answer in item.answers) else answers_among(cells)
    counted = [(answer, in_cells | answers_among(answer.choices)) for answer in item.answers if not answer.left_out]
    counted = [pair for pair in counted if pair[0].is_truth][-1:] or counted
    if not counted:
        return others | {LEFT_OUT: item.answers[0].left_out}
    if len(counted) == 1:
        return others | counted[0][1] | _coder_cells(counted[0][0])
    for number, (answer, given) in enumerate(counted, 1):
        others[VOTE_PREFIX + (tidy(answer.coder) or f"answer {number}")] = json.dumps(given, default=str)
    return others


def _with_rejection_counted(answer: Annotation) -> Annotation:
    return replace(answer, left_out=None) if answer.left_out == REJECTED else answer


def _is_same(first: str, second: str) -> bool:
    return header_key(first) == header_key(second)


def _first_of(headers: Sequence[str], keys: Sequence[str]) -> Optional[str]:
    return next((header for key in keys for header in headers if header_key(header) == key), None)


def _with_short_names(
    tool: Tool, cells: Mapping[str, Any], questions: Sequence[str], wanted: WantedColumns
) -> dict[str, Any]:
    """Answers keep their long names, so that a worker's `Answer.comment` is not taken for the text."""
    taken = set(map(header_key, cells))
    renamed = {}
    for header, cell in cells.items():
        short = tool.short_name(str(header))
        if short == header or header in questions or header_key(header) in wanted.named or header_key(short) in taken:
            renamed[header] = cell
        else:
            renamed[short] = cell
            taken.add(header_key(short))
    return renamed


def _question(tool: Tool, questions: Sequence[str], where: str, wanted: WantedColumns) -> Optional[str]:
    """Returns the question whose answers are the labels, or None if they are not among the answers."""
    for key in wanted.named_labels or wanted.usual_labels:
        for question in questions:
            if key in (header_key(question), header_key(tool.short_name(question))):
                return question
    if wanted.named_labels or not questions:
        return None
    if len(questions) == 1:
        return questions[0]
    if wanted.needs_label:
        raise _several_questions([tool.short_name(question) for question in questions], where)
    return None


def _require_one_question(question: str, where: Place) -> None:
    """A record that answers only some other question must not lend that answer as its label."""
    origin = where.origin
    origin.question = origin.question or question
    if question != origin.question:
        raise _several_questions([origin.question, question], where)
    if question != "label":
        origin.note(f"The labels of {origin.file} are the answers to {question!r}.")


def _require_one_label(item: Item, given: Sequence[tuple[Annotation, Any]], where: Place) -> None:
    """Two labels that one person accepted for a text are several labels, though each has its own record."""
    for answer, label in given:
        if answer.is_additive and not answer.left_out and not is_blank(label):
            first = where.origin.accepted.setdefault(repr((answer.coder, item.id, item.cells)), label)
            if label != first:
                raise InputError(
                    f"{where}: this text has several labels, as both {first!r} and {label!r} were accepted for it, "
                    "and a model learns one for each row. Delete one of the two records."
                )


def _several_questions(names: Sequence[str], where: str) -> InputError:
    flag = shlex.quote(json.dumps({"label": names[0]}))
    return InputError(
        f"{where}: there are answers to several questions: {', '.join(map(repr, names[:30]))}. "
        f"Name the one to learn, as in --set columns={flag}"
    )


def _label_header(tool: Tool, question: str, wanted: WantedColumns) -> str:
    if header_key(question) in wanted.named_labels:
        return question
    short = tool.short_name(question)
    return short if header_key(short) in wanted.named_labels else "label"


def _label_cells(header: str, given: Sequence[tuple[Annotation, Any]]) -> dict[str, Any]:
    """One answer fills the label and the coder. Several fill a column each, beside the label that settles them."""
    counted = [(answer, _unwrapped(cell)) for answer, cell in given if not answer.left_out and labels_of(cell)]
    if not counted:
        for answer, cell in given:
            if answer.left_out:
                return _coder_cells(answer) | left_out_as(answer.left_out, header, _unwrapped(cell))
        return {header: None}
    if len(counted) == 1:
        answer, label = counted[0]
        return {header: label} | _coder_cells(answer)

    truths = [label for answer, label in counted if answer.is_truth]
    cells = {header: truths[-1] if truths else None}
    for number, (answer, label) in enumerate(counted, 1):
        # A coder's later answer takes the place of the earlier one.
        cells[VOTE_PREFIX + (tidy(answer.coder) or f"answer {number}")] = label
    return cells


def _coder_cells(answer: Annotation) -> dict[str, Any]:
    cells = {"coder": answer.coder, ANSWERED_AT: answer.time}
    return {header: cell for header, cell in cells.items() if not is_blank(cell)}


def _unwrapped(cell: Any) -> Any:
    labels = labels_of(cell)
    if len(labels) > 1:
        return labels
    return labels[0] if labels else None
