"""A finished run's models, and the user's tables that it read."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, Optional, TypeVar

import numpy as np

from allennlp_kd.data import provenance
from allennlp_kd.data.combined import for_head, row_of_head
from allennlp_kd.data.guards import files_named
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.reviewed import Records
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.findings.deferred import Deferred
from allennlp_kd.model.card import SHORT_KEY, row_key, verbatim_key
from allennlp_kd.model.heads import HeadModel, heads_of
from allennlp_kd.model.trained import TrainedModel
from allennlp_kd.predict.corpus_table import CorpusTable
from allennlp_kd.predict.files import Options
from allennlp_kd.predict.group_shares import committee_behind
from allennlp_kd.runtime.loading import ModelSource
from allennlp_kd.settings import DECLARED, Settings
from allennlp_kd.statistics.calibration import probabilities_at
from allennlp_kd.store import runs, storage
from allennlp_kd.store.cache import PREDICTIONS, Cache
from allennlp_kd.store.runs import Run
from allennlp_kd.tables.table import TableSource

T = TypeVar("T")


class Fitted:
    """
    A model, with what its run's directory tells of it.

    # Parameters

    source : `str | Path | TrainedModel`
        A run's directory, an archive, an ONNX folder, or a loaded model.
    device : `str`, optional (default = `"auto"`)
        Where an archive runs.
    committee : `Optional[TrainedModel]`, optional (default = `None`)
        The committee that taught a loaded student.
    """

    def __init__(
        self, source: str | Path | TrainedModel, device: str = "auto", committee: Optional[TrainedModel] = None
    ) -> None:
        self._source = source
        self._device = device
        self._committee = committee
        self._judge_path: Optional[Path] = None
        self._said: set[str] = set()
        self._tables: dict[Hashable, Any] = {}
        self.settings: Optional[Settings] = None
        self.objects: Sequence[str] = ()
        """The names in the settings that stood for a program's objects, which are gone."""
        self.directory = None if isinstance(source, TrainedModel) else Path(source)
        if self.directory and self.directory.name == runs.ARCHIVE:
            self.directory = self.directory.parent
        if self.directory and Run(self.directory).has_begun:
            job = Run(self.directory).job()
            self.objects = job.get("objects", ())
            stored = job.get("settings", {})
            self.settings = Settings(**{name: value for name, value in stored.items() if name in DECLARED})

    def of(self, directory: Path, judge: Optional[Path] = None) -> "Fitted":
        """Returns the model in another directory, on the same device, and perhaps with another run as its judge."""
        other = Fitted(directory, self._device)
        other._judge_path = judge
        return other

    def _load(self, path: str | Path) -> TrainedModel:
        source = ModelSource(str(path), Deferred, self._device)
        model = source.load()
        model.kept_answers = Cache(PREDICTIONS)
        model.fingerprint = source.fingerprint
        return model

    @functools.cached_property
    def kept(self) -> TrainedModel:
        """The model that labels rows."""
        return self._source if isinstance(self._source, TrainedModel) else self._load(self._source)

    @functools.cached_property
    def _loaded_judge(self) -> TrainedModel:
        committee = self._judge_path or (committee_behind(self.directory) if self.directory else None)
        if committee:
            return self._load(committee)
        cascade = self.kept.cascade
        return self._committee or (cascade.committee if cascade else self.kept)

    @functools.cached_property
    def judge(self) -> TrainedModel:
        """The model whose errors are known. For a student, which has seen every label, that is its committee."""
        card = self._loaded_judge.card
        has_keys = any(head.random_rows and head.random_rows.keys for head in card.heads)
        lacks_gold = any(head.training_keys and not head.training_gold for head in card.heads)
        if lacks_gold or (card.out_of_fold and not has_keys):
            self._find_training_rows()
        return self._loaded_judge

    @functools.cached_property
    def heads(self) -> list["FittedHead"]:
        """Each of the model's heads."""
        kept = heads_of(self.kept)
        judges = kept if self.judge is self.kept else heads_of(self.judge)
        return [FittedHead(self, *models) for models in zip(kept, judges, strict=True)]

    def say_once(self, lines: Iterable[str]) -> None:
        """Logs those of the lines that it has not logged for an earlier head."""
        new = [line for line in lines if line not in self._said]
        self._said.update(new)
        provenance.say(new)

    def read_once(self, key: Hashable, read: Callable[[], T]) -> T:
        """Returns what `read` gives, and keeps that under `key` for the other heads and the methods paragraph."""
        if key not in self._tables:
            self._tables[key] = read()
        return self._tables[key]

    def corpus(self, file: TableSource, options: Options) -> CorpusTable:
        """Returns a corpus, which is read and scored once for all heads."""
        key = "corpus", file, repr(options)
        return self.read_once(key, lambda: CorpusTable.at(file, self.kept, self.judge, options))

    def _find_training_rows(self) -> None:
        """Lets a card that knows its training rows only by their exact texts know their other spellings and labels."""
        if not self.has_file("train"):
            return
        judge = self._loaded_judge
        rows = [judge.layout.as_read(row) for _, row in self.own_records("train", "--labelled FILE")]
        for row in rows:
            if verbatim_key(row) in judge.card.out_of_fold:
                judge.card.out_of_fold[row_key(row)] = judge.card.out_of_fold[verbatim_key(row)]
        for head, card in zip(judge.codebook.heads, judge.card.heads, strict=True):
            stored = set(card.training_keys)
            trained = [row for row in rows if row.label and verbatim_key(row)[:SHORT_KEY] in stored]
            _, resolved = for_head(head, list(filter(None, map(self.labels.resolved, trained))))
            if stored and stored == {verbatim_key(row)[:SHORT_KEY] for row in resolved}:
                card.record_training_rows(resolved)

    @property
    def labels(self) -> LabelSet:
        """The judge's labels, with the other names by which a table may give them."""
        judge = self._loaded_judge
        if isinstance(judge, Deferred):
            return judge.label_set
        if hasattr(judge, "reader"):
            return judge.reader.labels
        return LabelSet(tuple(judge.labels), codebook=judge.layout.codebook)

    @functools.cached_property
    def started_in(self) -> Path:
        """The working directory of the run, to which its paths are relative."""
        folders = (self.directory, self.directory.parent) if self.directory else ()
        notes = next(filter(Path.is_file, (Run(folder).overview_file for folder in folders)), None)
        return Path(storage.read_json(notes).get("started_in", "") if notes else "")

    def path(self, setting: str) -> Optional[str]:
        """Returns a file that the run read, as it is found from the working directory."""
        name = getattr(self.settings, setting, None)
        if not name or name in ("split", "augment"):
            return None
        there = str(self.started_in / name)
        return there if self.started_in != Path.cwd() and any(files_named(there)) else name

    def has_file(self, setting: str) -> bool:
        """Says whether the run read a file for this setting that is still there."""
        path = self.path(setting)
        return bool(path and path not in self.objects and any(files_named(path)))

    @functools.cached_property
    def layout(self) -> Layout:
        """The layout of the files that the run read."""
        layout = self._loaded_judge.layout
        options: dict[str, Any] = {name: getattr(self.settings, name, None) for name in ("encoding", "sheet")}
        options |= {name: self.path(name) for name in ("bodies", "wiki") if hasattr(layout, name)}
        return dataclasses.replace(layout, **options)

    def own_records(self, setting: str, flag: str) -> Records:
        """Returns the records of one of the run's files, if it has that one. `flag` lets the user name it anew."""
        path = self.path(setting)
        if not path or path in self.objects:
            return []
        if not self.has_file(setting):
            raise InputError(f"The run read {path}, which is not there now. Name those rows with {flag}.")
        return self.records(path, None if setting == "unlabelled" else setting)

    def records(self, path: TableSource, part: Optional[str] = None) -> Records:
        """Returns the records of one part of a labelled table, or else of a table whose rows may lack a target."""
        layout = dataclasses.replace(self.layout, allow_blank=True)
        if not part and hasattr(layout, "needs_target"):
            layout = dataclasses.replace(layout, needs_target=False)  # type: ignore[call-arg]
        return self.read_once(("records", path, part), lambda: layout.plain_records(path, part))

    def labelled_records(self, path: TableSource) -> Records:
        """Returns all records of a labelled table, with the first labels of one that was reviewed."""
        layout = dataclasses.replace(self.layout, labelled=True, allow_blank=True)
        return self.read_once(("labelled records", path), lambda: layout.plain_records(path))


