"""Tells a table of texts from a table of claims."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Optional

from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.codebook import Codebook
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError


def holds_claims(
    table: Any, codebook: Optional[Codebook], columns: Optional[Mapping[str, Any]] = None, **options: Any
) -> bool:
    """Says whether a table has a column of claims and none of texts. A question's column is neither.

    `options` are further fields of a `Layout`. A table that can't be read is refused when its rows are.
    """
    for kind in (StanceLayout, ClaimLayout):
        with suppress(InputError):
            layout = kind.of(columns, codebook=codebook, **options)
            if any(kind.names[0] in layout.roles_in(record) for record in layout.first_records(table, "train")):
                return kind is ClaimLayout
    return False
