"""Does a group gain where its lexical rival leans on names? It reads finished runs of the study gl_full.

    python -m benchmarks.name_flips DIRECTORY...

The new domain's test rows are parted by whether the lexical model's answer flips when the names are swapped. Rows that
flip are also those of which it is unsure, so the lexical model of another seed stands beside the group as a control.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from allennlp_kd import api
from allennlp_kd.delex.tagging import Tagger
from allennlp_kd.plugin.results.extra_evaluations import with_new_names
from allennlp_kd.report import stored_runs
from allennlp_kd.report.score_tables import spread
from benchmarks.papers import groups_and_rivals, show

PART = "target_test"


def is_right(run):
    predictions = run.predictions(PART)
    return (predictions.predicted == predictions.gold).astype(float)


def figures_of(group, lexical, control):
    predictions = lexical.predictions(PART)
    model = api.load(lexical.stored.directory)
    rows = [model.reader.layout.row(record, PART) for record in predictions.records]
    swapped = model.logits(with_new_names(rows, Tagger(["oa_ner"]))).argmax(axis=1)
    flips = swapped != predictions.predicted
    right = is_right(lexical)
    figures = {
        "Rows that flip": flips.mean(),
        "The lexical model's gain from swapping": np.mean(swapped == predictions.gold) - right.mean(),
    }
    for name, other in (("The group's gain", group), ("Another lexical seed's gain", control)):
        gains = is_right(other) - right
        figures[f"{name}, on rows that flip"] = gains[flips].mean()
        figures[f"{name}, on the others"] = gains[~flips].mean()
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="+", type=Path)
    data_sets, _ = stored_runs.load(parser.parse_args().directories)
    for data in data_sets:
        replicates = [replicate for method in data.methods for replicate in method.replicates]
        for title, groups, alone in groups_and_rivals(replicates):
            print(f"\n{data.name}, {title}")
            by_seed = defaultdict(list)
            for group, lexical, control in zip(groups, alone, [*alone[1:], alone[0]], strict=True):
                for name, value in figures_of(group.kept, lexical.kept, control.kept).items():
                    by_seed[name].append(value)
            for name, values in by_seed.items():
                show(name, spread(values))


if __name__ == "__main__":
    main()
