"""Generation 0 as a committee: every member is cross-validated, and the mix is fitted to their out-of-fold logits."""

import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model

from allennlp_kd import runs
from allennlp_kd.committee.member import Member, Workplace
from allennlp_kd.committee.mix import cross_fitted, fit_mix
from allennlp_kd.committee.model import MEMBERS, rows_as_read
from allennlp_kd.compat.archives import load_tensors
from allennlp_kd.data.rows import Row
from allennlp_kd.experiments import publish, recipes
from allennlp_kd.experiments.plan import Plan, params
from allennlp_kd.inference import hardware
from allennlp_kd.inference.archive import save_tensors
from allennlp_kd.inference.calibrate import calibrate_at
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.metrics.calibration import ece_curve, fit_temperature, lowest, temperature_grid
from allennlp_kd.models.student import learnt_state
from allennlp_kd.readers.pair_reader import source_of
from allennlp_kd.runtime.card import row_key
from allennlp_kd.runtime.scorer import gold_of, shares_of
from allennlp_kd.settings import type_of

logger = logging.getLogger(__name__)

MIX_FOLDS = 10
ROWS_TO_TIME = 64


def member_names(plan: Plan) -> list[str]:
    """Each member's type, with its encoder where the type is not enough to tell it from another."""
    members = plan.settings.members or []
    types = list(map(type_of, members))
    encoders = [Path(member.get("encoder", "")).name if isinstance(member, dict) else "" for member in members]
    names = [
        f"{kind} ({own})" if own and types.count(kind) > 1 else kind for kind, own in zip(types, encoders, strict=True)
    ]
    return [f"{name} {names[: i + 1].count(name)}" if name in names[:i] else name for i, name in enumerate(names)]


def unfitted(plan: Plan) -> Classifier:
    settings = plan.settings
    committee: dict[str, Any] = {
        "type": "committee",
        "members": list(map(recipes.member_config, settings.members or ())),
        "routes_targets": plan.rules > 2,
    }
    earlier = {"sentences": 0} if plan.rules < 3 else {"together": False} if plan.rules < 4 else {}
    for member in committee["members"]:
        member |= earlier if member["type"] == "entailment" else {}
    committee |= {"task": plan.task.kind, "hypothesis": settings.hypothesis, "max_length": settings.max_length}
    config = publish.archived_config(plan, committee, {"tokens": {"type": "single_id"}}, carries=True)
    torch.manual_seed(settings.seed)
    model = Model.from_params(
        params(config["model"]), vocab=Vocabulary(tokens_to_add={"labels": list(plan.task.labels)})
    )
    model.card = publish.card_for(plan)
    return Classifier(model, DatasetReader.from_params(params(config["dataset_reader"])), config)


def _as_read(classifier: Classifier, rows: Sequence[Row]) -> list[Row]:
    return rows_as_read(list(map(source_of, classifier.reader.instances(rows))))


def _cross_validated(member: Member, rows: Sequence[Row], workplace: Workplace) -> tuple[np.ndarray, float]:
    """Its out-of-fold logits, and the seconds that they took. A member that finished before a kill is read back."""
    file = workplace.folder / "fitted.th"
    if not file.is_file():
        started = time.monotonic()
        logits = torch.from_numpy(member.cross_validate(rows, workplace))
        save_tensors({"logits": logits, "state": learnt_state(member), "seconds": time.monotonic() - started}, file)
    fitted = load_tensors(file)
    member.load_state_dict(fitted["state"], strict=False)
    return fitted["logits"].numpy(), round(fitted["seconds"], 1)


def _speed(classifier: Classifier, rows: Sequence[Row]) -> float:
    started = time.perf_counter()
    return len(classifier.logits(rows[:ROWS_TO_TIME])) / (time.perf_counter() - started)


def _untrained(plan: Plan, directory: Path) -> runs.Result:
    """Without labels, the members answer as they were pretrained, and count alike."""
    classifier, names = unfitted(plan), member_names(plan)
    classifier.model.moved_to(hardware.choose_device(plan.settings.device)).student.weights.fill_(1 / len(names))
    classifier.card.scores = {"validation": {}}
    members = [runs.MemberResult(name, 1 / len(names), 0, {}) for name in names]
    speed = _speed(classifier, plan.examples)
    return publish.write_run(plan, directory, classifier, {}, {}, rows_per_second=speed, members=members)


def fit_committee(plan: Plan, directory: Path) -> runs.Result:
    if not plan.has_labels:
        return _untrained(plan, directory)
    settings, task, labelled = plan.settings, plan.task, plan.parts["train"]
    classifier, device = unfitted(plan), hardware.choose_device(settings.device)
    committee, precision = (
        classifier.model.moved_to(device).student,
        hardware.choose_precision(settings.precision, device),
    )
    rows = _as_read(classifier, labelled)
    gold, each, results = gold_of(rows, task.labels), [], []
    whole_targets = plan.holds_out_targets
    hardware.keep_freed_memory()
    for position, (name, member) in enumerate(zip(member_names(plan), committee.members, strict=True)):
        workplace = Workplace(directory / MEMBERS / str(position), settings.seed, precision, name, whole_targets)
        with hardware.kernels_for(precision):
            logits, seconds = _cross_validated(member, rows, workplace)
        scores = classifier.scores(rows, logits, fit_temperature(logits, gold))
        logger.info(
            "The member %s took %.0f s: out-of-fold %s %.3f", name, seconds, task.headline, scores[task.headline]
        )
        each.append(logits)
        results.append(runs.MemberResult(name, 0, seconds, scores))

    def temperature_of(logits: np.ndarray, gold: np.ndarray) -> float:
        grid = temperature_grid(*settings.temperature_grid)
        return lowest(grid, ece_curve(logits, gold, grid, settings.bins, settings.bin_score))

    members, shares = np.array(each), shares_of(rows, task.labels)
    mix = fit_mix(members, gold, shares)
    committee.weights.copy_(torch.from_numpy(mix.weights))
    committee.biases.copy_(torch.from_numpy(mix.biases))
    for result, share in zip(results, mix.shares.tolist(), strict=True):
        result.weight = share
    temperature = temperature_of(mix(members), gold)
    logits = temperature * cross_fitted(members, gold, workplace.folds(rows, MIX_FOLDS), temperature_of, shares)
    calibrate_at(temperature, classifier, labelled, logits, settings.wanted_accuracy)
    classifier.card.scores = {"validation": classifier.scores(labelled, logits)}
    classifier.card.out_of_fold = dict(zip(map(row_key, labelled), logits.round(4).tolist(), strict=True))

    by_part = {"validation": logits}
    if tested := plan.parts.get("test"):
        with hardware.kernels_for("fp32"):
            members = np.array([member.logits(_as_read(classifier, tested)) for member in committee.members])
        for result, own, known in zip(results, members, each, strict=True):
            result.test = classifier.scores(tested, own, fit_temperature(known, gold))
        by_part["test"] = committee.vote.combined(members, tested)
        classifier.card.scores["test"] = classifier.scores(tested, by_part["test"])

    speed = _speed(classifier, labelled)
    facts: dict[str, Any] = {"members": results, "interval": task.interval(gold, logits.argmax(axis=1))}
    return publish.write_run(plan, directory, classifier, by_part, {}, rows_per_second=speed, **facts)


def clear_work(directory: Path) -> None:
    """Once the run has finished, its archive holds all that the members learnt."""
    shutil.rmtree(directory / MEMBERS, ignore_errors=True)
