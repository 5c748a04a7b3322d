"""`kd-shares`: each label's share of each group of a corpus."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, Optional

import numpy as np
from more_itertools import map_reduce
from scipy.stats import chisquare

from allennlp_kd.analysis import shares
from allennlp_kd.data import provenance
from allennlp_kd.data.votes import with_shares, with_votes_joined
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.findings.groups import Column, columns_for
from allennlp_kd.findings.sources import Fitted, Records
from allennlp_kd.metrics.scores import spelt_alike
from allennlp_kd.runtime import bulk
from allennlp_kd.runtime.card import SHORT_KEY, row_key
from allennlp_kd.runtime.files import Options
from allennlp_kd.runtime.scorer import shares_of
from allennlp_kd.tables.headers import header_key, origins_of

logger = logging.getLogger(__name__)

Key = tuple[str, ...]
HEADERS = ("label", "rows", "counted", "share", "low", "high", "method")
MOST_GROUPS = 10_000
ROWS_TO_JUDGE = 2000
"""A student counts every row. Its committee, which is slower, reads a random sample of this many from each group."""


@dataclass
class Shares:
    headers: list[str]
    """Of the columns that name a group."""
    dated: Optional[str]
    """The one of them that holds periods."""
    labels: list[Any]
    counts: dict[Key, np.ndarray]
    estimates: dict[Key, shares.Estimate]

    def table(self) -> Iterator[dict[str, Any]]:
        for key, (share, low, high, method) in self.estimates.items():
            group, rows = dict(zip(self.headers, (own or None for own in key), strict=True)), self.counts[key].sum()
            for label, *values in zip(self.labels, self.counts[key] / rows, share, low, high, strict=True):
                yield group | dict(zip(HEADERS, (label, int(rows), *map(float, values), method), strict=True))

    def pair_to_compare(self) -> Sequence[str]:
        """The two values of the first column that has only two."""
        found = (
            sorted({key[i] for key in self.counts} - {""}) for i, own in enumerate(self.headers) if own != "target"
        )
        return next((values for values in found if len(values) == 2), ())

    def differences(self, first: str, second: str) -> Iterator[dict[str, Any]]:
        """Between two values of one column, for each combination of the others that has both."""
        columns = [{key[i].casefold(): key[i] for key in self.counts} for i in range(len(self.headers))]
        position = next((i for i, own in enumerate(columns) if {first.casefold(), second.casefold()} <= own.keys()), -1)
        if position < 0:
            known = [value for own in columns for value in own.values()]
            raise InputError(f"No grouping column has both {first!r} and {second!r}. {suggestion(first, known[:50])}")
        first, second = (columns[position][own.casefold()] for own in (first, second))
        for key, ours in self.estimates.items():
            if key[position] == first and (
                theirs := self.estimates.get((*key[:position], second, *key[position + 1 :]))
            ):
                group = dict(zip(self.headers, key, strict=True)) | {self.headers[position]: f"{first} less {second}"}
                method = shares.POOLED if shares.POOLED in (ours.method, theirs.method) else shares.OWN
                for label, *values in zip(self.labels, *shares.difference(ours, theirs), strict=True):
                    numbers = dict(zip(("difference", "low", "high"), map(float, values), strict=True))
                    yield group | {"label": label, **numbers, "method": method}


def _given(fitted: Fitted, labelled: Optional[str]) -> Records:
    card = fitted.judge.card
    if labelled:
        if any(card.training_rows.values()) and not (card.out_of_fold or card.training_keys):
            logger.warning("This model does not record its training rows. Make sure that %s has none.", labelled)
        return list(replace(fitted.layout, labelled=True, allow_blank=True).records(labelled))
    if not (fitted.settings and (card.out_of_fold or card.training_keys)):
        return []
    found = fitted.own_records("validation", "--labelled FILE")
    return found if found and not card.out_of_fold else fitted.own_records("train", "--labelled FILE") + found


def _sample(fitted: Fitted, labelled: Optional[str]) -> Records:
    """The labelled rows that may correct the model."""
    given, labels, trained = _given(fitted, labelled), fitted.labels, set(fitted.judge.card.training_keys)
    provenance.say(provenance.of_tables(origins_of(row.where for _, row in given), fitted.layout))
    records, kept, left_out = {row.where: record for record, row in given}, [], Counter[str]()
    for row in (with_shares(own, labels) for own in with_votes_joined(row for _, row in given)):
        if not (row.first and (row.label or row.withheld)):
            continue
        if not (label := labels.resolve(row)):
            left_out[row.withheld or f"are labelled {row.label}"] += 1
        elif row.chosen:
            left_out["kd-review chose"] += 1
        elif row_key(fitted.judge.layout.as_read(row))[:SHORT_KEY] in trained:
            left_out["the model trained on"] += 1
        else:
            kept.append((records[row.where], replace(row, label=label)))
    reasons = "".join(f" {count:,} that {reason} are left out." for reason, count in left_out.items())
    if len(kept) < shares.FEWEST_LABELS:
        raise InputError(
            f"Shares need {shares.FEWEST_LABELS} or more labelled rows to correct the model by, and there are "
            f"{len(kept)}.{reasons} Label a random sample of the corpus, and give it with --labelled FILE. "
            "The directory of a kd-fit run can use its own training rows."
        )
    logger.info(
        "%s labelled rows correct the model. They must be a random sample of the corpus.%s", f"{len(kept):,}", reasons
    )
    return kept


def _keys(
    predictions: bulk.Predictions, sample: Records, by: Sequence[str], order: Optional[str]
) -> tuple[list[Column], list[Key], list[bool]]:
    """The group of each row with a text and then of each labelled row, and which labelled rows have all columns."""
    has_targets, (record, row) = bool(predictions.model.card.targets), next(predictions.chunks())[0]
    of_target = {"target", header_key(predictions.model.layout.roles_in(record).get("target"))} if has_targets else ()
    by = [given for given in by if header_key(given) not in of_target]
    columns, targets = columns_for(by, record, row.where, [*HEADERS, *["target"] * has_targets]), []
    for record, row in (pair for chunk in predictions.chunks() for pair in chunk if pair[1].first):
        targets.append(row.group)
        for column in columns:
            column.add(record, row.where, labelled=False)
    present = [[column.add(record, row.where, labelled=True) for column in columns] for record, row in sample]
    for column, own in zip(columns, zip(*present, strict=True), strict=True):
        if not all(own):
            logger.warning(
                "%d labelled rows lack the column %r, and so are in no group.", own.count(False), column.header
            )
    values = [column.values(len(targets), order) for column in columns]
    values.append(spelt_alike([own if has_targets else None for own in (*targets, *(row.group for _, row in sample))]))
    return columns, list(zip(*values, strict=True)), list(map(all, present))


def _positions(keys: Sequence[Key]) -> dict[Key, list[int]]:
    return map_reduce(range(len(keys)), keys.__getitem__)


def _scored(fitted: Fitted, predictions: bulk.Predictions, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's predicted label and, for the rows that are `wanted`, the judge's probabilities."""
    predicted, judged = [], np.zeros((len(wanted), len(fitted.kept.labels)))
    start = 0
    for chunk, probabilities, _ in predictions.scored():
        written = [bool(row.first) for _, row in chunk]
        rows, own = [row for _, row in compress(chunk, written)], slice(start, start := start + sum(written))
        predicted.append(probabilities[written].argmax(axis=1))
        judged[own] = probabilities[written]
        again = wanted[own] & [bool(fitted.committee or fitted.judge.out_of_fold(row)) for row in rows] if rows else []
        judged[own][again] = fitted.unseen_probabilities(list(compress(rows, again)))
    return np.concatenate(predicted), judged


