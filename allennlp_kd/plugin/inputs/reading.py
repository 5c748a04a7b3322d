"""What was read: the rows and their task, and the settings that only the training file can tell."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Optional

from allennlp.data import DatasetReader

from allennlp_kd.data.cells import label_key
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.labels import labels_in
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.parts import files_in_part
from allennlp_kd.data.record_layout import OtherLayout
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.plugin.configs.request import Request, params
from allennlp_kd.readers.pair_reader import PairReader
from allennlp_kd.readers.selection import Parts
from allennlp_kd.settings import Settings
from allennlp_kd.statistics.scores import Task
from allennlp_kd.tables.headers import origins_of
from allennlp_kd.tables.table import Table

LAYOUTS: dict[str, type[Layout]] = {"stance": StanceLayout, "fever": ClaimLayout}


@dataclass(frozen=True)
class Data:
    """The rows of a run.

    # Parameters

    reader : `PairReader`
        The reader without its indexers, which reads rows and needs no encoder.
    parts : `Parts`
        The training rows and each held-out part, with their labels resolved.
    task : `Task`
        The labels, and how they are scored.
    uses_target : `Optional[bool]`
        Whether the rows have targets. It is None for claims.
    examples : `Sequence[Row]`
        Rows like those that the model is for: the training rows or, where there are none, unlabelled ones.
    """

    reader: PairReader
    parts: Parts
    task: Task
    uses_target: Optional[bool]
    examples: Sequence[Row]

    @property
    def has_labels(self) -> bool:
        return bool(self.parts["train"])

    @cached_property
    def _datasets(self) -> dict[str, Dataset]:
        return {part: Dataset.of_labels(rows, self.reader.labels) for part, rows in self.parts.items()}

    def dataset(self, part: str) -> Dataset:
        """Returns one part's rows, from which each head can take its own."""
        return self._datasets[part]


def table_reader(request: Request) -> PairReader:
    """Builds the request's reader without its indexers."""
    reader = DatasetReader.from_params(params(request.config["dataset_reader"] | {"token_indexers": {}}))
    reader.tables = request.tables
    return reader


def reader_for(settings: Settings, table: Table) -> str:
    """Names the first reader that finds its columns in the training table. For a group, claims are tried first."""
    errors = []
    for name in ("fever", "stance") if settings.views else ("stance", "fever"):
        sources: dict[str, Any] = {"bodies": settings.bodies, "wiki": settings.wiki} if name == "fever" else {}
        try:
            layout = LAYOUTS[name].of(
                settings.columns, settings.encoding, sheet=settings.sheet, labelled=True, **sources
            )
            if name == "stance":
                layout = layout.with_prose(layout.first_records(table, "train"), questions=False)
            next(layout.records(files_in_part(table, "train")[0]))
            return name
        except InputError as error:
            errors.append(error)
    # If one layout found its first column, its complaint is the one that matters.
    raise next((error for error in errors if not isinstance(error, OtherLayout)), errors[0])


def _columns(settings: Settings, table: Table, layout: Layout) -> Optional[dict[str, Any]]:
    """A column that its header alone would not pick is named in the settings, and so in the archive."""
    if not isinstance(layout, StanceLayout):
        return settings.columns
    with_prose = layout.with_prose(layout.first_records(table, "train"), questions=True)
    added = with_prose.columns[len(layout.columns) :]
    return dict(added) | (settings.columns or {}) if added else settings.columns


def with_columns(request: Request) -> Request:
    """Returns the request with the reader and the columns that its first file calls for."""
    settings = request.settings
    table = request.tables[settings.first_file]
    request = request.vary(reader=settings.reader or reader_for(settings, table))
    request = request.vary(columns=_columns(settings, table, table_reader(request).layout))
    # A tool's export needs no setting for its labels if they are in the only column that has no other use.
    header = settings.train and table_reader(request).layout.only_answer_column(table)
    return request.vary(columns=(request.settings.columns or {}) | {"label": header}) if header else request


def _marked_parts(settings: Settings, given: Collection[str], rows: Sequence[Row]) -> dict[str, Optional[str]]:
    """Validation and test rows that lie in the training folder or file are used, unless the settings say otherwise."""
    marked = {part for origin in origins_of(row.where for row in rows) for part in origin.parts}
    unset = {"validation": settings.validation is None, "test": settings.test in (None, "split")}
    return {part: settings.train for part in unset if unset[part] and part in marked and part not in given}


def _labels(given: Optional[list[str]], rows: Sequence[Row]) -> list[str]:
    labels = [label.strip().lower() for label in given or labels_in(rows, label_key)]
    if len(set(labels)) != len(labels) or len(labels) < 2:
        raise InputError(f"The setting labels is {labels}, and must name two or more different labels.")
    return labels


def _scored_labels(given: Optional[list[str]], labels: Sequence[str]) -> Optional[list[str]]:
    if not given:
        return None
    scored = [label.strip().lower() for label in given]
    for label in scored:
        if label not in labels:
            raise InputError(f"scored_labels has {label!r}, which is not a label. {suggestion(label, labels)}")
    return scored


def read_parts(request: Request, rows: Sequence[Row]) -> tuple[Request, Data]:
    """Reads every part. `rows` are those of the first file, which tell the labels and whether there are targets."""
    settings = request.settings
    labels = _labels(settings.labels, rows)
    marked = _marked_parts(settings, request.given, rows) if settings.train else {}
    uses_target = any(row.target for row in rows) if table_reader(request).task == "stance" else None
    request = request.vary(labels=labels, scored_labels=_scored_labels(settings.scored_labels, labels), **marked)
    request = request.knowing(uses_target=uses_target)

    config = request.config
    reader = table_reader(request)
    parts = reader.parts(config["train_data_path"])
    reader.check_training_rows(parts["train"])
    task = Task(reader.task, list(reader.labels.names), config["model"].get("scored_labels"))
    return request, Data(reader, parts, task, uses_target, parts["train"])


def read_data(request: Request) -> tuple[Request, Data]:
    """Reads the rows. Returns them with the request, in which the reader, columns, labels and parts are filled in."""
    train = request.settings.train
    if not train:
        raise InputError("The setting train is null. Name the labelled rows with --set train=FILE.")
    request = with_columns(request)
    return read_parts(request, request.tables.rows(table_reader(request).layout, train, "train"))
