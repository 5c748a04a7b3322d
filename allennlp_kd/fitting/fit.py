"""`kd-fit` from top to bottom: read the rows, fit the committee, teach each student, keep one, and write the run."""

import logging
from pathlib import Path
from typing import Optional

from allennlp_kd.errors import InputError
from allennlp_kd.fitting import committee, keeping, language_model, long_texts, overview, recipes, students, unlabelled
from allennlp_kd.fitting.answers_mix import add_answers
from allennlp_kd.fitting.reading import given_codebook, read_data
from allennlp_kd.plugin.configs import jsonnet
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.inputs.overview import describe
from allennlp_kd.plugin.running import checks, jobs
from allennlp_kd.plugin.running.jobs import Start
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)

CONFIG = jsonnet.shipped("training_config") / "fit.jsonnet"


def fit(
    request: Request,
    directory: Path,
    generations: Optional[int],
    start: Start,
    committee_from: Optional[Run] = None,
    is_lone: bool = False,
) -> None:
    """
    Fits a committee in `gen0/`, teaches students in `gen1/` and on, and puts the one to keep at the top of `directory`.

    Each step passes over what an interrupted run has finished.

    # Parameters

    request : `Request`
        A config whose settings have an `effort` or `members`.
    directory : `Path`
        Where the run goes.
    generations : `Optional[int]`
        The most students that may follow the committee. With None, that goes by the number of unlabelled rows.
    start : `Start`
        Whether to recover, replace or only check.
    committee_from : `Optional[Run]`, optional (default = `None`)
        A finished run of the very same committee, to copy and not fit again.
    is_lone : `bool`, optional (default = `False`)
        Whether the committee is a run of its own, in `directory` itself, which is what `allennlp train` makes.
    """
    if request.settings.members and request.given.get("effort"):
        raise InputError("The setting members would replace the effort that is given. Leave one out.")
    run = Run(directory)
    committee_run = run if is_lone else run.committee
    request = jobs.resume(request, run, start)
    # Read the rows, and make every choice that the user has left to them.
    request = language_model.for_lone_committee(request) if is_lone else request
    request, data = read_data(request, start.resumes(run))
    pool, data = unlabelled.read_pool(request.config, data)
    request = long_texts.settled(request, data, pool)
    keeping.check(request.settings, data)
    student_count = 0 if is_lone else students.count(request.settings, data, pool, generations)
    request = language_model.settled(request, data, pool, student_count)
    request = recipes.settled(request, data, pool, teaches=generations != 0)

    # Find every mistake, and say what will happen, before anything is written.
    if start.checks_effects(run):
        checks.check_effects(request, None if is_lone else student_count)
    checks.check_request(request, data)
    adds_answers = language_model.is_beside_labels(request.settings, data)
    members_run = run.without_llm if adds_answers else committee_run
    members_request = request.vary(llm_columns=[]) if adds_answers else request
    is_fitted = start.resumes(run) and members_run.is_finished
    unfitted = None if is_fitted else committee.build(members_request, data)
    has_begun_student = start.resumes(run) and run.generation(1).has_begun
    if student_count and not (has_begun_student or students.is_wanted(request, data, generations)):
        student_count *= students.pays(request, data, pool, unfitted or committee.build(members_request, data))
    lines = overview.checked_lines(request, data, pool, unfitted, student_count)
    if start.dry_run:
        describe(lines)
        return

    checksums = unlabelled.checksums(pool) | language_model.checksums(request.settings, data, pool)
    if codebook := given_codebook(data):
        checksums["codebook"] = f"checksum {jobs.digest(codebook.dumps())}"
    job = jobs.job_record("run" if is_lone else "chain", request, data.parts, checksums)
    noted = {"generations": generations, "revisions": recipes.revisions(request.settings)}
    with jobs.lock_run(run, job | noted, request, start):
        describe(lines, run)

        # Fit the committee, and have it answer all rows that its student needs.
        copy_of = committee_from and committee_from.parent.for_new_rows(0)
        committee.fit_in(members_run, unfitted, members_request.settings, data, job, copy_of)
        if is_lone:
            return
        if adds_answers:
            unfitted = add_answers(committee_run, unfitted, request.settings, data, job)
        language_model.write_record(run, request.settings, data)
        if student_count and unfitted:
            if data.has_labels or not request.settings.llm_columns:
                keeping.offer_committee(run)
                logger.info("If you stop now, %s labels rows with the committee. --recover goes on.", directory)
            students.ask_committee(committee_run, unfitted, request.settings, data, pool)
        # Its encoders must not stay in memory while a student trains.
        del unfitted

        # Teach each student, keep one, and write the run.
        tried = students.teach(run, request, data, pool, student_count, job, start)
        keeping.write_summary(run, request.settings, data, pool, job, student_count, tried)
        committee.write_ngram_baseline(run, request.settings, data)
