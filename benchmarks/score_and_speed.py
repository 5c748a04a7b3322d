"""Scores and times the model that kd-fit keeps, and draws the README's plot.

    python -m benchmarks.score_and_speed [--data pstance am] [--rows 1000] [--earlier CHECKOUT]

Each data set gets one default run, with the first sample of 400 labels of `benchmarks.quality` and 4,000 unlabelled
rows. On P-Stance, whole commands then label rows that the run has not read. Times are CPU seconds, summed over threads.
The figures go into benchmarks/score_and_speed.json. With `--data` alone, only the plot is drawn.
"""

import argparse
import json
import os
import resource
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import matplotlib.figure
import numpy as np
import torch

from allennlp_kd import api
from allennlp_kd.report.figures import COLOURS
from allennlp_kd.store import storage
from allennlp_kd.store.runs import Run
from benchmarks.quality import LABELS, UNLABELLED, Contest, rows_of
from benchmarks.speed import allennlp, measure, processor, write_rows

RESULTS = Path(__file__).with_suffix(".json")
BASE_TEACHER = [
    "ngrams",
    {"type": "embeddings", "encoder": "intfloat/e5-small-v2", "prefix": "query: "},
    {"type": "zero_shot", "encoder": "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"},
]
"""The committee of release 0.2.0."""
PROMPTED = (71.5, 88.4)
"""Mean F1 on P-Stance: Lan et al. (arXiv 2310.10467, Table 2), and MPRF (2025.emnlp-main.24, Table 3)."""
SHARES_SHOWN = (0.1, 0.2, 0.3, 0.5)


def cpu_seconds(command, *arguments, **settings):
    """Runs `measure` or `allennlp`. Returns the command's CPU seconds, and its peak memory in MB."""

    def so_far():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = so_far()
    cost = command(*arguments, **settings)
    return round(so_far() - before, 1), round(cost.megabytes)


def scores(contest, run):
    flags = ["--unlabelled", contest.files["unlabelled"], "-s", run, "--force"]
    seconds, megabytes = cpu_seconds(allennlp, "kd-fit", contest.files["train"], *flags, **contest.common)
    summary = Run(run).summary()
    student = Run(run / "gen1").result()
    outcomes = {"committee": summary.generations[0], "student": student}
    outcomes["kept"] = summary.cascade or summary.generations[summary.best_generation]
    figures = {
        name: {"expected": each.validation["f_micro"], "f_micro": each.test["f_micro"], "ece": each.test["ece"]}
        for name, each in outcomes.items()
    }
    curve = zip(student.cascade, student.cascade_on_test, strict=True)
    return figures | {
        "share": summary.cascade.share if summary.cascade else float(not summary.best_generation),
        "ngrams": storage.read_json(Run(run).baseline_file)["test"]["f_micro"],
        "curve": [[share, round(expected, 4), round(score, 4)] for (share, _, expected), score in curve],
        "fit": {"seconds": seconds, "megabytes": megabytes, "processor": processor(torch.device("cpu"))},
    }


def speed(command, model, rows, folder):
    """Times a command on one row and on all, which tells its start from the time that a row takes."""
    costs = []
    for used in (rows[:1], rows):
        output = folder / "labelled.csv"
        output.unlink(missing_ok=True)
        costs.append(cpu_seconds(measure, *command, model, write_rows(folder / "rows.csv", used), "--output", output))
    (start, _), (seconds, megabytes) = costs
    figures = {"rows": len(rows), "start": start, "rate": round((len(rows) - 1) / (seconds - start), 1)}
    return figures | {"megabytes": megabytes, "passed": output.read_text().count(",committee\n") / len(rows)}


