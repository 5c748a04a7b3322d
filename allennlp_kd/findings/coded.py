"""Finds which names in a formula are coded variables, which a model predicts, and which are columns of the corpus."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Optional

import numpy as np

from allennlp_kd.data.cells import label_key
from allennlp_kd.data.codebook import YES
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.findings.formulas import CATEGORIES, LOGARITHM, Factor, Formula
from allennlp_kd.findings.sources import Fitted, FittedHead
from allennlp_kd.findings.variables import Values

logger = logging.getLogger(__name__)


class _Name(NamedTuple):
    """A `name` for some `values` of a `head`'s labels, and the name that also gives the question."""

    name: str
    full_name: str
    head: int
    values: Values
    is_question: bool = False


def _names(number: int, fitted: FittedHead) -> Iterator[_Name]:
    model = fitted.kept
    head = model.head
    question = head.question.name
    spelt = list(map(str, model.spelt_labels))
    if head.label:
        by_label = [(head.label, np.array([float(label == YES) for label in model.labels]))]
    else:
        scale = model.card.head.scale
        whole = Values(np.array(scale), []) if scale else Values(np.arange(len(spelt)), spelt)
        yield _Name(question, question, number, whole, is_question=True)
        by_label = [*zip(spelt, np.eye(len(spelt)), strict=True)]
        by_label += [(key, row) for key, (name, row) in zip(model.labels, by_label, strict=True) if key != name.lower()]
    for label, numbers in by_label:
        for name in (label, f"{question}_{label}"):
            yield _Name(name, f"{question}_{label}", number, Values(numbers, []))


def _key(name: str) -> str:
    return label_key(name.lower())


def _meaning(factor: Factor, names: Sequence[_Name], headers: Sequence[str]) -> Optional[_Name]:
    """Returns the coded variable that a factor names, or None if it names a column."""
    matches = [name for name in names if _key(name.name) == _key(factor.name)]
    columns = [header for header in headers if _key(header) == _key(factor.name)]
    if not matches:
        return None
    match = next((name for name in matches if name.is_question), matches[0])
    if match.is_question:
        if columns:
            logger.info(
                "%s is the coded variable. The corpus's column %r is taken for its answers.", factor, *columns[:1]
            )
        return match
    if columns:
        is_label = any(name.name == factor.name for name in matches)
        if is_label == (factor.name in columns):
            raise InputError(
                f"{factor.name} may be the label or the corpus's column {columns[0]!r}. For the label, write "
                f"{match.full_name}. For the column, rename it."
            )
        if not is_label:
            logger.info("%s is the corpus's column. For the label, write %s.", factor.name, match.full_name)
            return None
        logger.info("%s is the label. For the corpus's column, write %s.", factor.name, columns[0])
    if len({name.head for name in matches}) > 1:
        raise InputError(f"More than one question has the label {factor.name}. Write it as in {match.full_name}.")
    return match


@dataclass
class CodedVariable:
    """
    The factors of a formula that come from one head of a model.

    # Parameters

    fitted : `FittedHead`
        That head.
    values : `dict[Factor, Values]`
        Each factor's value for each label.
    """

    fitted: FittedHead
    values: dict[Factor, Values]

    def kinds(self) -> np.ndarray:
        """Returns, as (labels, kinds), 1 where a label is of a kind. Labels that the formula treats alike are one."""
        by_label = np.array([values.numbers for values in self.values.values()]).T
        distinct, kind_of_label = np.unique(by_label, axis=0, return_inverse=True)
        return np.eye(len(distinct))[kind_of_label.ravel()]

    def by_kind(self) -> Mapping[Factor, Values]:
        """Returns each factor's value for each of `kinds`."""
        labels = self.kinds().argmax(axis=0)
        return {factor: Values(numbers[labels], levels) for factor, (numbers, levels) in self.values.items()}


def coded_variables(formula: Formula, fitted: Fitted, headers: Iterable[str]) -> list[CodedVariable]:
    """Returns the formula's coded variables, the outcome's first. `headers` are the corpus's."""
    heads = fitted.heads
    names = [name for number, head in enumerate(heads) for name in _names(number, head)]
    columns = list(map(str, headers))
    by_head: dict[int, dict[Factor, Values]] = {}
    for factor in formula.factors:
        name = _meaning(factor, names, columns)
        if name is None:
            continue
        if factor.function == LOGARITHM:
            raise InputError(f"The formula can't have {factor}, since the model predicts it. Write {factor.name}.")
        values = name.values.as_categories() if factor.function == CATEGORIES else name.values
        by_head.setdefault(name.head, {})[factor] = values.with_reference(factor.reference, factor.name)
    if not by_head:
        advice = suggestion(formula.outcome.name, [name.name for name in names])
        raise InputError(f"The formula names nothing that the model predicts. {advice}")
    if any(formula.outcome in values and len(values) > 1 for values in by_head.values()):
        raise InputError(f"The outcome {formula.outcome} and a predictor answer the same question. Leave one out.")
    return [CodedVariable(heads[number], values) for number, values in by_head.items()]
