"""Lets a member that has one softmax answer a codebook, by a copy of it for each head."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common import Lazy
from allennlp.data import Vocabulary

from allennlp_kd.committee.head_hypotheses import check_hypothesis, head_hypotheses
from allennlp_kd.committee.member import CrossValidation, Member, all_caching, save_all
from allennlp_kd.data.codebook import Codebook, Head
from allennlp_kd.data.combined import for_head
from allennlp_kd.data.definitions import FEWEST_TO_SCORE
from allennlp_kd.data.rows import Row
from allennlp_kd.model.members import ByHead, Explained

COPIES = "copies"


def _hypothesis_for(head: Head, given: Optional[Any]) -> str | list[str]:
    """Returns the setting `hypothesis` as it would be given for a task that is this head alone."""
    sentences = head_hypotheses(head, given)
    return sentences[0] if len(sentences) == 1 else sentences


@Member.register("each_head")
class EachHead(Member):
    """
    Each copy has one head's labels, and learns from the rows that are labelled for it, as it would alone.

    `kd-fit` puts it around every member of a codebook's committee that takes no `codebook` itself.

    Registered as a `Member` with name "each_head".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace names the logits of all heads.
    member : `Lazy[Member]`
        The member to copy. It is given what else the committee gives its members.
    codebook : `Codebook`
        The questions.
    questions : `Optional[list[str]]`, optional (default = `None`)
        The names of those that it answers. By default it answers all.
    hypothesis : `Optional[Any]`, optional (default = `None`)
        The setting of that name. Questions that it does not fit test their definitions.
    serialization_dir : `Optional[str]`, optional (default = `None`)
        The member's folder in the archive that is being loaded.
    """

    codebook: Codebook
    is_silent: torch.Tensor
    """Which copies had too few labels to learn from, and so give no answer."""

    def __init__(
        self,
        vocab: Vocabulary,
        member: Lazy[Member],
        codebook: Codebook,
        questions: Optional[list[str]] = None,
        hypothesis: Optional[Any] = None,
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__(vocab, codebook)
        check_hypothesis(hypothesis, codebook.questions)
        self.heads = codebook.heads_of(questions)
        self.copies = torch.nn.ModuleList()
        for number, head in enumerate(self.heads):
            # A copy's random weights must not depend on how many were made before it.
            with torch.random.fork_rng(devices=[]):
                copy = member.construct(
                    vocab=Vocabulary(tokens_to_add={"labels": list(head.labels)}),
                    codebook=None,
                    hypothesis=_hypothesis_for(head, hypothesis),
                    serialization_dir=serialization_dir and str(Path(serialization_dir, COPIES, str(number))),
                )
            self.copies.append(copy)
            copy.share_pretrained(self.copies[0])
        self.register_buffer("is_silent", torch.zeros(len(self.heads), dtype=torch.bool))

    def _load_from_state_dict(self, state: dict[str, torch.Tensor], prefix: str, *args: Any) -> None:
        # A stopped run may have stored the member of its one head without this wrapper.
        if f"{prefix}is_silent" not in state:
            for name in list(state):
                state[f"{prefix}{COPIES}.0.{name.removeprefix(prefix)}"] = state.pop(name)
        super()._load_from_state_dict(state, prefix, *args)

    @property
    def answering(self) -> list[Optional[Member]]:
        """For each of the codebook's heads, the copy that answers it, or None."""
        copies = zip(self.heads, self.copies, self.is_silent.tolist(), strict=True)
        by_head = {head: copy for head, copy, is_silent in copies if not is_silent}
        return [by_head.get(head) for head in self.codebook.heads]

    @property
    def _by_head(self) -> ByHead:
        return ByHead(self.answering, self.codebook.sizes)

    def answers(self, head: Head) -> bool:
        """Says whether a copy answers this head."""
        return self.answering[self.codebook.heads.index(head)] is not None

    def start_without_labels(self, rows: Sequence[Row]) -> None:
        for copy in self.copies:
            copy.start_without_labels(rows)

    def cross_validate(self, rows: Sequence[Row], how: CrossValidation) -> np.ndarray:
        logits = np.zeros((len(rows), len(self.labels)))
        for number, (head, copy) in enumerate(zip(self.heads, self.copies, strict=True)):
            labelled, own_rows = for_head(head, rows)
            if len(set(how.units(own_rows))) < FEWEST_TO_SCORE:
                self.is_silent[number] = True
                continue
            own = replace(how, folder=how.folder / COPIES / str(number), label=f"{how.label} for {head.name}")
            logits[labelled, head.columns] = copy.cross_validate(own_rows, own)
            others = np.setdiff1d(np.arange(len(rows)), labelled)
            if len(others):
                logits[others, head.columns] = copy.logits([rows[position] for position in others])
        return logits

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self._by_head.logits(rows)

    def explained(self, rows: Sequence[Row]) -> Explained:
        return self._by_head.explained(rows)

    def reads(self, target: str) -> bool:
        return self._by_head.reads(target)

    @property
    def encoder(self) -> Any:
        """That of the first copy, if it has one. The others are as fast."""
        return getattr(self.copies[0], "encoder", None)

    def pairs(self, row: Row) -> list[tuple[str, str]]:
        return [pair for copy in self.copies for pair in copy.pairs(row)]

    def operations(self, labelled: int, scored: int, pieces: float) -> float:
        return self.copies[0].operations(labelled, scored, pieces)

    def caching(self, precision: str) -> AbstractContextManager[None]:
        return all_caching(self.copies, precision)

    def save(self, folder: Path) -> None:
        save_all(self.copies, folder / COPIES)
