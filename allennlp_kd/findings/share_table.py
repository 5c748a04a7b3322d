"""The result of `kd-shares`, and its tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Optional

import numpy as np

from allennlp_kd.data.codebook import YES, Head
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.findings.surveys import what_the_model_added
from allennlp_kd.predict.corpus import GroupKey
from allennlp_kd.statistics import shares, worth
from allennlp_kd.statistics.group_scores import GroupScores
from allennlp_kd.statistics.shares import Estimate

ShareRecord = dict[str, Any]


def with_interval(name: str) -> tuple[str, str, str]:
    """Returns the headers of a figure and of the ends of its interval."""
    return name, f"{name}_low", f"{name}_high"


HEADERS = ("label", "rows", "counted", "share", "low", "high", "method")
OF_A_SCALE = with_interval("mean")
"""The further columns of an ordered question, which are alike in all of a group's records."""
LABELS_ONLY = with_interval("labels_only")
ERRORS = ("bias", "f1", "accuracy")
FIGURES = (
    *HEADERS,
    *OF_A_SCALE,
    *LABELS_ONLY,
    "worth",
    "labels_needed",
    *(header for name in ERRORS for header in with_interval(name)),
)


class Group(NamedTuple):
    """
    What is known of one head in one group.

    # Parameters

    counts : `np.ndarray`
        How many of the group's rows the model gave each label.
    estimate, alone : `Estimate`
        The shares to report, and those from the group's labelled rows alone.
    scores : `Optional[GroupScores]`
        How well the model labels the group, if that was asked for.
    size : `float`
        The share of the corpus that has the group's values in the corpus's own columns.
    part : `float`, optional (default = `1.0`)
        The share of those rows that also has its values of coded variables.
    """

    counts: np.ndarray
    estimate: Estimate
    alone: Estimate
    scores: Optional[GroupScores]
    size: float
    part: float = 1.0


@dataclass
class HeadShares:
    """
    The shares of one head.

    # Parameters

    head : `Head`
        A question, or one label of a question that may have several.
    labels : `Sequence[Any]`
        Its answers, as predictions spell them.
    scale : `Sequence[float]`
        The number of each, if they are the steps of a scale.
    groups : `dict[GroupKey, Group]`
        The groups, in the order of the table.
    labelled, unlabelled : `int`
        How many of the corpus's rows are in the sample, and how many are not.
    notes : `Sequence[tuple[int, str]]`
        What the estimates rest on, as sentences with their levels of logging.
    """

    head: Head
    labels: Sequence[Any]
    scale: Sequence[float]
    groups: dict[GroupKey, Group]
    labelled: int
    unlabelled: int
    notes: Sequence[tuple[int, str]]

    @cached_property
    def shown(self) -> dict[int, Any]:
        """The labels by their positions. Of one of several labels, only yes is given, under the label's name."""
        return {self.labels.index(YES): self.head.label} if self.head.label else dict(enumerate(self.labels))

    @cached_property
    def worths(self) -> np.ndarray:
        """The worth of each share with the model and without it, as (groups, 2, labels)."""
        pairs = [(group.estimate, group.alone) for group in self.groups.values()]
        share = np.array([[each.share for each in pair] for pair in pairs])
        return worth.worth(share, np.array([[each.high - each.low for each in pair] for pair in pairs]))

    def mean(self, estimate: Estimate) -> Estimate:
        """Returns the mean on the scale, which is not known if there is none."""
        if not self.scale or estimate.method == shares.NO_ESTIMATE:
            return Estimate.none(1)
        return shares.mean_on(np.array(self.scale), estimate)


def _count(number: float) -> Optional[int]:
    return round(number) if np.isfinite(number) else None


def _cells(headers: Sequence[str], figures: Sequence[float] | np.ndarray) -> ShareRecord:
    """Returns a figure with its interval, or blanks if it is not known."""
    is_known = np.isfinite(figures[0])
    return {header: float(figure) if is_known else None for header, figure in zip(headers, figures, strict=True)}


def _figures(estimate: Estimate, label: int) -> list[float]:
    return [estimate.share[label], estimate.low[label], estimate.high[label]]


def _main_cells(header: str, estimate: Estimate, label: int) -> ShareRecord:
    interval = {"low": float(estimate.low[label]), "high": float(estimate.high[label])}
    return _cells([header], [estimate.share[label]]) | interval | {"method": estimate.method}


def _error_cells(group: Group, counted: float, label: int) -> ShareRecord:
    if group.scores is None:
        return {}
    share, low, high = _figures(group.estimate, label)
    figures = [counted - np.array([share, high, low]), group.scores.f1[:, label], group.scores.accuracy]
    cells = (_cells(with_interval(name), each) for name, each in zip(ERRORS, figures, strict=True))
    return {header: cell for three in cells for header, cell in three.items()}


