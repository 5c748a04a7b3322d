"""A study: configs, settings to vary and seeds, each combination one chain."""

import itertools
import json
import logging
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Optional

import msgspec
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import SigTermReceived
from more_itertools import unique_everseen

from allennlp_kd import moved, runs, storage
from allennlp_kd.errors import InputError, is_full_disk, suggestion
from allennlp_kd.experiments import chain, configs, overview, preflight
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.report.names import data_name
from allennlp_kd.settings import DECLARED, GROUP, Text, Whole, parse, scope_of

logger = logging.getLogger(__name__)

Varied = dict[str, Annotated[list[Any], msgspec.Meta(min_length=1)]]
Seeds = Annotated[list[Whole], msgspec.Meta(min_length=1)]
moved.keep_old_names(__name__)


class Entry(msgspec.Struct):
    config: Text
    name: Optional[Text] = None
    settings: dict[str, Any] = {}
    vary: Varied = {}
    generations: Optional[Whole] = None


class Study(msgspec.Struct):
    configs: Annotated[list[Any], msgspec.Meta(min_length=1)]
    settings: dict[str, Any] = {}
    vary: Varied = {}
    seeds: Optional[Seeds] = None
    generations: Optional[Whole] = None


@dataclass(frozen=True)
class PlannedChain:
    """One chain of a study. A lone model is a chain without students."""

    config: Path
    changes: dict[str, Any]
    generations: int
    name: Optional[str]
    folder: Path
    plan: Plan
    """As the settings alone give it: no data has been read."""

    def runs_to_train(self, trained: set[str]) -> int:
        """Adds its first generations to `trained`, and does not count those that were there."""
        members = range(chain.members_of(self.plan, self.generations))
        new = {chain.training_key(chain.first_generation(self.plan, member)) for member in members} - trained
        trained |= new
        return len(new) + chain.students_in(self.plan, self.generations) * len(self.plan.temperatures)


def _checked(value: Any, kind: Any, source: Path) -> Any:
    for key in value.keys() - kind.__struct_fields__ if isinstance(value, dict) else ():
        raise InputError(f"{source}: there is no key {key!r} here. {suggestion(key, kind.__struct_fields__)}")
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{source}: {error}. Configs, seeds and varied values are lists, as in the shipped studies."
        ) from error


def _find(config: str, study: Path) -> Path:
    places = (study.parent, Path(), configs.shipped("training_config").parent)
    return next((place / config for place in places if (place / config).is_file()), Path(config))


