"""The committee as a model that an archive can hold."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common import Lazy
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model

from allennlp_kd.committee.member import Member, all_caching, save_all
from allennlp_kd.data.codebook import Codebook
from allennlp_kd.data.evidence import with_evidence
from allennlp_kd.data.rows import Row
from allennlp_kd.model.mixing import Mix, Mixed, mixes_of
from allennlp_kd.model.scorer import Explained
from allennlp_kd.models.student import Student, labels_of
from allennlp_kd.readers.pair_reader import Source

MEMBERS = "members"


def rows_as_read(sources: Sequence[Source]) -> list[Row]:
    return [with_evidence(source.row, source.evidence_used) for source in sources]


@Model.register("committee")
class Committee(Student):
    """
    Each head's logits are a weighted sum of its members' log-probabilities, plus a bias for each label.

    It takes no training steps: the `members` and `effort` settings have one fitted.

    Registered as a `Model` with name "committee".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    members : `list[Lazy[Member]]`
        Each is given those of `task`, `hypothesis`, `max_length`, `codebook` and `in_pieces` that it takes.
    task : `str`, optional (default = `"stance"`)
        Either `stance` or `verification`.
    hypothesis : `Optional[Any]`, optional (default = `None`)
        The setting of that name.
    max_length : `int`, optional (default = `128`)
        How many word pieces of a row the members read.
    routes_targets : `bool`, optional (default = `False`)
        Whether a new target goes only to those members that can read it, if there are any.
    serialization_dir : `Optional[str]`, optional (default = `None`)
        The folder of the archive that is being loaded. AllenNLP gives it.
    codebook : `Optional[str]`, optional (default = `None`)
        The codebook, as `Codebook.dumps` gives it. The members get it as a `Codebook`.
    in_pieces : `bool`, optional (default = `False`)
        Whether the members that can do so read long texts whole.
    """

    reads = "rows"
    weights: torch.Tensor
    biases: torch.Tensor

    def __init__(
        self,
        vocab: Vocabulary,
        members: list[Lazy[Member]],
        task: str = "stance",
        hypothesis: Optional[Any] = None,
        max_length: int = 128,
        routes_targets: bool = False,
        serialization_dir: Optional[str] = None,
        codebook: Optional[str] = None,
        in_pieces: bool = False,
    ) -> None:
        super().__init__(vocab)
        self.labels = labels_of(vocab)
        self.routes_targets = routes_targets
        self.codebook = Codebook.loads(codebook) if codebook else None
        shared = {"vocab": vocab, "task": task, "hypothesis": hypothesis, "max_length": max_length}
        shared |= {"codebook": self.codebook, "in_pieces": in_pieces}
        self.members = torch.nn.ModuleList(
            member.construct(
                serialization_dir=serialization_dir and str(Path(serialization_dir, MEMBERS, str(i))), **shared
            )
            for i, member in enumerate(members)
        )
        self.sizes = self.codebook.sizes if self.codebook else [len(self.labels)]
        """How many logits each head has."""
        self.register_buffer("weights", torch.ones(len(members), len(self.sizes)))
        self.register_buffer("biases", torch.zeros(len(self.labels)))

    def _load_from_state_dict(self, state: dict[str, torch.Tensor], prefix: str, *args: Any) -> None:
        # The weights of one head may be stored without an axis for the heads.
        if f"{prefix}weights" in state:
            state[f"{prefix}weights"] = state[f"{prefix}weights"].reshape(len(self.members), -1)
        super()._load_from_state_dict(state, prefix, *args)

    def save(self, folder: Path) -> None:
        save_all(self.members, folder / MEMBERS)

    def caching(self, precision: str) -> AbstractContextManager[None]:
        """Lets every member keep on disk what it reads. That is for a run's own rows, and not for bulk prediction."""
        return all_caching(self.members, precision)

    @property
    def mixed(self) -> Mixed:
        """The members with each head's mix."""
        mixes = mixes_of(self.weights.cpu().numpy(), self.biases.cpu().numpy(), self.sizes, self.routes_targets)
        return Mixed(self.members, mixes)

    def store_mixes(self, mixes: Sequence[Mix]) -> None:
        """Takes each head's mix for its own."""
        self.weights.copy_(torch.from_numpy(np.stack([mix.weights for mix in mixes], axis=1)))
        self.biases.copy_(torch.from_numpy(np.concatenate([mix.biases for mix in mixes])))

    def explained(self, sources: Sequence[Source]) -> Explained:
        """Returns the logits, and for each row the sentence that decided or else the evidence that was read."""
        logits, deciders = self.mixed.explained(rows_as_read(sources))
        evidence = [decider or source.evidence_used for decider, source in zip(deciders, sources, strict=True)]
        return logits.astype("float32"), evidence

    def classify(self, tokens: TextFieldTensors, sources: Sequence[Source]) -> dict[str, torch.Tensor]:
        return {"logits": self.biases.new_tensor(self.explained(sources)[0])}
