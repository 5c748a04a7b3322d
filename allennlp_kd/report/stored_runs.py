"""Run directories, read back and grouped by data set and method."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

import numpy as np

from allennlp_kd.corpora.names import data_name
from allennlp_kd.errors import InputError
from allennlp_kd.report.names import method_name
from allennlp_kd.report.predictions import HeldOutPredictions, predictions_of
from allennlp_kd.report.question_results import interval_of, mean_scores, result_for
from allennlp_kd.settings import DECLARED, Settings
from allennlp_kd.statistics.scores import Task
from allennlp_kd.store import runs, storage
from allennlp_kd.store.old_runs import complete_result, upgraded_baseline, upgraded_prediction
from allennlp_kd.store.runs import Run

NOT_OF_THE_METHOD = ("seed", "linear_baseline", "lexical_baseline")


@dataclass(frozen=True)
class FinishedRun:
    """A finished run, whole or restricted to the question at the position `restricted_to`."""

    stored: Run
    restricted_to: Optional[int] = None

    @cached_property
    def whole(self) -> runs.Result:
        return complete_result(self.stored)

    @cached_property
    def result(self) -> runs.Result:
        return self.whole if self.restricted_to is None else result_for(self.whole, self.question)

    @property
    def position(self) -> int:
        """The question's position. For a whole run that is the first, which in the papers' runs is the only one."""
        return self.restricted_to or 0

    @property
    def question(self) -> runs.QuestionResult:
        return self.whole.questions[self.position]

    @property
    def head_positions(self) -> range:
        """Where the question's heads stand among the model's."""
        start = sum(len(question.heads) for question in self.whole.questions[: self.position])
        return range(start, start + len(self.question.heads))

    @property
    def labelled_rows(self) -> int:
        """How many training rows answer the question."""
        return max(sum(head.training_rows.values()) for head in self.question.heads)

    @property
    def teacher(self) -> Optional[dict[str, Any]]:
        return storage.read_json(self.stored.teacher_file) if self.result.teacher_temperature else None

    @cached_property
    def _lines(self) -> dict[str, list[dict[str, Any]]]:
        return {}

    def lines(self, part: str) -> list[dict[str, Any]]:
        """Returns the lines of a predictions file, which is read once."""
        if part not in self._lines:
            stored = self.stored.predictions(part)
            self._lines[part] = [upgraded_prediction(line, self.whole.questions) for line in stored]
        return self._lines[part]

    def predictions(self, part: str) -> HeldOutPredictions:
        """`teacher_test` and `teacher_validation` give the teacher's, at the temperature that it taught with."""
        return predictions_of(self.lines(part), self.whole.heads, self.head_positions)

    def interval(self, part: str) -> Optional[tuple[float, float]]:
        """Returns the 95% interval of the question's score. Earlier releases stored none for the test rows."""
        if part in self.question.intervals or part == "validation":
            return self.question.intervals.get(part)
        _, rows = self.predictions(part).for_scoring()
        return interval_of(self.result.task, rows, rows.predicted)

    def of_question(self, position: int) -> "FinishedRun":
        """Returns this run restricted to one question. The two share the files that they have read."""
        run = FinishedRun(self.stored, position)
        vars(run).update(whole=self.whole, _lines=self._lines)
        return run

    def validations(self) -> list[dict[str, Any]]:
        files = self.stored.directory.glob("metrics_epoch_*.json")
        return sorted(map(storage.read_json, files), key=lambda metrics: metrics["epoch"])


