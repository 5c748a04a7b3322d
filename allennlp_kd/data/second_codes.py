"""Refuses a second column of codes, such as `tag 2`, where a row has room for only one label."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Optional

from allennlp_kd.data.cells import label_key, tidy
from allennlp_kd.data.codebook import Question
from allennlp_kd.data.missing import is_missing
from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import header_key


def refuse_second_codes(
    records: Sequence[tuple[Mapping[str, Any], str]], header: str, question: Question, read: Collection[str]
) -> None:
    """Raises at the first row to which such a column gives a label that the column `header` does not give it.

    The labels are those that the `question` lists, or else those under `header`. `read` holds the `header_key` of each
    column that has a use of its own.
    """
    # pandas names a repeat of the header `tag` as `tag.1`.
    keys = {f"{header_key(header)}{ending}" for ending in ("2", ".1", ".2")}.difference(read)
    headers = set().union(*(cells for cells, _ in records))
    for second in sorted(other for other in headers if header_key(other) in keys):
        labels = {label_key(label) for label in question.labels or [_code(cells, header) for cells, _ in records]}
        for cells, where in records:
            code = _code(cells, second)
            if code and code in labels and code != _code(cells, header):
                raise InputError(
                    f"{where}: the column {second!r} gives this row a second label, {tidy(cells[second])!r}, but "
                    f"{header!r} takes one for each row. If several can apply, give a codebook in which the question "
                    f"has `several: true`. If the columns are two people's answers, use "
                    f"--set {shlex.quote(f'coders={header},{second}')}. To learn {header!r} alone, rename {second!r}."
                )


def _code(cells: Mapping[str, Any], header: str) -> Optional[str]:
    cell = cells.get(header)
    return None if is_missing(cell) else label_key(tidy(cell).lower())
