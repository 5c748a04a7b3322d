"""Writes an ONNX folder, and measures it against its archive."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Optional

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from allennlp_kd.committee.embeddings import Embeddings
from allennlp_kd.data.rows import Row
from allennlp_kd.encoders.int8_student import NOT_ROUNDED, int8_students
from allennlp_kd.errors import InputError
from allennlp_kd.export.contents import Contents, exported_card, write_card
from allennlp_kd.export.readme import REQUIREMENTS, readme
from allennlp_kd.export.staging import new_folder
from allennlp_kd.model import parts
from allennlp_kd.model.bulk import records_at
from allennlp_kd.model.exported import COMMITTEE, STUDENT, Exported, ExportedCard, card_in
from allennlp_kd.plugin.archives import archive
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.models.baselines.linear import Linear
from allennlp_kd.plugin.models.pooled import PooledPair
from allennlp_kd.runtime.loading import committee_of
from allennlp_kd.store import runs, storage

LEAST_AGREEMENT = 0.98
ROWS_TO_MEASURE = 1000
ROWS_TO_CHECK = 24
CASCADE = "It is a cascade: the student passes the rows that it is unsure of to the committee. Each also runs alone."
STUDENT_IN_INT8 = "It is in int8, in which it was calibrated and scored."
TEACHER_IN_INT8 = "Its zero-shot member stays in int8, in which it was fitted."
WITHOUT_RARE_NGRAMS = (
    "Its n-grams leave out the words that only one text has, so some labels differ from the archive's."
)


def _run_files(source: str) -> Iterator[Path]:
    """Yields where the run that made an archive may have kept rows that it did not train on, the best place first."""
    run = runs.Run(archive.locate(source).parent)
    if run.summary_file.is_file():
        run = run.generation(run.summary().best_generation)
    yield from (run.predictions_file(part) for part in (runs.UNSEEN, "validation"))
    if run.has_begun:
        yield run.parent.committee.predictions_file("validation")


def _rows(classifier: Classifier, source: str, file: Optional[Path]) -> list[Row]:
    """Returns rows to measure on, spread over `file` or else over those that the run kept."""
    layout = classifier.layout
    run_file = next(filter(Path.is_file, _run_files(source)), None)
    rows = []
    if file:
        records, _ = records_at(file, layout, ())
        rows = [row for _, row in records if row.first]
    elif run_file:
        stored = [record for record in storage.read_lines(run_file) if layout.names[0] in record]
        rows = [replace(layout, columns=()).row(record, str(run_file)) for record in stored]
    step = len(rows) // (ROWS_TO_MEASURE + 1) + 1
    return rows[::step]


def _made_up(classifier: Classifier) -> list[Row]:
    """Returns rows with special tokens, accents and too many word pieces, on which exports tend to go wrong."""
    texts = [
        "Yes! </s> [SEP]",
        "Café prices rose by 3.5% in 2020. Nobody knew why. It rained.",
        "A very long text. " * 200,
    ]
    records = (dict(zip(classifier.layout.names, (first, second), strict=True)) for first in texts for second in texts)
    return [classifier.layout.row(record, "a made-up row") for record in records]


def _closest_temperature(logits: np.ndarray, wanted: np.ndarray, start: float) -> float:
    """Returns the temperature that brings the probabilities nearest `wanted`, whose calibration they then share."""

    def loss(temperature: float) -> float:
        return float(-(wanted * log_softmax(logits / temperature, axis=1)).sum())

    return float(minimize_scalar(loss, bounds=(start / 2, start * 2), method="bounded").x)


def _check(contents: Contents, folder: Path, rows: Sequence[Row]) -> None:
    """Refuses a folder that does not give the probabilities of the model that it was made from, in its precision."""
    exported = Exported(folder)
    wanted = contents.classifier.probabilities(contents.classifier.logits(rows))
    probabilities = exported.probabilities(exported.logits(rows))
    error = np.abs(wanted - probabilities).max()
    if np.isnan(error) or error >= 1e-3:
        raise InputError(
            f"{contents.name} was not exported: its graph's probabilities are up to {error:.3f} from its own. Its "
            "encoder or tokenizer does not survive the export. Use kd-predict, or train with another encoder."
        )


def _measured_in_int8(contents: Contents, folder: Path, rows: Sequence[Row]) -> ExportedCard:
    """Writes the folder in int8, and returns its card with a refitted temperature and its agreement with fp32."""
    classifier = contents.classifier
    card = contents.card("int8")
    contents.write(folder, card)
    wanted = classifier.probabilities(classifier.logits(rows))
    logits = Exported(folder).logits(rows)
    is_same = card.chosen(wanted) == card.chosen(classifier.probabilities(logits))
    # Of several heads, the one that suffers most decides.
    agreement = float(np.min(is_same.mean(axis=0)))
    for (head, own_logits), (_, own_wanted) in zip(card.by_head(logits), card.by_head(wanted), strict=True):
        head.temperature = _closest_temperature(own_logits, own_wanted, head.temperature)
    card.against_archive = {"rows": len(rows), "agreement": agreement}
    return card


def _choose_precision(
    contents: Contents, folder: Path, rows: Sequence[Row], asked: Optional[str]
) -> tuple[ExportedCard, str]:
    """Returns the card of the precision to keep, and the reason in words."""
    exact = contents.card("fp32")
    if asked == "fp32" or not contents.graphs:
        return exact, "It is in fp32."
    if not rows and asked == "int8":
        return contents.card("int8"), "It is in int8, which was not measured. To measure it, give --rows FILE."
    if not rows:
        return exact, "It is in fp32, as there are no rows to try int8 on. Give --rows FILE, or the run's directory."
    quantised = _measured_in_int8(contents, folder, rows)
    exact.against_archive = quantised.against_archive
    agreement = quantised.against_archive["agreement"]
    measured = f"int8 gives the same label as fp32 on {agreement:.1%} of {len(rows):,} rows"
    if agreement >= LEAST_AGREEMENT:
        return quantised, f"It is in int8. {measured}."
    card = quantised if asked == "int8" else exact
    return card, f"It is in {card.precision}. {measured}, which is below {LEAST_AGREEMENT:.0%}."


def _forget_lone_targets(classifier: Classifier) -> None:
    """Makes new targets of those that only one text has, and changes the answers for no other target."""
    # Parts look a target up in lower case, so that no row has one of these names.
    hidden = {target.casefold(): f"UNNAMED {number}" for number, target in enumerate(classifier.card.lone_targets)}
    for part in classifier.model.modules():
        if isinstance(part, Linear):
            part.store({hidden.get(target, target): ngrams for target, ngrams in part.stored()[0].items()})
        elif isinstance(part, (Embeddings, PooledPair)) and part.stored()[0]:
            part.store([hidden.get(target, target) for target in part.stored()[0]])


def _write(
    classifier: Classifier, source: str, folder: Path, name: str, precision: Optional[str], file: Optional[Path]
) -> str:
    """Writes one model into `folder`, whose README calls it `name`, and returns what its user must know."""
    rows = _rows(classifier, source, file)
    had_rare_ngrams = [part.drop_rare_ngrams() for part in classifier.model.modules() if isinstance(part, Linear)]
    _forget_lone_targets(classifier)
    contents = Contents(classifier, source)
    students = int8_students(classifier.model)
    for student in students:
        student.is_on = precision != "fp32"
    card = contents.card("int8" if students and precision != "fp32" else "fp32")
    contents.write(folder, card)
    _check(contents, folder, _made_up(classifier) + rows[:ROWS_TO_CHECK])
    note = STUDENT_IN_INT8
    if card.precision == "fp32":
        card, note = _choose_precision(contents, folder, rows, precision)
        note = f"{note} {NOT_ROUNDED}" if students else note
    if contents.in_int8 and card.precision != "int8":
        note = f"{note} {TEACHER_IN_INT8}"
    if any(had_rare_ngrams):
        note = f"{note} {WITHOUT_RARE_NGRAMS}"
    contents.write(folder, card)
    _describe(folder, card, name, note)
    return note


def _describe(folder: Path, card: ExportedCard, name: str, note: str) -> None:
    (folder / "requirements.txt").write_text(REQUIREMENTS, encoding="utf-8")
    (folder / "README.md").write_text(readme(card, name, note), encoding="utf-8")


def _write_cascade(
    classifier: Classifier, source: str, folder: Path, name: str, precision: Optional[str], file: Optional[Path]
) -> list[str]:
    """Writes each of a cascade's two models into a folder of its own, and the card of the whole beside those."""
    cascade = classifier.cascade
    assert cascade
    notes = [CASCADE]
    for part, model in {STUDENT: cascade.student, COMMITTEE: cascade.committee}.items():
        assert isinstance(model, Classifier)
        notes.append(f"The {part}: {_write(model, source, folder / part, f'{name}/{part}', precision, file)}")
    card = exported_card(classifier, parts.CascadePart(cascade.threshold), card_in(folder / STUDENT).precision)
    write_card(folder, card)
    _describe(folder, card, name, " ".join(notes))
    return notes


