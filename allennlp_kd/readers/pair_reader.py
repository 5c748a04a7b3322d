"""What every reader shares: rows become Instances in one way."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Optional

from allennlp.data import DatasetReader, Instance, Token, TokenIndexer
from allennlp.data.fields import LabelField, MetadataField, TextField

from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.delex.tagging import Tagger
from allennlp_kd.errors import InputError
from allennlp_kd.readers.delexicalized_indexer import DelexicalizedIndexer
from allennlp_kd.readers.pair_indexer import PairIndexer
from allennlp_kd.readers.segments import to_tokens
from allennlp_kd.readers.selection import Parts, Selection
from allennlp_kd.readers.tables import Tables

NO_LABEL = -1
"""Stands for a label that is missing or not in the label set: a batch cannot mix rows with and without one."""
ARCHIVED_READING = ("label_names", "coders", "codebook")
"""What an archive keeps of a reader's `reading`. The rest describes the training files, and would mislead on others."""


@dataclass(frozen=True, slots=True)
class Source:
    """An Instance's `metadata`: the row as it was given, and what the reader made of it."""

    row: Row
    labels: LabelSet
    evidence_used: Optional[Sequence[str]] = None

    def to_json(self) -> dict[str, Any]:
        """Returns what AllenNLP writes of the metadata into its outputs."""
        return {"id": self.row.id, "first": self.row.first, "second": self.row.second, "label": self.row.label}


def source_of(instance: Instance) -> Source:
    """Returns the `Source` of an Instance that a `PairReader` made."""
    return instance["metadata"].metadata


class PairReader(DatasetReader):
    """The base of all readers here.

    A plain path gives every row of the file, labelled or not. For training, the path is a dictionary: the
    fields of a `Selection`, and the `part` of it to read. Samples and splits live there, not on the reader,
    which also serves `predict` and `evaluate`.

    # Parameters

    layout : `Layout`
        Turns a file's records into rows.
    labels : `LabelSet`
        The labels that the rows' labels are resolved to.
    token_indexers : `dict[str, TokenIndexer]`
        Turn the pair of texts into the model's input.
    tagging : `Optional[dict[str, Any]]`
        The arguments of a `Tagger`, which runs only if an indexer's view needs it.
    """

    task: str

    def __init__(
        self,
        layout: Layout,
        labels: LabelSet,
        token_indexers: dict[str, TokenIndexer],
        tagging: Optional[dict[str, Any]] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.layout = layout
        self.labels = labels
        self.tables = Tables()
        """Where it gets the rows to train on. The readers of one job are given the same."""
        self.token_indexers = token_indexers
        views = [indexer.view for indexer in token_indexers.values() if isinstance(indexer, DelexicalizedIndexer)]
        self.views = views or ["lexical"]
        self.tagger = Tagger(self.views, **(tagging or {}))

    @property
    def pair_indexer(self) -> Optional[PairIndexer]:
        """Returns the indexer that cuts a pair into word pieces, if there is one."""
        inner = (getattr(indexer, "indexer", indexer) for indexer in self.token_indexers.values())
        return next((indexer for indexer in inner if isinstance(indexer, PairIndexer)), None)

    def parts(self, data_path: dict[str, Any]) -> Parts:
        """Returns the parts of the `Selection` whose fields `data_path` holds."""
        fields = {key: value for key, value in data_path.items() if key != "part"}
        kind = Selection.by_name(fields.pop("type")) if "type" in fields else Selection
        return self.tables.parts(self.layout, self.labels, kind(**fields))

    def _read(self, file_path: Any) -> Iterable[Instance]:
        if hasattr(file_path, "items"):
            return self.instances(self.parts(file_path)[file_path["part"]])
        return self.instances(self.layout.rows(str(file_path)))

    def check_training_rows(self, rows: Sequence[Row]) -> None:
        """Raises if the rows are readable but unfit to learn from."""

    def shorten(self, row: Row) -> Optional[list[str]]:
        """Returns the sentences of the second text to keep, or None to keep it whole."""
        return None

    def _second_texts(self, row: Row, shortened: Optional[list[str]]) -> Sequence[str]:
        """Returns the second text, in the units in which it is tagged."""
        return shortened or [row.second]

    def tokens(self, rows: Sequence[Row], shortened: Sequence[Optional[list[str]]]) -> list[list[Token]]:
        """Returns each row's tokens. `shortened` holds what `shorten` gave for each row."""
        if not self.tagger.needed:
            seconds = (" ".join(kept) if kept else row.second for row, kept in zip(rows, shortened, strict=True))
            return [
                [Token(row.first, type_id=0), Token(second, type_id=1)]
                for row, second in zip(rows, seconds, strict=True)
            ]
        pairs = [(row, [row.first, *self._second_texts(row, kept)]) for row, kept in zip(rows, shortened, strict=True)]
        untagged = list(dict.fromkeys(text for row, texts in pairs if row.entities is None for text in texts))
        tagged = dict(zip(untagged, self.tagger.tag(untagged), strict=True))

        def tokens_of(row: Row, index: int, text: str) -> list[Token]:
            mentions = tagged[text] if row.entities is None else self.tagger.locate(text, row.entities)
            space = [Token(" ", type_id=1)] if index > 1 else []
            return space + to_tokens(text, mentions, side=min(index, 1))

        return [
            list(itertools.chain.from_iterable(tokens_of(row, *unit) for unit in enumerate(texts)))
            for row, texts in pairs
        ]

    def _label_index(self, row: Row) -> int:
        try:
            label = self.labels.resolve(row)
        except InputError:
            # Prediction ignores labels. Training has checked them before, and evaluation will.
            return NO_LABEL
        return self.labels.names.index(label) if label in self.labels.names else NO_LABEL

    def instances(self, rows: Sequence[Row]) -> list[Instance]:
        """Returns an Instance for each row."""
        shortened = [self.shorten(row) for row in rows]
        return [
            Instance(
                {
                    "tokens": TextField(tokens),
                    "label": LabelField(self._label_index(row), skip_indexing=True),
                    "metadata": MetadataField(Source(row, self.labels, kept)),
                }
            )
            for row, kept, tokens in zip(rows, shortened, self.tokens(rows, shortened), strict=True)
        ]

    def text_to_instance(self, first: str, second: Any = None, label: Optional[str] = None) -> Instance:
        """Takes a text and its target, or a claim and its evidence."""
        record = dict(zip(self.layout.names, (first, second), strict=True))
        row = self.layout.row({key: value for key, value in record.items() if value is not None}, "the input")
        return self.instances([replace(row, label=label and label.strip().lower())])[0]

    def apply_token_indexers(self, instance: Instance) -> None:
        instance["tokens"].token_indexers = self.token_indexers