@dataclass
class Shares:
    """
    The result of `kd-shares`.

    # Parameters

    headers : `list[str]`
        The headers of the columns that name a group.
    dated : `Optional[str]`
        The one of them that holds periods.
    coded : `Sequence[str]`
        Those of them that hold coded variables.
    heads : `list[HeadShares]`
        The shares of each head that has any.
    names_questions : `bool`
        Whether the records begin with their `question`, as they do where the codebook has more than one.
    margin : `Optional[float]`
        The margin of error that is wanted.
    """

    headers: list[str]
    dated: Optional[str]
    coded: Sequence[str]
    heads: list[HeadShares]
    names_questions: bool
    margin: Optional[float]

    def _opening(self, of_head: HeadShares, key: GroupKey) -> ShareRecord:
        question = {"question": of_head.head.question.name} if self.names_questions else {}
        return question | {header: value or None for header, value in zip(self.headers, key, strict=True)}

    def _mean_cells(self, mean: Estimate) -> ShareRecord:
        return _cells(OF_A_SCALE, _figures(mean, 0)) if any(each.scale for each in self.heads) else {}

    def _needed(self, group: Group) -> np.ndarray:
        assert self.margin
        return worth.labels_needed(group.estimate, self.margin, group.part)

    def table(self) -> Iterator[ShareRecord]:
        """Yields a record for each question, group and label. A group without an estimate has no share."""
        for of_head in self.heads:
            for (key, group), (worths, _) in zip(of_head.groups.items(), of_head.worths, strict=True):
                rows = int(group.counts.sum())
                mean = self._mean_cells(of_head.mean(group.estimate))
                in_labels = {"worth": worths} | ({"labels_needed": self._needed(group)} if self.margin else {})
                for number, label in of_head.shown.items():
                    counted = group.counts[number] / rows if rows else np.nan
                    yield (
                        self._opening(of_head, key)
                        | {"label": label, "rows": rows}
                        | _cells(["counted"], [counted])
                        | _main_cells("share", group.estimate, number)
                        | mean
                        | _cells(LABELS_ONLY, _figures(group.alone, number))
                        | {header: _count(labels[number]) for header, labels in in_labels.items()}
                        | _error_cells(group, counted, number)
                    )

    def estimated(self) -> list[ShareRecord]:
        """Returns the records of `table` that have a share, which are those that can be drawn."""
        return [record for record in self.table() if record["share"] is not None]

    @property
    def methods(self) -> set[str]:
        """The estimators that were used."""
        return {group.estimate.method for of_head in self.heads for group in of_head.groups.values()}

    def what_the_model_added(self) -> str:
        """Returns a sentence on what the labels are worth with the model's help."""
        gains = [(each.worths[:, 0] / each.worths[:, 1].clip(min=1))[:, list(each.shown)] for each in self.heads]
        labelled = max(each.labelled for each in self.heads)
        return what_the_model_added(labelled, np.concatenate(gains, axis=None), "share")

    def what_the_margin_needs(self) -> str:
        """Returns a sentence on the random round of the whole corpus that would give every share the margin."""
        assert self.margin
        by_group = [
            self._needed(group)[list(each.shown)] / group.size for each in self.heads for group in each.groups.values()
        ]
        needed = np.concatenate(by_group)
        wanted = f"a margin of {100 * self.margin:g} points"
        beyond_reach = int(np.isnan(needed).sum())
        size = int(np.ceil(np.nan_to_num(needed).max()))
        unlabelled = min(each.unlabelled for each in self.heads)
        every = "every other share" if beyond_reach else "every share"
        sentences = [f"No number of further labels is known to give {beyond_reach:,} share(s) {wanted}."]
        if size > unlabelled:
            sentences.append(
                f"To give {every} {wanted} would take {size:,} more random labels, and the corpus has {unlabelled:,} "
                "rows left. Ask for a wider margin, or for fewer groups."
            )
        elif size:
            sentences.append(
                f"To give {every} {wanted}, label {size:,} more random rows of the corpus (kd-sample --size {size})."
            )
        elif beyond_reach < len(needed):
            sentences.append(f"{every.capitalize()} has {wanted} already.")
        return " ".join(sentences[not beyond_reach :])

    def _values(self, position: int) -> list[str]:
        return list(dict.fromkeys(key[position] for of_head in self.heads for key in of_head.groups))

    def pair_to_compare(self) -> Sequence[str]:
        """Returns the two values of the first column that has only two."""
        for position, header in enumerate(self.headers):
            values = sorted(filter(None, self._values(position)))
            if header != "target" and len(values) == 2:
                return values
        return ()

    def _column_with(self, first: str, second: str) -> tuple[int, str, str]:
        """Returns the position of the column that has both values, and how it spells them."""
        known: list[str] = []
        for position in range(len(self.headers)):
            values = {value.casefold(): value for value in self._values(position)}
            if first.casefold() in values and second.casefold() in values:
                return position, values[first.casefold()], values[second.casefold()]
            known += values.values()
        raise InputError(f"No grouping column has both {first!r} and {second!r}. {suggestion(first, known[:50])}")

    def differences(self, first: str, second: str) -> Iterator[ShareRecord]:
        """Yields the differences between two values of one column, for each combination of the others with both."""
        position, first, second = self._column_with(first, second)
        header = self.headers[position]
        paired = header in self.coded
        for of_head in self.heads:
            for key, one, other in _pairs(of_head.groups, position, first, second):
                difference = shares.difference(one.estimate, other.estimate, paired)
                alone = shares.difference(one.alone, other.alone, paired)
                mean = shares.difference(of_head.mean(one.estimate), of_head.mean(other.estimate), paired)
                for number, label in of_head.shown.items():
                    yield (
                        self._opening(of_head, key)
                        | {header: f"{first} less {second}", "label": label}
                        | _main_cells("difference", difference, number)
                        | self._mean_cells(mean)
                        | _cells(LABELS_ONLY, _figures(alone, number))
                    )


def _pairs(
    groups: Mapping[GroupKey, Group], position: int, first: str, second: str
) -> Iterator[tuple[GroupKey, Group, Group]]:
    for key, group in groups.items():
        other = groups.get((*key[:position], second, *key[position + 1 :]))
        if key[position] == first and other is not None:
            yield key, group, other
