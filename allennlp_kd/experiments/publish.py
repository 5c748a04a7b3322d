"""After training: one student becomes the archive, and is scored on every held-out part as users will run it."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional

import msgspec
import numpy as np
from allennlp.data import DatasetReader
from allennlp.models import Model

from allennlp_kd import runs, storage
from allennlp_kd.analysis.coders import agreement
from allennlp_kd.data.labels import spellings_in
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import vote_counts
from allennlp_kd.experiments import linear
from allennlp_kd.experiments.further import further_scores
from allennlp_kd.experiments.plan import Plan, params
from allennlp_kd.experiments.taught import calibrate_by_committee
from allennlp_kd.inference.calibrate import calibrate
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.metrics.scores import spelt_alike
from allennlp_kd.models.calibrated import CalibratedModel
from allennlp_kd.runtime.card import SHORT_KEY, Card, Recipe, row_key

STUDENTS = "students"
"""The folder of a group's run that holds the students that were not kept, for use as teachers."""


def archived_config(
    plan: Plan, student: dict[str, Any], indexers: dict[str, Any], carries: bool = False
) -> dict[str, Any]:
    """Builds one student alone. It names no file, teacher or training method, so the archive needs none."""
    model, reader = plan.config["model"], plan.config["dataset_reader"] | {"token_indexers": indexers}
    # These describe the training files, and would mislead the reading of any other.
    kept = ("label_names", "coders", *["carried"] * carries)
    reading = {key: value for key, value in reader.pop("reading", {}).items() if key in kept}
    reader |= {"reading": reading} if reading else {}
    reader |= dict.fromkeys(reader.keys() & {"bodies", "wiki", "encoding"})
    model = {
        "type": "distillation",
        "student": student,
        "task": model["task"],
        "scored_labels": model.get("scored_labels"),
    }
    return {"dataset_reader": reader, "model": model, "data_loader": {"batch_size": 64}}


def card_for(plan: Plan, view: str = "lexical") -> Card:
    train, settings, labels = plan.parts["train"], plan.settings, list(plan.task.labels)
    counts = Counter(row.label for row in train)
    return Card(
        labels,
        view=view,
        targets=sorted(set(spelt_alike([row.target for row in plan.examples])) - {""}),
        training_rows={label: counts[label] for label in labels},
        settings=msgspec.convert(vars(settings), Recipe),
        saw_held_out_text=bool(
            settings.unlabelled
            and settings.unlabelled_held_out
            and (plan.teachers or plan.is_group or settings.reads_voices)
        ),
        spellings=spellings_in(train) if settings.committee else {},
        training_keys=[] if plan.is_committee else sorted({row_key(row)[:SHORT_KEY] for row in train}),
    )


def _alone(plan: Plan, model: CalibratedModel, name: str) -> Classifier:
    student = plan.config["model"]["students"][name] if plan.is_group else plan.config["model"]["student"]
    indexers = plan.config["dataset_reader"]["token_indexers"]
    config = archived_config(plan, student, {"tokens": indexers[name]} if plan.is_group else indexers)
    reader = DatasetReader.from_params(params(config["dataset_reader"]))
    model.card = card_for(plan, reader.views[0])
    return Classifier(model, reader).with_student(model.named_students()[name], config=config)


def _calibrated(
    plan: Plan, classifier: Classifier, temperature: Optional[float] = None
) -> tuple[dict[str, np.ndarray], float]:
    """The validation rows' logits, and the rows scored in a second.

    Unless one is given, the temperature is fitted again, in float32, which training's validation may not have used.
    """
    started = time.perf_counter()
    logits = calibrate(classifier, plan.parts["validation"], plan.settings.wanted_accuracy, temperature)
    classifier.card.scores = {"validation": classifier.scores(plan.parts["validation"], logits)}
    return {"validation": logits}, len(logits) / (time.perf_counter() - started)


def _score_other_parts(plan: Plan, classifier: Classifier) -> dict[str, np.ndarray]:
    """Each part's logits. Puts their scores on the card."""
    logits = {
        name: classifier.logits(rows)
        for name, rows in plan.parts.items()
        if name not in ("train", *classifier.card.scores)
    }
    classifier.card.scores |= {name: classifier.scores(plan.parts[name], own) for name, own in logits.items()}
    return logits


def _write_predictions(path: Path, classifier: Classifier, rows: Sequence[Row], logits: np.ndarray) -> None:
    first, second = classifier.reader.layout.names
    storage.write_lines(
        path,
        (
            {
                "id": row.where if row.id is None else row.id,
                first: row.first,
                second: row.target or classifier.reader.shorten(row) or row.second,
                "label": row.label,
                "logits": dict(zip(classifier.labels, own, strict=True)),
            }
            for row, own in zip(rows, logits.tolist(), strict=True)
        ),
    )


