"""After training: one model becomes the archive, and is scored on every held-out part as users will run it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Optional, Protocol, runtime_checkable

import msgspec
import numpy as np
import torch
from allennlp.data import DatasetReader

from allennlp_kd.data.coverage import missing_from_evidence
from allennlp_kd.data.designs import SAMPLE_PROBABILITY
from allennlp_kd.data.leaks import bare
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import split_key
from allennlp_kd.model.card import Card, Recipe
from allennlp_kd.model.head_results import card_of, question_results, stored_labels
from allennlp_kd.plugin.archives.calibrate import least_coverage
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.configs.request import params
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.models.baselines.coverage import CoverageLinear
from allennlp_kd.plugin.models.baselines.linear import Linear
from allennlp_kd.plugin.models.blend import Blend
from allennlp_kd.plugin.models.calibrated import CalibratedModel
from allennlp_kd.plugin.results.extra_evaluations import further_scores
from allennlp_kd.readers.pair_reader import ARCHIVED_READING
from allennlp_kd.settings import Settings
from allennlp_kd.statistics.scores import spelt_alike
from allennlp_kd.statistics.units import unit_numbers
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run


@runtime_checkable
class InGraph(Protocol):
    """A part of a model that may run from an int8 graph, whose weights are not among torch's parameters."""

    def unloaded_parameters(self) -> int: ...


def archived_config(
    config: Mapping[str, Any],
    student: dict[str, Any],
    indexers: dict[str, Any],
    layout_fields: Sequence[str] = ARCHIVED_READING,
) -> dict[str, Any]:
    """Returns a config that builds `student` alone. It names no file, teacher or method, so the archive needs none."""
    reader = config["dataset_reader"] | {"token_indexers": indexers}
    reading = {key: value for key, value in reader.pop("reading", {}).items() if key in layout_fields}
    if reading:
        reader["reading"] = reading
    for key in reader.keys() & {"bodies", "wiki", "encoding"}:
        reader[key] = None
    model = {
        "type": "distillation",
        "student": student,
        "task": config["model"]["task"],
        "scored_labels": config["model"].get("scored_labels"),
    }
    return {"dataset_reader": reader, "model": model, "data_loader": {"batch_size": 64}}


def card_for(settings: Settings, data: Data) -> Card:
    """Returns the card of a model that has yet to be calibrated and scored."""
    train = data.dataset("train")
    cards = [card_of(head, train, data.task) for head in train.codebook.heads]
    counts = [count for card in cards for count in card.training_rows.values()]
    learns_unlabelled = settings.unlabelled and (settings.teachers or settings.is_group)
    targets = spelt_alike([row.target for row in data.examples])
    pairs = {(target, bare(row.first)) for target, row in zip(targets, data.examples, strict=True) if target}
    texts = Counter(target for target, _ in pairs)
    return Card(
        list(data.task.labels),
        cards,
        targets=sorted(texts),
        lone_targets=sorted(target for target, count in texts.items() if count == 1),
        training_rows=dict(zip(data.task.labels, counts, strict=True)),
        labelled_rows=len(train),
        settings=msgspec.convert(vars(settings), Recipe),
        saw_held_out_text=bool(learns_unlabelled and settings.unlabelled_held_out),
    )


def student_alone(
    config: Mapping[str, Any], settings: Settings, data: Data, model: CalibratedModel, name: str
) -> Classifier:
    """Takes the student `name` out of a trained `model`, with a reader and a card of its own."""
    indexers = config["dataset_reader"]["token_indexers"]
    if settings.is_group:
        archived = archived_config(config, config["model"]["students"][name], {"tokens": indexers[name]})
    else:
        archived = archived_config(config, config["model"]["student"], indexers)
    reader = DatasetReader.from_params(params(archived["dataset_reader"]))
    model.card = card_for(settings, data)
    model.card.view = reader.views[0]
    train = data.dataset("train")
    for head, card in zip(train.codebook.heads, model.card.heads, strict=True):
        card.record_training_rows(train.of_head(head).rows)
    return Classifier(model, reader).with_student(model.named_students()[name], config=archived)


def blend_with(
    encoder: Classifier, linear: Linear | CoverageLinear, weight: float, temperatures: Sequence[float]
) -> Classifier:
    """Returns a blend in which `linear` has that `weight`, at the two parts' `temperatures`. It is uncalibrated."""
    blend = Blend(encoder.model.vocab, encoder.model.student, linear, weight, sizes=encoder.card.sizes)
    blend.temperatures.copy_(torch.tensor(temperatures))
    model = encoder.config["model"]
    student = {
        "type": "blend",
        "encoder": model["student"],
        "linear": {"type": "tfidf_linear" if isinstance(linear, Linear) else "coverage_linear"},
        "linear_weight": weight,
        "sizes": blend.sizes,
    }
    return encoder.with_student(blend, config=encoder.config | {"model": model | {"student": student}})


