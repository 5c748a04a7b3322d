"""Trains one model with AllenNLP, in a run directory of its own."""

import gc
import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from allennlp.commands.train import TrainModel
from allennlp.common.meta import Meta
from allennlp.common.util import prepare_environment
from allennlp.data import DatasetReader
from allennlp.models import Model

from allennlp_kd.plugin.configs.request import Request, params, student_reads
from allennlp_kd.plugin.models import hardware
from allennlp_kd.plugin.models.optimization import rate_at_width
from allennlp_kd.plugin.running import distributed
from allennlp_kd.plugin.running.logs import logging_to
from allennlp_kd.readers import pretrained, word_vectors
from allennlp_kd.settings import Settings
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run

READERS = ("dataset_reader", "validation_dataset_reader")
VISITS = 12_000
"""Left to us, a student sees about this many rows in all, in 1 to 10 epochs."""
ENTAILMENT_VISITS = 8000
"""An entailment model starts out knowing more."""


def pace(settings: Settings, rows: int) -> dict[str, Any]:
    """Returns the learning rate and the epochs. One that is null goes by the encoder's width, or by the `rows`."""
    rate = settings.learning_rate
    if rate is None:
        config = None if word_vectors.is_vector_file(settings.encoder) else pretrained.load_config(settings.encoder)
        rate = rate_at_width(getattr(config, "hidden_size", None))
    visits = ENTAILMENT_VISITS if student_reads(settings) == "hypothesis" else VISITS
    return {"learning_rate": rate, "epochs": settings.epochs or min(max(round(visits / rows), 1), 10)}


def with_progress(
    config: Mapping[str, Any], label: str, runs_after: int = 0, shows_score: bool = True
) -> dict[str, Any]:
    """Returns the config with a callback that shows `label` and the time left."""
    progress = {"type": "progress", "label": label, "runs_after": runs_after, "shows_score": shows_score}
    trainer = config["trainer"] | {"callbacks": [*config["trainer"]["callbacks"], progress]}
    return {**config, "trainer": trainer}


def train_model(config: dict[str, Any], run: Run, request: Request) -> tuple[Model, dict[str, Any]]:
    """Trains what `config` describes, from the run's checkpoint if there is one.

    The `request` gives the rows that were read, and any teachers that are objects.
    Returns the model with its best weights, and AllenNLP's metrics.
    """
    storage.write_json(run.config_file, config)
    with storage.atomic(run.meta_file) as partial:
        Meta.new().to_file(partial)
    if config.get("distributed"):
        distributed.train(config, run.directory, request.packages)
        device = hardware.numbered_device(config["distributed"]["cuda_devices"][0])
        return Model.load(params(config), run.directory).moved_to(device), storage.read_json(run.metrics_file)
    remaining = params({key: value for key, value in config.items() if key != "distributed"})
    prepare_environment(remaining)
    readers = {name: DatasetReader.from_params(remaining.pop(name)) for name in READERS if config.get(name)}
    for reader in readers.values():
        reader.tables = request.tables
    loop = TrainModel.from_params(
        remaining,
        serialization_dir=str(run.directory),
        local_rank=0,
        ddp_accelerator=None,
        scorers=request.scorers,
        **readers,
    )
    model = loop.model
    metrics = loop.run()
    # The trainer refers to itself, and holds the optimiser's state until it is collected.
    del loop
    gc.collect()
    return model, metrics


def finish_run(run: Run, job: Mapping[str, Any], settings: Settings, work: Callable[[], runs.Result]) -> runs.Result:
    """Does a run's `work` and marks it as finished, unless it is finished already. Returns its result.

    The caller holds the lock on the run's directory, or on one above it.
    """
    if not run.is_finished:
        started = time.monotonic()
        if not run.has_begun:
            run.write_job(job)
        write_settings(run, settings)
        with logging_to(run.directory):
            result = work()
        result.seconds = round(result.seconds + time.monotonic() - started, 1)
        storage.write_json(run.result_file, result)
    run.checkpoint.unlink(missing_ok=True)
    return run.result()


def write_settings(run: Run, settings: Settings) -> None:
    """Writes a run's `settings.json`."""
    storage.write_json(run.settings_file, {"format": runs.FORMAT} | settings.stored())


@contextmanager
def leaving_no_trace() -> Iterator[None]:
    """For training inside another program: its random generators are left as they were."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
