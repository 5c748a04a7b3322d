"""The committee teaches a student and, if there are rows enough, that student teaches a smaller one."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.fitting import claims, estimates, forecast, heads, language_model, small_student, unlabelled
from allennlp_kd.fitting.components.pool import FEWEST, Pool
from allennlp_kd.fitting.quantising import in_int8
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.results import publishing
from allennlp_kd.plugin.running.checks import trial_model
from allennlp_kd.plugin.running.generations import students_in, teach_generations
from allennlp_kd.plugin.running.jobs import Start
from allennlp_kd.plugin.running.training import finish_run, train_model, with_progress
from allennlp_kd.plugin.training.teacher import logits_out_of_fold
from allennlp_kd.plugin.training.trainer import BEST
from allennlp_kd.settings import Settings
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)

OF_A_STUDENT = ("encoder", "student", "small_encoder", "method", "epochs", "min_unlabelled", "max_committee_rows")
"""Whoever gives one of these settings expects a student."""


def count(settings: Settings, data: Data, pool: Pool, generations: Optional[int]) -> int:
    """Returns how many students will follow the committee, and tells the user if there are too few rows for any.

    Where `generations` is None, that goes by the rows.
    """
    if generations is None and settings.in_pieces and not unlabelled.needs_student(settings):
        logger.info("A student would read only the start of these long texts, so you get the committee.")
        return 0
    if generations is None:
        generations = 2 if small_student.is_taught(settings, pool) else 1
    students = students_in(settings, generations)
    if not students and unlabelled.needs_student(settings):
        raise InputError(f"With keep={settings.keep}, the run needs a student. Give --generations 1 or more.")
    if not students or unlabelled.are_enough(settings, data, pool):
        return students
    if settings.keep == "student":
        raise InputError(
            f"Without labels, a student needs {FEWEST} or more distinct rows. Give more, or leave keep out."
        )
    if data.has_labels:
        logger.info(
            "A student needs %d unlabelled rows and there are %d, so you get the committee. "
            "--set keep=student would train one anyway.",
            settings.min_unlabelled,
            pool.real,
        )
    else:
        logger.info("There are too few rows to teach a student on, so you get the committee.")
    return 0


def is_wanted(request: Request, data: Data, generations: Optional[int]) -> bool:
    """Says whether the user has asked for a student or set one up, or needs one to label rows that lack columns."""
    settings = request.settings
    is_asked_for = generations is not None or unlabelled.needs_student(settings) or settings.unlabelled == "augment"
    is_needed = settings.llm_columns or language_model.columns_needed(settings, data)
    return bool(is_asked_for or is_needed or request.given.keys() & OF_A_STUDENT)


def pays(request: Request, data: Data, pool: Pool, committee: Classifier) -> bool:
    """Says whether a student is trained sooner than the `committee` labels the user's rows, and tells them if not."""
    student = forecast.Untrained(request.settings, *trial_model(request, data))
    if forecast.student_pays(committee.model.student, student, data, pool):
        return True
    logger.info(
        "The committee labels your %s unlabelled rows sooner than a student could learn from them, so you get the "
        "committee. For a larger corpus, --generations 1 trains a student anyway.",
        f"{pool.distinct:,}",
    )
    return False


def _write_answers(run: Run, teacher: Classifier, data: Data, taught: Sequence[Row], reserved: Sequence[Row]) -> None:
    parts = {
        "train": [*data.parts["train"], *taught],
        "validation": data.parts["validation"],
        "test": data.parts.get("test", []),
        "reserved": reserved,
    }
    logits: dict[str, Any] = {name: logits_out_of_fold(teacher, rows) for name, rows in parts.items()}
    with storage.atomic(run.answers_file) as partial:
        np.savez(partial, **logits)


def _teaching_precision(settings: Settings) -> str:
    """Not every teacher can run in fp16 because its student can."""
    return "auto" if settings.precision == "fp16" else settings.precision


