"""After a paper's run has trained: the student that it kept is calibrated, perhaps blended, and written out."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from allennlp.models import Model

from allennlp_kd.model.scorer import gold_of
from allennlp_kd.plugin.archives.calibrate import calibrate
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.configs.request import Request, params
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.models.baselines.linear import Linear
from allennlp_kd.plugin.models.calibrated import CalibratedModel
from allennlp_kd.plugin.results.extra_evaluations import further_scores
from allennlp_kd.plugin.results.publishing import blend_with, score_other_parts, student_alone, write_run
from allennlp_kd.plugin.training.validation import metric_name
from allennlp_kd.settings import Settings
from allennlp_kd.statistics.calibration import fit_temperature, log_loss
from allennlp_kd.statistics.scores import LOWER_IS_BETTER
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run

RULES = {"source": "validation", "target": "target_validation"}
"""The rows by which each rule chooses."""


def _calibrated(classifier: Classifier, settings: Settings, data: Data) -> tuple[np.ndarray, float]:
    """Fits the temperature again, in float32. Returns the validation rows' logits, and the rows scored in a second."""
    rows = data.parts["validation"]
    started = time.perf_counter()
    logits = calibrate(classifier, rows, settings.wanted_accuracy)
    classifier.card.scores = {}
    classifier.record_scores("validation", rows, logits)
    return logits, len(rows) / (time.perf_counter() - started)


def _scored_student(
    request: Request, data: Data, model: CalibratedModel, name: str
) -> tuple[Classifier, dict[str, np.ndarray], float]:
    """Returns one student, calibrated, with its logits for every held-out part and the rows that it scores a second."""
    classifier = student_alone(request.config, request.settings, data, model, name)
    logits, speed = _calibrated(classifier, request.settings, data)
    return classifier, {"validation": logits, **score_other_parts(classifier, data.parts)}, speed


def _student_result(
    classifier: Classifier, logits: Mapping[str, np.ndarray], settings: Settings, data: Data
) -> runs.StudentResult:
    further = further_scores(replace(settings, swap_names=False), data, classifier, logits)
    predicted = {part: part_logits.argmax(axis=1).tolist() for part, part_logits in logits.items()}
    # A card has no loss, by which a rule may choose.
    scores = {
        part: part_scores | {"loss": log_loss(logits[part], gold_of(data.parts[part], data.task.labels))}
        for part, part_scores in classifier.card.scores.items()
    }
    return runs.StudentResult(scores, further, predicted)


def _kept_by(students: Mapping[str, runs.StudentResult], kept: str, settings: Settings, data: Data) -> dict[str, str]:
    """Names the student that each rule keeps. The run's own rule has chosen in training."""
    metric = metric_name(settings.checkpoint_metric, data.task)
    best = min if metric in LOWER_IS_BETTER else max
    kept_by = {}
    for rule, part in RULES.items():
        if part in data.parts:
            scores = {name: student.scores[part][metric] for name, student in students.items()}
            kept_by[rule] = best(scores, key=scores.__getitem__)
    return kept_by | {settings.select_on: kept}


def _write_students(
    run: Run, request: Request, data: Data, model: CalibratedModel, of_kept: runs.StudentResult
) -> None:
    """Scores the students that were not kept too, one at a time, and writes down the results of all."""
    students = {}
    for position, name in enumerate(model.named_students()):
        if position == model.kept:
            students[name] = of_kept
        else:
            classifier, logits, _ = _scored_student(request, data, model, name)
            students[name] = _student_result(classifier, logits, request.settings, data)
    kept_by = _kept_by(students, list(students)[model.kept], request.settings, data)
    storage.write_json(run.students_file, runs.Students(runs.FORMAT, students, kept_by))


def _blended(encoder: Classifier, weight: float, data: Data) -> Classifier:
    """Returns a blend of the calibrated `encoder` and the n-gram model, which is yet to be calibrated as one."""
    ngrams = Linear(encoder.model.vocab)
    ngrams.fit(data.parts["train"])
    # An export would have to do this, and would then differ from the blend that was calibrated and scored.
    ngrams.drop_rare_ngrams()
    rows = data.parts["validation"]
    temperature = fit_temperature(ngrams.logits(rows), gold_of(rows, data.task.labels))
    return blend_with(encoder, ngrams, weight, [encoder.temperature, temperature])


def _student_scores(best: Mapping[str, float], name: str) -> runs.Scores:
    """A digit after the name belongs to another student: `lexical_2` is not `lexical`."""
    prefix = f"validation_student_{name}_"
    return {
        key.removeprefix(prefix): value
        for key, value in best.items()
        if key.startswith(prefix) and not key[len(prefix)].isdigit()
    }


def publish(run: Run, request: Request, data: Data, model: CalibratedModel, metrics: Mapping[str, Any]) -> runs.Result:
    """Writes the archive, predictions and metrics of the student that training kept, and returns the result."""
    settings = request.settings
    names = list(model.named_students())
    classifier, logits, speed = _scored_student(request, data, model, names[model.kept])
    if len(names) > 1:
        _write_students(run, request, data, model, _student_result(classifier, logits, settings, data))
    if settings.blend:
        classifier = _blended(classifier, 0.5 if settings.blend is True else settings.blend, data)
        classifier.card.encoder_scores = classifier.card.scores
        validation_logits, speed = _calibrated(classifier, settings, data)
        logits = {"validation": validation_logits}

    # AllenNLP's validation_* are the last checkpoint's. Here they are the archive's, as are the other parts'.
    best = {key.removeprefix("best_"): value for key, value in metrics.items() if key.startswith("best_validation_")}
    metrics = {key: value for key, value in metrics.items() if not key.startswith("validation_")} | best
    if not settings.is_group:
        return write_run(run, classifier, settings, data, logits, metrics, speed)

    metrics |= {"kept_student": names[model.kept], "kept_view": classifier.card.view, "select_on": settings.select_on}
    result = write_run(run, classifier, settings, data, logits, metrics, speed)
    result.kept_student = names[model.kept]
    result.kept_view = classifier.card.view
    result.select_on = settings.select_on
    result.students = {name: _student_scores(best, name) for name in names}
    return result


def student_archives(run: Run, request: Request, data: Data) -> list[Path]:
    """Returns every student of a finished group as a calibrated archive, written the first time it is asked for."""
    config = request.config
    kept = run.result().kept_student
    paths = {name: run.student_archive(name) for name in config["model"]["students"] if name != kept}
    missing = [name for name, path in paths.items() if not path.is_file()]
    if missing:
        model = Model.load(params(config), run.directory)
        for name in missing:
            classifier, _, _ = _scored_student(request, data, model, name)
            classifier.save(paths[name], data.parts["validation"])
    return [run.archive, *paths.values()]


def keep_students(run: Run, request: Request, data: Data) -> None:
    """Gives every student of a finished group an archive under its own name, the kept one too."""
    archive, *_ = student_archives(run, request, data)
    storage.link(archive, run.student_archive(str(run.result().kept_student)))
