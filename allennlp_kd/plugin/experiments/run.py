"""One run: trains a model with AllenNLP, and publishes it."""

import logging
import time
from pathlib import Path
from typing import Any, Optional

from allennlp_kd.errors import InputError
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.experiments import preparing
from allennlp_kd.plugin.experiments.publishing import keep_students, publish
from allennlp_kd.plugin.inputs.overview import describe
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.running import checks, distributed, jobs
from allennlp_kd.plugin.running.jobs import Start
from allennlp_kd.plugin.running.training import finish_run, train_model, with_progress
from allennlp_kd.store import runs
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)


def job_of(kind: str, request: Request, data: Data) -> dict[str, Any]:
    """Returns the contents of the `job.json` of a `run` or a `chain`."""
    return jobs.job_record(kind, request, data.parts, jobs.file_checksums(request))


def train_run(
    request: Request,
    data: Data,
    run: Run,
    label: str = "training",
    runs_after: int = 0,
    for_both_rules: bool = False,
) -> runs.Result:
    """Trains in a directory that the caller holds, from its checkpoint if it has one, and returns the result.

    A finished run is left untouched. `label` and `runs_after` are for the progress that is shown. With
    `for_both_rules`, it also sets aside what the `source` rule would keep.
    """

    def work() -> runs.Result:
        config = with_progress(request.config, label, runs_after)
        if for_both_rules:
            config["trainer"]["callbacks"].append({"type": "source_rule"})
        model, metrics = train_model(config, run, request)
        return publish(run, request, data, model, metrics)

    result = finish_run(run, job_of("run", request, data), request.settings, work)
    if request.settings.is_group and request.settings.keep_students:
        keep_students(run, request, data)
    return result


def lexical_baseline(request: Request) -> Optional[Request]:
    """Returns the request of the lexical student that learns alone beside a group, if one is asked for."""
    settings = request.settings
    if not (settings.is_group and settings.lexical_baseline) or settings.views == ["lexical"]:
        return None
    alone = {"lexical_baseline": False, "keep_students": False, "shared_encoder": False, "unlabelled": None}
    return request.vary(views=["lexical"], **alone)


def _prepared(request: Request) -> tuple[Request, Data]:
    if request.settings.teachers and len(request.settings.fixed_temperatures) > 1:
        raise InputError(
            "One run takes one temperature, as in --set temperature=2. `allennlp kd-generations` tries several."
        )
    return preparing.prepare(request.at_first_temperature())


def train(request: Request, directory: Path, start: Start) -> None:
    """Does what `allennlp train` does with one of the papers' configs."""
    run = Run(directory)
    request = jobs.resume(request, run, start)
    request, data = _prepared(request)
    if start.checks_effects(run):
        checks.check_effects(request, None)
    lines = preparing.checked_lines(request, data)
    if start.dry_run:
        describe(lines)
        return
    with jobs.lock_run(run, job_of("run", request, data), request, start):
        describe(lines, run)
        if not request.settings.teachers and not request.settings.is_group:
            logger.info(
                "No teacher: training and calibrating generation 0. `allennlp kd-generations` trains a whole chain."
            )
        # The baseline goes first, so that a finished run has it.
        baseline = lexical_baseline(request)
        if baseline:
            train_run(baseline, data, run.lexical, "the lexical baseline", runs_after=1)
        train_run(request, data, run)


def _join_run(request: Request, data: Data, run: Run, node_rank: int) -> None:
    config = with_progress(request.config, "training")
    if not config.get("distributed"):
        raise InputError("--node-rank needs a distributed block with num_nodes above 1.")
    while not run.config_file.is_file():
        logger.warning("Waiting for the machine of rank 0 to start %s, which all machines must share.", run.directory)
        time.sleep(1)
    distributed.train(config, run.directory, request.packages, node_rank)


def join(request: Request, directory: Path, node_rank: int, start: Start) -> None:
    """Trains as a further machine of a distributed run, in the directory that all machines share."""
    run = Run(directory)
    request, data = _prepared(jobs.resume(request, run, start))
    baseline = lexical_baseline(request)
    if baseline and not run.lexical.is_finished:
        _join_run(baseline, data, run.lexical, node_rank)
    _join_run(request, data, run, node_rank)
