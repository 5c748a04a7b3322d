"""The tables that commands end with. Scores are in percent."""

import textwrap
from collections.abc import Sequence
from typing import Optional

from allennlp_kd.predict.console import number, show
from allennlp_kd.report.question_results import task_of
from allennlp_kd.statistics.scores import NOT_SHARES
from allennlp_kd.store.runs import Abstention, QuestionResult, Result, Scores, Summary


def _percent(scores: Optional[Scores], name: str) -> str:
    score = (scores or {}).get(name)
    if score is None or name in NOT_SHARES:
        return number(score)
    return f"{score:.1%}"


def _mark(is_kept: bool) -> str:
    return "kept" if is_kept else ""


def _explanation(questions: Sequence[QuestionResult]) -> str:
    """Names the headline score, and says what it is."""
    task = task_of(questions[0].heads)
    return task.explanation if len(questions) == 1 else f"{task.headline} is the mean over the questions."


def show_result(result: Result) -> None:
    """Shows one model: a group's students, and every score on every held-out part."""
    if result.students:
        names = list(next(iter(result.students.values())))
        rows = [
            [student, *(_percent(scores, name) for name in names), _mark(student == result.kept_student)]
            for student, scores in result.students.items()
        ]
        show(["student", *(f"validation\n{name}" for name in names), ""], rows)
        print(f"Kept {result.kept_student}, by the {result.select_on} rule.")
    parts = result.scores
    names = list(dict.fromkeys(name for scores in parts.values() for name in scores))
    show(["", *parts], [[name, *(_percent(scores, name) for scores in parts.values())] for name in names])
    if parts:
        print(_explanation(result.questions))
    show_further(result)
    show_abstention(result.abstention)
    if result.teacher_temperature:
        print(f"The teacher's τ was {result.teacher_temperature:.2f}.")


def show_further(result: Result) -> None:
    """Shows the scores on other domains, on new targets and with names swapped."""
    if not result.further:
        return
    names = [result.task.headline, "accuracy", "ece"]
    if any("flips" in scores for scores in result.further.values()):
        names.append("flips")
    rows = [[called, *(_percent(scores, name) for name in names)] for called, scores in result.further.items()]
    show(["", *names], rows)


def show_committee(summary: Summary, questions: Sequence[QuestionResult]) -> None:
    """Shows the members, the committee and its students, with their mean score over the `questions`."""
    task = questions[0].heads[0].task
    parts = ["validation", "test"] if summary.generations[0].test else ["validation"]
    rows = []
    for member in summary.members or ():
        scores = [_percent(getattr(member, part), task.headline) for part in parts]
        rows.append([member.name, f"{member.weight:.0%}", *scores, f"{member.seconds:.0f} s", ""])
    kept: Optional[int] = summary.best_generation
    if summary.without_llm:
        scores = [_percent(getattr(summary.without_llm, part), task.headline) for part in parts]
        rows.append(
            ["the committee without llm", "", *scores, f"{summary.without_llm.seconds:.0f} s", _mark(kept == 0)]
        )
        kept = kept or None
    if summary.cascade:
        kept = None
    for entry in summary.generations:
        name = f"student {entry.generation}" if entry.generation else "the committee"
        if entry.generation and entry.validation:
            name += " (estimated)"
        scores = [_percent(getattr(entry, part), task.headline) for part in parts]
        rows.append([name, "", *scores, f"{entry.seconds:.0f} s", _mark(entry.generation == kept)])
    if summary.cascade:
        name = f"student {summary.best_generation} passing on {summary.cascade.share:.0%} (estimated)"
        scores = [_percent(getattr(summary.cascade, part), task.headline) for part in parts]
        rows.append([name, "", *scores, f"{summary.cascade.seconds:.0f} s", _mark(True)])
    headers = ["expected\nscore", "score on\ntest rows"][: len(parts)]
    show(["", "weight", *headers, "time", ""], rows)
    if summary.generations[0].scores:
        note = f"The score {_explanation(questions)} No row is scored by a model that learnt from it."
        print(textwrap.fill(note, 100), end="\n\n")


def show_generations(summary: Summary) -> None:
    """Shows each generation of a chain."""
    entries = summary.generations
    headline = summary.chosen_by
    last = "test" if entries[0].test else "validation"
    wanted = [("validation", headline), ("test", headline), (last, "f_macro"), (last, "ece"), ("target_test", headline)]
    columns = [(part, name) for part, name in wanted if name in entries[0].scores.get(part, {})]
    rows = [
        [
            str(entry.generation),
            number(entry.teacher_temperature, 2),
            *(_percent(entry.scores[part], name) for part, name in columns),
            number(entry.temperature, 2),
            f"{entry.seconds:.0f} s",
            _mark(entry.generation == summary.best_generation),
        ]
        for entry in entries
    ]
    names = (f"{part}\n{'ECE' if name == 'ece' else name}" for part, name in columns)
    show(["generation", "teacher's\nτ", *names, "own\nT", "time", ""], rows)
    validation = {entry.generation: entry.validation[headline] for entry in entries}
    if max(validation.values()) > validation[summary.best_generation]:
        print(
            "Generation 0 scores higher, but a teacher with its own encoder, or one that needs a tagger, is not kept. "
            "To use it anyway, take gen0/model.tar.gz."
        )


def show_abstention(abstention: Optional[Abstention]) -> None:
    """Says which rows are marked for a person to read."""
    if abstention and abstention.threshold is not None:
        print(
            f"For an accuracy of {100 * abstention.wanted_accuracy:g}%, rows below a confidence of "
            f"{abstention.threshold:.1%} are marked to read: about {1 - abstention.coverage:.0%} of them."
        )
