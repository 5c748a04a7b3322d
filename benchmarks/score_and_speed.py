"""Scores and times the model that kd-fit keeps, and draws the README's plot.

    python -m benchmarks.score_and_speed [--data covid19 am pstance] [--rows 10000] [--small] [--earlier CHECKOUT]

Each data set gets one default run, with the first sample of 400 labels of `benchmarks.quality` and 4,000 unlabelled
rows. That of AM starts with an empty cache. Whole commands then label `--rows` rows of P-Stance that its run has
not read. With `--small`, one more run on P-Stance has 16,000 unlabelled rows, and so a small student.
Times are CPU seconds, summed over threads. The figures go into benchmarks/score_and_speed.json.
With `--data --rows 0`, only the plot is drawn.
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
from benchmarks.quality import LABELS, NAMES, UNLABELLED, Contest, rows_of
from benchmarks.speed import allennlp, as_flags, measure, processor, write_rows

ALLENNLP = [sys.executable, "-m", "allennlp"]
KD_RUN = [sys.executable, "-m", "allennlp_kd.predict.cli", "predict"]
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


def cpu_seconds(*command):
    """Runs a command. Returns its CPU seconds, and its peak memory in MB."""

    def so_far():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = so_far()
    cost = measure(*command)
    return round(so_far() - before, 1), round(cost.megabytes)


def release_at(checkout):
    """Returns what to put before a command to run it with that checkout's code, or with ours."""
    return ["env", "-C", checkout, f"PYTHONPATH={checkout}"] if checkout else []


def fit(contest, run, checkout=None, is_cold=False, unlabelled="unlabelled"):
    """Runs kd-fit, and returns what that took."""
    flags = ["--unlabelled", contest.files[unlabelled], "-s", run, "--force", *as_flags(contest.common)]
    with tempfile.TemporaryDirectory() as empty:
        cache = ["env", f"ALLENNLP_KD_CACHE={empty}"] if is_cold else []
        command = [*cache, *release_at(checkout), *ALLENNLP, "kd-fit", contest.files["train"], *flags]
        seconds, megabytes = cpu_seconds(*command)
    return {"seconds": seconds, "megabytes": megabytes, "cold": is_cold, "processor": processor(torch.device("cpu"))}


def scores(run):
    summary = Run(run).summary()
    student = Run(run / "gen1").result()
    outcomes = {"committee": summary.generations[0], "student": student}
    if len(summary.generations) > 2:
        outcomes["small student"] = summary.generations[2]
    outcomes["kept"] = summary.cascade or summary.generations[summary.best_generation]
    figures = {
        name: {"expected": each.validation["f_micro"], "f_micro": each.test["f_micro"], "ece": each.test["ece"]}
        for name, each in outcomes.items()
    }
    curve = zip(student.cascade, student.cascade_on_test, strict=True)
    return figures | {
        "share": summary.cascade.share if summary.cascade else float(not summary.best_generation),
        "kept generation": summary.best_generation,
        "ngrams": storage.read_json(Run(run).baseline_file)["test"]["f_micro"],
        "curve": [[share, round(expected, 4), round(score, 4)] for (share, _, expected), score in curve],
    }


def speed(command, model, rows, folder):
    """Times a command on one row and on all, which tells its start from the time that a row takes.

    Its cache holds no states from other fits. An untimed call on a few rows first puts the converted teacher there.
    """
    command = ["env", f"ALLENNLP_KD_CACHE={folder / 'cache'}", *command]
    costs = []
    for used in (rows[:20], rows[:1], rows):
        output = folder / "labelled.csv"
        output.unlink(missing_ok=True)
        costs.append(cpu_seconds(*command, model, write_rows(folder / "rows.csv", used), "--output", output))
    _, (start, _), (seconds, megabytes) = costs
    figures = {"rows": len(rows), "start": start, "rate": round((len(rows) - 1) / (seconds - start), 1)}
    return figures | {"megabytes": megabytes, "passed": output.read_text().count(",committee\n") / len(rows)}


