"""A paragraph for a paper's methods section, written from what a `kd-fit` run or a model's card has stored."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Optional

from allennlp_kd.data.designs import SAMPLE_PROBABILITY
from allennlp_kd.llm.stored import read_answers
from allennlp_kd.model.card import Card
from allennlp_kd.report import stored_runs
from allennlp_kd.report.committee import points, span
from allennlp_kd.report.stored_runs import Replicate
from allennlp_kd.settings import type_of
from allennlp_kd.statistics.coders import Coders
from allennlp_kd.store import storage
from allennlp_kd.store.runs import Run

SHARES = {
    "ppi": (
        "prediction-powered inference with power tuning (Angelopoulos, Duchi and Zrnic 2023), in which the labelled "
        "rows correct the model's errors"
    ),
    "labels": "the labelled rows alone",
    "pooled": "pooling over groups, with the interval of each group's own labels",
    "shifted": (
        "adjusting the mean probabilities for the model's errors (Bella et al. 2010), on the assumption that each "
        "label's texts read alike among the labelled rows and in the corpus"
    ),
}
REGRESSION = (
    "Coefficients were estimated by design-based supervised learning (Egami et al. 2023) with power tuning "
    "(Angelopoulos, Duchi and Zrnic 2023), in which the labelled rows correct the model's errors, and have robust "
    "standard errors."
)
MEMBERS = {
    "ngrams": "logistic regression on n-grams",
    "embeddings": "logistic regression on sentence vectors",
    "zero_shot": "logistic regression on the states of a frozen entailment model",
    "entailment": "a fine-tuned entailment model",
    "coverage": "logistic regression on counts of how much of the claim the evidence covers",
    "columns": "logistic regression on columns of the table",
}


def of_sampling(probabilities: Sequence[Optional[float]]) -> Iterator[str]:
    """Says how the labelled texts of the last sentence were drawn, given each one's sampling probability."""
    known = [probability for probability in probabilities if probability]
    drawn = "They" if len(known) == len(probabilities) else f"Of these, {len(known):,}"
    drawn += " were drawn at random from the corpus"
    if known:
        least, most = f"{min(known):.2g}", f"{max(known):.2g}"
        if least == most:
            about = "" if float(least) == min(known) == max(known) else "about "
            yield f"{drawn}, each with a probability of {about}{least}."
        else:
            yield f"{drawn}, with known probabilities from {least} to {most}, and are weighted by the inverse of those."
    if len(known) < len(probabilities):
        yield f"[Say how {'the others' if known else 'they'} were chosen.]"


def of_coders(by_head: Sequence[Optional[Coders]], ordered: bool, for_question: str = "") -> Iterator[str]:
    """Gives the agreement of the first, independent votes on one question, for the texts of the last sentence."""
    alphas = sorted(coders.alpha for coders in by_head if coders and coders.alpha is not None)
    if alphas:
        rows = max(coders.rows for coders in by_head if coders)
        ends = " to ".join(dict.fromkeys((f"{alphas[0]:.2f}", f"{alphas[-1]:.2f}")))
        yield (
            f"Two or more coders labelled {rows:,} of them{for_question} (Krippendorff's "
            f"{'ordinal ' if ordered else ''}alpha = {ends}{', label by label' if len(by_head) > 1 else ''})."
        )


def _of_sample(replicate: Replicate) -> Iterator[str]:
    records = replicate.generations[0].lines("validation")
    yield f"The model learnt from {len(records):,} labelled texts."
    yield from of_sampling([record.get(SAMPLE_PROBABILITY) for record in records])
    for question in replicate.by_question:
        committee = question.generations[0]
        by_head = [head.coders for head in committee.question.heads]
        yield from of_coders(by_head, committee.result.task.ordered, question.question_phrase("for"))


def _checkpoint(name: Optional[str], revisions: Mapping[str, Optional[str]]) -> str:
    if not name:
        return ""
    revision = revisions.get(name)
    shown = Path(name).name if Path(name).is_absolute() else name
    return f" ({shown}, revision {revision[:7]})" if revision else f" ({shown})"


def _listed(members: Sequence[str | dict[str, Any]], revisions: Mapping[str, Optional[str]]) -> str:
    names = []
    for member in members:
        encoder = member.get("encoder") if isinstance(member, dict) else None
        names.append(MEMBERS.get(type_of(member), type_of(member)) + _checkpoint(encoder, revisions))
    return "; ".join(names)


