"""What a tool's module provides: it says which item a record is about, and what people answered."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Optional

from allennlp_kd.data.cells import tidy
from allennlp_kd.tables.headers import header_key

REJECTED = "were rejected"
SKIPPED = "were skipped"


@dataclass(frozen=True)
class Annotation:
    """One person's work on one item.

    # Parameters

    choices : `Mapping[str, Any]`
        What was chosen, for each question by its name in the file. It stays empty where the export does not tell
        answers from other columns. The label is then looked for among the item's cells.
    coder : `Any`
        Who answered, if the export says so.
    time : `Any`
        When the answer was last changed, in ISO 8601 or as a number.
    left_out : `Optional[str]`
        Why the answer does not count, in words that follow "rows that".
    is_truth : `bool`
        Whether the answer was marked as the one that settles the item.
    is_additive : `bool`
        Whether it says only that its label applies, so that another by the same person adds one and corrects nothing.
    """

    choices: Mapping[str, Any] = field(default_factory=dict)
    coder: Any = None
    time: Any = None
    left_out: Optional[str] = None
    is_truth: bool = False
    is_additive: bool = False


@dataclass(frozen=True)
class Item:
    """What one record of an export holds.

    # Parameters

    cells : `Mapping[str, Any]`
        The user's own columns. They must lack what the tool is recognised by, since a review writes them into a
        workbook that is read back as an ordinary table.
    answers : `Sequence[Annotation]`
        Earlier ones come first.
    id : `Any`
        The tool's name for the item, which serves where the cells have no id.
    """

    cells: Mapping[str, Any]
    answers: Sequence[Annotation] = ()
    id: Any = None


class Tool(ABC):
    """Reads the records that one tool exports."""

    description: str
    """Tells the user how the file was read. It follows the words "Read FILE as"."""
    fixed_headers: Collection[str] = ()
    """Headers that the tool writes into a table. They are found in any case and spacing, and respelt for `read`."""
    prefixes: Collection[str] = ()
    """What the tool puts before the user's own headers. These are found in any case too."""
    decision: Optional[str] = None
    """The header under which an answer is rejected, if a user may name it as the label of a yes-or-no question."""

    @abstractmethod
    def writes(self, headers: Set[str]) -> bool:
        """Says whether a record with these headers is one of this tool's."""

    @abstractmethod
    def read(self, record: Mapping[str, Any]) -> Optional[Item]:
        """Returns what the record holds, or None if its cells show that it is not this tool's after all."""

    def respelt(self, header: str) -> str:
        """Returns a header as the tool wrote it, before a spreadsheet or a script tidied it."""
        for fixed in self.fixed_headers:
            if header_key(header) == header_key(fixed) and header.strip().startswith("_") == fixed.startswith("_"):
                return fixed
        for prefix in self.prefixes:
            if header.strip().lower().startswith(prefix.lower()):
                return prefix + header.strip()[len(prefix) :]
        return header

    def short_name(self, header: str) -> str:
        """Returns the name that the user gave a column or a question, without what the tool added to it."""
        return header

    def labels(self, cell: Any) -> Any:
        """Returns a label's cell, as a list if the tool has joined several labels in it."""
        return cell


def without(record: Mapping[str, Any], headers: Collection[str]) -> dict[str, Any]:
    """Returns the record's other cells."""
    return {header: cell for header, cell in record.items() if header not in headers}


def is_true(cell: Any) -> bool:
    """Reads a flag, which a CSV file holds as text."""
    return tidy(cell).lower() in ("true", "1")
