"""Builds the committee, cross-validates each member, and fits their mix to the out-of-fold logits."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Optional

import numpy as np
import torch
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model

from allennlp_kd.committee.folds import can_hold_out_targets
from allennlp_kd.committee.member import CrossValidation, Member
from allennlp_kd.committee.mix import shares_of_vote
from allennlp_kd.committee.model import MEMBERS, rows_as_read
from allennlp_kd.data.rows import Row
from allennlp_kd.fitting import baseline, heads
from allennlp_kd.fitting.heads import summarise
from allennlp_kd.fitting.members import member_configs, member_names, voters_of
from allennlp_kd.fitting.reading import given_codebook
from allennlp_kd.model.heads import overall_scores, record_scores, scores_by_head
from allennlp_kd.models.student import learnt_state
from allennlp_kd.plugin.archives.archive import save_tensors
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.compat.pickles import load_tensors
from allennlp_kd.plugin.configs.request import Request, params
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.models import hardware
from allennlp_kd.plugin.results import publishing
from allennlp_kd.plugin.running.generations import copy_run
from allennlp_kd.plugin.running.training import finish_run
from allennlp_kd.readers.pair_reader import ARCHIVED_READING, source_of
from allennlp_kd.settings import Settings
from allennlp_kd.store import run_files, runs
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)

ROWS_TO_TIME = 32


def build(request: Request, data: Data) -> Classifier:
    """Returns the committee with its members as they were pretrained."""
    settings = request.settings
    # This refuses members that name a question wrongly, before any work is done.
    voters_of(settings, data.dataset("train").codebook)
    committee = {
        "type": "committee",
        "members": member_configs(settings),
        "routes_targets": True,
        "task": data.task.kind,
        "hypothesis": settings.hypothesis,
        "max_length": settings.max_length,
    }
    if codebook := given_codebook(data):
        committee["codebook"] = codebook.dumps()
    config = publishing.archived_config(
        request.config,
        committee,
        {"tokens": {"type": "single_id"}},
        [*ARCHIVED_READING, "carried"],
    )
    if settings.in_pieces:
        committee["in_pieces"] = True
        config["dataset_reader"].setdefault("reading", {})["in_pieces"] = True
    torch.manual_seed(settings.seed)
    vocab = Vocabulary(tokens_to_add={"labels": list(data.task.labels)})
    model = Model.from_params(params(config["model"]), vocab=vocab).moved_to(hardware.choose_device(settings.device))
    model.card = publishing.card_for(settings, data)
    heads.spell_as_written(model.card, data)
    return Classifier(model, DatasetReader.from_params(params(config["dataset_reader"])), config)


def holds_out_targets(settings: Settings, data: Data) -> bool:
    """Says whether each fold holds out whole targets, so that the score is for new ones."""
    return can_hold_out_targets(data.parts["train"], settings.seed)


def _as_read(classifier: Classifier, rows: Sequence[Row]) -> list[Row]:
    return rows_as_read([source_of(instance) for instance in classifier.reader.instances(rows)])


def _cross_validated(member: Member, rows: Sequence[Row], how: CrossValidation) -> tuple[np.ndarray, float]:
    """Returns the out-of-fold logits, and the seconds that they took. A member that had finished is read back."""
    file = how.folder / "fitted.th"
    if not file.is_file():
        started = time.monotonic()
        with hardware.kernels_for(how.precision):
            logits = torch.from_numpy(member.cross_validate(rows, how))
        save_tensors({"logits": logits, "state": learnt_state(member), "seconds": time.monotonic() - started}, file)
    fitted = load_tensors(file)
    member.load_state_dict(fitted["state"], strict=False)
    return fitted["logits"].numpy(), round(fitted["seconds"], 1)


def _fit_members(
    classifier: Classifier, settings: Settings, data: Data, how: CrossValidation
) -> tuple[np.ndarray, list[float]]:
    """Returns the members' out-of-fold logits, as (members, rows, labels), and the seconds that each took."""
    rows = _as_read(classifier, data.parts["train"])
    precision = hardware.choose_precision(settings.precision, classifier.model.temperature.device, classifier.model)
    fitted = []
    members = zip(member_names(settings), classifier.model.student.members, strict=True)
    for position, (name, member) in enumerate(members):
        own = replace(how, folder=how.folder / MEMBERS / str(position), precision=precision, label=name)
        fitted.append(_cross_validated(member, rows, own))
        logger.info("The member %s took %.0f s.", name, fitted[-1][1])
    return np.array([logits for logits, _ in fitted]), [seconds for _, seconds in fitted]


def _members_on_test_rows(classifier: Classifier, data: Data) -> np.ndarray:
    committee = classifier.model.student
    rows = _as_read(classifier, data.parts["test"])
    with hardware.kernels_for("fp32"), committee.caching("fp32"):
        return np.array([member.logits(rows) for member in committee.members])


