"""Decides whether findings may use a language model's answers.

The labelled rows show how the committee errs with the answers. That holds for a corpus only if its rows have answers
as often, and from the same model and prompt. Otherwise the committee without them is used, which is always right.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Optional

import numpy as np
from more_itertools import chunked

from allennlp_kd.data.codebook import Head
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.llm.columns import AnswerReader
from allennlp_kd.llm.record import asked_in
from allennlp_kd.llm.stored import StoredAnswers, read_answers
from allennlp_kd.model import bulk
from allennlp_kd.predict import files
from allennlp_kd.store.runs import Run
from allennlp_kd.tables.table import Table, TableSource

logger = logging.getLogger(__name__)

LARGEST_GAP = 0.05
"""The shares of corpus rows and of labelled rows that have an answer may differ by this much."""
MOST_CHANGED = 0.05
"""This share of the labelled rows may have another answer in the corpus than they had in the run."""

Learnt = Mapping[str, set[tuple[Optional[str], ...]]]
"""Each head's answer for the run's labelled rows, by their first text."""


def _run_of(fitted: Fitted) -> Optional[Run]:
    """Returns the run that has a committee with answers, if the model is that whole run or that committee."""
    if fitted.directory is None:
        return None
    run = Run(fitted.directory)
    run = run.parent if run.number == 0 else run
    return run if run.without_llm.result_file.is_file() else None


def _learnt(run: Run, stored: StoredAnswers, layout: Layout) -> Learnt:
    learnt = defaultdict(set)
    records = run.committee.predictions("validation")
    for record, *answers in zip(records, *(head.answers["validation"] for head in stored.heads), strict=True):
        learnt[record[layout.names[0]]].add(tuple(answers))
    return dict(learnt)


class _Tally:
    """Counts the rows of a table that have a text, a text that the run learnt from, and a changed answer.

    `answered` counts, for each head, those that have an answer.
    """

    def __init__(self, rows: Iterable[Row], reader: AnswerReader, heads: Sequence[Head], learnt: Learnt) -> None:
        self.rows = 0
        self.answered = np.zeros(len(heads), int)
        self.learnt = 0
        self.changed = 0
        for chunk in chunked((row for row in rows if row.first), bulk.ROWS_PER_CHUNK):
            by_head = reader.read(chunk)
            self.rows += len(chunk)
            self.answered += [own.is_given.sum() for own in by_head]
            labels = (own.named(head.labels) for head, own in zip(heads, by_head, strict=True))
            for row, *answers in zip(chunk, *labels, strict=True):
                if row.first in learnt:
                    self.learnt += 1
                    self.changed += int(tuple(answers) not in learnt[row.first])

    @property
    def shares(self) -> np.ndarray:
        return self.answered / max(self.rows, 1)


def _asked_alike(stored: StoredAnswers, tables: Iterable[TableSource]) -> bool:
    known = {(asked.model, asked.prompt) for asked in stored.asked}
    recorded = [
        asked for table in tables for column in filter(None, stored.columns) for asked in asked_in(table, column)
    ]
    return not known or {(asked.model, asked.prompt) for asked in recorded} <= known


def _objection(
    run: Run, fitted: Fitted, file: TableSource, labelled: Optional[TableSource], options: files.Options
) -> Optional[str]:
    """Returns why the answers can't be used for this corpus, or None if they can."""
    stored = read_answers(run)
    if stored is None:
        return "the run has not finished"
    if Table.of(file).is_stream:
        return "the corpus comes through a pipe"
    codebook = fitted.judge.codebook
    columns = tuple(filter(None, stored.columns))
    reader = AnswerReader(columns, codebook, fitted.settings.label_names if fitted.settings else None)
    layout = replace(fitted.judge.layout, encoding=options.encoding, sheet=options.sheet, carried=columns)
    if isinstance(layout, StanceLayout):
        layout = replace(layout, needs_target=False)
    learnt = _learnt(run, stored, layout)
    records, _ = bulk.records_at(file, files.with_columns(layout, options.columns), ())
    corpus = _Tally((row for _, row in records), reader, codebook.heads, learnt)
    if not corpus.answered.any():
        return f"the corpus has no answers in a column {' or '.join(columns)}"

    of_labelled = [np.array([head.share for head in stored.heads])]
    if labelled:
        rows = replace(fitted.layout, carried=columns, labelled=True, allow_blank=True).rows(labelled)
        new_rows = (row for row in rows if (row.label or row.votes) and row.first not in learnt)
        new = _Tally(new_rows, reader, codebook.heads, {})
        of_labelled += [new.shares] if new.rows else []
    for shares in of_labelled:
        for head, in_corpus, share in zip(codebook.heads, corpus.shares, shares, strict=True):
            if abs(in_corpus - share) > LARGEST_GAP:
                column = stored.columns[codebook.questions.index(head.question)]
                return (
                    f"{in_corpus:.0%} of the corpus's rows have an answer in {column}, and {share:.0%} of the "
                    "labelled rows"
                )
    if corpus.changed > MOST_CHANGED * corpus.learnt or not _asked_alike(stored, filter(None, [file, labelled])):
        return "the answers come from another model or prompt than those that the run learnt from"
    return None


def for_corpus(fitted: Fitted, file: TableSource, labelled: Optional[TableSource], options: files.Options) -> Fitted:
    """
    Returns the model whose judge reads a language model's answers, if those of the corpus can be used.

    # Parameters

    fitted : `Fitted`
        The model that the user named.
    file : `TableSource`
        The corpus.
    labelled : `Optional[TableSource]`
        The table of labelled rows that the user named, if any.
    options : `files.Options`
        How to read the corpus.
    """
    run = _run_of(fitted)
    if run is None:
        if fitted.judge.card.answered_share:
            raise InputError("This committee reads a language model's answers. Name the directory of its whole run.")
        return fitted
    whole = fitted if fitted.directory == run.directory else fitted.of(run.directory)
    objection = _objection(run, whole, file, labelled, options)
    if objection:
        logger.info(
            "The language model's answers are not used, since %s. The intervals hold without them. To narrow them, "
            "run kd-ask on all rows of the corpus, with the same model and codebook.",
            objection,
        )
        return whole
    logger.info("The committee uses the language model's answers. Only people's labels correct it.")
    if run.summary().best_generation == 0:
        return whole.of(run.committee.directory)
    return whole.of(run.directory, judge=run.committee.directory)
