"""A codebook: the questions that coders answer about each text, with their labels and definitions."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Optional

from allennlp_kd.data.cells import label_key
from allennlp_kd.errors import InputError, suggestion

NO = "no"
YES = "yes"
UNNAMED = ""
"""The `question` of the answer in a row that has room for one label, as the rows of each head do."""


@lru_cache(maxsize=4096)
def _key_of(label: str) -> str:
    return label_key(label.lower())


def plain_name(name: Any) -> str:
    """Returns a `label` or a `question:label` from a setting or a flag in lower case, and without spaces around it."""
    return ":".join(part.strip() for part in str(name).lower().split(":"))


@dataclass(frozen=True)
class Question:
    """One thing that is asked of every text.

    # Parameters

    name : `str`
        The header of the column that holds its labels.
    labels : `tuple[str, ...]`
        The possible answers, as the codebook writes them and in its order.
    definitions : `tuple[str, ...]`
        What each label means. A label without a definition has an empty one.
    ask : `str`
        The question in words, or nothing.
    ordered : `bool`
        Whether the labels are the steps of a scale.
    several : `bool`
        Whether a text may have any number of the labels, and not exactly one.
    """

    name: str
    labels: tuple[str, ...]
    definitions: tuple[str, ...]
    ask: str = ""
    ordered: bool = False
    several: bool = False

    def __hash__(self) -> int:
        # Questions are the keys of caches that each row looks in, and may have hundreds of labels.
        return hash(self.name)

    @property
    def scale(self) -> list[float]:
        """The number of each step of an ordered question: its label if all labels are numbers, and else 1, 2, 3..."""
        try:
            numbers = [float(label) for label in self.labels]
        except ValueError:
            numbers = [math.nan]
        return numbers if all(map(math.isfinite, numbers)) else [float(n + 1) for n in range(len(self.labels))]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The labels in lower case, as models know them."""
        return tuple(label.lower() for label in self.labels)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {_key_of(label): label for label in self.labels}

    def find(self, written: Any) -> Optional[str]:
        """Returns the label that a cell names, whatever its case and spacing, or None if it names none."""
        return self._by_key.get(_key_of(str(written)))

    def resolve(self, written: Any, where: str) -> str:
        """Returns the label that a cell names. If it names none, the error says `where` and suggests the nearest."""
        label = self.find(written)
        if label is None:
            raise self.unknown(written, where)
        return label

    def unknown(self, written: Any, where: str) -> InputError:
        """Returns the error for a cell that names none of the labels."""
        return InputError(
            f"{where}: the codebook has no label {str(written)!r:.80} for the question {self.name!r}. "
            f"{suggestion(str(written), self.labels)} Correct the row, or add the label to the codebook."
        )


@dataclass(frozen=True)
class Head:
    """One choice among labels that a model makes, with a softmax of its own.

    A question has one head. If several of its labels may apply, each label is a head whose answer is no or yes.

    # Parameters

    question : `Question`
        The question that it answers, or helps to answer.
    label : `Optional[str]`
        The label that it says no or yes to, if the question has several.
    start : `int`
        Where its logits begin among all of the model's.
    """

    question: Question
    label: Optional[str]
    start: int

    @property
    def name(self) -> str:
        """What messages and tables call it."""
        return self.question.name if self.label is None else f"{self.question.name}: {self.label}"

    @property
    def labels(self) -> tuple[str, ...]:
        """Its answers, in lower case as models know them."""
        return self.question.names if self.label is None else (NO, YES)

    @property
    def columns(self) -> slice:
        """Its part of the model's logits."""
        return slice(self.start, self.start + len(self.labels))


@dataclass(frozen=True)
class Codebook:
    """The questions of a study. `allennlp_kd.data.codebook_file.read_codebook` reads one from a file.

    # Parameters

    questions : `tuple[Question, ...]`
        The questions, in the order written.
    is_given : `bool`
        Whether the user wrote it. Otherwise it was made from the labels, and has no definitions to learn from.
    """

    questions: tuple[Question, ...]
    is_given: bool = True

    @classmethod
    def of_labels(cls, labels: Sequence[str]) -> "Codebook":
        """Returns the codebook of a task that has nothing but its labels."""
        return cls((Question("label", tuple(labels), ("",) * len(labels)),), is_given=False)

    def __hash__(self) -> int:
        return hash(self.questions[:1])

    @cached_property
    def heads(self) -> tuple[Head, ...]:
        """The heads of a model that answers all questions, in the order of its logits."""
        heads = []
        start = 0
        for question in self.questions:
            for label in question.labels if question.several else [None]:
                heads.append(Head(question, label, start))
                start = heads[-1].columns.stop
        return tuple(heads)

    def heads_of(self, names: Optional[Sequence[str]]) -> list[Head]:
        """Returns the heads of the questions that have these names, or with None all heads."""
        return [head for head in self.heads if names is None or head.question.name in names]

    @property
    def sizes(self) -> list[int]:
        """How many logits each head has."""
        return [len(head.labels) for head in self.heads]

    @cached_property
    def only_question(self) -> Optional[Question]:
        """The question whose name is left out of columns such as `label` and `llm`. Of several, none is."""
        return self.questions[0] if len(self.questions) == 1 else None

    @property
    def names_heads(self) -> bool:
        """Whether logits, scores and stored answers need their head's name to tell them apart."""
        return not self.only_question or self.only_question.several

    @cached_property
    def by_key(self) -> dict[str, Question]:
        """The questions, each under the `question` of its answers."""
        return {question.name.lower() if self.names_heads else UNNAMED: question for question in self.questions}

    @property
    def outputs(self) -> list[str]:
        """The name of each of the model's logits."""
        if not self.names_heads:
            return list(self.heads[0].labels)
        return [f"{head.name.lower()}: {label}" for head in self.heads for label in head.labels]

    def label_columns(self, question: Question) -> list[int]:
        """Returns where the probability of each of a question's labels stands. Of several labels, that is the yes."""
        heads = [head for head in self.heads if head.question is question]
        if question.several:
            return [head.start + head.labels.index(YES) for head in heads]
        return list(range(heads[0].start, heads[0].columns.stop))

    def dumps(self) -> str:
        """Returns it as one text. In that form a config keeps its order, and reads nothing into its words."""
        return json.dumps(self.to_json(), ensure_ascii=False)

    @classmethod
    def loads(cls, text: str) -> "Codebook":
        """Rebuilds a codebook from what `dumps` returned."""
        return cls.from_json(json.loads(text))

    def to_json(self) -> dict[str, Any]:
        """Returns the codebook in the form of its file, with nothing left out."""
        questions = {}
        for question in self.questions:
            questions[question.name] = {
                "ask": question.ask,
                "ordered": question.ordered,
                "several": question.several,
                "labels": dict(zip(question.labels, question.definitions, strict=True)),
            }
        return {"questions": questions}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Codebook":
        """Rebuilds a codebook from what `to_json` returned. It checks nothing, and needs no YAML library."""
        questions = []
        for name, entry in stored["questions"].items():
            labels = entry["labels"]
            questions.append(
                Question(name, tuple(labels), tuple(labels.values()), entry["ask"], entry["ordered"], entry["several"])
            )
        return cls(tuple(questions))