def export_onnx(
    source: str,
    folder: Path,
    precision: Optional[str] = None,
    rows: Optional[Path] = None,
    with_committee: bool = False,
) -> list[str]:
    """Writes the folder, whole or not at all, and returns what its user must know.

    # Parameters

    source : `str`
        An archive, or the directory of a run.
    folder : `Path`
        It must be new or empty.
    precision : `Optional[str]`, optional (default = `None`)
        `int8` or `fp32`. By default it is int8 if the archive runs in that, or if that gives nearly the same labels.
    rows : `Optional[Path]`, optional (default = `None`)
        A table to measure that on, in place of the rows that the run kept.
    with_committee : `bool`, optional (default = `False`)
        Whether to include the committee of a `kd-fit` run, for `--cascade`. A kept cascade has it anyway.
    """
    committee = committee_of(Path(source)) if with_committee else None
    if with_committee and not committee and not archive.own_card(source).is_cascade:
        raise InputError(f"--with-committee needs the directory of a kd-fit run that kept a student, and got {source}.")
    with new_folder(folder) as staged:
        classifier = Classifier.load(source, "cpu")
        if classifier.cascade:
            return _write_cascade(classifier, source, staged, folder.name, precision, rows)
        notes = [_write(classifier, source, staged, folder.name, precision, rows)]
        if committee:
            classifier = Classifier.load(committee, "cpu")
            note = _write(classifier, str(committee), staged / COMMITTEE, f"{folder.name}/{COMMITTEE}", precision, rows)
            notes.append(f"The committee is included, for --cascade. {note}")
    return notes
