"""Where log lines go: AllenNLP's to the run's out.log, and ours to the user as well."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def speak_plainly() -> None:
    """For commands: our own messages on stderr, each warning once, and of all others only errors."""
    seen: set[str] = set()

    def worth_showing(record: logging.LogRecord) -> bool:
        if not record.name.startswith("allennlp_kd"):
            return record.levelno >= logging.ERROR
        if record.levelno < logging.WARNING:
            return True
        repeated = record.getMessage() in seen
        seen.add(record.getMessage())
        return not repeated

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Plain())
    handler.addFilter(worth_showing)
    logging.getLogger().handlers = [handler]
    logging.getLogger().setLevel(logging.INFO)


@contextmanager
def logging_to(directory: Path) -> Iterator[None]:
    handler = logging.FileHandler(directory / "out.log", encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s - %(levelname)s - %(name)s - %(message)s"))
    # A full disk is reported by the write that matters, not by a traceback for every log line.
    handler.handleError = lambda record: None  # type: ignore[method-assign]
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        handler.close()
