"""What `kd-fit` does for claims alone: how it reads long evidence, and how the counts of coverage reach a student."""

from collections.abc import Sequence

import numpy as np
import scipy
from sklearn.linear_model import Ridge

from allennlp_kd.data.rows import Row
from allennlp_kd.fitting.components.pool import Pool
from allennlp_kd.fitting.estimates import StandIns
from allennlp_kd.fitting.unlabelled import for_first_student
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.configs.request import Request, reads_claims
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.models.baselines.coverage import CoverageLinear
from allennlp_kd.plugin.results.publishing import blend_with
from allennlp_kd.settings import Settings, type_of
from allennlp_kd.store.runs import Run

READING = {"evidence": "cover", "evidence_sentences": 6}
LEAST_WEIGHT = 0.1
"""With less of a blend than this, the counts are not worth a second part."""


def with_reading(request: Request) -> Request:
    """Returns the request with `READING`, as far as neither the user nor the config has chosen otherwise."""
    settings = request.settings
    chosen = {*request.given, *settings.changed()}
    if not reads_claims(settings) or ("evidence" in chosen and settings.evidence != READING["evidence"]):
        return request
    return request.vary(**{name: value for name, value in READING.items() if name not in chosen})


def _distilled(student: Classifier, rows: Sequence[Row], logits: np.ndarray) -> CoverageLinear:
    def regress(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted = Ridge().fit(counts, logits)
        return fitted.coef_.T, fitted.intercept_

    linear = CoverageLinear(student.model.vocab)
    linear.fit_by(rows, regress)
    return linear


def _blend_weight(encoder: np.ndarray, linear: np.ndarray, teacher: np.ndarray) -> float:
    """Returns the weight of `linear` in the mean of two models' probabilities that best predicts the teacher's."""

    def loss(weight: float) -> float:
        return float(-scipy.special.xlogy(teacher, (1 - weight) * encoder + weight * linear).sum())

    return float(scipy.optimize.minimize_scalar(loss, bounds=(0, 1), method="bounded").x)


def with_coverage(
    encoder: Classifier, settings: Settings, data: Data, pool: Pool, committee_run: Run, is_small: bool
) -> Classifier:
    """Returns a trained student in a blend with counts that learn from the rows that the committee has labelled.

    The reserved rows set the weight. If the counts add too little there, or the committee has no member for them, the
    student is returned alone.
    """
    if "coverage" not in map(type_of, settings.members or ()):
        return encoder
    with np.load(committee_run.answers_file) as answers:
        linear = _distilled(encoder, [*data.parts["train"], *for_first_student(settings, pool)], answers["train"])
    logits = encoder.logits(pool.reserved)
    stand_ins = StandIns(committee_run, settings, data, pool.reserved, logits, is_small)
    stand_ins.calibrate_and_estimate(encoder, logits)
    committee = stand_ins.committee
    weight = _blend_weight(
        encoder.probabilities(logits),
        committee.probabilities(linear.logits(pool.reserved)),
        committee.probabilities(stand_ins.committee_logits),
    )
    if weight < LEAST_WEIGHT:
        return encoder
    blend = blend_with(encoder, linear, weight, [encoder.card.mean_temperature, committee.mean_temperature])
    # A Hugging Face folder holds the encoder alone.
    blend.card.encoder_scores = dict(encoder.card.scores)
    return blend