def _of_models(replicate: Replicate) -> Iterator[str]:
    settings = replicate.settings
    revisions = replicate.job.get("revisions", {})
    members = _listed(settings.members or (), revisions)
    version = replicate.job.get("version", "0.1.0")
    yield f"With allennlp_kd {version} and the seed {settings.seed}, we fitted a committee of: {members}."
    answers = read_answers(replicate.stored)
    if answers:
        models = " and ".join(sorted({asked.model for asked in answers.asked})) or "a language model"
        yield f"It also weighed the answers of {models}, which never counted as people's labels."
    if replicate.best:
        encoder = settings.small_encoder if replicate.best > 1 and settings.small_encoder else settings.encoder
        how = "calibrated distillation (Li and Caragea 2023)" if settings.method == "ckd" else "distillation"
        yield f"A smaller model{_checkpoint(encoder, revisions)} learnt from it by {how}, and labelled the corpus."
    if replicate.cascade:
        yield (
            "Texts whose two likeliest labels it found nearly equally likely were passed on to the committee, with a "
            f"threshold that passed on {replicate.passed_share:.0%} of held-out unlabelled texts."
        )


def _of_scores(replicate: Replicate) -> Iterator[str]:
    committee = replicate.generations[0].result
    task = committee.task
    if committee.validation:
        yield (
            f"In cross-validation, the committee scored {points(committee.validation[task.headline])}% (95% interval "
            f"{span(committee.interval)}){replicate.question_phrase()} as {task.definition}."
        )
    kept = replicate.kept
    if kept.result.test:
        yield (
            f"On {len(set(kept.predictions('test').positions)):,} held-out rows, the model that was kept scored "
            f"{points(kept.result.test[task.headline])}% ({span(kept.interval('test'))}){replicate.question_phrase()}."
        )


def _of_copies(replicate: Replicate) -> Iterator[str]:
    kept = replicate.kept
    if kept.whole.test:
        copies = len(storage.read_lines(kept.stored.predictions_file("test"))) - len(kept.lines("test"))
        if copies:
            yield f"We left out {copies:,} held-out row(s) that copied a training row."


def paragraph(replicate: Replicate) -> str:
    """Returns the paragraph on a run that has had labels. What only its author can know is asked for in brackets."""
    scores = [sentence for question in replicate.by_question for sentence in _of_scores(question)]
    return " ".join([*_of_sample(replicate), *_of_models(replicate), *scores, *_of_copies(replicate)])


def of_shares(methods: Collection[str]) -> str:
    """Returns the sentence on shares that were found by these of `SHARES`."""
    used = [words for method, words in SHARES.items() if method in methods]
    return f"Shares were estimated by {'; and in other groups by '.join(used)}."


def of_run(directory: Optional[Path]) -> Optional[str]:
    """Returns the paragraph on the `kd-fit` run in `directory`, if that is one and has had labels."""
    if not (directory and Run(directory).summary_file.is_file() and Run(directory).summary().members):
        return None
    (data,), _ = stored_runs.load([directory])
    replicate = data.methods[0].first
    return paragraph(replicate) if replicate.kept.result.validation else None


def of_card(card: Card, members: Sequence[dict[str, Any]], is_distilled: bool) -> str:
    """Returns the paragraph on a model that has no run, from its `card`, which is its committee's if that is known."""
    heads = card.heads
    count = max(sum(head.training_rows.values()) for head in heads)
    sentences = [f"The model learnt from {count:,} labelled texts." if count else "The model learnt from no labels."]
    samples = [head.random_rows for head in heads if head.random_rows and (card.out_of_fold or head.taught)]
    if count:
        known = max(([probability for _, probability in rows.chances] for rows in samples), key=len, default=[])
        sentences += of_sampling([*known, *[None] * (count - len(known))])
    if members:
        sentences.append(f"With allennlp_kd {card.version}, we fitted a committee of: {_listed(members, {})}.")
    else:
        sentences.append(f"It was fitted with allennlp_kd {card.version}.")
    if is_distilled:
        sentences.append("A smaller model learnt from a committee, and labelled the corpus.")
    scores = card.scores.get("validation", {})
    if card.out_of_fold and "accuracy" in scores:
        sentences.append(
            f"In cross-validation, the committee had an accuracy of {points(scores['accuracy'])}% and a macro F1 of "
            f"{points(scores['macro_f1'])}%."
        )
    return " ".join(sentences)