@dataclass(frozen=True)
class Replicate:
    """One seed of one method: a chain, or a lone run."""

    stored: Run
    job: dict[str, Any]
    settings: Settings
    generations: dict[int, FinishedRun]
    best: int
    name: Optional[str] = None
    cascade: Optional[FinishedRun] = None
    """The cascade that is kept, if one is. Its student is the generation `best`, which passes on `passed_share`."""
    passed_share: float = 0

    @cached_property
    def linear(self) -> Optional[dict[str, Any]]:
        """The n-gram baseline's scores on each part. `predicted` has its answers for each of the question's heads."""
        if not self.stored.baseline_file.is_file():
            return None
        kept = self.kept
        stored = upgraded_baseline(storage.read_json(self.stored.baseline_file), kept.whole.questions)
        heads = [stored["heads"][position] for position in kept.head_positions]
        parts = [part for part in runs.PARTS if part in stored]
        scores = {part: mean_scores(kept.question.heads, [head.get(part) for head in heads]) for part in parts}
        predicted = {part: [head["predicted"][part] for head in heads] for part in heads[0]["predicted"]}
        return scores | {"predicted": predicted}

    def of_question(self, position: int) -> "Replicate":
        generations = {number: run.of_question(position) for number, run in self.generations.items()}
        return replace(self, generations=generations, cascade=self.cascade and self.cascade.of_question(position))

    @property
    def by_question(self) -> list["Replicate"]:
        return [self.of_question(position) for position in range(len(self.kept.whole.questions))]

    def question_phrase(self, preposition: str = "on") -> str:
        """Returns the words that name the question in a sentence. A lone question needs none."""
        return f" {preposition} {self.kept.question.name}" if len(self.kept.whole.questions) > 1 else ""

    @property
    def overview(self) -> list[str]:
        """What was read. Earlier releases did not keep it."""
        file = self.stored.overview_file
        return storage.read_json(file)["lines"] if file.is_file() else []

    @property
    def has_committee(self) -> bool:
        """Whether generation 0 is a committee, and not one of the papers' models."""
        return self.settings.committee

    def scored_on(self, part: str) -> FinishedRun:
        """Returns the kept run, unless that is a committee's student, which has no validation rows of its own."""
        return self.generations[0] if self.has_committee and part == "validation" else self.kept

    @property
    def kept(self) -> FinishedRun:
        return self.cascade or self.generations[self.best]

    @property
    def reported(self) -> FinishedRun:
        """The run that stands for the method. In a paper's chain that is a student, even if none was kept."""
        students = [run for generation, run in self.generations.items() if generation]
        if self.best or self.has_committee or not students:
            return self.kept
        return max(students, key=lambda run: run.result.validation.get(run.result.task.headline, 0))

    @property
    def kind(self) -> str:
        """The method's usual name, under which a paper's figure is looked up."""
        if self.has_committee:
            return "Student of a committee" if self.best else self.first_kind
        return method_name(self.settings, has_students=max(self.generations) > 0)

    @property
    def first_kind(self) -> str:
        """The usual name of generation 0 as a method of its own."""
        return "Committee" if self.has_committee else method_name(self.settings, has_students=False)


@dataclass(frozen=True)
class Method:
    name: str
    replicates: list[Replicate]

    @property
    def first(self) -> Replicate:
        """The one with the lowest seed."""
        return self.replicates[0]

    def scores(self, part: str, metric: str, generation: Optional[int] = None) -> list[float]:
        """Returns the metric for each seed that has it, of the reported model or of a generation."""
        chosen = (
            replicate.reported if generation is None else replicate.generations.get(generation)
            for replicate in self.replicates
        )
        return [run.result.scores[part][metric] for run in chosen if run and metric in run.result.scores.get(part, {})]


@dataclass(frozen=True)
class DataSet:
    """Methods that were scored on the very same rows, so that they can be compared."""

    name: str
    methods: list[Method]

    def of_question(self, position: int) -> "DataSet":
        """Returns the same runs restricted to one question, which is named unless it is the only one."""
        methods = [
            Method(method.name, [replicate.of_question(position) for replicate in method.replicates])
            for method in self.methods
        ]
        questions = self.methods[0].first.kept.whole.questions
        return DataSet(f"{self.name}: {questions[position].name}" if len(questions) > 1 else self.name, methods)

    @property
    def task(self) -> Task:
        return self.methods[0].first.kept.result.task

    @property
    def parts(self) -> list[str]:
        return list(self.methods[0].first.kept.result.scores)

    @property
    def claim_part(self) -> Optional[str]:
        """The test part that findings rest on. No model selection has used it."""
        return next((part for part in ("target_test", "test") if part in self.parts), None)

    @property
    def shown_parts(self) -> list[str]:
        """For each domain, its test rows or else its validation rows."""
        shown = []
        for test, validation in (("test", "validation"), ("target_test", "target_validation")):
            if test in self.parts:
                shown.append(test)
            elif validation in self.parts:
                shown.append(validation)
        return shown

    @property
    def featured(self) -> Method:
        """The best on validation rows."""
        return max(self.methods, key=lambda method: float(np.mean(method.scores("validation", self.task.headline))))

    @property
    def linear(self) -> Optional[dict[str, Any]]:
        replicates = (replicate for method in self.methods for replicate in method.replicates)
        return next((replicate.linear for replicate in replicates if replicate.linear), None)


