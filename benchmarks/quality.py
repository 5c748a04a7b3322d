"""kd-fit beside n-grams, plain fine-tuning and SetFit, on the same rows.

    python -m benchmarks.quality [--data covid19 am pstance] [--labels 100 400 1600] [--samples 1 2 3] [--methods ...]

It needs `allennlp kd-data` for each data set. Every finished run adds a line to benchmarks/quality.jsonl, and is not
repeated, so the command can be stopped and started again. It ends with a table, and draws runs/learning_curve.png.
To try another recipe, give `--part validation` and another `--results`: test rows must choose nothing.
A line has no seconds if its run shared its core with other work.
"""

import argparse
import itertools
import json
import random
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import matplotlib.figure
import numpy as np

from allennlp_kd import api
from allennlp_kd.data.labels import STANCE, LabelSet
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.plugin.models import hardware
from allennlp_kd.report.figures import COLOURS
from allennlp_kd.report.score_tables import spread
from allennlp_kd.statistics.scores import Task
from allennlp_kd.store import storage
from allennlp_kd.store.runs import Run
from benchmarks.speed import MINILM, TINY, allennlp, measure, processor, write_rows

NAMES = {"covid19": "COVID-19", "am": "AM", "pstance": "P-Stance"}
METHODS = [
    "quick",
    "fine-tuning",
    "committee",
    "standard",
    "small",
    "no-labels",
    "minilm",
    "tiny",
    "setfit",
]
LABELS = 400
UNLABELLED = 4000
MANY_UNLABELLED = 16_000
SCORED = 800
CURVES = {
    "committee": "kd-fit's committee",
    "SetFit": "SetFit",
    "fine-tuning": "MiniLM, fine-tuned",
    "committee member ngrams": "The n-gram baseline",
}
LINE = {"marker": "o", "markersize": 4}
POINT = {"marker": "D", "markersize": 8, "markerfacecolor": "none", "linestyle": "none", "zorder": 3}


def rows_of(data, part, seed):
    rows = StanceLayout().rows(f"data/{data}/{part}.csv")
    rows = [replace(row, label=LabelSet(STANCE).resolve(row)) for row in rows]
    return random.Random(seed).sample(rows, len(rows))


def task_of(data):
    return Task("stance", STANCE[: 2 if data == "pstance" else 3], STANCE if data == "covid19" else None)


