"""What a run stores, and where."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import numpy as np
from msgspec import Struct

from allennlp_kd.statistics.coders import Coders
from allennlp_kd.statistics.scores import Task
from allennlp_kd.store import force as forcing
from allennlp_kd.store import run_files
from allennlp_kd.store.migrations import JOB_FORMAT, upgraded_job, upgraded_result
from allennlp_kd.store.storage import FORMAT as FORMAT
from allennlp_kd.store.storage import read_as, read_json, read_lines, write_json

ARCHIVE = "model.tar.gz"
CARD = "kd.json"
"""In an archive: what is known of the model beyond its config, such as the targets it saw and its scores."""
CONFIG = "config.json"
META = "meta.json"
"""These two are AllenNLP's. Both a run and its archive hold them."""

UNSEEN = "unseen"
"""Among a run's predictions: the unlabelled rows that a committee's student did not train on."""
PARTS = ("validation", "test", "target_validation", "target_test")
Scores = dict[str, float]


class Abstention(Struct):
    wanted_accuracy: float
    threshold: Optional[float]
    """None if no confidence gives that accuracy."""
    coverage: float


class MemberResult(Struct):
    name: str
    weight: float
    """Its share of the committee's vote."""
    seconds: float
    validation: Scores
    test: Optional[Scores] = None


class HeadResult(Struct):
    """How a model did on a question with one answer, or on the one `label` of a question that has several."""

    label: Optional[str]
    task: Task
    training_rows: dict[str, int]
    scores: dict[str, Scores]
    threshold: Optional[float] = None
    temperature: float = 1.0
    abstention: Optional[Abstention] = None
    coders: Optional[Coders] = None
    confused: list[tuple[str, str, int, int]] = []
    """Two labels, how often a committee took the first for the second, and how often the reverse."""
    labels_given: Optional[int] = None
    """How many different labels it gave to rows that it had not learnt from."""
    members: list[MemberResult] = []
    """Those of a committee's members that answer this head."""


class QuestionResult(Struct):
    """A question's score, and its 95% interval, on each held-out part that has any."""

    name: str
    heads: list[HeadResult]
    scores: dict[str, float]
    intervals: dict[str, tuple[float, float]]


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """What a run's result and its entry in a chain's summary share. A field with a default is stored only if set."""

    teacher_temperature: Optional[float]
    temperature: float
    seconds: float
    saw_held_out_text: bool
    validation: Scores
    test: Optional[Scores]
    target_validation: Optional[Scores] = None
    target_test: Optional[Scores] = None
    kept_student: Optional[str] = None
    kept_view: Optional[str] = None
    interval: Optional[tuple[float, float]] = None
    """Around the headline validation score of a committee, which is out of fold, or of its student, an estimate."""
    agreement: Optional[float] = None
    """Of a student with its committee, on unlabelled rows that it did not train on."""
    coders: Optional[Coders] = None

    @property
    def scores(self) -> dict[str, Scores]:
        """The scores of each held-out part that has any."""
        return {part: getattr(self, part) for part in PARTS if getattr(self, part)}


class Result(Outcome, kw_only=True):
    format: int
    task: Task
    parameters: int
    rows_per_second: float
    training_rows: dict[str, int]
    abstention: Optional[Abstention]
    encoder_scores: Optional[dict[str, Scores]] = None
    select_on: Optional[str] = None
    students: Optional[dict[str, Scores]] = None
    members: Optional[list[MemberResult]] = None
    further: dict[str, Scores] = {}
    """By what the rows are: other domains, seen and unseen targets, or swapped names, which have `flips` too."""
    cascade: list[tuple[float, float, float]] = []
    """For each share of rows that a student passes to its committee: that share, the confidence below which it does
    so, and the estimated headline score."""
    cascade_on_test: list[float] = []
    """The headline score on the test rows at each of those shares."""
    made_rows: bool = False
    """Whether the rows of `agreement` include some that were made from labelled ones."""
    megabytes: Optional[float] = None
    """The size of all the model's weights."""
    questions: list[QuestionResult] = []
    """One or more. The headline score is the mean of theirs."""
    labels_given: Optional[int] = None
    """How many different answers a committee or its student gave to rows that it had not learnt from, in the question
    that got the fewest."""

    @property
    def heads(self) -> list[HeadResult]:
        """Every question's heads, in the order of the logits."""
        return [head for question in self.questions for head in question.heads]


class StudentResult(Struct):
    """One student of a group, reading its own view. `predicted` has each row's label, by its position."""

    scores: dict[str, Scores]
    further: dict[str, Scores]
    predicted: dict[str, list[int]]


class Students(Struct):
    format: int
    students: dict[str, StudentResult]
    kept_by: dict[str, str]
    """The student that each rule keeps at the run's checkpoint. `target` needs that domain's validation rows."""


class Generation(Outcome, kw_only=True):
    generation: int


class CascadeOutcome(Outcome, kw_only=True):
    share: float
    """About this share of rows go to the committee."""