def speeds(run, count, earlier, folder):
    """Yields each way of predicting with its speed. The slow ones get fewer rows."""
    rows = [replace(row, label="") for row in rows_of("pstance", "train", 1)[LABELS + UNLABELLED :]]
    kd_predict = [sys.executable, "-m", "allennlp", "kd-predict"]
    kd_run = [sys.executable, "-m", "allennlp_kd.predict.cli", "predict"]
    yield "kept, kd-predict", speed(kd_predict, run, rows[:count], folder)

    release = ["env", "-C", earlier, f"PYTHONPATH={earlier}"] if earlier else []
    few = write_rows(folder / "few.csv", rows_of("pstance", "train", 1)[:100])
    fitting = [few, "-s", folder / "base", "--set", f"members={json.dumps(BASE_TEACHER)}"]
    measure(*release, *kd_predict[:-1], "kd-fit", *fitting)
    yield "base committee, kd-predict", speed([*release, *kd_predict], folder / "base", rows[: count // 2], folder)

    sample = write_rows(folder / "sample.csv", rows[-200:])
    allennlp("kd-export", run, folder / "onnx", "--format", "onnx", "--rows", sample)
    yield "kept, kd-run", speed(kd_run, folder / "onnx", rows[:count], folder)
    if api.load(folder / "onnx").cascade:
        yield "student, kd-run", speed(kd_run, folder / "onnx/student", rows[:count], folder)
        yield "committee, kd-run", speed(kd_run, folder / "onnx/committee", rows[: count // 2], folder)


def draw(figures, path):
    """The curve's speeds follow from those of the student and of the committee."""
    student, committee = (figures[f"{name}, kd-run"]["rate"] for name in ("student", "committee"))
    curve = {share: (1 / (1 / student + share / committee), 100 * score) for share, _, score in figures["curve"]}
    curve = {share: point for share, point in curve.items() if point[0] >= committee}
    figure = matplotlib.figure.Figure(figsize=(7.2, 4.2), layout="constrained")
    axes = figure.subplots()

    def note(height, text, align):
        axes.text(0.015, height, text, transform=axes.get_yaxis_transform(), va=align, color="0.3")

    axes.axhspan(*PROMPTED, color="0.93")
    note(
        PROMPTED[0] + 0.3, "Prompted language models: published scores range from {} to {}".format(*PROMPTED), "bottom"
    )
    records = storage.read_lines(RESULTS.with_name("quality.jsonl"))
    setfit = 100 * np.mean([r["f_micro"] for r in records if (r["data"], r["model"]) == ("pstance", "SetFit")])
    axes.axhline(setfit, color="0.45", linestyle="--", linewidth=1)
    note(setfit + 0.3, f"SetFit, with the same labels: {setfit:.1f}. N-grams: {100 * figures['ngrams']:.1f}", "bottom")

    axes.plot(*zip(*curve.values(), strict=True), color=COLOURS[0])
    for share in SHARES_SHOWN:
        if share in curve and abs(share - figures["share"]) > 0.05:
            axes.plot(*curve[share], "o", markersize=4, color=COLOURS[0])
            axes.annotate(f"{share:.0%}", curve[share], (0, 6), textcoords="offset points", ha="center", color="0.3")
    named = {
        "Committee": (committee, 100 * figures["committee"]["f_micro"]),
        f"The cascade that is kept, passing back {figures['share']:.0%}": curve[figures["share"]],
        "Student": (student, 100 * figures["student"]["f_micro"]),
    }
    for name, point in named.items():
        axes.plot(*point, "o", markersize=9, color=COLOURS[1 if "kept" in name else 0])
        offset, across, up = ((10, 6), "left", "bottom") if "kept" in name else ((0, -10), "center", "top")
        axes.annotate(f"{name}: {point[1]:.1f}", point, offset, textcoords="offset points", ha=across, va=up)
    axes.set(ylim=(62, 90), title=f"Stance on P-Stance, from {LABELS} labels", ylabel="Mean F1 of the stances (%)")
    axes.set(xlim=(0, 1.15 * student), xlabel="Rows a second on one core, with kd-run")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="*", default=["pstance", "am"])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--earlier", type=os.path.abspath, help="a checkout of 0.2.0, to run its committee with")
    args = parser.parse_args()
    figures = json.loads(RESULTS.read_bytes()) if RESULTS.is_file() else {}

    def store():
        RESULTS.write_text(json.dumps(figures) + "\n", encoding="utf-8")

    for data in args.data:
        contest = Contest(Path("runs/score_and_speed", data), data, LABELS, 1, "test", None)
        figures[data] = scores(contest, contest.folder / "run")
        store()
        with tempfile.TemporaryDirectory() as folder:
            timed = speeds(contest.folder / "run", args.rows, args.earlier, Path(folder))
            for name, of_command in timed if data == "pstance" else ():
                figures[data][name] = of_command
                store()
        print(data, {name: value for name, value in figures[data].items() if name != "curve"}, flush=True)
    draw(figures["pstance"], "runs/score_and_speed.png")


if __name__ == "__main__":
    main()
