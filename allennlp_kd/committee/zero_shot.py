"""A large, frozen zero-shot model, which reads each text beside a hypothesis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Optional

import numpy as np
from allennlp.data import Vocabulary

from allennlp_kd.committee.frozen import FrozenMember
from allennlp_kd.committee.head_hypotheses import check_hypothesis, head_hypotheses
from allennlp_kd.committee.member import Member
from allennlp_kd.committee.questions import QuestionRows
from allennlp_kd.committee.regression import fit_heads
from allennlp_kd.data.codebook import YES, Codebook, Head
from allennlp_kd.data.definitions import FEWEST_TO_SCORE
from allennlp_kd.data.hypotheses import OPPOSITE, STANCE
from allennlp_kd.data.labels import matching_positions
from allennlp_kd.data.rows import Row
from allennlp_kd.encoders.torch_encoder import Reading
from allennlp_kd.errors import InputError
from allennlp_kd.model.hypotheses import Hypotheses
from allennlp_kd.model.members import ZeroShotHead, entailment_features
from allennlp_kd.plugin.models.baselines.linear import Coefficients

BASE = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
LARGE: dict[str, Any] = {
    "type": "zero_shot",
    "encoder": "MoritzLaurer/deberta-v3-large-zeroshot-v2.0",
    "layer": 22,
    "int8": True,
    "strength": 5.0,
}
"""The large teacher. Its last two layers are so fitted to entailment that they tell less about anything else."""


class Calibration(NamedTuple):
    """A label's logit is its hypothesis's margin over `temperature`, plus `bias`.

    That of no stance is 0, and that of an unsupported claim is minus that of a supported one.
    """

    temperature: float = 1.0
    bias: float = 0.0


STANCE_CALIBRATIONS = {LARGE["encoder"]: Calibration(3.5, 1.0)}
"""For stances without labels, by checkpoint. `python -m benchmarks.no_labels` fits them to public data sets."""
CLAIM_CALIBRATIONS = {LARGE["encoder"]: Calibration(6.6, 0.33)}
"""For claims that are supported or not, without labels. `python -m benchmarks.claims` fits them to public data sets."""


def _margin(config: Any, encoder: str) -> np.ndarray:
    """Returns the weights of a checkpoint's outputs that say by how much a hypothesis is more entailed than not."""
    names = [str(config.id2label[position]).lower() for position in range(config.num_labels)]
    denial = "not_entailment" if "not_entailment" in names else "contradiction"
    if "entailment" not in names or denial not in names:
        raise InputError(f"{encoder} was not trained for entailment, so it needs labels. Name another encoder.")
    margin = np.zeros(len(names))
    margin[names.index("entailment")] = 1
    margin[names.index(denial)] = -1
    return margin


def _speaks_for(head: Head, hypotheses: Sequence[str]) -> np.ndarray:
    """Returns, as (passes, labels), how each pass counts for each of a head's labels. A neutral label stays at 0."""
    each_label = np.eye(len(head.labels))
    if head.label is not None:
        return each_label[[head.labels.index(YES)]]
    (agreeing,) = matching_positions(["entailment"], head.labels) or [0]
    (disagreeing,) = matching_positions(["contradiction"], head.labels) or [0 if agreeing else 1]
    if agreeing == disagreeing:
        agreeing = 1
    if list(hypotheses) == [STANCE, OPPOSITE]:
        return each_label[[agreeing, disagreeing]]
    if len(hypotheses) > 1:
        return each_label
    return each_label[[agreeing]] - each_label[[disagreeing]]


def _hypotheses_of(head: Head, given: Optional[Any], with_opposite: bool) -> list[str]:
    """Returns the sentences that are tested for a head. `given` is the setting `hypothesis`."""
    hypotheses = head_hypotheses(head, given)
    return [STANCE, OPPOSITE] if with_opposite and hypotheses == [STANCE] else hypotheses


