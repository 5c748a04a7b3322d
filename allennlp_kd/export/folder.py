"""Writes an ONNX folder, and measures it against its archive."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Optional

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from allennlp_kd import runs, storage
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.export.contents import Contents
from allennlp_kd.export.readme import REQUIREMENTS, readme
from allennlp_kd.inference import archive
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.inference.export import new_folder
from allennlp_kd.metrics.calibration import probabilities_at
from allennlp_kd.runtime.bulk import records_at
from allennlp_kd.runtime.exported import COMMITTEE, Exported
from allennlp_kd.runtime.loading import committee_of

LEAST_AGREEMENT = 0.98
ROWS_TO_MEASURE, ROWS_TO_CHECK = 1000, 24


def _run_files(source: str) -> Iterator[Path]:
    """Where the run that made an archive may have kept rows that it did not train on, the best place first."""
    run = archive.locate(source).parent
    if (run / runs.SUMMARY).is_file():
        run /= f"gen{storage.read_as(runs.Summary, run / runs.SUMMARY).best_generation}"
    yield from (runs.predictions_path(run, part) for part in (runs.UNSEEN, "validation"))
    if (run / runs.JOB).is_file():
        yield runs.predictions_path(run.parent / "gen0", "validation")


def _rows(classifier: Classifier, source: str, file: Optional[Path]) -> list[Row]:
    layout = classifier.layout
    if file:
        rows = [row for _, row in records_at(file, layout, ())[0] if row.first]
    elif own := next(filter(Path.is_file, _run_files(source)), None):
        records = [record for record in storage.read_lines(own) if layout.names[0] in record]
        rows = [replace(layout, columns=()).row(record, str(own)) for record in records]
    else:
        rows = []
    return rows[:: len(rows) // (ROWS_TO_MEASURE + 1) + 1]


def _made_up(classifier: Classifier) -> list[Row]:
    texts = [
        "Yes! </s> [SEP]",
        "Café prices rose by 3.5% in 2020. Nobody knew why. It rained.",
        "A very long text. " * 200,
    ]
    records = (dict(zip(classifier.layout.names, (first, second), strict=True)) for first in texts for second in texts)
    return [classifier.layout.row(record, "a made-up row") for record in records]


def _closest_temperature(logits: np.ndarray, wanted: np.ndarray, start: float) -> float:
    """The one that brings the probabilities nearest the archive's, whose calibration they then share."""

    def loss(temperature: float) -> float:
        return float(-(wanted * log_softmax(logits / temperature, axis=1)).sum())

    return float(minimize_scalar(loss, bounds=(start / 2, start * 2), method="bounded").x)


def _check(contents: Contents, folder: Path, rows: Sequence[Row]) -> None:
    classifier, exported = contents.classifier, Exported(folder)
    ours, theirs = (probabilities_at(model.logits(rows), model.temperature) for model in (classifier, exported))
    if not (error := np.abs(ours - theirs).max()) < 1e-3:
        raise InputError(
            f"{contents.name} was not exported: its graph's probabilities are up to {error:.3f} from its own. Its "
            "encoder or tokenizer does not survive the export. Use allennlp kd-predict, or train with another encoder."
        )


def _write(source: str, folder: Path, name: str, precision: Optional[str], file: Optional[Path]) -> str:
    classifier = Classifier.load(source, "cpu")
    rows, contents = _rows(classifier, source, file), Contents(classifier, source)
    contents.write(folder, card := contents.card("fp32", classifier.temperature))
    _check(contents, folder, _made_up(classifier) + rows[:ROWS_TO_CHECK])
    if precision == "fp32" or not contents.graphs:
        note = "It is in fp32, and gives the archive's probabilities."
    elif not rows and precision:
        card, note = contents.card("int8", classifier.temperature), "It is in int8, which was not measured."
        note += " To compare it with the archive, give --rows FILE."
    elif not rows:
        note = "It is in fp32, since there are no rows to try int8 on. Give --rows FILE, or the run's directory."
    else:
        contents.write(folder, quantised := contents.card("int8", classifier.temperature))
        wanted, logits = (
            probabilities_at(classifier.logits(rows), classifier.temperature),
            Exported(folder).logits(rows),
        )
        agreement = float(np.mean(wanted.argmax(axis=1) == logits.argmax(axis=1)))
        quantised.temperature = _closest_temperature(logits, wanted, classifier.temperature)
        card.against_archive = quantised.against_archive = {"rows": len(rows), "agreement": agreement}
        card = quantised if precision or agreement >= LEAST_AGREEMENT else card
        note = f"It is in {card.precision}. int8 gives the archive's label on {agreement:.1%} of {len(rows):,} rows"
        note += "." if agreement >= LEAST_AGREEMENT else f", which is below {LEAST_AGREEMENT:.0%}."
    contents.write(folder, card)
    (folder / "requirements.txt").write_text(REQUIREMENTS, encoding="utf-8")
    (folder / "README.md").write_text(readme(card, name, note), encoding="utf-8")
    return note


def export_onnx(
    source: str,
    folder: Path,
    precision: Optional[str] = None,
    rows: Optional[Path] = None,
    with_committee: bool = False,
) -> list[str]:
    """Writes the folder, whole or not at all, and returns what its user must know."""
    committee = committee_of(Path(source)) if with_committee else None
    if with_committee and not committee:
        raise InputError(f"--with-committee needs the directory of a kd-fit run that kept a student, and got {source}.")
    with new_folder(folder) as staged:
        notes = [_write(source, staged, folder.name, precision, rows)]
        if committee:
            note = _write(str(committee), staged / COMMITTEE, f"{folder.name}/{COMMITTEE}", precision, rows)
            notes.append(f"The committee is included, for --cascade. {note}")
    return notes
