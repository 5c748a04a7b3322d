"""Fits to labelled rows what prediction needs beyond the weights."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.codebook import Head
from allennlp_kd.data.definitions import FEWEST_TO_SCORE
from allennlp_kd.data.designs import for_scoring, weights_for_fitting
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.provenance import of_tables, say
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import split_key
from allennlp_kd.errors import InputError
from allennlp_kd.model.card import Card
from allennlp_kd.model.head_card import HeadCard, KnownRows, SampledRows
from allennlp_kd.model.heads import overall_scores
from allennlp_kd.model.scorer import gold_of
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.models.blend import Blend
from allennlp_kd.statistics.abstention import threshold_for
from allennlp_kd.statistics.calibration import fit_temperature
from allennlp_kd.statistics.class_mix import reflected_priors
from allennlp_kd.statistics.thresholds import best_threshold
from allennlp_kd.store.runs import Abstention
from allennlp_kd.tables.headers import origins_of

logger = logging.getLogger(__name__)

KNOWN_ROWS = 5000
"""The card keeps the probabilities of at most this many rows, and none of their text, to correct shares by."""
FEW_ROWS = 100


def temperature_for(rows: Sequence[Row], logits: np.ndarray, labels: Sequence[str]) -> float:
    """Returns the temperature that calibrates held-out `logits` on the corpus from which the rows were drawn."""
    return fit_temperature(logits, gold_of(rows, labels), weights_for_fitting(rows))


def _evenly_spaced(count: int) -> list[int]:
    return list(range(0, count, count // (KNOWN_ROWS + 1) + 1))


def _abstention(
    wanted_accuracy: float, head: HeadCard, rows: Sequence[Row], probabilities: np.ndarray, gold: np.ndarray
) -> Abstention:
    predicted = head.chosen(probabilities)
    confidence = probabilities[np.arange(len(rows)), predicted]
    threshold = threshold_for(wanted_accuracy, confidence, predicted == gold, [split_key(row) for row in rows])
    return Abstention(wanted_accuracy, threshold, 0.0 if threshold is None else float(np.mean(confidence >= threshold)))


def calibrate_head(
    head: HeadCard,
    layout: Layout,
    rows: Sequence[Row],
    logits: np.ndarray,
    temperature: float,
    wanted_accuracy: Optional[float],
) -> None:
    """Gives the head that temperature, and notes what its held-out `logits` for its labelled `rows` show."""
    head.temperature = temperature
    head.is_calibrated = True
    head.taught = False
    gold = gold_of(rows, head.labels)
    probabilities = head.probabilities(logits)
    kept = _evenly_spaced(len(rows))
    sampled = [position for position in kept if not rows[position].chosen]
    targets = [rows[position].group for position in kept]
    head.known_rows = KnownRows(targets, gold[kept].tolist(), probabilities[kept].round(4).tolist())
    sampled_rows = [layout.as_read(rows[position]) for position in sampled]
    head.random_rows = SampledRows.of(sampled_rows, head.labels, probabilities[sampled])
    # The priors and the thresholds are to hold for the corpus.
    repeated, in_proportion = for_scoring(rows)
    head.priors = reflected_priors(probabilities[repeated], gold[repeated]).tolist()
    head.abstention = None
    if wanted_accuracy:
        head.abstention = _abstention(wanted_accuracy, head, in_proportion, probabilities[repeated], gold[repeated])


def choose_threshold(head: HeadCard, probabilities: np.ndarray) -> None:
    """Gives a head that says no or yes its threshold, from its calibrated probabilities for held-out rows."""
    if head.threshold is not None and head.has_score:
        head.threshold = best_threshold(probabilities[:, 1])


def note_confidences(classifier: Classifier, rows: Sequence[Row], logits: np.ndarray) -> None:
    """Ends the calibration of a model's heads, given its raw logits for held-out rows."""
    card = classifier.card
    card.by_gap = card.is_calibrated
    repeated, _ = for_scoring(rows)
    like_corpus = logits[repeated[_evenly_spaced(len(repeated))]]
    card.confidences = card.confidence(card.probabilities(like_corpus)).round(4).tolist()
    for output in classifier.outputs:
        unmet = [head.abstention for head in output.cards if head.abstention and head.abstention.threshold is None]
        if unmet:
            logger.warning(
                "On these %d rows, no confidence is shown to give an accuracy of %g, so every row will be marked "
                "to read in %sabstain. Ask for less, or label more rows.",
                len(logits),
                unmet[0].wanted_accuracy,
                output.prefix,
            )


def calibrate_at(
    temperature: Optional[float] | Sequence[Optional[float]],
    classifier: Classifier,
    rows: Sequence[Row],
    logits: np.ndarray,
    wanted_accuracy: Optional[float],
) -> None:
    """Calibrates each head that some of the rows are labelled for, given the model's held-out `logits` for all.

    `temperature` is that of every head, or of each in turn. Where it is None, it is fitted.
    """
    dataset = classifier.dataset(rows)
    cards = classifier.card.heads
    temperatures = temperature if isinstance(temperature, Sequence) else [temperature] * len(cards)
    for head, card, given in zip(classifier.codebook.heads, cards, temperatures, strict=True):
        labelled = dataset.of_head(head)
        if labelled.rows:
            of_head = logits[labelled.positions, head.columns]
            chosen = given or temperature_for(labelled.rows, of_head, card.labels)
            calibrate_head(card, classifier.layout, labelled.rows, of_head, chosen, wanted_accuracy)
    note_confidences(classifier, rows, logits)


