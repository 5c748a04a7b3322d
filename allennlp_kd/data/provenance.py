"""Says what was read of a table, in lines for the user. One that starts with `WARNING` deserves a second look."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from allennlp_kd.data.cells import tidy
from allennlp_kd.data.columns import holds_tokens
from allennlp_kd.data.layouts import Layout
from allennlp_kd.tables.headers import Origin, header_key

logger = logging.getLogger(__name__)

WARNING = "Warning: "
MOST_FILES = 6


def say(lines: Iterable[str]) -> None:
    """Logs each line, as a warning if it starts like one."""
    for line in lines:
        logger.log(logging.WARNING if line.startswith(WARNING) else logging.INFO, line.removeprefix(WARNING))


def _of_table(origin: Origin, layout: Layout) -> Iterator[str]:
    first = replace(layout, labelled=False).plain(origin.first)
    roles = layout.roles_in(first)
    by_role = {role: [header] for role, header in roles.items()}
    by_role["label"] = [header for columns in layout.answer_columns(first).values() for header in columns.lists]
    columns = [
        f"{role.replace('_', ' ')} from {' and '.join(map(repr, by_role[role]))}"
        for role in layout.usual_headers
        if by_role.get(role)
    ]
    if set(map(header_key, layout.coders)) & set(map(header_key, first)):
        columns.append(f"labels from {len(layout.coders)} coders")
    detail = f"sheet {origin.sheet!r}" if origin.sheet else origin.encoding
    form = f" ({detail})" if detail else ""
    skipped = "".join(f"; {count:,} line(s) {what} skipped" for what, count in origin.skipped.items())
    yield f"Read {origin.file}{form}: {', '.join(columns)}{skipped}"
    yield from origin.notes
    if origin.other_sheets and not layout.sheet:
        others = ", ".join(map(repr, origin.other_sheets))
        yield (
            f"{WARNING}Of {origin.file}, the sheets {others} were not read. "
            "To choose one, use --set sheet=NAME, or --sheet."
        )
    for role in (role for role in (*layout.names, "label") if by_role.get(role)):
        header = by_role[role][0]
        rivals = [
            rival
            for rival in layout.candidates(role, first)
            if rival not in (*roles.values(), *layout.coders)
            and tidy(first[rival]) != tidy(first[header])
            and not holds_tokens([first], rival)
        ]
        # A column that the codebook names leaves no doubt.
        if rivals and header_key(header) not in layout.answer_keys:
            yield (
                f"{WARNING}The {role} is read from the column {header!r}, not {rivals[0]!r}. "
                "The columns setting can choose the other."
            )
        if role in ("text", "target", "claim") and holds_tokens([first], header):
            yield f"{WARNING}The column {header!r} holds lists of words. Name one of prose with the columns setting."


def of_tables(origins: Iterable[Origin], layout: Layout) -> Iterator[str]:
    """Yields the lines that say how `layout` read each of the tables."""
    distinct = list({(origin.file, origin.sheet): origin for origin in origins}.values())
    for origin in distinct[:MOST_FILES]:
        yield from _of_table(origin, layout)
    if len(distinct) > MOST_FILES:
        yield f"Read {len(distinct) - MOST_FILES:,} more files."
