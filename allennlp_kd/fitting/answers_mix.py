"""Adds a language model's answers to a committee that was fitted without them.

Each head gets one more mix, fitted as any other is, but only to the labelled rows that have an answer. Its two members
are the committee and the language model.
"""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, Optional

import numpy as np
from msgspec.structs import replace

from allennlp_kd.committee.language_model import (
    DOUBT,
    DOUBT_IN_A_MIX,
    CommitteeWithAnswers,
    two_members,
    usual_confidence,
)
from allennlp_kd.committee.member import CrossValidation
from allennlp_kd.committee.mix import shares_of_vote
from allennlp_kd.data.codebook import Head
from allennlp_kd.data.dataset import Dataset, HeadRows
from allennlp_kd.fitting.committee import holds_out_targets
from allennlp_kd.fitting.heads import fit_mixes, record_out_of_fold, summarise
from allennlp_kd.llm.columns import Answers
from allennlp_kd.model.head_card import HeadCard
from allennlp_kd.model.heads import overall_scores
from allennlp_kd.model.mixing import Mix
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.results import publishing
from allennlp_kd.plugin.running.training import finish_run
from allennlp_kd.settings import Settings
from allennlp_kd.store import runs
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)

MEMBER = "llm"
WEIGHT_WITHOUT_LABELS = math.log(DOUBT) / math.log(DOUBT_IN_A_MIX)
"""With this weight, an answer is about as confident as in a run that has no labels."""


class _AnsweredRows(Dataset):
    """Of each head's labelled rows, it has only those that the language model answered."""

    def __init__(self, rows: Dataset, answers: Sequence[Answers]) -> None:
        super().__init__(rows, rows.codebook)
        self._answered = {}
        for head, own in zip(rows.codebook.heads, answers, strict=True):
            labelled = rows.of_head(head)
            kept = np.flatnonzero(own.is_given[labelled.positions])
            positions = [labelled.positions[number] for number in kept]
            self._answered[head] = HeadRows(head, positions, [labelled.rows[number] for number in kept])

    def of_head(self, head: Head) -> HeadRows:
        return self._answered[head]


def _mix_with_few_labels(members: np.ndarray, labelled: HeadRows) -> Mix:
    """Takes the answers at their word, unless the few labels show that they err more often than the committee."""
    of_committee, of_answers = (members[:, labelled.positions].argmax(axis=2) != labelled.gold).sum(axis=1)
    weights = [0, WEIGHT_WITHOUT_LABELS] if of_answers <= of_committee else [1.0, 0]
    return Mix(np.array(weights), np.zeros(members.shape[2]))


def _fit_mixes(
    classifier: Classifier, rows: Dataset, committee: np.ndarray, temperatures: np.ndarray, how: CrossValidation
) -> tuple[np.ndarray, list[float]]:
    """Fits the model to the committee's raw out-of-fold logits.

    Returns its own, which are calibrated, and the answers' share of each head's vote.
    """
    model = classifier.model.student
    heads = rows.codebook.heads
    answers = model.answers.read(rows)
    answered = _AnsweredRows(rows, answers)
    confidences = list(map(usual_confidence, answers))
    logits = committee / temperatures
    by_head = zip(heads, answers, confidences, strict=True)
    members = np.dstack([two_members(logits[:, head.columns], own, usual) for head, own, usual in by_head])
    cards = [
        replace(card, has_score=card.has_score and bool(answered.of_head(head).rows))
        for head, card in zip(heads, classifier.card.heads, strict=True)
    ]
    voters = np.ones((len(heads), 2), bool)
    # A committee that was lucky on a few labels must not silence the answers.
    fitted = fit_mixes(cards, answered, [model.committee, model.answers], members, voters, how, always_mixes=True)

    mixes = []
    shares = []
    for head, card, own, (mix, temperature, out_of_fold) in zip(heads, cards, answers, fitted, strict=True):
        of_head = members[:, :, head.columns]
        if not card.has_score:
            mix = _mix_with_few_labels(of_head, answered.of_head(head))
            out_of_fold = mix(of_head)
        logits[own.is_given, head.columns] = out_of_fold[own.is_given]
        mixes.append(Mix(mix.weights / temperature, mix.biases / temperature))
        shares.append(shares_of_vote(mix, of_head[:, own.is_given])[1] if own.is_given.any() else 0.0)
    model.store(temperatures, confidences, mixes)
    return logits, shares


