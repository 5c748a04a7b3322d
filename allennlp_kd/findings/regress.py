"""`kd-regress`: a regression with a predicted label, corrected by the labelled rows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Optional

import numpy as np

from allennlp_kd.errors import InputError
from allennlp_kd.findings.coded import coded_variables
from allennlp_kd.findings.design_matrix import DesignMatrix, among, check_levels, complete_rows, values_of
from allennlp_kd.findings.formulas import Factor, Formula
from allennlp_kd.findings.groups import group_keys
from allennlp_kd.findings.labelled import read_labelled
from allennlp_kd.findings.llm_answers import for_corpus
from allennlp_kd.findings.pseudo_outcomes import PseudoOutcomes
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.findings.surveys import (
    Surveyed,
    Weighting,
    joint_survey,
    read_corpus,
    read_survey,
    read_variables,
    require_labels,
    what_the_model_added,
)
from allennlp_kd.findings.variables import Values
from allennlp_kd.predict.corpus_table import CorpusTable
from allennlp_kd.predict.files import Options
from allennlp_kd.report import methods
from allennlp_kd.statistics.families import FAMILIES, ORDERED, Family
from allennlp_kd.statistics.leverage import FEWEST_ROWS, Support
from allennlp_kd.statistics.likelihood import Cases, redundant_columns
from allennlp_kd.statistics.regression import Coefficients, Estimator, FirstCases
from allennlp_kd.statistics.shares import FEWEST_LABELS
from allennlp_kd.statistics.survey import Survey
from allennlp_kd.statistics.two_phases import joint_weights
from allennlp_kd.tables.table import Table, TableSource

logger = logging.getLogger(__name__)

LABELS_PER_TERM = 5


@dataclass
class Regression:
    """
    The result of `kd-regress`.

    # Parameters

    formula, family
        What was fitted.
    unit : `str`
        What the coefficients measure.
    terms : `list[dict[str, str]]`
        The cells that name each coefficient.
    corrected : `Coefficients`
        The estimates to report.
    labels_only : `Coefficients`
        Those from the labelled rows alone.
    naive : `Optional[np.ndarray]`
        Those that take every predicted label for true, if there are finite ones.
    rows, labelled_rows : `int`
        How many rows were used, and how many of them are labelled.
    pseudo_outcomes : `Optional[PseudoOutcomes]`
        Those, if they were asked for.
    """

    formula: str
    family: Family
    unit: str
    terms: list[dict[str, str]]
    corrected: Coefficients
    labels_only: Coefficients
    naive: Optional[np.ndarray]
    rows: int
    labelled_rows: int
    pseudo_outcomes: Optional[PseudoOutcomes]

    @property
    def estimator(self) -> str:
        """What a paper says of how the coefficients were found."""
        fitted = f"We fitted the {self.family.adjective} regression {self.formula} to"
        if not self.corrected.lam:
            return f"{fitted} the {self.labelled_rows:,} labelled texts, with robust standard errors."
        return f"{fitted} {self.rows:,} texts, of which {self.labelled_rows:,} are labelled. {methods.REGRESSION}"

    def table(self) -> Iterator[dict[str, Any]]:
        """Yields a record for each term."""
        figures = {name: getattr(self.corrected, name) for name in ("estimate", "std_error", "low", "high", "p_value")}
        figures["naive"] = np.full(len(self.terms), np.nan) if self.naive is None else self.naive
        figures["labels_only"] = self.labels_only.estimate
        figures["labels_only_std_error"] = self.labels_only.std_error
        figures["labels_only_low"], figures["labels_only_high"] = self.labels_only.low, self.labels_only.high
        figures["worth"] = self.corrected.worth.round()
        for number, term in enumerate(self.terms):
            is_given = np.isfinite(self.corrected.estimate[number])
            cells = {name: float(values[number]) for name, values in figures.items()}
            yield term | {name: cell if is_given and np.isfinite(cell) else None for name, cell in cells.items()}

    def what_the_model_added(self) -> str:
        """Returns a sentence on what the labels are worth with the model's help."""
        return what_the_model_added(self.labelled_rows, self.corrected.worth / self.labels_only.worth, "coefficient")


