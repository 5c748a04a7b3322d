"""Joins a corpus, its predictions and its labelled rows into a `Survey`, for shares and regressions."""

import logging
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Optional

import numpy as np

from allennlp_kd.data import provenance
from allennlp_kd.errors import InputError
from allennlp_kd.findings.labelled import LabelledTable, check_not_the_models, scored_rows
from allennlp_kd.findings.sources import FittedHead
from allennlp_kd.findings.variables import Variable
from allennlp_kd.predict.corpus import CorpusReader, GroupKey
from allennlp_kd.predict.corpus_table import CorpusTable
from allennlp_kd.predict.files import Options
from allennlp_kd.predict.group_shares import FINISH_THE_SHEET, OBJECTIONS, WAY_OUT, WITHOUT_THE_MODEL
from allennlp_kd.statistics import draws, shares
from allennlp_kd.statistics.corpus import Corpus, Labelled
from allennlp_kd.statistics.corpus_shares import Study, study_of
from allennlp_kd.statistics.survey import Survey
from allennlp_kd.tables.table import TableSource

logger = logging.getLogger(__name__)

LARGEST_OPEN_SHARE = 0.01
"""If more of the corpus than this had a sampling probability of 0, the labelled rows can't stand for it."""
LARGEST_SKIPPED_SHARE = 0.03
"""A regression can't allow for skipped rows, so it takes no sample that has more of them than this."""
NEXT_ROUND = 400
LEAST_GAIN = 1.05
"""A model that makes the labels worth less than this many times their number is said to add next to nothing."""


class Weighting(NamedTuple):
    """The columns that `--weight` and `--cluster-by` name."""

    weight: Optional[str] = None
    cluster_by: Optional[str] = None

    @property
    def columns(self) -> list[str]:
        """Those of the two that were given."""
        return [name for name in self if name]

    def describe(self) -> str:
        """Returns what a paper says of them, with a space before each sentence."""
        weighted = f" Rows were weighted by {self.weight}." if self.weight else ""
        return weighted + (f" The intervals allow for clustering by {self.cluster_by}." if self.cluster_by else "")


class Surveyed(NamedTuple):
    """The `survey`, the `corpus` that it was made from, and the label that the model gives each row."""

    survey: Survey
    corpus: Corpus
    predicted: np.ndarray


def require_labels(fitted: FittedHead, table: Optional[LabelledTable]) -> None:
    """Refuses a head for which neither the model nor the `table` has labels to correct a finding by."""
    if table is None and not fitted.judge.card.is_calibrated:
        raise InputError(
            "Shares and regressions need labelled rows to correct the model by, and none have checked this one. "
            "Label a random sample of the corpus, and give it with --labelled FILE."
        )


def read_corpus(fitted: FittedHead, file: TableSource, options: Options) -> CorpusTable:
    """Returns the corpus with one head's predictions, and refuses one without any text."""
    corpus = fitted.corpus(file, options)
    if not len(corpus):
        raise InputError(f"No row of {file} has a text. Name another file.")
    if corpus.facts.blank:
        blank = f"{corpus.facts.blank:,} row(s) have no text or a deleted one, and count in no finding."
        fitted.whole.say_once([provenance.WARNING + blank])
    return corpus


def read_variables(corpus: CorpusTable, names: Sequence[str]) -> dict[str, Variable]:
    """Returns the named columns of the rows that count."""
    variables = {name: Variable(name, *next(corpus.records())) for name in names}
    for record, where in corpus.records() if variables else ():
        for variable in variables.values():
            variable.add(record, where)
    return variables


def _weights(variable: Variable) -> np.ndarray:
    weights = variable.numbers()
    wrong = np.flatnonzero(~(weights >= 0))
    if len(wrong):
        raise InputError(
            f"{variable.place_of(wrong[0])}: the weight in {variable.header!r} is missing or below 0, as in "
            f"{len(wrong):,} row(s) in all. Give each row a weight. A row with 0 does not count."
        )
    return weights


