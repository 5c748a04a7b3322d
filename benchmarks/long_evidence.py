"""Whether an untrained entailment member does better to read long evidence sentence by sentence.

    python -m benchmarks.long_evidence FILE...

It scores a sample of each file's rows whose evidence is longer than the two sentences that are otherwise read.
"""

import sys

import numpy as np
from allennlp.data import Vocabulary
from sklearn.metrics import accuracy_score, f1_score

from allennlp_kd.committee.entailment import Entailment
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.evidence import sentences_of, shortened, with_evidence
from allennlp_kd.data.labels import FEVER, LabelSet
from allennlp_kd.data.sampling import sample
from allennlp_kd.readers.selection import Parts

ROWS, KEPT = 400, 2
READINGS = {
    "the two nearest together": {"sentences": 0},
    "the three nearest, each alone": {"together": False},
    "both, averaged": {},
}


def main(paths):
    for path in paths:
        rows = Parts().resolved(list(ClaimLayout().rows(path)), LabelSet(FEVER), path)
        rows = sample([row for row in rows if len(sentences_of(row)) > KEPT], ROWS, 0)
        rows, gold = [with_evidence(row, shortened(row, KEPT)) for row in rows], [row.label for row in rows]
        labels = [label for label in FEVER if label in gold]
        print(f"{path}: {len(rows)} rows, of which the commonest label has {max(map(gold.count, labels))}")
        for name, options in READINGS.items():
            member = Entailment(Vocabulary(tokens_to_add={"labels": labels}), task="verification", **options)
            predicted = np.array(labels)[member.logits(rows).argmax(axis=1)]
            scores = accuracy_score(gold, predicted), f1_score(gold, predicted, average="macro")
            print("  {}: accuracy {:.3f}, macro F1 {:.3f}".format(name, *scores))


if __name__ == "__main__":
    main(sys.argv[1:])
