"""A vocabulary whose labels keep the order in which they are declared."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from allennlp.data import Instance, Vocabulary


@Vocabulary.register("declared_labels", constructor="from_labels")
class DeclaredLabels(Vocabulary):
    """Registered as `declared_labels`. AllenNLP would number labels by frequency, differently in each sample."""

    @classmethod
    def from_labels(cls, instances: Iterable[Instance], labels: list[str]) -> Vocabulary:
        counter: dict[str, dict[str, int]] = defaultdict(Counter)
        for instance in instances:
            instance.count_vocab_items(counter)
        return Vocabulary(counter, tokens_to_add={"labels": labels})