def _clusters(variable: Variable) -> np.ndarray:
    codes, levels = variable.categories()
    is_blank = codes < 0
    if is_blank.any():
        logger.warning(
            "%d rows have no %r, and each is taken for a cluster of its own.", is_blank.sum(), variable.header
        )
    return np.where(is_blank, len(levels) + np.cumsum(is_blank) - 1, codes)


def _marks(
    corpus: Corpus, labelled: Labelled, records: Sequence[Mapping[str, Any]], variables: Sequence[Variable]
) -> np.ndarray:
    """Numbers the corpus's rows and then the labelled ones by their cells, which tell a text's copies apart."""
    marks = np.concatenate([corpus.groups, labelled.groups]) + 1
    for variable in variables if records else ():
        cells = np.concatenate(variable.marks(records)) + 1
        marks = np.unique(marks * (cells.max() + 1) + cells, return_inverse=True)[1]
    return marks


def way_out(fitted: FittedHead, table: CorpusTable, labelled_rows: int) -> str:
    """Says how to draw a round that can reach every row of the corpus, with a command that runs as it is."""
    if table.source is None:
        return WAY_OUT
    file, options = table.source
    output = next(name for number in count(2) if not Path(name := f"round_{number}.xlsx").exists())
    size = min(NEXT_ROUND, max(len(table) - labelled_rows, 1))
    command = ["kd-sample", str(file), "--output", output, "--size", str(size)]
    if fitted.whole.directory and fitted.judge.card.knows_training_rows and not options.targets:
        command += ["--model", str(fitted.whole.directory)]
    flags = {"encoding": options.encoding, "sheet": options.sheet}
    flags |= {f"{role}-column": header for role, header in options.columns.items()}
    command += [f"--{flag}={value}" for flag, value in flags.items() if value]
    return (
        "Draw a round from the corpus as it is now. Then label it, put its rows below any earlier ones, and give that "
        f"table with --labelled FILE. To draw it, run:\n  {shlex.join(command)}"
    )


def check_draw(study: Study, advice: str) -> None:
    """Refuses a sample that does not stand for the whole corpus."""
    draw = study.draw
    if draw.objection == draws.OUT_OF_ORDER:
        raise InputError(OBJECTIONS[draw.objection])
    if draw.in_sample.sum() < shares.FEWEST_LABELS:
        raise InputError(f"{OBJECTIONS[draw.objection or draws.TOO_FEW]} {advice}")
    if draw.skipped > LARGEST_SKIPPED_SHARE:
        raise InputError(
            f"{draw.skipped:.0%} of the sample's rows were skipped, and may be unlike the rest. {FINISH_THE_SHEET}"
        )
    open_share = draw.open_share + draw.added
    if open_share > LARGEST_OPEN_SHARE:
        which = f", to judge by {' and by '.join(draw.reasons)}" if draw.reasons else ""
        raise InputError(f"No labelled row stands for {open_share:.0%} of the corpus's rows{which}. {advice}")


def _what_it_rests_on(study: Study) -> Iterator[str]:
    draw = study.draw
    for reason, left_out in study.labelled.left_out.items():
        yield f"{left_out:,} labelled rows that {reason} are left out."
    yield f"{draw.in_sample.sum():,} labelled rows correct the model."
    if draw.objection:
        yield f"{provenance.WARNING}Some labelled rows stand only for themselves. {OBJECTIONS[draw.objection]}"
    if draw.weighted_by:
        yield f"They are weighted back to the corpus by {' and by '.join(draw.weighted_by)}."
    if not study.labelled.held_out:
        yield f"The estimates rest on the labelled rows alone. {WITHOUT_THE_MODEL}"


