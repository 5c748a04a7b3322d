"""Can FEVER's made-up evidence be told from gold evidence without reading its words?

    python benchmarks/shortcuts.py [data/fever] [--hearsay SHARE]

A gradient-boosted classifier sees only length, sentence count and punctuation, on balanced classes.
It is fitted on the training part and scored on the held-out ones. Chance is 50%.
"""

import argparse
import random
import sys
from dataclasses import replace
from pathlib import Path

from sklearn.ensemble import HistGradientBoostingClassifier

from allennlp_kd.corpora.hearsay import with_hearsay
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.evidence import sentences_of
from allennlp_kd.data.labels import FNC, LabelSet
from allennlp_kd.data.rows import Row

MARKS = [*".,;:!?()[]\"'`-/", " ,", " .", "( ", " )", " - ", "-LRB-"]
TOLERANCE = 0.05


def features(row: Row) -> list[float]:
    text, count = row.second, len(sentences_of(row))
    return [len(text), len(text.split()), count, len(text) / count, *map(text.count, MARKS)]


def balanced(rows: list[Row], sources: tuple[str, ...]) -> tuple[list[list[float]], list[bool]]:
    made = [row for row in rows if row.evidence_source in sources]
    gold = random.Random(0).sample([row for row in rows if row.evidence_source is None], len(made))
    return list(map(features, made + gold)), [True] * len(made) + [False] * len(gold)


def rewritten(rows: list[Row], share: float) -> list[Row]:
    labels = LabelSet(FNC)
    return with_hearsay([replace(row, label=labels.resolve(row)) for row in rows], labels, share, seed=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("data/fever"))
    parser.add_argument("--hearsay", type=float, help="first rewrite this share of every part, as the setting does")
    args = parser.parse_args()
    parts = {name: ClaimLayout().rows(args.folder / f"{name}.jsonl") for name in ("train", "validation", "test")}
    if args.hearsay:
        parts = {name: rewritten(rows, args.hearsay) for name, rows in parts.items()}
    worst = 0.0
    print(f"{'gold against':<22}{'validation':>12}{'test':>12}")
    for sources in (("retrieved", "random"), ("retrieved",), ("random",)):
        classifier = HistGradientBoostingClassifier(random_state=0).fit(*balanced(parts["train"], sources))
        scores = [classifier.score(*balanced(parts[name], sources)) for name in ("validation", "test")]
        print(f"{' and '.join(sources):<22}{scores[0]:>12.1%}{scores[1]:>12.1%}")
        worst = max(worst, *(abs(score - 0.5) for score in scores))
    print(f"Furthest from chance: {100 * worst:.1f} points; the limit is {100 * TOLERANCE:.0f}.")
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