@Member.register("zero_shot")
class ZeroShot(FrozenMember):
    """
    Logistic regression on the states of an entailment model: that of the first piece, and the mean of all.

    A stance takes one pass with one hypothesis, and a claim is its own. Other labels take a pass each.

    Registered as a `Member` with name "zero_shot".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    encoder : `str`, optional (default = `"MoritzLaurer/deberta-v3-base-zeroshot-v2.0"`)
        A model's name on the Hugging Face hub, or a folder.
    hypothesis : `Optional[Any]`, optional (default = `None`)
        One sentence, or one for each label of a question. Questions that it does not fit test their definitions.
    strength : `float`, optional (default = `2.3`)
        The inverse of the penalty on the weights, times the number of states, which are standardised.
    pretrained_head : `bool`, optional (default = `False`)
        Whether the checkpoint's own head answers, which needs no labels. A stance then takes a second pass, with the
        opposite hypothesis.
    task : `str`, optional (default = `"stance"`)
        Either `stance` or `verification`.
    max_length : `int`, optional (default = `128`)
        How many word pieces of a pair are read.
    serialization_dir : `Optional[str]`, optional (default = `None`)
        The member's folder in the archive that is being loaded.
    codebook : `Optional[Codebook]`, optional (default = `None`)
        Each head tests the definitions of its own labels.
    most_labels : `Optional[int]`, optional (default = `None`)
        Questions with more labels than this are left to the other members, unless that is all of them.
    layer : `Optional[int]`, optional (default = `None`)
        The layer whose states are read, counted from 1. By default it is the last, which the pretrained head needs.
    int8 : `bool`, optional (default = `False`)
        Whether it runs in int8 on a CPU, in the fit and in every prediction. On a GPU it then runs in half precision.
    questions : `Optional[list[str]]`, optional (default = `None`)
        The names of the questions that it answers. By default it answers all.
    """

    ARRAYS = ("names", "weights", "intercepts")
    default_encoder = BASE

    def __init__(
        self,
        vocab: Vocabulary,
        encoder: str = BASE,
        hypothesis: Optional[Any] = None,
        strength: float = 2.3,
        pretrained_head: bool = False,
        task: str = "stance",
        max_length: int = 128,
        serialization_dir: Optional[str] = None,
        codebook: Optional[Codebook] = None,
        most_labels: Optional[int] = None,
        layer: Optional[int] = None,
        int8: bool = False,
        questions: Optional[list[str]] = None,
    ) -> None:
        reading: Reading = "logits" if pretrained_head else "first and mean"
        layer = None if pretrained_head else layer
        super().__init__(vocab, reading, encoder, max_length, serialization_dir, codebook, layer, int8)
        self.strength = strength
        self.pretrained_head = pretrained_head
        codebook = codebook or Codebook.of_labels(self.labels)
        # An archive asks what it was fitted to.
        if task == "stance" and not serialization_dir:
            check_hypothesis(hypothesis, codebook.questions)
        heads = codebook.heads_of(questions)
        with_few_labels = [head for head in heads if not most_labels or len(head.question.labels) <= most_labels]
        self.asked = {
            head: _hypotheses_of(head, hypothesis, pretrained_head) if task == "stance" else []
            for head in with_few_labels or heads
        }
        """The hypotheses of each head that it answers. A claim needs none, as it is its own."""
        self.tested = [sentence for sentences in self.asked.values() for sentence in sentences]
        self._store_head({})
        if pretrained_head:
            self._store_head({head: self._pretrained(head, encoder) for head in self.asked})

    def _pretrained(self, head: Head, encoder: str) -> Coefficients:
        """Returns the head that turns the checkpoint's own outputs into logits."""
        is_stance = self.asked[head] == [STANCE, OPPOSITE]
        is_supported_or_not = not self.asked[head] and len(head.labels) == 2 and head.label is None
        by_encoder = STANCE_CALIBRATIONS if is_stance else CLAIM_CALIBRATIONS if is_supported_or_not else {}
        calibration = by_encoder.get(encoder, Calibration())
        speaks_for = _speaks_for(head, self.asked[head])
        weights = np.kron(speaks_for, _margin(self.config, encoder)[:, None])
        return weights / calibration.temperature, calibration.bias * speaks_for.sum(axis=0)

    def answers_untrained(self, head: Head) -> bool:
        """Says whether it answers this head without any labels."""
        return self.pretrained_head and head in self.asked

    @cached_property
    def hypotheses(self) -> Hypotheses:
        """They are stored with the weights, so that an archive asks what it was fitted to."""
        return Hypotheses(self.labels, **self.stored()[0])

    def _store_head(self, fitted: Mapping[Head, Coefficients]) -> None:
        """Joins the heads' own regressions into one linear layer over all passes. Other heads get logits of 0."""
        outputs = self.config.num_labels if self.pretrained_head else 2 * self.config.hidden_size
        weights = np.zeros((max(len(self.tested), 1) * outputs, len(self.labels)))
        intercepts = np.zeros(len(self.labels))
        start = 0
        for head, asked in self.asked.items():
            if head in fitted:
                own_weights, intercepts[head.columns] = fitted[head]
                weights[start : start + len(own_weights), head.columns] = own_weights
            start += len(asked) * outputs
        self.store({"hypotheses": self.tested, "opposite": None}, weights=weights, intercepts=intercepts)

    def pairs(self, row: Row) -> list[tuple[str, str]]:
        return self.hypotheses.pairs(row)

    def _fit_head(self, head: Head, question: QuestionRows) -> Coefficients:
        # A definition costs a pass for each hypothesis, so they are read only if some label needs one.
        # One of several labels that has too few rows is left to the embeddings.
        if self.codebook and head.label is None and question.truth.sum(axis=0).min() < FEWEST_TO_SCORE:
            question = question.with_definitions()
        start = head.start - question.columns.start
        truth = question.truth[:, start : start + len(head.labels)]
        features = entailment_features(self.encoder, Hypotheses(self.labels, self.asked[head]), question.rows)
        mean = features.mean(axis=0, dtype=np.float64)
        spread = features.std(axis=0, dtype=np.float64).clip(min=1e-4)
        strengths = {replace(head, start=0): self.strength / features.shape[1]}
        weights, intercepts = fit_heads((features - mean) / spread, truth, strengths)
        weights /= spread[:, None]
        return weights, intercepts - mean @ weights

    def fit(self, rows: Sequence[Row]) -> None:
        if self.pretrained_head:
            return
        questions = {question.codebook.questions[0]: question for question in self.by_question(rows) if question.rows}
        answered = [head for head in self.asked if head.question in questions]
        self._store_head({head: self._fit_head(head, questions[head.question]) for head in answered})

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        _, weights, intercepts = self.stored()
        return ZeroShotHead(self.encoder, self.hypotheses, weights, intercepts).logits(rows)
