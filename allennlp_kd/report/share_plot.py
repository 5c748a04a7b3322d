"""The figure of `kd-shares`, made to go into a paper."""

import logging
import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import cycle
from pathlib import Path
from typing import Any, Optional

from allennlp_kd.errors import InputError
from allennlp_kd.report.figures import COLOURS, canvas_of, distinct_colours
from allennlp_kd.store import storage

logger = logging.getLogger(__name__)

Record = Mapping[str, Any]
Split = dict[str, list[Record]]

FORMATS = (".png", ".svg", ".pdf")
MOST_PANELS = 24
MOST_GROUPS = 30
MOST_COLUMNS = 4
MOST_PIXELS = 30_000
MARKERS = "osD^v"
LINE_CHARACTERS = 36
NAME_CHARACTERS = 140
_INCHES_PER_LINE = 0.15
_INCHES_PER_CHARACTER = 0.07


def check_plot(path: Path) -> None:
    """Raises an `InputError` unless `path` names a file in one of the `FORMATS`."""
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise InputError(f"{path} is no name for a plot. End it with one of {', '.join(FORMATS)}.")


def wrapped(name: str) -> str:
    """Returns a name on as many lines as it needs. A very long one loses its middle, as names differ at their ends."""
    if len(name) > NAME_CHARACTERS:
        half = NAME_CHARACTERS // 2
        name = f"{name[:half]}…{name[-half:]}"
    return textwrap.fill(name, LINE_CHARACTERS)


def _most_lines(names: Split) -> int:
    return max((wrapped(name).count("\n") + 1 for name in names), default=1)


def _longest_line(names: Split) -> int:
    return min(max(map(len, names), default=1), LINE_CHARACTERS)


def _texts(record: Record) -> float:
    return record["rows"]


def _texts_with_label(record: Record) -> float:
    return record["rows"] * record["share"]


def _split(records: Sequence[Record], headers: Sequence[str], most: int) -> Split:
    """Splits the records by their values of `headers`. Of more than `most` parts, the largest are kept."""
    parts = defaultdict(list)
    for record in records:
        name = ", ".join("(blank)" if record[header] is None else str(record[header]) for header in headers)
        parts[name].append(record)
    if len(parts) > most:
        logger.warning("The plot shows the %d largest of %d by %s.", most, len(parts), " and ".join(headers))
    size = _texts_with_label if "label" in headers else _texts
    largest = sorted(parts, key=lambda name: -sum(map(size, parts[name])))[:most]
    return {name: part for name, part in parts.items() if name in largest}


def _among(records: Sequence[Record], others: Sequence[Record]) -> list[Record]:
    identities = set(map(id, others))
    return [record for record in records if id(record) in identities]


def _percent(records: Sequence[Record]) -> list[list[float]]:
    return [[100 * record[key] for record in records] for key in ("share", "low", "high")]


def _styles(series: Split) -> list[tuple[str, str]]:
    """Returns each series' colour and marker. Markers differ too where the colours are too many to tell apart."""
    markers = MARKERS if len(series) > len(COLOURS) else MARKERS[0]
    return list(zip(distinct_colours(len(series)), cycle(markers)))


def _has_few_labels(record: Record) -> bool:
    return record["method"] not in ("ppi", "labels")


def _fills(records: Sequence[Record], colour: str) -> list[str]:
    return ["white" if _has_few_labels(record) else colour for record in records]


@dataclass
class _Plot:
    """One question's part of the figure: a grid of panels, and a legend."""

    title: str
    records: Sequence[Record]
    dated: Optional[str]
    panels: Split
    series: Split
    """What has a colour of its own."""
    groups: Split
    """What stands along the vertical axis, where there are no dates."""
    columns: int

    @property
    def rows(self) -> int:
        return math.ceil(len(self.panels) / self.columns)

    @property
    def highest(self) -> float:
        """The end of the axis of shares, in percent."""
        return 25 * min(4, 1 + math.floor(4 * max(record["high"] for record in self.records)))

    @property
    def keys(self) -> Split:
        """The series that the legend names. It need not where each has a panel under its name, or no name."""
        return {} if self.series.keys() in (self.panels.keys(), {""}) else self.series

    def legend_columns(self, width: float) -> int:
        key_width = 0.6 + _INCHES_PER_CHARACTER * _longest_line(self.keys)
        return max(1, min(int(width / key_width), MOST_COLUMNS))

    def height(self, width: float) -> float:
        """Returns the height in inches."""
        of_group = max(0.11 * len(self.series), 0.1 + _INCHES_PER_LINE * _most_lines(self.groups))
        of_panel = 2.2 if self.dated else 0.9 + len(self.groups) * of_group
        of_keys = _INCHES_PER_LINE * _most_lines(self.keys) * math.ceil(len(self.keys) / self.legend_columns(width))
        return 0.55 + 0.3 * bool(self.title) + of_keys + self.rows * of_panel


