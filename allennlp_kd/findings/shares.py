"""`kd-shares`: each label's share of each group of a corpus, for each of a model's heads."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple, Optional

import numpy as np
from more_itertools import map_reduce

from allennlp_kd.errors import InputError
from allennlp_kd.findings.groups import CodedColumn, Column, coded_column, columns_for, group_keys
from allennlp_kd.findings.labelled import read_labelled
from allennlp_kd.findings.llm_answers import for_corpus
from allennlp_kd.findings.share_table import FIGURES, Group, HeadShares, Shares
from allennlp_kd.findings.sources import Fitted, FittedHead
from allennlp_kd.findings.surveys import (
    Weighting,
    accept_sample,
    joint_survey,
    read_corpus,
    read_study,
    read_variables,
    require_labels,
    way_out,
)
from allennlp_kd.predict.corpus import CorpusReader, GroupKey
from allennlp_kd.predict.corpus_table import CorpusTable, Numbers
from allennlp_kd.predict.files import Options
from allennlp_kd.predict.group_shares import group_shares
from allennlp_kd.statistics import draws, shares
from allennlp_kd.statistics.coded_groups import Membership, coded_groups
from allennlp_kd.statistics.corpus_shares import Study, from_labels_alone, with_groups_merged
from allennlp_kd.statistics.group_scores import GroupScores, group_scores
from allennlp_kd.statistics.survey import Survey
from allennlp_kd.statistics.two_phases import product
from allennlp_kd.tables.headers import header_key
from allennlp_kd.tables.table import TableSource

logger = logging.getLogger(__name__)

MOST_GROUPS = 10_000
Notes = Sequence[tuple[int, str]]


class Breakdown(NamedTuple):
    """What `--by`, `--overall` and `--dates` say of the groups."""

    by: Sequence[str] = ()
    overall: bool = False
    dates: Optional[str] = None


class _Read(NamedTuple):
    """One head's `study`, the key of each of its groups, and the label that the model gives each row."""

    fitted: FittedHead
    reader: CorpusReader
    columns: list[Column]
    by_target: bool
    keys: list[GroupKey]
    study: Study
    predicted: np.ndarray

    def size(self, group: int) -> float:
        return len(self.study.corpus.members[group]) / len(self.study.corpus)


def _numbers_in_order(key: GroupKey) -> list[str]:
    return [value.zfill(9) if value.isdigit() else value for value in key]


