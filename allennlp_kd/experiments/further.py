"""Scores beyond a run's own parts: on other domains, on seen and unseen targets, and with names swapped."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from allennlp_kd.data.evidence import sentences_of
from allennlp_kd.data.labels import FEVER, FNC, LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import sample
from allennlp_kd.delex.swapping import swap_names
from allennlp_kd.delex.tagging import Tagger
from allennlp_kd.errors import InputError
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.metrics.calibration import probabilities_at
from allennlp_kd.metrics.scores import Task
from allennlp_kd.readers.pair_reader import read_rows
from allennlp_kd.readers.selection import Parts
from allennlp_kd.runs import Scores
from allennlp_kd.runtime.scorer import gold_of


def other_rows(plan: Plan, path: str) -> tuple[list[Row], LabelSet]:
    """A file of `other_tests`, and the labels that it is scored in. FNC's four stand for FEVER's three if need be."""
    settings, labels = plan.settings, plan.table_reader.labels
    given = read_rows(plan.table_reader.layout, path, "test")
    try:
        rows = Parts().resolved(given, labels, path)
    except InputError:
        if set(labels.names) != set(FNC):
            raise
        rows = Parts().resolved(given, labels := LabelSet(FEVER), path)
    if len({row.label for row in rows}) < 2:
        raise InputError(f"{path} has rows of only one label, on which no score means anything. Name another file.")
    return sample(rows, settings.max_test_instances, settings.data_seed), labels


def check(plan: Plan) -> None:
    """Raises now what would otherwise stop a run once it has trained."""
    settings = plan.settings
    for path in (settings.other_tests or {}).values():
        other_rows(plan, path)
    if settings.swap_names:
        if settings.committee and "test" not in plan.parts:
            raise InputError("With a committee, swap_names needs rows that it did not train on. Give --test FILE.")
        Tagger(["oa_ner"], settings.tagger).check()


def _summary(task: Task, logits: np.ndarray, rows: Sequence[Row], temperature: float) -> Scores:
    scores = task.scores(logits, gold_of(rows, task.labels), [None] * len(rows), temperature)
    return {name: scores[name] for name in (task.headline, "accuracy", "majority_accuracy", "ece")} | {
        "rows": len(rows)
    }


def _on_other_domain(plan: Plan, classifier: Classifier, path: str) -> Scores:
    """The model chooses among the labels that the file has."""
    rows, labels = other_rows(plan, path)
    present = [name for name in labels.names if any(row.label == name for row in rows)]
    meanings = [[labels.resolve(Row("", label=own)) == name for name in present] for own in classifier.labels]
    probabilities = probabilities_at(classifier.logits(rows), classifier.temperature) @ np.array(meanings)
    task = Task(plan.task.kind, present, [name for name in plan.task.scored_labels or () if name in present])
    return _summary(task, np.log(probabilities.clip(min=1e-300)), rows, 1.0)


def with_new_names(rows: Sequence[Row], tagger: Tagger) -> list[Row]:
    texts = [[row.first, *sentences_of(row)] for row in rows]
    untagged = list({text for row, own in zip(rows, texts, strict=True) if row.entities is None for text in own})
    tagged, swapped = dict(zip(untagged, tagger.tag(untagged), strict=True)), []
    for row, own in zip(rows, texts, strict=True):
        mentions = [tagged[text] if row.entities is None else tagger.locate(text, row.entities) for text in own]
        claim, *sentences = swap_names(own, mentions)
        changes = {"first": claim, "second": " ".join(sentences), "sentences": tuple(sentences), "entities": None}
        swapped.append(row if [claim, *sentences] == own else replace(row, **changes))  # type: ignore[arg-type]
    return swapped


def _by_target(plan: Plan, rows: Sequence[Row]) -> Iterator[tuple[str, np.ndarray]]:
    known = {str(row.target).casefold() for row in plan.parts["train"]}
    seen = np.array([str(row.target).casefold() in known for row in rows])
    if plan.uses_target and known and not seen.all():
        yield from ((name, own) for name, own in (("seen", seen), ("unseen", ~seen)) if own.any())


def further_scores(plan: Plan, classifier: Classifier, logits: Mapping[str, np.ndarray]) -> dict[str, Scores]:
    """`logits` are the model's on the held-out parts."""
    settings, task, temperature = plan.settings, plan.task, classifier.temperature
    found = {name: _on_other_domain(plan, classifier, path) for name, path in (settings.other_tests or {}).items()}
    for part, own in logits.items():
        for name, chosen in _by_target(plan, plan.parts[part]):
            rows = list(itertools.compress(plan.parts[part], chosen))
            found[f"{part.replace('_', ' ')} rows, {name} targets"] = _summary(task, own[chosen], rows, temperature)
    if settings.swap_names:
        part = "test" if "test" in logits else "validation"
        rows = with_new_names(plan.parts[part], Tagger(["oa_ner"], settings.tagger))
        swapped = classifier.logits(rows)
        flips = float(np.mean(swapped.argmax(axis=1) != logits[part].argmax(axis=1)))
        found[f"{part} rows, names swapped"] = _summary(task, swapped, rows, temperature) | {"flips": flips}
    return found
