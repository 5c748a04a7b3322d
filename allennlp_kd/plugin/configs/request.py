"""What the user asked for: a config and its settings. Nothing here reads a row."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

from allennlp.common import Params, Registrable
from allennlp.common.params import parse_overrides, with_overrides
from allennlp.data import DatasetReader
from allennlp.models import Model

from allennlp_kd.data.guards import files_named
from allennlp_kd.data.hypotheses import hypotheses_for
from allennlp_kd.data.labels import STANCE
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.model.scorer import Scorer
from allennlp_kd.models.consistency import ConsistencyLoss
from allennlp_kd.models.methods import DistillationLoss
from allennlp_kd.plugin.configs import jsonnet
from allennlp_kd.plugin.configs.given_objects import GivenObjects
from allennlp_kd.plugin.models import hardware
from allennlp_kd.readers.pair_reader import PairReader
from allennlp_kd.readers.tables import Tables
from allennlp_kd.settings import Settings, type_of

REGISTRIES: dict[str, type[Registrable]] = {
    "reader": DatasetReader,
    "student": Model,
    "method": DistillationLoss,
    "consistency": ConsistencyLoss,
}


def params(config: Mapping[str, Any]) -> Params:
    """Returns a copy of `config` as Params, since building from Params consumes them."""
    return Params(dict(config)).duplicate()


def student_reads(settings: Settings) -> str:
    """Says what the student is given: `pair`, `sides`, `hypothesis` or `rows`."""
    return getattr(Model.by_name(type_of(settings.student)), "reads", "pair")


def method_of(settings: Settings) -> DistillationLoss:
    """Builds the loss that the settings name, at its first temperature if it has several."""
    method = settings.method
    arguments: dict[str, Any] = {"type": method} if isinstance(method, str) else dict(method)
    if settings.fixed_temperatures:
        arguments["temperature"] = settings.fixed_temperatures[0]
    return DistillationLoss.from_params(params(arguments))


def reads_claims(settings: Settings) -> bool:
    """Says whether the settings name a reader of claims and their evidence."""
    return getattr(DatasetReader.by_name(type_of(settings.reader or "stance")), "task", None) == "verification"


def _student_hypothesis(settings: Settings) -> Optional[str]:
    """Returns the sentence that an entailment student tests against each text, if there is one for all labels."""
    if student_reads(settings) != "hypothesis" or reads_claims(settings):
        return None
    sentences = hypotheses_for(settings.labels or STANCE, settings.hypothesis if settings.labels else None)
    return sentences[0] if len(sentences) == 1 else None


def _check_reader(config: Mapping[str, Any], source: Path) -> None:
    name = config["dataset_reader"]["type"]
    reader = DatasetReader.by_name(name)
    if not (isinstance(reader, type) and issubclass(reader, PairReader)):
        raise InputError(f"The reader {name!r} must be a subclass of PairReader.")
    if config["model"].get("task") != reader.task:
        raise InputError(
            f"{source}: with the reader {name!r}, the model needs task: {reader.task!r}. Choose the reader by the "
            "setting, and build a model of your own as in `model: $.scoring { ... }`."
        )


@dataclass(frozen=True)
class Request:
    """A config with its settings.

    # Parameters

    source : `Path`
        The Jsonnet config.
    settings : `Settings`
        The config's settings, with the user's changes.
    overrides : `dict[str, Any]`
        What `-o` changes beyond the settings, by dotted key.
    packages : `tuple[str, ...]`
        The user's own packages, for distributed workers to import.
    config_files : `Sequence[Path]`
        The source, and what it imports.
    given : `Mapping[str, Any]`
        The settings that the user gave beside the config.
    from_data : `Mapping[str, Any]`
        What the rows have told, for the config's hidden object of that name.
    additions : `tuple[Path, ...]`
        Jsonnet objects that are added to the source.
    tables : `Tables`
        The tables that the settings name. Every variation of the request shares what was read of them.
    scorers : `Mapping[str, Scorer]`
        The teachers that a program gave in place of archives, by their names in the settings.
    objects : `Mapping[str, Any]`
        All that a program gave in place of files, by their names in the settings.
    """

    source: Path
    settings: Settings
    overrides: dict[str, Any] = field(default_factory=dict)
    packages: tuple[str, ...] = ()
    config_files: Sequence[Path] = ()
    given: Mapping[str, Any] = field(default_factory=dict)
    from_data: Mapping[str, Any] = field(default_factory=lambda: {"uses_target": None})
    additions: tuple[Path, ...] = ()
    tables: Tables = field(default_factory=Tables, compare=False)
    scorers: Mapping[str, Scorer] = field(default_factory=dict)
    objects: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def vary(self, **changes: Any) -> "Request":
        """Returns the request with these settings changed."""
        settings = replace(self.settings, **changes)
        # Evaluating Jsonnet is slow, and an unchanged request has its config already.
        return self if settings == self.settings else replace(self, settings=settings)

    def knowing(self, **facts: Any) -> "Request":
        """Returns the request with these facts added to `from_data`."""
        from_data = {**self.from_data, **facts}
        return self if from_data == self.from_data else replace(self, from_data=from_data)

    def at_first_temperature(self) -> "Request":
        """Returns the request with one fixed temperature, where its method tries several."""
        temperatures = self.settings.fixed_temperatures
        return self.vary(temperature=temperatures[0]) if temperatures else self

    @cached_property
    def _config(self) -> dict[str, Any]:
        from_data = dict(self.from_data)
        if "hypothesis" not in from_data:
            from_data["hypothesis"] = _student_hypothesis(self.settings)
        config = jsonnet.config(self.source, self.settings, from_data, self.additions)
        try:
            config = with_overrides(config, self.overrides)
        except ValueError as error:
            raise InputError(f"-o does not fit {self.source}: {error}. Settings are changed with --set.") from error
        _check_reader(config, self.source)
        return config

    @property
    def config(self) -> dict[str, Any]:
        """A copy of the AllenNLP config."""
        return deepcopy(self._config)

    @property
    def inputs(self) -> list[Path]:
        """The files that the run reads: its config, and whatever the settings or overrides name."""
        return list(files_named([self.source, self.config_files, vars(self.settings), self.overrides]))


def _parsed_overrides(overrides: str | Mapping[str, Any]) -> dict[str, Any]:
    try:
        parsed = dict(parse_overrides(overrides) if isinstance(overrides, str) else overrides)
    except (RuntimeError, ValueError, TypeError) as error:
        raise InputError(
            f"-o takes a JSON object, such as '{{\"trainer.patience\": 5}}', and got {overrides}."
        ) from error
    jsonnet.check_overrides(parsed)
    return parsed


def _check_names(settings: Settings) -> None:
    for name, registry in REGISTRIES.items():
        choice = getattr(settings, name)
        known = registry.list_available()
        if choice and type_of(choice) not in known:
            raise InputError(
                f"There is no {name} {type_of(choice)!r}. {suggestion(type_of(choice), known)} "
                "For one of your own, add --include-package NAME."
            )
    hardware.choose_precision(settings.precision, hardware.choose_device(settings.device))
    if settings.select_on == "target" and not settings.target_validation:
        raise InputError("select_on=target needs labelled rows of that domain: --set target_validation=FILE.")


def request_for(
    source: str | Path,
    changes: Optional[Mapping[str, Any]] = None,
    overrides: str | Mapping[str, Any] = "",
    packages: Iterable[str] = (),
) -> Request:
    """Reads the config `source`, applies `changes` to its settings, and checks them.

    A change may hold an object, such as a table or a Scorer, in place of its path.
    `overrides` is the value of `-o`, and `packages` those of `--include-package`.
    """
    parsed = _parsed_overrides(overrides)
    opened: list[Path] = []
    objects = GivenObjects(changes or {})
    given = jsonnet.as_json(objects.settings)
    settings = jsonnet.read(source, given, opened)
    _check_names(settings)
    return Request(
        Path(source),
        settings,
        parsed,
        tuple(packages),
        opened,
        given,
        tables=Tables(objects.tables),
        scorers=objects.scorers,
        objects=objects.by_name,
    )
