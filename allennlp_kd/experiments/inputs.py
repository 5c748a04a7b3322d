"""Fills in the settings that only the training file can tell: its reader, columns, labels and parts."""

from dataclasses import replace
from typing import Any

from allennlp_kd.data.cells import label_key
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.labels import labels_in
from allennlp_kd.data.layouts import Layout, OtherLayout
from allennlp_kd.data.parts import files_of
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.readers.pair_reader import read_rows
from allennlp_kd.settings import Settings
from allennlp_kd.tables.headers import header_key, origins_of


def _reader_for(settings: Settings) -> str:
    """The first reader that finds its columns in the training file: for a group claims come first."""
    layouts: dict[str, type[Layout]] = {"stance": StanceLayout, "fever": ClaimLayout}
    errors = []
    for name in sorted(layouts, key=lambda name: (name == "fever") != bool(settings.views)):
        sources: dict[str, Any] = {"bodies": settings.bodies, "wiki": settings.wiki} if name == "fever" else {}
        try:
            layout = layouts[name].of(
                settings.columns, settings.encoding, sheet=settings.sheet, labelled=True, **sources
            )
            if name == "stance":
                layout = layout.with_prose(layout.first_records(settings.train, "train"), questions=False)
            next(layout.records(files_of(settings.train, "train")[0]))
            return name
        except InputError as error:
            errors.append(error)
    # If one layout found its first column, its complaint is the one that matters.
    raise next((error for error in errors if not isinstance(error, OtherLayout)), errors[0])


def _with_columns(plan: Plan) -> Plan:
    """A column that its header alone would not pick is named in the settings, and so in the archive."""
    layout = plan.table_reader.layout
    if not isinstance(layout, StanceLayout):
        return plan
    better = layout.with_prose(layout.first_records(plan.settings.train, "train"), questions=True).columns[
        len(layout.columns) :
    ]
    return plan.vary(columns=dict(better) | (plan.settings.columns or {})) if better else plan


def _with_parts(plan: Plan, marked: set[str]) -> Plan:
    """Validation and test rows that lie in the training folder or file are used, unless the settings say otherwise."""
    settings = plan.settings
    unset = {"validation": settings.validation is None, "test": settings.test in (None, "split")}
    return plan.vary(
        **{part: settings.train for part in unset if unset[part] and part in marked and part not in plan.given}
    )


def filled_in(plan: Plan) -> Plan:
    plan = plan.vary(reader=plan.settings.reader or _reader_for(plan.settings))
    plan = _with_columns(plan) if plan.rules > 1 else plan
    reader, settings = plan.table_reader, plan.settings
    rows = read_rows(reader.layout, settings.train, "train")
    # Under the first rules, 1 and 1.0 were two labels.
    found = settings.labels or labels_in(rows, label_key if plan.rules > 1 else header_key)
    labels = [label.strip().lower() for label in found]
    if len(set(labels)) != len(labels) or len(labels) < 2:
        raise InputError(f"The setting labels is {labels}, and must name two or more different labels.")
    scored = settings.scored_labels and [label.strip().lower() for label in settings.scored_labels]
    for label in scored or ():
        if label not in labels:
            raise InputError(f"scored_labels has {label!r}, which is not a label. {suggestion(label, labels)}")
    uses_target = any(row.target for row in rows) if reader.task == "stance" else None
    if plan.rules > 1:
        plan = _with_parts(plan, {part for origin in origins_of(row.where for row in rows) for part in origin.parts})
    return replace(plan.vary(labels=labels, scored_labels=scored), uses_target=uses_target)
