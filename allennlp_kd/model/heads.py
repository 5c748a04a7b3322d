"""Each head of a model as a model of its own, so that whatever works for one question works for several."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Optional

import numpy as np
from more_itertools import map_reduce

from allennlp_kd.data.codebook import Codebook, Question
from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.rows import Row
from allennlp_kd.model.head_card import HeadCard
from allennlp_kd.model.journal import Journal
from allennlp_kd.model.scorer import Answered
from allennlp_kd.model.trained import TrainedModel
from allennlp_kd.statistics.calibration import log_loss
from allennlp_kd.statistics.scores import shared_means
from allennlp_kd.store.runs import Scores


class HeadModel(TrainedModel):
    """One head of a model. Its layout is the whole model's, and its `card.head` is the whole model's own.

    # Parameters

    journal : `Journal`
        That of the whole model. All its heads share it, so that a row is scored once.
    position : `int`
        The head's place among the codebook's.
    """

    def __init__(self, journal: Journal, position: int) -> None:
        whole = journal.model
        super().__init__(whole.card.of_head(position), whole.layout)
        self.head = whole.codebook.heads[position]
        self.fingerprint = whole.fingerprint and f"{whole.fingerprint}, head {position}"
        self._journal = journal

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook.of_labels(self.labels)

    def explained(self, rows: Sequence[Row]) -> Answered:
        logits, details = self._journal.explained(rows)
        return logits[:, self.head.columns], details

    def count_cut(self, rows: Sequence[Row]) -> int:
        return self._journal.model.count_cut(rows)


def heads_of(model: TrainedModel) -> list[HeadModel]:
    """Returns each of the model's heads, of which there may be one."""
    journal = Journal(model, model.kept_answers)
    return [HeadModel(journal, position) for position in range(len(model.card.heads))]


def scores_by_head(cards: Sequence[HeadCard], rows: Dataset, logits: np.ndarray) -> list[Scores]:
    """Returns each head's scores on the rows that are labelled for it, given the whole model's logits for all."""
    scores = []
    for head, card in zip(rows.codebook.heads, cards, strict=True):
        labelled = rows.of_head(head)
        scores.append(card.scores_on(labelled.rows, logits[labelled.positions, head.columns]))
    return scores


def question_score(
    codebook: Codebook, cards: Sequence[HeadCard], question: Question, scores: Sequence[Mapping[str, float]]
) -> Optional[float]:
    """Returns the mean F1 of those of a question's labels that have a score. `scores` holds every head's."""
    heads = zip(codebook.heads, cards, scores, strict=True)
    known = [
        own[card.task.headline] for head, card, own in heads if head.question == question and card.has_score and own
    ]
    return float(np.mean(known)) if known else None


def overall_scores(codebook: Codebook, cards: Sequence[HeadCard], scores: Sequence[Scores]) -> Scores:
    """Returns the mean over the questions of each score that all have. A question's is the mean over its heads.

    Heads that had too few labels count only if all had. Where heads are named, a question's F1 is `f1_<question>`.
    """
    scored = [(head, card, own) for head, card, own in zip(codebook.heads, cards, scores, strict=True) if own]
    counted = [(head, card, own) for head, card, own in scored if card.has_score] or scored
    by_question = map_reduce(counted, lambda each: each[0].question.name, itemgetter(2), shared_means)
    overall = shared_means(list(by_question.values()))
    if not codebook.names_heads:
        return overall
    of_questions = {f"f1_{name}": own[cards[0].task.headline] for name, own in by_question.items()}
    return {name: score for name, score in overall.items() if not name.startswith("f1_")} | of_questions


def scores_with_loss(cards: Sequence[HeadCard], rows: Dataset, logits: np.ndarray) -> Scores:
    """Returns the `overall_scores` of a model's `logits`, and as `loss` the mean of its heads' log losses."""
    by_head = [(rows.of_head(head), logits[:, head.columns]) for head in rows.codebook.heads]
    losses = [log_loss(of_head[own.positions], own.gold) for own, of_head in by_head if own.rows]
    return overall_scores(rows.codebook, cards, scores_by_head(cards, rows, logits)) | {"loss": float(np.mean(losses))}


def record_scores(model: TrainedModel, part: str, scores: Sequence[Scores]) -> None:
    """Puts each head's scores for one held-out part on the model's card."""
    card = model.card
    for head, of_head in zip(card.heads, scores, strict=True):
        head.scores = head.scores | {part: of_head}
    card.scores = card.scores | {part: overall_scores(model.codebook, card.heads, scores)}
