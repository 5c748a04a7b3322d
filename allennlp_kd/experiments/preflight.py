"""Finds every mistake that can be found before anything is written, and says what was read."""

import hashlib
import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Optional

import pooch
import transformers
from allennlp.common import Registrable
from allennlp.common.params import parse_overrides
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model

from allennlp_kd import memory, runs
from allennlp_kd.committee.columns import cell_of
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.experiments import configs, distributed, fit, further, inputs, overview, recipes
from allennlp_kd.experiments.forecast import forecast
from allennlp_kd.experiments.plan import Plan, params
from allennlp_kd.inference import archive, hardware
from allennlp_kd.models.consistency import ConsistencyLoss
from allennlp_kd.models.methods import DistillationLoss
from allennlp_kd.readers import pretrained
from allennlp_kd.readers.pair_reader import PairReader
from allennlp_kd.runtime.scorer import columns_for
from allennlp_kd.settings import DECLARED, Job, Settings, scope_of, type_of
from allennlp_kd.training.teacher import load_teacher
from allennlp_kd.training.validation import metric_name

logger = logging.getLogger(__name__)

REGISTRIES: dict[str, type[Registrable]] = {
    "reader": DatasetReader,
    "student": Model,
    "method": DistillationLoss,
    "consistency": ConsistencyLoss,
}


def _overrides(overrides: str | Mapping[str, Any]) -> dict[str, Any]:
    try:
        parsed = dict(parse_overrides(overrides) if isinstance(overrides, str) else overrides)
    except (RuntimeError, ValueError, TypeError) as error:
        raise InputError(
            f"-o takes a JSON object, such as '{{\"trainer.patience\": 5}}', and got {overrides}."
        ) from error
    configs.check_overrides(parsed)
    return parsed


def check_names(settings: Settings) -> None:
    for name, registry in REGISTRIES.items():
        if (choice := getattr(settings, name)) and (chosen := type_of(choice)) not in (
            known := registry.list_available()
        ):
            raise InputError(
                f"There is no {name} {chosen!r}. {suggestion(chosen, known)} "
                "For one of your own, add --include-package NAME."
            )
    hardware.choose_precision(settings.precision, hardware.choose_device(settings.device))
    if settings.select_on == "target" and not settings.target_validation:
        raise InputError("select_on=target needs labelled rows of that domain: --set target_validation=FILE.")


def _check_teachers(plan: Plan) -> None:
    if plan.teachers and not plan.method.needs_teacher:
        raise InputError(f"The method {type_of(plan.settings.method)} uses no teacher. Use --set teacher=null.")
    for teacher in plan.teachers:
        columns_for(plan.task.labels, load_teacher(teacher).labels, teacher)


def _check_model(plan: Plan) -> tuple[PairReader, Model]:
    reader = DatasetReader.from_params(params(plan.config["dataset_reader"]))
    if any(row.entities is None for rows in plan.parts.values() for row in rows):
        reader.tagger.check()
    vocab = Vocabulary(tokens_to_add={"labels": list(plan.task.labels)})
    model = Model.from_params(params(plan.config["model"]), vocab=vocab)
    encoders = (module for module in model.modules() if isinstance(module, transformers.PreTrainedModel))
    longest = min(filter(None, map(pretrained.longest_input, encoders)), default=None)
    if longest and reader.pair_indexer and reader.pair_indexer.max_length > longest:
        raise InputError(
            f"The encoder {plan.settings.encoder} reads at most {longest} pieces. Use --set max_length={longest}."
        )
    return reader, model


def idle_settings(plan: Plan, students: Optional[int]) -> set[str]:
    """Those that differ from their defaults and would do nothing. `students` is None outside a chain."""
    settings, taught = plan.settings, bool(students or plan.teachers)
    neural = plan.student_reads != "rows" and (taught or not settings.committee)
    # Until the training file is read, a run without a reader could be of either task.
    tasks = (
        [getattr(DatasetReader.by_name(type_of(settings.reader)), "task", "")]
        if settings.reader
        else ["", "verification"]
    )
    jobs = [
        Job(settings, task == "verification", neural, plan.is_group, students is not None, taught) for task in tasks
    ]
    return {name for name in settings.changed() if not any(map(scope_of(name).holds, jobs))}


