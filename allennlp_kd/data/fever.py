"""Splits FEVER by claim, and makes evidence for the `nei` claims, which have none."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional

import numpy as np
from tqdm import tqdm

from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.evidence import content_words, sentences_of
from allennlp_kd.data.labels import FEVER, LabelSet
from allennlp_kd.data.output import write_table
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError

logger = logging.getLogger(__name__)

TRAIN_SHARE = 119_197 / 145_449
"""The Group Learning paper's split."""

_CANDIDATES = 50
_NEAR_SHARE = 0.6
_RANDOM_DRAWS = 20


class EvidenceMaker:
    """Makes evidence out of other claims' gold evidence, so that only its meaning sets it apart."""

    def __init__(self, gold: Sequence[Row], seed: int) -> None:
        import bm25s

        self._random = random.Random(seed)
        self._gold = [sentences_of(row) for row in gold]
        self._proof: dict[str, set[str]] = defaultdict(set)
        for row in gold:
            self._proof[_claim_key(row)].update(sentences_of(row))
        self._citing: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
        for evidence in self._gold:
            for sentence in evidence:
                self._citing[sentence][evidence] += 1
        self._pool = sorted(self._citing)
        self._words = {sentence: content_words(sentence) for sentence in self._pool}
        self._index = bm25s.BM25()
        self._index.index([self._words[sentence] for sentence in self._pool], show_progress=False)

    def unrelated(self, row: Row) -> tuple[str, ...]:
        """Another claim's whole evidence, which is on one topic, as an unrelated article is."""
        words = set(content_words(row.first))
        for _ in range(_RANDOM_DRAWS):
            sentences = self._random.choice(self._gold)
            if all(words.isdisjoint(self._words[sentence]) for sentence in sentences):
                break
        return sentences

    def retrieved(self, row: Row) -> tuple[str, ...]:
        """Another claim's evidence that holds one of the sentences nearest this claim.

        The nearest sentences alone would be told from gold ones by their style: they are short, and never
        start with a pronoun.
        """
        words = set(content_words(row.first))
        proof = self._proof.get(_claim_key(row), ())

        def settles(sentence: str) -> bool:
            return sentence in proof or words.issubset(self._words[sentence])

        weights: dict[tuple[str, ...], float] = defaultdict(float)
        best = 0.0
        for sentence, score in self._search(words):
            if score < _NEAR_SHARE * best:
                break
            for evidence, uses in self._citing[sentence].items():
                if not any(map(settles, evidence)):
                    best = best or score
                    # Long evidence has more sentences to be found by, and would be drawn too often.
                    weights[evidence] += uses / len(evidence)
        return self._random.choices(list(weights), list(weights.values()))[0] if weights else ()

    def _search(self, words: set[str]) -> list[tuple[str, float]]:
        known = sorted(word for word in words if word in self._index.vocab_dict)
        if not known:
            return []
        scores = self._index.get_scores(known)
        # Partitioning orders ties differently from one NumPy to the next, so it only finds the cut.
        matches = np.flatnonzero(scores)
        if len(matches) > _CANDIDATES:
            matches = matches[scores[matches] >= np.partition(scores[matches], -_CANDIDATES)[-_CANDIDATES]]
        best = matches[np.argsort(-scores[matches], kind="stable")[:_CANDIDATES]]
        return [(self._pool[index], float(scores[index])) for index in best]


def prepare_fever(
    claims: Path, wiki: Optional[Path], retrieved: Optional[Path], folder: Path, seed: int
) -> dict[str, int]:
    """Writes the three parts into `folder`, and returns each file's number of rows."""
    everything = _labelled(claims, wiki)
    rows = [row for row in everything if row.second or row.label == "nei"]
    gold = [row for row in rows if row.label != "nei"]
    if not gold:
        raise InputError(
            f"{claims} has no supported or refuted claim with evidence. Use FEVER's train.jsonl."
        )
    if len(rows) < len(everything):
        lacking = len(everything) - len(rows)
        logger.warning("%d supported or refuted claims have no evidence text, and are left out.", lacking)

    maker = EvidenceMaker(gold, seed)
    parts = split_by_claim(rows, seed)
    parts = {name: _with_evidence(part, maker, name, seed) for name, part in parts.items()}
    if retrieved:
        parts["retrieved"] = [replace(row, evidence_source="retrieved") for row in _labelled(retrieved, None)]
    return {
        f"{name}.jsonl": write_table(folder / f"{name}.jsonl", map(_record, part))
        for name, part in parts.items()
    }


def split_by_claim(rows: Sequence[Row], seed: int) -> dict[str, list[Row]]:
    """The paper's share for training, and the rest halved. A repeated claim stays in one part."""
    sizes = Counter(map(_claim_key, rows))
    claims = sorted(sizes)
    random.Random(seed).shuffle(claims)
    part_of, placed = {}, 0
    for claim in claims:
        share = placed / len(rows)
        held_out = "validation" if share < (1 + TRAIN_SHARE) / 2 else "test"
        part_of[claim] = "train" if share < TRAIN_SHARE else held_out
        placed += sizes[claim]
    parts: dict[str, list[Row]] = {"train": [], "validation": [], "test": []}
    for row in rows:
        parts[part_of[_claim_key(row)]].append(row)
    return parts


def _labelled(path: Path, wiki: Optional[Path]) -> list[Row]:
    labels = LabelSet(FEVER)
    rows = ClaimLayout(wiki=str(wiki) if wiki else None).rows(path)
    return [replace(row, label=labels.resolve(row)) for row in rows]


def _claim_key(row: Row) -> str:
    return row.first.casefold().rstrip(". ")


def _with_evidence(rows: Sequence[Row], maker: EvidenceMaker, part: str, seed: int) -> list[Row]:
    rows = list(rows)
    lacking = [index for index, row in enumerate(rows) if row.label == "nei"]
    random.Random(seed).shuffle(lacking)
    retrieved = 0
    for turn, index in enumerate(tqdm(lacking, desc=f"Making {part} evidence", delay=2, disable=None)):
        row = rows[index]
        # A claim that nothing is found for gets random evidence, and the next one takes its turn.
        if 2 * retrieved <= turn and (sentences := maker.retrieved(row)):
            rows[index] = replace(row, sentences=sentences, evidence_source="retrieved")
            retrieved += 1
        else:
            rows[index] = replace(row, sentences=maker.unrelated(row), evidence_source="random")
    return rows


def _record(row: Row) -> dict[str, Any]:
    record = {"id": row.id, "claim": row.first, "evidence": list(sentences_of(row)), "label": row.label}
    return {**record, "evidence_source": row.evidence_source} if row.evidence_source else record
