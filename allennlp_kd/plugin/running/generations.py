"""Generations of students in `gen1/`, `gen2/` and so on, and the summary that names the one kept."""

from collections.abc import Callable, Sequence
from typing import Optional

import msgspec

from allennlp_kd.errors import InputError
from allennlp_kd.plugin.configs.request import Request, method_of
from allennlp_kd.plugin.running.training import write_settings
from allennlp_kd.settings import Settings
from allennlp_kd.store import run_files, runs, storage
from allennlp_kd.store.runs import Run

SEED_STEP = 1000
"""Generation n trains with the seed of generation 0 plus n times this."""

Teach = Callable[[Request, Run], runs.Result]
"""Trains one student in a run of its own."""


def students_in(settings: Settings, generations: int) -> int:
    """Counts the students that follow generation 0. A method without a teacher has none."""
    if generations < 0:
        raise InputError(f"--generations is {generations}, and must be 0 or more.")
    return generations if method_of(settings).needs_teacher else 0


def copy_run(source: Run, destination: Run, settings: Optional[Settings] = None) -> None:
    """Copies a finished run, with other `settings` if they are given. The mark of completion comes last."""
    destination.result_file.unlink(missing_ok=True)
    for file in run_files.files_of(source.directory, "run"):
        if file not in (source.result_file, source.answers_file, source.by_source_file):
            storage.copy(file, destination.directory / file.relative_to(source.directory))
    if settings:
        write_settings(destination, settings)
    storage.copy(source.result_file, destination.result_file)


def _teach_in_turn(request: Request, teachers: Sequence[str], students: int, chain: Run, teach: Teach) -> float:
    """Returns the best student's validation score."""
    scores = []
    for generation in range(1, students + 1):
        run = chain.generation(generation)
        seed = request.settings.seed + generation * SEED_STEP
        result = teach(request.vary(teacher=list(teachers) if len(teachers) > 1 else teachers[0], seed=seed), run)
        scores.append(result.validation.get(result.task.headline, 0))
        earlier = teachers if request.settings.ensemble == "generations" else []
        teachers = [*earlier, str(run.archive)]
    return max(scores, default=0.0)


def teach_generations(
    request: Request, teachers: Sequence[str], students: int, chain: Run, teach: Teach
) -> Optional[runs.Scores]:
    """Has the first of the `students` learn from the archives `teachers`, and each further one from the last.

    KD-T does so for each of its temperatures, and the best series becomes gen1, gen2 and so on. Then this returns each
    temperature's best score.
    """
    temperatures = request.settings.fixed_temperatures
    if len(temperatures) < 2 or not students:
        _teach_in_turn(request.at_first_temperature(), teachers, students, chain, teach)
        return None
    scores = {}
    for temperature in temperatures:
        series = request.vary(temperature=temperature)
        scores[temperature] = _teach_in_turn(series, teachers, students, chain.series(temperature), teach)
    best = chain.series(max(scores, key=scores.__getitem__))
    for generation in range(1, students + 1):
        copy_run(best.generation(generation), chain.generation(generation))
    return {f"{temperature:g}": score for temperature, score in scores.items()}


def entries_of(chain: Run, generations: Sequence[int]) -> list[runs.Generation]:
    """Reads the results of these generations, as the summary lists them."""
    results = {number: storage.read_json(chain.generation(number).result_file) for number in generations}
    return [msgspec.convert(result | {"generation": number}, runs.Generation) for number, result in results.items()]


def write_summary(chain: Run, summary: runs.Summary) -> None:
    """Puts the kept model's archive at the top of the chain, and then the summary that names it."""
    storage.link(chain.kept(summary).archive, chain.archive)
    storage.write_json(chain.summary_file, summary)
