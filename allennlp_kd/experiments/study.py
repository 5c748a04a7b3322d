"""A study: configs, settings to vary and seeds, each combination one chain."""

import itertools
import json
import logging
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from allennlp.common.checks import ConfigurationError
from allennlp.common.util import SigTermReceived

from allennlp_kd import runs
from allennlp_kd import settings as settings_file
from allennlp_kd.errors import InputError, is_full_disk, suggestion
from allennlp_kd.experiments import chain, configs, preflight
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.report.names import data_name

logger = logging.getLogger(__name__)

KINDS = {
    "configs": settings_file.Kind("a list of configs", lambda x: isinstance(x, list) and bool(x)),
    "config": settings_file.TEXT,
    "name": settings_file.TEXT,
    "settings": settings_file.Kind("an object of settings", lambda x: isinstance(x, dict)),
    "vary": settings_file.Kind(
        "an object of lists, such as {method: ['ckd', 'kd1']}",
        lambda x: isinstance(x, dict) and all(isinstance(values, list) and values for values in x.values()),
    ),
    "seeds": settings_file.list_of(settings_file.WHOLE, "a list of seeds, such as [1, 2, 3]"),
    "generations": settings_file.WHOLE,
}
STUDY_KEYS = ("configs", "settings", "vary", "seeds", "generations")
ENTRY_KEYS = ("config", "name", "settings", "vary", "generations")


@dataclass(frozen=True)
class Trial:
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


def _checked(value: Any, keys: Sequence[str], source: Path) -> dict[str, Any]:
    """The first of `keys` is required."""
    if not isinstance(value, dict) or keys[0] not in value:
        raise InputError(f"{source}: expected an object with `{keys[0]}`. The shipped studies are examples.")
    for key, given in value.items():
        if key not in keys:
            raise InputError(f"{source}: there is no key {key!r} here. {suggestion(key, keys)}")
        if not KINDS[key].accepts(given):
            raise InputError(f"{source}: {key} is {json.dumps(given)}, and must be {KINDS[key].description}.")
    return value


def _find(config: str, study: Path) -> Path:
    places = (study.parent, Path(), settings_file.shipped("training_config").parent)
    return next((place / config for place in places if (place / config).is_file()), Path(config))


def _slug(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return re.sub(r"[^\w.+-]+", "_", text.replace("→", "to")).strip("_.")[-60:]


def _trials_of(
    entry: Mapping[str, Any], study: Mapping[str, Any], source: Path, changes: Mapping[str, Any], opened: list[Path]
) -> Iterator[Trial]:
    config = _find(entry["config"], source)
    known = configs.read(config, entry.get("settings"))
    # What the study or the command sets for all configs reaches those that have such a setting.
    shared, varied, forced = (
        {name: value for name, value in given.items() if name in known or name not in settings_file.KINDS}
        for given in (study.get("settings", {}), study.get("vary", {}), changes)
    )
    vary = {name: values for name, values in (varied | entry.get("vary", {})).items() if name not in forced}
    for values in itertools.product(*vary.values()):
        chosen = dict(zip(vary, values, strict=True))
        own = shared | entry.get("settings", {}) | chosen | forced
        settings = configs.read(config, own, opened)
        preflight.check_names(settings)
        plan = Plan(config, settings, config_files=opened)
        generations = entry.get("generations", study.get("generations", 0 if plan.is_group else 3))
        variant = [
            value if name == "method" and isinstance(value, str) else f"{name}_{_slug(value)}"
            for name, value in chosen.items()
        ]
        method = "-".join(map(_slug, [entry.get("name", config.stem), *variant]))
        name = entry.get("name") and ", ".join([entry["name"], *variant])
        for seed in study.get("seeds", [settings["seed"]]):
            folder = Path(_slug(data_name(settings)), method, f"seed{seed}")
            yield Trial(config, own | {"seed": seed}, generations, name, folder, plan.vary(seed=seed))


def read(source: Path, assignments: Sequence[str] = ()) -> list[Trial]:
    """`assignments` are `--set` values: any setting, or the study's own `seeds` and `generations`."""
    opened = [source]
    study = _checked(configs.evaluate(source, "file", opened), STUDY_KEYS, source)
    changes = settings_file.parse(assignments, {name: KINDS[name] for name in ("seeds", "generations")})
    if "seed" in changes:
        changes["seeds"] = [changes.pop("seed")]
    own = {name: changes.pop(name) for name in ("seeds", "generations") if name in changes}
    study = _checked(study | own, STUDY_KEYS, source)
    trials: dict[Path, Trial] = {}
    for given in study["configs"]:
        entry = _checked({"config": given} if isinstance(given, str) else given, ENTRY_KEYS, source)
        for trial in _trials_of(entry, study, source, changes, opened):
            if trials.setdefault(trial.folder, trial) != trial:
                raise InputError(
                    f"{source}: two different runs would share {trial.folder}. Give their entries a name each."
                )
    return list(trials.values())


def runs_to_train(trials: Iterable[Trial]) -> list[int]:
    trained: set[str] = set()
    return [trial.runs_to_train(trained) for trial in trials]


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
    trials: Sequence[Trial],
    directory: Path,
    packages: Iterable[str] = (),
    recover: bool = False,
    force: bool = False,
) -> list[dict[str, Any]]:
    """Runs every trial that can be run, and returns the entries of study.json. A failed one has an `error`."""
    # A run that cannot start is only noted and passed over, which must not cost an earlier study.
    for trial in {trial.folder.parent: trial for trial in trials}.values() if force else ():
        preflight.check_models(preflight.prepare(trial.config, trial.changes, "", packages))
    entries: list[dict[str, Any]] = [
        {"directory": t.folder.as_posix(), "name": t.name, "finished": False} for t in trials
    ]
    counts, shared = runs_to_train(trials), chain.Shared()
    inputs = (path for trial in trials for path in trial.plan.inputs)
    with runs.claim(directory, {"kind": "study"}, recover, force, inputs):
        for position, (trial, entry) in enumerate(zip(trials, entries, strict=True)):
            label = f"[{position + 1}/{len(trials)}] {trial.folder.as_posix()}/"
            try:
                plan = preflight.prepare(trial.config, trial.changes, "", packages)
                after = sum(counts[position + 1 :])
                chain.Chain(plan, directory / trial.folder, trial.generations, label, after, shared).run(recover=True)
                entry["finished"] = True
            except Exception as error:
                entry["error"] = _failure(error, directory)
                logger.warning("%s failed, and the study goes on. %s", label.rstrip("/"), entry["error"])
            runs.write_json(directory / runs.STUDY, {"format": runs.FORMAT, "runs": entries})
    return entries