def score_other_parts(classifier: Classifier, parts: Mapping[str, Sequence[Row]]) -> dict[str, np.ndarray]:
    """Scores the held-out parts that the card lacks, puts their scores on it, and returns their logits."""
    logits = {}
    for name, rows in parts.items():
        if name != "train" and name not in classifier.card.scores:
            logits[name] = classifier.logits(rows)
            classifier.record_scores(name, rows, logits[name])
    return logits


def _prediction_lines(classifier: Classifier, rows: Sequence[Row], logits: np.ndarray) -> list[dict[str, Any]]:
    """Returns a line for each row, with its texts as they were read, its label for each head and its raw logits."""
    first, second = classifier.reader.layout.names
    units = unit_numbers([split_key(row) for row in rows], len(rows)).tolist()
    answers = stored_labels(classifier.dataset(rows))
    return [
        {
            "id": row.where if row.id is None else row.id,
            first: row.first,
            second: row.target or classifier.reader.shorten(row) or row.second,
            "label": row.label,
            **of_heads,
            "logits": dict(zip(classifier.labels, row_logits, strict=True)),
            "unit": unit,
        }
        | ({SAMPLE_PROBABILITY: row.sampling_probability} if row.sampling_probability else {})
        | ({"missing_from_evidence": missing_from_evidence(row)} if first == "claim" else {})
        for row, of_heads, row_logits, unit in zip(rows, answers, logits.tolist(), units, strict=True)
    ]


def write_predictions(
    path: Path,
    classifier: Classifier,
    rows: Sequence[Row],
    logits: np.ndarray,
    copies: Optional[Mapping[int, Row]] = None,
) -> None:
    """Writes the rows' `logits`. Any `copies` of training rows are predicted now, and put back at their positions."""
    lines = _prediction_lines(classifier, rows, logits)
    if copies:
        unscored = list(copies.values())
        unscored_lines = _prediction_lines(classifier, unscored, classifier.logits(unscored))
        for position, line in zip(copies, unscored_lines, strict=True):
            lines.insert(position, line | {"unit": None, "scored": False})
    storage.write_lines(path, lines)


def write_run(
    run: Run,
    classifier: Classifier,
    settings: Settings,
    data: Data,
    logits: Mapping[str, np.ndarray],
    metrics: Mapping[str, Any],
    rows_per_second: float,
    whole_targets: bool = False,
) -> runs.Result:
    """Scores a calibrated model on the parts that its card lacks, and writes its archive, predictions and metrics.

    `logits` are those of the parts that it has been scored on, and `metrics` are training's. Returns the result, to
    which the caller may add before it is stored. With `whole_targets`, validation held out whole targets.
    """
    logits = {**logits, **score_other_parts(classifier, data.parts)}
    parts = {part: data.dataset(part) for part in data.parts}
    further = further_scores(settings, data, classifier, logits)
    for part, part_logits in logits.items():
        write_predictions(run.predictions_file(part), classifier, parts[part], part_logits, data.parts.copies.get(part))
    classifier.save(run.archive, data.parts["validation"] or data.examples)

    card = classifier.card
    teacher = storage.read_json(run.teacher_file) if settings.teachers and data.has_labels else {}
    scores = {part: dict(part_scores) for part, part_scores in card.scores.items()}
    for part, error in teacher.get("ece", {}).items():
        scores[part]["teacher_ece"] = error
    stored = dict(metrics)
    for part, part_scores in scores.items():
        stored |= {f"{part}_{key}": value for key, value in part_scores.items()}
    if teacher:
        stored["teacher_temperature"] = teacher["temperature"]
    storage.write_json(run.metrics_file, stored | {"temperature": card.mean_temperature})

    # Each weight of an int8 graph takes a byte.
    in_graphs = sum(part.unloaded_parameters() for part in classifier.model.modules() if isinstance(part, InGraph))
    weights = [*classifier.model.parameters(), *classifier.model.buffers()]
    return runs.Result(
        format=runs.FORMAT,
        task=data.task,
        teacher_temperature=teacher.get("temperature"),
        temperature=card.mean_temperature,
        seconds=0,
        saw_held_out_text=card.saw_held_out_text,
        validation=scores["validation"],
        test=scores.get("test"),
        target_validation=scores.get("target_validation"),
        target_test=scores.get("target_test"),
        parameters=in_graphs + sum(parameter.numel() for parameter in classifier.model.parameters()),
        megabytes=(in_graphs + sum(tensor.numel() * tensor.element_size() for tensor in weights)) / 1e6,
        rows_per_second=rows_per_second,
        training_rows=card.training_rows,
        abstention=least_coverage(card),
        encoder_scores=card.encoder_scores,
        further=further,
        questions=question_results(card, parts, logits, data.reader.labels, whole_targets),
    )