class Summary(Struct, omit_defaults=True):
    format: int
    method: str
    chosen_by: str
    best_generation: int
    generations: list[Generation]
    temperatures_tried: Optional[Scores] = None
    members: Optional[list[MemberResult]] = None
    without_llm: Optional[Outcome] = None
    """Where generation 0 reads a language model's answers, the committee without them, which is kept in its place."""
    cascade: Optional[CascadeOutcome] = None
    """The cascade that is kept, if one is. Its student is then the `best_generation`."""


@dataclass
class Run:
    """The directory of one model's run, or of a chain or a study that holds others. It need not exist yet."""

    directory: Path

    def __post_init__(self) -> None:
        # The job is written first, and marks the directory as ours. Only the result says that a run has finished.
        self.job_file = self.directory / run_files.JOB
        self.result_file = self.directory / "result.json"
        self.archive = self.directory / ARCHIVE
        self.report = self.directory / forcing.REPORT
        self.settings_file = self.directory / "settings.json"
        self.overview_file = self.directory / "rows.json"
        self.teacher_file = self.directory / "teacher.json"
        self.students_file = self.directory / "students.json"
        self.checkpoint = self.directory / "checkpoint.th"
        # In a study of both rules, the weights that the `source` rule chose.
        self.by_source_file = self.directory / "by_source.th"
        # A teacher's logits for the rows of its student, in kd-fit.
        self.answers_file = self.directory / "answers.npz"

        self.config_file = self.directory / CONFIG
        self.meta_file = self.directory / META
        self.metrics_file = self.directory / "metrics.json"

        self.summary_file = self.directory / "summary.json"
        self.baseline_file = self.directory / "linear.json"
        self.llm_file = self.directory / "llm.json"
        self.study_file = self.directory / run_files.STUDY

    def predictions_file(self, part: str) -> Path:
        return self.directory / "predictions" / f"{part}.jsonl"

    def student_archive(self, name: str) -> Path:
        """Returns the archive of one student of a group."""
        return self.directory / "students" / f"{name}.tar.gz"

    @property
    def has_begun(self) -> bool:
        return self.job_file.is_file()

    @property
    def is_finished(self) -> bool:
        """Whether one model's run has finished. A chain has finished when it has its summary."""
        return self.result_file.is_file() and self.archive.is_file()

    def job(self) -> dict[str, Any]:
        """Returns all that `--recover` must find unchanged, in the newest format."""
        return upgraded_job(read_json(self.job_file, JOB_FORMAT))

    def write_job(self, job: Mapping[str, Any]) -> None:
        write_json(self.job_file, {"format": JOB_FORMAT, **job})

    def result(self) -> Result:
        return read_as(Result, self.result_file, upgrade=upgraded_result)

    def summary(self) -> Summary:
        return read_as(Summary, self.summary_file)

    def predictions(self, part: str) -> list[dict[str, Any]]:
        """Returns the lines of the part's scored rows."""
        return [line for line in read_lines(self.predictions_file(part)) if line.get("scored", True)]

    def logits(self, part: str) -> np.ndarray:
        """Returns the raw logits of the part's scored rows."""
        return np.array([list(line["logits"].values()) for line in self.predictions(part)])

    def generation(self, number: int, member: int = 0) -> "Run":
        """Returns one generation of this chain, or a further `member` of its ensemble."""
        return Run(self.directory / (f"gen{number}_member{member}" if member else f"gen{number}"))

    def series(self, temperature: float) -> "Run":
        """Returns the generations that KD-T trains at one of its temperatures."""
        return Run(self.directory / f"temperature_{temperature:g}")

    @property
    def lexical(self) -> "Run":
        """Beside a group, the lexical student that learnt alone."""
        return Run(self.directory / "lexical")

    @property
    def committee(self) -> "Run":
        return self.generation(0)

    @property
    def without_llm(self) -> "Run":
        """Beside a committee that reads a language model's answers, the same committee without them."""
        return Run(self.directory / "without_llm")

    @property
    def cascade(self) -> "Run":
        return Run(self.directory / "cascade")

    def for_new_rows(self, generation: int) -> "Run":
        """Returns a generation. In place of a committee that reads answers, that is the one without them."""
        return self.without_llm if generation == 0 and self.without_llm.has_begun else self.generation(generation)

    def kept(self, summary: Summary) -> "Run":
        """Returns the run of the model that this chain keeps."""
        return self.cascade if summary.cascade else self.for_new_rows(summary.best_generation)

    @property
    def number(self) -> Optional[int]:
        """Which generation this is, going by its name. A run of any other kind has no number."""
        match = re.fullmatch(r"gen(\d+)", self.directory.name)
        return int(match[1]) if match else None

    @property
    def parent(self) -> "Run":
        return Run(self.directory.parent)

    @property
    def whole(self) -> "Run":
        """The chain of which this is a generation, or else this run itself."""
        return self.parent if self.number is not None and self.parent.has_begun else self
