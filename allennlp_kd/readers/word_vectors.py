"""A fastText or GloVe text file as an encoder, so that word-level baselines share the one pair encoding."""

import functools
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import transformers

from allennlp_kd.errors import InputError

MAX_WORDS = 100_000
"""Both projects sort their files by frequency. The table goes into the archive: 120 MB at 300 dimensions."""
SPECIAL = ("[PAD]", "[UNK]", "[SEP]")


def is_vector_file(encoder: str | Path) -> bool:
    return Path(encoder).suffix in (".vec", ".txt")


@functools.lru_cache(maxsize=1)
def read(path: str | Path) -> tuple[list[str], np.ndarray]:
    """Lower-case words and their vectors, after zero vectors for the special tokens."""
    if not Path(path).is_file():
        raise InputError(f"The word vectors {path} do not exist. Name a fastText or GloVe text file as encoder.")
    vectors: dict[str, np.ndarray] = {}
    size = 0
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(itertools.islice(file, MAX_WORDS), 1):
            cells = line.rstrip().split(" ")
            if len(cells) <= 2 and (number == 1 or not line.strip()):
                continue  # fastText's header, or a blank line
            size = size or len(cells) - 1
            try:
                vector = np.array(cells[-size:], dtype=np.float32).reshape(size)
            except ValueError as error:
                raise InputError(
                    f"{path}, line {number}: expected a word and {size} numbers. Use the text format of "
                    "fastText (.vec) or GloVe (.txt)."
                ) from error
            vectors.setdefault(" ".join(cells[:-size]).lower(), vector)
    if not vectors:
        raise InputError(f"{path} holds no word vectors. Use the text format of fastText (.vec) or GloVe (.txt).")
    return [*SPECIAL, *vectors], np.vstack([np.zeros((len(SPECIAL), size), np.float32), *vectors.values()])


def tokenizer(path: str | Path) -> Any:
    words, _ = read(path)
    padding, unknown, separator = SPECIAL
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(words)}, unknown))
    backend.normalizer = tokenizers.normalizers.Lowercase()
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A", pair=f"$A {separator} $B:1", special_tokens=[(separator, SPECIAL.index(separator))]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token=padding, unk_token=unknown)
