"""Each method against its baseline, on test rows, and the same in plain words."""

from collections import Counter
from dataclasses import dataclass
from typing import Optional

import numpy as np

from allennlp_kd.report import names
from allennlp_kd.report.significance import LEVEL, Bootstrap, paired_bootstrap, paired_t_test
from allennlp_kd.report.stored_runs import DataSet, FinishedRun, Method, Replicate
from allennlp_kd.report.verdict import against_commonest_label


@dataclass(frozen=True)
class Comparison:
    method: Method
    rival: str
    seeds: int
    ours: float
    theirs: float
    over_seeds: Optional[float]
    """The paired t-test's p-value."""
    over_rows: Bootstrap


def rival_of(data: DataSet, method: Method) -> tuple[str, dict[int, FinishedRun]]:
    """Returns the name of the method's baseline, and the baseline's run for each seed."""
    first = method.first

    def first_generations(rival: Method) -> dict[int, FinishedRun]:
        return {replicate.settings.seed: replicate.generations[0] for replicate in rival.replicates}

    def is_plain(replicate: Replicate) -> bool:
        return 0 in replicate.generations and replicate.first_kind in (names.PLAIN, names.LEXICAL)

    def differences(other: Method) -> tuple[bool, bool]:
        theirs = other.first.settings
        return theirs.encoder != first.settings.encoder, theirs.select_on != first.settings.select_on

    others = [other for other in data.methods if is_plain(other.first)]
    # A chain that starts from a blend or a group is held against a plain model, where the report has one.
    if others and not is_plain(first):
        rival = min(others, key=differences)
        name = "the lexical baseline" if rival.first.settings.views else "plain fine-tuning"
        return name, first_generations(rival)
    is_chain = 0 in first.generations and len(first.generations) > 1 and not first.has_committee
    return ("generation 0", first_generations(method)) if is_chain else ("", {})


def compare(data: DataSet, method: Method) -> Optional[Comparison]:
    """Returns None without test rows, without a baseline that shares a seed, or if that baseline was kept."""
    part = data.claim_part
    (rival, by_seed) = rival_of(data, method)
    pairs = [
        (replicate.reported, by_seed[replicate.settings.seed])
        for replicate in method.replicates
        if replicate.settings.seed in by_seed
    ]
    if not part or all(each.kept is by_seed.get(each.settings.seed, each.kept) for each in method.replicates):
        return None
    ours, theirs = ([run.result.scores[part][data.task.headline] for run in side] for side in zip(*pairs, strict=True))
    entries, rows = pairs[0][0].predictions(part).for_scoring()
    our_labels, their_labels = (
        [run.predictions(part).predicted[entries] for run in side] for side in zip(*pairs, strict=True)
    )
    score = data.task.headline_score
    bootstrap = paired_bootstrap(score, rows.gold, our_labels, their_labels, units=rows.units, look=rows.look)
    return Comparison(
        method, rival, len(pairs), float(np.mean(ours)), float(np.mean(theirs)), paired_t_test(ours, theirs), bootstrap
    )


def p_value(p: Optional[float]) -> str:
    return "-" if p is None else f"{p:.3f}" if p >= 0.001 else "<0.001"


def _p(p: float) -> str:
    return f"p = {p:.3f}" if p >= 0.001 else "p < 0.001"


def _kept(method: Method) -> str:
    def name(generation: int, run: FinishedRun) -> str:
        if run.result.kept_student:
            return f"the {run.result.kept_student} student"
        return f"generation {generation}"

    kept = Counter(name(replicate.best, replicate.kept) for replicate in method.replicates)
    rule = method.first.settings.select_on
    listed = " and ".join(f"{model} ({count} of {len(method.replicates)} seeds)" for model, count in kept.most_common())
    on = "the target domain's validation rows" if rule == "target" else "validation rows"
    return f"{method.name} kept {next(iter(kept)) if len(method.replicates) == 1 else listed}, chosen on {on}."


def _verdict(comparison: Comparison) -> str:
    rows = comparison.over_rows.p
    seeds = comparison.over_seeds
    if seeds is None:
        significant = "significant" if rows < LEVEL else "not significant"
        return (
            f"Over the test rows that is {significant} (bootstrap {_p(rows)}). With one seed, nothing "
            "can be concluded about the method: another seed could move the result as much."
        )
    tests = f"over seeds {_p(seeds)}, over rows {_p(rows)}"
    return f"That is {'' if max(rows, seeds) < LEVEL else 'not '}statistically significant ({tests})."


def finding(data: DataSet, method: Method, comparison: Optional[Comparison], alone: bool = False) -> str:
    """Says what was kept, how much better it is, and whether that is significant."""
    sentences = [f"{data.name}: {_kept(method)}"]
    part = data.claim_part
    metric = data.task.headline
    if not part:
        return (
            f"{sentences[0]} There are no test rows, and validation rows chose the model, so nothing is claimed of it."
        )
    of_kept = [replicate.kept.result.scores[part][metric] for replicate in method.replicates]
    score = comparison.ours if comparison else float(np.mean(of_kept))
    whose = "its best student's" if comparison and any(x.reported is not x.kept for x in method.replicates) else "its"
    opening = (
        f"On {'the other domain’s ' if part == 'target_test' else ''}test rows {whose} {metric} is {100 * score:.1f}%"
    )
    if (
        len(method.first.generations) > 1
        and not any(replicate.best for replicate in method.replicates)
        and not comparison
    ):
        sentences.append(f"{opening}. No student beat generation 0, so distillation gained nothing here.")
    elif comparison is None:
        sentences.append(
            f"{opening}." + (" Report it together with a baseline run to see how much it gains." if alone else "")
        )
    else:
        gain = 100 * (comparison.ours - comparison.theirs)
        direction = "above" if gain >= 0 else "below"
        sentences.append(f"{opening}: {abs(gain):.1f} points {direction} {comparison.rival}. {_verdict(comparison)}")
    if data.linear and part in data.linear and names.LINEAR not in method.first.kind.split(" + "):
        sentences.append(f"The n-gram baseline scores {100 * data.linear[part][metric]:.1f}%.")
    means = {name: float(np.mean(method.scores(part, name) or [0])) for name in ("accuracy", "majority_accuracy")}
    sentences += against_commonest_label(means, method.name)
    if any(replicate.kept.result.saw_held_out_text for replicate in method.replicates):
        sentences.append("Training was allowed to see validation and test text, without labels.")
    return " ".join(sentences)


def calibration_caveat(method: Method) -> str:
    """Returns a sentence if temperature scaling made the test ECE visibly worse, or else nothing."""
    fitted, raw = (100 * float(np.mean(method.scores("test", name) or [0])) for name in ("ece", "ece_raw"))
    if fitted - raw < 0.1:
        return ""
    return f" Calibration made the test ECE worse: {fitted:.1f}%, from {raw:.1f}% without it."
