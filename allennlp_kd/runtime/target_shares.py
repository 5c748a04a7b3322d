"""`kd-predict --shares`: each target's shares, corrected by what the model's card knows of its errors."""

import logging
from collections.abc import Iterator
from typing import Any, Optional

import numpy as np

from allennlp_kd.analysis import shares
from allennlp_kd.metrics import class_mix
from allennlp_kd.metrics.scores import spelt_alike
from allennlp_kd.runtime.bulk import Predictions
from allennlp_kd.runtime.card import KnownRows

logger = logging.getLogger(__name__)

OWN_ROWS = 20
"""A target's mix is corrected by its own known rows if it has this many of every label, else by all."""


def _of_target(known: KnownRows, target: str) -> np.ndarray:
    return np.array([(other or "").casefold() == target.casefold() for other in known.targets], bool)


def _prediction_powered(known: Optional[KnownRows], corpus: dict[str, np.ndarray]) -> dict[str, shares.Estimate]:
    """For the targets that have labelled rows enough, unless those are plainly no random sample of this corpus."""
    if not (known and known.gold):
        return {}
    probabilities, groups = np.array(known.probabilities), {}
    sample = shares.Sample(probabilities, np.eye(probabilities.shape[1])[known.gold])
    for target, rows in corpus.items():
        if len((own := sample.of(_of_target(known, target))).truth) >= shares.FEWEST_LABELS:
            groups[target] = shares.Group(rows, len(rows), own)
    pairs = [(group.probabilities, group.own.probabilities) for group in groups.values()]
    if not groups or shares.unlike(pairs) or any(shares.unlike([pair]) for pair in pairs):
        return {}
    logger.info("The shares assume that the model's labelled rows were a random sample of rows like these.")
    return shares.prediction_powered(groups)


def _by_class_mix(known: KnownRows, target: str, rows: np.ndarray) -> class_mix.Shares:
    gold, probabilities, own = np.array(known.gold), np.array(known.probabilities), _of_target(known, target)
    if np.bincount(gold[own], minlength=rows.shape[1]).min() >= OWN_ROWS:
        found = class_mix.shares(rows, probabilities[own], gold[own])
        if found.supported:
            return found
    if not (found := class_mix.shares(rows, probabilities, gold)).supported:
        logger.warning(
            "The shares%s are counted and not corrected: the rows are too few, or the model too weak, to tell "
            "how it errs. Run allennlp kd-calibrate on more labelled rows, or predict more rows.",
            f" of {target!r}" if target else "",
        )
    return found


def target_shares(predictions: Predictions) -> Iterator[dict[str, Any]]:
    card = predictions.model.card
    scored = [
        (row.group, p)
        for chunk, own, _ in predictions.scored()
        for (_, row), p in zip(chunk, own, strict=True)
        if row.first
    ]
    spelt, everything = np.array(spelt_alike([own for own, _ in scored]), object), np.array([p for _, p in scored])
    corpus = {target: everything[spelt == target] for target in dict.fromkeys(spelt)}
    powered = _prediction_powered(card.random_rows, corpus)
    for target, rows in corpus.items():
        counted = np.bincount(rows.argmax(axis=1), minlength=len(card.labels)) / len(rows)
        own = powered.get(target)
        found = class_mix.Shares(counted, *own[:3]) if own else _by_class_mix(card.known_rows, target, rows)
        for i, label in enumerate(predictions.model.spelt_labels):
            values = {name: float(getattr(found, name)[i]) for name in ("counted", "corrected", "low", "high")}
            at_zero = "corrected to 0, the lowest possible" if values["corrected"] < 5e-4 < values["counted"] else ""
            note = at_zero if found.supported else "not corrected"
            yield {"target": target or None, "label": label, "rows": len(rows), **values, "note": note}
