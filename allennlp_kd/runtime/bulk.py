"""Prediction for a whole table, with memory for its probabilities and little else."""

import itertools
import logging
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Optional

import numpy as np
from more_itertools import chunked
from tqdm import tqdm

from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.metrics import class_mix
from allennlp_kd.metrics.calibration import probabilities_at
from allennlp_kd.runtime.model import ROWS_AT_ONCE, TrainedModel

logger = logging.getLogger(__name__)

Records = Iterable[tuple[dict[str, Any], Row]]
Priors = Optional[str | Mapping[str, float]]
ESTIMATE = "estimate"
OWN_ROWS = 20
"""A target's shares are corrected by its own known rows if it has this many of every label, else by all."""


def with_targets(read: Callable[[Layout], Records], layout: Layout, targets: Sequence[str]) -> Records:
    """The records that `read` gives. With `targets`, each of them once for each target."""
    if not targets:
        yield from read(layout)
        return
    if not isinstance(layout, StanceLayout) or not layout.needs_target:
        raise InputError("This model reads no target. Leave --target out.")
    if not all(map(str.strip, targets)):
        raise InputError("A --target is empty. Give each a name.")
    for record, row in read(replace(layout, needs_target=False)):
        if row.target:
            raise InputError(
                f"{row.where} has its own target, {row.target!r}. Leave --target out, or remove that column."
            )
        for target in targets:
            yield record | {"target": target}, layout.with_target(row, target)


def _given_priors(priors: Any, model: TrainedModel) -> Optional[np.ndarray]:
    """The shares of a dictionary or a pandas Series, in the order of the model's labels."""
    labels = model.labels
    names = {str(spelt).lower(): label for spelt, label in zip(model.spelt_labels, labels, strict=True)}
    if priors is None or (isinstance(priors, str) and priors in ("", ESTIMATE)):
        return None
    try:
        priors = {str(label).strip().lower(): float(share) for label, share in priors.items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"The priors are {priors!r:.80}. Give {ESTIMATE!r}, or each label's share by name.") from None
    priors = {names.get(label, label): share for label, share in priors.items()}
    for label in priors:
        if label not in labels:
            raise InputError(f"The priors name {label!r}, which is no label of this model. {suggestion(label, labels)}")
    values = np.array([priors.get(label, np.nan) for label in labels], dtype=float)
    if not (np.isfinite(values).all() and (values >= 0).all() and values.sum() > 0):
        raise InputError(f"The priors must give a share of 0 or more to each of {', '.join(labels)}.")
    return values / values.sum()


class Predictions:
    """Scores `records`. `priors` is None, `estimate`, or each label's share in the new domain.

    All are read before any is scored, which finds bad input before the long work. Meanwhile they wait on disk.
    """

    def __init__(self, model: TrainedModel, records: Records, priors: Priors = None) -> None:
        given, self.model = _given_priors(priors, model), model
        self._spool, self._chunks = tempfile.TemporaryFile(), 0  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        positions: dict[Optional[str], int] = {}
        self._headers: set[str] = set()
        groups = []
        for chunk in chunked(records, ROWS_AT_ONCE // 2):
            pickle.dump(chunk, self._spool)
            self._chunks += 1
            for record, row in chunk:
                self._headers.update(record)
                model.warn_of_unseen(row.target)
                groups.append(positions.setdefault(row.group, len(positions)))
        self._targets, self._groups = list(positions), np.array(groups)
        self._unshifted = self._score()
        self.probabilities = self._shifted(given) if groups and (given is not None or priors) else self._unshifted

    def _read(self) -> Iterator[list[tuple[dict[str, Any], Row]]]:
        self._spool.seek(0)
        return (pickle.load(self._spool) for _ in range(self._chunks))

    def _score(self) -> np.ndarray:
        logits = [np.zeros((0, len(self.model.labels)))]
        with tqdm(total=len(self._groups), desc="Predicting", unit="rows", delay=2, leave=False) as progress:
            for chunk in self._read():
                logits.append(self.model.logits([row for _, row in chunk]))
                progress.update(len(chunk))
        return probabilities_at(np.concatenate(logits), self.model.temperature)

    def _shifted(self, priors: Optional[np.ndarray]) -> np.ndarray:
        # Not the card's own priors: in earlier archives those are the training rows' mix of labels.
        known = self.model.card.known_rows
        trained = class_mix.reflected_priors(np.array(known.probabilities), np.array(known.gold))
        if priors is None:
            priors = class_mix.estimate_priors(self._unshifted, trained)
            listed = (f"{label} {share:.3f}" for label, share in zip(self.model.labels, priors, strict=True))
            logger.info("Estimated priors: %s", ", ".join(listed))
        return class_mix.under_priors(self._unshifted, trained, priors)

    def __iter__(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Each record with its prediction."""
        for (record, row), probabilities in zip(
            itertools.chain.from_iterable(self._read()), self.probabilities, strict=True
        ):
            yield record, self.model.describe(row, probabilities, self.model.evidence_used(row))

    def _free_header(self, name: str) -> str:
        """A column of the user's is never overwritten."""
        taken = {str(header).strip().casefold() for header in self._headers}
        return next(header for n in itertools.count() if (header := "predicted_" * n + name) not in taken)

    def table(self) -> Iterator[dict[str, Any]]:
        """The user's records, with the prediction's columns added."""
        names = [
            "label",
            "confidence",
            "abstain",
            "evidence_used",
            *(f"probability_{x}" for x in self.model.spelt_labels),
        ]
        headers = {name: self._free_header(name) for name in names}
        for record, prediction in self:
            prediction |= {f"probability_{label}": value for label, value in prediction["probabilities"].items()}
            yield record | {headers[name]: prediction[name] for name in names if name in prediction}

    def shares(self) -> Iterator[dict[str, Any]]:
        labels, known = self.model.spelt_labels, self.model.card.known_rows
        gold, probabilities = np.array(known.gold), np.array(known.probabilities)
        for position, target in enumerate(self._targets):
            own = np.array([other == target for other in known.targets])
            used = own if np.bincount(gold[own], minlength=len(labels)).min() >= OWN_ROWS else slice(None)
            rows = self._unshifted[self._groups == position]
            found = class_mix.shares(rows, probabilities[used], gold[used])
            if used is own and not found.supported:
                found = class_mix.shares(rows, probabilities, gold)
            if not found.supported:
                logger.warning(
                    "The shares%s are counted and not corrected: the rows are too few, or the model too weak, to tell "
                    "how it errs. Run allennlp kd-calibrate on more labelled rows, or predict more rows.",
                    f" of {target!r}" if target else "",
                )
            for i, label in enumerate(labels):
                values = {name: float(getattr(found, name)[i]) for name in ("counted", "corrected", "low", "high")}
                at_zero = (
                    "corrected to 0, the lowest possible" if values["corrected"] < 5e-4 < values["counted"] else ""
                )
                note = at_zero if found.supported else "not corrected"
                yield {"target": target, "label": label, "rows": len(rows), **values, "note": note}
