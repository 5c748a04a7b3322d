"""The steps of `kd-fit` that are taken once for each head: for each question, and each label of one that takes several.

The members and the student are shared. Each head has its own mix, temperature and threshold, and none of those depends
on another question.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from operator import attrgetter
from typing import Any, Optional

import msgspec
import numpy as np

from allennlp_kd.committee.each_head import EachHead
from allennlp_kd.committee.embeddings import Embeddings
from allennlp_kd.committee.folds import Fold
from allennlp_kd.committee.member import CrossValidation, NgramMember
from allennlp_kd.committee.mix import FittedMix, Labels, choose_mix, cross_fitted, fit_mix
from allennlp_kd.committee.several import fit_label_mix, usual_weights
from allennlp_kd.committee.zero_shot import ZeroShot
from allennlp_kd.data.codebook import Codebook, Head, Question
from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.designs import for_scoring, weights_for_fitting
from allennlp_kd.data.labels import spellings_in
from allennlp_kd.data.rows import Row
from allennlp_kd.model.card import Card
from allennlp_kd.model.head_card import HeadCard
from allennlp_kd.model.mixing import Mix
from allennlp_kd.model.row_keys import row_key
from allennlp_kd.model.scorer import gold_of, shares_of
from allennlp_kd.plugin.archives.calibrate import calibrate_at, choose_threshold, temperature_for
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.statistics.scores import Task
from allennlp_kd.store import runs

MIX_FOLDS = 10


def mix_without_labels(members: Sequence[Any], head: Head, voters: np.ndarray) -> Mix:
    """Returns the mix of a head that has too few labels to choose by.

    Of the members that read definitions, entailment models count, or else embeddings. N-grams are the last resort.
    """
    entailers = [isinstance(member, ZeroShot) and member.answers_untrained(head) for member in members]
    embeddings = [isinstance(member, Embeddings) for member in members]
    others = [
        member.answers(head)
        if isinstance(member, EachHead)
        else not isinstance(member, (ZeroShot, Embeddings, NgramMember))
        for member in members
    ]
    counted = voters & (np.array(entailers if any(voters & entailers) else embeddings) | others)
    weights = counted if counted.any() else voters
    return Mix(weights / weights.sum(), np.zeros(len(head.labels)))


def labels_of(rows: Sequence[Row], labels: Sequence[str]) -> Labels:
    """Returns the labels of one head's rows, weighted so that what is fitted to them holds for the corpus."""
    return Labels(gold_of(rows, labels), shares_of(rows, labels), weights_for_fitting(rows))


def fit_head(
    task: Task,
    members: np.ndarray,
    rows: Sequence[Row],
    folds: Sequence[Fold],
    usual: Optional[np.ndarray] = None,
    always_mixes: bool = False,
    has_teacher: bool = False,
) -> FittedMix:
    """Fits one head's mix and temperature to its labelled `rows`, and to the `members`' out-of-fold logits for them.

    The head of one of a question's several labels is given that question's `usual_weights`. Its mix favours neither
    answer, and so is calibrated as it is. Any other may take its best member alone, unless it `always_mixes`.
    Cheap members add little to a zero-shot teacher until labels are many, so its mix leans to the best member.
    """
    labelled = labels_of(rows, task.labels)
    if usual is not None:
        return cross_fitted(partial(fit_label_mix, usual), members, labelled, folds, lambda *_: 1.0)
    if always_mixes:
        return cross_fitted(partial(fit_mix, ordered=task.ordered), members, labelled, folds)
    repeated, _ = for_scoring(rows)

    def score(predicted: np.ndarray) -> float:
        return task.merit(labelled.gold[repeated], predicted[repeated])

    return choose_mix(members, labelled, folds, score, task.ordered, leans=has_teacher)


def fit_mixes(
    cards: Sequence[HeadCard],
    rows: Dataset,
    members: Sequence[Any],
    member_logits: np.ndarray,
    voters: np.ndarray,
    how: CrossValidation,
    always_mixes: bool = False,
) -> Iterator[FittedMix]:
    """Yields each head's mix, with calibrated logits for all `rows`, which for its labelled ones are out of fold.

    `voters` says, as (heads, members), which members answer each head.
    """
    heads = list(zip(rows.codebook.heads, cards, voters, strict=True))

    def of_labelled(head: Head, own_voters: np.ndarray) -> np.ndarray:
        return member_logits[:, :, head.columns][own_voters][:, rows.of_head(head).positions]

    @cache
    def usual(question: Question) -> np.ndarray:
        scored = [(head, own) for head, card, own in heads if head.question == question and card.has_score]
        labels = [labels_of(rows.of_head(head).rows, head.labels) for head, _ in scored]
        return usual_weights(list(zip((of_labelled(*pair) for pair in scored), labels, strict=True)))

    @cache
    def shared_folds(positions: tuple[int, ...]) -> list[Fold]:
        """Stratifying for each of a question's several labels would take longer than all their fits."""
        return how.folds([replace(rows[position], label="") for position in positions], MIX_FOLDS)

    for head, card, own_voters in heads:
        of_head = member_logits[:, :, head.columns]
        if not card.has_score:
            mix = mix_without_labels(members, head, own_voters)
            yield FittedMix(mix, 1.0, mix(of_head))
            continue
        labelled = rows.of_head(head)
        several = head.question.several
        folds = shared_folds(tuple(labelled.positions)) if several else how.folds(labelled.rows, MIX_FOLDS)
        pull = usual(head.question) if several else None
        has_teacher = any(isinstance(member, ZeroShot) for member in compress(members, own_voters))
        logits = of_labelled(head, own_voters)
        fitted = fit_head(card.task, logits, labelled.rows, folds, pull, always_mixes, has_teacher)
        mix = Mix(np.zeros(len(members)), fitted.mix.biases)
        mix.weights[own_voters] = fitted.mix.weights
        logits = mix(of_head) / fitted.temperature
        logits[labelled.positions] = fitted.out_of_fold
        yield FittedMix(mix, fitted.temperature, logits)


