"""An exported encoder: its tokenizer and its ONNX graph."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Optional

import numpy as np
from more_itertools import chunked

from allennlp_kd.errors import InputError

GRAPH, TOKENIZER = "model.onnx", "tokenizer.json"
PIECES_PER_BATCH = 384
"""A batch's activations then stay in one core's cache."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Network:
    """Each thread runs batches of its own. A batch holds rows of exactly one length, so that nothing is padded and
    no row's answer depends on the others."""

    def __init__(self, folder: Path, threads: Optional[int] = None) -> None:
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern, options.log_severity_level = 1, False, 3
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
            self._session = onnxruntime.InferenceSession(str(folder / GRAPH), options, ["CPUExecutionProvider"])
        # Both libraries raise plain exceptions.
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"{folder} is damaged: {reason}. Copy the whole folder again, or export anew.") from error
        self._tokenizer.no_padding()
        self._inputs, self._output = [own.name for own in self._session.get_inputs()], self._session.get_outputs()[-1]
        self._threads = threads or cores()

    def outputs(self, pairs: Sequence[tuple[str, str]], targets: Optional[Sequence[int]] = None) -> np.ndarray:
        """The graph's logits or vectors, in the order of `pairs`. `targets` choose among a student's heads."""
        encodings = self._tokenizer.encode_batch_fast([(first, second) if second else first for first, second in pairs])
        by_length = defaultdict(list)
        for position, encoding in enumerate(encodings):
            by_length[len(encoding)].append(position)
        batches = [
            batch
            for length in sorted(by_length, reverse=True)
            for batch in chunked(by_length[length], max(PIECES_PER_BATCH // max(length, 1), 1))
        ]

        def run(batch: list[int]) -> np.ndarray:
            ids = np.array([encodings[i].ids for i in batch], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.array([encodings[i].type_ids for i in batch], np.int64),
                "target": np.array([targets[i] for i in batch] if targets else [], np.int64),
            }
            return self._session.run([self._output.name], {name: inputs[name] for name in self._inputs})[0]

        with ThreadPoolExecutor(self._threads) as pool:
            return np.concatenate(list(pool.map(run, batches)))[np.argsort(np.concatenate(batches))]
