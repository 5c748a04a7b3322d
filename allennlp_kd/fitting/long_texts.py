"""Decides whether texts are so long that the committee reads them in pieces, and what follows from that."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from allennlp_kd.errors import InputError
from allennlp_kd.fitting.components.pool import Pool
from allennlp_kd.limits import MAX_DOCUMENT_CHARACTERS, check_document
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.settings import Settings, type_of

LONG_BYTES = 2500
"""An encoder's 512 word pieces hold no more of a text than this."""
LONG_SHARE = 0.2
"""With fewer long rows than this, the teacher and the student are worth more than those rows' ends."""
WHOLE_READERS = ("ngrams", "embeddings")


def settled(request: Request, data: Data, pool: Pool) -> Request:
    """Returns the request with `in_pieces` set, if that is left to the rows and many of them are long."""
    settings = request.settings
    has_embeddings = not settings.members or "embeddings" in map(type_of, settings.members)
    can_read_whole = data.task.kind == "stance" and has_embeddings and bool(data.has_labels or settings.codebook)
    if settings.llm_columns and not data.has_labels:
        can_read_whole = False
    if settings.in_pieces and not can_read_whole:
        raise InputError(
            "The setting in_pieces needs texts, and not claims, and an embeddings member that has labels or a codebook "
            "to learn from. Leave it out."
        )
    if settings.in_pieces is None and settings.max_length is None and can_read_whole:
        long_share = np.mean([len(row.first.encode()) > LONG_BYTES for row in data.examples])
        request = request.vary(in_pieces=True) if long_share >= LONG_SHARE else request
    if request.settings.in_pieces:
        for rows in (*data.parts.values(), pool.taught, pool.reserved):
            for row in rows:
                check_document(row.first, row.where)
    return request


def members(by_effort: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """Returns each effort's members for long texts. Only `best` keeps those that read nothing but a text's start."""
    standard = [member for member in by_effort["standard"] if type_of(member) in WHOLE_READERS]
    return {**by_effort, "standard": standard}


def lines(settings: Settings, students: int) -> Iterator[str]:
    """Yields what `kd-fit` says of reading in pieces before it starts."""
    if not settings.in_pieces:
        return
    yield f"The committee reads each text whole, in pieces, up to {MAX_DOCUMENT_CHARACTERS:,} characters."
    others = [type_of(member) for member in settings.members or () if type_of(member) not in WHOLE_READERS]
    if students:
        others.append("the student")
    if others:
        yield f"These read only a text's first {settings.max_length} word pieces: {', '.join(dict.fromkeys(others))}."
