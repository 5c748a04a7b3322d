"""Bytes to lines of text."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from typing import BinaryIO, Optional

from bs4.dammit import EncodingDetector

from allennlp_kd.errors import InputError
from allennlp_kd.tables.headers import Origin

logger = logging.getLogger(__name__)

FORMATS = "Save it as CSV, TSV, JSON lines, .xlsx or Parquet"
_FENCE = re.compile(r"\s*```\w*[ \t]*(\r\n?|\n|$)")
_UNDECODED = re.compile(r"[\udc80-\udcff]")


class Lines:
    """A file's lines, with their ends. Each loop over them begins at the first, and `start` holds the first few."""

    def __init__(self, file: BinaryIO, origin: Origin, encoding: Optional[str]) -> None:
        file.seek(0)
        head, name = file.read(4000), origin.file
        body, marked = EncodingDetector.strip_byte_order_mark(head)
        self._file, self._origin, self._offset, self._encoding = file, origin, len(head) - len(body), encoding
        if marked and marked != "utf-8":
            self._encoding = marked
        origin.encoding = (self._encoding or "utf-8").upper()
        try:
            self.start = codecs.decode(body, self._encoding or "utf-8", "ignore")
        except LookupError:
            raise InputError(
                f"The encoding {encoding!r} is unknown. Use Python's name for it, as in --set encoding=cp1251."
            ) from None
        # A table that was copied from a chat comes inside Markdown's fences.
        self._fence = _FENCE.match(self.start)
        self.start = self.start[self._fence.end() if self._fence else 0 :]
        if len(re.findall(r"[\x00-\x08\x0e-\x1b]", self.start)) > len(self.start) / 20:
            raise InputError(
                f"{name} holds binary data, not a table. {FORMATS}; or, if it is text, "
                "name its encoding, as in --set encoding=utf-16-le."
            )

    def __iter__(self) -> Iterator[str]:
        self._file.seek(self._offset)
        text = io.TextIOWrapper(self._file, self._encoding or "utf-8", "surrogateescape", newline="")
        try:
            for number, line in enumerate(text, 1):
                if not line.isascii() and _UNDECODED.search(line):
                    line = self._misfit(line, number)
                if self._fence and _FENCE.fullmatch(line):
                    line = "\n"
                # A stray NUL stops the csv module before Python 3.11.
                yield line.replace("\0", "")
        except UnicodeDecodeError as error:
            raise InputError(
                f"{self._origin.file} is not {self._encoding} throughout ({error}). Save it as UTF-8."
            ) from error
        finally:
            if not text.closed:
                text.detach()

    def _misfit(self, line: str, number: int) -> str:
        """A line that is not UTF-8 is what Windows wrote, unless the encoding was named. Other lines are unharmed."""
        where = f"{self._origin.file}, line {number}"
        if self._encoding:
            raise InputError(f"{where} is not {self._encoding} text. Mend that line, or name another encoding or none.")
        if self._origin.encoding == "UTF-8":
            self._origin.encoding = f"Windows-1252 where it is not UTF-8, first on line {number}"
            logger.warning(
                "%s is not UTF-8, so it and others like it are read as Windows-1252. "
                "If letters look wrong, name the encoding.",
                where,
            )
        return line.encode("utf-8", "surrogateescape").decode("cp1252", "replace")
