"""The report's figures, as SVG. Each panel is a file of its own, so that the page can lay them out at any width."""

import colorsys
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Optional

import numpy as np

from allennlp_kd.report.predictions import HeldOutPredictions
from allennlp_kd.report.stored_runs import DataSet, FinishedRun, Replicate
from allennlp_kd.statistics.abstention import accuracy_by_coverage
from allennlp_kd.statistics.calibration import reliability

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
"""Okabe and Ito's, which colour-blind readers can tell apart."""
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.hashsalt": "allennlp_kd",
    # A user's name with dollar signs in it is not mathematics.
    "text.parse_math": False,
}


def distinct_colours(count: int) -> list[str]:
    """Returns that many different colours. Beyond `COLOURS`, they go round the hues, dark and light in turn."""
    if count <= len(COLOURS):
        return COLOURS[:count]
    rgb = (colorsys.hls_to_rgb(position / count, (0.33, 0.58)[position % 2], 0.75) for position in range(count))
    return ["#" + "".join(f"{round(255 * part):02x}" for part in colour) for colour in rgb]


@dataclass
class Figure:
    name: str
    description: str
    svg: str = ""


@contextmanager
def canvas_of(size: tuple[float, float]) -> Iterator[Any]:
    import matplotlib
    import matplotlib.figure

    with matplotlib.rc_context(STYLE | {"axes.prop_cycle": f"cycler(color={COLOURS})"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield matplotlib.figure.Figure(figsize=size, layout="constrained")


@contextmanager
def _drawing(figure: Figure, size: tuple[float, float]) -> Iterator[Any]:
    with canvas_of(size) as canvas:
        yield canvas
        svg = io.StringIO()
        canvas.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        figure.svg = svg.getvalue()


@contextmanager
def _lines(figure: Figure, x: str, y: str, **legend: Any) -> Iterator[Any]:
    with _drawing(figure, (4.6, 3.2)) as canvas:
        axes = canvas.subplots()
        axes.set(title=figure.description, xlabel=x, ylabel=y)
        axes.grid(axis="y", color="#e8e8e8")
        yield axes
        if axes.get_legend_handles_labels()[0]:
            axes.legend(**legend)


def reliability_diagram(name: str, title: str, probabilities: np.ndarray, gold: np.ndarray, bins: int = 10) -> Figure:
    binned = reliability(probabilities, gold, bins)
    figure = Figure(name, f"{title}: ECE {100 * binned.ece:.1f}%")
    centres = 100 * (np.arange(bins) + 0.5) / bins
    used = binned.share > 0
    width = 94 / bins
    with _drawing(figure, (2.9, 3.3)) as canvas:
        top, bottom = canvas.subplots(2, sharex=True, gridspec_kw={"height_ratios": [3, 1]})
        top.bar(centres[used], 100 * binned.score[used], width, color=COLOURS[5], label="accuracy")
        ends = centres[used] - width / 2, centres[used] + width / 2
        top.hlines(100 * binned.confidence[used], *ends, color=COLOURS[1], linewidth=2, label="confidence", zorder=3)
        top.plot([0, 100], [0, 100], "--", color="#555555", linewidth=0.8)
        top.set(title=f"{title}\nECE {100 * binned.ece:.1f}%", ylabel="accuracy (%)", xlim=(0, 100), ylim=(0, 100))
        top.legend(loc="upper left", handlelength=1, borderaxespad=0.1)
        bottom.bar(centres, 100 * binned.share, width, color="#888888")
        bottom.set(xlabel="confidence (%)", ylabel="% of rows")
    return figure


def ece_against_temperature(replicate: Replicate) -> Optional[Figure]:
    teachers = {n: run.teacher for n, run in replicate.generations.items() if run.teacher}
    if not teachers:
        return None
    figure = Figure("ece_against_temperature", "Teachers' ECE against τ; a dot marks the τ used")
    with _lines(figure, "τ", "validation ECE (%)") as axes:
        for n, teacher in teachers.items():
            errors = 100 * np.array(teacher["ece_by_temperature"])
            chosen = teacher["temperature"]
            (line,) = axes.plot(teacher["grid"], errors, label=f"teacher of generation {n}")
            axes.plot(chosen, np.interp(chosen, teacher["grid"], errors), "o", color=line.get_color())
        axes.set_ylim(bottom=0)
    return figure


def over_generations(data: DataSet, part: str) -> Optional[Figure]:
    chains = [method for method in data.methods if len(method.first.generations) > 1]
    if not chains:
        return None
    metric = data.task.headline
    figure = Figure(f"generations_{part}", f"Generations on {part.replace('_', ' ')} rows")
    with _lines(figure, "generation", f"{metric} (%)") as axes:
        for position, method in enumerate(chains):
            numbers = list(method.first.generations)
            scores = 100 * np.array([method.scores(part, metric, n) for n in numbers])
            deviation = scores.std(axis=1, ddof=1) if scores.shape[1] > 1 else None
            beside = np.array(numbers) + 0.04 * (position - (len(chains) - 1) / 2)
            axes.errorbar(beside, scores.mean(axis=1), deviation, marker="o", capsize=2, label=method.name[:50])
        if data.linear:
            axes.axhline(100 * data.linear[part][metric], linestyle=":", color="#555555", label="n-gram baseline")
        axes.set_xticks(sorted({n for method in chains for n in method.first.generations}))
    return figure


def student_curves(name: str, title: str, run: FinishedRun) -> Figure:
    metric = run.result.task.headline
    validations = run.validations()
    figure = Figure(name, title[:60])
    numbers = range(1, len(validations) + 1)
    with _lines(figure, "validation", f"validation {metric} (%)") as axes:
        for student in run.result.students or ():
            scores = [100 * metrics[f"validation_student_{student}_{metric}"] for metrics in validations]
            axes.plot(
                numbers, scores, marker="o", label=student + (" (kept)" if student == run.result.kept_student else "")
            )
        axes.set_xticks(numbers[:: len(numbers) // 12 + 1])
    return figure


def coverage(rows: HeldOutPredictions) -> Figure:
    figure = Figure("coverage", "Accuracy without the least confident rows")
    kept, accuracy = accuracy_by_coverage(rows.confidence, rows.gold == rows.predicted)
    # The first few rows alone say nothing, and would set the scale.
    shown = slice(len(kept) // 20, None)
    with _lines(figure, "coverage (% of rows)", "accuracy (%)") as axes:
        axes.plot(100 * kept[shown], 100 * accuracy[shown])
        axes.set_xlim(0, 100)
    return figure


def score_against_speed(models: Sequence[tuple[str, float, float]]) -> Optional[Figure]:
    """Draws each of `models`, which are a name, rows a second and a score."""
    if len(models) < 2:
        return None
    figure = Figure("score_against_speed", "Score against speed")
    # Inside the axes, the legend's dots would pass for models.
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.22), "ncol": 2}
    with _lines(figure, "rows per second, as an archive", "expected score (%)", **below) as axes:
        for name, speed, score in models:
            axes.plot(speed, 100 * score, "o", markersize=8, label=name, clip_on=False)
        scores = [100 * score for _, _, score in models]
        speeds = [speed for _, speed, _ in models]
        axes.set(xlim=(0, 1.1 * max(speeds)), ylim=(min(scores) - 5, min(max(scores) + 5, 100)))
    return figure


def cascade(points: Sequence[tuple[float, float, float]], measure: str) -> Optional[Figure]:
    """Draws `points`, which are a share of rows, rows a second and a score."""
    if not points:
        return None
    figure = Figure("cascade", "A cascade, by the share that goes to the committee")
    with _lines(figure, "rows per second, as an archive", f"{measure} (%)") as axes:
        axes.plot([speed for _, speed, _ in points], [100 * score for _, _, score in points], marker="o")
        for share, speed, score in points:
            axes.annotate(f"{share:.0%}", (speed, 100 * score), (4, 4), textcoords="offset points")
        axes.margins(0.1)
    return figure
