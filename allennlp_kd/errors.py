"""The one exception for a user's mistake."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """A problem that the user can mend. The message names the place, the value and the way out.

    Commands print it without a traceback.
    """


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a misspelt `name` to the nearest known one, or lists them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
