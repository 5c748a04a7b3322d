"""A config with its settings: all that is needed to train one run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

from allennlp.common import Params
from allennlp.common.params import with_overrides
from allennlp.data import DatasetReader

from allennlp_kd.data.guards import files_named
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.experiments import configs
from allennlp_kd.metrics.scores import Task
from allennlp_kd.models.methods import DistillationLoss
from allennlp_kd.readers.pair_reader import PairReader
from allennlp_kd.settings import Settings, type_of


def params(config: Mapping[str, Any]) -> Params:
    """A copy, since building from Params consumes them."""
    return Params(dict(config)).duplicate()


@dataclass(frozen=True)
class Plan:
    source: Path
    settings: Settings
    overrides: dict[str, Any] = field(default_factory=dict)
    packages: tuple[str, ...] = ()
    """For distributed workers to import."""
    uses_target: Optional[bool] = None
    config_files: Sequence[Path] = ()
    """The source, and what it imports."""
    given: Collection[str] = ()
    """The settings that were given beside the config."""

    def vary(self, **changes: Any) -> "Plan":
        settings = replace(self.settings, **changes)
        # Evaluating Jsonnet is slow, and an unchanged plan has its config already.
        return self if settings == self.settings else replace(self, settings=settings)

    @cached_property
    def config(self) -> dict[str, Any]:
        config = configs.config(self.source, self.settings)
        try:
            config = with_overrides(config, self.overrides)
        except ValueError as error:
            raise InputError(f"-o does not fit {self.source}: {error}. Settings are changed with --set.") from error
        reader = DatasetReader.by_name(config["dataset_reader"]["type"])
        if not (isinstance(reader, type) and issubclass(reader, PairReader)):
            raise InputError(f"The reader {config['dataset_reader']['type']!r} must be a subclass of PairReader.")
        if self.uses_target is not None:
            config["dataset_reader"]["uses_target"] = self.uses_target
        config["model"]["task"] = reader.task
        return config

    @cached_property
    def table_reader(self) -> PairReader:
        """The reader without its indexers, which reads rows and needs no encoder."""
        return DatasetReader.from_params(params(self.config["dataset_reader"] | {"token_indexers": {}}))

    @property
    def parts(self) -> dict[str, list[Row]]:
        return self.table_reader.parts(self.config["train_data_path"])

    @property
    def task(self) -> Task:
        model = self.config["model"]
        return Task(model["task"], list(self.table_reader.labels.names), model.get("scored_labels"))

    @property
    def is_group(self) -> bool:
        return bool(self.settings.views) and not self.teachers

    @property
    def teachers(self) -> list[str]:
        teacher = self.settings.teacher
        return [teacher] if isinstance(teacher, str) else teacher or []

    @property
    def temperatures(self) -> list[Optional[float]]:
        """The fixed temperatures to try, or only None if the method has its own rule."""
        method = self.settings.method
        if type_of(method) != "kdt" or "temperature" in method:
            return [None]
        temperature = self.settings.temperature
        return list(dict.fromkeys(temperature)) if isinstance(temperature, list) else [temperature]

    def at_temperature(self, temperature: Optional[float]) -> "Plan":
        return self if temperature is None else self.vary(temperature=temperature)

    @property
    def method(self) -> DistillationLoss:
        method, temperature = self.settings.method, self.temperatures[0]
        arguments = {"type": method} if isinstance(method, str) else method
        return DistillationLoss.from_params(params(arguments | ({"temperature": temperature} if temperature else {})))

    @property
    def inputs(self) -> list[Path]:
        """The files that the run reads: its config, and whatever the settings or overrides name."""
        return list(files_named([self.source, self.config_files, vars(self.settings), self.overrides]))
