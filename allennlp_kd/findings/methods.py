"""The methods paragraph of a finding: the model, the sample that corrected it, and the estimator."""

from collections.abc import Iterator, Sequence
from typing import Optional

import numpy as np

from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import vote_counts
from allennlp_kd.findings.labelled import read_labelled
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.report import methods
from allennlp_kd.statistics.coders import agreement
from allennlp_kd.tables.table import TableSource


def _of_model(fitted: Fitted) -> str:
    model = getattr(fitted.judge, "config", {}).get("model", {}).get("student", {})
    members = model.get("committee", model).get("members", [])
    return methods.of_card(fitted.judge.card, members, fitted.kept.card.taught)


def _of_separate_sample(fitted: Fitted, by_head: Sequence[Sequence[Row]]) -> Iterator[str]:
    sample = max(by_head, key=len)
    yield f"Its errors were measured on a sample of {len(sample):,} labelled texts."
    yield from methods.of_sampling([row.sampling_probability for row in sample])
    codebook = fitted.kept.codebook
    for question in codebook.questions:
        counts = [
            np.array([vote_counts(row, of_head.labels) for row in rows])
            for head, of_head, rows in zip(codebook.heads, fitted.heads, by_head, strict=True)
            if head.question == question and rows
        ]
        coders = [agreement(each, ordered=question.ordered) for each in counts]
        named = "" if codebook.only_question else f" for {question.name}"
        yield from methods.of_coders(coders, question.ordered, named)


def _of_second_look(fitted: Fitted, by_head: Sequence[Sequence[Row]]) -> Iterator[str]:
    counts = [0]
    for head, rows in zip(fitted.heads, by_head, strict=True):
        stored = head.judge.card.head.random_rows
        if rows:
            counts.append(sum(bool(row.answer.look and row.answer.look.before) for row in rows))
        elif stored:
            counts.append(len(stored.before_checks))
    if max(counts):
        yield (
            f"Of the labelled texts, {max(counts):,} were drawn with known probabilities and coded again, blind to the "
            "first label and to the model. Estimates are for the labels of that second look, by two-phase sampling."
        )


def methods_paragraph(fitted: Fitted, labelled: Optional[TableSource], estimator: str) -> str:
    """Returns the paragraph. `labelled` is the table that was given in place of the model's own rows, if one was."""
    sentences = [methods.of_run(fitted.directory) or _of_model(fitted)]
    tables = [read_labelled(head, labelled) if labelled else None for head in fitted.heads]
    by_head = [[row for _, row in table.records] if table else [] for table in tables]
    if labelled:
        sentences += _of_separate_sample(fitted, by_head)
    return " ".join([*sentences, *_of_second_look(fitted, by_head), estimator])
