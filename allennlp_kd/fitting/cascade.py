"""Joins a finished student and its committee into a cascade, which is calibrated and scored as a model of its own."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from allennlp_kd.committee.cascade import StoredCascade
from allennlp_kd.fitting import estimates, small_student
from allennlp_kd.fitting.components.pool import Pool
from allennlp_kd.model.cascade import joined_logits
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.results import publishing
from allennlp_kd.plugin.running.training import finish_run
from allennlp_kd.settings import Settings
from allennlp_kd.store import runs
from allennlp_kd.store.runs import Run


def seconds_per_row(student: runs.Result, committee: runs.Result, share: float) -> float:
    """Returns how long a row takes if the student passes on that share of them."""
    return 1 / student.rows_per_second + share / committee.rows_per_second


def _joined(student: Classifier, committee: Classifier, threshold: float) -> Classifier:
    """Returns the cascade, uncalibrated, with the student's reader."""
    parts = {"student": student.config["model"], "committee": committee.config["model"]}
    model = student.config["model"] | {"student": {"type": "cascade", "threshold": threshold, **parts}}
    stored = StoredCascade(student.model.vocab, student.model, committee.model, threshold)
    cascade = student.with_student(stored, student.config | {"model": model})
    cascade.card.is_cascade = True
    return cascade


def _fit(run: Run, student_run: Run, share: float, settings: Settings, data: Data, pool: Pool) -> runs.Result:
    """Both models have stored their logits for the reserved rows and the test rows, so neither reads those again."""
    committee_run = run.parent.committee
    student, committee = (Classifier.load(each.directory, settings.device) for each in (student_run, committee_run))
    threshold = student.card.passing_threshold(share)
    cascade = _joined(student, committee, threshold)
    cascade.card.scores = {}

    def joined(of_student: np.ndarray, of_committee: np.ndarray) -> np.ndarray:
        return joined_logits(student.card, committee.card, threshold, of_student, of_committee.__getitem__)

    of_student = student_run.logits(runs.UNSEEN)
    with np.load(committee_run.answers_file) as answers:
        logits = joined(of_student, answers["reserved"])
    results = student_run.result(), committee_run.result()
    is_small = student_run.number != 1 and small_student.is_taught(settings, pool)
    labels = estimates.StandIns(committee_run, settings, data, pool.reserved, of_student, is_small)
    estimate = labels.calibrate_and_estimate(cascade, logits)
    publishing.write_predictions(run.predictions_file(runs.UNSEEN), cascade, pool.reserved, logits)

    scored = {}
    if data.parts.get("test"):
        scored["test"] = joined(student_run.logits("test"), committee_run.logits("test"))
        cascade.record_scores("test", data.parts["test"], scored["test"])
    result = publishing.write_run(run, cascade, settings, data, scored, {}, 1 / seconds_per_row(*results, share))
    estimate.add_to(result, cascade)
    result.made_rows = results[0].made_rows
    return result


def write(
    fit: Run, generation: int, share: float, settings: Settings, data: Data, pool: Pool, job: Mapping[str, Any]
) -> runs.CascadeOutcome:
    """Writes the run of a cascade in which that generation passes on about that `share` of rows like the pool's."""
    run = fit.cascade
    student_run = fit.generation(generation)
    result = finish_run(
        run, {**job, "kind": "run"}, settings, lambda: _fit(run, student_run, share, settings, data, pool)
    )
    return msgspec.convert(msgspec.to_builtins(result) | {"share": share}, runs.CascadeOutcome)
