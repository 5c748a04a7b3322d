"""The two papers' claims, judged from finished runs of the studies ckd_minilm and gl_full.

    python -m benchmarks.papers DIRECTORY...

It prints the tables of docs/results.md, and adds every run's figures to benchmarks/papers.jsonl. Each gain is in
points, with its 95% intervals over seeds and over test rows.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy import stats

from allennlp_kd import storage
from allennlp_kd.report import papers, stored_runs
from allennlp_kd.report.score_tables import spread
from allennlp_kd.report.significance import paired_bootstrap
from benchmarks.gains import Gain

SWAPPED = "test rows, names swapped"
SETTINGS = ("encoder", "epochs", "checkpoint_metric", "select_on", "seed")


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |")


def scores_of(runs, part, metric):
    return [run.result.scores[part][metric] for run in runs]


def gain_of(ours, theirs, part, metric):
    """`ours` and `theirs` hold the runs of the same seeds, in the same order."""
    task = ours[0].result.task
    score = (lambda gold, predicted: np.mean(gold == predicted)) if metric == "accuracy" else task.headline_score
    rows = ours[0].predictions(part)
    predicted = ([run.predictions(part).predicted for run in side] for side in (ours, theirs))
    resampled = paired_bootstrap(score, rows.gold, *predicted, units=rows.units)
    by_seed = 100 * np.subtract(scores_of(ours, part, metric), scores_of(theirs, part, metric))
    return Gain(by_seed.tolist(), (100 * resampled.low, 100 * resampled.high))


def paired(replicates, setting_of, is_ours):
    """Yields each setting, with our replicates and their rivals of the same seeds. It needs two seeds or more."""
    found = defaultdict(lambda: ({}, {}))
    for replicate in replicates:
        found[setting_of(replicate.settings)][not is_ours(replicate.settings)][replicate.settings.seed] = replicate
    for setting, (ours, theirs) in sorted(found.items()):
        seeds = sorted(ours.keys() & theirs.keys())
        if len(seeds) > 1:
            yield setting, [ours[seed] for seed in seeds], [theirs[seed] for seed in seeds]


def ckd_table(data, replicates):
    published = {name: papers.F_MICRO[name][1][papers.STANCE_SETS.index(data)] for name in papers.F_MICRO}
    overconfidence, first_gains = [], []
    settings = paired(replicates, lambda s: (s.encoder, s.checkpoint_metric), lambda s: s.method == "ckd")
    for setting, ckd, kd1 in settings:
        print(f"\n{data}, {', '.join(setting)}, {len(ckd)} seeds")
        kept = [chain.kept for chain in ckd]
        show("CKD, kept", spread(scores_of(kept, "test", "f_micro")))
        rivals = {"Fine-tuned": [chain.generations[0] for chain in ckd], "KD-1": [chain.kept for chain in kd1]}
        for name, rival in rivals.items():
            gain = gain_of(kept, rival, "test", "f_micro")
            verdict = gain.verdict(published["CKD"] - published[name])
            show(name, spread(scores_of(rival, "test", "f_micro")), gain, verdict)
        for name, chains in (("CKD", ckd), ("KD-1", kd1)):
            students = [[chain.generations[n] for chain in chains] for n in sorted(chains[0].generations)[1:]]
            for metric in ("f_micro", "teacher_ece"):
                show(name, metric, *(spread(scores_of(runs, "test", metric)) for runs in students))
            show(name, "τ", *(spread([run.result.teacher_temperature for run in runs], 1, 2) for runs in students))
        # The first students of a seed differ in nothing but τ.
        ours, theirs = ([chain.generations[1] for chain in chains] for chains in (ckd, kd1))
        gain = gain_of(ours, theirs, "test", "f_micro")
        show("The first students, CKD over KD-1", gain)
        overconfidence += scores_of(theirs, "validation", "teacher_ece")
        first_gains += gain.by_seed
    show_slope("The first student's gain for each point of its teacher's raw ECE", overconfidence, first_gains)


def groups_and_rivals(replicates):
    """Yields a title for each setting, with the runs of its groups and of its lexical models."""
    settings = paired(replicates, lambda s: (s.encoder, s.epochs, s.select_on), lambda s: len(s.views) > 1)
    for (encoder, epochs, rule), groups, alone in settings:
        title = f"{encoder}, {epochs} epochs, the {rule} rule, {len(groups)} seeds"
        yield title, [chain.kept for chain in groups], [chain.kept for chain in alone]


def gl_table(data, replicates):
    column = papers.FIRST_COLUMN[data] + 1
    claimed = papers.ACCURACY["GL"]["Mini BERT"][column] - papers.ACCURACY["Lexical"]["Mini BERT"][column]
    for title, ours, theirs in groups_and_rivals(replicates):
        print(f"\n{data}, {title}")
        for part in ("test", "target_test"):
            for metric in ("accuracy", "macro_f1", "majority_accuracy"):
                show(part, metric, *(spread(scores_of(runs, part, metric)) for runs in (theirs, ours)))
        for label in ours[0].result.task.labels:
            show(label, *(spread(scores_of(runs, "target_test", f"f1_{label}")) for runs in (theirs, ours)))
        for metric in ("accuracy", "macro_f1"):
            gain = gain_of(ours, theirs, "target_test", metric)
            show(f"Gain in {metric}", gain, gain.verdict(claimed) if metric == "accuracy" else "")
        show("Kept", dict(Counter(run.result.kept_student for run in ours)))
        show("The lexical model's flips", spread([run.result.further[SWAPPED]["flips"] for run in theirs]))


def show_slope(title, shares, gains):
    if len(gains) > 2:
        line = stats.linregress(100 * np.array(shares), gains)
        half = stats.t.ppf(0.975, len(gains) - 2) * line.stderr
        print(f"\n{title}: {line.slope:+.2f} ({line.slope - half:+.2f} to {line.slope + half:+.2f}), {len(gains)} runs")


def records_of(data, replicate):
    settings = replicate.settings
    chain = {"data": data, "method": replicate.kind}
    chain |= {name: getattr(settings, name) for name in SETTINGS}
    for generation, run in replicate.generations.items():
        result = run.result
        found = {"generation": generation, "kept": generation == replicate.best, "student": result.kept_student}
        found |= {"tau": result.teacher_temperature, "flips": result.further.get(SWAPPED, {}).get("flips")}
        for part, scores in result.scores.items():
            shown = (result.task.headline, "accuracy", "teacher_ece")
            found |= {f"{part}_{name}": round(scores[name], 4) for name in shown if name in scores}
        yield chain | {name: value for name, value in found.items() if value is not None}


def add_records(path, records):
    """A run that is there already is replaced, and those of other studies stay."""
    earlier = storage.read_lines(path) if path.is_file() else []
    names = ("data", "method", *SETTINGS, "generation")
    by_run = {tuple(record[name] for name in names): record for record in [*earlier, *records]}
    storage.write_lines(path, [by_run[run] for run in sorted(by_run)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--results", type=Path, default=Path(__file__).with_suffix(".jsonl"))
    args = parser.parse_args()
    data_sets, unfinished = stored_runs.load(args.directories)
    for line in unfinished:
        print(f"Left out: {line}")
    records = []
    for data in data_sets:
        replicates = [replicate for method in data.methods for replicate in method.replicates]
        records += [record for replicate in replicates for record in records_of(data.name, replicate)]
        table = ckd_table if data.task.kind == "stance" else gl_table
        table(data.name, replicates)
    add_records(args.results, records)


if __name__ == "__main__":
    main()
