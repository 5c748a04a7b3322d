"""One run: trains a model with AllenNLP, and publishes it."""

import gc
import logging
import time
from copy import deepcopy
from pathlib import Path
from typing import Any

from allennlp.commands.train import TrainModel
from allennlp.common.meta import Meta
from allennlp.common.util import prepare_environment
from allennlp.models import Model

from allennlp_kd import runs, storage
from allennlp_kd.errors import InputError
from allennlp_kd.experiments import distributed, fit, overview, preflight
from allennlp_kd.experiments.logs import logging_to
from allennlp_kd.experiments.plan import Plan, params
from allennlp_kd.experiments.publish import publish
from allennlp_kd.inference import hardware

logger = logging.getLogger(__name__)


def _config(plan: Plan, label: str, runs_after: int) -> dict[str, Any]:
    config = deepcopy(plan.config)
    config["trainer"]["callbacks"].append({"type": "progress", "label": label, "runs_after": runs_after})
    return config


def _train(plan: Plan, config: dict[str, Any], directory: Path) -> tuple[Model, dict[str, Any]]:
    if config.get("distributed"):
        distributed.train(config, directory, plan.packages)
        device = hardware.numbered_device(config["distributed"]["cuda_devices"][0])
        return Model.load(params(config), directory).moved_to(device), storage.read_json(directory / "metrics.json")
    remaining = params({key: value for key, value in config.items() if key != "distributed"})
    prepare_environment(remaining)
    loop = TrainModel.from_params(remaining, serialization_dir=str(directory), local_rank=0, ddp_accelerator=None)
    return loop.model, loop.run()


def _train_and_publish(plan: Plan, directory: Path, config: dict[str, Any]) -> runs.Result:
    storage.write_json(directory / "config.json", config)
    with storage.atomic(directory / "meta.json") as partial:
        Meta.new().to_file(partial)
    model, metrics = _train(plan, config, directory)
    # The trainer refers to itself, and holds the optimiser's state until it is collected.
    gc.collect()
    return publish(plan, directory, model, metrics)


def train_run(plan: Plan, directory: Path, label: str = "training", runs_after: int = 0) -> runs.Result:
    """Trains in a directory that the caller holds, from its checkpoint if it has one, and returns the result.

    A finished run is left untouched.
    """
    if not runs.is_finished(directory):
        started = time.monotonic()
        if not (directory / runs.JOB).is_file():
            storage.write_json(directory / runs.JOB, {"format": runs.FORMAT} | preflight.job(plan, "run"))
        storage.write_json(directory / "settings.json", {"format": runs.FORMAT} | plan.settings.stored())
        with logging_to(directory):
            result = (
                fit.fit_committee(plan, directory)
                if plan.is_committee
                else _train_and_publish(plan, directory, _config(plan, label, runs_after))
            )
        result.seconds = round(time.monotonic() - started, 1)
        storage.write_json(directory / runs.RESULT, result)
    (directory / runs.CHECKPOINT).unlink(missing_ok=True)
    fit.clear_work(directory)
    return runs.result_of(directory)


def _only_temperature(plan: Plan) -> Plan:
    if plan.teachers and len(plan.temperatures) > 1:
        raise InputError(
            "One run takes one temperature, as in --set temperature=2. `allennlp kd-generations` tries several."
        )
    return plan.at_temperature(plan.temperatures[0])


def train(plan: Plan, directory: Path, recover: bool = False, force: bool = False) -> runs.Result:
    """What `allennlp train` does with one of our configs."""
    plan = _only_temperature(plan)
    preflight.check_effects(plan, None, directory, recover)
    of_models = preflight.check_models(plan)
    with runs.locked_for(directory, preflight.job(plan, "run"), recover, force, plan.inputs):
        overview.describe(plan, of_models, directory)
        if not plan.teachers and not plan.is_group:
            logger.info(
                "No teacher: training and calibrating generation 0. `allennlp kd-generations` trains a whole chain."
            )
        return train_run(plan, directory)


def join(plan: Plan, directory: Path, node_rank: int) -> None:
    """Trains as a further machine of a distributed run, in the directory that all machines share."""
    config = _config(_only_temperature(plan), "training", 0)
    if not config.get("distributed"):
        raise InputError("--node-rank needs a distributed block with num_nodes above 1.")
    while not (directory / "config.json").is_file():
        logger.warning("Waiting for the machine of rank 0 to start %s, which all machines must share.", directory)
        time.sleep(1)
    distributed.train(config, directory, plan.packages, node_rank)
