"""Repairs AllenNLP and registers the plugin the moment something imports `allennlp`.

`allennlp_kd.pth` runs this in every Python process, so it stands outside the package and imports nothing
heavy. The `allennlp` executable fails while importing itself, long before it would look for plugins.
"""

import gc
import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class AllenNlpFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "allennlp" else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_repair(module: ModuleType) -> None:
            # These imports make a million objects and no garbage. Looking for some takes a fifth of their time.
            collecting = gc.isenabled()
            gc.disable()
            try:
                execute(module)
                importlib.import_module("allennlp_kd").activate()
            except ImportError as error:
                if error.name != "allennlp":
                    raise
                # Another version of AllenNLP is none of our business: say so and let it run.
                print(error, file=sys.stderr)
            finally:
                if collecting:
                    gc.enable()

        spec.loader.exec_module = execute_and_repair  # type: ignore[method-assign]
        return spec


def install() -> None:
    if not any(isinstance(finder, AllenNlpFinder) for finder in sys.meta_path):
        sys.meta_path.insert(0, AllenNlpFinder())