def _check_terms(design: DesignMatrix, known: Cases, predicted: Cases, survey: Survey) -> None:
    terms = design.coefficient_names()
    needed = max(FEWEST_LABELS, LABELS_PER_TERM * len(terms))
    if len(survey.sample) < needed:
        raise InputError(
            f"The formula's {len(terms)} term(s) need {needed} labelled rows at least, and {len(survey.sample)} have "
            "all its columns. Label more, or use fewer terms."
        )
    clusters = len(np.unique(survey.clusters[survey.sample]))
    if clusters < FEWEST_LABELS:
        raise InputError(
            f"The labelled rows lie in {clusters} cluster(s), and clustered errors need {FEWEST_LABELS}. Put that "
            "column in the formula in place of --cluster-by."
        )
    of_labelled = redundant_columns(known, np.ones(len(known)))
    of_all = redundant_columns(predicted, np.ones(len(predicted))) if of_labelled else []
    if of_all or of_labelled:
        names = ", ".join(design.terms[term].name for term in of_all or of_labelled)
        rows, way_out = ("In the corpus", "") if of_all else ("Among the labelled rows", "label more rows, or ")
        raise InputError(
            f"{rows}, the other terms determine {names}, so its effect can't be told from theirs. To mend that, "
            f"{way_out}leave one of them out of the formula."
        )


def _separation(formula: Formula, design: DesignMatrix, known: Cases) -> InputError:
    """Names a term that splits the labelled rows into two parts, of which one lacks an outcome."""
    blocks = list(known.blocks())
    predictors = np.concatenate([block.predictors for block in blocks])
    outcomes = np.concatenate([known.outcomes[block.positions] for block in blocks])
    fault = "never has one of its values" if len(design.levels) > 2 else "is always the same"
    cause = f"the predictors tell {formula.outcome} without error"
    for term, column in zip(design.terms, predictors.T, strict=True):
        parts = [outcomes[rows] for rows in (column == 0, column != 0) if rows.any()]
        if any((np.ptp(part, axis=0) == 0).any() for part in parts):
            cause = f"{term.name} marks off rows whose {formula.outcome} {fault}"
            break
    if (np.ptp(outcomes, axis=0) == 0).any():
        cause = f"{formula.outcome} {fault}"
    return InputError(
        f"Among the labelled rows, {cause}. That is called separation, and leaves the regression without finite "
        "coefficients. Label more rows, merge rare values, or give --family linear."
    )


def _name_refused_terms(terms: Sequence[Mapping[str, str]], support: Support) -> None:
    causes = {}
    for term, is_enough, has_too_few in zip(terms, support.is_enough, support.has_too_few, strict=True):
        if not is_enough:
            few = f"fewer than {FEWEST_ROWS} labelled rows or clusters carry it"
            causes[term["term"]] = few if has_too_few else "the corpus has values far beyond the labelled rows'"
    said = " ".join(f"{name} has no estimate, since {cause}." for name, cause in causes.items())
    message = f"{said} Label more such rows, merge rare values, or take the logarithm of a skewed number."
    if not support.is_enough.any():
        raise InputError(message)
    if causes:
        logger.warning("%s", message)


class _Rows(NamedTuple):
    """The rows that have every column of a formula. Each list has an entry for each coded variable."""

    corpus: CorpusTable
    positions: np.ndarray
    columns: dict[Factor, Values]
    coded: list[Mapping[Factor, Values]]
    surveys: list[Survey]
    """These have the kinds of label for labels."""
    guesses: list[np.ndarray]
    """1 for the kind of label that the model gives each row."""


def _by_kind(surveyed: Surveyed, kinds: np.ndarray, rows: np.ndarray) -> tuple[Survey, np.ndarray]:
    """Returns some rows' survey and the model's guesses, by kinds of label. The rest is freed before the next head."""
    survey, _, labels = surveyed
    by_kind = replace(survey, probabilities=survey.probabilities @ kinds, truth=survey.truth @ kinds)
    if survey.look:
        by_kind = by_kind.after(survey.look.merged(kinds))
    return by_kind.of(rows), kinds[labels[rows]]