@dataclass
class _Estimation:
    """Estimates one head after another. Its `breakdown` is by the corpus's own columns, and by the `coded` ones."""

    fitted: Fitted
    file: TableSource
    labelled: Optional[TableSource]
    options: Options
    weighting: Weighting
    breakdown: Breakdown
    coded: Sequence[CodedColumn]

    def _columns(self, corpus: CorpusTable) -> tuple[list[Column], bool]:
        """Returns the columns that --by names without the target's, and whether the shares are by target."""
        record, where = next(corpus.records())
        for column in self.coded:
            if header_key(column.name) in map(header_key, record):
                self.fitted.say_once(
                    [f"{column.name} is the coded variable, and not the corpus's column of that name."]
                )
        taken = [*FIGURES, *(column.name for column in self.coded)]
        by, overall, _ = self.breakdown
        if not corpus.model.card.has_targets:
            return columns_for(by, record, where, taken), False
        of_target = {"target", header_key(corpus.model.layout.roles_in(record).get("target"))}
        others = [given for given in by if header_key(given) not in of_target]
        return columns_for(others, record, where, [*taken, "target"]), not overall or len(others) < len(by)

    def read(self, head: FittedHead) -> _Read:
        table = read_labelled(head, self.labelled, needs_cells=bool(self.weighting.columns))
        require_labels(head, table)
        corpus = read_corpus(head, self.file, self.options)
        columns, by_target = self._columns(corpus)
        row_keys, labelled_keys = group_keys(corpus, table.records if table else [], columns, self.breakdown.dates)
        reader = CorpusReader(corpus, row_keys)
        keys = [key[: len(columns) + by_target] for key in reader.group_keys]
        groups = len(set(keys)) * np.prod([len(column.levels) for column in self.coded], dtype=float)
        if groups > MOST_GROUPS:
            raise InputError(
                f"{self.file} has {groups:,.0f} groups, and the most is {MOST_GROUPS:,}. Give fewer --by, or group "
                "dates by a longer period, as in --by date:month."
            )
        variables = read_variables(corpus, self.weighting.columns)
        study, predicted = read_study(head, reader, table, labelled_keys, variables, self.weighting)
        # The sample is checked target by target, also where the shares are over all of them.
        study = with_groups_merged(study, Numbers().of(keys))
        return _Read(head, reader, columns, by_target, list(dict.fromkeys(keys)), study, predicted)

    @cached_property
    def coded_heads(self) -> list[_Read]:
        heads = [self.read(self.fitted.heads[column.head]) for column in self.coded]
        for read in heads:
            accept_sample(read.fitted, read.reader.table, read.study)
        return heads

    def _scores(self, read: _Read, group: Survey) -> Optional[GroupScores]:
        return group_scores(group, read.fitted.judge.card.head.chosen) if self.breakdown.by or self.coded else None

    def by_columns(self, read: _Read) -> tuple[dict[GroupKey, Group], Notes]:
        study = read.study
        advice = way_out(read.fitted, read.reader.table, len(study.positions))
        counts, estimates, notes = group_shares(read.reader, study, read.predicted, advice)
        alone = from_labels_alone(study, estimates)
        reached = draws.groups_of(study.survey, study.corpus, study.draw)
        groups = {}
        for number, key in sorted(enumerate(read.keys), key=lambda pair: _numbers_in_order(pair[1])):
            has_sample = number in reached and alone[number].method != shares.NO_ESTIMATE
            scores = self._scores(read, reached[number] if has_sample else study.survey.of(np.zeros(0, int)))
            groups[key] = Group(counts[number], estimates[number], alone[number], scores, read.size(number))
        return groups, notes

    def _memberships(self) -> Iterator[tuple[GroupKey, Membership, np.ndarray]]:
        """Yields each combination of the coded values, its members, and the rows that the model gives it."""
        for levels in itertools.product(*(range(len(column.levels)) for column in self.coded)):
            pairs = list(zip(self.coded_heads, levels, strict=True))
            known = product([read.study.survey.phases.of_label(level) for read, level in pairs])
            expected = np.prod([read.study.survey.probabilities[:, level] for read, level in pairs], axis=0)
            given = np.all([read.predicted == level for read, level in pairs], axis=0)
            values = tuple(column.levels[level] for column, level in zip(self.coded, levels, strict=True))
            yield values, Membership(known, expected), given

    def by_coded(self, read: _Read) -> tuple[dict[GroupKey, Group], Notes]:
        accept_sample(read.fitted, read.reader.table, read.study)
        studies = [each.study for each in (read, *self.coded_heads)]
        survey = joint_survey([study.survey for study in studies])
        unreached = max(study.draw.unreached + study.draw.open_share for study in studies)
        rows_of = dict(enumerate(read.study.corpus.members))
        place = len(read.columns)
        ranked = []
        for values, membership, given in self._memberships():
            for number, group in coded_groups(survey, rows_of, membership, unreached).items():
                rows = rows_of[number]
                counts = np.bincount(read.predicted[rows[given[rows]]], minlength=survey.truth.shape[1])
                if counts.any() or group.part:
                    key = read.keys[number]
                    scores = self._scores(read, group.members)
                    of_group = Group(counts, group.estimate, group.alone, scores, read.size(number), group.part)
                    ranked.append((_numbers_in_order(key), (*key[:place], *values, *key[place:]), of_group))
        groups = {key: group for _, key, group in sorted(ranked, key=itemgetter(0))}
        return groups, list(_small_groups_note(groups.values()))


