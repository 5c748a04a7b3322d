"""A chain of generations: each student learns from the one before, and the best on validation is kept."""

import json
import logging
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Optional

import msgspec

from allennlp_kd import runs, storage
from allennlp_kd.errors import InputError
from allennlp_kd.experiments import linear, overview, preflight
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.experiments.publish import student_archives
from allennlp_kd.experiments.run import train_run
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
    scope_of,
    type_of,
)

logger = logging.getLogger(__name__)

GENERATION_SEED_STEP = 1000
MEMBER_SEED_STEP = 1_000_000


def first_generation(plan: Plan, member: int = 0) -> Plan:
    settings = plan.settings
    return plan.at_temperature(plan.temperatures[0]).vary(
        encoder=settings.teacher_encoder or settings.encoder,
        learning_rate=settings.teacher_learning_rate or settings.learning_rate,
        seed=settings.seed + member * MEMBER_SEED_STEP,
    )


def training_key(first: Plan) -> str:
    """Equal for two first generations that would come out the same, whatever their students go on to do."""
    ignored = [TAUGHT, KDT, CHAIN, ENSEMBLE, FIRST]
    ignored += [] if first.is_group or first.settings.reads_voices else [LEARNERS, UNLABELLED, DRAWN]
    ignored += [] if first.method.label_smoothing else [METHOD]
    settings = {name: value for name, value in vars(first.settings).items() if scope_of(name) not in ignored}
    return json.dumps([str(first.source), first.overrides, settings], sort_keys=True)


def students_in(plan: Plan, generations: int) -> int:
    return generations if plan.method.needs_teacher else 0


def members_of(plan: Plan, generations: int) -> int:
    """How many times generation 0 is trained."""
    if plan.teachers:
        return 0
    ensemble = plan.settings.ensemble
    return ensemble if isinstance(ensemble, int) and not plan.is_committee and students_in(plan, generations) else 1


def _copy_run(source: Path, destination: Path) -> None:
    """The mark of completion comes last."""
    (destination / runs.RESULT).unlink(missing_ok=True)
    shutil.copytree(source, destination, dirs_exist_ok=True, ignore=shutil.ignore_patterns(runs.RESULT))
    storage.copy(source / runs.RESULT, destination / runs.RESULT)


@dataclass
class Shared:
    """What the chains of a study work out once."""

    first_generations: dict[str, Path] = field(default_factory=dict)
    """By `training_key`."""
    linear_baselines: dict[str, Path] = field(default_factory=dict)
    """By the rows they were trained and scored on."""
    described: set[str] = field(default_factory=set)
    """The rows of which the user has been told."""


