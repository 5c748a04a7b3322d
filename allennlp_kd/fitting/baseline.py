"""The n-gram baseline's scores on a committee's rows, as the yardstick in its report."""

from typing import Any

import numpy as np
from allennlp.data import Vocabulary

from allennlp_kd.committee.member import CrossValidation, NgramMember
from allennlp_kd.data.evidence import with_evidence
from allennlp_kd.data.rows import Row
from allennlp_kd.fitting.heads import calibrated_copies, fit_mixes
from allennlp_kd.model.head_results import card_of
from allennlp_kd.model.heads import overall_scores, scores_by_head
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run


def write_baseline(run: Run, data: Data, how: CrossValidation) -> None:
    """Writes `linear.json`, with validation scores that are out of fold. The model gets any definitions too.

    Of long evidence it reads what the encoders do, so its time does not grow with a document's length.
    """

    def as_read(part: str) -> list[Row]:
        return [with_evidence(row, data.reader.shorten(row)) for row in data.parts[part]]

    train = data.dataset("train")
    rows = data.dataset("validation")
    codebook = train.codebook
    vocab = Vocabulary(tokens_to_add={"labels": list(data.task.labels)})
    ngrams = NgramMember(vocab, codebook=codebook if codebook.is_given else None)
    logits = {"validation": ngrams.cross_validate(as_read("train"), how)}
    logits |= {part: ngrams.logits(as_read(part)) for part in data.parts.keys() - {"train", "validation"}}

    cards = [card_of(head, train, data.task) for head in codebook.heads]
    voters = np.ones((len(cards), 1), bool)
    mixes = fit_mixes(cards, rows, [ngrams], logits["validation"][None].copy(), voters, how)
    for head, fitted in zip(codebook.heads, mixes, strict=True):
        # A threshold needs a calibrated probability of yes, which a temperature alone does not give.
        if head.question.several:
            for of_part in logits.values():
                of_part[:, head.columns] = fitted.mix(of_part[None, :, head.columns])
            logits["validation"][:, head.columns] = fitted.out_of_fold
    cards = calibrated_copies(cards, rows, logits["validation"])

    by_head: list[dict[str, Any]] = [{"predicted": {}} for _ in cards]
    stored: dict[str, Any] = {"format": runs.FORMAT, "heads": by_head}
    for part, of_part in sorted(logits.items(), reverse=True):
        scores = scores_by_head(cards, data.dataset(part), of_part)
        stored[part] = overall_scores(codebook, cards, scores)
        for head, card, own_scores, own in zip(codebook.heads, cards, scores, by_head, strict=True):
            own[part] = own_scores
            own["predicted"][part] = card.predicted(of_part[:, head.columns]).tolist()
    storage.write_json(run.baseline_file, stored)
