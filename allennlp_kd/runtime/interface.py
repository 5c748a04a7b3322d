"""A model as programs use it."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.runtime import bulk
from allennlp_kd.runtime.model import TrainedModel
from allennlp_kd.tables.reading import record_of, records_in

if TYPE_CHECKING:
    import pandas

logger = logging.getLogger(__name__)

RowLike = Mapping[str, Any] | Sequence[Any] | str
"""A dictionary as `allennlp predict` takes it, a (text, target) or (claim, evidence) tuple, or a text alone."""


class Model:
    """A loaded archive or ONNX folder. It is a Scorer, whose `labels` are in lower case."""

    def __init__(self, classifier: TrainedModel) -> None:
        self._classifier = classifier

    @property
    def labels(self) -> list[str]:
        return list(self._classifier.labels)

    @property
    def temperature(self) -> float:
        return self._classifier.temperature

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        return self._classifier.logits(rows)

    def _predictions(self, pairs: Iterable[RowLike], targets: Sequence[str], priors: bulk.Priors) -> bulk.Predictions:
        layout = replace(self._classifier.layout, allow_blank=True)
        records = [record_of(pair, layout.names, position) for position, pair in enumerate(pairs)]

        def read(own: Layout) -> bulk.Records:
            return ((record, own.row(record, f"row {position}")) for position, record in enumerate(records))

        targets = [targets] if isinstance(targets, str) else targets
        if records and isinstance(layout, StanceLayout):
            layout = layout.with_prose(records[:20], questions=False)
        predictions = bulk.Predictions(self._classifier, bulk.with_targets(read, layout, targets), priors)
        if predictions.blank:
            logger.warning("%d rows have no text, and got an empty prediction.", predictions.blank)
        return predictions

    @overload
    def predict(
        self, rows: Sequence[RowLike], targets: Sequence[str] = (), priors: bulk.Priors = None
    ) -> list[dict[str, Any]]: ...

    @overload
    def predict(
        self, rows: "pandas.DataFrame", targets: Sequence[str] = (), priors: bulk.Priors = None
    ) -> "pandas.DataFrame": ...

    def predict(self, rows: Any, targets: Sequence[str] = (), priors: bulk.Priors = None) -> Any:
        """For a list, one prediction for each row. For a data frame, a copy with the prediction's columns added.

        Rows without a target are predicted once for each of `targets`. `priors` is `"estimate"`, or each
        label's share among the rows.
        """
        if isinstance(rows, (str, Mapping)):
            raise InputError("predict takes a list of rows. Put a single one in brackets.")
        if not hasattr(rows, "columns"):
            return [prediction for _, prediction in self._predictions(rows, targets, priors)]
        records = [record.cells for record in records_in(rows)]
        predictions = self._predictions(records, targets, priors)
        if not records:
            names = [name for key, name in predictions.added_headers(rows.columns).items() if key != "evidence_used"]
            return rows.assign(**dict.fromkeys([*["target"] * bool(targets), *names]))
        table = type(rows)(list(predictions.table()))
        repeated = rows.iloc[[i for i in range(len(rows)) for _ in range(len(table) // len(rows))]]
        added = [name for name in table.columns if name not in rows.columns or (targets and name == "target")]
        return repeated.assign(**{name: table[name].to_numpy() for name in added})
