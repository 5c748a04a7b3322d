"""Finds and loads an encoder's files: from the archive being opened, else from a folder or the hub."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Optional

import transformers

from allennlp_kd.delex.pretrained import quietly
from allennlp_kd.errors import InputError
from allennlp_kd.readers import word_vectors

ARCHIVED = "encoder"
"""The folder in an archive that holds the tokenizer and the encoder's config."""


def archived(serialization_dir: Optional[str]) -> Optional[Path]:
    folder = Path(serialization_dir or "", ARCHIVED)
    return folder if serialization_dir and folder.is_dir() else None


@contextmanager
def loading(encoder: str | Path) -> Iterator[None]:
    """Silences transformers' report of the new head, and turns its failures into one message."""
    try:
        with quietly():
            yield
    except InputError:
        raise
    # Each layer below (hub, tokenizers, safetensors) has exception types of its own.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The encoder {str(encoder)!r} could not be loaded: {reason}\n"
            "Check the name and your connection, or name another hub model or a folder, such as "
            "--set encoder=sentence-transformers/all-MiniLM-L6-v2"
        ) from error


def load_config(encoder: str | Path, **options: Any) -> Any:
    with loading(encoder):
        return transformers.AutoConfig.from_pretrained(str(encoder), trust_remote_code=False, **options)


@functools.lru_cache(maxsize=4)
def load_tokenizer(encoder: str | Path) -> Any:
    if word_vectors.is_vector_file(encoder):
        return word_vectors.tokenizer(encoder)
    with loading(encoder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(str(encoder), trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer files")
    return tokenizer


def longest_input(encoder: str) -> Optional[int]:
    """How many pieces the encoder has positions for."""
    if word_vectors.is_vector_file(encoder):
        return None
    config = load_config(encoder)
    positions = getattr(config, "max_position_embeddings", None)
    # The RoBERTa family, BERTweet too, starts counting after the padding id.
    unused = config.pad_token_id + 1 if config.model_type in ("roberta", "xlm-roberta", "camembert") else 0
    return positions and positions - unused