def _scores_alone(cards: Sequence[HeadCard], rows: Dataset, answers: Sequence[Answers]) -> list[runs.Scores]:
    """Returns each head's scores of the answers, on the labelled rows that have one."""
    answered = _AnsweredRows(rows, answers)
    scores = []
    for head, card, own in zip(rows.codebook.heads, cards, answers, strict=True):
        labelled = answered.of_head(head)
        groups = [row.group for row in labelled.rows]
        scores.append(card.task.label_scores(labelled.gold, own.chosen[labelled.positions], groups) if groups else {})
    return scores


def _with_member(
    others: Optional[Sequence[runs.MemberResult]], share: float, scores: Sequence[runs.Scores]
) -> list[runs.MemberResult]:
    """Returns the committee's members and then the language model, if it has `scores` or a `share` of the vote."""
    members = [replace(member, weight=(1 - share) * member.weight) for member in others or ()]
    return [*members, runs.MemberResult(MEMBER, share, 0, *scores)] if share or any(scores) else members


def _add_members(
    result: runs.Result, plain: runs.Result, classifier: Classifier, data: Data, shares: Sequence[float]
) -> None:
    cards = classifier.card.heads
    parts = [data.dataset(part) for part in ("validation", "test") if data.parts.get(part)]
    by_part = [_scores_alone(cards, rows, classifier.model.student.answers.read(rows)) for rows in parts]
    for head, without, share, *scores in zip(result.heads, plain.heads, shares, *by_part, strict=True):
        head.members = _with_member(without.members, share, scores)
    overall = [overall_scores(classifier.codebook, cards, scores) for scores in by_part]
    result.members = _with_member(plain.members, float(np.mean(shares)), overall)


def _fit(run: Run, classifier: Classifier, temperatures: np.ndarray, settings: Settings, data: Data) -> runs.Result:
    """`temperatures` calibrate the logits of the committee without the answers."""
    plain_run = run.parent.without_llm
    model = classifier.model.student
    rows = data.dataset("validation")
    how = CrossValidation(run.directory, settings.seed, whole_targets=holds_out_targets(settings, data))
    out_of_fold, shares = _fit_mixes(classifier, rows, plain_run.logits("validation"), temperatures, how)

    card = classifier.card
    card.scores = {}
    record_out_of_fold(classifier, data, out_of_fold, [1.0] * len(card.heads), settings.wanted_accuracy)
    card.answered_share = float(model.answers.answered(rows).mean())
    logits = {"validation": out_of_fold}
    for part in (part for part in data.parts if part not in ("train", "validation")):
        logits[part] = model.with_answers(plain_run.logits(part), model.answers.read(data.parts[part]))
        classifier.record_scores(part, data.dataset(part), logits[part])

    plain = plain_run.result()
    speed = plain.rows_per_second
    result = publishing.write_run(run, classifier, settings, data, logits, {}, speed, how.whole_targets)
    _add_members(result, plain, classifier, data, shares)
    summarise(result, card, classifier.codebook, out_of_fold)
    return result


def _with_answers(plain: Classifier, settings: Settings) -> Classifier:
    arguments: dict[str, Any] = {"columns": settings.llm_columns, "label_names": settings.label_names}
    model = plain.config["model"]
    reader = plain.config["dataset_reader"]
    reading = reader.get("reading", {})
    carried = [*reading.get("carried", ()), *arguments["columns"]]
    config = plain.config | {
        "model": model | {"student": {"type": "committee_with_answers", "committee": model["student"], **arguments}},
        "dataset_reader": reader | {"reading": reading | {"carried": carried}},
    }
    return plain.with_student(CommitteeWithAnswers(plain.model.vocab, plain.model.student, **arguments), config)


def add_answers(
    run: Run, plain: Optional[Classifier], settings: Settings, data: Data, job: Mapping[str, Any]
) -> Optional[Classifier]:
    """Writes the committee with the answers as a run, and returns it. Returns None if that run had finished.

    The committee without them has finished beside `run`. It is `plain`, unless an earlier command fitted it.
    """
    if run.is_finished:
        return None
    if plain is None or not plain.card.scores:
        plain = Classifier.load(run.parent.without_llm.directory, settings.device)
    temperatures = plain.card.temperatures
    classifier = _with_answers(plain, settings)
    result = finish_run(
        run, {**job, "kind": "run"}, settings, lambda: _fit(run, classifier, temperatures, settings, data)
    )
    logger.info("With the language model's answers it scores %.1f%%.", 100 * result.validation[data.task.headline])
    return classifier
