"""After training: one student becomes the archive, and is scored on every held-out part as users will run it."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from allennlp.data import DatasetReader

from allennlp_kd import __version__, runs
from allennlp_kd.data.rows import Row
from allennlp_kd.experiments.plan import Plan, params
from allennlp_kd.inference import archive
from allennlp_kd.inference.classifier import Classifier, gold_of
from allennlp_kd.metrics.calibration import fit_temperature
from allennlp_kd.models.calibrated import CalibratedModel
from allennlp_kd.models.distillation import Distillation

STUDENTS = "students"
"""The folder of a group's run that holds the students that were not kept, for use as teachers."""


def _student_config(plan: Plan, name: str) -> dict[str, Any]:
    """Builds one student alone. It names no file, teacher or training method, so the archive needs none."""
    model, reader = plan.config["model"], dict(plan.config["dataset_reader"])
    if plan.is_group:
        reader["token_indexers"] = {"tokens": reader["token_indexers"][name]}
    for key in reader.keys() & {"bodies", "wiki", "encoding"}:
        reader[key] = None
    return {
        "dataset_reader": reader,
        "model": {
            "type": "distillation",
            "student": model["students"][name] if plan.is_group else model["student"],
            "task": model["task"],
            "scored_labels": model.get("scored_labels"),
        },
        "data_loader": {"batch_size": 64},
    }


def _alone(model: CalibratedModel, name: str, config: dict[str, Any]) -> Classifier:
    task = model.task
    alone = Distillation(
        model.vocab, model.named_students()[name], task=task.kind, scored_labels=task.scored_labels
    )
    return Classifier(
        alone.to(model.temperature.device), DatasetReader.from_params(params(config["dataset_reader"]))
    )


def _calibrate(classifier: Classifier, rows: Sequence[Row]) -> np.ndarray:
    """Fits the temperature again in float32, which validation during training may not have used."""
    logits = classifier.logits(rows)
    classifier.model.temperature.fill_(fit_temperature(logits, gold_of(rows, classifier.labels)))
    return logits


def _write_predictions(path: Path, classifier: Classifier, rows: Sequence[Row], logits: np.ndarray) -> None:
    first, second = classifier.reader.layout.names
    runs.write_lines(
        path,
        (
            {
                "id": row.where if row.id is None else row.id,
                first: row.first,
                second: row.group or classifier.reader.shorten(row) or row.second,
                "label": row.label,
                "logits": dict(zip(classifier.labels, own, strict=True)),
            }
            for row, own in zip(rows, logits.tolist(), strict=True)
        ),
    )


def _card(plan: Plan, classifier: Classifier) -> dict[str, Any]:
    train = plan.parts["train"]
    counts = Counter(row.label for row in train)
    shown = (
        "encoder",
        "method",
        "max_length",
        "clean",
        "evidence",
        "evidence_sentences",
        "balance",
        "select_on",
    )
    return {
        "version": __version__,
        "labels": classifier.labels,
        "view": classifier.reader.views[0],
        "targets": sorted({row.group for row in train if row.group}),
        "training_rows": {label: counts[label] for label in classifier.labels},
        "settings": {name: plan.settings[name] for name in shown},
        "saw_held_out_text": bool(
            "unlabelled" in plan.config["data_loader"] and plan.settings["unlabelled_held_out"]
        ),
    }


def _score_held_out(plan: Plan, directory: Path, classifier: Classifier) -> dict[str, Any]:
    started = time.perf_counter()
    logits = {"validation": _calibrate(classifier, plan.parts["validation"])}
    logits |= {
        name: classifier.logits(rows)
        for name, rows in plan.parts.items()
        if name not in ("train", "validation")
    }
    result: dict[str, Any] = {
        "test": None,
        "rows_per_second": sum(map(len, logits.values())) / (time.perf_counter() - started),
    }
    for name, own in logits.items():
        rows = plan.parts[name]
        _write_predictions(runs.predictions_path(directory, name), classifier, rows, own)
        result[name] = classifier.scores(rows, own)
    return result


def publish(plan: Plan, directory: Path, model: CalibratedModel, metrics: dict[str, Any]) -> dict[str, Any]:
    """Writes the archive, the predictions and metrics.json, and returns the run's result."""
    model.zero_grad(set_to_none=True)
    names = list(model.named_students())
    kept = names[model.kept]
    config = _student_config(plan, kept)
    classifier = _alone(model, kept, config)
    result = _score_held_out(plan, directory, classifier)
    held_out = [part for part in plan.parts if part != "train"]
    card = _card(plan, classifier) | {"scores": {part: dict(result[part]) for part in held_out}}
    archive.write(directory / runs.ARCHIVE, classifier.model, classifier.reader, config, card)

    teacher = runs.read_json(directory / runs.TEACHER) if plan.teachers else {}
    for part, error in teacher.get("ece", {}).items():
        result[part]["teacher_ece"] = error
    choice = {"teacher_temperature": teacher.get("temperature"), "temperature": classifier.temperature}
    best = {
        key.removeprefix("best_"): value
        for key, value in metrics.items()
        if key.startswith("best_validation_")
    }
    if plan.is_group:
        choice |= {"kept_student": kept, "kept_view": card["view"], "select_on": plan.settings["select_on"]}
        result["students"] = {name: _student_scores(best, name) for name in names}
    # AllenNLP's validation_* are the last checkpoint's. Here they are the archive's, as are the other parts'.
    metrics = {key: value for key, value in metrics.items() if not key.startswith("validation_")} | best
    metrics |= {f"{part}_{key}": value for part in held_out for key, value in result[part].items()}
    runs.write_json(
        directory / "metrics.json",
        metrics | {key: value for key, value in choice.items() if value is not None},
    )
    return {
        "format": runs.FORMAT,
        "task": asdict(plan.task),
        "parameters": sum(parameter.numel() for parameter in classifier.model.parameters()),
        "training_rows": card["training_rows"],
        "saw_held_out_text": card["saw_held_out_text"],
        **choice,
        **result,
    }


def _student_scores(best: dict[str, float], name: str) -> dict[str, float]:
    """A digit after the name belongs to another student: `lexical_2` is not `lexical`."""
    prefix = f"validation_student_{name}_"
    return {
        key.removeprefix(prefix): value
        for key, value in best.items()
        if key.startswith(prefix) and not key[len(prefix)].isdigit()
    }


def student_archives(plan: Plan, directory: Path) -> list[Path]:
    """Every student of a finished group as a calibrated archive, written the first time it is asked for."""
    kept = runs.read_json(directory / runs.RESULT)["kept_student"]
    paths = {
        name: directory / STUDENTS / f"{name}.tar.gz"
        for name in plan.config["model"]["students"]
        if name != kept
    }
    if missing := [name for name, path in paths.items() if not path.is_file()]:
        model = CalibratedModel.load(params(plan.config), directory)
        for name in missing:
            config = _student_config(plan, name)
            classifier = _alone(model, name, config)
            _calibrate(classifier, plan.parts["validation"])
            archive.write(paths[name], classifier.model, classifier.reader, config, _card(plan, classifier))
    return [directory / runs.ARCHIVE, *paths.values()]
