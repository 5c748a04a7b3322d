"""Reads the rows of a fit, which may have a codebook, coders' votes, a language model's answers, or no labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Optional

from allennlp_kd.data.codebook import Codebook, plain_name
from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.data.definitions import described_hypotheses
from allennlp_kd.data.kinds import holds_claims
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import TIED, leaders
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.fitting import claims
from allennlp_kd.fitting.llm_columns import with_llm_columns
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.inputs.reading import Data, read_parts, table_reader, with_columns
from allennlp_kd.plugin.training.unlabelled import unlabelled_in
from allennlp_kd.settings import Settings

WIRING = Path(__file__).with_name("committee.libsonnet")


def given_codebook(data: Data) -> Optional[Codebook]:
    """Returns the codebook that the user gave. Without one, a `Dataset` has one that is made from the labels."""
    return data.reader.labels.codebook


def _check_codebook(settings: Settings, codebook: Codebook) -> None:
    """Refuses the settings that can't go with this codebook."""
    if settings.labels and settings.labels != codebook.outputs:
        raise InputError("The codebook lists the labels, so the setting labels would do nothing. Leave it out.")
    if "label" in (settings.columns or {}) and not codebook.only_question:
        raise InputError(
            "The setting columns names one column of labels, and this codebook has several questions. Give each "
            "question's column that question's name."
        )


def _reader_for(request: Request, codebook: Codebook) -> str:
    settings = request.settings
    table = request.tables[settings.first_file]
    is_claims = holds_claims(table, codebook, settings.columns, encoding=settings.encoding, sheet=settings.sheet)
    return "fever" if is_claims else "stance"


def _scored_outputs(names: Sequence[str], codebook: Codebook) -> list[str]:
    """Returns the logits that `scored_labels` names. A label alone is meant for every question that has it."""
    outputs = codebook.outputs
    meanings = defaultdict(list)
    for head in (head for head in codebook.heads if head.label is None):
        for label, output in zip(head.labels, outputs[head.columns], strict=True):
            meanings[plain_name(label)].append(output)
            meanings[plain_name(f"{head.name}:{label}")].append(output)
    for name in (name for name in names if plain_name(name) not in meanings):
        raise InputError(
            f"scored_labels has {name!r}, which is not a label of a question that takes one answer. "
            f"{suggestion(name, list(meanings))}"
        )
    return [output for name in names for output in meanings[plain_name(name)]]


def _with_student_hypothesis(request: Request, codebook: Codebook) -> Request:
    """An entailment student tests one sentence. Where it chooses between two labels, that is the first's definition."""
    given = request.settings.hypothesis
    described = described_hypotheses(codebook.questions[0]) or []
    if not given and len(described) == len(codebook.outputs) == 2:
        return request.knowing(hypothesis=described[0])
    return request.knowing(hypothesis=None) if isinstance(given, (list, dict)) else request


def _first_rows(request: Request, layout: Layout) -> list[Row]:
    """Reads the file that tells how all are read."""
    settings = request.settings
    file = settings.first_file
    rows = request.tables.rows(layout, file, "train") if settings.train else unlabelled_in(file, layout, request.tables)
    has_labels = settings.train and any(row.label or row.withheld for row in rows)
    if not (settings.labels or has_labels):
        raise InputError(
            f"{settings.first_file} has no labels to learn from. Label some rows, or name the labels to look for, "
            "as in --set labels=favor,against,none or --set labels=supports,refutes,nei."
        )
    return rows


def _tied_votes(rows: Sequence[Row]) -> list[Row]:
    """Returns a row for each leading vote of a tied row, since a label may occur only among those."""
    tied = [row for row in rows if row.withheld == TIED]
    return [row.labelled_as(vote) for row in tied for vote in leaders([vote for _, vote in row.votes])]


def read_data(request: Request, resumes: bool = False) -> tuple[Request, Data]:
    """Reads the rows. Returns them with the request, which now has a committee's wiring and all that they tell.

    A job that `resumes` goes on reading evidence as it began to.
    """
    settings = request.settings
    codebook = read_codebook(request.objects.get(settings.codebook, settings.codebook)) if settings.codebook else None
    if not (settings.train or settings.unlabelled_file):
        raise InputError("The setting train is null. Name the labelled rows, or give kd-fit --unlabelled FILE.")
    if codebook:
        _check_codebook(settings, codebook)
        request = request.vary(reader=settings.reader or _reader_for(request, codebook), labels=codebook.outputs)
        request = request.vary(scored_labels=_scored_outputs(settings.scored_labels or (), codebook) or None)
        request = _with_student_hypothesis(request, codebook)
    request = replace(request, additions=(WIRING,)).knowing(codebook=codebook and codebook.dumps(), taught_rows=None)
    request = with_columns(request)
    if not resumes:
        request = claims.with_reading(request)
    request = with_llm_columns(request, table_reader(request).layout)
    rows = _first_rows(request, table_reader(request).layout)
    return read_parts(request, rows if codebook else [*rows, *_tied_votes(rows)])
