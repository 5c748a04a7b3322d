"""Reads the labelled table that corrects `kd-shares` and `kd-regress`."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Optional

import numpy as np
import scipy

from allennlp_kd.data import provenance
from allennlp_kd.data.guesses import predicted_labels_among
from allennlp_kd.data.reviewed import Records
from allennlp_kd.data.second_look import second_look_of
from allennlp_kd.data.votes import as_first_counted, with_shares, with_votes_joined
from allennlp_kd.errors import InputError
from allennlp_kd.findings.sources import FittedHead
from allennlp_kd.model.card import SHORT_KEY, row_key, verbatim_key
from allennlp_kd.model.scorer import shares_of
from allennlp_kd.predict.corpus import TRAINED_ON, CorpusReader, GroupKey
from allennlp_kd.statistics.corpus import Labelled
from allennlp_kd.tables.headers import origins_of
from allennlp_kd.tables.table import TableSource

CHOSEN = "were not drawn at random"
LEAST_AGREEMENT_OF_COPIES = 0.99
BEYOND_CHANCE = 1e-6
NOT_PEOPLES = "Only people's labels can correct a model. Have a sample from kd-sample labelled, and give that instead."


class LabelledTable(NamedTuple):
    """The `records` that may correct shares, and why any others are `left_out`."""

    records: Records
    left_out: Counter[str]


def _run_records(fitted: FittedHead, needs_cells: bool) -> Records:
    """Returns the run's own labelled records if its card does not keep them all, or their other cells matter."""
    card = fitted.judge.card
    keys = card.head.random_rows.keys if card.head.random_rows else []
    # With unequal probabilities, it matters which copy of a text was drawn. Only its other cells tell that.
    needs_cells = needs_cells or bool(card.head.random_rows and card.head.random_rows.chances)
    if keys and set(keys) >= set(card.out_of_fold) and not needs_cells:
        return []
    if not (card.knows_training_rows and fitted.whole.has_file("train")):
        return []
    validation = fitted.whole.own_records("validation", "--labelled FILE")
    if validation and not card.out_of_fold:
        return validation
    return fitted.whole.own_records("train", "--labelled FILE") + validation


def _check_not_predicted(fitted: FittedHead, given: Records) -> None:
    record, row = given[0]
    layout = fitted.whole.layout
    questions = [question.name for question in layout.codebook.questions] if layout.codebook else []
    answers = {layout.roles_in(record).get("label"), *(f"{name}_label" for name in questions if name not in record)}
    predicted = sorted(predicted_labels_among(record) & answers)
    if predicted:
        raise InputError(
            f"{row.where}: the column {predicted[0]!r} holds what kd-predict wrote. {NOT_PEOPLES} If people did give "
            "every one of these labels, delete the columns of confidence and probabilities."
        )


def _was_edited(fitted: FittedHead, table: LabelledTable) -> bool:
    """Says whether the run's own table no longer has the rows and the first labels that its card has."""
    judge = fitted.judge
    stored = judge.card.head.random_rows
    if not (stored and stored.keys):
        return False
    trained = set() if judge.card.taught else set(judge.card.head.training_keys)
    then = Counter(pair for pair in zip(stored.keys, stored.gold, strict=True) if pair[0][:SHORT_KEY] not in trained)
    now = Counter((row_key(judge.layout.as_read(row)), judge.labels.index(str(row.label))) for _, row in table.records)
    return bool(then - now or (now - then and set(stored.keys) >= set(judge.card.out_of_fold) > set()))


