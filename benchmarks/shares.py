"""Are corrected shares closer than counted ones, and do their intervals cover the truth?

    python benchmarks/shares.py RUN...

Each run's test rows are resampled to a mix of 70, 20 and 10%, with the three labels taking turns. The
correction comes from its validation rows, as in `kd-predict --shares`.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from allennlp_kd.metrics.class_mix import shares
from allennlp_kd.report import stored_runs

MIX, ROWS, DRAWS = (0.7, 0.2, 0.1), 500, 20


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="+", type=Path)
    (data,), _ = stored_runs.load(parser.parse_args().directories)
    generator, counted, corrected, covered, widths = np.random.default_rng(0), [], [], [], []
    for replicate in data.featured.replicates:
        known, rows = replicate.kept.predictions("validation"), replicate.kept.predictions("test")
        for truth, _ in itertools.product(map(np.array, itertools.permutations(MIX)), range(DRAWS)):
            weights = (truth / np.bincount(rows.gold))[rows.gold]
            drawn = generator.choice(len(weights), ROWS, p=weights)
            found = shares(rows.probabilities[drawn], known.probabilities, known.gold)
            counted.append(abs(found.counted - truth))
            corrected.append(abs(found.corrected - truth))
            covered.append((found.low <= truth) & (truth <= found.high))
            widths.append(found.high - found.low)
    print(f"{len(counted)} samples. Mean error: counted {np.mean(counted):.1%}, corrected {np.mean(corrected):.1%}.")
    print(f"The 95% intervals covered {np.mean(covered):.1%} of the true shares, and were {np.mean(widths):.1%} wide.")


if __name__ == "__main__":
    main()
