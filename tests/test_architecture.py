import ast
import inspect
import types
import typing

import pytest
from allennlp.common import FromParams

from tests.world import ROOT

PACKAGE = ROOT / "allennlp_kd"
LAYERS = [
    *("commands", "api", "experiments", "report", "training", "inference", "models", "readers"),
    *("delex", "data", "metrics", "runs", "settings", "errors"),
]
FORBIDDEN = {
    "report": {"allennlp", "torch", "transformers", "training", "inference", "models", "readers"},
    "delex": {"allennlp"},
    "data": {"allennlp", "torch"},
    "metrics": {"allennlp", "torch"},
    "compat": set(LAYERS) - {"errors"},
}


def imports_of(source):
    """Our own imports by layer, and others by package."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute, so that this test can follow them."
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.removeprefix("allennlp_kd.").split(".")[0] for name in names}


def violations(layer, source):
    above = set(LAYERS[: LAYERS.index(layer)]) if layer in LAYERS else set()
    return imports_of(source) & (above | FORBIDDEN.get(layer, set()) | {"__future__"})


def test_the_check_sees_an_import_that_points_up():
    assert violations("data", "def f():\n    from allennlp_kd.models import losses\n    import torch") == {
        "models",
        "torch",
    }


def test_imports_point_only_down():
    found = {}
    for file in PACKAGE.rglob("*.py"):
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert layer in (*LAYERS, "compat", "__init__"), f"Give {layer} its place in LAYERS."
        if wrong := violations(layer, file.read_text(encoding="utf-8")):
            found[str(file)] = wrong
    assert not found


def _subclasses(base):
    return {own for child in base.__subclasses__() for own in (child, *_subclasses(child))}


def _has_bar_union(annotation):
    return isinstance(annotation, (types.UnionType, str)) or any(map(_has_bar_union, typing.get_args(annotation)))


@pytest.mark.parametrize("constructor", ["__init__", "from_partial_objects"])
def test_constructors_use_annotations_that_allennlp_understands(constructor):
    ours = [c for c in _subclasses(FromParams) if c.__module__.startswith("allennlp_kd") and constructor in vars(c)]
    assert ours
    for cls in ours:
        for parameter in inspect.signature(getattr(cls, constructor)).parameters.values():
            assert not _has_bar_union(parameter.annotation), f"{cls.__name__}.{parameter.name}: write Optional[X]."