def _set_calibration(card: HeadCard, rows: Sequence[Row], logits: np.ndarray, temperature: Optional[float]) -> None:
    """Gives a head its temperature, which is fitted if it is None, and any threshold."""
    card.temperature = temperature or temperature_for(rows, logits, card.labels)
    choose_threshold(card, card.probabilities(logits[for_scoring(rows)[0]]))


def calibrated_copies(
    cards: Sequence[HeadCard], rows: Dataset, logits: np.ndarray, temperature: Optional[float] = None
) -> list[HeadCard]:
    """Returns the cards by which another model is scored, such as a member, given its out-of-fold `logits`."""
    copies = [msgspec.structs.replace(card) for card in cards]
    for head, card in zip(rows.codebook.heads, copies, strict=True):
        labelled = rows.of_head(head)
        if card.has_score:
            _set_calibration(card, labelled.rows, logits[labelled.positions, head.columns], temperature)
    return copies


def record_out_of_fold(
    classifier: Classifier,
    data: Data,
    logits: np.ndarray,
    temperatures: Sequence[float],
    wanted_accuracy: Optional[float],
) -> None:
    """Calibrates and scores a committee, given its out-of-fold `logits` and each head's temperature.

    Members learn from corrected labels. All else is fitted to the labels as first given, since corrections follow the
    model's own suggestions.
    """
    rows = data.dataset("validation")
    keys = list(map(row_key, rows))
    for head, card, temperature in zip(rows.codebook.heads, classifier.card.heads, temperatures, strict=True):
        first = rows.of_head(head)
        card.unanswered_keys = sorted(set(keys) - {keys[position] for position in first.positions})
        if first.rows:
            _set_calibration(card, first.rows, logits[first.positions, head.columns], temperature)
            learnt = data.dataset("train").of_head(head)
            corrected = dict(zip(learnt.positions, learnt.gold, strict=True))
            pairs = zip(first.positions, first.gold, strict=True)
            card.corrected_share = float(np.mean([corrected.get(position, gold) != gold for position, gold in pairs]))
    calibrate_at(temperatures, classifier, rows, logits, wanted_accuracy)
    classifier.record_scores("validation", rows, logits)
    classifier.card.out_of_fold = dict(zip(keys, logits.round(4).tolist(), strict=True))


def spell_as_written(card: Card, data: Data) -> None:
    """Lets predictions give each label as the training rows write it."""
    rows = data.dataset("train")
    for head, own in zip(rows.codebook.heads, card.heads, strict=True):
        written = spellings_in(rows.of_head(head).rows)
        are_numbers = bool(written) and all(type(spelling) is int for spelling in written.values())
        numbers = {name: int(name) for name in own.spellings if are_numbers and re.fullmatch(r"-?\d+", name)}
        own.spellings = own.spellings | numbers | written


def summarise(result: runs.Result, card: Card, codebook: Codebook, unseen_logits: np.ndarray) -> None:
    """Gives the result of a committee or its student the keys that sum up its questions.

    The interval is the mean of theirs, which holds however their errors are correlated. The coders' agreement is that
    of the head on which they agree least.
    """
    chosen = card.chosen(card.probabilities(unseen_logits))
    for head, of_head in zip(result.heads, chosen.T, strict=True):
        head.labels_given = len(set(of_head.tolist()))
    scored = [each for each, own in zip(codebook.questions, result.questions, strict=True) if own.scores]
    answers = (chosen[:, [head.question == each for head in codebook.heads]] for each in scored or codebook.questions)
    result.labels_given = min(len(np.unique(of_question, axis=0)) for of_question in answers)
    intervals = [each.intervals["validation"] for each in result.questions if "validation" in each.intervals]
    if intervals:
        low, high = np.mean(intervals, axis=0).tolist()
        result.interval = (low, high)
    coders = [head.coders for head in result.heads if head.coders]
    result.coders = min(coders, key=attrgetter("with_each_other"), default=None)
