"""What a run keeps of a language model's answers."""

from typing import Optional

from msgspec import Struct

from allennlp_kd.llm.record import Asked
from allennlp_kd.store import storage
from allennlp_kd.store.migrations import ANSWERS_FORMAT, upgraded_answers
from allennlp_kd.store.runs import Run


class HeadAnswers(Struct):
    """What the language model said for one head."""

    share: float
    """The share of the head's labelled rows that have an answer."""
    answers: dict[str, list[Optional[str]]]
    """For the validation and the test rows, the label that it gave to each, or None."""


class StoredAnswers(Struct):
    """The contents of a run's `llm.json`."""

    format: int
    columns: list[Optional[str]]
    """The header of each question's answers, or None for a question that has none."""
    asked: list[Asked]
    """How the answers came about, for each column and table that has a record of that."""
    heads: list[HeadAnswers]

    def of_head(self, position: int) -> dict[str, list[Optional[str]]]:
        """Returns, for the validation and the test rows, the label that a head was given, or None."""
        return self.heads[position].answers

    def asked_about(self, question: int) -> list[Asked]:
        """Returns the records of how the question at that position was put."""
        column = self.columns[question]
        return [asked for asked in self.asked if column and asked.column.casefold() == column.casefold()]


def write_answers(run: Run, stored: StoredAnswers) -> None:
    """Writes the `llm.json` of a run."""
    storage.write_json(run.llm_file, stored)


def read_answers(run: Run) -> Optional[StoredAnswers]:
    """Reads the `llm.json` of a run, or returns None if it used no answers."""
    path = run.llm_file
    return storage.read_as(StoredAnswers, path, ANSWERS_FORMAT, upgraded_answers) if path.is_file() else None
