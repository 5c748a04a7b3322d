"""A loaded model, wherever it is stored, and how its logits become predictions."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Optional, overload

import numpy as np

from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.codebook import Codebook
from allennlp_kd.data.coverage import missing_from_evidence
from allennlp_kd.data.layouts import Layout
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.model.answers import Output, outputs_of
from allennlp_kd.model.bulk import GROUNDS, Priors
from allennlp_kd.model.card import Card, row_key, verbatim_key
from allennlp_kd.model.in_memory import RowLike, predict_frame, predict_list
from allennlp_kd.model.scorer import Answered, Details, Scorer
from allennlp_kd.store.cache import Cache

if TYPE_CHECKING:
    import pandas

    from allennlp_kd.model.cascade import Cascade

logger = logging.getLogger(__name__)

ROWS_AT_ONCE = 4096
"""Enough rows to find batches of equal length among, and few enough to keep memory flat."""
MOST_WARNINGS = 10


class TrainedModel(Scorer):
    """A loaded archive or ONNX folder, which programs know as `api.Model`. It is a Scorer.

    Its `labels`, `temperature`, `logits` and `predict` are public.

    # Parameters

    card : `Card`
        What is known of the model beyond its weights.
    layout : `Layout`
        Turns a table's records into the rows that the model reads.
    """

    def __init__(self, card: Card, layout: Layout) -> None:
        self.card = card
        self.layout = layout
        self.kept_answers: Optional[Cache] = None
        """Where its answers for corpora are kept, so that a later finding need not work them out again."""
        self.fingerprint: Optional[str] = None
        """Of a stored model whose answers are kept, a name that changes whenever they might."""
        self._seen = set(map(str.casefold, card.targets))
        self._warned: set[str] = set()

    @property
    def labels(self) -> list[str]:
        """The labels in lower case, in the order of the logits."""
        return list(self.card.labels)

    @property
    def spelt_labels(self) -> list[Any]:
        """Each head's labels in turn, as predictions give them."""
        return [label for head in self.card.heads for label in head.spelt_labels]

    @property
    def temperature(self) -> Any:
        """The logits give calibrated probabilities once they are divided by this.

        It is a number or, where the heads differ in it, an array with one for each logit.
        """
        temperatures = self.card.temperatures
        return temperatures if np.ptp(temperatures) else float(temperatures[0])

    @cached_property
    def codebook(self) -> Codebook:
        """The user's codebook, or else one question with the model's labels."""
        return self.layout.codebook or Codebook.of_labels(self.labels)

    @cached_property
    def outputs(self) -> list[Output]:
        """How predictions give each question's answer."""
        return outputs_of(self.codebook, self.card.heads)

    @property
    def cascade(self) -> Optional["Cascade"]:
        """Its student and its committee, if it is a cascade."""
        return None

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Returns calibrated probabilities in the shape of the model's raw `logits`."""
        return self.card.probabilities(logits)

    def column_names(self) -> list[str]:
        """Names the columns that predictions add to a table. The `GROUNDS` are added only where there are any."""
        names = [name for output in self.outputs for name in output.column_names()]
        first_probability = names.index(f"{self.outputs[0].prefix}probability_{self.outputs[0].labels[0]}")
        names[first_probability:first_probability] = GROUNDS
        return [*names, "answered_by"] if self.card.is_cascade else names

    def out_of_fold(self, row: Row) -> Optional[list[float]]:
        """Returns a committee's logits for one of its training rows, from members that had not seen it."""
        if not self.card.out_of_fold:
            return None
        row = self.layout.as_read(row)
        return self.card.out_of_fold.get(row_key(row)) or self.card.out_of_fold.get(verbatim_key(row))

    def explained(self, rows: Sequence[Row]) -> Answered:
        """Returns raw logits, and each row's details: the sentences of long evidence that counted, and who answered."""
        raise NotImplementedError

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        """Returns raw logits, as (rows, labels)."""
        return self.explained(rows)[0]

    @overload
    def predict(
        self, rows: Sequence[RowLike], targets: Sequence[str] = (), priors: Priors = None
    ) -> list[dict[str, Any]]: ...

    @overload
    def predict(
        self, rows: "pandas.DataFrame", targets: Sequence[str] = (), priors: Priors = None
    ) -> "pandas.DataFrame": ...

    def predict(self, rows: Any, targets: Sequence[str] = (), priors: Priors = None) -> Any:
        """Returns a prediction for each row of a list, or a copy of a data frame with the prediction's columns added.

        # Parameters

        rows : `Sequence[RowLike]` or `pandas.DataFrame`
            Each row is a dictionary, a tuple of two texts, or a text alone.
        targets : `Sequence[str]`, optional (default = `()`)
            For rows without a target. Each row is predicted once for each of these.
        priors : `Priors`, optional (default = `None`)
            Each label's share among the rows, or `"estimate"`. A question's name may stand for its labels' shares.
        """
        if isinstance(rows, (str, Mapping)):
            raise InputError("predict takes a list of rows. Put a single one in brackets.")
        if isinstance(targets, str):
            targets = [targets]
        if hasattr(rows, "columns"):
            return predict_frame(self, rows, targets, priors)
        return predict_list(self, rows, targets, priors)

    def count_cut(self, rows: Sequence[Row]) -> int:
        """Counts the rows that are longer than the model's encoder, or a committee's first one, reads."""
        return 0

    def require_calibration(self, what: str) -> None:
        """Refuses `what`, which is a plural such as "Shares", if the model has had no labels."""
        if not self.card.is_calibrated:
            raise InputError(
                f"{what} need a calibrated model, and no labels have checked this one. Label a random sample of "
                "your rows, and give it to kd-fit or kd-calibrate."
            )

    def warn_of_unseen(self, target: Optional[str]) -> None:
        """Warns once of a target that the model did not train on, and of at most `MOST_WARNINGS` such targets."""
        if not self._seen or not target or target.casefold() in self._seen:
            return
        if target in self._warned or len(self._warned) == MOST_WARNINGS:
            return
        self._warned.add(target)
        logger.warning(
            "The target %r was never seen in training, so trust its predictions less. The model saw: %s.%s",
            target,
            ", ".join(self.card.targets[:20]) + (", ..." if len(self.card.targets) > 20 else ""),
            " Further new targets will not be named." if len(self._warned) == MOST_WARNINGS else "",
        )

    def describe(self, row: Row, probabilities: np.ndarray, details: Details) -> dict[str, Any]:
        """Returns one row's probabilities as a prediction. A row without text gets an empty one."""
        prediction: dict[str, Any] = {} if row.id is None else {"id": row.id}
        for output in self.outputs:
            prediction |= output.described(probabilities if row.first else None)
        if not row.first:
            return prediction
        prediction |= details or {}
        missing = missing_from_evidence(row) if isinstance(self.layout, ClaimLayout) else []
        return prediction | {"missing_from_evidence": missing} if missing else prediction
