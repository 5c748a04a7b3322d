"""What each setting takes."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from allennlp_kd.errors import InputError, suggestion


@dataclass(frozen=True)
class Kind:
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Kind") -> "Kind":
        return Kind(f"{self.description} or {other.description}", lambda x: self.accepts(x) or other.accepts(x))


def _number(description: str, within: Callable[[float], bool], types: tuple[type, ...] = (int, float)) -> Kind:
    return Kind(description, lambda x: type(x) in types and math.isfinite(x) and within(x))


def _one_of(*choices: str) -> Kind:
    return Kind(" or ".join(choices), lambda x: x in choices)


def list_of(kind: Kind, description: str) -> Kind:
    return Kind(description, lambda x: isinstance(x, list) and bool(x) and all(map(kind.accepts, x)))


NULL = Kind("null", lambda x: x is None)
FLAG = Kind("true or false", lambda x: isinstance(x, bool))
TEXT = Kind("a name or path", lambda x: isinstance(x, str) and bool(x))
NAMES = list_of(TEXT, 'a list of names, such as ["a", "b"]')
COUNT = _number("a whole number above 0", lambda x: x > 0, (int,))
WHOLE = _number("a whole number from 0 to 1000000000", lambda x: 0 <= x <= 10**9, (int,))
POSITIVE = _number("a number above 0", lambda x: x > 0)
NOT_NEGATIVE = _number("a number of 0 or more", lambda x: x >= 0)
SHARE = _number("a number from 0 to 1", lambda x: 0 <= x <= 1)
REGISTERED = TEXT | Kind('{"type": NAME, ...}', lambda x: isinstance(x, dict) and TEXT.accepts(x.get("type")))

KINDS: dict[str, Kind] = {
    # Data
    "reader": REGISTERED | NULL,
    "train": TEXT,
    **dict.fromkeys(
        ("validation", "test", "target_validation", "target_test", "bodies", "wiki", "encoding"), TEXT | NULL
    ),
    "columns": Kind(
        'an object, such as {"text": "Tweet"}',
        lambda x: isinstance(x, dict) and all(map(TEXT.accepts, x.values())),
    )
    | NULL,
    "labels": NAMES | NULL,
    "scored_labels": NAMES | NULL,
    "clean": FLAG,
    **dict.fromkeys(("max_instances", "max_validation_instances", "max_test_instances"), COUNT | NULL),
    "data_seed": WHOLE,
    "balance": FLAG,
    "evidence": _one_of("nearest", "first"),
    "evidence_sentences": COUNT,
    "hearsay": SHARE | NULL,
    "unlabelled": TEXT | NULL,
    "unlabelled_ratio": POSITIVE,
    "unlabelled_held_out": FLAG,
    # The student
    "student": REGISTERED,
    "encoder": TEXT,
    "max_length": _number("a whole number of 8 or more", lambda x: x >= 8, (int,)),
    "freeze_embeddings": FLAG,
    "frozen_layers": WHOLE,
    "view": TEXT,
    "tagger": TEXT,
    "typer": TEXT,
    "blend": FLAG | _number("the linear model's weight, between 0 and 1", lambda x: 0 < x < 1),
    "linear_baseline": FLAG,
    # Training
    **dict.fromkeys(("epochs", "batch_size", "validations_per_epoch"), COUNT),
    "seed": WHOLE,
    "learning_rate": POSITIVE,
    "head_learning_rate": POSITIVE | NULL,
    "weight_decay": NOT_NEGATIVE,
    "schedule": _one_of("constant", "linear"),
    "checkpoint_metric": TEXT,
    "checkpoint_seconds": NOT_NEGATIVE,
    "precision": _one_of("auto", "fp32", "bf16", "fp16"),
    "device": Kind(
        "auto or cpu or mps or cuda or cuda:N", lambda x: bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(x)))
    ),
    # Distillation and calibration
    "method": REGISTERED,
    "teacher": TEXT | NAMES | NULL,
    "teacher_encoder": TEXT | NULL,
    "teacher_learning_rate": POSITIVE | NULL,
    "teacher_weight": SHARE | NULL,
    "ensemble": COUNT | _one_of("generations"),
    "temperature": POSITIVE | list_of(POSITIVE, "a list of such numbers"),
    "temperature_grid": Kind(
        "[first, last, step], such as [1, 5, 0.01], with at most 100000 steps",
        lambda x: list_of(POSITIVE, "").accepts(x) and len(x) == 3 and 0 <= (x[1] - x[0]) / x[2] <= 100_000,
    ),
    "bins": _number("a whole number from 1 to 1000", lambda x: 1 <= x <= 1000, (int,)),
    "bin_score": _one_of("accuracy", "f1"),
    "wanted_accuracy": _number("a number between 0 and 1", lambda x: 0 < x < 1) | NULL,
    # Group Learning
    "views": NAMES,
    "label_weight": POSITIVE,
    "consistency": REGISTERED,
    "select_on": _one_of("source", "target"),
}


def shipped(folder: str) -> Path:
    """`training_config` or `examples`: inside an installed package, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def _kind_of(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"There is no setting {name!r}. {suggestion(name, KINDS)}")
    return KINDS[name]


def parse(assignments: Sequence[str], other_kinds: Optional[Mapping[str, Kind]] = None) -> dict[str, Any]:
    """`--set` values are JSON. A bare word is a string, and `a,b` a list where the setting takes only lists."""
    changes = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in --set epochs=3, and got {assignment!r}.")
        name = name.strip()
        kind = (other_kinds or {}).get(name) or _kind_of(name)
        try:
            readings = [json.loads(text)]
        except ValueError:
            readings = []
        # Brackets that are not JSON are a slip in quoting, never a name.
        if not text.lstrip().startswith(("[", "{")):
            readings += [text, [item.strip() for item in text.split(",")]]
        changes[name] = next(filter(kind.accepts, readings), readings[0] if readings else text)
        if not readings:
            raise InputError(f'--set {name}: {text} is not JSON. Quote it as in --set {name}=\'["a", "b"]\'.')
    return changes


def check(name: str, value: Any) -> None:
    kind = _kind_of(name)
    if not kind.accepts(value):
        raise InputError(f"The setting {name} is {json.dumps(value)}, and must be {kind.description}.")