def _slug(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return re.sub(r"[^\w.+-]+", "_", text.replace("→", "to")).strip("_.")[-60:]


def _chains_of(
    entry: Entry, study: Study, source: Path, changes: Mapping[str, Any], opened: list[Path]
) -> Iterator[PlannedChain]:
    config = _find(entry.config, source)
    is_group = configs.read(config, entry.settings).views
    # What the study or the command sets for a group reaches only the configs of groups.
    shared, varied, forced = (
        {
            name: value
            for name, value in given.items()
            if is_group or name not in DECLARED or scope_of(name) is not GROUP
        }
        for given in (study.settings, study.vary, changes)
    )
    vary = {name: values for name, values in (varied | entry.vary).items() if name not in forced}
    for values in itertools.product(*vary.values()):
        chosen = dict(zip(vary, values, strict=True))
        own = shared | entry.settings | chosen | forced
        settings = configs.read(config, own, opened)
        preflight.check_names(settings)
        plan = Plan(config, settings, config_files=opened)
        generations = next(
            n
            for n in (entry.generations, study.generations, 0 if plan.is_group else 1 if plan.is_committee else 3)
            if n is not None
        )
        variant = [
            value if name == "method" and isinstance(value, str) else f"{name}_{_slug(value)}"
            for name, value in chosen.items()
        ]
        method = "-".join(map(_slug, [entry.name or config.stem, *variant]))
        name = entry.name and ", ".join([entry.name, *variant])
        for seed in study.seeds or [settings.seed]:
            folder = Path(_slug(data_name(settings)), method, f"seed{seed}")
            yield PlannedChain(config, own | {"seed": seed}, generations, name, folder, plan.vary(seed=seed))


def read(source: Path, assignments: Sequence[str] = ()) -> list[PlannedChain]:
    """`assignments` are `--set` values: any setting, or the study's own `seeds` and `generations`."""
    opened, changes = [source], parse(assignments, {"seeds": Seeds, "generations": Whole})
    if "seed" in changes:
        changes["seeds"] = [changes.pop("seed")]
    own = {name: changes.pop(name) for name in ("seeds", "generations") if name in changes}
    study = _checked(
        configs.evaluate(source, "if std.isObject(file) then file + own else file", opened, own=own), Study, source
    )
    chains: dict[Path, PlannedChain] = {}
    for given in study.configs:
        entry = _checked({"config": given} if isinstance(given, str) else given, Entry, source)
        for planned in _chains_of(entry, study, source, changes, opened):
            if chains.setdefault(planned.folder, planned) != planned:
                raise InputError(
                    f"{source}: two different runs would share {planned.folder}. Give their entries a name each."
                )
    return list(chains.values())


def check_effects(chains: Sequence[PlannedChain]) -> None:
    """A study gives one setting to unlike runs, so it is refused only if it does nothing in any of them."""
    idle, used = set(), set()
    for planned in chains:
        own = preflight.idle_settings(planned.plan, chain.students_in(planned.plan, planned.generations))
        idle |= own & planned.changes.keys()
        used |= set(planned.plan.settings.changed()) - own
    preflight.refuse_idle(idle - used)


def runs_to_train(chains: Iterable[PlannedChain]) -> list[int]:
    trained: set[str] = set()
    return [planned.runs_to_train(trained) for planned in chains]


def describe(chains: Iterable[PlannedChain], packages: Iterable[str]) -> None:
    """Says what is read of each data set, or why it cannot be read yet."""
    for planned in unique_everseen(chains, key=lambda own: own.folder.parts[0]):
        try:
            overview.describe(preflight.prepare(planned.config, planned.changes, "", packages), ())
        except InputError as error:
            logger.warning("%s cannot start: %s", planned.folder.as_posix(), error)


def _failure(error: Exception, directory: Path) -> str:
    """One line for a run that failed. What would make all the others fail too is raised again."""
    if isinstance(error, SigTermReceived) or is_full_disk(error):
        raise error
    if isinstance(error, (InputError, ConfigurationError)):
        return str(error)
    with (directory / "errors.log").open("a", encoding="utf-8") as log:
        traceback.print_exc(file=log)
    return f"{type(error).__name__}: {error} (the traceback is in {directory / 'errors.log'})"


def run(
    chains: Sequence[PlannedChain],
    directory: Path,
    packages: Iterable[str] = (),
    recover: bool = False,
    force: bool = False,
) -> list[dict[str, Any]]:
    """Runs every chain that can be run, and returns the entries of study.json. A failed one has an `error`."""
    # A run that cannot start is only noted and passed over, which must not cost an earlier study.
    for planned in {planned.folder.parent: planned for planned in chains}.values() if force else ():
        preflight.check_models(preflight.prepare(planned.config, planned.changes, "", packages))
    entries: list[dict[str, Any]] = [
        {"directory": t.folder.as_posix(), "name": t.name, "finished": False} for t in chains
    ]
    rules = runs.rules_of(directory, recover)
    counts, shared = runs_to_train(chains), chain.Shared()
    inputs = (path for planned in chains for path in planned.plan.inputs)
    with runs.locked_for(directory, {"kind": "study", "rules": rules}, recover, force, inputs):
        for position, (planned, entry) in enumerate(zip(chains, entries, strict=True)):
            label = f"[{position + 1}/{len(chains)}] {planned.folder.as_posix()}/"
            try:
                plan = preflight.prepare(planned.config, planned.changes, "", packages, rules)
                after = sum(counts[position + 1 :])
                chain.Chain(plan, directory / planned.folder, planned.generations, label, after, shared).run(
                    recover=True
                )
                entry["finished"] = True
            except Exception as error:
                entry["error"] = _failure(error, directory)
                logger.warning("%s failed, and the study goes on. %s", label.rstrip("/"), entry["error"])
            storage.write_json(directory / runs.STUDY, {"format": runs.FORMAT, "runs": entries})
    return entries
