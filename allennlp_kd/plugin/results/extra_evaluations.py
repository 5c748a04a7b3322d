"""Scores beyond a run's own parts: on other domains, on seen and unseen targets, and with names swapped."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from allennlp_kd.corpora.sources import is_published
from allennlp_kd.data.dataset import Dataset, HeadRows
from allennlp_kd.data.evidence import sentences_of
from allennlp_kd.data.labels import FEVER, FNC, LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.data.sampling import sample
from allennlp_kd.delex.swapping import swap_names
from allennlp_kd.delex.tagging import Tagger
from allennlp_kd.errors import InputError
from allennlp_kd.model.head_card import HeadCard
from allennlp_kd.model.heads import overall_scores
from allennlp_kd.model.scorer import gold_of
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.readers.selection import Parts
from allennlp_kd.settings import Settings
from allennlp_kd.store.runs import Scores

logger = logging.getLogger(__name__)


def _other_rows(path: str, data: Data, settings: Settings) -> tuple[Parts, LabelSet]:
    """Reads a file of `other_tests` as a test part, and gives its labels. FNC's four may stand for FEVER's."""
    reader = data.reader
    labels = reader.labels
    given = reader.tables.rows(reader.layout, path, "test")
    try:
        rows = Parts().resolved(given, labels, path)
    except InputError:
        if set(labels.names) != set(FNC):
            raise
        labels = LabelSet(FEVER)
        rows = Parts().resolved(given, labels, path)
    if len({row.label for row in rows}) < 2:
        raise InputError(f"{path} has rows of only one label, on which no score means anything. Name another file.")
    parts = Parts()
    parts["test"] = sample(rows, settings.max_test_instances, settings.data_seed)
    if not (is_published(path) and is_published(str(settings.train))):
        parts.set_copies_aside("test", data.parts["train"], path)
    return parts, labels


def check(settings: Settings, data: Data) -> None:
    """Raises now what would otherwise stop a run once it has trained."""
    for path in (settings.other_tests or {}).values():
        parts, _ = _other_rows(path, data, settings)
        if copies := parts.copies.get("test"):
            logger.info("Not scored: %d row(s) of %s copy or nearly copy training rows.", len(copies), path)
    if settings.swap_names:
        Tagger(["oa_ner"], settings.tagger).check()


def _shown(scores: Scores, headline: str, rows: int) -> Scores:
    names = (headline, "accuracy", "majority_accuracy", "ece")
    return {name: scores[name] for name in names if name in scores} | {"rows": rows}


def _head_on_other_domain(card: HeadCard, logits: np.ndarray, labelled: HeadRows, labels: LabelSet) -> Scores:
    """The head chooses among the labels that its rows have. With fewer than two, it has no score."""
    present = [labelled.head.labels[position] for position in np.unique(labelled.gold)]
    if len(present) < 2:
        return {}
    meanings = [[labels.resolve(Row("", label=ours)) == name for name in present] for ours in card.labels]
    probabilities = card.probabilities(logits[labelled.positions]) @ np.array(meanings)
    scored = [name for name in card.scored_labels or () if name in present]
    narrowed = HeadCard(present, card.kind, scored_labels=scored, threshold=card.threshold)
    gold = gold_of(labelled.rows, present)
    return narrowed.scores_against(gold, np.log(probabilities.clip(min=1e-300)), [None] * len(gold))


def _on_other_domain(classifier: Classifier, rows: Sequence[Row], labels: LabelSet) -> Scores:
    dataset = Dataset.of_labels(rows, labels)
    by_head = zip(dataset.codebook.heads, classifier.card.by_head(classifier.logits(rows)), strict=True)
    scores = [
        _head_on_other_domain(card, logits, dataset.of_head(head), labels.of_head(head))
        for head, (card, logits) in by_head
    ]
    return overall_scores(classifier.codebook, classifier.card.heads, scores)


def with_new_names(rows: Sequence[Row], tagger: Tagger) -> list[Row]:
    """Returns the rows with every name swapped for an invented one, alike in the claim and its evidence."""
    texts_by_row = [[row.first, *sentences_of(row)] for row in rows]
    untagged = list(
        {text for row, texts in zip(rows, texts_by_row, strict=True) if row.entities is None for text in texts}
    )
    tagged = dict(zip(untagged, tagger.tag(untagged), strict=True))
    swapped = []
    for row, texts in zip(rows, texts_by_row, strict=True):
        mentions = [tagged[text] if row.entities is None else tagger.locate(text, row.entities) for text in texts]
        claim, *sentences = swap_names(texts, mentions)
        if [claim, *sentences] != texts:
            row = replace(row, first=claim, second=" ".join(sentences), sentences=tuple(sentences), entities=None)
        swapped.append(row)
    return swapped


def _seen_and_unseen(train: Sequence[Row], rows: Sequence[Row]) -> Iterator[tuple[str, np.ndarray]]:
    """Marks the rows whose targets training saw, and those of new targets. Yields nothing if there are no new ones."""
    known = {str(row.target).casefold() for row in train}
    seen = np.array([str(row.target).casefold() in known for row in rows])
    if not known or seen.all():
        return
    if seen.any():
        yield "seen", seen
    yield "unseen", ~seen


def further_scores(
    settings: Settings, data: Data, classifier: Classifier, logits: Mapping[str, np.ndarray]
) -> dict[str, Scores]:
    """Returns these scores by what their rows are. `logits` are the model's on the held-out parts."""
    by_name = {}
    for name, path in (settings.other_tests or {}).items():
        parts, labels = _other_rows(path, data, settings)
        by_name[name] = _shown(
            _on_other_domain(classifier, parts["test"], labels), data.task.headline, len(parts["test"])
        )
    if data.uses_target:
        for part, part_logits in logits.items():
            for kind, chosen in _seen_and_unseen(data.parts["train"], data.parts[part]):
                rows = list(itertools.compress(data.parts[part], chosen))
                name = f"{part.replace('_', ' ')} rows, {kind} targets"
                by_name[name] = _shown(classifier.scores(rows, part_logits[chosen]), data.task.headline, len(rows))
    if settings.swap_names:
        part = "test" if "test" in logits else "validation"
        rows = with_new_names(data.parts[part], Tagger(["oa_ner"], settings.tagger))
        swapped = classifier.logits(rows)
        scores = _shown(classifier.scores(rows, swapped), data.task.headline, len(rows))
        before, after = (classifier.card.chosen(classifier.probabilities(each)) for each in (logits[part], swapped))
        scores["flips"] = float(np.mean(before != after))
        by_name[f"{part} rows, names swapped"] = scores
    return by_name
