"""The cards and results of a model's heads: one for each question, or for each of a question's several labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Optional

import numpy as np

from allennlp_kd.data.codebook import YES, Codebook, Head, Question
from allennlp_kd.data.combined import for_head
from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.definitions import FEWEST_TO_SCORE, labels_with_scores, texts_by_label
from allennlp_kd.data.designs import for_scoring
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.sampling import split_key
from allennlp_kd.data.second_look import second_look_of
from allennlp_kd.data.votes import as_first_given, vote_counts
from allennlp_kd.model.card import Card
from allennlp_kd.model.head_card import HeadCard
from allennlp_kd.model.heads import question_score
from allennlp_kd.statistics.classification import confused_pairs
from allennlp_kd.statistics.coders import agreement
from allennlp_kd.statistics.intervals import counts_by_unit, interval_of_counts
from allennlp_kd.statistics.scores import Task
from allennlp_kd.statistics.two_phases import first_gold
from allennlp_kd.statistics.units import unit_numbers
from allennlp_kd.store import runs


def card_of(head: Head, train: Dataset, task: Task) -> HeadCard:
    """Returns the card of a head that has yet to be calibrated and scored. `task` is that of the whole run."""
    counts = Counter(row.label for row in train.of_head(head).rows)
    card = HeadCard(list(head.labels), task.kind, training_rows={label: counts[label] for label in head.labels})
    _, labelled = for_head(head, as_first_given(train))
    if head.label is not None:
        texts = texts_by_label(labelled)
        card.has_score = min(texts[label] for label in head.labels) >= FEWEST_TO_SCORE
        card.scored_labels = [YES]
        card.threshold = 0.5
        return card
    card.has_score = len(set(map(split_key, labelled))) >= 2 * FEWEST_TO_SCORE
    by_output = dict(zip(task.labels[head.columns], head.labels, strict=True))
    card.scored_labels = [by_output[name] for name in task.scored_labels or () if name in by_output] or None
    if train.codebook.is_given:
        card.spellings = dict(zip(head.labels, head.question.labels, strict=True))
        card.scored_labels = card.scored_labels or labels_with_scores(card.task.averaged, labelled)
        card.scale = head.question.scale if head.question.ordered else []
    return card


def _heads_of(question: Question, codebook: Codebook, card: Card) -> list[tuple[Head, HeadCard]]:
    return [pair for pair in zip(codebook.heads, card.heads, strict=True) if pair[0].question == question]


def _interval(
    heads: Sequence[tuple[Head, HeadCard]], rows: Dataset, logits: np.ndarray, whole_targets: bool
) -> tuple[float, float]:
    """Returns the 95% interval of the mean F1 of the scored labels of these heads."""
    answered = sorted({position for head, _ in heads for position in rows.of_head(head).positions})
    repeated, in_proportion = for_scoring([rows[position] for position in answered])
    positions = np.array(answered)[repeated]
    keys = [str(row.target).casefold() if whole_targets else split_key(row) for row in in_proportion]
    units = unit_numbers(keys, len(keys))
    counts = []
    for head, card in heads:
        labelled = rows.of_head(head)
        if card.has_score and labelled.rows:
            gold = np.full(len(rows), -1)
            gold[labelled.positions] = labelled.gold
            own = gold[positions] >= 0
            gold = gold[positions[own]]
            predicted = card.predicted(logits[positions[own], head.columns])
            look = second_look_of(
                [labelled.rows[at] for at in np.searchsorted(labelled.positions, positions[own])], head.labels
            )
            of_all = counts_by_unit(gold, predicted, len(card.labels), units[own], units.max() + 1, look)
            counts.append(of_all[:, :, card.task.headline_indices(gold)])
    return interval_of_counts(np.concatenate(counts, axis=2), units)


def _head_result(
    head: Head, card: HeadCard, rows: Dataset, logits: Optional[np.ndarray], names: LabelSet
) -> runs.HeadResult:
    """`logits` are the model's for the validation `rows`. A committee's student has none, as it learnt from them."""
    result = runs.HeadResult(
        head.label, card.task, card.training_rows, card.scores, card.threshold, card.temperature, card.abstention
    )
    labelled = rows.of_head(head)
    if logits is None or not labelled.rows:
        return result
    predicted = card.predicted(logits[labelled.positions, head.columns])
    counts = np.array([vote_counts(row, names.of_head(head)) for row in labelled.rows])
    result.coders = agreement(counts, predicted, card.ordered)
    result.labels_given = len(set(predicted.tolist()))
    if head.label is None:
        spelt = head.question.labels
        pairs = confused_pairs(labelled.gold, predicted, len(spelt))
        result.confused = [(spelt[first], spelt[second], one_way, other) for first, second, one_way, other in pairs]
    return result


def question_results(
    card: Card, parts: Mapping[str, Dataset], logits: Mapping[str, np.ndarray], names: LabelSet, whole_targets: bool
) -> list[runs.QuestionResult]:
    """Returns what a run stores of each question. `logits` are the model's for those `parts` that it was scored on.

    With `whole_targets`, the validation rows' intervals are for new targets.
    """
    validation = parts["validation"]
    codebook = validation.codebook
    results = []
    for question in codebook.questions:
        heads = _heads_of(question, codebook, card)
        by_head = [_head_result(*pair, validation, logits.get("validation"), names) for pair in heads]
        result = runs.QuestionResult(question.name, by_head, {}, {})
        for part in card.scores:
            score = question_score(codebook, card.heads, question, [each.scores.get(part, {}) for each in card.heads])
            if score is not None:
                result.scores[part] = score
            if score is not None and part in logits:
                by_target = whole_targets and part == "validation"
                result.intervals[part] = _interval(heads, parts[part], logits[part], by_target)
        results.append(result)
    return results


def stored_labels(rows: Dataset) -> list[dict[str, Any]]:
    """Returns what a predictions file holds of each row's answers, as lists with an entry or None for each head.

    After a second look, an entry of `second_look` has the first label, the probability of a check, and if it had one.
    """
    heads = rows.codebook.heads
    stored: list[dict[str, Any]] = [{"labels": [None] * len(heads)} for _ in rows]
    for number, head in enumerate(heads):
        labelled = rows.of_head(head)
        for position, row in zip(labelled.positions, labelled.rows, strict=True):
            stored[position]["labels"][number] = row.label
        look = second_look_of(labelled.rows, head.labels)
        if look:
            firsts = [head.labels[index] for index in first_gold(look, labelled.gold)]
            entries = zip(firsts, look.chances.tolist(), look.checked.tolist(), strict=True)
            for position, entry in zip(labelled.positions, entries, strict=True):
                stored[position].setdefault("second_look", [None] * len(heads))[number] = entry
    return stored
