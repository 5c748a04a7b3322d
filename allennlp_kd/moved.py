"""Keeps released modules and names importable from where they were."""

import functools
import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Optional

MOVED = {
    # Where a module's contents are now, in whole or in part, and `module.name` for one that was renamed.
    "data.tables": ["tables.reading"],
    "data.delimited": ["tables.delimited"],
    "data.json_records": ["tables.json_records"],
    "data.headers": ["tables.headers"],
    "data.output": ["tables.writing"],
    "data.catalog": ["corpora.catalog"],
    "data.downloads": ["corpora.downloads"],
    "data.sources": ["corpora.sources"],
    "data.fever": ["corpora.fever"],
    "data.fnc": ["corpora.fnc"],
    "data.hearsay": ["corpora.hearsay"],
    "data.selection": ["readers.selection"],
    "commands.tables": ["commands.printing"],
    "report.tables": ["report.score_tables"],
    "report.trials": ["report.stored_runs"],
    "inference.bulk": ["runtime.bulk"],
    "training.optimization": ["models.optimization"],
    "runs": ["storage"],
    "runs.claim": "locked_for",
    "api.Pair": "RowLike",
    "data.fnc.Pair": "HeadlineStance",
    "report.trials.Trial": "Replicate",
    "experiments.study.Trial": "PlannedChain",
}


def _find(module: str, name: str) -> Any:
    key = module.removeprefix("allennlp_kd.")
    for place in [] if name.startswith("__") else MOVED.get(key, [key]):
        found = vars(importlib.import_module(f"allennlp_kd.{place}")) | vars(sys.modules[module])
        if (new := str(MOVED.get(f"{key}.{name}", name))) in found:
            return found[new]
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def keep_old_names(module: str) -> None:
    """For a module that is still there, and has lost or renamed some of its contents."""
    vars(sys.modules[module])["__getattr__"] = functools.partial(_find, module)


class OldModules:
    """Python asks this for a module after it has found no file for it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> Optional[ModuleSpec]:
        is_ours = name.startswith("allennlp_kd.") and isinstance(MOVED.get(name.partition(".")[2]), list)
        return ModuleSpec(name, self) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        keep_old_names(module.__name__)
