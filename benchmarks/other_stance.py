"""The committee on stance data that chose nothing of its recipe: in another language, and on unseen targets.

    python -m benchmarks.other_stance DATA [--sets mawqif vast] [--samples 1 2]

DATA holds `mawqif/Mawqif_AllTargets_Train.csv`, and `vast/train.csv` and `vast/val.csv` in the layout of
github.com/chenyez/TTS. Mawqif gets 400 random labels, and 800 other rows are scored. VAST gets all the labels of its
training file, and its validation rows of unseen targets are scored.
"""

import argparse
from pathlib import Path

import pandas

from allennlp_kd.store import storage
from allennlp_kd.store.runs import Run
from benchmarks.quality import LABELS, SCORED
from benchmarks.speed import allennlp

SCORED_LABELS = {"mawqif": ["favor", "against"], "vast": ["favor", "against", "none"]}


def mawqif_tables(folder, questions, sample):
    table = pandas.read_csv(folder / "mawqif/Mawqif_AllTargets_Train.csv", na_filter=False)
    table = table[["text", "target", *questions]].sample(frac=1, random_state=0)
    return table[SCORED:].sample(LABELS, random_state=sample), table[:SCORED]


def tables_of(folder, name, sample):
    """Returns the labelled rows, and the scored ones, which are the same for every sample."""
    if name == "vast":
        train, validation = (pandas.read_csv(folder / f"vast/{part}.csv", na_filter=False) for part in ("train", "val"))
        return train, validation[validation["seen?"] == 0]
    return mawqif_tables(folder, ["stance"], sample)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SCORED_LABELS, default=list(SCORED_LABELS))
    parser.add_argument("--samples", nargs="+", type=int, default=[1])
    args = parser.parse_args()
    print("| Set | Sample | Committee | Its ECE | N-grams |")
    for name in args.sets:
        for sample in args.samples:
            folder = Path("runs/other_stance", f"{name}_{sample}")
            folder.mkdir(parents=True, exist_ok=True)
            for part, table in zip(("train", "test"), tables_of(args.data, name, sample), strict=True):
                table.to_csv(folder / f"{part}.csv", index=False)
            given = {"test": folder / "test.csv", "seed": sample, "scored_labels": SCORED_LABELS[name]}
            allennlp("kd-fit", folder / "train.csv", "-s", folder / "run", "--recover", **given)
            scores = Run(folder / "run/gen0").result().test
            ngrams = storage.read_json(Run(folder / "run").baseline_file)["test"]["f_micro"]
            print(f"| {name} | {sample} | {scores['f_micro']:.1%} | {scores['ece']:.1%} | {ngrams:.1%} |", flush=True)


if __name__ == "__main__":
    main()
