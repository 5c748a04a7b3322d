"""The large teacher in int8, beside a `pipeline` of the same checkpoint and the machine's int8 rate.

    python -m benchmarks.teacher [--pairs 36] [--pipeline-pairs 8]

It needs `allennlp kd-data pstance`. All times are CPU times on one thread, so other work on the machine matters little.
"""

import argparse
import time
from collections import defaultdict

import numpy as np
import torch
import transformers
from allennlp.common import Params
from allennlp.data import Vocabulary

from allennlp_kd.committee.member import Member
from allennlp_kd.committee.zero_shot import LARGE
from allennlp_kd.encoders.bert import weights_in_layers
from allennlp_kd.hub.pins import revision_of
from allennlp_kd.model.onnx_encoder import PIECES_PER_BATCH
from benchmarks.int8_rate import int8_rate
from benchmarks.quality import rows_of
from benchmarks.speed import processor

CORPUS = 2000


def timed(work, *arguments):
    started = time.process_time()
    result = work(*arguments)
    return result, time.process_time() - started


def as_in_a_corpus(tokenized, count):
    """Returns about `count` pairs in the batches that they form among all of `tokenized`, which are mostly full."""
    by_length = defaultdict(list)
    for pair in tokenized:
        by_length[len(pair["token_ids"])].append(pair)
    chosen = []
    for pair in tokenized:
        length = len(pair["token_ids"])
        chosen += by_length.pop(length, [])[: PIECES_PER_BATCH // length]
        if len(chosen) >= count:
            break
    return chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=36)
    parser.add_argument("--pipeline-pairs", type=int, default=8)
    args = parser.parse_args()
    torch.set_num_threads(1)
    member = Member.from_params(Params(dict(LARGE)), vocab=Vocabulary(tokens_to_add={"labels": ["favor", "against"]}))
    encoder = member.encoder
    pairs = [member.pairs(row)[0] for row in rows_of("pstance", "train", 0)[:CORPUS]]
    tokenized = encoder.tokenize(pairs)
    encoder.run(tokenized[:1])

    name = LARGE["encoder"]
    # transformers would otherwise run this checkpoint in fp16, which most processors only emulate.
    pipeline = transformers.pipeline("text-classification", name, revision=revision_of(name), device="cpu")
    pipeline.model.float()
    states = []
    layer = pipeline.model.base_model.encoder.layer[LARGE["layer"] - 1]
    layer.output.register_forward_hook(lambda module, inputs, output: states.append(output[0].numpy()))
    inputs = [{"text": text, "text_pair": hypothesis} for text, hypothesis in pairs[: args.pipeline_pairs]]
    _, seconds = timed(pipeline, inputs)
    of_pipeline = sum(map(len, states)) / seconds

    rate = int8_rate(member.config.hidden_size)
    print(f"{processor(torch.device('cpu'))}: {rate / 1e9:.0f} billion int8 multiply-adds a second.")
    print("| | Pairs a second | Pieces a second | Times the pipeline | Share of the int8 rate |")
    print(f"| The pipeline | {len(inputs) / seconds:.1f} | {of_pipeline:.0f} | | |")
    cases = {"In a corpus": as_in_a_corpus(tokenized, args.pairs), "A few rows alone": tokenized[: args.pairs]}
    for case, chosen in cases.items():
        _, seconds = timed(encoder.run, chosen)
        pieces = sum(len(pair["token_ids"]) for pair in chosen) / seconds
        share = pieces * weights_in_layers(member.config) / rate
        print(f"| {case} | {len(chosen) / seconds:.1f} | {pieces:.0f} | {pieces / of_pipeline:.1f} | {share:.0%} |")
    exact = np.array([np.append(of_pair[0], of_pair.mean(axis=0)) for of_pair in states])
    rounded = encoder.run(tokenized[: len(exact)])
    correlation = np.corrcoef((exact - exact.mean(axis=0)).ravel(), (rounded - rounded.mean(axis=0)).ravel())[0, 1]
    print(f"The centred states in int8 and in fp32 have a correlation of {correlation:.3f}.")


if __name__ == "__main__":
    main()
