"""What the READMEs of both kinds of folder share."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from allennlp_kd.model.card import AnyCard, Card
from allennlp_kd.plugin.models.baselines.linear import MAX_TARGETS
from allennlp_kd.statistics.scores import NOT_SHARES
from allennlp_kd.store.runs import Scores


def code(text: Any) -> str:
    """Returns a user's name for something as Markdown that cannot end its table cell or turn into markup."""
    return "`" + " ".join(str(text).replace("`", "'").replace("|", "\\|").split()) + "`"


def shared_targets(card: Card) -> list[str]:
    """Returns the targets that an export may name. Where there are very many, they are texts of single rows."""
    if len(card.targets) > MAX_TARGETS:
        return []
    return [target for target in card.targets if target not in card.lone_targets]


def shared_scores(card: Card, scores_by_part: Mapping[str, Scores]) -> dict[str, Scores]:
    """Returns the scores, without those of any target that an export may not name."""
    named = {f"f_avg_{target}".casefold() for target in shared_targets(card)}
    return {
        part: {name: score for name, score in scores.items() if name.casefold() in named or "f_avg_" not in name}
        for part, scores in scores_by_part.items()
    }


def without_private_targets(card: AnyCard) -> AnyCard:
    """Returns the card, naming only the `shared_targets`."""
    return msgspec.structs.replace(
        card,
        targets=shared_targets(card),
        lone_targets=[],
        scores=shared_scores(card, card.scores),
        encoder_scores=card.encoder_scores and shared_scores(card, card.encoder_scores),
        heads=[msgspec.structs.replace(head, scores=shared_scores(card, head.scores)) for head in card.heads],
    )


def labels_and_targets(card: Card, labels: Sequence[Any]) -> str:
    """Returns the sentences that list these `labels` and the model's targets."""
    sentences = [f"Labels: {', '.join(map(code, labels))}."]
    targets = shared_targets(card)
    if targets:
        sentences.append(f"Targets: {', '.join(map(code, targets))}.")
    return " ".join(sentences)


def score_table(scores_by_part: Mapping[str, Scores]) -> str:
    """Returns a table with a row for each score, in percent, and a column for each held-out part."""
    names = dict.fromkeys(name for scores in scores_by_part.values() for name in scores)
    table = [["", *scores_by_part], ["---"] * (len(scores_by_part) + 1)]
    for name in names:
        form = ".3f" if name in NOT_SHARES else ".1%"
        cells = [format(scores[name], form) if name in scores else "" for scores in scores_by_part.values()]
        table.append([code(name), *cells])
    return "\n".join("| " + " | ".join(row) + " |" for row in table)
