"""The Encoder's ONNX form: a tokenizer and a graph."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Optional

import numpy as np
from more_itertools import divide

from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.model.encoder import Encoder, Pair, Tokenized

GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"
PIECES_PER_BATCH = 384
"""A batch's activations then stay in one core's cache."""
CHARACTERS_PER_PIECE = 16
"""Several times the usual length of a word piece. It says how much of a long text is tokenized at first."""


def cores() -> int:
    """Returns how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Tokenizer:
    """A folder's tokenizer, without padding, in any version of the `tokenizers` package.

    # Parameters

    written : `str | bytes`
        The text of a `tokenizer.json`, which also says at how many word pieces a row is cut, and on which side.
    further_pieces : `int`, optional (default = `0`)
        How many more pieces to keep than the file says.
    """

    def __init__(self, written: str | bytes, further_pieces: int = 0) -> None:
        import tokenizers

        stored = json.loads(written)
        stored["truncation"]["max_length"] += further_pieces
        self.most_pieces = stored["truncation"]["max_length"]
        self._keeps_end = stored["truncation"].get("direction") == "Left"
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(stored | {"padding": None}))
        # From version 1.0 on, only a compiled tokenizer encodes. From 0.20 until then, a quicker method skips offsets.
        if hasattr(tokenizer, "compile"):
            self._encode_batch = tokenizer.compile().encode_batch
        else:
            self._encode_batch = getattr(tokenizer, "encode_batch_fast", tokenizer.encode_batch)

    def _end_that_is_kept(self, text: str, characters: int) -> str:
        return text[-characters:] if self._keeps_end else text[:characters]

    def _within_reach(self, text: str) -> str:
        """Returns enough of a text to fill a row twice over, so that no piece that is kept lies near the cut.

        The package would tokenize all of it before it cuts, with hundreds of bytes for each character.
        """
        characters = CHARACTERS_PER_PIECE * self.most_pieces
        while 2 * characters < len(text):
            (encoding,) = self._encode_batch([self._end_that_is_kept(text, characters)])
            characters *= 2
            if len(encoding) >= self.most_pieces:
                return self._end_that_is_kept(text, characters)
        return text

    def encode(self, pairs: Sequence[Pair]) -> list[Any]:
        """Returns an encoding with `ids` and `type_ids` for each pair. A pair's second text may be empty."""
        inputs: list[str | tuple[str, str]] = []
        for first, second in pairs:
            kept = self._within_reach(first)
            inputs.append((kept, self._within_reach(second)) if second else kept)
        return self._encode_batch(inputs)


def target_heads(rows: Sequence[Row], targets: Sequence[str]) -> list[int]:
    """Returns the position of each row's target among those that a student has a head for, or -1 for a new one."""
    heads = {target: head for head, target in enumerate(targets)}
    return [heads.get(str(row.target).casefold(), -1) for row in rows]


class GraphRunner:
    """Runs an encoder's graph. Each thread runs batches of its own. A batch holds rows of exactly one length, so that
    nothing is padded and no row's answer depends on the others.

    # Parameters

    graph : `Path | bytes`
        The graph's file, or what that would hold.
    threads : `int`, optional (default = `None`)
        How many batches run at once. By default there is one for each core.
    """

    def __init__(self, graph: Path | bytes, threads: Optional[int] = None) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        source = graph if isinstance(graph, bytes) else str(graph)
        self._session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        self._inputs = [graph_input.name for graph_input in self._session.get_inputs()]
        self._output = self._session.get_outputs()[-1].name
        self._threads = threads or cores()

    def run(self, tokenized: Sequence[Tokenized], targets: Optional[Sequence[int]] = None) -> np.ndarray:
        """Returns the graph's logits or vectors. `targets` choose among a student's heads."""
        by_length = defaultdict(list)
        for position, pair in enumerate(tokenized):
            by_length[len(pair["token_ids"])].append(position)
        batches = [
            list(batch)
            for length, positions in sorted(by_length.items(), reverse=True)
            # Even parts, since a row that is left over takes a third longer alone.
            for batch in divide(math.ceil(len(positions) / max(PIECES_PER_BATCH // max(length, 1), 1)), positions)
        ]

        def run_batch(batch: list[int]) -> np.ndarray:
            ids = np.array([tokenized[i]["token_ids"] for i in batch], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.array([tokenized[i]["type_ids"] for i in batch], np.int64),
                "target": np.array([targets[i] for i in batch] if targets else [], np.int64),
            }
            return self._session.run([self._output], {name: inputs[name] for name in self._inputs})[0]

        with ThreadPoolExecutor(self._threads) as pool:
            return np.concatenate(list(pool.map(run_batch, batches)))[np.argsort(np.concatenate(batches))]


class OnnxEncoder(GraphRunner, Encoder):
    """A graph with its tokenizer."""

    def __init__(self, graph: Path, tokenizer: Tokenizer, threads: Optional[int] = None) -> None:
        super().__init__(graph, threads)
        self._tokenizer = tokenizer

    @classmethod
    def exported(cls, folder: Path, threads: Optional[int] = None) -> "OnnxEncoder":
        """Loads the graph and the tokenizer in a folder of an export."""
        try:
            return cls(folder / GRAPH, Tokenizer((folder / TOKENIZER).read_bytes()), threads)
        except ImportError:
            raise
        # Both libraries raise plain exceptions.
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"{folder} is damaged: {reason}. Copy the whole folder again, or export anew.") from error

    def tokenize(self, pairs: Sequence[Pair]) -> list[Tokenized]:
        return [
            {"token_ids": np.array(encoding.ids, np.int32), "type_ids": np.array(encoding.type_ids, np.int8)}
            for encoding in self._tokenizer.encode(pairs)
        ]
