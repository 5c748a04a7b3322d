"""`kd-fit` as a scikit-learn estimator."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.codebook import Codebook, Head
from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.data.combined import row_of_head
from allennlp_kd.data.given_answers import answer_cells
from allennlp_kd.data.labels import LabelSet
from allennlp_kd.data.question_columns import answer_keys
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.fitting.fit import CONFIG, fit
from allennlp_kd.model.bulk import Predictions
from allennlp_kd.plugin.archives import archive
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.configs.request import request_for
from allennlp_kd.plugin.running.jobs import Start
from allennlp_kd.plugin.running.training import leaving_no_trace
from allennlp_kd.report.page import write_report
from allennlp_kd.runtime.loading import committee_of
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run
from allennlp_kd.tables.headers import header_key, is_blank
from allennlp_kd.tables.reading import record_of, records_in

_TEXT_HEADERS = set(map(header_key, StanceLayout.usual_headers["text"] + ClaimLayout.usual_headers["claim"]))
_NOT_FEATURES = set(map(header_key, (*StanceLayout.usual_headers["label"], "set")))
_NOT_PICKLED = ("_classifier", "_committee", "_records")


def _goes_by_position(rows: Any) -> bool:
    """Says whether `rows` is a data frame of one or two columns, none of which has a usual header of a text."""
    return (
        hasattr(rows, "columns") and len(rows.columns) <= 2 and not _TEXT_HEADERS & set(map(header_key, rows.columns))
    )


def _records(rows: Any, names: tuple[str, str], named: bool) -> list[dict[str, Any]]:
    """Returns the rows by header. Unless the columns are `named` in the settings, a frame may go by position."""
    if isinstance(rows, (str, Mapping)):
        raise InputError("Give a list of rows, an array or a data frame. Put a single row in brackets.")
    if hasattr(rows, "columns"):
        by_header = [record.cells for record in records_in(rows)]
        if named or not _goes_by_position(rows):
            return by_header
        rows = [tuple(cells.values()) for cells in by_header]
    return [record_of(row, names, position) for position, row in enumerate(rows)]


def _as_array(labels: list[Any]) -> np.ndarray:
    return np.array(labels, object if any(isinstance(label, str) for label in labels) else None)


def _marked(head: Head, rows: Sequence[Row], predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Says which rows have a label for a head, and which have the `predicted` one. One that it lacks is a miss."""
    labels = LabelSet(head.labels)
    of_head = [row_of_head(head, row) for row in rows]
    names = [labels.name_of(row.spelling, row.answer, row) for row in of_head]
    is_labelled = [bool(row.label or name) for row, name in zip(of_head, names, strict=True)]
    return np.array(is_labelled, bool), np.array(names, object) == np.array(head.labels, object)[predicted]


def _one_or_all(by_question: list[np.ndarray]) -> Any:
    """scikit-learn gives a list with an array for each output, unless there is only one."""
    return by_question if len(by_question) > 1 else by_question[0]


