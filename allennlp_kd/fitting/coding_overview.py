"""What `kd-fit` says of how the training rows were coded: their sampling, their coders, and any review."""

from collections.abc import Iterator, Sequence

import numpy as np
from more_itertools import flatten

from allennlp_kd.data.codebook import Head
from allennlp_kd.data.combined import for_head, row_of_head
from allennlp_kd.data.items import ids_number_the_answers, texts_shared_across_ids
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.provenance import WARNING
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import as_first_given, most_corrections, vote_counts, with_votes_joined
from allennlp_kd.plugin.inputs import overview
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.readers.selection import Parts
from allennlp_kd.statistics.coders import ONE_VALUE, agreement


def _of_items(given: Sequence[Row]) -> Iterator[str]:
    """Says how coders' rows were matched, where no id occurs twice though some texts do."""
    shared = texts_shared_across_ids(given)
    if ids_number_the_answers(given):
        yield "The ids number the answers, since none occurs twice. Answers about equal texts are taken for one item."
    elif shared:
        yield (
            f"{shared:,} text(s) that several coders labelled have different ids, and so count as repeats. "
            "Answers about one item need one id."
        )


def _of_coders(head: Head, title: str, joined: Sequence[Row], labels: LabelSet) -> Iterator[str]:
    """Says how well the coders agreed on one head before any review."""
    voted = [row for row in (row_of_head(head, row) for row in as_first_given(joined)) if row.votes]
    counts = np.array([vote_counts(row, labels) for row in voted]).reshape(-1, len(labels.names))
    ordered = head.question.ordered
    coders = agreement(counts, ordered=ordered)
    if coders:
        alpha = f"not defined, {ONE_VALUE}" if coders.alpha is None else f"{coders.alpha:.3f}"
        yield (
            f"{title}: they disagree on {coders.disagreements:,} of the {coders.rows:,} rows that have several votes, "
            f"and Krippendorff's {'ordinal ' if ordered else ''}alpha is {alpha}."
        )
    stray = [row for row, row_counts in zip(voted, counts, strict=True) if row_counts.sum() < len(row.votes)]
    if stray:
        yield f"{WARNING}{stray[0].where}: a vote for none of the labels is left out, in {len(stray):,} row(s) in all."


def _of_votes(joined: Sequence[Row]) -> Iterator[str]:
    """Says what is learnt of the rows that several coders labelled."""
    voted = [[answer for answer in row.answers if len(answer.votes) > 1] for row in joined]
    adjudicated = sum(any(answer.adjudicated and not answer.look for answer in answers) for answers in voted)
    sentences = []
    if adjudicated:
        sentences.append(f"{adjudicated:,} rows have a label beside their votes, which is taken as the truth.")
    if not all(answer.adjudicated for answer in flatten(voted)):
        sentences.append(f"{'Elsewhere the' if adjudicated else 'The'} model learns the shares of the coders' votes.")
    if sentences:
        yield " ".join(sentences)


def _of_corrections(parts: Parts) -> Iterator[str]:
    """Says what a second look found, and what becomes of the labels that an earlier release's review has changed."""
    answers = [[answer for answer in row.answers if answer.look and answer.look.before] for row in parts["train"]]
    checked = list(filter(None, answers))
    if checked:
        differing = sum(any(each.label not in each.look.before for each in row if each.look) for row in checked)
        yield (
            f"A second look at {len(checked):,} rows changed {differing:,} of them. The model learns the checked "
            "labels. Scores and findings estimate what checking every row would give."
        )
    rows = len(parts["train"])
    changed = f"A review has changed {parts.corrections:,} of the {rows:,} labels."
    if not parts.learns_corrections:
        yield (
            f"{WARNING}{changed} Up to {most_corrections(rows):,} can pass for slips, so the model learns the labels "
            "as first given, and none of the changes. Accepting suggestions wholesale makes a model worse. Keep only "
            "the changes that you are sure of. If so many labels were wrong, give them a second look with kd-review."
        )
    elif parts.corrections:
        yield f"{changed} The model learns the changes, and is scored by the labels as first given."


def lines(train: str, data: Data, labels_were_named: bool) -> Iterator[str]:
    """Describes the labels of the file `train` as they were written."""
    given = data.reader.tables.rows(data.reader.layout, train, "train")
    heads = data.dataset("train").codebook.heads
    for head in (head for head in heads if not head.question.several):
        of_head = [row_of_head(head, row) for row in given]
        yield from overview.of_labels(of_head, data.reader.labels.of_head(head), labels_were_named)
    yield from _of_items(given)
    joined = [row for row in with_votes_joined(given) if row.has_votes]
    for head in heads:
        title = f"Coders of {head.name}" if len(heads) > 1 else "Coders"
        yield from _of_coders(head, title, joined, data.reader.labels.of_head(head))
    yield from _of_votes(joined)
    if len({row.sampling_probability for row in given} - {None}) > 1:
        yield "The rows were drawn with unequal probabilities, so scores weight them by their sample_probability."
    yield from _of_corrections(data.parts)
    repeated = list(flatten(overview.contradictory(data.parts["train"])))
    for head in heads:
        called = f"labels for {head.name}" if len(heads) > 1 else "labels"
        yield from overview.of_contradictions(for_head(head, repeated)[1], called)
