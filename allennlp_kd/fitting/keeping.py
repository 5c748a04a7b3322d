"""Which model the user gets: the committee, a student, or a cascade of the two."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Optional

from allennlp_kd.errors import InputError
from allennlp_kd.fitting import cascade, language_model
from allennlp_kd.fitting.components.pool import Pool
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.running import generations
from allennlp_kd.settings import Settings, type_of
from allennlp_kd.store import run_files, runs, storage
from allennlp_kd.store.runs import Run

MOST_LOSS = 0.01
"""A faster model is kept if it is expected to lose no more than this to the best."""


class Choice(NamedTuple):
    """A generation, and the share of rows that it passes to the committee. With 0 it is a model by itself."""

    generation: int
    share: float = 0


def _obstacle_to_cascade(settings: Settings, data: Data) -> Optional[str]:
    if not data.dataset("validation").has_labels:
        return "without labels to check it on, nothing shows which rows a student is unsure of"
    if settings.llm_columns or language_model.columns_needed(settings, data):
        return "this committee reads further columns, which new rows lack"
    if settings.in_pieces:
        return "a student would read only the start of these long texts"
    return None


def check(settings: Settings, data: Data) -> None:
    """Refuses a `keep` that the run could not meet."""
    obstacle = _obstacle_to_cascade(settings, data)
    if settings.keep == "cascade" and obstacle:
        raise InputError(f"No cascade can be kept: {obstacle}. Leave keep out, or use keep=student.")


def _is_sound(student: runs.Result) -> bool:
    # Rows that were made from labelled ones flatter the student, which has learnt from those.
    return not student.made_rows and student.labels_given != 1


def _cascades(results: Sequence[runs.Result], students: Sequence[int], least: float) -> Iterator[Choice]:
    """Yields, for each student that can reach that score, the cascade which passes on the fewest rows to do so."""
    for generation in students:
        shares = [share for share, _, score in results[generation].cascade if share and score >= least]
        if shares:
            yield Choice(generation, min(shares))


def choose(
    results: Sequence[runs.Result], keep: Optional[str], can_cascade: bool = True, needs_columns: bool = False
) -> Choice:
    """Returns the model to keep, given the `results` of the committee and then of its students.

    A committee that `needs_columns` can't label new rows by itself, and so counts as the slowest.
    """
    if keep == "committee" or len(results) == 1:
        return Choice(0)
    scores = [result.validation.get(result.task.headline, 0) for result in results]
    students = range(1, len(results))

    def seconds(choice: Choice) -> float:
        return cascade.seconds_per_row(results[choice.generation], results[0], choice.share)

    if keep == "student":
        return Choice(max(students, key=scores.__getitem__))
    if keep == "cascade":
        return min(_cascades(results, students, scores[0] - MOST_LOSS), key=seconds)
    sound = [generation for generation in students if _is_sound(results[generation])]
    if keep == "best":
        return Choice(max([0, *sound], key=scores.__getitem__))
    if not results[0].validation:
        return Choice(max(sound, default=0))

    least = max(scores[generation] for generation in [0, *sound]) - MOST_LOSS
    near_best = [Choice(generation) for generation in [0, *sound] if scores[generation] >= least]
    if can_cascade:
        near_best += _cascades(results, sound, least)
    if needs_columns and len(near_best) > 1 and Choice(0) in near_best:
        near_best.remove(Choice(0))
    fastest = min(near_best, key=seconds)
    # Models of one size differ in speed only by chance.
    size = results[fastest.generation].parameters
    same_size = [choice for choice in near_best if results[choice.generation].parameters == size]
    return min(same_size, key=lambda choice: (choice.share, -scores[choice.generation]))


def offer_committee(run: Run) -> None:
    """Puts the committee at the top of a run that has no model yet, so that one which is stopped can be used."""
    if not run.archive.is_file():
        storage.link(run.for_new_rows(0).archive, run.archive)


def write_summary(
    run: Run,
    settings: Settings,
    data: Data,
    pool: Pool,
    job: Mapping[str, Any],
    students: int,
    tried: Optional[runs.Scores],
) -> None:
    """Puts the kept model's archive at the top of the run, and writes `summary.json`. A finished run stays as it is."""
    numbers = range(students + 1)
    has_summary = run.summary_file.is_file() and run.archive.is_file()
    if has_summary and len(run.summary().generations) == len(numbers):
        return
    results = [run.for_new_rows(number).result() for number in numbers]
    needs_columns = bool(language_model.columns_needed(settings, data))
    kept = choose(results, settings.keep, not _obstacle_to_cascade(settings, data), needs_columns)
    summary = runs.Summary(
        format=runs.FORMAT,
        method=type_of(settings.method),
        chosen_by=results[0].task.headline,
        best_generation=kept.generation,
        generations=generations.entries_of(run, numbers),
        temperatures_tried=tried,
        members=run.committee.result().members,
    )
    # A cascade that is there was made before the last student was, or by a command that was then stopped.
    run_files.remove(run_files.files_of(run.cascade.directory, "run"), run.directory)
    if kept.share:
        summary.cascade = cascade.write(run, kept.generation, kept.share, settings, data, pool, job)
    if language_model.is_beside_labels(settings, data):
        summary.without_llm = storage.read_as(runs.Outcome, run.without_llm.result_file)
    generations.write_summary(run, summary)
