"""Small, calibrated text-pair classifiers for AllenNLP.

Importing the package is cheap. Its names are registered as soon as `allennlp` is imported too, in either order.
"""

import importlib
import importlib.metadata
import pkgutil
import sys
from typing import Any

import _allennlp_kd_hook

__version__ = "0.5.0"

ALLENNLP_VERSION = "2.10.1"
REGISTERING_PACKAGES = (
    "readers",
    "models",
    "plugin.models",
    "plugin.archives",
    "plugin.training",
    "encoders",
    "committee",
    "fitting.components",
    "commands",
)


def import_allennlp() -> None:
    """The packages that need AllenNLP call this first, so that the plugin is registered before any is half imported."""
    try:
        installed = importlib.metadata.version("allennlp")
    except importlib.metadata.PackageNotFoundError:
        installed = "none"
    if installed != ALLENNLP_VERSION:
        raise ImportError(
            f"allennlp_kd needs allennlp {ALLENNLP_VERSION}, but {installed} is installed. "
            f"Type: pip install --no-deps allennlp=={ALLENNLP_VERSION}",
            name="allennlp",
        )
    importlib.import_module("allennlp")


def _config_variables() -> dict[str, str]:
    return importlib.import_module("allennlp_kd.plugin.configs.jsonnet").variables()


def activate() -> None:
    """Repairs AllenNLP and registers the plugin's names. The import hook calls this; repeating it is safe."""
    import_allennlp()
    importlib.import_module("allennlp_kd.plugin.compat").repair(_config_variables)
    for name in REGISTERING_PACKAGES:
        package = importlib.import_module(f"{__name__}.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


def __getattr__(name: str) -> Any:
    """Imports `PairClassifier` when it is first asked for, because it brings AllenNLP and torch with it."""
    if name != "PairClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_allennlp()
    return importlib.import_module("allennlp_kd.estimator").PairClassifier


_allennlp_kd_hook.install()
if "allennlp" in sys.modules:
    activate()
