"""An exported ONNX folder as a model."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Optional

import msgspec
import numpy as np

from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.evidence import shortened, with_evidence
from allennlp_kd.data.hypotheses import as_given
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.model import parts
from allennlp_kd.model.card import Card
from allennlp_kd.model.cascade import Cascade
from allennlp_kd.model.onnx_encoder import TOKENIZER, Tokenizer
from allennlp_kd.model.parts import ClassifierPart, Part, Site
from allennlp_kd.model.scorer import Answered, with_evidence_used
from allennlp_kd.model.trained import TrainedModel
from allennlp_kd.store import runs, storage
from allennlp_kd.store.migrations import EXPORT_FORMAT, upgraded_export

COMMITTEE = "committee"
STUDENT = "student"
"""The folders of a cascade's two models. A student's export may hold its committee too."""


class ExportedCard(Card, kw_only=True):
    """The card that `for_sharing` gives, and what the archive kept elsewhere. Its `format` is that of the folder."""

    scorer: Part
    precision: Literal["int8", "fp32"]
    stance_layout: Optional[StanceLayout] = None
    claim_layout: Optional[ClaimLayout] = None
    reads_second: bool = True
    """False for a stance model that was trained without targets."""
    evidence_sentences: Optional[int] = None
    evidence: str = "nearest"
    """The rule that chooses those sentences."""
    against_archive: dict[str, float] = msgspec.field(default_factory=dict)
    """What the export measured of int8: on how many `rows`, and the `agreement` of their labels."""


def is_export(path: str | Path) -> bool:
    """Tells an ONNX folder from an archive, whether that is packed or not."""
    return Path(path, runs.CARD).is_file() and not Path(path, "config.json").is_file()


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (msgspec.MsgspecError, FileNotFoundError, ValueError, RecursionError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder} is damaged: {error}. Copy the whole folder again, or export anew.") from error


def card_in(folder: Path) -> ExportedCard:
    """Returns the card of an ONNX folder of any release."""
    with _reading(folder):
        stored = msgspec.json.decode((folder / runs.CARD).read_bytes(), type=dict)
        return msgspec.convert(upgraded_export(storage.checked(stored, EXPORT_FORMAT, folder)), ExportedCard)


def load_export(folder: Path, threads: Optional[int] = None) -> TrainedModel:
    """Loads an ONNX folder, which holds one model or a cascade of two."""
    card = card_in(folder)
    if not isinstance(card.scorer, parts.CascadePart):
        return Exported(folder, threads)
    student, committee = (Exported(folder / name, threads) for name in (STUDENT, COMMITTEE))
    return Cascade(student, committee, card.scorer.threshold, card)


class Exported(TrainedModel):
    """The loaded ONNX folder of one model.

    # Parameters

    folder : `Path`
        What `kd-export --format onnx` wrote, in any release.
    threads : `Optional[int]`, optional (default = `None`)
        How many batches run at once. By default there is one for each core.
    """

    card: ExportedCard

    def __init__(self, folder: Path, threads: Optional[int] = None) -> None:
        card = card_in(folder)
        with _reading(folder):
            if isinstance(card.scorer, parts.CascadePart):
                raise ValueError("it holds a cascade in place of one model")
            self._scorer = card.scorer.load(Site(folder, card.labels, threads))
        super().__init__(card, card.claim_layout or card.stance_layout or StanceLayout())
        self._tokenizer_file = folder / TOKENIZER

    def _as_read(self, rows: Sequence[Row]) -> tuple[list[Row], list[Optional[list[str]]]]:
        """Returns the rows as the parts get them, and for long evidence the sentences that were kept."""
        rows = [self.layout.as_read(row) for row in rows]
        if not self.card.reads_second:
            rows = [replace(row, second="") for row in rows]
        kept = [shortened(row, self.card.evidence_sentences, self.card.evidence) for row in rows]
        return list(map(with_evidence, rows, kept)), kept

    def explained(self, rows: Sequence[Row]) -> Answered:
        if not rows:
            return np.zeros((0, len(self.labels)), np.float32), []
        rows, kept = self._as_read(rows)
        logits, deciders = self._scorer.explained(rows)
        evidence = [decider or sentences for decider, sentences in zip(deciders, kept, strict=True)]
        return with_evidence_used(logits.astype(np.float32), evidence)

    @cached_property
    def _longer_tokenizer(self) -> Tokenizer:
        """It keeps one piece more than the encoder reads, so only a row that is too long fills it."""
        return Tokenizer(self._tokenizer_file.read_bytes(), further_pieces=1)

    def count_cut(self, rows: Sequence[Row]) -> int:
        if not self._tokenizer_file.is_file():
            return 0
        pairs = [(row.first, row.second) for row in self._as_read(rows)[0]]
        scorer = self.card.scorer
        if isinstance(scorer, ClassifierPart):
            pairs = [as_given(*pair, scorer.hypothesis, scorer.swapped) for pair in pairs]
        tokenizer = self._longer_tokenizer
        return sum(len(encoding) == tokenizer.most_pieces for encoding in tokenizer.encode(pairs))