def _warn_if_not_random(groups: Sequence[shares.Group], known: shares.Sample, targets: np.ndarray) -> None:
    seen, sizes = np.array([(len(group.own.truth), group.size) for group in groups]).T
    expected = sizes * seen.sum() / sizes.sum()
    # The test needs several rows in each cell, so neighbouring groups are joined.
    cells = np.unique((np.cumsum(expected) - expected / 2) // 10, return_inverse=True)[1]
    pairs = [(group.probabilities, group.own.probabilities) for group in groups]
    if not seen.any():
        by_target = map_reduce(groups, lambda group: group.target, lambda group: group.probabilities, np.concatenate)
        pairs = [(corpus, known.probabilities[targets == target]) for target, corpus in by_target.items()]
    if shares.unlike(pairs):
        sign = "the model finds another mix of labels in them. The shares and their intervals may be far off"
    elif cells.any() and chisquare(np.bincount(cells, seen), np.bincount(cells, expected)).pvalue < 1e-5:
        sign = "some groups have far more than their part of them. That is safe only if they are random within each"
    else:
        return
    logger.warning("The %s labelled rows are plainly not a random sample of the corpus: %s.", f"{len(targets):,}", sign)


def _say_methods(estimates: Sequence[shares.Estimate]) -> None:
    counts = Counter(own.method for own in estimates)
    if counts[shares.OWN]:
        logger.info("%d groups (ppi) are corrected by their own labels, which holds for any model.", counts[shares.OWN])
    if counts[shares.POOLED]:
        logger.warning(
            "%d groups (pooled) have under %d labelled rows, and borrow from the others. That assumes that the model "
            "errs on each label alike in all groups. Where it does not, their intervals can miss.",
            counts[shares.POOLED],
            shares.FEWEST_LABELS,
        )


def estimate_shares(
    fitted: Fitted,
    file: Path,
    by: Sequence[str] = (),
    labelled: Optional[str] = None,
    order: Optional[str] = None,
    options: Optional[Options] = None,
) -> Shares:
    sample = _sample(fitted, labelled)
    predictions = (options or Options()).read(fitted.kept, file, fitted.judge.layout)
    if not (count := len(predictions) - predictions.blank):
        raise InputError(f"No row of {file} has a text. Name another file.")
    if predictions.blank:
        logger.warning("%d rows have no text, and are in no share.", predictions.blank)
    columns, keys, placed = _keys(predictions, sample, by, order)
    members = dict(
        sorted(_positions(keys[:count]).items(), key=lambda item: [own.zfill(9 * own.isdigit()) for own in item[0]])
    )
    if len(members) > MOST_GROUPS:
        raise InputError(
            f"{file} has {len(members):,} groups, and the most is {MOST_GROUPS:,}. Give fewer --by, or group dates "
            "by a longer period, as in --by date:month."
        )
    generator, wanted = np.random.default_rng(0), np.zeros(count, bool)
    read = {
        key: generator.permutation(own)[: ROWS_TO_JUDGE if fitted.committee else None] for key, own in members.items()
    }
    wanted[np.concatenate(list(read.values()))] = True
    predicted, probabilities = _scored(fitted, predictions, wanted)

    rows, labels = [row for _, row in sample], fitted.kept.labels
    known = shares.Sample(fitted.unseen_probabilities(rows), shares_of(rows, labels))
    own = _positions([key if is_placed else () for key, is_placed in zip(keys[count:], placed, strict=True)])
    targets = np.array([key[-1] for key in keys[count:]], object)
    groups = {
        key: shares.Group(
            probabilities[read[key]], len(members[key]), known.of(np.array(own.get(key, ()), int)), key[-1]
        )
        for key in members
    }
    _warn_if_not_random(list(groups.values()), known, targets)
    estimates = shares.estimate(groups, known, targets)
    _say_methods(list(estimates.values()))
    headers = [column.name for column in columns] + ["target"] * bool(fitted.kept.card.targets)
    return Shares(
        headers,
        next((column.name for column in reversed(columns) if column.period), None),
        fitted.kept.spelt_labels,
        {key[: len(headers)]: np.bincount(predicted[rows], minlength=len(labels)) for key, rows in members.items()},
        {key[: len(headers)]: found for key, found in estimates.items()},
    )