def speeds(run, count, earlier, folder):
    """Yields each way of predicting with its speed. The slow ones get fewer rows."""
    rows = [replace(row, label="") for row in rows_of("pstance", "train", 1)[LABELS + UNLABELLED :]]
    kd_predict = [*ALLENNLP, "kd-predict"]
    yield "kept, kd-predict", speed(kd_predict, run, rows[:count], folder)

    release = release_at(earlier)
    few = write_rows(folder / "few.csv", rows_of("pstance", "train", 1)[:100])
    fitting = [few, "-s", folder / "base", "--set", f"members={json.dumps(BASE_TEACHER)}"]
    measure(*release, *ALLENNLP, "kd-fit", *fitting)
    yield "base committee, kd-predict", speed([*release, *kd_predict], folder / "base", rows[: count // 4], folder)

    sample = write_rows(folder / "sample.csv", rows[-200:])
    allennlp("kd-export", run, folder / "onnx", "--format", "onnx", "--rows", sample)
    yield "kept, kd-run", speed(KD_RUN, folder / "onnx", rows[:count], folder)
    if api.load(folder / "onnx").cascade:
        yield "student, kd-run", speed(KD_RUN, folder / "onnx/student", rows[: count // 2], folder)
        yield "committee, kd-run", speed(KD_RUN, folder / "onnx/committee", rows[: count // 8], folder)


def with_small_student(contest, folder):
    """Yields the figures of a run with rows enough for a small student, and that student's speed."""
    run = contest.folder / "run"
    yield "fit", fit(contest, run, unlabelled="many_unlabelled")
    yield from scores(run).items()
    allennlp("kd-export", run / "gen2", folder / "small", "--format", "onnx")
    rows = [replace(row, label="") for row in rows_of("pstance", "train", 1)[-UNLABELLED:]]
    yield "small student, kd-run", speed(KD_RUN, folder / "small", rows, folder)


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
            axes.annotate(f"{share:.0%}", curve[share], (0, -14), textcoords="offset points", ha="center", color="0.3")
    named = {
        "Committee": (committee, 100 * figures["committee"]["f_micro"]),
        f"The cascade that is kept, passing back {figures['share']:.0%}": curve[figures["share"]],
        "Student": (student, 100 * figures["student"]["f_micro"]),
    }
    for name, point in named.items():
        axes.plot(*point, "o", markersize=9, color=COLOURS[1 if "kept" in name else 0])
        offset, across = ((8, 6), "left") if "kept" in name else ((0, 12), "center")
        axes.annotate(f"{name}: {point[1]:.1f}", point, offset, textcoords="offset points", ha=across, va="bottom")
    axes.set(ylim=(62, 90), title=f"Stance on P-Stance, from {LABELS} labels", ylabel="Mean F1 of the stances (%)")
    axes.set(xlim=(-0.02 * student, 1.15 * student), xlabel="Rows a second on one core, with kd-run")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="*", choices=NAMES, default=list(NAMES))
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--earlier", type=os.path.abspath, help="a checkout of 0.2.0, to fit and predict with too")
    args = parser.parse_args()
    figures = json.loads(RESULTS.read_bytes()) if RESULTS.is_file() else {}
    runs = Path("runs/score_and_speed").resolve()

    def store(data, name, value):
        figures.setdefault(data, {})[name] = value
        RESULTS.write_text(json.dumps(figures) + "\n", encoding="utf-8")
        if name != "curve":
            print(data, name, value, flush=True)

    for data in args.data:
        contest = Contest(runs / data, data, LABELS, 1, "test", None)
        is_cold = data == "am"
        store(data, "fit", fit(contest, contest.folder / "run", is_cold=is_cold))
        for name, value in scores(contest.folder / "run").items():
            store(data, name, value)
        if is_cold and args.earlier:
            store(data, "earlier fit", fit(contest, contest.folder / "earlier", args.earlier, is_cold))
    with tempfile.TemporaryDirectory() as folder:
        for name, value in speeds(runs / "pstance/run", args.rows, args.earlier, Path(folder)) if args.rows else ():
            store("pstance", name, value)
        if args.small:
            contest = Contest(runs / "small", "pstance", LABELS, 1, "test", None)
            for name, value in with_small_student(contest, Path(folder)):
                store("pstance, small", name, value)
    draw(figures["pstance"], "runs/score_and_speed.png")


if __name__ == "__main__":
    main()