def ask_committee(run: Run, fitted: Optional[Classifier], settings: Settings, data: Data, pool: Pool) -> None:
    """Stores in the committee's `run` its logits for all rows that its student learns from or is judged on.

    `fitted` is the committee, unless an earlier command fitted it or it was copied.
    """
    if run.answers_file.is_file():
        return
    if fitted is None or not fitted.card.scores:
        fitted = Classifier.load(run.directory, settings.device)
    taught = unlabelled.for_first_student(settings, pool)
    logger.info("The committee labels %s rows for its student.", f"{len(taught) + len(pool.reserved):,}")
    committee = fitted.in_precision(_teaching_precision(settings))
    with committee.model.student.caching(committee.precision):
        _write_answers(run, committee, data, taught, pool.reserved)


def _train(
    request: Request, data: Data, pool: Pool, run: Run, committee_run: Run, label: str, is_small: bool
) -> runs.Result:
    settings = request.settings
    taught = pool.taught if is_small else unlabelled.for_first_student(settings, pool)
    teacher_run = Run(Path(settings.teachers[0]).parent)
    if teacher_run == committee_run:
        ask_committee(committee_run, None, settings, data, pool)
    elif not teacher_run.answers_file.is_file():
        logger.info("The last student labels %s rows for the next.", f"{len(taught):,}")
        teacher = Classifier.load(teacher_run.directory, settings.device, _teaching_precision(settings))
        _write_answers(teacher_run, teacher, data, taught, [])
        del teacher

    config = request.knowing(taught_rows=len(taught)).config
    # The student validates on rows that it also learns from.
    model, metrics = train_model(with_progress(config, label, shows_score=False), run, request)
    encoder = publishing.student_alone(config, settings, data, model, "student")
    heads.spell_as_written(encoder.card, data)
    encoder = in_int8(encoder, settings, pool.reserved)

    # An earlier release may have taught the first student, and kept no answers.
    ask_committee(committee_run, None, settings, data, pool)
    student = claims.with_coverage(encoder, settings, data, pool, committee_run, is_small)
    if is_small and student is encoder:
        student = small_student.with_ngrams(encoder, [*data.parts["train"], *taught], teacher_run)
    started = time.perf_counter()
    logits = student.logits(pool.reserved)
    rows_per_second = len(logits) / (time.perf_counter() - started)
    labels = estimates.StandIns(committee_run, settings, data, pool.reserved, logits, is_small)
    estimate = labels.calibrate_and_estimate(student, logits)
    publishing.write_predictions(run.predictions_file(runs.UNSEEN), student, pool.reserved, logits)
    scored = publishing.score_other_parts(student, data.parts)
    # Training validated on rows that it also learnt from.
    metrics = {key: value for key, value in metrics.items() if "validation_" not in key}
    result = publishing.write_run(run, student, settings, data, scored, metrics, rows_per_second)
    estimate.add_to(result, student)
    result.made_rows = pool.real < len(pool.reserved)
    # A cascade passes on rows that have no answers, so a committee that reads them can't tell what it would score.
    if student.card.is_calibrated and not settings.llm_columns:
        result.cascade = labels.cascade_curve(student, logits)
        if data.parts.get("test"):
            of_committee = committee_run.logits("test")
            result.cascade_on_test = labels.cascade_on_test_rows(
                student, data.parts["test"], scored["test"], of_committee
            )
    return result


def teach(
    fit: Run, request: Request, data: Data, pool: Pool, students: int, job: Mapping[str, Any], start: Start
) -> Optional[runs.Scores]:
    """Trains the students in `gen1/` and on. Returns each temperature's score if the method tries several."""

    def teach_one(student: Request, run: Run) -> runs.Result:
        generation = run.number or 0
        is_small = generation > 1 and small_student.is_taught(request.settings, pool)
        if is_small:
            student = small_student.request_of(student, len(data.parts["train"]) + len(pool.taught))
        label = start.label + (f"Teaching student {generation}" if students > 1 else "Teaching the student")
        result = finish_run(
            run,
            {**job, "kind": "run", "settings": student.settings.stored()},
            student.settings,
            lambda: _train(student, data, pool, run, fit.committee, label, is_small),
        )
        # The archive holds the same weights.
        (run.directory / BEST).unlink(missing_ok=True)
        logger.info("%s took %.0f s.", label, result.seconds)
        return result

    return teach_generations(request, [str(fit.committee.archive)], students, fit, teach_one)