def _replicates_in(run: Run, unfinished: list[str], name: Optional[str] = None) -> Iterator[Replicate]:
    if not run.has_begun:
        raise InputError(f"{run.directory} is not a run, a chain or a study. Name a directory that was given to -s.")
    job = run.job()
    settings = Settings(**{name: value for name, value in job.get("settings", {}).items() if name in DECLARED})
    if run.study_file.is_file():
        for entry in storage.read_json(run.study_file)["runs"]:
            chain = Run(run.directory / entry["directory"])
            if chain.summary_file.is_file() and "error" not in entry:
                yield from _replicates_in(chain, unfinished, entry["name"])
            else:
                unfinished.append(f"{entry['directory']}: {entry.get('error', 'not finished')}")
    elif run.summary_file.is_file():
        summary = run.summary()
        generations = {entry.generation: FinishedRun(run.generation(entry.generation)) for entry in summary.generations}
        generations[summary.best_generation] = FinishedRun(run.for_new_rows(summary.best_generation))
        replicate = Replicate(run, job, settings, generations, summary.best_generation, name)
        if summary.cascade:
            replicate = replace(replicate, cascade=FinishedRun(run.cascade), passed_share=summary.cascade.share)
        yield replicate
    elif run.result_file.is_file():
        generation = int(bool(settings.teacher))
        yield Replicate(run, job, settings, {generation: FinishedRun(run)}, generation, name)
    else:
        unfinished.append(f"{run.directory.name}: not finished")
    if run.lexical.result_file.is_file() and settings.lexical_baseline:
        yield from _replicates_in(run.lexical, unfinished)


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _methods(replicates: Sequence[Replicate]) -> list[Method]:
    """Groups replicates by name. Those that differ in more than the seed get the difference in their name."""
    methods: dict[str, list[Replicate]] = defaultdict(list)
    for replicate in replicates:
        name = replicate.name or replicate.kind
        namesakes = [_choices(other) for other in replicates if (other.name or other.kind) == name]
        differences = [
            f"{key}={_shown(value)}"
            for key, value in _choices(replicate).items()
            if key not in NOT_OF_THE_METHOD and any(other.get(key) != value for other in namesakes)
        ]
        methods[", ".join([name, *differences])].append(replicate)
    return [Method(name, _one_for_each_seed(namesakes)) for name, namesakes in methods.items()]


def _one_for_each_seed(replicates: Sequence[Replicate]) -> list[Replicate]:
    by_seed = {replicate.settings.seed: replicate for replicate in replicates}
    return [by_seed[seed] for seed in sorted(by_seed)]


def _choices(replicate: Replicate) -> dict[str, Any]:
    # An upgraded job overrides how its rows are selected, and the runs of one data set have the same rows.
    overrides = {key: value for key, value in replicate.job["overrides"].items() if "_data_path." not in key}
    return replicate.settings.stored() | {"overrides": overrides, "generations": max(replicate.generations)}


def load(directories: Sequence[Path]) -> tuple[list[DataSet], list[str]]:
    """Returns the data sets, and a line for each run that is left out because it has not finished."""
    unfinished: list[str] = []
    by_rows: dict[str, list[Replicate]] = defaultdict(list)
    for replicate in (
        replicate for directory in directories for replicate in _replicates_in(Run(directory), unfinished)
    ):
        held_out = {
            part: digest for part, digest in replicate.job["data"].items() if part.endswith(("validation", "test"))
        }
        by_rows[json.dumps([data_name(replicate.settings), held_out, vars(replicate.kept.result.task)])].append(
            replicate
        )
    if not by_rows:
        raise InputError(f"No run in {', '.join(map(str, directories))} has finished. Finish one with --recover.")
    names = [data_name(replicates[0].settings) for replicates in by_rows.values()]
    numbered = [
        f"{name} ({names[: i + 1].count(name)})" if names.count(name) > 1 else name for i, name in enumerate(names)
    ]
    return [
        DataSet(name, _methods(replicates)) for name, replicates in zip(numbered, by_rows.values(), strict=True)
    ], unfinished
