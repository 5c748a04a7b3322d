"""Every setting: its type, default, meaning and where it applies. Checks, --help and the manual come from here."""

import dataclasses
import json
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Optional, Union, get_args, get_origin

import msgspec
from msgspec import Meta

from allennlp_kd.errors import InputError, suggestion

Text = Annotated[str, Meta(min_length=1, title="a name or path")]
Names = Annotated[list[Text], Meta(min_length=1, title='a list of names, such as ["a", "b"]')]
Count = Annotated[int, Meta(gt=0, title="a whole number above 0")]
Whole = Annotated[int, Meta(ge=0, le=10**9, title="a whole number from 0 to 1000000000")]
Positive = Annotated[float, Meta(gt=0, lt=1e308, title="a number above 0")]
NotNegative = Annotated[float, Meta(ge=0, lt=1e308, title="a number of 0 or more")]
Share = Annotated[float, Meta(ge=0, le=1, title="a number from 0 to 1")]
Between = Annotated[float, Meta(gt=0, lt=1, title="a number between 0 and 1")]
Registered = Text | Annotated[dict[str, Any], Meta(title='{"type": NAME, ...}')]
Members = Annotated[list[Registered], Meta(min_length=1, title='a list of names or of {"type": NAME, ...}')]
Sentences = Annotated[Text | list[Text] | dict[str, Text], Meta(title="a sentence, or one for each label")]
NewNames = Annotated[dict[str, Optional[Text]], Meta(title='an object, such as {"0": "against", "-1": null}')]
Columns = Annotated[dict[str, Text | Names], Meta(title='an object, such as {"text": "Tweet"}')]
Files = Annotated[dict[str, Text], Meta(title='an object, such as {"News": "news.csv"}')]
Device = Annotated[str, Meta(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$", title="auto or cpu or mps or cuda or cuda:N")]
Length = Annotated[int, Meta(ge=8, title="a whole number of 8 or more")]
Bins = Annotated[int, Meta(ge=1, le=1000, title="a whole number from 1 to 1000")]
Several = Annotated[list[Positive], Meta(min_length=1, title="a list of such numbers")]
Grid = Annotated[list[Positive], Meta(min_length=3, max_length=3, title="[first, last, step], such as [1, 5, 0.01]")]


class Job(NamedTuple):
    """What decides whether a setting has any effect."""

    settings: "Settings"
    claims: bool
    neural_student: bool
    group: bool
    chain: bool
    taught: bool
    """Whether some student has a teacher."""

    @property
    def committee(self) -> bool:
        return self.settings.committee

    @property
    def neural(self) -> bool:
        """Whether a neural student is trained."""
        return self.neural_student and (self.taught or not self.committee)


class Scope(NamedTuple):
    where: str
    holds: Callable[[Job], Any]
    in_configs: bool = False
    """Whether a config's own value is refused too. Otherwise it may be meant for another run of that config."""
    only_warns: bool = False


def _masks(job: Job) -> set[str]:
    return {job.settings.view, *(job.settings.views or ())} - {"lexical"}


def _may_entail(settings: "Settings") -> bool:
    if type_of(settings.student) == "entailment_pair":
        return True
    if settings.members:
        return not {"entailment", "zero_shot"}.isdisjoint(map(type_of, settings.members))
    return settings.effort not in (None, "quick")


ALL = Scope("every run", lambda job: True)
SPLIT = Scope(
    "runs that split rows",
    lambda job: (
        job.committee or {job.settings.validation, job.settings.test} & {"split"} or not job.settings.validation
    ),
)
STANCE = Scope("stance", lambda job: not job.claims, in_configs=True)
CLAIMS = Scope("claims", lambda job: job.claims, in_configs=True)
NEAREST = Scope(
    "claims, with evidence=cover, nearest or lead", lambda job: job.claims and job.settings.evidence != "first"
)
# A script may well give one encoder and its rates to every student that it compares.
NEURAL = Scope("neural students", lambda job: job.neural, only_warns=True)
ENCODERS = Scope("neural students and members", lambda job: job.neural or job.committee, only_warns=True)
COMMITTEE = Scope("a committee", lambda job: job.committee, in_configs=True)
NO_COMMITTEE = Scope("runs without a committee", lambda job: not job.committee, in_configs=True)
CHOOSING = Scope(
    "neural students that no committee teaches", lambda job: job.neural and not job.committee, only_warns=True
)
ENTAILMENT = Scope("an entailment model, outside claims", lambda job: not job.claims and _may_entail(job.settings))
ALONE = Scope("a neural student outside a group", lambda job: job.neural and (job.taught or not job.group), True)
MASKED = Scope("masked views, and swap_names", lambda job: _masks(job) or job.settings.swap_names)
FIGER = Scope("the FIGER views", lambda job: any(view.startswith("figer") for view in _masks(job)))
GROUP = Scope("Group Learning", lambda job: job.group)
LEARNERS = Scope(
    "a committee, a student with a teacher, or a group",
    lambda job: job.taught or job.committee or (job.group and len(job.settings.views or ()) > 1),
    in_configs=True,
)
UNLABELLED = Scope("runs with unlabelled rows", lambda job: job.settings.unlabelled or job.committee)
DRAWN = Scope("unlabelled rows without a committee", lambda job: job.settings.unlabelled and not job.committee)
METHOD = Scope(
    "a student with a teacher, and lsr",
    lambda job: job.taught or job.chain or type_of(job.settings.method) not in ("ckd", "kd1", "kdt", "akd"),
)
TAUGHT = Scope("a student with a teacher", lambda job: job.taught or job.chain)
KDT = Scope("method=kdt", lambda job: type_of(job.settings.method) == "kdt")
CHAIN = Scope("a chain", lambda job: job.chain)
ENSEMBLE = Scope("a chain without a committee", lambda job: job.chain and not job.committee)
FIRST = Scope("a fine-tuned generation 0", lambda job: ENSEMBLE.holds(job) and not job.settings.teacher)


def setting(default: Any, meaning: str, scope: Scope = ALL, may_change: bool = False, resumed: bool = False) -> Any:
    """Declares a setting.

    One that `may_change` alters no model, so `--recover` accepts a new value. One that is `resumed` is a choice that
    a release may make otherwise, so `--recover` takes it from the job unless the user gives it.
    """
    facts = {"meaning": meaning, "scope": scope, "may_change": may_change, "resumed": resumed}
    return dataclasses.field(default_factory=lambda: default, metadata=facts)


@dataclass(frozen=True)
class Settings:
    reader: Optional[Registered] = setting(None, "The dataset reader. Null picks one by the file's columns.")
    train: Optional[Text] = setting(
        "data/train.csv", "The labelled rows: a file, folder or pattern. `kd-fit` takes null."
    )
    validation: Optional[Text] = setting(None, "Rows for selection and calibration. Null holds out 10% of `train`.")
    test: Optional[Text] = setting(None, "Rows that are only scored. `split` holds out 15% of `train`.")
    target_validation: Optional[Text] = setting(None, "Labelled validation rows of another domain.")
    target_test: Optional[Text] = setting(None, "Labelled test rows of another domain.")
    other_tests: Optional[Files] = setting(None, "Further labelled files to score, by their domain's name.")
    swap_names: bool = setting(False, "Also scores the held-out rows with their names swapped for new ones.", CLAIMS)
    columns: Optional[Columns] = setting(None, "Your own header, or list of headers, for each role.")
    sheet: Optional[Text] = setting(None, "The workbook sheet to read.")
    encoding: Optional[Text] = setting(None, "The files' encoding, if it is not UTF-8.")
    labels: Optional[Names] = setting(None, "The labels, in order. Null takes those of the training file.")
    codebook: Optional[Text] = setting(None, "A file of questions, labels and definitions.", COMMITTEE)
    label_names: Optional[NewNames] = setting(None, "Renames the file's labels. Null means not labelled.")
    coders: Optional[Names] = setting(None, "The coders who have label columns of their own.")
    split_by: Optional[Text] = setting(None, "Rows with one value in this column are never split up.", SPLIT)
    scored_labels: Optional[Names] = setting(
        None, "What `f_micro` averages. Null is favor and against, or all.", STANCE
    )
    max_instances: Optional[Count] = setting(None, "Trains on a stratified sample of this many rows.")
    max_validation_instances: Optional[Count] = setting(None, "Validates on a sample of this many rows.", NO_COMMITTEE)
    max_test_instances: Optional[Count] = setting(None, "Tests on a sample of this many rows.")
    data_seed: Whole = setting(13, "The seed of samples and splits.")
    balance: bool = setting(False, "Balances the labels by sampling and class weights.")
    clean: bool = setting(False, "Drops links and emoji, lower-cases, and splits hashtags.", STANCE)
    bodies: Optional[Text] = setting(None, "FNC's file of bodies, if it is not beside the stances.", CLAIMS)
    wiki: Optional[Text] = setting(None, "FEVER's Wikipedia dump, for evidence that points into it.", CLAIMS)
    evidence: Literal["cover", "nearest", "lead", "first"] = setting(
        "nearest", "Which part of long evidence is read. A committee's default is `cover`.", CLAIMS, resumed=True
    )
    evidence_sentences: Count = setting(
        2, "How many sentences of long evidence are read. A committee reads 6 with `cover`.", NEAREST, resumed=True
    )
    hearsay: Optional[Share] = setting(None, "The share of training rows to rewrite in the style of news.", CLAIMS)
    unlabelled: Optional[Text] = setting(None, "Rows without labels. `augment` makes them from `train`.", LEARNERS)
    unlabelled_ratio: Positive = setting(1, "Unlabelled rows for each labelled one in an epoch.", DRAWN)
    unlabelled_held_out: bool = setting(False, "Allows validation and test texts as unlabelled rows.", UNLABELLED)

    student: Registered = setting("transformer_pair", "Any registered classifier.")
    encoder: Text = setting("sentence-transformers/all-MiniLM-L6-v2", "A Hugging Face model or folder.", NEURAL)
    max_length: Optional[Length] = setting(
        128, "Word pieces for each pair. The longer side is cut first. Null fits the rows.", ENCODERS, resumed=True
    )
    in_pieces: Optional[bool] = setting(
        None, "Reads texts whole, in pieces. Null does so if a fifth of them are too long.", COMMITTEE, resumed=True
    )
    freeze_embeddings: bool = setting(True, "Leaves the encoder's embeddings as pretrained.", NEURAL)
    frozen_layers: Whole = setting(0, "How many of the lowest layers stay as pretrained.", NEURAL)
    view: Text = setting("lexical", "What the student reads: the text as it is, or a masked view.", ALONE)
    tagger: Text = setting("en_core_web_sm", "A spaCy model, or `hf:NAME` for a token classifier.", MASKED)
    typer: Text = setting("distilbert/distilbert-base-uncased", "The language model that gives FIGER types.", FIGER)
    blend: bool | Between = setting(
        False, "Blends the student with the n-gram model. A number is that one's weight.", NO_COMMITTEE
    )

    seed: Whole = setting(1, "The seed of training. Generation n adds 1000·n.")
    epochs: Optional[Count] = setting(5, "Passes over the training rows. Null depends on their number.", NEURAL)
    batch_size: Count = setting(32, "Rows in one step.", NEURAL)
    learning_rate: Optional[Positive] = setting(2e-5, "The encoder's rate. Null depends on its width.", NEURAL)
    head_learning_rate: Optional[Positive] = setting(1e-3, "The rate for the head. Null is the encoder's.", NEURAL)
    weight_decay: NotNegative = setting(0, "AdamW's weight decay.", NEURAL)
    schedule: Literal["constant", "linear"] = setting("constant", "`linear` warms up, and then falls to 0.", NEURAL)
    validations_per_epoch: Count = setting(5, "How often checkpoints are scored.", NEURAL)
    checkpoint_metric: Text = setting("loss", "The score that picks checkpoint and student, or `last`.", CHOOSING)
    select_on: Literal["source", "target"] = setting("source", "`target` selects by `target_validation`.", CHOOSING)
    checkpoint_seconds: NotNegative = setting(60, "The least time between saves for --recover.", may_change=True)
    device: Device = setting("auto", "`auto` takes CUDA if there is one.", may_change=True)
    precision: Literal["auto", "fp32", "bf16", "fp16"] = setting("auto", "`auto` takes bf16 where it is native.")
    wanted_accuracy: Optional[Between] = setting(None, "Predictions abstain as needed to reach this accuracy.")

    method: Registered = setting("ckd", "`ckd`, `kd1`, `kdt`, `akd`, `lsr`, or a loss of your own.", METHOD)
    teacher: Optional[Text | Names] = setting(
        None, "Archives to learn from. A chain then starts at generation 1.", NO_COMMITTEE
    )
    teacher_weight: Optional[Share] = setting(None, "A fixed λ, in place of one that falls from 1 to 0.", TAUGHT)
    temperature: Positive | Several = setting([2, 3.5, 5], "The fixed τ. A chain tries each of a list.", KDT)
    temperature_grid: Grid = setting(
        [1, 5, 0.01], "The first τ, the last and the step, for up to 100000 steps.", TAUGHT
    )
    bins: Bins = setting(10, "The bins of the teacher's ECE.", TAUGHT)
    bin_score: Literal["accuracy", "f1", "f_avg"] = setting(
        "accuracy", "A bin's `accuracy`, its `f1` over all labels, or the authors' `f_avg`, over scored ones.", TAUGHT
    )
    ensemble: Count | Literal["generations"] = setting(
        1, "That many seeds, or all generations, teach together.", ENSEMBLE
    )
    teacher_encoder: Optional[Text] = setting(None, "A larger encoder for generation 0 alone.", FIRST)
    teacher_learning_rate: Optional[Positive] = setting(None, "The learning rate of generation 0 alone.", FIRST)
    linear_baseline: bool = setting(True, "Also fits the n-gram baseline on stance, for the report.", CHAIN)

    effort: Optional[Literal["quick", "standard", "best"]] = setting(None, "Picks the members of a committee.")
    members: Optional[Members] = setting(None, "A committee's members, in place of those of an `effort`.", resumed=True)
    hypothesis: Optional[Sentences] = setting(None, "What an entailment model tests, with `{target}`.", ENTAILMENT)
    max_unlabelled: Count = setting(20_000, "The most unlabelled rows that a committee's students read.", COMMITTEE)
    max_committee_rows: Optional[Count] = setting(
        4000,
        "How many unlabelled rows the committee labels. Null is all. Its student labels the rest.",
        COMMITTEE,
        resumed=True,
    )
    small_encoder: Optional[Text] = setting(
        "intfloat/e5-small-v2",
        "Its first four layers become the small student. Null gives none.",
        COMMITTEE,
        resumed=True,
    )
    keep: Optional[Literal["fastest", "best", "committee", "student", "cascade"]] = setting(
        None,
        "The model to keep: `fastest` (as null), `best`, `committee`, `student` or `cascade`.",
        COMMITTEE,
    )
    llm_columns: Optional[list[Text]] = setting(
        None,
        "The columns of a language model's answers. Null finds kd-ask's, and [] uses none.",
        COMMITTEE,
        resumed=True,
    )
    min_unlabelled: Count = setting(100, "With fewer unlabelled rows, a committee teaches no student.", resumed=True)

    views: Optional[Names] = setting(None, "The view of each student. A view may repeat.", GROUP)
    label_weight: Positive = setting(2, "How much the labels count against the students' agreement.", GROUP)
    consistency: Registered = setting("mse", "`mse` on logits, `probability_mse`, or symmetric `kl`.", GROUP)
    shared_encoder: bool = setting(False, "One model reads every view, in place of one for each.", GROUP)
    lexical_baseline: bool = setting(False, "Also trains one lexical student alone, for the report.", GROUP)
    keep_students: bool = setting(False, "Writes every student as an archive, in `students/`.", GROUP, may_change=True)

    @property
    def committee(self) -> bool:
        """Whether these are settings for `kd-fit`'s way of training."""
        return bool(self.effort or self.members)

    @property
    def teachers(self) -> list[str]:
        return [self.teacher] if isinstance(self.teacher, str) else self.teacher or []

    @property
    def is_group(self) -> bool:
        """Whether several students learn together. Given a teacher, a group's config trains one student of it."""
        return bool(self.views) and not self.teachers

    @property
    def fixed_temperatures(self) -> list[float]:
        """The temperatures that KD-T tries. Any other method has a rule of its own, and none."""
        if type_of(self.method) != "kdt" or "temperature" in self.method:
            return []
        return list(dict.fromkeys(self.temperature)) if isinstance(self.temperature, list) else [self.temperature]

    @property
    def unlabelled_file(self) -> Optional[str]:
        return None if self.unlabelled == "augment" else self.unlabelled

    @property
    def first_file(self) -> str:
        """The one whose columns tell how all are read."""
        return str(self.train or self.unlabelled)

    def changed(self) -> Iterator[str]:
        """The names of those that differ from their defaults."""
        return (name for name in DECLARED if getattr(self, name) != getattr(DEFAULTS, name))

    def stored(self) -> dict[str, Any]:
        """As a run keeps them. Only those of a group's config include the group's own."""
        return {name: value for name, value in vars(self).items() if self.views or scope_of(name) is not GROUP}


DECLARED = {field.name: field for field in dataclasses.fields(Settings)}
DEFAULTS = Settings()
RESUMED = [name for name, declared in DECLARED.items() if declared.metadata["resumed"]]
TAKE_TABLES = ("train", "validation", "test", "target_validation", "target_test", "unlabelled")
TAKE_DOCUMENTS = ("codebook",)
"""In place of these settings' paths, a program may give a table, or what the document would hold."""


def scope_of(name: str) -> Scope:
    return DECLARED[name].metadata["scope"]


def type_of(choice: str | Mapping[str, Any]) -> str:
    """The registered name in a setting such as `method`."""
    return choice if isinstance(choice, str) else str(choice.get("type"))


def described(kind: Any) -> str:
    if get_origin(kind) in (Union, types.UnionType, Literal):
        return " or ".join(map(described, get_args(kind)))
    if get_origin(kind) is Annotated:
        return get_args(kind)[1].title
    return {bool: "true or false", type(None): "null"}.get(kind, kind)


def _kind_of(name: str) -> Any:
    if name not in DECLARED:
        raise InputError(f"There is no setting {name!r}. {suggestion(name, DECLARED)}")
    return DECLARED[name].type


def _accepts(kind: Any, value: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return kind is not Grid or 0 <= (value[1] - value[0]) / value[2] <= 100_000


def checked(values: Mapping[str, Any]) -> Settings:
    """Settings from some values by name. The others get their defaults."""
    for name, value in values.items():
        kind = _kind_of(name)
        if not _accepts(kind, value):
            raise InputError(f"The setting {name} is {json.dumps(value)}, and must be {described(kind)}.")
    return Settings(**values)


def parse(assignments: Sequence[str], other_kinds: Optional[Mapping[str, Any]] = None) -> dict[str, Any]:
    """`--set` values are JSON. A bare word is a string, and `a,b` a list where the setting takes only lists."""
    changes = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in --set epochs=3, and got {assignment!r}.")
        name = name.strip()
        kind = (other_kinds or {}).get(name) or _kind_of(name)
        try:
            readings = [json.loads(text)]
        except ValueError:
            readings = []
        # Brackets that are not JSON are a slip in quoting, never a name.
        if not text.lstrip().startswith(("[", "{")):
            readings += [text, [item.strip() for item in text.split(",")]]
        if not readings:
            raise InputError(f'--set {name}: {text} is not JSON. Quote it as in --set {name}=\'["a", "b"]\'.')
        changes[name] = next((value for value in readings if _accepts(kind, value)), readings[0])
    return changes


def reference() -> list[tuple[str, str, str, str]]:
    """Each setting's name, default, meaning, and where it applies."""
    return [
        (name, json.dumps(getattr(DEFAULTS, name)), field.metadata["meaning"], scope_of(name).where)
        for name, field in DECLARED.items()
    ]