def _read_rows(
    fitted: Fitted,
    file: TableSource,
    formula: Formula,
    family: Optional[str],
    labelled: Optional[TableSource],
    weighting: Weighting,
    options: Options,
) -> _Rows:
    file = Table.of(file)
    if labelled:
        # A mistake in the labels is told before a large corpus is read. The records are kept for every head.
        fitted.labelled_records(labelled)
    corpus = read_corpus(fitted.heads[0], file, options)
    coded = coded_variables(formula, fitted, next(corpus.records())[0])
    factors = [factor for factor in formula.factors if not any(factor in variable.values for variable in coded)]
    variables = read_variables(corpus, [*(factor.name for factor in factors), *weighting.columns])
    declared = {factor: file.categories(variables[factor.name].header) for factor in factors}
    columns = {factor: values_of(factor, variables[factor.name], declared[factor]) for factor in factors}
    rows = complete_rows(columns, variables, len(corpus))
    surveys, guesses = [], []
    for variable in coded:
        table = read_labelled(variable.fitted, labelled, needs_cells=True)
        require_labels(variable.fitted, table)
        corpus = variable.fitted.corpus(file, options)
        keys = group_keys(corpus, table.records if table else [], [], None)
        survey, guess = _by_kind(
            read_survey(variable.fitted, corpus, keys, table, variables, weighting), variable.kinds(), rows
        )
        surveys.append(survey)
        guesses.append(guess)

    outcome = formula.outcome
    is_text = outcome in columns and len(columns[outcome].levels) > 2 and not declared[outcome]
    if family == ORDERED.name and is_text and not variables[outcome.name].is_numeric():
        raise InputError(f"The order of {outcome}'s values is unknown. Give them as numbers, or as a pandas category.")
    columns = {
        factor: among(values, rows).with_reference(factor.reference, factor.name) for factor, values in columns.items()
    }
    return _Rows(corpus, rows, columns, [variable.by_kind() for variable in coded], surveys, guesses)


def regress(
    fitted: Fitted,
    file: TableSource,
    formula: Formula,
    family: Optional[str],
    labelled: Optional[TableSource],
    weighting: Weighting,
    options: Options,
    with_pseudo_outcomes: bool = False,
) -> Regression:
    """
    Returns the coefficients that the true labels of the whole corpus would give.

    # Parameters

    fitted : `Fitted`
        The model.
    file : `TableSource`
        The corpus.
    formula : `Formula`
        It names a predicted label, and columns of the corpus.
    family : `Optional[str]`
        One of `FAMILIES`. With None, it is `logit` for 0 or 1, `multinomial` for categories, and else `linear`.
    labelled : `Optional[TableSource]`
        A table of labelled rows, in place of the model's own.
    weighting : `Weighting`
        The columns of weights and clusters.
    options : `Options`
        How to read the corpus.
    with_pseudo_outcomes : `bool`, optional (default = `False`)
        Whether to give each row's corrected outcome too.
    """
    if family not in (None, *FAMILIES):
        raise InputError(f"The family is {family!r}, and must be one of {', '.join(FAMILIES)}.")
    fitted = for_corpus(fitted, file, labelled, options)
    rows = _read_rows(fitted, file, formula, family, labelled, weighting, options)
    if with_pseudo_outcomes and formula.outcome in rows.columns:
        raise InputError(
            f"Pseudo-outcomes correct a coded outcome, and {formula.outcome} is a column of the corpus. They can't "
            "stand in for a coded predictor. Put a coded variable before the ~, or leave out --pseudo-outcomes."
        )
    survey = joint_survey(rows.surveys)
    if not len(survey.sample):
        raise InputError("No labelled row has all the formula's columns. Fill them in, or leave some out.")
    check_levels(rows.columns, survey)
    design = DesignMatrix(formula, family, rows.columns, rows.coded, len(survey.weights))
    looks = [each.phases for each in rows.surveys]
    known = design.cases([look.last for look in looks], survey.sample)
    first = FirstCases(design.cases([look.first for look in looks], survey.sample), joint_weights(looks)[survey.sample])
    predicted = design.cases([each.probabilities for each in rows.surveys])
    _check_terms(design, known, predicted, survey)

    estimator = Estimator(design.family, known, predicted, survey, first)
    if estimator.is_separated:
        raise _separation(formula, design, known)
    _name_refused_terms(design.coefficient_names(), estimator.support)
    corrected = estimator.coefficients()
    pseudo_outcomes = None
    if with_pseudo_outcomes:
        values = estimator.pseudo_outcomes(corrected.lam)
        pseudo_outcomes = PseudoOutcomes(rows.corpus, rows.positions, values, design.levels)
    return Regression(
        formula.text,
        design.family,
        design.unit,
        design.coefficient_names(),
        corrected=corrected,
        labels_only=estimator.coefficients(lam=0),
        naive=estimator.uncorrected(design.cases(rows.guesses)),
        rows=len(predicted),
        labelled_rows=len(known),
        pseudo_outcomes=pseudo_outcomes,
    )
