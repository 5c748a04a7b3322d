"""A study: configs, settings to vary and seeds, each combination one chain."""

import itertools
import json
import logging
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Optional

import msgspec
from allennlp.common.checks import ConfigurationError
from more_itertools import unique_everseen

from allennlp_kd import __version__
from allennlp_kd.corpora.names import data_name
from allennlp_kd.errors import InputError, is_full_disk, suggestion
from allennlp_kd.plugin.configs import jsonnet as configs
from allennlp_kd.plugin.configs.request import Request, request_for
from allennlp_kd.plugin.experiments import chain
from allennlp_kd.plugin.experiments.run import lexical_baseline
from allennlp_kd.plugin.running import checks, jobs
from allennlp_kd.plugin.running.generations import students_in
from allennlp_kd.plugin.running.jobs import Start
from allennlp_kd.readers.tables import Tables
from allennlp_kd.settings import DECLARED, GROUP, Settings, Text, Whole, parse, scope_of
from allennlp_kd.store import locking, runs, storage
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)

Varied = dict[str, Annotated[list[Any], msgspec.Meta(min_length=1)]]
Seeds = Annotated[list[Whole], msgspec.Meta(min_length=1)]
RunConfig = Callable[[Request, Path, int, Start, chain.Shared], None]
"""Trains a config's generations in a directory, as `chain.run_chain` does."""


class Entry(msgspec.Struct):
    config: Text
    name: Optional[Text] = None
    settings: dict[str, Any] = {}
    vary: Varied = {}
    generations: Optional[Whole] = None


class StudyFile(msgspec.Struct):
    configs: Annotated[list[Any], msgspec.Meta(min_length=1)]
    settings: dict[str, Any] = {}
    vary: Varied = {}
    seeds: Optional[Seeds] = None
    generations: Optional[Whole] = None


@dataclass(frozen=True)
class PlannedChain:
    """One chain of a study, whose rows have not been read. A lone model is a chain without students."""

    request: Request
    generations: int
    name: Optional[str]
    folder: Path

    @property
    def students(self) -> int:
        return students_in(self.request.settings, self.generations)

    def runs_to_train(self, trained: set[str]) -> int:
        """Adds its first generations to `trained`, and does not count those that were there."""
        settings = self.request.settings
        members = range(chain.first_generations_in(settings, self.students))
        firsts = [chain.first_generation(self.request, member) for member in members]
        new = {chain.training_key(first) for first in firsts} - trained
        trained |= new | {chain.training_key(first.vary(select_on="source")) for first in firsts}
        return len(new) + chain.student_runs_in(settings, self.students) + bool(lexical_baseline(self.request))


def _checked(value: Any, kind: Any, source: Path) -> Any:
    for key in value if isinstance(value, dict) else ():
        if key not in kind.__struct_fields__:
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


def _for_config(values: Mapping[str, Any], is_group: bool) -> dict[str, Any]:
    """What the study or the command sets for a group reaches only the configs of groups."""
    return {
        name: value for name, value in values.items() if is_group or name not in DECLARED or scope_of(name) is not GROUP
    }


def _generations(entry: Entry, study: StudyFile, default: int) -> int:
    return next((given for given in (entry.generations, study.generations) if given is not None), default)


def _chains_of(
    entry: Entry,
    study: StudyFile,
    source: Path,
    changes: Mapping[str, Any],
    packages: Iterable[str],
    default_generations: Callable[[Settings], int],
) -> Iterator[PlannedChain]:
    config = _find(entry.config, source)
    is_group = bool(configs.read(config, entry.settings).views)
    forced = _for_config(changes, is_group)
    varied = _for_config(study.vary, is_group) | entry.vary
    varied = {name: values for name, values in varied.items() if name not in forced}
    for values in itertools.product(*varied.values()):
        chosen = dict(zip(varied, values, strict=True))
        given = _for_config(study.settings, is_group) | entry.settings | chosen | forced
        request = request_for(config, given, packages=packages)
        variant = [
            value if name == "method" and isinstance(value, str) else f"{name}_{_slug(value)}"
            for name, value in chosen.items()
        ]
        method = "-".join(map(_slug, [entry.name or config.stem, *variant]))
        name = entry.name and ", ".join([entry.name, *variant])
        for seed in study.seeds or [request.settings.seed]:
            seeded = replace(request.vary(seed=seed), given={**request.given, "seed": seed})
            folder = Path(_slug(data_name(request.settings)), method, f"seed{seed}")
            yield PlannedChain(seeded, _generations(entry, study, default_generations(request.settings)), name, folder)