def _arranged(title: str, records: Sequence[Record], headers: Sequence[str], dated: Optional[str]) -> _Plot:
    others = [header for header in headers if header not in (dated, "target")]
    panel_headers = ["target"] if "target" in headers and (dated or others) else []
    if dated:
        series = _split(records, others, len(COLOURS)) if others else _split(records, ["label"], MOST_PANELS)
        panels = _split(records, [*panel_headers, "label"], MOST_PANELS)
        columns = min(len(panels), len({record["label"] for record in records}), MOST_COLUMNS)
        return _Plot(title, records, dated, panels, series, {}, columns)
    series = _split(records, ["label"], MOST_GROUPS)
    groups = _split(records, others or headers, MOST_GROUPS)
    # Names on an axis are easier to read than many colours.
    if len(series) > max(len(groups), len(COLOURS)) or list(groups) == [""]:
        series, groups = groups, series
    panels = _split(records, panel_headers, MOST_PANELS)
    return _Plot(title, records, None, panels, series, groups, 2 if len(panels) == 4 else min(len(panels), 3))


def _over_time(axes: Any, panel: Sequence[Record], plot: _Plot, dated: str, is_leftmost: bool) -> None:
    from matplotlib import dates

    for line, (colour, marker) in zip(plot.series.values(), _styles(plot.series), strict=True):
        records = _among(line, panel)
        days = [date.fromisoformat(f"{record[dated]}-01-01"[:10]) for record in records]
        share, low, high = _percent(records)
        axes.fill_between(days, low, high, color=colour, alpha=0.16, linewidth=0)
        axes.plot(days, share, color=colour, linewidth=1.3)
        size = 16 if len(days) < 40 else 4
        axes.scatter(days, share, size, _fills(records, colour), marker=marker, edgecolors=colour, zorder=3)
    axes.grid(axis="y", color="#e8e8e8")
    axes.set(ylim=(0, plot.highest), ylabel="share (%)" if is_leftmost else "")
    ticks = dates.AutoDateLocator(minticks=3, maxticks=6)
    axes.xaxis.set_major_locator(ticks)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))


def _side_by_side(axes: Any, panel: Sequence[Record], plot: _Plot, is_leftmost: bool) -> None:
    places = {id(record): place for place, group in enumerate(plot.groups.values()) for record in group}
    for position, (line, (colour, marker)) in enumerate(zip(plot.series.values(), _styles(plot.series), strict=True)):
        records = [record for record in _among(line, panel) if id(record) in places]
        shift = 0.7 * ((position + 0.5) / len(plot.series) - 0.5)
        heights = [places[id(record)] + shift for record in records]
        share, low, high = _percent(records)
        axes.hlines(heights, low, high, color=colour, linewidth=1.3)
        axes.scatter(share, heights, 20, _fills(records, colour), marker=marker, edgecolors=colour, zorder=3)
    axes.grid(axis="x", color="#e8e8e8")
    axes.set(xlim=(0, plot.highest), ylim=(len(plot.groups) - 0.5, -0.5), xlabel="share (%)")
    axes.set_yticks(range(len(plot.groups)), [wrapped(name) if is_leftmost else "" for name in plot.groups])


def _add_legend(canvas: Any, plot: _Plot, width: float) -> None:
    from matplotlib.lines import Line2D

    keys = [Line2D([], [], color=colour, marker=marker) for colour, marker in _styles(plot.keys)]
    note = f"{'Bands' if plot.dated else 'Bars'} are 95% intervals."
    if any(_has_few_labels(record) for record in plot.records):
        note += " A hollow point has too few sampled labels of its own."
    names = [wrapped(name) for name in plot.keys]
    canvas.legend(
        keys, names, loc="outside lower center", ncols=plot.legend_columns(width), title=note, title_fontsize=8
    )


def _draw(canvas: Any, plot: _Plot, width: float) -> None:
    first = None
    for position, (title, panel) in enumerate(plot.panels.items()):
        axes = canvas.add_subplot(plot.rows, plot.columns, position + 1, sharex=first)
        first = first or axes
        is_leftmost = position % plot.columns == 0
        if plot.dated:
            _over_time(axes, panel, plot, plot.dated, is_leftmost)
        else:
            _side_by_side(axes, panel, plot, is_leftmost)
        axes.set_title(wrapped(title))
        axes.set_axisbelow(True)
    if plot.title:
        canvas.suptitle(wrapped(plot.title), fontweight="bold")
    _add_legend(canvas, plot, width)


def plot_shares(path: Path, records: Sequence[Record], headers: Sequence[str], dated: Optional[str]) -> None:
    """Draws each group's shares with their intervals. Each question has its own axes and legend.

    # Parameters

    path : `Path`
        The file to write, in one of the `FORMATS`.
    records : `Sequence[Record]`
        The rows of the table of shares.
    headers : `Sequence[str]`
        The columns that together name a group.
    dated : `Optional[str]`
        The one of them that holds dates, if any does. The shares are then lines over time.
    """
    if dated:
        records = sorted((record for record in records if record[dated]), key=lambda record: record[dated])
    if not records:
        raise InputError(f"No group has a share, so there is nothing to draw in {path}. Leave out --plot.")
    question = ["question"] if "question" in records[0] and "question" not in headers else []
    plots = [_arranged(name, own, headers, dated) for name, own in _split(records, question, MOST_PANELS).items()]
    width = max(3.1 * max(plot.columns for plot in plots), 5.5)
    heights = [plot.height(width) for plot in plots]

    with canvas_of((width, sum(heights))) as canvas, storage.atomic(path) as partial:
        parts = canvas.subfigures(len(plots), squeeze=False, height_ratios=heights)[:, 0]
        for part, plot in zip(parts, plots, strict=True):
            _draw(part, plot, width)
        canvas.savefig(partial, format=path.suffix.lower()[1:], dpi=min(200, MOST_PIXELS // sum(heights)))
