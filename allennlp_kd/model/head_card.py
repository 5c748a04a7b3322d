"""What a model's card knows of one head: its labels, its calibration, and the labelled rows that show how it errs."""

from collections.abc import Iterable, Sequence
from typing import Any, Optional

import msgspec
import numpy as np
from more_itertools import map_reduce, unique_everseen
from msgspec import Struct, field

from allennlp_kd.data.designs import design_from, draw_cell, for_scoring
from allennlp_kd.data.rows import Row
from allennlp_kd.data.second_look import second_look_of
from allennlp_kd.data.votes import as_first_given
from allennlp_kd.model.row_keys import SHORT_KEY, row_key
from allennlp_kd.model.scorer import gold_of
from allennlp_kd.statistics import shifted
from allennlp_kd.statistics.calibration import ece, probabilities_at
from allennlp_kd.statistics.rounds import Design
from allennlp_kd.statistics.scores import Task
from allennlp_kd.statistics.two_phases import SecondLook, imputed_gold
from allennlp_kd.store.runs import Abstention, Scores

SMALLEST_CELL = 10
"""A card that is shared says nothing of a target and label that have fewer different texts than this."""
LARGEST_DRIFT = 0.005
"""A committee that learnt more corrections than this share would bias the shares that its folds correct."""


class KnownRows(Struct):
    """Labelled rows that the model did not train on, without their text. They show how it errs."""

    targets: list[Optional[str]] = []
    gold: list[int] = []
    probabilities: list[list[float]] = []


class SampledRows(KnownRows):
    """Known rows with what is needed to find them in a corpus."""

    keys: list[str] = []
    """Each row's `row_key`. It is empty where an earlier release did not store them."""
    by_chance: list[int] = []
    """The positions of the rows that `kd-review` drew at random."""
    chances: list[tuple[int, float]] = []
    """The position of each row that `kd-sample` drew, and its sampling probability."""
    draws: list[tuple[int, str]] = []
    """The position of each of those that has a `sample_draw`, and that cell."""
    vote_shares: list[tuple[int, list[float]]] = []
    """The position of each row on which coders differ, and each label's share of its votes."""
    check_chances: list[float] = []
    """After a second look, each row's probability to be checked."""
    before_checks: list[tuple[int, list[float]]] = []
    """The position of each checked row, and 1 for the label that it had before, or the shares of its votes."""

    @classmethod
    def of(cls, rows: Sequence[Row], labels: Sequence[str], probabilities: np.ndarray) -> "SampledRows":
        """Describes rows, as the model reads them and with resolved labels, and their held-out probabilities."""
        rows = as_first_given(rows)
        designs = enumerate(row.design for row in rows)
        look = second_look_of(rows, labels)
        return cls(
            targets=[row.group for row in rows],
            gold=[labels.index(str(row.label)) for row in rows],
            probabilities=probabilities.round(4).tolist(),
            keys=[row_key(row) for row in rows],
            by_chance=[position for position, row in enumerate(rows) if row.drawn_at_random],
            chances=[
                (position, row.sampling_probability) for position, row in enumerate(rows) if row.sampling_probability
            ],
            draws=[(position, draw_cell(design)) for position, design in designs if design and design.round],
            vote_shares=[(position, list(row.shares)) for position, row in enumerate(rows) if row.shares],
            check_chances=look.chances.tolist() if look else [],
            before_checks=[(int(at), look.first[at].tolist()) for at in np.flatnonzero(look.checked)] if look else [],
        )

    def designs(self) -> list[Optional[Design]]:
        """Returns how `kd-sample` drew each row, if it did."""
        draws = dict(self.draws)
        designs: list[Optional[Design]] = [None] * len(self.gold)
        for position, probability in self.chances:
            designs[position] = design_from(probability, draws[position]) if position in draws else Design(probability)
        return designs

    def truth(self) -> np.ndarray:
        """Returns, as (rows, labels), 1 for each row's label or else the shares of its votes."""
        truth = np.eye(len(self.probabilities[0]))[self.gold]
        for position, shares in self.vote_shares:
            truth[position] = shares
        return truth

    def second_look(self) -> Optional[SecondLook]:
        """Returns the second look at the rows, if they had one."""
        if not self.before_checks:
            return None
        look = SecondLook(self.truth(), self.truth(), np.array(self.check_chances), np.zeros(len(self.gold), bool))
        for position, before in self.before_checks:
            look.first[position] = before
            look.checked[position] = True
        return look


class Cell(Struct):
    """A summary of how the model answers the known rows of one target and label. See `shifted.Profile`."""

    target: str
    label: int
    rows: float
    mean: list[float]
    covariance: list[list[float]]