class Contest:
    """One random sample of labels. The scored rows are the same for every sample."""

    def __init__(self, folder, data, labels, sample, part, setfit_python):
        self.folder, self.sample, self.setfit_python = folder, sample, setfit_python
        self.task = task_of(data)
        folder.mkdir(parents=True, exist_ok=True)
        train = rows_of(data, "train", sample)
        self.scored, self.choosing = rows_of(data, part, 0)[:SCORED], rows_of(data, "validation", 0)[:SCORED]
        unlabelled = [replace(row, label="") for row in train[labels : labels + UNLABELLED]]
        many = [replace(row, label="") for row in train[labels : labels + MANY_UNLABELLED]]
        parts = {"train": train[:labels], "unlabelled": unlabelled, "test": self.scored, "validation": self.choosing}
        parts["many_unlabelled"] = many
        self.files = {name: write_rows(folder / f"{name}.csv", rows) for name, rows in parts.items()}
        self.common = {"test": self.files["test"], "seed": sample, "scored_labels": self.task.scored_labels}

    def _fit(self, name, *flags):
        run = self.folder / name
        was_begun = run.exists()
        cost = allennlp("kd-fit", self.files["train"], "-s", run, "--recover", *flags, **self.common)
        summary = Run(run).summary()
        for entry in summary.generations:
            result = Run(run / f"gen{entry.generation}").result()
            is_whole_command = entry is summary.generations[-1] and not was_begun
            so_far = sum(earlier.seconds for earlier in summary.generations[: entry.generation + 1])
            role = ["committee", "student", "small student"][entry.generation]
            yield {
                "model": role if name == "committee" else f"{name} {role}",
                "f_micro": entry.test["f_micro"],
                "ece": entry.test["ece"],
                "seconds": cost.seconds if is_whole_command else so_far,
                "expected": entry.validation.get("f_micro"),
                "interval": entry.interval,
                "agreement": entry.agreement,
                "kept": entry.generation == summary.best_generation and not summary.cascade,
                "parameters": result.parameters,
                "megabytes": cost.megabytes if is_whole_command else None,
            }
        if summary.cascade:
            yield {
                "model": f"{name} cascade",
                "f_micro": summary.cascade.test["f_micro"],
                "ece": summary.cascade.test["ece"],
                "seconds": None if was_begun else cost.seconds,
                "expected": summary.cascade.validation["f_micro"],
                "interval": summary.cascade.interval,
                "share": summary.cascade.share,
                "kept": True,
            }

    def quick(self):
        yield from self._fit("quick", "--effort", "quick")
        ngrams = storage.read_json(Run(self.folder / "quick").baseline_file)["test"]
        seconds = Run(self.folder / "quick/gen0").result().members[0].seconds
        yield {"model": "n-grams", "f_micro": ngrams["f_micro"], "ece": ngrams["ece"], "seconds": seconds}

    def committee(self):
        """The default, without unlabelled rows."""
        yield from self._fit("committee")
        for member in Run(self.folder / "committee/gen0").result().members:
            yield {
                "model": f"committee member {member.name}",
                "f_micro": member.test["f_micro"],
                "seconds": member.seconds,
            }

    def standard(self):
        """The default, with 4,000 unlabelled rows."""
        return list(self._fit("standard", "--unlabelled", self.files["unlabelled"]))[1:]

    def small(self):
        """The default, with 16,000 unlabelled rows. COVID-19 has too few."""
        return list(self._fit("small", "--unlabelled", self.files["many_unlabelled"]))[1:]

    def no_labels(self):
        """The default with no labels, and no student."""
        run = self.folder / "no-labels"
        flags = ["--unlabelled", self.files["unlabelled"], "--generations", 0, "-s", run, "--recover"]
        cost = allennlp("kd-fit", *flags, labels=self.task.labels, scored_labels=self.task.scored_labels)
        model = api.load(run, precision="auto")
        scores = model.scores(self.scored, model.logits(self.scored))
        yield {"model": "no labels", "f_micro": scores["f_micro"], "ece": scores["ece"], "seconds": cost.seconds}

    def _student(self, name, encoder):
        flags = ["--unlabelled", self.files["unlabelled"], "--set", f"encoder={encoder}"]
        return list(self._fit(name, *flags))[1:]

    def minilm(self):
        return self._student("minilm", MINILM)

    def tiny(self):
        return self._student("tiny", TINY)

    def fine_tuning(self):
        """MiniLM with balanced classes. It is also given the validation rows, to pick its best epoch by."""
        given = {"train": self.files["train"], "validation": self.files["validation"], "encoder": MINILM}
        given |= {"epochs": 8, "batch_size": 16, "schedule": "linear", "balance": True, "validations_per_epoch": 1}
        run, config = self.folder / "fine-tuning", "training_config/ckd_custom.jsonnet"
        cost = allennlp("train", config, "-s", run, "--force", checkpoint_metric="f_micro", **given, **self.common)
        scores = Run(run).result().test
        yield {"model": "fine-tuning", "f_micro": scores["f_micro"], "ece": scores["ece"], "seconds": cost.seconds}

    def setfit(self):
        """It gets the better, on validation rows, of one head for all targets and one for each."""
        cost = measure(self.setfit_python, Path(__file__).with_name("setfit_peer.py"), self.folder, self.sample)
        heads = storage.read_json(self.folder / "setfit.json")

        def score(rows, predicted):
            gold, predicted = ([self.task.labels.index(x) for x in own] for own in ([r.label for r in rows], predicted))
            return self.task.f_avg(np.array(gold), np.array(predicted))

        best = max(heads.values(), key=lambda own: score(self.choosing, own["validation"]))
        yield {"model": "SetFit", "f_micro": score(self.scored, best["test"]), "seconds": cost.seconds}