class PairClassifier(ClassifierMixin, BaseEstimator):
    """
    A committee or, with unlabelled rows, its student or a cascade of the two, as `kd-fit` trains them.

    Rows are a data frame, a list of dictionaries, texts, or (text, target) pairs.

    # Parameters

    effort : `str`, optional (default = `"standard"`)
        Picks the committee's members: `quick`, `standard` or `best`.
    members : `Optional[list[Any]]`, optional (default = `None`)
        The members, in place of those of the effort.
    hypothesis : `Any`, optional (default = `None`)
        What an entailment model tests: one sentence, which may hold `{target}`, or one for each label.
    encoder : `Optional[str]`, optional (default = `None`)
        The student's Hugging Face model or folder.
    keep : `Optional[str]`, optional (default = `None`)
        Which model to keep, as the setting of that name says.
    settings : `Optional[Mapping[str, Any]]`, optional (default = `None`)
        Any other settings.
    directory : `Optional[str | Path]`, optional (default = `None`)
        The run and its report stay here, in place of an earlier run. Other files in it are left alone.
    generations : `Optional[int]`, optional (default = `None`)
        How many students may follow the committee. With 0 there is none, and by default it goes by the rows.
    codebook : `Any`, optional (default = `None`)
        The questions, labels and definitions: the path of a YAML file, or a dictionary of the same form.

    # Attributes

    classes_ : `np.ndarray`
        The labels, as they were given. With several questions, it is a list of each one's.
    summary_ : `dict[str, Any]`
        The run's summary, with the out-of-fold scores and the members' weights.
    """

    _records: Optional[list[dict[str, Any]]] = None

    def __init__(
        self,
        effort: str = "standard",
        members: Optional[list[Any]] = None,
        hypothesis: Any = None,
        encoder: Optional[str] = None,
        keep: Optional[str] = None,
        settings: Optional[Mapping[str, Any]] = None,
        directory: Optional[str | Path] = None,
        generations: Optional[int] = None,
        codebook: Any = None,
    ) -> None:
        self.effort = effort
        self.members = members
        self.hypothesis = hypothesis
        self.encoder = encoder
        self.keep = keep
        self.settings = settings
        self.directory = directory
        self.generations = generations
        self.codebook = codebook

    def _settings(
        self, rows: Any, answers: list[dict[str, Any]], unlabelled: Any, codebook: Codebook
    ) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("members", "hypothesis", "encoder", "keep", "codebook")}
        given["effort"] = None if self.members else self.effort
        settings = {name: value for name, value in given.items() if value is not None} | dict(self.settings or {})
        names = ClaimLayout.names if settings.get("reader") in ("fever", "fnc") else StanceLayout.names
        if _goes_by_position(rows) and not settings.get("columns"):
            # The model must find these columns by their headers later, in whatever order they come.
            headers = [str(header) for header in rows.columns]
            settings["columns"] = {name: [header, name] for name, header in zip(names, headers, strict=False)}
        is_named = bool(settings.get("columns"))
        records = _records(rows, names, is_named)
        if len(records) != len(answers):
            raise InputError(f"There are {len(records)} rows and {len(answers)} labels. Give one label for each row.")
        left_out = _NOT_FEATURES | answer_keys(codebook)
        settings["train"] = [
            {header: cell for header, cell in record.items() if header_key(header) not in left_out} | cells
            for record, cells in zip(records, answers, strict=True)
        ]
        if unlabelled is not None and len(unlabelled):
            settings["unlabelled"] = _records(unlabelled, names, is_named)
        return settings

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> "PairClassifier":
        """
        Fits the committee and teaches its student.

        # Parameters

        X : `Any`
            The rows.
        y : `Any`
            A label for each row. None or NaN marks its row as one more unlabelled row. With a codebook it may be a
            data frame with the questions' columns, or a dictionary or a list for each row.
        unlabelled : `Any`, optional (default = `None`)
            Further rows, on which the committee teaches.
        """
        source = self.codebook or (self.settings or {}).get("codebook")
        codebook = read_codebook(source) if source else Codebook.of_labels(())
        answers = answer_cells(codebook, y)
        settings = self._settings(X, answers, unlabelled, codebook)
        with tempfile.TemporaryDirectory() as scratch:
            directory = Path(self.directory or scratch)
            with leaving_no_trace():
                fit(request_for(CONFIG, settings), directory, self.generations, Start(force=True))
            if self.directory:
                write_report([directory], Run(directory).report)
            self._adopt(directory)
            self.summary_ = msgspec.to_builtins(Run(directory).summary())
        self._records = settings["train"]
        # A codebook says which spellings are one label.
        labels = set() if codebook.is_given else {label for cells in answers for label in cells.values()}
        merged = {label for label in labels if not is_blank(label)} - set(self._classifier.spelt_labels)
        if merged:
            del self.classes_
            raise InputError(
                f"The labels {sorted(map(repr, merged))} are other spellings of labels that occur. "
                "Write each label in one way, as text or as a number."
            )
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy on the rows that have a text and a label. Of several heads, it is their mean."""
        check_is_fitted(self, "classes_")
        model = self._classifier
        layout = StanceLayout(codebook=model.layout.codebook, label_names=model.layout.label_names, labelled=True)
        answers = enumerate(answer_cells(model.codebook, y))
        rows = [layout.row({**cells, "text": "text"}, f"row {position}") for position, cells in answers]
        probabilities = self._probabilities(X)
        if len(probabilities) != len(rows):
            raise InputError(
                f"There are {len(probabilities)} rows and {len(rows)} labels. Give one label for each row."
            )
        has_text = ~np.isnan(probabilities).any(axis=1)
        weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight)
        accuracies = []
        for head, predicted in zip(
            model.codebook.heads, model.card.chosen(np.nan_to_num(probabilities)).T, strict=True
        ):
            scored, is_right = _marked(head, rows, predicted)
            scored &= has_text
            if scored.any():
                accuracies.append(np.average(is_right[scored], weights=weights[scored]))
        if not accuracies:
            raise InputError("None of these rows has a label, so there is no score. Give labelled rows.")
        return float(np.mean(accuracies))

    def _adopt(self, path: str | Path) -> None:
        device = (self.settings or {}).get("device", "auto")
        self._classifier = Classifier.load(path, device)
        committee = None if self._classifier.cascade else committee_of(Path(path))
        self._committee = Classifier.load(committee, device) if committee else None
        outputs = self._classifier.outputs
        self._orders = [list(range(len(output.labels))) for output in outputs]
        if not self._classifier.codebook.names_heads:
            # scikit-learn expects the classes of a single output to be sorted.
            spelt = outputs[0].labels
            self._orders[0].sort(key=lambda i: (isinstance(spelt[i], str), spelt[i]))
        by_question = [[output.labels[i] for i in order] for output, order in zip(outputs, self._orders, strict=True)]
        self.classes_: Any = _one_or_all(list(map(_as_array, by_question)))

    def _probabilities(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "classes_")
        layout = replace(self._classifier.layout, allow_blank=True)
        records = _records(X, layout.names, bool(layout.columns))
        rows = [layout.row(record, f"row {position}") for position, record in enumerate(records)]
        probabilities = Predictions(self._classifier, zip(records, rows, strict=True)).probabilities
        probabilities[[not row.first for row in rows]] = np.nan
        return probabilities

    def predict_proba(self, X: Any) -> Any:
        """Returns the calibrated probabilities of the rows `X`, with a column for each of `classes_`.

        With several questions, it returns a list of those, one for each question. A row without a text has NaN.
        """
        probabilities = self._probabilities(X)
        outputs = zip(self._classifier.outputs, self._orders, strict=True)
        return _one_or_all([output.of_labels(probabilities)[:, order] for output, order in outputs])

    def predict(self, X: Any) -> np.ndarray:
        """Returns the likeliest of `classes_` for each of the rows `X`.

        For one question with several labels, it returns a 0 or 1 for each row and label. For several questions, it
        returns a column for each, in which several labels are joined by `;`. A row without a text has None.
        """
        probabilities = self._probabilities(X)
        is_blank_row = np.isnan(probabilities).any(axis=1)
        if not is_blank_row.any():
            return self._likeliest(probabilities)
        predicted = self._likeliest(np.nan_to_num(probabilities)).astype(object)
        predicted[is_blank_row] = None
        return predicted

    def _likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        model = self._classifier
        first, *others = model.outputs
        if others:
            by_row = ([each.described(row)[f"{each.prefix}label"] for each in model.outputs] for row in probabilities)
            return np.array(list(by_row), object)
        if first.question.several:
            return model.card.chosen(probabilities)
        return self.classes_[probabilities[:, self._orders[0]].argmax(axis=1)]

    def save(self, path: str | Path) -> None:
        """Writes an archive that every command takes."""
        check_is_fitted(self, "classes_")
        with storage.atomic(path) as partial:
            archive.write(partial, self._classifier.model, self._classifier.reader, self._classifier.config)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> "PairClassifier":
        """Loads the archive, or the directory of a finished run, at `path`. It will run on `device`."""
        loaded = cls(settings={"device": device})
        loaded._adopt(path)
        return loaded

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the archive that `save` writes, and neither the committee of a lone student nor any text."""
        state = {name: value for name, value in super().__getstate__().items() if name not in _NOT_PICKLED}
        if "classes_" in state:
            with tempfile.TemporaryDirectory() as scratch:
                self.save(Path(scratch, runs.ARCHIVE))
                state["_archive"] = Path(scratch, runs.ARCHIVE).read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__()  # type: ignore[misc]
        super().__setstate__({name: value for name, value in state.items() if name != "_archive"})
        if "_archive" in state:
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, runs.ARCHIVE).write_bytes(state["_archive"])
                self._adopt(Path(scratch, runs.ARCHIVE))
