"""Takes an archive's model apart into what an ONNX folder holds."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
import torch
from tokenizers import Tokenizer

from allennlp_kd import runs
from allennlp_kd.committee import encoding
from allennlp_kd.committee.columns import Columns
from allennlp_kd.committee.embeddings import Embeddings
from allennlp_kd.committee.entailment import Entailment
from allennlp_kd.committee.fine_tuned import FineTuned
from allennlp_kd.committee.member import NgramMember
from allennlp_kd.committee.model import Committee
from allennlp_kd.errors import InputError
from allennlp_kd.export import graphs, tracing
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.models.arrays import Arrays
from allennlp_kd.models.baselines.linear import Linear
from allennlp_kd.models.blend import Blend
from allennlp_kd.models.pooled import PooledPair
from allennlp_kd.models.transformer import EntailmentPair, TransformerPair
from allennlp_kd.readers.claims import FeverReader
from allennlp_kd.readers.pair_indexer import PairIndexer
from allennlp_kd.runtime import parts
from allennlp_kd.runtime.exported import EXPORT_FORMAT, ExportedCard
from allennlp_kd.runtime.network import GRAPH, TOKENIZER

EXAMPLE = ("A text to trace the encoder with.", "Its second text.")
LEARN_FROM_IT = "Use allennlp kd-predict, or export a student that has learnt from it"


def _needs_version_2(part: parts.Part) -> bool:
    if isinstance(part, parts.Committee):
        return any(isinstance(own, parts.Entailment) and own.questions.together for own in part.parts)
    return isinstance(part, parts.Blend) and part.spared is not None


@dataclass
class Contents:
    """Each of the dictionaries is by the number of a part."""

    classifier: Classifier
    name: str
    graphs: dict[int, onnx.ModelProto] = field(default_factory=dict)
    tokenizers: dict[int, Tokenizer] = field(default_factory=dict)
    arrays: dict[int, Arrays] = field(default_factory=dict)

    def __post_init__(self) -> None:
        classifier, reader = self.classifier, self.classifier.reader
        if classifier.card.view != "lexical":
            raise self._refusal(
                f"reads the masked view {classifier.card.view}, which needs a tagger",
                f"{LEARN_FROM_IT}: allennlp kd-generations teaches a group's knowledge to one that reads plain text",
            )
        if not all(type(own).__module__.startswith("allennlp_kd.") for own in (reader, reader.layout)):
            raise self._refusal("has a reader of your own, whose code no folder can hold", "Use allennlp kd-predict")
        self.scorer = self._part(classifier.model.student, reader.pair_indexer)

    def _refusal(self, reason: str, way_out: str) -> InputError:
        return InputError(f"{self.name} cannot be exported to ONNX: it {reason}. {way_out}.")

    def _next_number(self) -> int:
        return max([0, *self.graphs, *self.arrays]) + 1

    def _network(self, trace: Any, owner: Any, indexer: PairIndexer) -> int:
        if not indexer.tokenizer.is_fast:
            raise self._refusal(
                "has a tokenizer that is written in Python, as BERTweet's is",
                f"{LEARN_FROM_IT}, trained with another encoder and --set teacher={self.name}",
            )
        if owner.transformer.config.is_encoder_decoder:
            raise self._refusal("has a decoder, as BART and T5 do", f"{LEARN_FROM_IT}, trained with another encoder")
        number = self._next_number() if self.graphs else 0
        example = encoding.padded(indexer, encoding.indexed(indexer, [EXAMPLE] * 2), torch.device("cpu"))
        example["mask"][1, -2:] = False
        try:
            self.graphs[number] = trace(owner, example, indexer.max_length)
        except RuntimeError as error:
            reason = str(error).strip().partition("\n")[0]
            raise self._refusal(f"has an encoder that torch cannot trace ({reason})", LEARN_FROM_IT) from error
        tokenizer = self.tokenizers[number] = Tokenizer.from_str(indexer.tokenizer.backend_tokenizer.to_str())
        tokenizer.enable_truncation(indexer.max_length, direction=indexer.tokenizer.truncation_side)
        tokenizer.enable_padding(
            pad_id=indexer.tokenizer.pad_token_id or 0, pad_token=indexer.tokenizer.pad_token or ""
        )
        return number

    def _part(self, model: Any, indexer: Any) -> Any:
        """Subclasses are refused: they may compute anything."""
        kind = type(model)
        if kind in (TransformerPair, EntailmentPair, PooledPair):
            number = self._network(tracing.classifier_graph, model, indexer)
            return parts.Classifier(
                number, indexer.hypothesis, indexer.swapped, *(model.stored() if kind is PooledPair else ())
            )
        if kind is Entailment:
            return parts.Entailment(self._part(model.student, model.indexer).number, model.questions)
        if kind is FineTuned:
            return self._part(model.student, model.indexer)
        if kind is Embeddings:
            self.arrays[number := self._network(tracing.vectors_graph, model, model.indexer)] = model
            return parts.Embeddings(number, model.prefix)
        if kind in (Linear, NgramMember):
            self.arrays[number := self._next_number()] = model if kind is Linear else model.linear
            return parts.Linear(number, whole_evidence=kind is Linear)
        if kind is Blend:
            both = [self._part(own, indexer) for own in (model.encoder, model.linear)]
            return parts.Blend(both, model.weights, model.temperatures.tolist(), model.spared)
        if kind is Committee:
            members = [self._part(member, None) for member in model.members]
            return parts.Committee(members, model.weights.tolist(), model.biases.tolist(), model.routes_targets)
        if kind is Columns:
            raise self._refusal(
                "has a columns member, which needs answers that new rows lack",
                "Export its student, which kd-fit trains if it is given --unlabelled FILE or --set keep=student",
            )
        raise self._refusal(f"holds a {kind.__name__} model, for which there is no graph", LEARN_FROM_IT)

    def card(self, precision: str, temperature: float) -> ExportedCard:
        reader, layout = self.classifier.reader, replace(self.classifier.layout, coders=())
        facts: dict[str, Any] = {"scorer": self.scorer, "precision": precision, "temperature": temperature}
        if isinstance(reader, FeverReader):
            facts |= {"claim_layout": layout, "evidence_sentences": reader.evidence_sentences}
            facts["keeps_lead"] = reader.keeps_lead
        else:
            facts |= {"stance_layout": layout, "reads_second": reader.uses_target is not False}
        facts["format"] = EXPORT_FORMAT if facts.get("keeps_lead") or _needs_version_2(self.scorer) else 1
        return ExportedCard(**msgspec.structs.asdict(self.classifier.card) | facts)

    def write(self, folder: Path, card: ExportedCard) -> None:
        # The graph of a blend's encoder is calibrated on its own, and that of a committee's member not at all.
        temperature = card.temperature if isinstance(self.scorer, parts.Classifier) else 1
        temperature = self.scorer.temperatures[0] if isinstance(self.scorer, parts.Blend) else temperature
        for number in {0, *self.graphs, *self.arrays}:
            parts.folder_of(folder, number).mkdir(parents=True, exist_ok=True)
        for number, graph in self.graphs.items():
            graph = graphs.calibrated(graphs.in_int8(graph) if card.precision == "int8" else graph, temperature)
            (parts.folder_of(folder, number) / GRAPH).write_bytes(graph.SerializeToString())
            (parts.folder_of(folder, number) / TOKENIZER).write_text(self.tokenizers[number].to_str(), encoding="utf-8")
        for number, model in self.arrays.items():
            names, *arrays = model.stored()
            encoded = np.frombuffer(json.dumps(names).encode(), np.uint8)
            np.savez_compressed(parts.folder_of(folder, number) / parts.ARRAYS, encoded, *arrays)
        (folder / runs.CARD).write_text(json.dumps(msgspec.to_builtins(card)) + "\n", encoding="utf-8")
