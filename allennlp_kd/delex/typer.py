"""Gives names their FIGER types, with a masked language model and no training."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from allennlp_kd.delex.cache import Cache, model_identity
from allennlp_kd.delex.figer_names import REFERENCE
from allennlp_kd.delex.figer_rules import choose_type
from allennlp_kd.delex.figer_types import LABEL_WORDS, TYPES
from allennlp_kd.delex.pretrained import equal_length_batches, load_pretrained, well_formed
from allennlp_kd.errors import InputError

PROMPT = "{name} or any other {mask}."

# Taking all of the model's bias away would make rare types as likely as common ones.
_BIAS_REMOVED = 0.8

# A longer span is a tagger's mistake, and must not overrun the model's positions.
_LONGEST_NAME = 80


class Typer:
    """Asks the model `name` what each name is, once, and weighs its answer against the name's context."""

    def __init__(self, name: str, cache: Cache) -> None:
        self.name = name
        self._cache = cache

    def check(self) -> None:
        # Through the cache, so that a model that has worked before is not loaded just to be checked.
        _ = self._bias

    def __call__(self, mentions: Sequence[tuple[str, int, int, str]]) -> list[str]:
        """A path for each (text, start, end, tagger's label). The label may be empty."""
        names = [" ".join(text[start:end].split())[:_LONGEST_NAME] for text, start, end, _ in mentions]
        scores = self._scores(names)
        return [
            choose_type(scores[name] - _BIAS_REMOVED * self._bias, *mention)
            for name, mention in zip(names, mentions, strict=True)
        ]

    def _scores(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        stored = self._cache.fetch(self._identity, names, self._ask, "Typing names")
        return {name: np.frombuffer(bytes.fromhex(value), "<f2") for name, value in stored.items()}

    @cached_property
    def _bias(self) -> np.ndarray:
        """The log of each type's mean probability over a fixed list of names, never over the user's."""
        scores = self._scores(REFERENCE)
        return np.log(np.exp(np.array([scores[name] for name in REFERENCE], dtype=float)).mean(axis=0))

    @cached_property
    def _identity(self) -> str:
        questions = hashlib.sha256(repr((PROMPT, LABEL_WORDS)).encode()).hexdigest()
        return f"typer {model_identity(self.name)} {questions}"

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        """The tokenizer, the model, and a (label words, types) matrix of which word stands for which."""
        import torch

        tokenizer, model = load_pretrained(self.name, "AutoModelForMaskedLM", "typer")
        pairs = []
        for column, path in enumerate(TYPES):
            for word in LABEL_WORDS[path]:
                pieces = tokenizer.encode(f" {word}", add_special_tokens=False)
                if len(pieces) == 1 and pieces[0] != tokenizer.unk_token_id:
                    pairs.append((pieces[0], column))
        if not pairs or tokenizer.mask_token is None:
            raise InputError(f"The typer {self.name!r} is not an English masked language model. Use another.")
        ids, columns = torch.tensor(pairs).T

        # Scoring the whole vocabulary would take a third of the time.
        full = model.get_output_embeddings()
        full.weight = torch.nn.Parameter(full.weight[ids].detach())
        if full.bias is not None:
            full.bias = torch.nn.Parameter(full.bias[ids].detach())
        return tokenizer, model, torch.nn.functional.one_hot(columns, len(TYPES)).float()

    def _ask(self, names: Sequence[str]) -> list[str]:
        """For each name, the log probability of each type, as half floats in hexadecimal."""
        import torch

        tokenizer, model, membership = self._loaded
        names = [well_formed(name).replace(tokenizer.mask_token, " ") for name in names]
        scores = torch.zeros(len(names), len(TYPES))
        prompts = [PROMPT.format(name=name, mask=tokenizer.mask_token) for name in names]
        with torch.no_grad():
            for rows, ids in equal_length_batches(tokenizer(prompts)["input_ids"]):
                words = model(input_ids=ids).logits[ids == tokenizer.mask_token_id].softmax(-1)
                scores[rows] = (words @ membership + 1e-9).log()
        return [row.astype("<f2").tobytes().hex() for row in scores.numpy()]
