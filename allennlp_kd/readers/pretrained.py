"""Finds and loads an encoder's files: from the archive being opened, else from a folder or the hub."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Optional

import torch
import transformers

from allennlp_kd import runs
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
    if Path(encoder, runs.JOB).is_file() or str(encoder).endswith(".tar.gz"):
        raise InputError(
            f"The encoder {encoder} is a trained model of ours. To go on from its weights, run `allennlp kd-export "
            f"{encoder} exported` and use --set encoder=exported. To learn from it, use --set teacher={encoder}."
        )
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


def load_config(encoder: str | Path) -> Any:
    """In float32, whatever the checkpoint was saved in."""
    with loading(encoder):
        config = transformers.AutoConfig.from_pretrained(str(encoder), trust_remote_code=False)
    setattr(config, "dtype" if hasattr(config, "dtype") else "torch_dtype", torch.float32)
    return config


def _fastbpe_merges(file: str | Path) -> list[list[str]]:
    """The merges of BERTweet or PhoBERT. transformers 5 saves them without their count column, and then drops
    the last column when it loads them, which loses every merge."""
    return [line.split()[:2] for line in Path(file).read_text(encoding="utf-8").split("\n")[:-1]]


def _has_fastbpe(tokenizer: Any) -> bool:
    return tokenizer.vocab_files_names.get("merges_file") == "bpe.codes"


@functools.lru_cache(maxsize=4)
def load_tokenizer(encoder: str | Path) -> Any:
    if word_vectors.is_vector_file(encoder):
        return word_vectors.tokenizer(encoder)
    with loading(encoder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(str(encoder), trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer files")
        if _has_fastbpe(tokenizer):
            tokenizer.bpe_ranks = {
                tuple(pair): rank for rank, pair in enumerate(_fastbpe_merges(tokenizer.merges_file))
            }
        # GPT-2 and Llama were trained without padding.
        if tokenizer.pad_token_id is None:
            tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    tokenizer.save_pretrained(str(folder))
    if _has_fastbpe(tokenizer):
        lines = (f"{' '.join(pair)} 1\n" for pair in _fastbpe_merges(folder / "bpe.codes"))
        (folder / "bpe.codes").write_text("".join(lines), encoding="utf-8")


def longest_input(transformer: Any) -> Optional[int]:
    """How many pieces the encoder has positions for, or None if it has no limit."""
    positions = getattr(transformer.config, "max_position_embeddings", None) or -1
    table = getattr(getattr(transformer.base_model, "embeddings", None), "position_embeddings", None)
    # RoBERTa and its relatives, such as BERTweet and MPNet, start counting after the padding id.
    padding = getattr(table, "padding_idx", None)
    return positions - (0 if padding is None else padding + 1) if positions > 0 else None
