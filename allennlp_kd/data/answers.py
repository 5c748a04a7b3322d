"""Reads a plain record's label and votes."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Optional

from allennlp_kd.data.cells import label_key, parsed, tidy
from allennlp_kd.data.codebook import Question
from allennlp_kd.data.coding import Answer, leaders
from allennlp_kd.data.labels import name_among
from allennlp_kd.data.missing import is_missing, is_missing_mark
from allennlp_kd.data.rows import MISSING_VALUE
from allennlp_kd.data.votes import TIED
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import is_blank

VOTE_PREFIX = "vote: "
"""A column whose header starts like this holds one coder's labels, as those that `coders` names do."""
LEFT_OUT = "left_out_because"
"""Says why a record whose label is blank has an answer that does not count."""
ANSWERED_AT = "answered_at"

MOST_REMEMBERED = 10_000


def labels_of(cell: Any) -> list[Any]:
    """Returns the different labels in a cell, which may be a list or a list that was written out."""
    value = parsed(cell, numbers=True)
    if not isinstance(value, (list, tuple)):
        return [] if is_blank(value) else [value]
    return list({label_key(label): label for label in value if not is_blank(label)}.values())


def left_out_as(reason: str, header: str, label: Any) -> dict[str, Any]:
    """Returns the cells that keep an answer in sight, but out of the label's column."""
    return {header: None, f"{header} (left out)": label, LEFT_OUT: reason}


@dataclass(slots=True)
class LabelReader:
    """Reads the cells of one record that answer one question.

    # Parameters

    question : `Question`
        If it lists its labels, a cell must give one of them.
    key : `str`
        The `question` of the answers.
    new_names : `Mapping[str, Optional[str]]`
        The `label_names` setting, by the `label_key` of each label as it is written.
    where : `str`
        The record's file and line.
    strict : `bool`
        Whether a label that the question lacks is refused now, while its own line is known.
    known : `dict[Any, Any]`
        What earlier cells gave. The readers of one table share it.
    """

    question: Question
    key: str
    new_names: Mapping[str, Optional[str]]
    where: str
    strict: bool
    known: dict[Any, Any]

    def remembered(self, kind: str, cell: Any, read: Callable[[Any], Any]) -> Any:
        """Returns `read(cell)`. Most tables repeat a few texts in every row, and each is read once as one `kind`."""
        if not isinstance(cell, str):
            return read(cell)
        key = self.key, kind, cell
        if key in self.known:
            return self.known[key]
        value = read(cell)
        if len(self.known) < MOST_REMEMBERED:
            self.known[key] = value
        return value

    def answer(self, cell: Any, votes: Sequence[tuple[str, Any]], has_coder: bool) -> Answer:
        """Returns the answer that a label's cell and the (coder, cell) votes give. Any of them may be `Ticks`."""
        if not (votes or has_coder):
            return self.remembered("label", cell, self._given)
        read = [(coder, self.remembered("vote", vote, self._vote)) for coder, vote in votes]
        given = self.remembered("label of a coder", cell, self._given_by_coder)
        counted = tuple((coder, vote) for coder, vote in read if vote is not None)
        if not counted:
            return given
        if given.label or given.withheld:
            return given._replace(votes=counted, adjudicated=True)
        leader, *rivals = leaders([vote for _, vote in counted])
        voted = Answer(question=self.key, votes=counted)
        return voted._replace(withheld=TIED) if rivals else voted.labelled_as(leader)

    def renamed(self, cell: Any) -> Any:
        """Returns the label's new name, which is None for one that means "not labelled"."""
        return self.new_names.get(label_key(cell), cell) if self.new_names else cell

    def _is_renamed(self, cell: Any) -> bool:
        return bool(self.new_names) and label_key(cell) in self.new_names

    def _given(self, cell: Any, is_vote: bool = False) -> Answer:
        blank = Answer(question=self.key)
        if self.question.several:
            return blank if cell is None else blank.labelled_as(cell)
        label = self._one_label(cell)
        if self._is_renamed(label):
            new_name = self.renamed(label)
            if new_name is None and not is_blank(label):
                return blank._replace(withheld=f"are labelled {tidy(label)}")
            label = new_name
        elif is_missing(label) and not self.question.find(tidy(label)):
            is_marked = isinstance(label, str) and is_missing_mark(label.strip()) and not is_vote
            return blank._replace(spelling=label.strip(), withheld=MISSING_VALUE) if is_marked else blank
        answer = blank.labelled_as(label)
        if answer.label and self.strict and self.question.labels and not name_among(self.question, label):
            raise self.question.unknown(answer.spelling, self.where)
        return answer

    def _given_by_coder(self, cell: Any) -> Answer:
        return self._given(cell, is_vote=True)

    def _vote(self, cell: Any) -> Any:
        answer = self._given_by_coder(cell)
        return answer.spelling if answer.label else None

    def _one_label(self, cell: Any) -> Any:
        if self._is_renamed(cell):
            return cell
        labels = labels_of(cell)
        if any(isinstance(label, (list, tuple, dict)) for label in labels):
            raise InputError(
                f"{self.where}: the label is {cell!r:.60}, which is not the name of a class. Give each row one "
                "label for its whole text."
            )
        if len(labels) > 1:
            flag = shlex.quote(json.dumps({tidy(cell): None}))
            raise InputError(
                f"{self.where}: this row has several labels, {', '.join(map(tidy, labels)):.100}, and a model learns "
                "one for each row. Keep one of them, give a codebook with `several: true`, or leave such rows out "
                f"with --set label_names={flag}"
            )
        return labels[0] if labels else None
