"""What does `kd-predict --priors estimate` do to the scores in another domain?

    python benchmarks/priors.py RUN... [--part target_validation]

The priors are estimated from the very rows that are scored, without their labels.
"""

import argparse
from pathlib import Path

import numpy as np

from allennlp_kd.plugin.archives import archive
from allennlp_kd.report import stored_runs
from allennlp_kd.report.score_tables import spread
from allennlp_kd.statistics.class_mix import estimate_priors, under_priors
from allennlp_kd.statistics.classification import f1_by_label


def scores(run, part):
    """Accuracy and macro F1, as predicted and then under the estimated priors."""
    rows, trained = run.predictions(part), np.array(archive.read_card(run.stored.directory).head.priors)
    adjusted = under_priors(rows.probabilities, trained, estimate_priors(rows.probabilities, trained))
    return [
        score
        for predicted in (rows.predicted, adjusted.argmax(axis=1))
        for score in (np.mean(predicted == rows.gold), f1_by_label(rows.gold, predicted, len(trained)).mean())
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--part", default="target_test")
    args = parser.parse_args()
    for data in stored_runs.load(args.directories)[0]:
        for method in data.methods:
            cells = map(
                spread, zip(*(scores(replicate.kept, args.part) for replicate in method.replicates), strict=True)
            )
            print("{}, {}: {} ({}); with estimated priors {} ({})".format(data.name, method.name, *cells))


if __name__ == "__main__":
    main()