def read_labelled(
    fitted: FittedHead, path: Optional[TableSource], needs_cells: bool = False
) -> Optional[LabelledTable]:
    """
    Returns the labelled rows of a table, or `None` if the model's card is to be used in its place.

    # Parameters

    fitted : `FittedHead`
        One head of the model.
    path : `Optional[TableSource]`
        The table that the user named, if any.
    needs_cells : `bool`, optional (default = `False`)
        Whether to read the run's own table, if it is still there, though the card has its rows.
    """
    given = fitted.with_own_answers(fitted.whole.labelled_records(path) if path else _run_records(fitted, needs_cells))
    if not given:
        return None
    if path:
        _check_not_predicted(fitted, given)
    fitted.whole.say_once(provenance.of_tables(origins_of(row.where for _, row in given), fitted.whole.layout))
    card, labels = fitted.judge.card, fitted.labels
    trained = set() if card.taught else set(card.head.training_keys)
    records = {row.where: record for record, row in given}
    table = LabelledTable([], Counter())
    for row in with_votes_joined(row for _, row in given):
        row = with_shares(row, labels)
        if not (row.label or row.withheld):
            continue
        resolved = labels.resolved(row) if row.first else None
        as_read = fitted.judge.layout.as_read(row)
        if not row.first:
            table.left_out["have no text"] += 1
        elif resolved is None:
            table.left_out[row.withheld or f"are labelled {row.label}"] += 1
        elif row.chosen:
            table.left_out[CHOSEN] += 1
        elif {row_key(as_read)[:SHORT_KEY], verbatim_key(as_read)[:SHORT_KEY]} & trained:
            table.left_out[TRAINED_ON] += 1
        else:
            table.records.append((records[row.where], as_first_counted(resolved, labels)))
    if not path and _was_edited(fitted, table):
        edited = (
            f"{fitted.whole.path('train')} was changed after the fit, so the labels that the run stored are used. To "
            "use the table as it is now, fit it again or give it with --labelled FILE."
        )
        fitted.whole.say_once([provenance.WARNING + edited])
        return None
    return table


def scored_rows(
    fitted: FittedHead, reader: CorpusReader, table: LabelledTable, groups: Sequence[Optional[GroupKey]]
) -> Labelled:
    """
    Returns the table's rows with the judge's probabilities.

    # Parameters

    fitted : `FittedHead`
        One head of the model.
    reader : `CorpusReader`
        It numbers the rows' texts, groups and targets.
    table : `LabelledTable`
        The labelled rows.
    groups : `Sequence[Optional[GroupKey]]`
        The group of each, where its record says which that is.
    """
    judge = fitted.judge
    rows = [row for _, row in table.records]
    keys = [row_key(judge.layout.as_read(row)) for row in rows]
    return Labelled(
        *reader.numbered(keys, groups, [row.group for row in rows]),
        probabilities=fitted.unseen_probabilities(rows),
        truth=shares_of(rows, judge.labels) if rows else np.zeros((0, len(judge.labels))),
        by_chance=np.array([row.drawn_at_random for row in rows], bool),
        designs=[row.design for row in rows],
        drift=judge.card.head.corrected_share,
        held_out=judge.card.knows_training_rows and judge.card.head.is_like_its_folds,
        left_out=table.left_out,
        look=second_look_of(rows, judge.labels),
    )


def check_not_the_models(fitted: FittedHead, table: LabelledTable, truth: np.ndarray, predicted: np.ndarray) -> None:
    """Refuses labels that agree with the model on new rows far more often than people's did, as its own would.

    `truth` has each record's label, and `predicted` the model's label for it, or -1 if it is not in the corpus.
    """
    judge = fitted.judge
    known = judge.card.head.known_rows
    is_new = (predicted >= 0) & np.array([judge.out_of_fold(row) is None for _, row in table.records], bool)
    agree = truth[is_new] == predicted[is_new]
    if not known.gold or len(np.unique(predicted[is_new])) < 2 or agree.mean() < LEAST_AGREEMENT_OF_COPIES:
        return
    agreed = judge.card.head.chosen(np.array(known.probabilities)) == known.gold
    counts = [[agree.sum(), (~agree).sum()], [agreed.sum(), (~agreed).sum()]]
    if scipy.stats.fisher_exact(counts, alternative="greater")[1] < BEYOND_CHANCE:
        raise InputError(
            f"{table.records[0][1].where}: {agree.mean():.0%} of these labels are the model's own, though it agreed "
            f"with people on only {agreed.mean():.0%} of their rows. So they seem to be its predictions. {NOT_PEOPLES}"
        )
