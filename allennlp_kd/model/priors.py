"""Moves each head's probabilities to the mix of labels that the user gives, or that the rows suggest."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Optional

import numpy as np

from allennlp_kd.data.codebook import Head, plain_name
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.statistics import class_mix

if TYPE_CHECKING:
    from allennlp_kd.model.trained import TrainedModel

logger = logging.getLogger(__name__)

ESTIMATE = "estimate"
PriorsByHead = dict[int, np.ndarray]
"""Some heads' priors, by the head's position."""


def _named_shares(priors: Any) -> Iterator[tuple[str, float]]:
    for name, value in priors.items():
        if isinstance(value, Mapping):
            yield from ((plain_name(f"{name}:{label}"), float(share)) for label, share in value.items())
        else:
            yield plain_name(name), float(value)


def _places(model: "TrainedModel") -> dict[str, set[tuple[int, int]]]:
    """Returns the heads, and the positions in them, that each `label` or `question:label` may mean."""
    places = defaultdict(set)
    for number, (head, card) in enumerate(zip(model.codebook.heads, model.card.heads, strict=True)):
        names = [(1, head.label)] if head.label else [*enumerate(card.labels), *enumerate(card.spelt_labels)]
        for position, label in names:
            places[plain_name(label)].add((number, position))
            places[plain_name(f"{head.question.name}:{label}")].add((number, position))
    return places


def _completed(head: Head, shares: Mapping[int, float]) -> np.ndarray:
    if head.label:
        if not 0 <= shares[1] <= 1:
            raise InputError(f"The priors must give {head.label} the share of rows that have it, from 0 to 1.")
        return np.array([1 - shares[1], shares[1]])
    values = np.array([shares.get(position, np.nan) for position in range(len(head.labels))])
    if not (np.isfinite(values).all() and (values >= 0).all() and values.sum() > 0):
        raise InputError(f"The priors must give a share of 0 or more to each of {', '.join(head.labels)}.")
    return values / values.sum()


def given_priors(priors: Any, model: "TrainedModel") -> Optional[PriorsByHead]:
    """Returns the shares of a dictionary or a pandas Series, for the heads that it names."""
    if priors is None or (isinstance(priors, str) and priors in ("", ESTIMATE)):
        return None
    try:
        named = dict(_named_shares(priors))
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"The priors are {priors!r:.80}. Give {ESTIMATE!r}, or each label's share by name.") from None
    places = _places(model)
    heads = model.codebook.heads
    shares: dict[int, dict[int, float]] = defaultdict(dict)
    for name, share in named.items():
        if name not in places:
            alike = [known for known in places if (":" in known) == (":" in name)] or list(places)
            raise InputError(f"The priors name {name!r}, which is no label of this model. {suggestion(name, alike)}")
        (number, position), *others = sorted(places[name])
        if others:
            raise InputError(
                f"The priors name {name!r}, which more than one question has. Put the question before it, as in "
                f"{heads[number].question.name}:{name}."
            )
        if not model.card.heads[number].priors:
            raise InputError(f"{heads[number].name} has had no labels, so it takes no priors. Leave {name!r} out.")
        shares[number][position] = share
    return {number: _completed(heads[number], of_head) for number, of_head in shares.items()}


def estimated_priors(model: "TrainedModel", probabilities: np.ndarray) -> PriorsByHead:
    """Returns the priors that the rows' probabilities suggest, for each head that is calibrated."""
    priors = {}
    for number, (card, of_head) in enumerate(model.card.by_head(probabilities)):
        if card.priors:
            priors[number] = class_mix.estimate_priors(of_head, np.array(card.priors))
    columns = np.hstack([priors.get(n, np.full(size, np.nan)) for n, size in enumerate(model.card.sizes)])
    for output in model.outputs:
        shares = zip(output.labels, output.of_labels(columns), strict=True)
        listed = ", ".join(f"{str(label).lower()} {share:.1%}" for label, share in shares if not np.isnan(share))
        if listed:
            logger.info("Estimated %spriors: %s", output.prefix.replace("_", " "), listed)
    return priors


def under_priors(model: "TrainedModel", priors: PriorsByHead, probabilities: np.ndarray) -> np.ndarray:
    """Returns the model's probabilities, with those of the heads in `priors` moved to them."""
    moved = [
        class_mix.under_priors(of_head, np.array(card.priors), priors[number]) if number in priors else of_head
        for number, (card, of_head) in enumerate(model.card.by_head(probabilities))
    ]
    return np.hstack(moved)
