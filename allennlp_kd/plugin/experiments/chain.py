"""A chain of generations: each student learns from the one before, and the best on validation is kept."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from allennlp.data import Vocabulary

from allennlp_kd.errors import InputError
from allennlp_kd.plugin.configs.request import Request, method_of
from allennlp_kd.plugin.experiments import both_rules, preparing
from allennlp_kd.plugin.experiments.publishing import student_archives
from allennlp_kd.plugin.experiments.run import job_of, lexical_baseline, train_run
from allennlp_kd.plugin.inputs import overview
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.models.baselines.linear import Linear
from allennlp_kd.plugin.results import baseline
from allennlp_kd.plugin.running import checks, generations, jobs
from allennlp_kd.plugin.running.jobs import Start
from allennlp_kd.settings import (
    CHAIN,
    DRAWN,
    ENSEMBLE,
    FIRST,
    KDT,
    LEARNERS,
    METHOD,
    TAUGHT,
    UNLABELLED,
    Settings,
    scope_of,
    type_of,
)
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)

ENSEMBLE_SEED_STEP = 1_000_000


@dataclass
class Shared:
    """What the chains of a study work out once."""

    first_generations: dict[str, Run] = field(default_factory=dict)
    """By `training_key`."""
    baselines: dict[str, Run] = field(default_factory=dict)
    """By the rows they were trained and scored on."""
    described: set[str] = field(default_factory=set)
    """The rows of which the user has been told."""
    source_rule_follows: bool = False
    """Whether a later chain differs from the present one only in having `select_on=source`."""


def first_generation(request: Request, member: int = 0) -> Request:
    """Returns the request of generation 0, or of a further `member` of its ensemble."""
    settings = request.settings
    return request.at_first_temperature().vary(
        encoder=settings.teacher_encoder or settings.encoder,
        learning_rate=settings.teacher_learning_rate or settings.learning_rate,
        seed=settings.seed + member * ENSEMBLE_SEED_STEP,
    )


def training_key(first: Request) -> str:
    """Returns a text that is equal for two first generations that would come out the same."""
    ignored = [TAUGHT, KDT, CHAIN, ENSEMBLE, FIRST]
    if not first.settings.is_group:
        ignored += [LEARNERS, UNLABELLED, DRAWN]
    if not method_of(first.settings).label_smoothing:
        ignored.append(METHOD)
    settings = {name: value for name, value in vars(first.settings).items() if scope_of(name) not in ignored}
    return json.dumps([str(first.source), first.overrides, settings], sort_keys=True)


def first_generations_in(settings: Settings, students: int) -> int:
    """Counts how many times generation 0 is trained."""
    if settings.teachers:
        return 0
    return settings.ensemble if isinstance(settings.ensemble, int) and students else 1


def student_runs_in(settings: Settings, students: int) -> int:
    """Counts how many times a student is trained. KD-T trains each at every temperature."""
    return students * max(len(settings.fixed_temperatures), 1)


@dataclass
class _Trainer:
    """Trains the runs of one chain in turn, and tells the user of each."""

    data: Data
    chain: Run
    label: str
    runs_left: int

    def train(self, request: Request, run: Run, for_both_rules: bool = False) -> runs.Result:
        self.runs_left -= 1
        label = f"{self.label}{run.directory.relative_to(self.chain.directory)}"
        was_finished = run.is_finished
        result = train_run(request, self.data, run, label, self.runs_left, for_both_rules)
        headline = result.task.headline
        note = "was finished" if was_finished else f"took {result.seconds:.0f} s"
        logger.info("%s %s: validation %s %.1f%%", label, note, headline, 100 * result.validation[headline])
        return result


def _first_teachers(request: Request, students: int, trainer: _Trainer, shared: Shared) -> list[str]:
    """Trains generation 0, as many times as the ensemble has members. Returns the archives that teach next."""
    teachers = []
    for member in range(first_generations_in(request.settings, students)):
        first = first_generation(request, member)
        run = trainer.chain.generation(0, member)
        twin = shared.first_generations.get(training_key(first))
        by_target = shared.first_generations.get(training_key(first.vary(select_on="target")))
        if not run.is_finished:
            if twin:
                generations.copy_run(twin, run, first.settings)
            elif by_target and by_target.by_source_file.is_file():
                both_rules.choose_by_source(by_target, first, trainer.data, run)
        trainer.train(first, run, shared.source_rule_follows)
        shared.first_generations.setdefault(training_key(first), run)
        if first.settings.is_group and students:
            teachers += student_archives(run, first, trainer.data)
        else:
            teachers.append(run.archive)
    return request.settings.teachers or [str(teacher) for teacher in teachers]


def _summary(
    chain: Run, settings: Settings, students: int, headline: str, tried: Optional[runs.Scores]
) -> runs.Summary:
    entries = generations.entries_of(chain, range(1 if settings.teachers else 0, students + 1))

    def may_be_kept(entry: runs.Generation) -> bool:
        """A teacher that is larger than its students, or needs a tagger, is not what was asked for."""
        is_unwanted = settings.teacher_encoder or entry.kept_view not in (None, "lexical")
        return bool(entry.generation or not students or not is_unwanted)

    best = max(filter(may_be_kept, entries), key=lambda entry: entry.validation[headline])
    return runs.Summary(runs.FORMAT, type_of(settings.method), headline, best.generation, entries, tried)


def _add_ngram_baseline(chain: Run, data: Data, key: str, shared: Shared) -> None:
    """It matches small encoders on stance, so a report should show it."""
    twin = shared.baselines.setdefault(key, chain)
    if not twin.baseline_file.is_file():
        logger.info("Fitting the n-gram baseline, for the report.")
        ngrams = Linear(Vocabulary(tokens_to_add={"labels": list(data.task.labels)}))
        ngrams.fit(data.parts["train"])
        baseline.write_baseline(twin, data, ngrams.logits(data.parts["validation"]), ngrams.logits)
    if not chain.baseline_file.is_file():
        storage.copy(twin.baseline_file, chain.baseline_file)


def run_chain(request: Request, directory: Path, wanted: int, start: Start, shared: Shared) -> None:
    """Trains generation 0 and the `wanted` number of students, as far as they are not finished, and keeps the best."""
    chain = Run(directory)
    request = jobs.resume(request, chain, start)
    request, data = preparing.prepare(request)
    settings = request.settings
    students = generations.students_in(settings, wanted)
    if settings.teachers and not wanted:
        raise InputError("With a teacher, a chain starts at generation 1. Give --generations 1 or more.")
    if start.checks_effects(chain):
        checks.check_effects(request, students)
    lines = preparing.checked_lines(request, data)
    if start.dry_run:
        overview.describe(lines)
        return

    job = job_of("chain", request, data) | {"generations": wanted}
    rows_key = json.dumps([job["data"], settings.scored_labels])
    with jobs.lock_run(chain, job, request, start):
        if rows_key in shared.described:
            overview.keep(lines, chain)
        else:
            overview.describe(lines, chain)
            shared.described.add(rows_key)
        if wanted and not students:
            logger.info("The method %s has no teacher, so it has only generation 0.", type_of(settings.method))

        run_count = first_generations_in(settings, students) + student_runs_in(settings, students)
        lexical = lexical_baseline(first_generation(request))
        trainer = _Trainer(data, chain, start.label, run_count + bool(lexical) + start.runs_after)
        if lexical:
            trainer.train(lexical, chain.lexical)
        teachers = _first_teachers(request, students, trainer, shared)
        tried = generations.teach_generations(request, teachers, students, chain, trainer.train)
        generations.write_summary(chain, _summary(chain, settings, students, data.task.headline, tried))
        if data.task.kind == "stance" and settings.linear_baseline:
            _add_ngram_baseline(chain, data, rows_key, shared)
