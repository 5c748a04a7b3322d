"""The rows without labels on which a committee teaches."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.fitting.components.pool import FEWEST, Pool
from allennlp_kd.plugin.configs.request import params
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.running.jobs import checksum
from allennlp_kd.plugin.training.unlabelled import UnlabelledRows
from allennlp_kd.settings import Settings


def read_pool(config: Mapping[str, Any], data: Data) -> tuple[Pool, Data]:
    """Returns the config's unlabelled rows, and the data. If that has no labelled rows, they become its examples."""
    source = UnlabelledRows.from_params(params(config["data_loader"]["unlabelled"]))
    pool = source.pool(data.reader, data.parts)
    if data.has_labels:
        return pool, data
    examples = pool.reserved + pool.taught
    if not examples:
        cause = "a text that is not also a test row" if data.parts.get("test") else "a text: all are blank or deleted"
        raise InputError(f"{source.blank_in or source.path} has no row with {cause}. Name another file.")
    return pool, replace(data, examples=examples)


def needs_student(settings: Settings) -> bool:
    """Says whether the model that the user wants to keep is a student, or has one."""
    return settings.keep in ("student", "cascade")


def are_enough(settings: Settings, data: Data, pool: Pool) -> bool:
    """Says whether the committee has rows enough to teach on, or is asked to teach all the same."""
    if not data.has_labels:
        return pool.real >= FEWEST
    is_asked_for = needs_student(settings) or settings.unlabelled == "augment"
    return is_asked_for or pool.real >= settings.min_unlabelled


def for_first_student(settings: Settings, pool: Pool) -> list[Row]:
    """Returns the rows that the committee labels, which is slow. Any further ones are for the small student."""
    return pool.taught[: settings.max_committee_rows]


def checksums(pool: Pool) -> dict[str, str]:
    """Returns what a job records of these rows."""
    return {"unlabelled": checksum(pool.taught)}
