"""From a cell to its text."""

import re
import unicodedata
from typing import Any

from allennlp_kd.tables.headers import header_key, is_blank

# Half of a surrogate pair is what remains of an emoji cut in two. Tokenizers refuse it.
_BROKEN = re.compile(r"[\ud800-\udfff\ufeff\u200b]")

_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0+)?")


def tidy(cell: Any) -> str:
    """A cell as text on one line. A spreadsheet's 3.0 is the 3 that was typed."""
    if is_blank(cell):
        return ""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _BROKEN.sub("", text))
    return " ".join(text.split())


def label_key(label: Any) -> str:
    """Equal for two spellings of one label, such as `Not related` and `not_related`, or `1` and `1.0`."""
    text = tidy(label)
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else header_key(text) or text