def read(
    source: Path,
    default_generations: Callable[[Settings], int],
    assignments: Sequence[str] = (),
    packages: Iterable[str] = (),
) -> list[PlannedChain]:
    """Lists a study's chains. `assignments` are `--set` values: any setting, or its `seeds` and `generations`."""
    opened = [source]
    changes = parse(assignments, {"seeds": Seeds, "generations": Whole})
    if "seed" in changes:
        changes["seeds"] = [changes.pop("seed")]
    of_study = {name: changes.pop(name) for name in ("seeds", "generations") if name in changes}
    evaluated = configs.evaluate(source, "if std.isObject(file) then file + given else file", opened, given=of_study)
    study = _checked(evaluated, StudyFile, source)
    chains: dict[Path, PlannedChain] = {}
    tables = Tables()
    for given in study.configs:
        entry = _checked({"config": given} if isinstance(given, str) else given, Entry, source)
        for planned in _chains_of(entry, study, source, changes, packages, default_generations):
            request = replace(planned.request, config_files=[*opened, *planned.request.config_files], tables=tables)
            planned = replace(planned, request=request)
            if chains.setdefault(planned.folder, planned) != planned:
                raise InputError(
                    f"{source}: two different runs would share {planned.folder}. Give their entries a name each."
                )
    return list(chains.values())


def check_effects(chains: Sequence[PlannedChain]) -> None:
    """A study gives one setting to different runs, so it is refused only if it does nothing in any of them."""
    idle: set[str] = set()
    used: set[str] = set()
    for planned in chains:
        idle_here = checks.idle_settings(planned.request.settings, planned.students)
        idle |= idle_here & planned.request.given.keys()
        used |= set(planned.request.settings.changed()) - idle_here
    checks.refuse_idle(idle - used)


def runs_to_train(chains: Iterable[PlannedChain]) -> list[int]:
    """Counts the models that each chain adds to those before it."""
    trained: set[str] = set()
    return [planned.runs_to_train(trained) for planned in chains]


def _source_rule_follows(planned: PlannedChain, later: Iterable[PlannedChain]) -> bool:
    if planned.request.settings.select_on != "target":
        return False
    wanted = chain.training_key(chain.first_generation(planned.request.vary(select_on="source")))
    return any(chain.training_key(chain.first_generation(other.request)) == wanted for other in later)


def _try(planned: PlannedChain, directory: Path, run_config: RunConfig) -> None:
    start = Start(dry_run=True, label=planned.folder.as_posix())
    run_config(planned.request, directory / planned.folder, planned.generations, start, chain.Shared())


def describe(chains: Iterable[PlannedChain], directory: Path, run_config: RunConfig) -> None:
    """Says what is read of each data set, or why its first run cannot start yet."""
    for planned in unique_everseen(chains, key=lambda planned: planned.folder.parts[0]):
        try:
            _try(planned, directory, run_config)
        except InputError as error:
            logger.warning("%s cannot start: %s", planned.folder.as_posix(), error)


def _failure(error: Exception, directory: Path) -> str:
    """One line for a run that failed. What would make all the others fail too is raised again."""
    if is_full_disk(error):
        raise error
    if isinstance(error, (InputError, ConfigurationError)):
        return str(error)
    with (directory / "errors.log").open("a", encoding="utf-8") as log:
        traceback.print_exc(file=log)
    return f"{type(error).__name__}: {error} (the traceback is in {directory / 'errors.log'})"


def run(chains: Sequence[PlannedChain], directory: Path, start: Start, run_config: RunConfig) -> list[dict[str, Any]]:
    """Runs every chain that can be run, and returns the entries of study.json. A failed one has an `error`."""
    if start.force:
        # A run that cannot start is only noted and passed over, which must not cost an earlier study.
        for planned in unique_everseen(chains, key=lambda planned: planned.folder.parent):
            _try(planned, directory, run_config)
    entries: list[dict[str, Any]] = [
        {"directory": planned.folder.as_posix(), "name": planned.name, "finished": False} for planned in chains
    ]
    counts = runs_to_train(chains)
    shared = chain.Shared()
    study = Run(directory)
    # The runs that a recovered study has yet to begin make the same choices as those that it has finished.
    earlier = study.job() if start.resumes(study) else {}
    choices = {block: earlier.get(block, {}) for block in ("settings", "overrides")}
    job = {"kind": "study", "version": __version__, **choices}
    inputs = (path for planned in chains for path in planned.request.inputs)
    with locking.locked_for(directory, job, start.recover, start.force, inputs):
        for position, (planned, entry) in enumerate(zip(chains, entries, strict=True)):
            label = f"[{position + 1}/{len(chains)}] {planned.folder.as_posix()}/"
            chain_start = Start(recover=True, label=label, runs_after=sum(counts[position + 1 :]))
            shared.source_rule_follows = _source_rule_follows(planned, chains[position + 1 :])
            try:
                request = jobs.resume(planned.request, study, start)
                run_config(request, directory / planned.folder, planned.generations, chain_start, shared)
                entry["finished"] = True
            except Exception as error:
                entry["error"] = _failure(error, directory)
                logger.warning("%s failed, and the study goes on. %s", label.rstrip("/"), entry["error"])
            storage.write_json(study.study_file, {"format": runs.FORMAT, "runs": entries})
    return entries