@dataclasses.dataclass(frozen=True)
class FittedHead:
    """One head of the `whole` model, as if it had been fitted by itself. `kept` and `judge` are those of `Fitted`."""

    whole: Fitted
    kept: HeadModel
    judge: HeadModel

    @property
    def labels(self) -> LabelSet:
        """The head's labels, with the other names by which a table may give them."""
        return self.whole.labels.of_head(self.judge.head)

    def corpus(self, file: TableSource, options: Options) -> CorpusTable:
        """Returns a corpus with this head's predictions."""
        return self.whole.corpus(file, options).of_head(self.kept, self.judge)

    def with_own_answers(self, records: Records) -> Records:
        """Returns the records of a labelled table with only this head's answers in their rows."""
        return [(record, row_of_head(self.judge.head, row)) for record, row in records]

    def unseen_probabilities(self, rows: Sequence[Row]) -> np.ndarray:
        """Returns the judge's probabilities, which are out of fold for its own training rows."""
        stored = [self.judge.out_of_fold(row) for row in rows]
        unseen = [row for row, logits in zip(rows, stored, strict=True) if logits is None]
        scored = iter(self.judge.logits(unseen) if unseen else ())
        logits = np.array([next(scored) if logits is None else logits for logits in stored])
        return probabilities_at(logits.reshape(-1, len(self.judge.labels)), self.judge.temperature)
