"""One table in, one table out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Optional

from allennlp_kd.data import provenance
from allennlp_kd.data.layouts import Layout
from allennlp_kd.runtime import bulk
from allennlp_kd.runtime.model import TrainedModel
from allennlp_kd.tables.writing import Style, shared_types, write_table


@dataclass(frozen=True)
class Options:
    targets: Sequence[str] = ()
    priors: bulk.Priors = None
    encoding: Optional[str] = None
    sheet: Optional[str] = None

    def read(self, model: TrainedModel, file: Path, layout: Optional[Layout] = None) -> bulk.Predictions:
        """Says what was read."""
        layout = replace(layout or model.layout, encoding=self.encoding, sheet=self.sheet)
        records, layout = bulk.records_at(file, layout, self.targets)
        predictions = bulk.Predictions(model, records, self.priors)
        provenance.say([*provenance.of_tables(predictions.origins, layout), f"Rows: {len(predictions):,}"])
        return predictions


def write(predictions: bulk.Predictions, output: Path, verbatim: bool = False) -> Style:
    write_table(output, predictions.table(), style := Style(verbatim, shared_types(predictions.origins)))
    return style