def accept_sample(fitted: FittedHead, table: CorpusTable, study: Study) -> None:
    """Says what a finding rests on, or raises `InputError` if the labelled rows are no sample of the whole corpus."""
    check_draw(study, way_out(fitted, table, len(study.positions)))
    fitted.whole.say_once(_what_it_rests_on(study))


def read_study(
    fitted: FittedHead,
    reader: CorpusReader,
    table: Optional[LabelledTable],
    labelled_keys: Sequence[Optional[GroupKey]],
    variables: Mapping[str, Variable],
    weighting: Weighting,
) -> tuple[Study, np.ndarray]:
    """Scores the corpus, and returns it with its labelled rows, and the label that the model gives each row."""
    weights = _weights(variables[weighting.weight]) if weighting.weight else None
    clusters = _clusters(variables[weighting.cluster_by]) if weighting.cluster_by else None
    corpus, predicted = reader.read(weights, clusters)
    labelled = scored_rows(fitted, reader, table, labelled_keys) if table else reader.rows_on_card()
    records = [record for record, _ in table.records] if table else []
    study = study_of(corpus, labelled, _marks(corpus, labelled, records, list(variables.values())))
    if table:
        of_labelled = np.where(study.positions >= 0, predicted[study.positions], -1)
        check_not_the_models(fitted, table, labelled.truth.argmax(axis=1), of_labelled)
    return study, predicted


def read_survey(
    fitted: FittedHead,
    corpus_table: CorpusTable,
    keys: tuple[Sequence[GroupKey], Sequence[Optional[GroupKey]]],
    table: Optional[LabelledTable],
    variables: Mapping[str, Variable],
    weighting: Weighting,
) -> Surveyed:
    """
    Scores the corpus, and returns it as a survey. It raises `InputError` if the labelled rows are no sample of it.

    # Parameters

    fitted : `FittedHead`
        One head of the model.
    corpus_table : `CorpusTable`
        The corpus.
    keys : `tuple[Sequence[GroupKey], Sequence[Optional[GroupKey]]]`
        The group of each of its rows, and of each of the labelled rows.
    table : `Optional[LabelledTable]`
        The labelled rows, unless those on the model's card are to be used.
    variables : `Mapping[str, Variable]`
        The columns that the finding uses, with those of `weighting`.
    weighting : `Weighting`
        The columns of weights and clusters.
    """
    corpus_keys, labelled_keys = keys
    reader = CorpusReader(corpus_table, corpus_keys)
    study, predicted = read_study(fitted, reader, table, labelled_keys, variables, weighting)
    accept_sample(fitted, corpus_table, study)
    return Surveyed(study.survey, study.corpus, predicted)


def joint_survey(surveys: Sequence[Survey]) -> Survey:
    """Returns the first survey with the sample that has every coded variable, whose weights were checked."""
    smallest = min(surveys, key=lambda survey: len(survey.sample))
    lacking = sum(len(np.setdiff1d(smallest.sample, survey.sample)) for survey in surveys)
    if lacking:
        raise InputError(
            f"{lacking:,} answers are missing in labelled rows that answer another of the finding's questions. Code "
            "those rows for all of its questions."
        )
    uses_model = np.all([survey.judged > 0 for survey in surveys], axis=0)
    return replace(
        surveys[0], labelled=smallest.labelled, chances=smallest.chances, judged=smallest.judged * uses_model
    )


def what_the_model_added(labelled_rows: int, gains: np.ndarray, figure: str) -> str:
    """Returns one sentence. `gains` has each figure's worth with the model over its worth without it."""
    known = gains[np.isfinite(gains)]
    if not len(known):
        return f"No {figure} is estimated from a sample, so what the model adds to the labels is not known."
    gain = float(np.median(known))
    verdict = "The model helped" if gain >= LEAST_GAIN else "The model added next to nothing"
    return (
        f"{verdict}: with it, the {labelled_rows:,} labels make the median {figure} as exact as "
        f"{labelled_rows * gain:,.0f} would alone."
    )
