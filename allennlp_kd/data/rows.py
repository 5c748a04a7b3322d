"""A text pair: all that the rest of the package knows about either task."""

from dataclasses import dataclass
from typing import Optional


@dataclass(frozen=True, slots=True)
class Row:
    first: str
    """The text, or the claim."""
    second: str = ""
    """The target, or the evidence with its sentences joined by spaces."""
    label: Optional[str] = None
    """Lower case and trimmed, but not yet mapped to a label set. None where the file gives none."""
    id: Optional[str | int] = None
    group: Optional[str] = None
    """What scores are broken down by: the target in stance detection."""
    sentences: Optional[tuple[str, ...]] = None
    """The evidence's sentences, where the input gave them apart."""
    entities: Optional[tuple[tuple[str, str], ...]] = None
    """(name, type) of each mention, where the input brought its own tags."""
    evidence_source: Optional[str] = None
    """`retrieved` or `random`, for evidence that was made for a claim which had none."""
    where: str = ""
    """The file and line, for messages."""
    uncleaned: Optional[str] = None
    """Where `first` has been cleaned, the text as it was before."""
