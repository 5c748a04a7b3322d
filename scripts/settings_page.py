"""Writes the manual's page of settings from their declarations. `make lint` runs it when they have changed."""

import sys
from collections import Counter
from pathlib import Path

from allennlp_kd import settings

HEAD = """# Settings

Change a setting with `--set KEY=VALUE`, or in a [config](papers.md#configs).
A config starts from these defaults, and `kd-fit` and the shipped configs change some.
`make lint` writes this page from `allennlp_kd/settings.py`.
"""
FEWEST_FOR_A_SECTION = 4
"""Settings whose scope has fewer than this many share the last section."""


def section(title: str, headers: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headers, *rows)]
    lines.insert(1, "|---" * len(headers) + "|")
    return "\n".join([f"\n## {title}\n", *lines, ""])


def page() -> str:
    headers = ["Setting", "Default", "Meaning"]
    rows = [[f"`{name}`", f"`{default}`", meaning, where] for name, default, meaning, where in settings.reference()]
    scopes = [where for where, count in Counter(row[-1] for row in rows).items() if count >= FEWEST_FOR_A_SECTION]
    sections = [section(f"For {where}", headers, [row[:-1] for row in rows if row[-1] == where]) for where in scopes]
    others = section("For particular runs", [*headers, "Applies to"], [row for row in rows if row[-1] not in scopes])
    return "".join([HEAD, *sections, others])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), encoding="utf-8")
