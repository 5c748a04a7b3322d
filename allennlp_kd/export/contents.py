"""Takes an archive's model apart into what an ONNX folder holds."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from allennlp_kd.committee.columns import Columns
from allennlp_kd.committee.coverage import Coverage
from allennlp_kd.committee.each_head import EachHead
from allennlp_kd.committee.embeddings import Embeddings
from allennlp_kd.committee.entailment import Entailment
from allennlp_kd.committee.fine_tuned import FineTuned
from allennlp_kd.committee.language_model import AnswersAlone, HearsAnswers
from allennlp_kd.committee.member import NgramMember
from allennlp_kd.committee.model import Committee
from allennlp_kd.committee.zero_shot import ZeroShot
from allennlp_kd.encoders import graphs, networks
from allennlp_kd.encoders.graphs import Graph
from allennlp_kd.encoders.int8_student import InInt8
from allennlp_kd.encoders.torch_encoder import padded, tokenize
from allennlp_kd.errors import InputError
from allennlp_kd.export.markdown import without_private_targets
from allennlp_kd.model import parts
from allennlp_kd.model.card import for_sharing
from allennlp_kd.model.card_file import stored_card
from allennlp_kd.model.exported import ExportedCard
from allennlp_kd.model.onnx_encoder import GRAPH, TOKENIZER
from allennlp_kd.models.transformer import EntailmentPair, TransformerPair
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.models.arrays import Arrays
from allennlp_kd.plugin.models.baselines.coverage import CoverageLinear
from allennlp_kd.plugin.models.baselines.linear import Linear
from allennlp_kd.plugin.models.blend import Blend
from allennlp_kd.plugin.models.pooled import PooledPair
from allennlp_kd.readers.claims import FeverReader
from allennlp_kd.readers.pair_indexer import PairIndexer
from allennlp_kd.store import runs
from allennlp_kd.store.migrations import EXPORT_FORMAT

EXAMPLE = ("A text to trace the encoder with.", "Its second text.")
LEARN_FROM_IT = "Use kd-predict, or export a student that has learnt from it"


def exported_card(classifier: Classifier, scorer: parts.Part, precision: str) -> ExportedCard:
    """Returns a folder's card, which holds nothing for any single row."""
    reader = classifier.reader
    layout: Any = replace(classifier.layout, coders=())
    fields = msgspec.structs.asdict(without_private_targets(for_sharing(classifier.card)))
    fields |= {
        "format": EXPORT_FORMAT,
        "scorer": scorer,
        "precision": precision,
    }
    if isinstance(reader, FeverReader):
        return ExportedCard(
            **fields,
            claim_layout=layout,
            evidence_sentences=reader.evidence_sentences,
            evidence=reader.evidence,
        )
    return ExportedCard(**fields, stance_layout=layout, reads_second=reader.uses_target is not False)


def write_card(folder: Path, card: ExportedCard) -> None:
    """Writes a folder's kd.json."""
    (folder / runs.CARD).write_text(json.dumps(stored_card(card)) + "\n", encoding="utf-8")


