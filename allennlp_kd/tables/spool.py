"""Lists that wait on disk, so that a table of any size can be read again without being held in memory."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """Takes chunks of items, and then gives them back any number of times, though one reader at a time."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0

    def add(self, chunk: list[T]) -> None:
        """Puts a chunk after the others."""
        pickle.dump(chunk, self._file)
        self._count += 1

    def chunks(self) -> Iterator[list[T]]:
        """Yields the chunks in order."""
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))