def calibrate(
    classifier: Classifier,
    rows: Sequence[Row],
    wanted_accuracy: Optional[float] = None,
    temperature: Optional[float] = None,
) -> np.ndarray:
    """Scores the rows, and calibrates the model on them. Returns their logits."""
    logits = classifier.logits(rows)
    calibrate_at(temperature, classifier, rows, logits, wanted_accuracy)
    return logits


def _with_calibration(scores: dict[str, Any], new: dict[str, float]) -> dict[str, Any]:
    """The earlier figures of calibration belong to the earlier temperature."""
    kept = {part: {name: value for name, value in old.items() if name != "ece"} for part, old in scores.items()}
    return kept | {"calibration": new}


def _has_enough(head: HeadCard, gold: np.ndarray) -> bool:
    """Two labels must occur. The yes to one of several labels is often rare, and one row of it would be luck."""
    fewest = 1 if head.threshold is None else FEWEST_TO_SCORE
    return int(np.count_nonzero(np.bincount(gold) >= fewest)) >= 2


def _recalibrated(
    classifier: Classifier, rows: Sequence[Row], wanted_accuracy: Optional[float], labelled: str
) -> dict[str, Any]:
    """Calibrates each head that the rows have two labels of. Returns those heads' mean figures before and after."""
    dataset = classifier.dataset(rows)
    card = classifier.card
    left = [head.name for head, own in _heads(classifier) if not _has_enough(own, dataset.of_head(head).gold)]
    if len(left) == len(card.heads):
        raise InputError(f"{labelled} has rows of fewer than two labels. Label a random sample of your rows.")
    if left:
        logger.warning("These stay as they were, for want of rows of two answers: %s.", ", ".join(left))
    logits = classifier.logits(rows)
    figures = []
    for head, own in _heads(classifier):
        if head.name in left:
            continue
        of_head = dataset.of_head(head)
        held_out = logits[of_head.positions, head.columns]
        before = [own.temperature, own.scores_on(of_head.rows, held_out)["ece"]]
        own.temperature = temperature_for(of_head.rows, held_out, own.labels)
        choose_threshold(own, own.probabilities(held_out[for_scoring(of_head.rows)[0]]))
        wanted = wanted_accuracy or (own.abstention.wanted_accuracy if own.abstention else None)
        calibrate_head(own, classifier.layout, of_head.rows, held_out, own.temperature, wanted)
        own.scores = _with_calibration(own.scores, own.scores_on(of_head.rows, held_out))
        figures.append([before, [own.temperature, own.scores["calibration"]["ece"]]])
    note_confidences(classifier, rows, logits)
    scores = [head.scores.get("calibration", {}) for head in card.heads]
    card.scores = _with_calibration(card.scores, overall_scores(classifier.codebook, card.heads, scores))
    means = (dict(zip(("temperature", "ece"), pair, strict=True)) for pair in np.mean(figures, axis=0).tolist())
    return dict(zip(("before", "after"), means, strict=True)) | {"abstention": least_coverage(card)}


def _heads(classifier: Classifier) -> list[tuple[Head, HeadCard]]:
    return list(zip(classifier.codebook.heads, classifier.card.heads, strict=True))


def least_coverage(card: Card) -> Optional[Abstention]:
    """Returns the abstention of the head that marks the most rows to read, for summaries."""
    abstentions = [head.abstention for head in card.heads if head.abstention]
    return min(abstentions, key=lambda abstention: abstention.coverage, default=None)


def recalibrate(source: str, labelled: str, output: Path, wanted_accuracy: Optional[float] = None) -> dict[str, Any]:
    """Writes `source` anew as `output`, calibrated on the file `labelled`. Returns the scores before and after."""
    if wanted_accuracy is not None and not 0 < wanted_accuracy < 1:
        raise InputError(f"The wanted accuracy is {wanted_accuracy}, and must be between 0 and 1, such as 0.9.")
    if output.exists():
        raise InputError(f"{output} exists already, and is left as it is. Name a new file with --output.")
    check_outputs([output], [labelled])
    classifier = Classifier.load(source)
    given = classifier.reader.layout.held_out_rows(labelled, ("validation", "test"))
    say(of_tables(origins_of(row.where for row in given), classifier.layout))
    rows = list(filter(None, map(classifier.reader.labels.resolved, given)))
    if len(rows) < len(given):
        logger.warning("%d rows have a label that this task leaves out, and are not used.", len(given) - len(rows))
    figures = _recalibrated(classifier, rows, wanted_accuracy, labelled)
    if len(rows) < FEW_ROWS:
        logger.warning("%d rows give a rough temperature. A few hundred give a good one.", len(rows))
    card = classifier.card
    blend = classifier.model.student
    if isinstance(blend, Blend):
        # What is exported of a blend is its encoder, which needs a temperature of its own.
        encoder = classifier.with_student(blend.encoder)
        card.encoder_scores = _with_calibration(
            card.encoder_scores or {}, encoder.scores(rows, calibrate(encoder, rows))
        )
        card.encoder_temperature = encoder.card.mean_temperature
    classifier.save(output, rows)
    return figures
