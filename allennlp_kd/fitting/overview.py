"""What `kd-fit` says before it starts: what it read, how the models fit that, and how long it will take."""

from collections.abc import Iterator, Sequence
from typing import Optional

from allennlp_kd.committee.columns import cell_of
from allennlp_kd.committee.folds import folds_of
from allennlp_kd.data.codebook import YES, Question
from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.rows import Row
from allennlp_kd.fitting import coding_overview, language_model, long_texts, small_student
from allennlp_kd.fitting.committee import holds_out_targets
from allennlp_kd.fitting.components.pool import Pool
from allennlp_kd.fitting.forecast import Untrained, forecast, pace_of
from allennlp_kd.fitting.unlabelled import for_first_student
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.inputs import overview
from allennlp_kd.plugin.inputs.model_overview import of_model
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.running.checks import trial_model
from allennlp_kd.report.labels import listed
from allennlp_kd.settings import Settings

MOST_LABELS_SHOWN = 30


def _of_question(question: Question, rows: Dataset) -> str:
    """Counts the rows that answer a question, and those of each of its labels."""
    heads = [rows.of_head(head) for head in rows.codebook.heads if head.question == question]
    answered = {position for labelled in heads for position in labelled.positions}
    given: list[Optional[str]] = []
    for labelled in heads:
        ticked = labelled.head.label
        given += [ticked or row.label for row in labelled.rows if ticked is None or row.label == YES]
    return f"{len(answered):,} rows ({overview.counts_of(given) or 'no labels'})"


def _of_part(part: str, rows: Dataset) -> Iterator[str]:
    title = part.replace("_", " ").capitalize()
    counts = {question.name: _of_question(question, rows) for question in rows.codebook.questions}
    if len(counts) == 1:
        yield f"{title}: {counts.popitem()[1]}"
    else:
        yield f"{title}: {len(rows):,} rows"
        yield from (f"  {name}: {of_question}" for name, of_question in counts.items())


def _of_parts(settings: Settings, data: Data) -> Iterator[str]:
    if not data.has_labels:
        labels = [label for question in data.dataset("train").codebook.questions for label in question.labels]
        yield f"There are no labelled rows. The labels to look for: {listed(labels, MOST_LABELS_SHOWN)}"
    for name, rows in data.parts.items():
        blind = sum(not row.coding.may_follow_model for row in rows)
        if rows and name != "validation":
            yield from _of_part(name, data.dataset(name))
        elif blind < len(rows):
            yield f"Validation: {blind:,} rows, out of fold. The others lack their first labels, and give no score."
        elif rows and holds_out_targets(settings, data):
            yield (
                "Validation: every training row, out of fold. Targets are many, so each fold holds out whole ones, "
                "and the score is for unseen targets."
            )
        elif rows:
            yield "Validation: every training row, out of fold"


def _of_pool(pool: Pool) -> Iterator[str]:
    if pool.left_out:
        reasons = ", ".join(f"{count:,} that {reason}" for reason, count in pool.left_out.items())
        yield f"Unlabelled: {pool.real:,} rows; left out: {reasons}"
    elif pool.real:
        yield f"Unlabelled: {pool.real:,} rows"


def _of_overlap(settings: Settings, data: Data) -> Iterator[str]:
    train = data.parts["train"]
    learnt, held = folds_of(train, 3, settings.seed)[0]
    yield from overview.of_overlap([train[i] for i in learnt], [train[i] for i in held], "rows of a fold", data.task)
    for part in data.parts:
        if part not in ("train", "validation"):
            yield from overview.of_held_out(part, data)


def _of_rows(request: Request, data: Data, pool: Pool) -> Iterator[str]:
    yield from overview.of_files(request.settings.train, data, pool.origins)
    yield from _of_parts(request.settings, data)
    yield from overview.of_targets(data)
    yield from _of_pool(pool)
    yield from language_model.lines(request.settings, data, pool)
    yield from overview.of_left_out(data)
    if data.has_labels:
        labels_were_named = bool(request.settings.codebook) or "labels" in request.given
        yield from coding_overview.lines(str(request.settings.train), data, labels_were_named)
        yield from _of_overlap(request.settings, data)


def _check_columns(columns: Sequence[str], rows: Sequence[Row]) -> None:
    for column in columns:
        for row in rows:
            cell_of(row, column)


def checked_lines(
    request: Request, data: Data, pool: Pool, committee: Optional[Classifier], students: int
) -> list[str]:
    """Returns the lines, and raises if the models can't read the rows. `committee` is None if it has been fitted."""
    lines = list(_of_rows(request, data, pool))
    rows = data.parts["train"] + data.parts.get("test", [])
    # Timing may convert the teacher, which needs much memory, so it comes before any student is built.
    pace = committee and pace_of(committee.model.student, request.settings, data)
    untrained = []
    if students:
        rows = rows + for_first_student(request.settings, pool) + pool.reserved
        reader, student = trial_model(request, data)
        lines += of_model(data, reader, student)
        untrained = [Untrained(request.settings, reader, student)] * students
    if students > 1 and small_student.is_taught(request.settings, pool):
        small = small_student.request_of(request, len(data.parts["train"]) + len(pool.taught))
        untrained[1:] = [Untrained(small.settings, *trial_model(small, data))] * (students - 1)
    _check_columns(language_model.columns_needed(request.settings, data), rows)
    if committee and pace:
        lines += long_texts.lines(request.settings, students)
        lines += of_model(data, data.reader, committee.model, is_cut=not request.settings.in_pieces)
        lines.append(forecast(request.settings, data, pool, pace, untrained))
    return list(dict.fromkeys(lines))
