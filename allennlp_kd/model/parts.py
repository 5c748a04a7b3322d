"""The parts of an exported folder, as its kd.json describes them. Each loads a model of `allennlp_kd.model`."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Optional

import numpy as np
from msgspec import Struct

from allennlp_kd.model.coverage import CoverageHead
from allennlp_kd.model.hypotheses import Hypotheses
from allennlp_kd.model.members import ByHead, EntailmentHead, PairHead, SideBySide, Voter, WholeEvidence, ZeroShotHead
from allennlp_kd.model.mixing import Blended, Mixed, mixes_of
from allennlp_kd.model.ngrams import Ngrams
from allennlp_kd.model.onnx_encoder import OnnxEncoder
from allennlp_kd.model.pieces import TextVectors
from allennlp_kd.model.probe import Probe

ARRAYS = "arrays.npz"


def folder_of(root: Path, number: int) -> Path:
    """Returns the folder of a part. The first encoder's files lie at the top."""
    return root / "parts" / str(number) if number else root


class Site(NamedTuple):
    """What every part is loaded with."""

    root: Path
    labels: list[str]
    threads: Optional[int]

    def encoder(self, number: int) -> OnnxEncoder:
        """Loads the encoder of the part with this number."""
        return OnnxEncoder.exported(folder_of(self.root, number), self.threads)

    def arrays(self, number: int) -> list[Any]:
        """Returns a part's names, which are stored as JSON, and then its fitted arrays."""
        with np.load(folder_of(self.root, number) / ARRAYS) as stored:
            names, *arrays = stored.values()
        return [json.loads(names.tobytes()), *arrays]


class ClassifierPart(Struct, tag="classifier"):
    """An encoder that gives logits, perhaps with a head for each of `targets`."""

    number: int
    hypothesis: Optional[str] = None
    swapped: bool = False
    targets: list[str] = []

    def load(self, site: Site) -> Voter:
        return PairHead(site.encoder(self.number), self.hypothesis, self.swapped, self.targets)


class EntailmentPart(Struct, tag="entailment"):
    """An encoder that is asked `questions` about each row."""

    number: int
    questions: Hypotheses

    def load(self, site: Site) -> Voter:
        return EntailmentHead(site.encoder(self.number), self.questions)


class EmbeddingsPart(Struct, tag="embeddings"):
    """A regression on an encoder's vectors of `prefix` and the text, or of its pieces of `piece_bytes`."""

    number: int
    prefix: str
    piece_bytes: Optional[int] = None

    def load(self, site: Site) -> Voter:
        return Probe(TextVectors(site.encoder(self.number), self.prefix, self.piece_bytes), *site.arrays(self.number))


class ZeroShotPart(Struct, tag="zero_shot"):
    """A linear head on what an encoder gives for each of a row's pairs."""

    number: int

    def load(self, site: Site) -> Voter:
        asked, weights, intercepts = site.arrays(self.number)
        return ZeroShotHead(site.encoder(self.number), Hypotheses(site.labels, **asked), weights, intercepts)


class LinearPart(Struct, tag="ngrams"):
    """An n-gram model. With `whole_evidence`, it reads the sentences that an encoder beside it leaves out."""

    number: int
    whole_evidence: bool

    def load(self, site: Site) -> Voter:
        ngrams = Ngrams.of(*site.arrays(self.number))
        return WholeEvidence(ngrams) if self.whole_evidence else ngrams


class CoveragePart(Struct, tag="coverage"):
    """A regression on how much of a claim its whole evidence covers."""

    number: int

    def load(self, site: Site) -> Voter:
        _, weights, intercepts = site.arrays(self.number)
        return CoverageHead(weights, intercepts)


class ByQuestionPart(Struct, tag="by_question"):
    """A linear model for each question."""

    parts: list[LinearPart | CoveragePart]

    def load(self, site: Site) -> Voter:
        return SideBySide([part.load(site) for part in self.parts])


class ByHeadPart(Struct, tag="by_head"):
    """An encoder for each head, or None for one that it does not answer. `sizes` says how many logits each has."""

    parts: list[Optional[ClassifierPart | EntailmentPart]]
    sizes: list[int]

    def load(self, site: Site) -> Voter:
        return ByHead([part.load(site) if part else None for part in self.parts], self.sizes)


Single = (
    ClassifierPart
    | EntailmentPart
    | EmbeddingsPart
    | ZeroShotPart
    | LinearPart
    | CoveragePart
    | ByQuestionPart
    | ByHeadPart
)


class BlendPart(Struct, tag="blend"):
    """An encoder and an n-gram model, which `blend_of` combines."""

    parts: list[Single]
    weights: list[float]
    temperatures: list[float]
    spared: Optional[int] = None
    sizes: list[int] = []

    def load(self, site: Site) -> Voter:
        parts = [part.load(site) for part in self.parts]
        return Blended(parts, self.weights, self.temperatures, self.spared, self.sizes)


class CommitteePart(Struct, tag="committee"):
    """Members, which a `Mix` for each head combines. `weights` are (members, heads)."""

    parts: list[Single]
    weights: list[list[float]]
    biases: list[float]
    sizes: list[int]
    routes_targets: bool = False

    def load(self, site: Site) -> Voter:
        members = [part.load(site) for part in self.parts]
        return Mixed(members, mixes_of(np.array(self.weights), np.array(self.biases), self.sizes, self.routes_targets))


class CascadePart(Struct, tag="cascade"):
    """The rows for which the student's confidence is below `threshold` go to the committee. Each has its own folder."""

    threshold: float


Part = Single | BlendPart | CommitteePart | CascadePart
