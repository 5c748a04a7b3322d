"""Finds and loads an encoder's files: from the archive being opened, else from a folder or the hub."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Optional

import torch
import transformers

from allennlp_kd.delex.pretrained import quietly
from allennlp_kd.errors import InputError
from allennlp_kd.hub import sentence_pieces
from allennlp_kd.hub.loading import from_pretrained
from allennlp_kd.readers import word_vectors
from allennlp_kd.store.runs import Run

ARCHIVED = "encoder"
"""The folder in an archive that holds the tokenizer and the encoder's config."""


def archived(serialization_dir: Optional[str]) -> Optional[Path]:
    """
    Returns the folder of the encoder's files if an archive is being loaded, and None in training.

    # Parameters

    serialization_dir : `Optional[str]`
        The folder that AllenNLP gave to a constructor.
    """
    if not serialization_dir:
        return None
    folder = Path(serialization_dir, ARCHIVED)
    return folder if folder.is_dir() else None


@contextmanager
def loading(encoder: str | Path) -> Iterator[None]:
    """
    Silences transformers' report of the new head, and turns its failures into one message.

    # Parameters

    encoder : `str | Path`
        The hub name or the folder that is loaded inside the block.
    """
    if Run(Path(encoder)).has_begun or str(encoder).endswith(".tar.gz"):
        raise InputError(
            f"The encoder {encoder} is a trained model of ours. To go on from its weights, run `kd-export "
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
            f"Check the name, your connection, and that transformers {transformers.__version__} is not older than the "
            "model. Or name another hub model or a folder, such as --set encoder=sentence-transformers/all-MiniLM-L6-v2"
        ) from error


def load_config(encoder: str | Path) -> Any:
    """
    Returns the encoder's config, set to float32 whatever the checkpoint was saved in.

    # Parameters

    encoder : `str | Path`
        A model's name on the Hugging Face hub, or a folder.
    """
    with loading(encoder):
        config = from_pretrained(transformers.AutoConfig, encoder)
    if hasattr(config, "dtype"):
        config.dtype = torch.float32
    else:
        config.torch_dtype = torch.float32
    return config


def _fastbpe_merges(file: str | Path) -> list[list[str]]:
    """Reads the merges of BERTweet or PhoBERT.

    transformers 5 saves them without their count column, and then drops the last column when it loads them, which
    loses every merge.
    """
    lines = Path(file).read_text(encoding="utf-8").split("\n")[:-1]
    return [line.split()[:2] for line in lines]


def _has_fastbpe(tokenizer: Any) -> bool:
    return tokenizer.vocab_files_names.get("merges_file") == "bpe.codes"


@functools.lru_cache(maxsize=4)
def load_tokenizer(encoder: str | Path) -> Any:
    """
    Returns the encoder's tokenizer, which callers share.

    # Parameters

    encoder : `str | Path`
        A model's name on the Hugging Face hub, a folder, or a file of word vectors.
    """
    if word_vectors.is_vector_file(encoder):
        return word_vectors.tokenizer(encoder)
    with loading(encoder):
        tokenizer = from_pretrained(transformers.AutoTokenizer, encoder)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer files")
        sentence_pieces.restore_normalization(tokenizer, str(encoder))
        if _has_fastbpe(tokenizer):
            merges = _fastbpe_merges(tokenizer.merges_file)
            tokenizer.bpe_ranks = {tuple(pair): rank for rank, pair in enumerate(merges)}
        # GPT-2 and Llama were trained without padding.
        if tokenizer.pad_token_id is None:
            tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """
    Writes a tokenizer so that it gives the same pieces when it is loaded again.

    # Parameters

    tokenizer : `Any`
        What `load_tokenizer` returned.
    folder : `Path`
        Where its files go.
    """
    tokenizer.save_pretrained(str(folder))
    sentence_pieces.keep_normalization(tokenizer, folder)
    if _has_fastbpe(tokenizer):
        lines = (f"{' '.join(pair)} 1\n" for pair in _fastbpe_merges(folder / "bpe.codes"))
        (folder / "bpe.codes").write_text("".join(lines), encoding="utf-8")


def longest_input(transformer: Any) -> Optional[int]:
    """
    Returns how many pieces an encoder has positions for, or None if it has no limit.

    # Parameters

    transformer : `Any`
        A Hugging Face model.
    """
    positions = getattr(transformer.config, "max_position_embeddings", None)
    if positions is None or positions <= 0:
        return None
    embeddings = getattr(transformer.base_model, "embeddings", None)
    position_table = getattr(embeddings, "position_embeddings", None)
    padding_id = getattr(position_table, "padding_idx", None)
    if padding_id is None:
        return positions
    # RoBERTa and its relatives, such as BERTweet and MPNet, start counting after the padding id.
    return positions - padding_id - 1
