"""The figure of `kd-shares`, made to go into a paper."""

import logging
import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Optional

from allennlp_kd import storage
from allennlp_kd.analysis.shares import POOLED
from allennlp_kd.errors import InputError
from allennlp_kd.report.figures import COLOURS, canvas_of

logger = logging.getLogger(__name__)

Record = Mapping[str, Any]
FORMATS = (".png", ".svg", ".pdf")
MOST_PANELS, MOST_GROUPS = 24, 30


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise InputError(f"{path} is no name for a plot. End it with one of {', '.join(FORMATS)}.")


def _split(records: Sequence[Record], headers: Sequence[str], most: int) -> dict[str, list[Record]]:
    """By their values of `headers`. Of too many, the largest."""
    found = defaultdict(list)
    for record in records:
        found[", ".join("(blank)" if record[own] is None else str(record[own]) for own in headers)].append(record)
    if len(found) > most:
        logger.warning("The plot shows the %d largest of %d by %s.", most, len(found), " and ".join(headers))
    largest = sorted(found, key=lambda name: -sum(record["rows"] for record in found[name]))[:most]
    return {name: own for name, own in found.items() if name in largest}


def _percent(records: Sequence[Record]) -> list[list[float]]:
    return [[100 * record[key] for record in records] for key in ("share", "low", "high")]


def _fills(records: Sequence[Record], colour: str) -> list[str]:
    return ["white" if record["method"] == POOLED else colour for record in records]


def _over_time(axes: Any, records: Sequence[Record], dated: str, colour: str) -> None:
    days, (share, low, high) = [date.fromisoformat(f"{own[dated]}-01-01"[:10]) for own in records], _percent(records)
    axes.fill_between(days, low, high, color=colour, alpha=0.16, linewidth=0)
    axes.plot(days, share, color=colour, linewidth=1.3)
    axes.scatter(days, share, 16 if len(days) < 40 else 4, _fills(records, colour), edgecolors=colour, zorder=3)


def _side_by_side(axes: Any, records: Sequence[Record], places: Sequence[float], colour: str) -> None:
    share, low, high = _percent(records)
    axes.hlines(places, low, high, color=colour, linewidth=1.3)
    axes.scatter(share, places, 20, _fills(records, colour), edgecolors=colour, zorder=3)


def plot_shares(path: Path, records: Sequence[Record], headers: Sequence[str], dated: Optional[str]) -> None:
    """`headers` name a group. With `dated`, one of them, the shares are lines over time."""
    from matplotlib import dates, lines

    others = [header for header in headers if header not in (dated, "target")]
    of_target = ["target"] * bool("target" in headers and (dated or others))
    if dated:
        records = sorted((record for record in records if record[dated]), key=lambda record: record[dated])
    in_colour = others if dated and others else ["label"]
    series = _split(records, in_colour, MOST_GROUPS if in_colour == ["label"] else len(COLOURS))
    groups = {} if dated else _split(records, others or headers, MOST_GROUPS)
    places = {id(record): place for place, own in enumerate(groups.values()) for record in own}
    panels = _split(records, of_target + ["label"] * bool(dated), MOST_PANELS)
    wide = min(len(panels), len({own["label"] for own in records}) if dated else 2 + (len(panels) != 4), 4)
    high = math.ceil(len(panels) / max(wide, 1))
    height = 2.2 if dated else 0.9 + len(groups) * max(0.11 * len(series), 0.25)
    with canvas_of((max(3.1 * wide, 5.5), 0.7 + high * height)) as canvas, storage.atomic(path) as partial:
        first = None
        for number, (title, own) in enumerate(panels.items(), 1):
            axes = canvas.add_subplot(high, wide, number, sharex=first)
            first, here = first or axes, set(map(id, own))
            for position, line in enumerate(series.values()):
                colour, line = COLOURS[position % len(COLOURS)], [record for record in line if id(record) in here]
                if dated:
                    _over_time(axes, line, dated, colour)
                else:
                    line, shift = [own for own in line if id(own) in places], (position + 0.5) / len(series) - 0.5
                    _side_by_side(axes, line, [places[id(record)] + 0.7 * shift for record in line], colour)
            axes.set_title(textwrap.fill(textwrap.shorten(title, 80), 40))
            axes.grid(axis="y" if dated else "x", color="#e8e8e8")
            axes.set_axisbelow(True)
            if dated:
                axes.set(ylim=(0, 100), ylabel="share (%)" * ((number - 1) % wide == 0))
                axes.xaxis.set_major_locator(ticks := dates.AutoDateLocator(minticks=3, maxticks=6))
                axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))
            else:
                names = [textwrap.shorten(name, 40) * ((number - 1) % wide == 0) for name in groups]
                axes.set(xlim=(0, 100), ylim=(len(groups) - 0.5, -0.5), xlabel="share (%)")
                axes.set_yticks(range(len(groups)), names)
        keys = [lines.Line2D([], [], color=COLOURS[i % len(COLOURS)], marker="o") for i in range(len(series))]
        hollow = " A hollow point borrows from other groups." * any(own["method"] == POOLED for own in records)
        note = f"{'Bands' if dated else 'Bars'} are 95% intervals.{hollow}"
        names = [textwrap.shorten(name, 40) for name in series]
        canvas.legend(keys, names, loc="outside lower center", ncols=4, title=note, title_fontsize=8)
        canvas.savefig(partial, format=path.suffix.lower()[1:], dpi=200)
