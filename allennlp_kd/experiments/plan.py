"""A config with its settings: all that is needed to train one run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

from allennlp.common import Params
from allennlp.common.params import with_overrides
from allennlp.data import DatasetReader
from allennlp.models import Model
from more_itertools import collapse

from allennlp_kd import runs
from allennlp_kd.committee.folds import can_hold_out_targets
from allennlp_kd.data.guards import files_named
from allennlp_kd.data.hypotheses import hypotheses_for
from allennlp_kd.data.labels import STANCE
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.experiments import configs
from allennlp_kd.metrics.scores import Task
from allennlp_kd.models.methods import DistillationLoss
from allennlp_kd.readers.pair_reader import PairReader
from allennlp_kd.readers.selection import Parts
from allennlp_kd.settings import Settings, type_of
from allennlp_kd.training.unlabelled import FEWEST, Pool, UnlabelledRows


def params(config: Mapping[str, Any]) -> Params:
    """A copy, since building from Params consumes them."""
    return Params(dict(config)).duplicate()


def reading_of(settings: Settings) -> dict[str, Any]:
    """The fields of the reader's layout that settings give."""
    members = (member for member in settings.members or () if isinstance(member, dict))
    reading = {name: getattr(settings, name) for name in ("label_names", "coders", "split_by", "sheet")}
    reading["carried"] = list(collapse(member.get("columns", []) for member in members))
    return {name: value for name, value in reading.items() if value}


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
    committee_run: Optional[Path] = None
    """For a student in a committee's chain, the directory of generation 0."""
    rules: int = runs.RULES
    """The version of the rules by which columns are chosen and rows are split."""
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
        if self.student_reads == "hypothesis":
            sentences = hypotheses_for(
                self.settings.labels or STANCE, self.settings.hypothesis if self.settings.labels else None
            )
            # With a sentence for each label, a student that reads each row once has none.
            asked = {"hypothesis": sentences[0]} if len(sentences) == 1 else {}
            for view in config["dataset_reader"]["token_indexers"].values():
                view["indexer"] |= {"swapped": True} if reader.task == "verification" else asked
        if reading := reading_of(self.settings):
            config["dataset_reader"]["reading"] = reading
        for path in ("train_data_path", "validation_data_path") if self.rules > 1 else ():
            config[path].setdefault("connected", True)
        if self.settings.shared_encoder and self.is_group:
            config["model"]["shared"] = True
        if self.settings.committee:
            self._wire_committee(config)
        return config

    @property
    def student_reads(self) -> str:
        return getattr(Model.by_name(type_of(self.settings.student)), "reads", "pair")

    def _wire_committee(self, config: dict[str, Any]) -> None:
        """Here and not in Jsonnet, so that it works in configs that were copied before there were committees."""
        for path in ("train_data_path", "validation_data_path"):
            config[path] |= {"out_of_fold": True} | ({"votes": True} if self.rules > 2 else {})
        config["data_loader"]["unlabelled"] = self._unlabelled
        config["model"]["rows_count_alike"] = True
        config["trainer"] |= {"checkpoint_metric": "last", "select_on": "source"}

    @property
    def _unlabelled(self) -> dict[str, Any]:
        settings = self.settings
        sources = {
            "path": None if settings.unlabelled == "augment" else settings.unlabelled,
            "blank_in": settings.train,
        }
        return sources | {"epochs": 1, "most": settings.max_unlabelled, "held_out": settings.unlabelled_held_out}

    @cached_property
    def pool(self) -> Pool:
        """The unlabelled rows of a committee's student."""
        return UnlabelledRows(**self._unlabelled).pool(self.table_reader, self.parts)

    def drawn_unlabelled(self) -> list[Row]:
        """The unlabelled rows of a run without a committee."""
        source = self.vary(teacher="any").config["data_loader"]["unlabelled"]
        return UnlabelledRows.from_params(params(source)).rows(self.table_reader, self.parts, self.settings.seed)

    @property
    def has_labels(self) -> bool:
        """Only a committee can do without."""
        return bool(self.parts["train"])

    @property
    def holds_out_targets(self) -> bool:
        return self.rules > 2 and can_hold_out_targets(self.parts["train"], self.settings.seed)

    @property
    def examples(self) -> list[Row]:
        """Rows like those that the model is for."""
        return self.parts["train"] or self.pool.reserved + self.pool.taught

    @property
    def wants_student(self) -> bool:
        """Whether a committee has anything to teach on, or is asked to teach all the same."""
        if not self.has_labels:
            return self.pool.real >= FEWEST
        return bool(self.pool.real or self.settings.keep == "student" or self.settings.unlabelled == "augment")

    @property
    def is_committee(self) -> bool:
        """Whether this run fits the committee itself, and not one of its students."""
        return self.settings.committee and not self.teachers

    @cached_property
    def table_reader(self) -> PairReader:
        """The reader without its indexers, which reads rows and needs no encoder."""
        return DatasetReader.from_params(params(self.config["dataset_reader"] | {"token_indexers": {}}))

    @property
    def parts(self) -> Parts:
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
