"""The tables that commands end with."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Optional

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from allennlp_kd.runs import Abstention, Result, Summary


def show(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _number(value: Optional[float], digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def show_result(result: Result) -> None:
    """One model: a group's students, and every score on every held-out part."""
    if students := result.students:
        rows = [
            [name, *map(_number, own.values()), "kept" * (name == result.kept_student)]
            for name, own in students.items()
        ]
        show(["student", *(f"validation\n{key}" for key in next(iter(students.values()))), ""], rows)
        print(f"Kept {result.kept_student}, by the {result.select_on} rule.")
    names = dict.fromkeys(name for own in result.scores.values() for name in own)
    show(["", *result.scores], [[name, *(_number(own.get(name)) for own in result.scores.values())] for name in names])
    show_abstention(result.abstention)
    if result.teacher_temperature:
        print(f"The teacher's τ was {result.teacher_temperature:.2f}.")


def show_committee(summary: Summary) -> None:
    headline, tested = summary.chosen_by, bool(summary.generations[0].test)
    rows = [
        [
            member.name,
            f"{member.weight:.2f}",
            _number(member.validation[headline]),
            *[_number((member.test or {}).get(headline))] * tested,
            f"{member.seconds:.0f} s",
            "",
        ]
        for member in summary.members or ()
    ]
    for entry in summary.generations:
        name = f"student {entry.generation} (estimated)" if entry.generation else "the committee"
        scores = [_number(own[headline]) for part, own in entry.scores.items() if part in ("validation", "test")]
        rows.append(
            [name, "", *scores, f"{entry.seconds:.0f} s", "kept" * (entry.generation == summary.best_generation)]
        )
    show(["", "weight", f"out-of-fold\n{headline}", *[f"test\n{headline}"] * tested, "time", ""], rows)


def show_generations(summary: Summary) -> None:
    if summary.members:
        return show_committee(summary)
    entries, headline = summary.generations, summary.chosen_by
    last = "test" if entries[0].test else "validation"
    scores = [("validation", headline), ("test", headline), (last, "f_macro"), (last, "ece"), ("target_test", headline)]
    scores = [(part, name) for part, name in scores if name in entries[0].scores.get(part, {})]
    rows = [
        [
            str(entry.generation),
            _number(entry.teacher_temperature, 2),
            *(_number(entry.scores[part][name]) for part, name in scores),
            _number(entry.temperature, 2),
            f"{entry.seconds:.0f} s",
            "kept" if entry.generation == summary.best_generation else "",
        ]
        for entry in entries
    ]
    names = (f"{part}\n{'ECE' if name == 'ece' else name}" for part, name in scores)
    show(["generation", "teacher's\nτ", *names, "own\nT", "time", ""], rows)
    validation = {entry.generation: entry.validation[headline] for entry in entries}
    if max(validation.values()) > validation[summary.best_generation]:
        print(
            "Generation 0 scores higher, but a teacher with its own encoder, or one that needs a tagger, is not kept. "
            "To use it anyway, take gen0/model.tar.gz."
        )


def show_records(records: Sequence[Mapping[str, Any]]) -> None:
    cells = [
        [_number(x) if x is None or isinstance(x, float) else str(x) for x in record.values()] for record in records
    ]
    show(list(records[0] if records else ()), cells)


def show_abstention(abstention: Optional[Abstention]) -> None:
    if abstention and abstention.threshold is not None:
        print(
            f"For an accuracy of {abstention.wanted_accuracy:g}, rows below a confidence of "
            f"{abstention.threshold:.3f} are marked to read: about {1 - abstention.coverage:.0%} of them."
        )
