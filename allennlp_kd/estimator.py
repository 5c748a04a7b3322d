"""`kd-fit` as a scikit-learn estimator."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Optional

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from allennlp_kd import runs, storage
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.experiments import configs, library
from allennlp_kd.inference import archive
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.report.page import write_report
from allennlp_kd.runtime.bulk import Predictions
from allennlp_kd.tables.headers import header_key, is_blank
from allennlp_kd.tables.reading import record_of, records_in

_TEXT_HEADERS = set(map(header_key, StanceLayout.usual_headers["text"] + ClaimLayout.usual_headers["claim"]))
_NOT_FEATURES = set(map(header_key, (*StanceLayout.usual_headers["label"], "set")))


def _records(rows: Any, names: tuple[str, str], named: bool) -> list[dict[str, Any]]:
    """Rows by header. One or two columns that are not `named` and have no usual header go by their position."""
    if isinstance(rows, (str, Mapping)):
        raise InputError("Give a list of rows, an array or a data frame. Put a single row in brackets.")
    if hasattr(rows, "columns"):
        found = [record.cells for record in records_in(rows)]
        if named or len(rows.columns) > 2 or _TEXT_HEADERS & set(map(header_key, rows.columns)):
            return found
        rows = [tuple(cells.values()) for cells in found]
    return [record_of(row, names, position) for position, row in enumerate(rows)]


class PairClassifier(ClassifierMixin, BaseEstimator):
    """A committee, or with unlabelled rows its small student, as `allennlp kd-fit` trains them.

    Rows are a data frame, a list of dictionaries, texts, or (text, target) pairs. `effort`, `members`,
    `hypothesis`, `encoder` and `keep` are the settings of those names, and `settings` holds any others. With a
    `directory`, the run and its report stay there, in place of any earlier run.

    After `fit`, `summary_` holds the run's summary, with the out-of-fold scores and the members' weights.
    """

    def __init__(
        self,
        effort: str = "standard",
        members: Optional[list[Any]] = None,
        hypothesis: Any = None,
        encoder: Optional[str] = None,
        keep: Optional[str] = None,
        settings: Optional[Mapping[str, Any]] = None,
        directory: Optional[str | Path] = None,
    ) -> None:
        self.effort, self.members, self.hypothesis, self.encoder = effort, members, hypothesis, encoder
        self.keep, self.settings, self.directory = keep, settings, directory

    def _settings(self, rows: Any, labels: list[Any], unlabelled: Any) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("members", "hypothesis", "encoder", "keep")}
        own["effort"] = None if self.members else self.effort
        settings = {name: value for name, value in own.items() if value is not None} | dict(self.settings or {})
        names = ClaimLayout.names if settings.get("reader") in ("fever", "fnc") else StanceLayout.names
        records = _records(rows, names, bool(settings.get("columns")))
        if len(records) != len(labels):
            raise InputError(f"There are {len(records)} rows and {len(labels)} labels. Give one label for each row.")
        settings["train"] = [
            {header: cell for header, cell in record.items() if header_key(header) not in _NOT_FEATURES}
            | {"label": label}
            for record, label in zip(records, labels, strict=True)
        ]
        if unlabelled is not None and len(unlabelled):
            settings["unlabelled"] = _records(unlabelled, names, bool(settings.get("columns")))
        return settings

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> "PairClassifier":
        """A label of None or NaN marks its row as one more unlabelled row."""
        labels = (
            y.astype(object).where(y.notna(), None).tolist() if hasattr(y, "notna") else np.asarray(y, object).tolist()
        )
        labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
        if any(isinstance(label, (list, tuple)) for label in labels):
            raise InputError("The labels have several columns. Give one label for each row.")
        with tempfile.TemporaryDirectory() as scratch:
            directory, config = Path(self.directory or scratch), configs.shipped("training_config") / "fit.jsonnet"
            summary = library.run_chain(config, directory, self._settings(X, labels, unlabelled), 1, False, True)
            if self.directory:
                write_report([directory], directory / "report.html")
            self._adopt(directory / runs.ARCHIVE)
        self.summary_ = msgspec.to_builtins(summary)
        if merged := {label for label in labels if not is_blank(label)} - set(self.classes_.tolist()):
            del self.classes_
            raise InputError(
                f"The labels {sorted(map(repr, merged))} are other spellings of labels that occur. "
                "Write each label in one way, as text or as a number."
            )
        return self

    def _adopt(self, path: str | Path) -> None:
        self._classifier = Classifier.load(path, (self.settings or {}).get("device", "auto"))
        spelt = self._classifier.spelt_labels
        self._order = sorted(range(len(spelt)), key=spelt.__getitem__)
        self.classes_ = np.array([spelt[i] for i in self._order], object if isinstance(spelt[0], str) else None)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, with a column for each of `classes_`."""
        check_is_fitted(self, "classes_")
        layout = self._classifier.layout
        records = enumerate(_records(X, layout.names, bool(layout.columns)))
        rows = ((record, layout.row(record, f"row {position}")) for position, record in records)
        return Predictions(self._classifier, rows).probabilities[:, self._order]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def save(self, path: str | Path) -> None:
        """Writes an archive that every command takes."""
        check_is_fitted(self, "classes_")
        with storage.atomic(path) as partial:
            archive.write(partial, self._classifier.model, self._classifier.reader, self._classifier.config)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> "PairClassifier":
        """`path` is an archive, or the directory of a finished run."""
        loaded = cls(settings={"device": device})
        loaded._adopt(path)
        return loaded

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.pop("_classifier", None) and "classes_" in state:
            with tempfile.TemporaryDirectory() as scratch:
                self.save(Path(scratch, runs.ARCHIVE))
                state["_archive"] = Path(scratch, runs.ARCHIVE).read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_archive"})
        if "_archive" in state:
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, runs.ARCHIVE).write_bytes(state["_archive"])
                self._adopt(Path(scratch, runs.ARCHIVE))
