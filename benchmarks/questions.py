"""Two questions about Arabic tweets, whose default committee fine-tunes an encoder for each.

    python -m benchmarks.questions DATA [--samples 1 2] [--frozen]

DATA holds `mawqif/Mawqif_AllTargets_Train.csv`. Each sample has 400 random labels, and 800 other rows are scored.
"""

import argparse
from pathlib import Path

from allennlp_kd.fitting.recipes import OTHER_LANGUAGES
from allennlp_kd.settings import type_of
from allennlp_kd.store import storage
from allennlp_kd.store.runs import Run
from benchmarks.codebooks import CODEBOOKS
from benchmarks.other_stance import mawqif_tables
from benchmarks.speed import allennlp

FROZEN = [member for member in OTHER_LANGUAGES["best"] if type_of(member) in ("ngrams", "embeddings", "zero_shot")]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--samples", nargs="+", type=int, default=[1])
    parser.add_argument("--frozen", action="store_true", help="leave the encoder as it was pretrained")
    args = parser.parse_args()
    members = {"members": FROZEN} if args.frozen else {}
    print("| Sample | Question | Out of fold | On test rows | Its ECE | N-grams |")
    for sample in args.samples:
        folder = Path("runs/questions", f"{'frozen' if args.frozen else 'default'}_{sample}")
        folder.mkdir(parents=True, exist_ok=True)
        for part, table in zip(
            ("train", "test"), mawqif_tables(args.data, ["stance", "sentiment"], sample), strict=True
        ):
            table.to_csv(folder / f"{part}.csv", index=False)
        flags = ["--codebook", CODEBOOKS / "mawqif.yaml", "-s", folder / "run", "--recover"]
        cost = allennlp("kd-fit", folder / "train.csv", *flags, test=folder / "test.csv", seed=sample, **members)
        baselines = storage.read_json(Run(folder / "run").baseline_file)["heads"]
        for question, ngrams in zip(Run(folder / "run/gen0").result().questions, baselines, strict=True):
            scores = question.heads[0].scores["test"]
            cells = (
                f"{score:.1%}"
                for score in (
                    question.scores["validation"],
                    scores["f_micro"],
                    scores["ece"],
                    ngrams["test"]["f_micro"],
                )
            )
            print(f"| {sample} | {question.name} | {' | '.join(cells)} |")
        print(f"Sample {sample}: {cost}", flush=True)


if __name__ == "__main__":
    main()