def _small_groups_note(groups: Iterable[Group]) -> Iterator[tuple[int, str]]:
    small = sum(group.estimate.sampling is None for group in groups)
    if small:
        few = f"{small:,} group(s) have under {shares.FEWEST_LABELS} labelled rows, and rest on those alone."
        yield logging.WARNING, f"{few} Label more rows, or give fewer --by."


def _log_once(notes_by_head: Mapping[str, Notes]) -> None:
    """Logs each note once, with the names of its heads unless all have it."""
    pairs = ((note, name) for name, notes in notes_by_head.items() for note in notes)
    for (level, note), names in map_reduce(pairs, itemgetter(0), itemgetter(1)).items():
        logger.log(level, "%s", note if len(names) == len(notes_by_head) else f"For {', '.join(names)}: {note}")


def _coded_among(by: Sequence[str], fitted: Fitted) -> tuple[list[CodedColumn], list[str]]:
    """Splits what --by names into coded variables and the corpus's own columns."""
    coded = {given: coded_column(given, fitted.kept.codebook) for given in by}
    distinct = list({column.head: column for column in coded.values() if column}.values())
    # A model's only question is no group for its own shares, so that name is a column's.
    if len(distinct) == len(fitted.heads):
        return [], list(by)
    return distinct, [given for given, column in coded.items() if column is None]


def estimate_shares(
    fitted: Fitted,
    file: TableSource,
    breakdown: Breakdown,
    labelled: Optional[TableSource],
    options: Options,
    weighting: Weighting,
    margin: Optional[float] = None,
) -> Shares:
    """
    Returns each label's share of each group of a corpus. It raises `InputError` if no group can be given one.

    # Parameters

    fitted : `Fitted`
        The model.
    file : `TableSource`
        The corpus.
    breakdown : `Breakdown`
        What makes the groups.
    labelled : `Optional[TableSource]`
        A table of labelled rows, in place of the model's own.
    options : `Options`
        How to read the corpus.
    weighting : `Weighting`
        The columns of weights and clusters.
    margin : `Optional[float]`, optional (default = `None`)
        The margin of error for which the labels that are needed are worked out.
    """
    if margin is not None and not 0 < margin < 0.5:
        raise InputError(f"The margin is {margin:g}, and must lie between 0 and 0.5. For 3 points, write 0.03.")
    fitted = for_corpus(fitted, file, labelled, options)
    codebook = fitted.kept.codebook
    coded, by = _coded_among(breakdown.by, fitted)
    estimation = _Estimation(fitted, file, labelled, options, weighting, breakdown._replace(by=by), coded)
    heads, errors = [], {}
    for position, (head, of_head) in enumerate(zip(codebook.heads, fitted.heads, strict=True)):
        if any(column.head == position for column in coded):
            continue
        try:
            read = estimation.read(of_head)
            groups, notes = estimation.by_coded(read) if coded else estimation.by_columns(read)
            if all(group.estimate.method == shares.NO_ESTIMATE for group in groups.values()):
                reasons = [note for level, note in notes if level >= logging.WARNING]
                raise InputError(" ".join([f"No share of {file} can be given.", *reasons]))
        except InputError as error:
            errors[head.name] = error
            continue
        model, sampled = of_head.kept, int(read.study.draw.in_sample.sum())
        left = len(read.study.corpus) - sampled
        heads.append(HeadShares(head, model.spelt_labels, model.card.head.scale, groups, sampled, left, notes))
    if not heads:
        raise next(iter(errors.values()))
    _log_once({each.head.name: each.notes for each in heads})
    for reason, names in map_reduce(errors, lambda name: str(errors[name])).items():
        logger.warning("There are no shares of %s. %s", ", ".join(names), reason)

    coded_names = [column.name for column in coded]
    headers = [column.name for column in read.columns] + coded_names + ["target"] * read.by_target
    names_questions = not codebook.only_question
    if names_questions and "question" in headers:
        raise InputError("The table of shares has a column named question already. Rename the one that --by names.")
    dated = next((column.name for column in reversed(read.columns) if column.period), None)
    return Shares(headers, dated, coded_names, heads, names_questions, margin)
