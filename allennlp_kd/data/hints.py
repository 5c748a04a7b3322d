"""What to tell a user whose table lacks a column. The cells often show which one was meant."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Optional

from allennlp_kd.data.cells import label_key
from allennlp_kd.tables.headers import is_blank

MOST_LABELS = 12
_LONGEST_LABEL = 40
_FEWEST_WORDS_OF_PROSE = 3
_FEWEST_WORDS_OF_A_TEXT = 5
_CODERS_MARK = re.compile(r"(\d+|(?<=[ _-])\w)$")


def missing_column(role: str, named: Sequence[str], headers: Iterable[str]) -> str:
    """Says that none of `headers` fills a role, for which the settings may have `named` some."""
    present = ", ".join(f"{header!r:.40}" for header in list(headers)[:30] if not is_blank(header))
    wanted = " or ".join(map(repr, named or [role]))
    return f"the {role} is missing: there is no column {wanted}. The columns found are: {present or 'none'}."


def _columns_flag(role: str, header: Any) -> str:
    return f"--set columns={shlex.quote(json.dumps({role: header}, ensure_ascii=False))}"


def for_training(role: str) -> str:
    """Says how to name the column of a role."""
    return f"If one of them holds the {role}, rename it {role!r}, or train with {_columns_flag(role, 'ITS HEADER')}."


def _prose_header(record: Mapping[str, Any]) -> Optional[str]:
    words = {str(header): len(cell.split()) for header, cell in record.items() if isinstance(cell, str)}
    prose = [header for header, count in words.items() if count >= _FEWEST_WORDS_OF_PROSE]
    return max(prose, key=words.__getitem__, default=None)


def blank_column(role: str, header: str, record: Mapping[str, Any]) -> str:
    """Says that no row has its text or claim, and which other column of the first `record` looks like it."""
    other = _prose_header({name: cell for name, cell in record.items() if name != header})
    way_out = f"If {other!r} holds them, train with {_columns_flag(role, other)}" if other else "Fill them in."
    return f"the {role} is missing from every row: the column {header!r} has only blank or deleted {role}s. {way_out}"


def for_text(role: str, record: Mapping[str, Any], has_id: bool, is_training: bool) -> str:
    """Says how to name the column of the text or the claim, and which of the record's columns looks like it."""
    prose = _prose_header(record)
    header = prose or "ITS HEADER"
    if _lacks_header(record, header):
        return (
            f"The file seems to have no header row. Add a first line that names the columns, such as {role} and "
            f"label. If it has one, rename the column that holds the {role} {role!r}."
        )
    flag = _columns_flag(role, header)
    way_out = f"train with {flag}"
    if not is_training:
        way_out = f"name it: with --text-column {shlex.quote(header)} to predict, and with {flag} to train"
    advice = f"If {repr(header) if prose else 'one of them'} holds the {role}, rename it {role!r}, or {way_out}"
    if has_id and not prose:
        return f"An id is not text: fetch each id's text into a column first. {advice}"
    return advice


def _lacks_header(record: Mapping[str, Any], prose_header: str) -> bool:
    """Says whether the first line looks like a record. A form's header may be a sentence too, but asks something."""
    if any(header == cell and not is_blank(cell) for header, cell in record.items()):
        return True
    return len(prose_header.split()) >= _FEWEST_WORDS_OF_A_TEXT and not prose_header.rstrip().endswith(("?", ":"))


def for_corpus(file: str) -> str:
    """Says what to do with rows that nobody has labelled yet, which is what most tables without labels are."""
    return (
        "If these rows are not labelled yet, give a random sample of them a column named 'label', or start without "
        f"labels: kd-fit --unlabelled {shlex.quote(file)} --set labels=favor,against,none (or your own)."
    )


def for_label(records: Sequence[Mapping[str, Any]], taken: Collection[str], others: bool) -> str:
    """Gives the flag that would find the labels of a table in which no header does.

    # Parameters

    records : `Sequence[Mapping[str, Any]]`
        The table's records.
    taken : `Collection[str]`
        The headers that have another role.
    others : `bool`
        Whether further files are read with the flag, and must keep their `label` column.
    """
    by_stem: dict[str, list[str]] = defaultdict(list)
    for header in dict.fromkeys(header for record in records for header in record):
        values = {label_key(record.get(header)) for record in records} - {""}
        if 2 <= len(values) <= min(MOST_LABELS, len(records) / 2) and max(map(len, values)) <= _LONGEST_LABEL:
            by_stem[_CODERS_MARK.sub("", str(header))].append(str(header))
    coders = max(by_stem.values(), key=len, default=[])
    likely = [header for headers in by_stem.values() for header in headers if header not in taken]
    if len(coders) < 2 and _hold_the_same_labels(records, likely):
        coders = likely
    if len(coders) > 1:
        flag = json.dumps(coders) if "," in "".join(coders) else ",".join(coders)
        return f"If those are several people's labels, train with --set {shlex.quote(f'coders={flag}')}"
    if len(likely) != 1:
        return for_training("label")
    flag = _columns_flag("label", ["label", likely[0]] if others else likely[0])
    return f"If {likely[0]!r} holds the labels, train with {flag}"


def _hold_the_same_labels(records: Sequence[Mapping[str, Any]], headers: Sequence[str]) -> bool:
    values = [{label_key(record.get(header)) for record in records} - {""} for header in headers]
    return len(values) > 1 and len(set.intersection(*values)) > 1