def show(records):
    cells = defaultdict(list)
    for record in records:
        cells[record["labels"], record["model"], record["data"]].append(record)
    print(
        "| Labels | Model | " + " | ".join(f"{name}: f_micro (samples); ECE; seconds" for name in NAMES.values()) + " |"
    )
    for labels, model in sorted({key[:2] for key in cells}):
        shown = (
            f"{spread([r['f_micro'] for r in own])} ({len(own)}); {spread([r['ece'] for r in own if 'ece' in r])}; "
            + ", ".join(f"{r['seconds']:.0f}" for r in own if r["seconds"])
            if (own := cells.get((labels, model, data)))
            else "-"
            for data in NAMES
        )
        print(f"| {labels} | {model} | {' | '.join(shown)} |")
    for labels, model in sorted({key[:2] for key in cells if key[1] in ("committee", "standard student")}):
        own = [record for data in NAMES for record in cells[labels, model, data]]
        inside = sum(r["interval"][0] <= r["f_micro"] <= r["interval"][1] for r in own)
        print(f"With {labels} labels, the {model} scored inside its interval in {inside} of {len(own)} runs.")


def draw(records, path):
    figure = matplotlib.figure.Figure(figsize=(10, 3.4), layout="constrained")
    sizes, lines = sorted({record["labels"] for record in records}), {}
    for axes, (data, name) in zip(figure.subplots(1, len(NAMES)), NAMES.items(), strict=True):
        for model, colour in zip(CURVES, COLOURS, strict=False):
            own = [record for record in records if (record["data"], record["model"]) == (data, model)]
            if counts := sorted({record["labels"] for record in own}):
                means = [100 * np.mean([r["f_micro"] for r in own if r["labels"] == count]) for count in counts]
                (lines[CURVES[model]],) = axes.plot(counts, means, **(LINE if len(counts) > 1 else POINT), color=colour)
        axes.set(title=name, xscale="log", xlabel="labelled rows", ylabel="f_micro on test rows (%)")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", choices=NAMES, default=list(NAMES))
    parser.add_argument("--labels", nargs="+", type=int, default=[LABELS, 100, 1600])
    parser.add_argument("--samples", nargs="*", type=int, default=[1, 2, 3], help="with none, only the table is shown")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--part", choices=["test", "validation"], default="test")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_suffix(".jsonl"))
    parser.add_argument("--setfit-python", default=".venv-setfit/bin/python")
    args = parser.parse_args()
    if args.part != "test" and args.results == parser.get_default("results"):
        sys.exit("Name other --results for validation rows.")
    args.results.parent.mkdir(parents=True, exist_ok=True)
    args.results.touch()
    for labels, sample, method, data in itertools.product(args.labels, args.samples, args.methods, args.data):
        run = {"data": data, "labels": labels, "sample": sample, "method": method}
        # SetFit takes the longest, and the curve's ends need no student.
        is_extra = method != "committee" and (sample > 1 or method != "fine-tuning")
        if (labels != LABELS and is_extra) or (sample > 1 and method in ("setfit", "small", "no-labels")):
            continue
        if (method, data) == ("small", "covid19"):
            continue
        if not any(run.items() <= record.items() for record in storage.read_lines(args.results)):
            print(run, flush=True)
            folder = Path("runs", args.results.stem, f"{data}_{labels}_{sample}")
            contest = Contest(folder, data, labels, sample, args.part, args.setfit_python)
            machine = {"processor": processor(hardware.choose_device())}
            found = [run | record | machine for record in getattr(contest, method.replace("-", "_"))()]
            with args.results.open("a", encoding="utf-8") as file:
                file.writelines(json.dumps(record) + "\n" for record in found)
    show(records := storage.read_lines(args.results))
    if args.results == parser.get_default("results"):
        Path("runs").mkdir(exist_ok=True)
        draw(records, "runs/learning_curve.png")


if __name__ == "__main__":
    main()
