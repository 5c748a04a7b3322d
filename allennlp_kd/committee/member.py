"""What every member of a committee can do."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common import Registrable
from allennlp.data import Vocabulary

from allennlp_kd.committee.folds import Fold, folds_of, units_of
from allennlp_kd.committee.questions import QuestionRows, by_question, columns_by_question
from allennlp_kd.committee.regression import fit_heads
from allennlp_kd.data.codebook import Codebook, Question
from allennlp_kd.data.combined import for_question
from allennlp_kd.data.rows import Row
from allennlp_kd.data.votes import as_first_given
from allennlp_kd.model.members import SideBySide, Voter
from allennlp_kd.models.student import labels_of
from allennlp_kd.plugin.models.baselines.linear import Linear


@dataclass(frozen=True)
class CrossValidation:
    """
    How a member is to be cross-validated.

    # Parameters

    folder : `Path`
        The member may keep files here, to go on from after a kill.
    seed : `int`, optional (default = `0`)
        The seed of the folds and of any training.
    precision : `str`, optional (default = `"fp32"`)
        The precision to train in.
    label : `str`, optional (default = `""`)
        The member's name, for the progress that it shows.
    whole_targets : `bool`, optional (default = `False`)
        Whether each fold holds out whole targets.
    """

    folder: Path
    seed: int = 0
    precision: str = "fp32"
    label: str = ""
    whole_targets: bool = False

    def folds(self, rows: Sequence[Row], count: int) -> list[Fold]:
        """Returns up to `count` folds of the rows."""
        return folds_of(rows, count, self.seed, self.whole_targets)

    def question_folds(self, question: Question, rows: Sequence[Row], count: int) -> list[Fold]:
        """Returns the folds that a question would have alone. The first also scores the rows that do not answer it."""
        answered, own_rows = for_question(question, rows)
        if len(set(self.units(own_rows))) < 2:
            return [(np.setdiff1d(np.arange(len(rows)), answered), np.arange(len(rows)))]
        positions = np.array(answered)
        (train, held), *others = [(positions[train], positions[held]) for train, held in self.folds(own_rows, count)]
        return [(train, np.append(held, np.setdiff1d(np.arange(len(rows)), positions))), *others]

    def units(self, rows: Sequence[Row]) -> list[str]:
        """Returns, for each row, the key of the rows that share a fold with it."""
        return units_of(rows, self.whole_targets)


class Member(torch.nn.Module, Registrable, Voter):
    """
    A Scorer that can be fitted. For one of your own, write `fit` and `logits`, and register it.

    All that it learns must be in its `state_dict`. Beside `vocab`, its constructor may take the committee's `task`,
    `hypothesis`, `max_length` and `codebook`, and a `serialization_dir` in which it finds what `save` wrote. If its
    config has `columns`, those columns of the user's table are in each row's `cells`. One that takes no `codebook` is
    copied for each head of a codebook.

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels, in the order of the logits.
    codebook : `Optional[Codebook]`, optional (default = `None`)
        The user's codebook, if there is one.
    """

    folds = 5
    default_encoder: Optional[str] = None
    """The encoder that it loads if its config names none. Its tokenizer helps to choose `max_length`."""

    def __init__(self, vocab: Vocabulary, codebook: Optional[Codebook] = None) -> None:
        super().__init__()
        self.labels = labels_of(vocab)
        self.codebook = codebook
        self._in_folds: Optional[Question] = None

    def by_question(self, rows: Sequence[Row]) -> list[QuestionRows]:
        """Returns, for each question, the rows that answer it and what is to be learnt of them.

        While one question is cross-validated, the others have no rows.
        """
        questions = by_question(rows, self.codebook or Codebook.of_labels(self.labels))
        return [
            each if self._in_folds in (None, *each.codebook.questions) else replace(each, rows=[], truth=each.truth[:0])
            for each in questions
        ]

    def start_without_labels(self, rows: Sequence[Row]) -> None:
        """Takes the place of `fit` where no row has a label. `rows` are like those that it will be asked about."""

    def share_pretrained(self, other: "Member") -> None:
        """May take the weights that it never changes from another copy of itself, to save memory."""

    def fit(self, rows: Sequence[Row]) -> None:
        """Learns from these rows alone, and forgets any earlier ones."""
        raise NotImplementedError

    def pairs(self, row: Row) -> list[tuple[str, str]]:
        """Returns the pairs of texts that its encoder reads of a row."""
        return [(row.first, row.second)]

    def cross_validate(self, rows: Sequence[Row], how: CrossValidation) -> np.ndarray:
        """Returns each row's logits from a model that did not see it. Leaves the member fitted to all rows.

        The folds learn the labels as first given. A correction follows the suggestion of a model that had seen the
        other rows' labels, and would pass those on to the folds that hold them out. Each question has its own folds.
        """
        first_given = as_first_given(rows)
        logits = np.zeros((len(rows), len(self.labels)))
        for question, columns in columns_by_question(self.codebook or Codebook.of_labels(self.labels)):
            self._in_folds = question
            for train, held in how.question_folds(question, first_given, self.folds):
                self.fit([first_given[i] for i in train])
                logits[held, columns] = self.logits([rows[i] for i in held])[:, columns]
        self._in_folds = None
        self.fit(rows)
        return logits

    def caching(self, precision: str) -> AbstractContextManager[None]:
        """Returns a block in which it may keep on disk what it reads of rows, and reads them in that precision."""
        return nullcontext()

    def operations(self, labelled: int, scored: int, pieces: float) -> float:
        """Estimates the arithmetic to cross-validate and then to score rows whose `pairs` have so many pieces."""
        return 0.0

    def save(self, folder: Path) -> None:
        """Writes the files that the constructor needs when the archive is loaded."""


@contextmanager
def all_caching(members: Iterable[Member], precision: str) -> Iterator[None]:
    """Enters every member's `caching`."""
    with ExitStack() as stack:
        for member in members:
            stack.enter_context(member.caching(precision))
        yield