def refuse_idle(names: Iterable[str]) -> None:
    for name in sorted(names):
        message = f"The setting {name} would do nothing here: it applies only to {scope_of(name).where}."
        if not scope_of(name).only_warns:
            raise InputError(f"{message} Leave it out.")
        logger.warning(message)


def check_effects(plan: Plan, students: Optional[int], directory: Path, recover: bool) -> None:
    """A job that has begun must be able to finish as it began."""
    if not (recover and (directory / runs.JOB).is_file()):
        refuse_idle(name for name in idle_settings(plan, students) if name in plan.given or scope_of(name).in_configs)


def prepare(
    source: str | Path,
    changes: Optional[Mapping[str, Any]] = None,
    overrides: str | Mapping[str, Any] = "",
    packages: Iterable[str] = (),
    rules: int = runs.RULES,
) -> Plan:
    """The plan for a config, once its settings and data are found sound."""
    parsed = _overrides(overrides)
    opened: list[Path] = []
    settings = configs.read(source, changes, opened)
    check_names(settings)
    given = list(changes or ())
    plan = inputs.filled_in(
        Plan(Path(source), settings, parsed, tuple(packages), config_files=opened, rules=rules, given=given)
    )
    plan.table_reader.check_training_rows(plan.parts["train"])
    metric_name(settings.checkpoint_metric, plan.task)
    if settings.wanted_accuracy and not plan.has_labels:
        raise InputError("The setting wanted_accuracy needs labelled rows. Give some, or leave it out.")
    if settings.committee and settings.teacher:
        refuse_idle(["teacher"])
    plan = recipes.settled(plan)
    if settings.unlabelled and not settings.committee:
        plan.drawn_unlabelled()
    further.check(plan)
    _check_teachers(plan)
    if block := plan.config.get("distributed"):
        distributed.check(block)
        if memory.is_holding():
            raise InputError("Distributed workers cannot share what is in memory. Name files and archives instead.")
    return plan


def check_models(plan: Plan, students: int = 0) -> list[str]:
    """Builds the plan's readers and models once, so that nothing is written for a run that cannot start.

    Returns what the user should know of them.
    """
    plan = plan.at_temperature(plan.temperatures[0])
    said: list[str] = []
    if plan.settings.teacher_encoder and not plan.teachers:
        said += overview.of_model(plan, *_check_model(plan.vary(encoder=plan.settings.teacher_encoder)))
    reader, model = _check_model(plan) if students or not plan.is_committee else (plan.table_reader, None)
    said += overview.of_model(plan, reader, model) if model else []
    if plan.is_committee:
        committee, rows = fit.unfitted(plan).model.student, plan.parts["train"] + plan.parts.get("test", [])
        for column, row in itertools.product(reader.layout.carried, rows + plan.pool.taught * bool(students)):
            cell_of(row, column)
        said += [*overview.of_model(plan, plan.table_reader, committee), forecast(plan, committee, model, students)]
    return list(dict.fromkeys(said))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _checksum(rows: Sequence[Row]) -> str:
    """Stored jobs hold it, so it must never change. Give anything further a key of its own in the job."""
    return _digest("".join(f"{row.first}\t{row.second}\t{row.label}\n" for row in rows))


def job(plan: Plan, kind: str) -> dict[str, Any]:
    """What `--recover` must find unchanged."""
    data = {name: f"{len(rows)} rows, checksum {_checksum(rows)}" for name, rows in plan.parts.items()}
    if plan.settings.committee:
        data["unlabelled"] = f"{len(plan.pool.taught)} rows, checksum {_checksum(plan.pool.taught)}"
    elif (unlabelled := plan.settings.unlabelled) and Path(unlabelled).is_file():
        data["unlabelled"] = f"checksum {pooch.file_hash(unlabelled)[:16]}"
    if archives := [archive.locate(teacher) for teacher in plan.teachers if memory.held(teacher) is None]:
        data["teacher"] = "checksum " + " ".join(pooch.file_hash(path)[:16] for path in archives)
    settings = {
        name: value for name, value in plan.settings.stored().items() if not DECLARED[name].metadata["may_change"]
    }
    votes = "checksum " + _digest(repr([row.shares for row in plan.parts["train"] if row.shares]))
    return {
        "kind": kind,
        "settings": settings,
        "overrides": plan.overrides,
        "data": data,
        "votes": votes,
        "rules": plan.rules,
    }