class Contents:
    """The graphs, tokenizers and fitted arrays of a model, each by the number of its part, and how they combine.

    # Parameters

    classifier : `Classifier`
        The loaded archive.
    name : `str`
        What messages call it.
    """

    def __init__(self, classifier: Classifier, name: str) -> None:
        self.classifier = classifier
        self.name = name
        self.graphs: dict[int, Graph] = {}
        self.in_int8: dict[int, Path] = {}
        """The folders of the graphs that run in int8 in the archive too, and so in any precision of the export."""
        self.tokenizers: dict[int, str] = {}
        self.arrays: dict[int, Arrays] = {}
        reader = classifier.reader
        if classifier.card.view != "lexical":
            raise self._refusal(
                f"reads the masked view {classifier.card.view}, which needs a tagger",
                f"{LEARN_FROM_IT}: allennlp kd-generations teaches a group's knowledge to one that reads plain text",
            )
        if not all(type(piece).__module__.startswith("allennlp_kd.") for piece in (reader, reader.layout)):
            raise self._refusal("has a reader of your own, whose code no folder can hold", "Use kd-predict")
        self.scorer = self._part(classifier.model.student, reader.pair_indexer)

    def _refusal(self, reason: str, way_out: str) -> InputError:
        return InputError(f"{self.name} cannot be exported to ONNX: it {reason}. {way_out}.")

    def _next_number(self) -> int:
        return max([0, *self.tokenizers, *self.arrays]) + 1

    def _network(self, owner: Any, indexer: PairIndexer) -> int:
        """Adds an encoder with its tokenizer, and returns its number."""
        if not indexer.tokenizer.is_fast:
            raise self._refusal(
                "has a tokenizer that is written in Python, as BERTweet's is",
                f"{LEARN_FROM_IT}, trained with another encoder and --set teacher={self.name}",
            )
        number = self._next_number() if self.tokenizers else 0
        self.tokenizers[number] = networks.tokenizer_json(indexer)
        if isinstance(owner, ZeroShot) and owner.int8:
            self.in_int8[number] = owner.int8_folder()
            return number
        if owner.transformer.config.is_encoder_decoder:
            raise self._refusal("has a decoder, as BART and T5 do", f"{LEARN_FROM_IT}, trained with another encoder")
        example = padded(indexer, tokenize(indexer, [EXAMPLE] * 2), torch.device("cpu"))
        example["mask"][1, -2:] = False
        try:
            self.graphs[number] = networks.graph_of(owner, example, indexer.max_length)
        except RuntimeError as error:
            reason = str(error).strip().partition("\n")[0]
            raise self._refusal(f"has an encoder that torch cannot trace ({reason})", LEARN_FROM_IT) from error
        return number

    def _ngrams(self, linear: Linear, whole_evidence: bool) -> parts.LinearPart:
        number = self._next_number()
        self.arrays[number] = linear
        return parts.LinearPart(number, whole_evidence)

    def _part(self, model: Any, indexer: Any) -> Any:
        """Adds what `model` needs and returns its description. A subclass is refused, as it may compute anything."""
        kind = type(model)
        if kind in (TransformerPair, EntailmentPair, PooledPair):
            number = self._network(model, indexer)
            targets = model.stored()[0] if kind is PooledPair else []
            return parts.ClassifierPart(number, indexer.hypothesis, indexer.swapped, targets)
        if kind is Entailment:
            return parts.EntailmentPart(self._part(model.student, model.indexer).number, model.hypotheses)
        if kind is InInt8:
            return self._part(model.student, indexer)
        if kind is FineTuned:
            return self._part(model.student, model.indexer)
        if kind is EachHead:
            copies = [self._part(copy, None) if copy else None for copy in model.answering]
            return parts.ByHeadPart(copies, model.codebook.sizes)
        if kind is Embeddings:
            number = self._network(model, model.indexer)
            self.arrays[number] = model
            return parts.EmbeddingsPart(number, model.prefix, model.piece_bytes)
        if kind is ZeroShot:
            number = self._network(model, model.indexer)
            self.arrays[number] = model
            return parts.ZeroShotPart(number)
        if kind is Linear:
            return self._ngrams(model, whole_evidence=True)
        if kind is NgramMember:
            linears = [self._ngrams(linear, whole_evidence=False) for linear in model.fitted]
            return parts.ByQuestionPart([*linears])
        if kind is CoverageLinear:
            number = self._next_number()
            self.arrays[number] = model
            return parts.CoveragePart(number)
        if kind is Coverage:
            return parts.ByQuestionPart([self._part(linear, None) for linear in model.linears])
        if kind is Blend:
            both = [self._part(model.encoder, indexer), self._part(model.linear, indexer)]
            return parts.BlendPart(both, model.weights, model.temperatures.tolist(), model.spared, model.sizes)
        if kind is Committee:
            members = [self._part(member, None) for member in model.members]
            mix = model.weights.tolist(), model.biases.tolist(), model.sizes
            return parts.CommitteePart(members, *mix, model.routes_targets)
        if issubclass(kind, (HearsAnswers, AnswersAlone)):
            raise self._refusal(
                "reads a language model's answers, which new rows lack", "Export the whole run's directory instead"
            )
        if kind is Columns:
            raise self._refusal(
                "has a columns member, which needs answers that new rows lack",
                "Export its student, which kd-fit trains if it is given --unlabelled FILE or --set keep=student",
            )
        raise self._refusal(f"holds a {kind.__name__} model, for which there is no graph", LEARN_FROM_IT)

    def card(self, precision: str) -> ExportedCard:
        """Returns the folder's card."""
        return exported_card(self.classifier, self.scorer, precision)

    def _softmaxes(self, graph: graphs.Graph, card: ExportedCard) -> list[tuple[int, float]]:
        """The graph of a blend's encoder is calibrated on its own, and that of a committee's member not at all."""
        if isinstance(self.scorer, parts.ClassifierPart):
            return [(len(head.labels), head.temperature) for head in card.heads]
        if isinstance(self.scorer, parts.BlendPart):
            return [(size, self.scorer.temperatures[0]) for size in card.sizes]
        return [(graph.outputs.get("logits", 0), 1)]

    def write(self, folder: Path, card: ExportedCard) -> None:
        """Writes the card, and every part in the card's precision."""
        for number in {0, *self.tokenizers, *self.arrays}:
            parts.folder_of(folder, number).mkdir(parents=True, exist_ok=True)
        for number, graph in self.graphs.items():
            if card.precision == "int8":
                graph = graphs.in_int8(graph)
            graph = graphs.calibrated(graph, self._softmaxes(graph, card))
            graph.save(parts.folder_of(folder, number) / GRAPH)
        for number, converted in self.in_int8.items():
            for file in converted.iterdir():
                shutil.copyfile(file, parts.folder_of(folder, number) / file.name)
        for number, tokenizer in self.tokenizers.items():
            (parts.folder_of(folder, number) / TOKENIZER).write_text(tokenizer, encoding="utf-8")
        for number, model in self.arrays.items():
            names, *arrays = model.stored()
            encoded = np.frombuffer(json.dumps(names).encode(), np.uint8)
            np.savez_compressed(parts.folder_of(folder, number) / parts.ARRAYS, encoded, *arrays)
        write_card(folder, card)