def save_all(members: Iterable[Member], folder: Path) -> None:
    """Saves each member in a folder that is named for its position."""
    for position, member in enumerate(members):
        (folder / str(position)).mkdir(parents=True)
        member.save(folder / str(position))


@Member.register("ngrams")
class NgramMember(Member):
    """
    The n-gram baseline as a member: logistic regression on TF-IDF, for each question.

    Registered as a `Member` with name "ngrams".

    # Parameters

    vocab : `Vocabulary`
        Its `labels` namespace holds the labels.
    strength : `float`, optional (default = `10.0`)
        The inverse of the penalty on the weights.
    codebook : `Optional[Codebook]`, optional (default = `None`)
        Its definitions are learnt as labelled rows are.
    """

    def __init__(self, vocab: Vocabulary, strength: float = 10.0, codebook: Optional[Codebook] = None) -> None:
        super().__init__(vocab, codebook)
        self.linear = Linear(vocab, strength)
        further_questions = codebook.questions[1:] if codebook else ()
        self.further = torch.nn.ModuleList(Linear(vocab, strength) for _ in further_questions)

    def _load_from_state_dict(self, state: dict[str, torch.Tensor], prefix: str, *args: Any) -> None:
        # The first model may answer all questions, and the others are then not stored.
        for name, unfitted in self.further.state_dict(prefix=f"{prefix}further.").items():
            state.setdefault(name, unfitted[:0])
        super()._load_from_state_dict(state, prefix, *args)

    @property
    def fitted(self) -> list[Linear]:
        """The models whose logits, side by side, are the member's."""
        return [linear for linear in (self.linear, *self.further) if len(linear.intercepts)]

    def _fit_question(self, linear: Linear, question: QuestionRows) -> None:
        learnt = question.with_definitions() if self.codebook else question
        strengths = dict.fromkeys(question.codebook.heads, linear.strength)

        def regress(features: Any, positions: list[int]) -> tuple[np.ndarray, np.ndarray]:
            return fit_heads(features, learnt.truth[positions], strengths)

        # An export would have to leave out the rare n-grams, and would then differ from the committee that was scored.
        linear.fit_by(question.rows, regress, keeps_rare=False, definitions=learnt.rows[len(question.rows) :])

    def fit(self, rows: Sequence[Row]) -> None:
        for linear, question in zip((self.linear, *self.further), self.by_question(rows), strict=True):
            self._fit_question(linear, question)

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return SideBySide([linear.scorer for linear in self.fitted]).logits(rows)

    def reads(self, target: str) -> bool:
        return SideBySide([linear.scorer for linear in self.fitted]).reads(target)
