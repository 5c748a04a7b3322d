"""The tables that commands end with."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Optional

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

PARTS = ("validation", "test", "target_validation", "target_test")


def show(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _number(value: Optional[float], digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def show_scores(result: Mapping[str, Any]) -> None:
    """One model: every score on every held-out part."""
    parts = [part for part in PARTS if result.get(part)]
    names = dict.fromkeys(name for part in parts for name in result[part])
    show(["", *parts], [[name, *(_number(result[part].get(name)) for part in parts)] for name in names])


def show_students(result: Mapping[str, Any]) -> None:
    keys = list(next(iter(result["students"].values())))
    rows = [
        [name, *(_number(scores[key]) for key in keys), "kept" if name == result["kept_student"] else ""]
        for name, scores in result["students"].items()
    ]
    show(["student", *(f"validation\n{key}" for key in keys), ""], rows)


def show_generations(summary: Mapping[str, Any]) -> None:
    entries, headline = summary["generations"], summary["chosen_by"]
    last = "test" if entries[0]["test"] else "validation"
    scores = [
        ("validation", headline),
        ("test", headline),
        (last, "f_macro"),
        (last, "ece"),
        ("target_test", headline),
    ]
    scores = [(part, name) for part, name in scores if name in (entries[0].get(part) or {})]
    rows = [
        [
            str(entry["generation"]),
            _number(entry["teacher_temperature"], 2),
            *(_number(entry[part][name]) for part, name in scores),
            _number(entry["temperature"], 2),
            f"{entry['seconds']:.0f} s",
            "kept" if entry["generation"] == summary["best_generation"] else "",
        ]
        for entry in entries
    ]
    names = (f"{part}\n{'ECE' if name == 'ece' else name}" for part, name in scores)
    show(["generation", "teacher's\nτ", *names, "own\nT", "time", ""], rows)
    validation = {entry["generation"]: entry["validation"][headline] for entry in entries}
    if max(validation.values()) > validation[summary["best_generation"]]:
        print(
            "Generation 0 scores higher, but a teacher with its own encoder, or one that needs a tagger, is not kept. "
            "To use it anyway, take gen0/model.tar.gz."
        )


def show_records(records: Sequence[Mapping[str, Any]]) -> None:
    cells = [
        [_number(x) if x is None or isinstance(x, float) else str(x) for x in record.values()] for record in records
    ]
    show(list(records[0]), cells)


def show_abstention(result: Mapping[str, Any]) -> None:
    if (abstention := result.get("abstention")) and abstention["threshold"] is not None:
        print(
            f"For an accuracy of {abstention['wanted_accuracy']:g}, rows below a confidence of "
            f"{abstention['threshold']:.3f} are marked to read: about {1 - abstention['coverage']:.0%} of them."
        )
