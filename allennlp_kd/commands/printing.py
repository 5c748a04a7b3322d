"""The tables that commands end with."""

from typing import Optional

from allennlp_kd.runs import Abstention, Result, Summary
from allennlp_kd.runtime.console import number, show


def show_result(result: Result) -> None:
    """One model: a group's students, and every score on every held-out part."""
    if students := result.students:
        rows = [
            [name, *map(number, own.values()), "kept" * (name == result.kept_student)] for name, own in students.items()
        ]
        show(["student", *(f"validation\n{key}" for key in next(iter(students.values()))), ""], rows)
        print(f"Kept {result.kept_student}, by the {result.select_on} rule.")
    names = dict.fromkeys(name for own in result.scores.values() for name in own)
    show(["", *result.scores], [[name, *(number(own.get(name)) for own in result.scores.values())] for name in names])
    show_further(result)
    show_abstention(result.abstention)
    if result.teacher_temperature:
        print(f"The teacher's τ was {result.teacher_temperature:.2f}.")


def show_further(result: Result) -> None:
    if result.further:
        names = [
            result.task.headline,
            "accuracy",
            "ece",
            *["flips"] * any("flips" in own for own in result.further.values()),
        ]
        show(["", *names], [[rows, *(number(own.get(name)) for name in names)] for rows, own in result.further.items()])


def show_committee(summary: Summary) -> None:
    headline, tested = summary.chosen_by, bool(summary.generations[0].test)
    rows = [
        [
            member.name,
            f"{member.weight:.2f}",
            number(member.validation.get(headline)),
            *[number((member.test or {}).get(headline))] * tested,
            f"{member.seconds:.0f} s",
            "",
        ]
        for member in summary.members or ()
    ]
    for entry in summary.generations:
        name = (
            f"student {entry.generation}{' (estimated)' * bool(entry.validation)}"
            if entry.generation
            else "the committee"
        )
        scores = [number((own or {}).get(headline)) for own in (entry.validation, entry.test)[: 1 + tested]]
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
            number(entry.teacher_temperature, 2),
            *(number(entry.scores[part][name]) for part, name in scores),
            number(entry.temperature, 2),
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


def show_abstention(abstention: Optional[Abstention]) -> None:
    if abstention and abstention.threshold is not None:
        print(
            f"For an accuracy of {abstention.wanted_accuracy:g}, rows below a confidence of "
            f"{abstention.threshold:.3f} are marked to read: about {1 - abstention.coverage:.0%} of them."
        )