def _student_scores(best: dict[str, float], name: str) -> dict[str, float]:
    """A digit after the name belongs to another student: `lexical_2` is not `lexical`."""
    prefix = f"validation_student_{name}_"
    return {
        key.removeprefix(prefix): value
        for key, value in best.items()
        if key.startswith(prefix) and not key[len(prefix)].isdigit()
    }


def publish(plan: Plan, directory: Path, model: CalibratedModel, metrics: dict[str, Any]) -> runs.Result:
    """Calibrates the student that training kept, and writes it out."""
    names = list(model.named_students())
    classifier = _alone(plan, model, names[model.kept])
    if plan.settings.committee:
        # Training validated on rows that it also learnt from.
        metrics = {key: value for key, value in metrics.items() if "validation_" not in key}
        unseen, estimates = calibrate_by_committee(plan, classifier)
        _write_predictions(runs.predictions_path(directory, runs.UNSEEN), classifier, plan.pool.reserved, unseen)
        return write_run(plan, directory, classifier, {}, metrics, **estimates)
    logits, speed = _calibrated(plan, classifier)
    if plan.settings.blend or plan.settings.reads_voices:
        _score_other_parts(plan, classifier)
        # The voices are centred on another domain. Refitted on this one, the temperature would be too high for that.
        kept = classifier.temperature if plan.settings.reads_voices else None
        classifier = linear.with_voices(plan, classifier) if kept else linear.blended(plan, classifier)
        classifier.card.encoder_scores = classifier.card.scores
        logits, speed = _calibrated(plan, classifier, kept)
    # AllenNLP's validation_* are the last checkpoint's. Here they are the archive's, as are the other parts'.
    best = {key.removeprefix("best_"): value for key, value in metrics.items() if key.startswith("best_validation_")}
    metrics = {key: value for key, value in metrics.items() if not key.startswith("validation_")} | best
    facts: dict[str, Any] = {"rows_per_second": speed}
    if plan.is_group:
        choice = {
            "kept_student": names[model.kept],
            "kept_view": classifier.card.view,
            "select_on": plan.settings.select_on,
        }
        facts |= choice | {"students": {name: _student_scores(best, name) for name in names}}
        metrics |= choice
    return write_run(plan, directory, classifier, logits, metrics, **facts)


def write_run(
    plan: Plan,
    directory: Path,
    classifier: Classifier,
    logits: dict[str, np.ndarray],
    metrics: dict[str, Any],
    **facts: Any,
) -> runs.Result:
    """Scores a calibrated model on the parts that `logits` lacks, and writes its archive, predictions and metrics.

    Returns the run's result, with `facts` in it.
    """
    logits = logits | _score_other_parts(plan, classifier)
    facts["further"] = further_scores(plan, classifier, logits)
    if plan.is_committee and plan.has_labels:
        counts = np.array([vote_counts(row, plan.table_reader.labels) for row in plan.parts["train"]])
        facts["coders"] = agreement(counts, logits["validation"].argmax(axis=1))
    for part, own in logits.items():
        _write_predictions(runs.predictions_path(directory, part), classifier, plan.parts[part], own)
    classifier.save(directory / runs.ARCHIVE, plan.parts["validation"] or plan.examples)
    teacher = storage.read_json(directory / runs.TEACHER) if plan.teachers and plan.has_labels else {}
    scores = {part: dict(own) for part, own in classifier.card.scores.items()}
    for part, error in teacher.get("ece", {}).items():
        scores[part]["teacher_ece"] = error
    choice = {"teacher_temperature": teacher.get("temperature"), "temperature": classifier.temperature}
    metrics = metrics | {f"{part}_{key}": value for part, own in scores.items() for key, value in own.items()}
    storage.write_json(directory / "metrics.json", metrics | {key: value for key, value in choice.items() if value})
    stored = msgspec.to_builtins(classifier.card) | {"format": runs.FORMAT, "task": vars(plan.task), "test": None}
    stored |= {"parameters": sum(own.numel() for own in classifier.model.parameters()), "seconds": 0}
    return msgspec.convert(stored | choice | scores | msgspec.to_builtins(facts), runs.Result)


def student_archives(plan: Plan, directory: Path) -> list[Path]:
    """Every student of a finished group as a calibrated archive, written the first time it is asked for."""
    kept = runs.result_of(directory).kept_student
    paths = {name: directory / STUDENTS / f"{name}.tar.gz" for name in plan.config["model"]["students"] if name != kept}
    if missing := [name for name, path in paths.items() if not path.is_file()]:
        model = Model.load(params(plan.config), directory)
        for name in missing:
            classifier = _alone(plan, model, name)
            calibrate(classifier, plan.parts["validation"])
            classifier.save(paths[name], plan.parts["validation"])
    return [directory / runs.ARCHIVE, *paths.values()]
