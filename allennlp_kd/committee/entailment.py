"""A member that asks an entailment model whether a hypothesis follows from the text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional

import msgspec
from allennlp.common import Lazy
from allennlp.data import Vocabulary

from allennlp_kd.committee.fine_tuned import FineTuned
from allennlp_kd.committee.member import Member
from allennlp_kd.data.hypotheses import hypotheses_for
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.model.hypotheses import Hypotheses
from allennlp_kd.model.members import EntailmentHead, Explained
from allennlp_kd.models.student import labels_of
from allennlp_kd.models.transformer import EntailmentPair
from allennlp_kd.readers import pretrained
from allennlp_kd.store import storage

XSMALL = "cross-encoder/nli-deberta-v3-xsmall"
HYPOTHESES = "hypotheses.json"


@Member.register("entailment")
class Entailment(FineTuned):
    """
    Fine-tunes the upper half of an encoder that was trained for entailment.

    For stances it tests one hypothesis, and its own head gives the labels: entailment is `favor`, and so on. A claim
    is itself the hypothesis. Other labels have a hypothesis each, and a label's logit is by how much its hypothesis is
    more entailed than contradicted.

    Registered as a `Member` with name "entailment".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    encoder : `str`, optional (default = `"cross-encoder/nli-deberta-v3-xsmall"`)
        A model's name on the Hugging Face hub, or a folder.
    hypothesis : `Optional[Any]`, optional (default = `None`)
        One sentence, or one for each label.
    frozen_layers : `Optional[int]`, optional (default = `None`)
        How many of the lowest layers stay as pretrained. By default half do.
    learning_rate : `Optional[float]`, optional (default = `None`)
        By default it goes by the encoder's width.
    epochs : `Optional[int]`, optional (default = `None`)
        By default they go by the number of rows.
    opposite : `Optional[str]`, optional (default = `None`)
        A second hypothesis that says the contrary. It steadies a model that has had no labels.
    sentences : `int`, optional (default = `0`)
        Only stored models and jobs have it. `Hypotheses` says what it does.
    task : `str`, optional (default = `"stance"`)
        Either `stance` or `verification`.
    max_length : `int`, optional (default = `128`)
        How many word pieces of a pair are read.
    serialization_dir : `Optional[str]`, optional (default = `None`)
        The member's folder in the archive that is being loaded.
    together : `bool`, optional (default = `True`)
        Only stored models and jobs have it, with `sentences`.
    """

    default_encoder = XSMALL
    dropout = False

    def __init__(
        self,
        vocab: Vocabulary,
        encoder: str = XSMALL,
        hypothesis: Optional[Any] = None,
        frozen_layers: Optional[int] = None,
        learning_rate: Optional[float] = None,
        epochs: Optional[int] = None,
        opposite: Optional[str] = None,
        sentences: int = 0,
        task: str = "stance",
        max_length: int = 128,
        serialization_dir: Optional[str] = None,
        together: bool = True,
    ) -> None:
        labels = labels_of(vocab)
        folder = pretrained.archived(serialization_dir)
        if folder:
            asked = msgspec.convert(storage.read_json(folder / HYPOTHESES) | {"labels": labels}, Hypotheses)
        elif task == "stance":
            asked = Hypotheses(labels, hypotheses_for(labels, hypothesis or None), opposite)
        else:
            asked = Hypotheses(labels, sentences=sentences, together=together and sentences > 0)
        one_for_each = len(asked.hypotheses) > 1
        if one_for_each and asked.opposite:
            raise InputError("An entailment member with a hypothesis for each label takes no opposite. Leave it out.")
        outputs = Vocabulary(tokens_to_add={"labels": ["entailment", "contradiction"]}) if one_for_each else vocab
        if frozen_layers is None:
            frozen_layers = getattr(pretrained.load_config(folder or encoder), "num_hidden_layers", 0) // 2
        student = EntailmentPair(outputs, encoder, frozen_layers, serialization_dir)
        built = Lazy(lambda **given: student)
        super().__init__(vocab, built, encoder, learning_rate, epochs, True, max_length, serialization_dir)
        self.hypotheses: Hypotheses = asked
        if student.head_is_kept:
            self.head_learning_rate = None

    def pairs(self, row: Row) -> list[tuple[str, str]]:
        return self.hypotheses.pairs(row)

    def as_logits(self, outputs: Any, rows: Sequence[Row]) -> Any:
        return self.hypotheses.logits(outputs, rows)

    def explained(self, rows: Sequence[Row]) -> Explained:
        return EntailmentHead(self.encoder, self.hypotheses).explained(rows)

    def save(self, folder: Path) -> None:
        super().save(folder)
        storage.write_json(folder / pretrained.ARCHIVED / HYPOTHESES, vars(self.hypotheses))
