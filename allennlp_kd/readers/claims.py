"""Readers of (claim, evidence, label)."""

from collections.abc import Sequence
from typing import Any, Optional

from allennlp.data import DatasetReader, TokenIndexer

from allennlp_kd.data.claims import ClaimLayout, require_evidence
from allennlp_kd.data.evidence import sentences_of, shortened
from allennlp_kd.data.labels import FEVER, FNC, LabelSet
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.readers.pair_reader import PairReader

EVIDENCE_RULES = ("nearest", "lead", "first")


@DatasetReader.register("fever")
class FeverReader(PairReader):
    """Registered as `fever`. Reads claims with evidence, in FEVER's layouts, FNC's or your own.

    Labels are mapped into `labels`, by default FEVER's three. With `evidence: nearest`, evidence of more
    than `evidence_sentences` sentences is cut to that many, nearest to the claim first. With `lead`, its opening
    sentence comes before those. With `first`, the indexer keeps the pieces that fit. `bodies` names FNC's bodies
    file and `wiki` FEVER's dump.
    """

    task = "verification"
    default_labels: tuple[str, ...] = FEVER

    def __init__(
        self,
        token_indexers: dict[str, TokenIndexer],
        labels: Optional[list[str]] = None,
        columns: Optional[dict[str, Any]] = None,
        encoding: Optional[str] = None,
        bodies: Optional[str] = None,
        wiki: Optional[str] = None,
        evidence: str = "nearest",
        evidence_sentences: int = 2,
        tagging: Optional[dict[str, Any]] = None,
        serialization_dir: Optional[str] = None,
        reading: Optional[dict[str, Any]] = None,
    ) -> None:
        if evidence not in EVIDENCE_RULES:
            raise InputError(f"There is no evidence rule {evidence!r}. {suggestion(evidence, EVIDENCE_RULES)}")
        super().__init__(
            ClaimLayout.of(columns, encoding, bodies, wiki, reading=reading),
            LabelSet(tuple(labels or self.default_labels)),
            token_indexers,
            tagging,
            serialization_dir=serialization_dir,
        )
        self.evidence_sentences = None if evidence == "first" else evidence_sentences
        self.keeps_lead = evidence == "lead"

    def check_training_rows(self, rows: Sequence[Row]) -> None:
        require_evidence(rows)

    def shorten(self, row: Row) -> Optional[list[str]]:
        return shortened(row, self.evidence_sentences, self.keeps_lead)

    def _second_texts(self, row: Row, kept: Optional[list[str]]) -> Sequence[str]:
        # Sentences repeat across pairs far more than whole evidence does, and each is tagged once.
        return kept or sentences_of(row)


@DatasetReader.register("fnc")
class FncReader(FeverReader):
    """Registered as `fnc`. The same layouts, by default in the Fake News Challenge's four labels."""

    default_labels = FNC