class HeadCard(Struct):
    """One choice among labels: a question's answer, or no or yes for one of its several labels."""

    labels: list[str]
    kind: str = "stance"
    scored_labels: Optional[list[str]] = None
    spellings: dict[str, Any] = {}
    """How predictions give each label, where that is not by its lower-case name."""
    scale: list[float] = []
    """The number of each label, if the labels are the steps of a scale."""
    training_rows: dict[str, int] = {}
    has_score: bool = True
    """Whether enough rows were labelled to fit the head's mix and to check it."""

    temperature: float = 1.0
    """It is 0 where the archive's weights hold it, until they are loaded."""
    threshold: Optional[float] = None
    """For one of a question's several labels, the probability from which the answer is yes."""
    priors: list[float] = []
    """The priors that its probabilities reflect."""
    abstention: Optional[Abstention] = None
    scores: dict[str, Scores] = {}
    is_calibrated: bool = False
    """False for a head that has had no labels."""
    taught: bool = False
    """Whether this is a committee's student, whose `known_rows` have labels that were drawn from the committee's
    probabilities, and whose `random_rows` have the committee's probabilities."""
    corrected_share: float = 0.0
    """The share of a committee's labels corrected in an earlier release's review. Its folds learnt the first."""

    known_rows: KnownRows = field(default_factory=KnownRows)
    random_rows: Optional[SampledRows] = None
    """The known rows that may correct shares: those that the user labelled, and that no model chose."""
    unanswered_keys: list[str] = []
    """Those of a committee's `out_of_fold` rows that have no label for this head."""
    training_keys: list[str] = []
    """The `row_key` of each labelled row that any other model learnt from, cut to `SHORT_KEY` characters."""
    training_gold: list[int] = []
    """The label of each of `training_keys`. It is empty where an earlier release did not store them."""
    cells: list[Cell] = []
    """On a card that is shared, these take the place of the five fields above."""

    @property
    def ordered(self) -> bool:
        """Whether the labels are the steps of a scale, in its order."""
        return bool(self.scale)

    @property
    def task(self) -> Task:
        """The labels, and how they are scored."""
        return Task(self.kind, self.labels, self.scored_labels, self.ordered)

    @property
    def spelt_labels(self) -> list[Any]:
        """The labels as predictions give them."""
        return [self.spellings.get(label, label) for label in self.labels]

    @property
    def is_like_its_folds(self) -> bool:
        """Whether the held-out probabilities that it keeps are those of a model like this one."""
        return not self.taught and self.corrected_share <= LARGEST_DRIFT

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Calibrates the head's raw logits."""
        return probabilities_at(logits, self.temperature)

    def chosen(self, probabilities: np.ndarray) -> np.ndarray:
        """Returns the position of the label that each row gets."""
        if self.threshold is None:
            return probabilities.argmax(axis=1)
        return (probabilities[:, 1] >= self.threshold).astype(int)

    def gap(self, probabilities: np.ndarray) -> np.ndarray:
        """Returns how far each row is from getting another label, from 0 to 1: the gap between its two likeliest.

        For one of several labels, it is the distance from the threshold, as a share of the room on that side.
        """
        if self.threshold is None:
            second, first = np.sort(probabilities, axis=1)[:, -2:].T
            return first - second
        beyond = probabilities[:, 1] - self.threshold
        return np.where(beyond >= 0, beyond / (1 - self.threshold), -beyond / self.threshold)

    def predicted(self, logits: np.ndarray) -> np.ndarray:
        """Returns the position of the label that each row gets, from the head's raw logits."""
        return self.chosen(self.probabilities(logits))

    def scores_against(self, gold: np.ndarray, logits: np.ndarray, targets: Sequence[Optional[str]]) -> Scores:
        """Returns the scores of the head's raw logits, where every row counts the same."""
        errors = {"ece": ece(self.probabilities(logits), gold), "ece_raw": ece(probabilities_at(logits), gold)}
        return self.task.label_scores(gold, self.predicted(logits), targets) | errors

    def scores_on(self, rows: Sequence[Row], logits: np.ndarray) -> Scores:
        """Returns the scores on the corpus from which `rows` were drawn. They have this head's labels.

        After a second look, the scores are those that checking every row would give.
        """
        if not rows:
            return {}
        repeated, rows = for_scoring(rows)
        logits = logits[repeated]
        gold = gold_of(rows, self.labels)
        look = second_look_of(rows, self.labels)
        if look:
            gold = imputed_gold(look, gold, self.predicted(logits), self.probabilities(logits).max(axis=1))
        return self.scores_against(gold, logits, [row.group for row in rows])

    def record_training_rows(self, rows: Iterable[Row]) -> None:
        """Notes the labelled rows that a model other than a committee learns from, so that shares can know them."""
        labels = {row_key(row)[:SHORT_KEY]: str(row.label) for row in as_first_given(rows)}
        self.training_keys = sorted(labels)
        self.training_gold = [self.labels.index(labels[key]) for key in self.training_keys]

    def summary(self, smallest_cell: int = 0) -> list[Cell]:
        """Returns the cells that have at least `smallest_cell` different texts. Each text counts once."""
        if not self.known_rows.gold:
            return self.cells
        known = self.random_rows
        if self.taught or not (known and known.gold):
            known = SampledRows(**msgspec.structs.asdict(self.known_rows))
        probabilities = np.array(known.probabilities)
        truth = known.truth()
        distinct = unique_everseen(range(len(truth)), known.keys.__getitem__ if known.keys else None)
        cells = []
        for target, rows in map_reduce(distinct, lambda row: (known.targets[row] or "").casefold()).items():
            for label, profile in enumerate(shifted.profiles_of(probabilities[rows], truth[rows])):
                members = [row for row in rows if known.gold[row] == label]
                if profile is None or _different_texts(probabilities[members]) < smallest_cell:
                    continue
                # Labels that were drawn from a committee add its error of calibration to their own noise.
                worth = profile.rows / 2 if self.taught else profile.rows
                mean = profile.mean.round(4).tolist()
                cells.append(Cell(target, label, round(worth, 1), mean, profile.covariance.round(5).tolist()))
        return cells

    def for_sharing(self) -> "HeadCard":
        """Returns a copy that holds nothing for any single row."""
        return msgspec.structs.replace(
            self,
            known_rows=KnownRows(),
            random_rows=None,
            unanswered_keys=[],
            training_keys=[],
            training_gold=[],
            cells=self.summary(SMALLEST_CELL),
        )


def _different_texts(probabilities: np.ndarray) -> int:
    """Counts the rows, taking those with equal probabilities for one text unless the model is all but certain."""
    certain = probabilities.max(axis=1) > 0.99
    return int(certain.sum()) + len(np.unique(probabilities[~certain], axis=0))
