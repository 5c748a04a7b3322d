"""A run under the `source` rule, made from the training of its twin under the `target` rule."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from allennlp.models import Model

from allennlp_kd.plugin.archives.archive import save_tensors
from allennlp_kd.plugin.compat.pickles import load_tensors
from allennlp_kd.plugin.configs.request import Request, params
from allennlp_kd.plugin.experiments.publishing import publish
from allennlp_kd.plugin.experiments.run import job_of
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.models import hardware
from allennlp_kd.plugin.running.training import finish_run
from allennlp_kd.plugin.training.trainer import BEST
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run


def _write_validations(twin: Path, directory: Path, validations: Sequence[dict[str, float]]) -> dict[str, Any]:
    """Writes AllenNLP's metrics of each epoch, with these `validations` in place of the twin's. Returns the last."""
    metrics: dict[str, Any] = {}
    for epoch, judged in enumerate(validations):
        name = f"metrics_epoch_{epoch}.json"
        best = max(range(epoch + 1), key=lambda earlier: validations[earlier]["merit"])
        metrics = {key: value for key, value in storage.read_json(twin / name).items() if "validation_" not in key}
        metrics |= {f"validation_{key}": value for key, value in judged.items()}
        metrics |= {f"best_validation_{key}": value for key, value in validations[best].items()}
        metrics["best_epoch"] = best
        storage.write_json(directory / name, metrics)
    return metrics


def choose_by_source(twin: Run, request: Request, data: Data, run: Run) -> None:
    """Finishes the `run` from the weights that `twin` set aside for it, and deletes those."""

    def work() -> runs.Result:
        path = twin.by_source_file
        stored = storage.checked(load_tensors(path, map_location="cpu"), runs.FORMAT, path)
        config = request.config
        model = Model.load(params(config), twin.directory)
        model.load_state_dict(stored["weights"], strict=False)

        storage.write_json(run.config_file, config)
        for file in [twin.meta_file, *twin.directory.glob("vocabulary/*.txt")]:
            storage.copy(file, run.directory / file.relative_to(twin.directory))
        save_tensors(model.state_dict(), run.directory / BEST)
        metrics = _write_validations(twin.directory, run.directory, stored["validations"])
        model.moved_to(hardware.choose_device(request.settings.device))
        result = publish(run, request, data, model, metrics)
        result.seconds = twin.result().seconds
        return result

    finish_run(run, job_of("run", request, data), request.settings, work)
    (twin.by_source_file).unlink()
