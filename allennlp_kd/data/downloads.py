"""Downloads a published file, and checks it against the catalog."""

import csv
import hashlib
from pathlib import Path
from typing import Optional

from tqdm import tqdm

from allennlp_kd.data.catalog import SourceFile
from allennlp_kd.errors import InputError
from allennlp_kd.runs import atomic, sha256_of

_CHUNK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 60
_BY_HAND = "Try again, or download it by hand and name its folder with --from DIR."


def download(base_url: str, expected: SourceFile, folder: Path) -> Path:
    """The file, in `folder`. It appears there only once it is whole and checked, and is then reused."""
    import requests

    path, url = folder / expected.name, f"{base_url}/{expected.name}"
    if path.is_file() and difference(path, expected) is None:
        return path
    try:
        with atomic(path) as unfinished, requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            size = None if "Content-Encoding" in response.headers else response.headers.get("Content-Length")
            bar = tqdm(desc=expected.name, total=int(size) if size else None, unit="B", unit_scale=True)
            with bar, unfinished.open("wb") as file:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    bar.update(file.write(chunk))
            if problem := difference(unfinished, expected):
                raise InputError(f"{url} is not the expected file: {problem}. {_BY_HAND}")
    except requests.RequestException as error:
        raise InputError(f"{url} can't be downloaded ({error}). {_BY_HAND}") from error
    return path


def difference(path: Path, expected: SourceFile) -> Optional[str]:
    """How the file differs from the published one, as far as we can tell."""
    if expected.sha256 and sha256_of(path) != expected.sha256:
        return "its checksum differs"
    if expected.sorted_rows_sha256 and sorted_rows_sha256(path) != expected.sorted_rows_sha256:
        return "the checksum of its rows differs"
    return None


def sorted_rows_sha256(path: Path) -> Optional[str]:
    """A CSV file's checksum that ignores row order, quoting and spacing. None if it is not UTF-8 CSV."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = ["\t".join(" ".join(cell.split()) for cell in row) for row in csv.reader(file) if row]
    except (UnicodeDecodeError, csv.Error):
        return None
    return hashlib.sha256("\n".join(sorted(rows)).encode()).hexdigest()
