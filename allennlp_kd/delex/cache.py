"""Slow results kept on disk, so that each is computed once, whatever happens to the process."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Optional

from tqdm import tqdm

from allennlp_kd.errors import InputError

# Raise this when the same text and models would give a different stored value.
FORMAT = 1

# The work that a kill can lose, and well under SQLite's limit on a statement's parameters.
CHUNK = 512


def model_identity(name: str) -> str:
    """A model's name or, for a folder, the state of its files: retraining in place is a new model."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return name
    files = sorted((str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in folder.resolve().rglob("*"))
    return hashlib.sha256(repr(files).encode()).hexdigest()


class Cache:
    """An SQLite file of JSON values. It holds no connection between calls, so it may be pickled or forked."""

    def __init__(self, folder: Optional[str] = None) -> None:
        folder = folder or os.environ.get("ALLENNLP_KD_CACHE") or "~/.cache/allennlp_kd"
        self.path = Path(folder).expanduser() / f"tags-v{FORMAT}.sqlite"

    def fetch(
        self,
        producer: str,
        texts: Sequence[str],
        compute: Callable[[list[str]], Sequence[Any]],
        doing: Optional[str] = None,
    ) -> dict[str, Any]:
        """The value of each distinct text, from the file or else from `compute`.

        `producer` names everything but the text that a value depends on. `doing` labels a progress bar.
        """
        keys = {
            text: hashlib.sha256(f"{producer}\0{text}".encode(errors="surrogatepass")).digest()[:16] for text in texts
        }
        values = self._read(keys)
        # Texts of like length make batches with little padding.
        missing = sorted((text for text in keys if text not in values), key=len)
        if not missing:
            return values
        quiet = doing is None or len(missing) <= CHUNK
        with tqdm(total=len(missing), desc=doing, unit="text", disable=quiet, mininterval=2) as progress:
            for start in range(0, len(missing), CHUNK):
                chunk = missing[start : start + CHUNK]
                # Another process may have done these meanwhile.
                values.update(self._read({text: keys[text] for text in chunk}))
                if todo := [text for text in chunk if text not in values]:
                    stored = dict(zip(todo, map(json.dumps, compute(todo)), strict=True))
                    with self._connection() as connection:
                        rows = [(keys[text], value) for text, value in stored.items()]
                        connection.executemany("INSERT OR IGNORE INTO tags VALUES (?, ?)", rows)
                    values.update((text, json.loads(value)) for text, value in stored.items())
                progress.update(len(chunk))
        return values

    def _read(self, keys: dict[str, bytes]) -> dict[str, Any]:
        if not keys:
            return {}
        texts = {key: text for text, key in keys.items()}
        wanted = sorted(texts)
        values = {}
        with self._connection() as connection:
            for start in range(0, len(wanted), CHUNK):
                chunk = wanted[start : start + CHUNK]
                query = f"SELECT key, value FROM tags WHERE key IN ({','.join('?' * len(chunk))})"
                for key, value in connection.execute(query, chunk):
                    values[texts[key]] = json.loads(value)
        return values

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """One transaction. The default journal is kept because a write-ahead log fails on network disks."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=120)) as connection, connection:
                connection.execute("CREATE TABLE IF NOT EXISTS tags (key BLOB PRIMARY KEY, value TEXT)")
                yield connection
        except (OSError, sqlite3.OperationalError) as error:
            raise InputError(
                f"The tag cache {self.path} can't be used: {error}. "
                "Set ALLENNLP_KD_CACHE to a folder that you can write and that has room."
            ) from error
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise InputError(
                f"The tag cache {self.path} is damaged: {error}. Delete it, and it will be made again."
            ) from error
