"""Runs a chain inside another program, and leaves that program's state as it was."""

import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from allennlp_kd import memory, runs
from allennlp_kd.experiments import preflight
from allennlp_kd.experiments.chain import Chain
from allennlp_kd.readers.pair_reader import forget_files


def run_chain(
    config: str | Path, directory: Path, settings: Mapping[str, Any], generations: int, recover: bool, force: bool
) -> runs.Summary:
    states = random.getstate(), np.random.get_state()
    forget_files()
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())), memory.holding(settings) as named:
            return Chain(
                preflight.prepare(config, named, rules=runs.rules_of(directory, recover)), directory, generations
            ).run(recover, force)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        forget_files()
