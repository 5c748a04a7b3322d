"""The report on a language model whose answers a run used: its scores, its biases, and how it was asked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Optional

import numpy as np

from allennlp_kd.llm.record import Asked
from allennlp_kd.llm.stored import StoredAnswers, read_answers
from allennlp_kd.report.committee import model_name, points, span
from allennlp_kd.report.formats import ReportTable
from allennlp_kd.report.predictions import HeldOutPredictions
from allennlp_kd.report.question_results import interval_of
from allennlp_kd.report.significance import LEVEL, Bootstrap, bootstrap
from allennlp_kd.report.stored_runs import FinishedRun, Replicate
from allennlp_kd.statistics.scores import Task
from allennlp_kd.statistics.units import unit_numbers
from allennlp_kd.store import runs
from allennlp_kd.store.runs import Run

BASES = {"validation": "labelled rows", "test": "test rows"}


@dataclass(frozen=True)
class _Answered:
    """The entries of one part's `HeldOutPredictions` that have both a person's label and an answer.

    They are repeated in proportion to their sampling weights.
    """

    part: str
    entries: np.ndarray
    rows: HeldOutPredictions
    answers: np.ndarray

    @property
    def gold(self) -> np.ndarray:
        """The labels that score the answers."""
        return self.rows.gold_against(self.answers)

    def score(self, task: Task, predicted: np.ndarray) -> str:
        return points(task.headline_score(self.rows.gold_against(predicted), predicted))

    @property
    def basis(self) -> str:
        return f"{len(set(self.rows.positions)):,} {BASES[self.part]}"

    def predicted_by(self, run: FinishedRun) -> np.ndarray:
        return run.predictions(self.part).predicted[self.entries]


def _run_in(replicate: Replicate, run: Run) -> FinishedRun:
    return FinishedRun(run, replicate.kept.restricted_to)


def _answered_parts(replicate: Replicate, stored: StoredAnswers) -> Iterator[_Answered]:
    committee = _run_in(replicate, replicate.stored.committee)
    indices: dict[Optional[str], int] = {
        label: index for index, label in enumerate(committee.question.heads[0].task.labels)
    }
    by_head = [stored.of_head(position) for position in committee.head_positions]
    for part in (part for part in BASES if by_head[0].get(part) and part in committee.result.scores):
        rows = committee.predictions(part)
        answers = [[indices.get(answer, -1) for answer in of_head[part]] for of_head in by_head]
        entries = np.concatenate([rows.for_scoring()[0], np.flatnonzero(~rows.is_scored)])
        entries = entries[np.array(answers)[rows.heads[entries], rows.positions[entries]] >= 0]
        if rows.is_scored[entries].any():
            yield _Answered(part, entries, rows.taken(entries), rows.aligned(answers)[entries])


def _predictions(replicate: Replicate, rows: _Answered) -> Iterator[tuple[str, np.ndarray]]:
    yield "The language model alone", rows.answers
    if replicate.stored.without_llm.has_begun:
        without = _run_in(replicate, replicate.stored.without_llm)
        with_answers = _run_in(replicate, replicate.stored.committee)
        yield "The committee without the answers", rows.predicted_by(without)
        yield "The committee with the answers", rows.predicted_by(with_answers)
    for generation, run in replicate.generations.items():
        if generation and rows.part == "test":
            yield model_name(replicate, generation), rows.predicted_by(run)


def _scores(replicate: Replicate, stored: StoredAnswers, task: Task) -> ReportTable:
    table = []
    for rows in _answered_parts(replicate, stored):
        for name, predicted in _predictions(replicate, rows):
            score = rows.score(task, predicted)
            interval = span(interval_of(task, rows.rows, predicted))
            accuracy = float(np.mean((rows.rows.gold_against(predicted) == predicted)[rows.rows.is_scored]))
            table.append([name, rows.basis, score, interval, points(accuracy)])
        for generation, run in replicate.generations.items():
            if generation and rows.part == "validation" and run.result.validation:
                score = points(run.result.validation[task.headline])
                table.append([model_name(replicate, generation), "an estimate", score, span(run.result.interval), "-"])
    note = (
        "Only rows that have both a person's label and an answer are scored here, and the committees out of fold. "
        "A student reads no answers."
    )
    headers = ["model", "basis", task.headline, "95% interval", "accuracy"]
    return ReportTable("language_model", "Scores on your labels", headers, table, note, text_columns=2)


def _of_head(rows: _Answered, label: int) -> _Answered:
    """Returns the entries of the head that gives a label."""
    own = np.flatnonzero(rows.rows.heads == label // rows.rows.width)
    return _Answered(rows.part, rows.entries[own], rows.rows.taken(own), rows.answers[own])


def _shares(rows: _Answered, label: int) -> tuple[float, float]:
    """Returns the share of the rows to which people give a label, and to which the language model does."""
    own = _of_head(rows, label)
    return float(np.mean(own.gold == label)), float(np.mean(own.answers == label))


def _excess(rows: _Answered, label: int) -> Bootstrap:
    """Returns how much more often the language model gives a label than people do."""
    own = _of_head(rows, label)
    look = own.rows.look
    excess = (own.answers == label) - 1.0 * (look.pseudo_labels[:, label] if look else own.gold == label)
    people, model = _shares(rows, label)
    numbers = unit_numbers(own.rows.units, len(excess))
    return bootstrap(model - people, lambda entries: float(excess[entries].mean()), numbers)


def _labels(rows: _Answered, result: runs.Result) -> list[int]:
    """Returns the indices of the codebook's labels whose head has an answer. A binary head's no is left out."""
    names = result.task.labels
    answered = set(rows.rows.heads.tolist())
    return [i for i, name in enumerate(names) if name in result.training_rows and i // rows.rows.width in answered]


def _bias(rows: _Answered, result: runs.Result) -> ReportTable:
    names = result.task.labels
    table = []
    for label in _labels(rows, result):
        excess = _excess(rows, label)
        answers = rows.answers[rows.gold == label]
        mistakes = Counter(answers[answers != label].tolist()).most_common(1)
        table.append(
            [
                names[label],
                "".join(f"{names[other]} ({count / len(answers):.0%})" for other, count in mistakes) or "-",
                *map(points, _shares(rows, label)),
                f"{100 * excess.difference:+.1f}",
                span((excess.low, excess.high)),
            ]
        )
    headers = ["label", "most often taken for", "people", "language model", "difference", "its 95% interval"]
    note = (
        f"Each label's share of the {BASES[rows.part]} that have an answer, in percent. Counting "
        "the answers would be off by the difference. kd-shares corrects for it."
    )
    return ReportTable("language_model_bias", "Its bias in each label's share", headers, table, note, text_columns=2)


def _stored_answers(replicate: Replicate) -> Optional[StoredAnswers]:
    """Returns the run's answers, or None if it has none to the replicate's question."""
    stored = read_answers(replicate.stored)
    return stored if stored and stored.columns[replicate.kept.position] else None


def _prompts(records: Sequence[Asked]) -> ReportTable:
    prompts = dict.fromkeys(asked.prompt for asked in records)
    lines = [[line] for prompt in prompts for line in prompt.splitlines() if line]
    return ReportTable(
        "language_model_prompt", "The prompt", ["line"], lines, "Each text followed in a message of its own."
    )


def tables(replicate: Replicate) -> list[ReportTable]:
    """Returns the tables on the language model, or none if it gave no answers to the question."""
    stored = _stored_answers(replicate)
    if stored is None:
        return []
    result = replicate.kept.result
    bias = [_bias(rows, result) for rows in islice(_answered_parts(replicate, stored), 1)]
    return [_scores(replicate, stored, result.task), *bias, _prompts(stored.asked_about(replicate.kept.position))]


def _how_asked(asked: Asked) -> str:
    other_names = [name for name in asked.served_as if name != asked.model]
    served = f" (served as {', '.join(other_names)})" if other_names else ""
    when = f"on {asked.first_date}"
    if asked.last_date != asked.first_date:
        when = f"from {asked.first_date} to {asked.last_date}"
    blanks = "".join(f" {count:,} {reason}." for reason, count in asked.blanks.items())
    return f"{asked.model}{served} at {', '.join(asked.urls)} answered for {asked.answered:,} texts {when}.{blanks}"


def lines(replicate: Replicate) -> list[str]:
    """Returns which model was asked and when, or nothing if it gave no answers to the question."""
    stored = _stored_answers(replicate)
    if stored is None:
        return []
    column = stored.columns[replicate.kept.position]
    records = stored.asked_about(replicate.kept.position)
    notes = [f"The column {column} is model-labelled. No score or interval counts it as people's labels."]
    if not records:
        notes.append(
            "The model's name, the prompt and the date are unknown, since the table has no record beside it. "
            "kd-ask writes one, whose name is the table's with .asked added."
        )
    return notes + list(dict.fromkeys(map(_how_asked, records)))


def _of_bias(rows: _Answered, result: runs.Result) -> Iterator[str]:
    shares = {label: _shares(rows, label) for label in _labels(rows, result)}
    label = max(shares, key=lambda label: shares[label][1] - shares[label][0])
    if _excess(rows, label).p < LEVEL:
        people, model = shares[label]
        yield f"It gives the label {result.task.labels[label]} to {model:.0%} of them, and people to {people:.0%}."


def sentences(replicate: Replicate) -> Iterator[str]:
    """Yields what a question's verdict says of the language model, which is nothing if it gave no answers."""
    stored = _stored_answers(replicate)
    rows = next(_answered_parts(replicate, stored), None) if stored else None
    if rows is None:
        return
    result = replicate.kept.result
    alone, without, with_answers, *_ = (
        rows.score(result.task, predicted) for _, predicted in _predictions(replicate, rows)
    )
    yield f"The language model alone scores {alone}% on the {rows.basis} that it answered."
    yield from _of_bias(rows, result)
    yield f"There the committee scores {with_answers}% with its answers and {without}% without."


def of_kept_model(replicate: Replicate) -> str:
    """Says which model reads the answers, or nothing if none does."""
    if not replicate.stored.without_llm.has_begun:
        return ""
    return "The kept model needs no language model. gen0/model.tar.gz uses its answer where a row has one."