@dataclass
class Chain:
    plan: Plan
    directory: Path
    generations: int = 3
    label: str = ""
    runs_after: int = 0
    """How many runs follow this chain, for the estimate of time left."""
    shared: Shared = field(default_factory=Shared)

    def __post_init__(self) -> None:
        if self.generations < 0:
            raise InputError(f"--generations is {self.generations}, and must be 0 or more.")
        if self.plan.teachers and not self.generations:
            raise InputError("With a teacher, a chain starts at generation 1. Give --generations 1 or more.")
        self._students = students_in(self.plan, self.generations)
        if self.plan.is_committee and self._students and not self.plan.wants_student:
            logger.info(
                "There are no unlabelled rows, so no student is trained. --set keep=student would train one anyway."
                if self.plan.has_labels
                else "There are too few rows to teach a student on, so you get the committee."
            )
            self._students = self.generations = 0
        if self.plan.settings.keep == "student" and not self._students:
            raise InputError("With keep=student, the chain needs a student. Give --generations 1 or more.")
        self._members = members_of(self.plan, self.generations)
        self._runs_left = self._members + self._students * len(self.plan.temperatures)

    def _train(self, plan: Plan, directory: Path) -> runs.Result:
        self._runs_left -= 1
        label = f"{self.label}{directory.relative_to(self.directory)}"
        finished = runs.is_finished(directory)
        result = train_run(plan, directory, label, self._runs_left + self.runs_after)
        headline = plan.task.headline
        note = "was finished" if finished else f"took {result.seconds:.0f} s"
        rows = "out-of-fold" if plan.is_committee else "estimated" if plan.settings.committee else "validation"
        score = f": {rows} {headline} {result.validation[headline]:.3f}" if result.validation else "."
        logger.info("%s %s%s", label, note, score)
        return result

    def _first_teachers(self) -> list[str]:
        """Trains generation 0, as many times as the ensemble has members."""
        teachers = []
        for member in range(self._members):
            plan = first_generation(self.plan, member)
            directory = self.directory / (f"gen0_member{member}" if member else "gen0")
            twin = self.shared.first_generations.get(training_key(plan))
            if twin and not runs.is_finished(directory):
                _copy_run(twin, directory)
                storage.write_json(directory / "settings.json", {"format": runs.FORMAT} | plan.settings.stored())
            self._train(plan, directory)
            self.shared.first_generations.setdefault(training_key(plan), directory)
            teaching_group = plan.is_group and self._students
            teachers += student_archives(plan, directory) if teaching_group else [directory / runs.ARCHIVE]
        return self.plan.teachers or list(map(str, teachers))

    def _train_students(self, plan: Plan, teachers: list[str], directory: Path) -> float:
        """Returns the best student's validation score."""
        scores = []
        for generation in range(1, self._students + 1):
            seed = plan.settings.seed + generation * GENERATION_SEED_STEP
            student = plan.vary(teacher=teachers if len(teachers) > 1 else teachers[0], seed=seed)
            student = replace(student, committee_run=self.directory / "gen0") if plan.is_committee else student
            scores.append(self._train(student, directory / f"gen{generation}").validation.get(plan.task.headline, 0))
            earlier = teachers if plan.settings.ensemble == "generations" else []
            teachers = [*earlier, str(directory / f"gen{generation}" / runs.ARCHIVE)]
        return max(scores, default=0.0)

    def _try_temperatures(self, teachers: list[str]) -> dict[str, float]:
        """KD-T: one chain of students for each temperature. The best becomes gen1, gen2 and so on."""
        folders = {t: self.directory / f"temperature_{t:g}" for t in self.plan.temperatures if t}
        scores = {
            t: self._train_students(self.plan.at_temperature(t), teachers, folder) for t, folder in folders.items()
        }
        best = folders[max(scores, key=scores.__getitem__)]
        for generation in range(1, self._students + 1):
            _copy_run(best / f"gen{generation}", self.directory / f"gen{generation}")
        return {f"{t:g}": score for t, score in scores.items()}

    def _add_linear_baseline(self, data: dict[str, str]) -> None:
        """It matches small encoders on stance, so a report should show it."""
        path, settings = self.directory / runs.LINEAR, self.plan.settings
        if (
            (self.plan.task.kind == "stance" or settings.committee)
            and settings.linear_baseline
            and self.plan.has_labels
        ):
            twin = self.shared.linear_baselines.setdefault(json.dumps([data, settings.scored_labels]), path)
            if not twin.is_file():
                logger.info("Fitting the linear baseline, for the report.")
                linear.write_baseline(self.plan, twin.parent)
            if not path.is_file():
                storage.copy(twin, path)

    def _may_be_kept(self, entry: runs.Generation) -> bool:
        """A teacher that is larger than its students, or needs a tagger, is not what was asked for."""
        if self.plan.settings.keep == "committee":
            return not entry.generation
        unlike = (
            self.plan.is_committee or self.plan.settings.teacher_encoder or entry.kept_view not in (None, "lexical")
        )
        return bool(entry.generation or not self._students or not unlike)

    def _summary(self, tried: Optional[runs.Scores]) -> runs.Summary:
        numbers, headline = range(0 if self._members else 1, self._students + 1), self.plan.task.headline
        results = {n: storage.read_json(self.directory / f"gen{n}" / runs.RESULT) for n in numbers}
        entries = [msgspec.convert(result | {"generation": n}, runs.Generation) for n, result in results.items()]
        members = runs.result_of(self.directory / "gen0").members if self.plan.is_committee else None
        best = max(filter(self._may_be_kept, entries), key=lambda entry: entry.validation.get(headline, 0))
        return runs.Summary(
            runs.FORMAT, type_of(self.plan.settings.method), headline, best.generation, entries, tried, members
        )

    def check(self, recover: bool = False) -> list[str]:
        """Finds what would stop the chain, and writes nothing. Returns what the user should know of its models."""
        if not self.label:
            preflight.check_effects(self.plan, self._students, self.directory, recover)
        return preflight.check_models(self.plan, self._students)

    def run(self, recover: bool = False, force: bool = False) -> runs.Summary:
        """Trains what is not finished, and returns what it writes as summary.json."""
        of_models, job = self.check(recover), preflight.job(self.plan, "chain")
        with runs.locked_for(self.directory, job, recover, force, self.plan.inputs):
            overview.describe(self.plan, of_models, self.directory, aloud=str(job["data"]) not in self.shared.described)
            self.shared.described.add(str(job["data"]))
            if self.generations and not self._students:
                logger.info(
                    "The method %s has no teacher, so it has only generation 0.", type_of(self.plan.settings.method)
                )
            teachers = self._first_teachers()
            tried: Optional[dict[str, float]] = None
            if len(self.plan.temperatures) > 1 and self._students:
                tried = self._try_temperatures(teachers)
            else:
                self._train_students(self.plan.at_temperature(self.plan.temperatures[0]), teachers, self.directory)
            summary = self._summary(tried)
            storage.copy(self.directory / f"gen{summary.best_generation}" / runs.ARCHIVE, self.directory / runs.ARCHIVE)
            storage.write_json(self.directory / runs.SUMMARY, summary)
            self._add_linear_baseline(job["data"])
        return summary
