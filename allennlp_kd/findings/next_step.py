"""The command that `kd-fit` prints as the next step. It runs as it is printed."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Optional


def as_argument(path: str | Path) -> str:
    """A name that begins with a dash would be taken for a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def free_directory(table: Path) -> Optional[Path]:
    """Returns a directory for the next run, or `None` if the one that `kd-fit` would choose is free."""
    usual = Path("runs", re.sub(r"[*?\[\]]", "", table.stem) or "run")
    if not usual.exists():
        return None
    numbered = (usual.with_name(f"{usual.name}_{number}") for number in itertools.count(2))
    return next(directory for directory in numbered if not directory.exists())


def _unused(stem: str, suffix: str) -> str:
    names = itertools.chain([stem + suffix], (f"{stem}_{number}{suffix}" for number in itertools.count(2)))
    return next(name for name in names if not Path(name).exists())


def next_step(
    directory: Path, settings: Mapping[str, Any], has_labels: bool, packages: Sequence[str]
) -> tuple[str, list[str]]:
    """Returns what the user will want to do after a fit with these `settings`, and the command for it."""
    included = [word for package in packages for word in ("--include-package", package)]
    if not has_labels:
        command = ["kd-review", as_argument(directory), "--output", _unused("review", ".xlsx"), "--next", "200"]
        return "For rows to label", command + included
    has_corpus = settings.get("unlabelled") not in (None, "augment")
    file = str(settings["unlabelled"] if has_corpus else settings["train"])
    command = ["kd-predict", as_argument(directory), as_argument(file), "--output", _unused("labelled", ".csv")]
    purpose = "To label rows" if has_corpus else f"To label the rows of {file}, or of another table in its place"
    # The model remembers the columns, but not how the files were opened.
    reading = [f"--{name}={settings[name]}" for name in ("sheet", "encoding") if settings.get(name)]
    return purpose, command + reading + included