def _add_members(
    result: runs.Result,
    classifier: Classifier,
    settings: Settings,
    data: Data,
    logits: Mapping[str, np.ndarray],
    seconds: Sequence[float],
) -> None:
    """Adds each member's scores and its share of the vote, for each head and for all. `logits` are theirs, by part."""
    codebook = classifier.codebook
    voters = voters_of(settings, codebook)
    mixes = zip(classifier.model.student.mixed.mixes, classifier.card.by_head(logits["validation"]), strict=True)
    shares = np.array([shares_of_vote(mix, of_head) for mix, (_, of_head) in mixes])
    result.members = []
    for member, name in enumerate(member_names(settings)):
        cards = heads.calibrated_copies(classifier.card.heads, data.dataset("validation"), logits["validation"][member])
        by_part = [scores_by_head(cards, data.dataset(part), of_part[member]) for part, of_part in logits.items()]
        for number, head in enumerate(result.heads):
            if voters[number, member]:
                scores = (of_part[number] for of_part in by_part)
                head.members.append(runs.MemberResult(name, float(shares[number, member]), seconds[member], *scores))
            else:
                for of_part in by_part:
                    of_part[number] = {}
        overall = (overall_scores(codebook, cards, of_part) for of_part in by_part)
        result.members.append(runs.MemberResult(name, float(shares[:, member].mean()), seconds[member], *overall))


def _rows_per_second(classifier: Classifier, rows: Sequence[Row]) -> float:
    started = time.perf_counter()
    logits = classifier.logits(rows[:ROWS_TO_TIME])
    return len(logits) / (time.perf_counter() - started)


def _fit_with_labels(classifier: Classifier, settings: Settings, data: Data, run: Run) -> runs.Result:
    """The members are cross-validated, and each head gets a mix and a temperature of its own."""
    how = CrossValidation(run.directory, settings.seed, whole_targets=holds_out_targets(settings, data))
    committee = classifier.model.student
    out_of_fold, seconds = _fit_members(classifier, settings, data, how)
    voters = voters_of(settings, classifier.codebook)
    rows = data.dataset("validation")
    fitted = list(heads.fit_mixes(classifier.card.heads, rows, committee.members, out_of_fold, voters, how))
    committee.store_mixes([head.mix for head in fitted])
    logits = {"validation": np.hstack([head.temperature * head.out_of_fold for head in fitted])}
    temperatures = [head.temperature for head in fitted]
    heads.record_out_of_fold(classifier, data, logits["validation"], temperatures, settings.wanted_accuracy)

    of_members = {"validation": out_of_fold}
    if data.parts.get("test"):
        of_members["test"] = _members_on_test_rows(classifier, data)
        logits["test"] = committee.mixed.mixed(of_members["test"], data.parts["test"])
        classifier.record_scores("test", data.dataset("test"), logits["test"])

    speed = _rows_per_second(classifier, data.examples)
    result = publishing.write_run(run, classifier, settings, data, logits, {}, speed, how.whole_targets)
    _add_members(result, classifier, settings, data, of_members, seconds)
    summarise(result, classifier.card, classifier.codebook, logits["validation"])
    return result


def _leave_as_pretrained(classifier: Classifier, settings: Settings, data: Data, run: Run) -> runs.Result:
    """Without labels, the members answer as they were pretrained."""
    names = member_names(settings)
    committee = classifier.model.student
    by_head = zip(classifier.codebook.heads, voters_of(settings, classifier.codebook), strict=True)
    committee.store_mixes([heads.mix_without_labels(committee.members, head, voters) for head, voters in by_head])
    record_scores(classifier, "validation", [{} for _ in classifier.card.heads])
    for member in committee.members:
        with member.caching("fp32"):
            member.start_without_labels(_as_read(classifier, data.examples))
    speed = _rows_per_second(classifier, data.examples)
    with committee.caching("fp32"):
        logits = publishing.score_other_parts(classifier, data.parts)
    result = publishing.write_run(run, classifier, settings, data, logits, {}, speed)
    weights = committee.weights.mean(dim=1).tolist()
    result.members = [runs.MemberResult(name, weight, 0, {}) for name, weight in zip(names, weights, strict=True)]
    return result


def fit_in(
    run: Run,
    classifier: Optional[Classifier],
    settings: Settings,
    data: Data,
    job: Mapping[str, Any],
    copy_of: Optional[Run],
) -> None:
    """Fits `classifier`, which `build` gave, and writes it to `run`. It is None if that has finished."""

    def work() -> runs.Result:
        assert classifier is not None
        if not data.has_labels:
            return _leave_as_pretrained(classifier, settings, data, run)
        return _fit_with_labels(classifier, settings, data, run)

    if copy_of and not run.is_finished:
        copy_run(copy_of, run, settings)
    result = finish_run(run, {**job, "kind": "run"}, settings, work)
    # The archive now holds all that the members learnt.
    files = run_files.files_of(run.directory, "run")
    run_files.remove([file for file in files if file.is_relative_to(run.directory / MEMBERS)], run.directory)
    if result.validation:
        score = 100 * result.validation[data.task.headline]
        logger.info("The committee took %.0f s, and scores %.1f%%.", result.seconds, score)


def write_ngram_baseline(run: Run, settings: Settings, data: Data) -> None:
    """Scores the n-gram baseline out of fold, on the committee's rows, for the report."""
    if not (settings.linear_baseline and data.has_labels) or run.baseline_file.is_file():
        return
    how = CrossValidation(run.directory, settings.seed, whole_targets=holds_out_targets(settings, data))
    baseline.write_baseline(run, data, how)
