"""kd-fit on claims, out of fold: WiCE, HealthVer, and 400 rows each of FNC-1 and COVID-Fact.

    python -m benchmarks.claims FOLDER [--earlier CHECKOUT] [--data wice ...] [--seed 1] [--runs runs/claims]

FOLDER holds each set's files as their authors publish them: wice/, fnc1/, healthver/ and covidfact/. A finished run is
not repeated. `--earlier` fits the same rows with another checkout too, such as an earlier release. The score is
balanced accuracy for WiCE, and otherwise macro F1. `--data reading` measures only how sentences are chosen.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path
from unittest import mock

import numpy as np
from allennlp.common import Params
from allennlp.data import Vocabulary
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, f1_score

from allennlp_kd.committee.member import Member
from allennlp_kd.committee.zero_shot import CLAIM_CALIBRATIONS, LARGE, Calibration
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.evidence import Document, sentences_of, shortened, with_evidence
from allennlp_kd.data.prose import normalise
from allennlp_kd.data.rows import Row
from allennlp_kd.statistics.calibration import ece
from allennlp_kd.store import storage
from benchmarks import no_labels
from benchmarks.domains import covidfact

LABELS = 400
RESAMPLES = 500
CLAIMS_TO_TIME = 30
WITHOUT_LABELS = "wice_without_labels"
SETS = ("wice", WITHOUT_LABELS, "fnc", "healthver", "covidfact")


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def rows_of(name, folder):
    if name.startswith("wice"):
        rows = storage.read_lines(folder / "wice/dev.jsonl")
        return [row | {"label": "supports" if row["label"] == "supported" else "nei"} for row in rows]
    if name == "fnc":
        bodies = {row["Body ID"]: row["articleBody"] for row in table(folder / "fnc1/train_bodies.csv")}
        return [
            {"claim": row["Headline"], "evidence": bodies[row["Body ID"]], "label": row["Stance"]}
            for row in table(folder / "fnc1/train_stances.csv")
        ]
    if name == "healthver":
        return table(folder / "healthver/healthver_dev.csv")
    return covidfact(folder / "covidfact/train.tsv")


def sample(records):
    return random.Random(0).sample(records, LABELS) if len(records) > LABELS else records


def row_of(record):
    return ClaimLayout().row({key: record[key] for key in ("claim", "evidence")}, "")


def fit(name, records, runs, code, seed):
    """Returns each row's gold label, calibrated probabilities and unit of the folds."""
    run, file = runs / name, runs / f"{name}.jsonl"
    storage.write_lines(file, ({key: record[key] for key in ("claim", "evidence", "label")} for record in records))
    flags, part = [file, "--set", f"seed={seed}"], "validation"
    if name == WITHOUT_LABELS:
        blank = runs / "blank.jsonl"
        # They must be English and no test rows. No student is taught, so nothing else about them matters.
        others = ({"claim": record["meta"]["claim_context"], "evidence": "It is so."} for record in records[:8])
        storage.write_lines(blank, others)
        flags = ["--unlabelled", blank, "--test", file, "--set", "labels=supports,nei", "--set", "max_length=512"]
        part = "test"
    if not (run / "summary.json").is_file():
        command = [sys.executable, "-m", "allennlp", "kd-fit", *flags, "-s", run, "--generations", "0", "--recover"]
        subprocess.run(command, check=True, cwd=code, env=os.environ | {"PYTHONPATH": str(code)}, stdout=sys.stderr)
    lines = list(storage.read_lines(run / f"gen0/predictions/{part}.jsonl"))
    labels = list(lines[0]["logits"])
    logits = np.array([list(line["logits"].values()) for line in lines])
    temperature = storage.read_json(run / "gen0/result.json")["temperature"]
    gold = np.array([labels.index(line["label"]) for line in lines])
    return gold, softmax(logits / temperature, axis=1), np.array([line.get("unit") for line in lines])


def score(name, gold, probabilities):
    if name.startswith("wice"):
        return 100 * balanced_accuracy_score(gold, probabilities.argmax(axis=1))
    return 100 * f1_score(gold, probabilities.argmax(axis=1), average="macro")


def with_interval(measure, units):
    """Returns what `measure` gives for the positions of all rows, and its 95% interval over whole units."""
    groups = [np.flatnonzero(units == unit) for unit in np.unique(units)]
    generator = random.Random(0)
    draws = (np.concatenate(generator.choices(groups, k=len(groups))) for _ in range(RESAMPLES))
    low, high = np.percentile(list(map(measure, draws)), [2.5, 97.5])
    return f"{measure(np.arange(len(units))):.1f} ({low:.1f} to {high:.1f})"


def print_scores(name, fitted, earlier):
    gold, probabilities, units = fitted
    commonest = np.tile(np.bincount(gold), (len(gold), 1))

    def own(rows):
        return score(name, gold[rows], probabilities[rows])

    cells = [name, f"{score(name, gold, commonest):.1f}", with_interval(own, units)]
    cells.append(f"{100 * ece(probabilities, gold):.1f}")
    if earlier:
        earlier_gold, theirs, _ = earlier
        cells.append(f"{score(name, earlier_gold, theirs):.1f}")
        cells.append(with_interval(lambda rows: own(rows) - score(name, earlier_gold[rows], theirs[rows]), units))
    print(f"| {' | '.join(cells)} |", flush=True)


def teacher(**options):
    vocab = Vocabulary(tokens_to_add={"labels": ["nei", "supports"]})
    return Member.from_params(Params(LARGE | options), vocab=vocab, task="verification", max_length=512)


class Verdicts(no_labels.Answers):
    """One set's labels, which are 1 for a supported claim, and the checkpoint's margins."""

    def logits(self, calibration):
        supported = self.margins / calibration.temperature + calibration.bias
        return np.column_stack([-supported, supported])


def print_calibration(folder):
    """Fits `CLAIM_CALIBRATIONS` without WiCE, and prints what they do there."""
    with mock.patch.dict(CLAIM_CALIBRATIONS, clear=True):
        pretrained = teacher(pretrained_head=True)
    verdicts = []
    with pretrained.caching("fp32"):
        for name in ("wice", "healthver", "covidfact"):
            records = sample(rows_of(name, folder))
            rows = [with_evidence(row, shortened(row, 6, "cover")) for row in map(row_of, records)]
            gold = np.array([record["label"].lower().startswith("support") for record in records], int)
            verdicts.append(Verdicts(None, gold, pretrained.logits(rows)[:, 1].astype(float)))
    wice, *others = verdicts
    for calibration in (Calibration(), no_labels.fitted(others)):
        probabilities = softmax(wice.logits(calibration), axis=1)
        print(
            f"With a temperature of {calibration.temperature:.1f} and a bias of {calibration.bias:.2f}, WiCE scores "
            f"{score('wice', wice.gold, probabilities):.1f}, with an ECE of {100 * ece(probabilities, wice.gold):.1f}."
        )


def print_supporting_sentences(records):
    """Prints how often the kept sentences hold one of WiCE's sets, among the claims that have any."""
    records = [record for record in records if any(record["supporting_sentences"])]
    rows = list(map(row_of, records))
    for rule, count in (("nearest", 2), ("nearest", 6), ("cover", 6), ("cover", 12)):
        held = 0
        for record, row in zip(records, rows, strict=True):
            kept = " ".join(shortened(row, count, rule) or sentences_of(row))
            sets = filter(None, record["supporting_sentences"])
            held += any(all(normalise(record["evidence"][i]) in kept for i in numbers) for numbers in sets)
        print(f"{rule}, {count} sentences: a whole set for {held / len(records):.1%} of {len(records)} claims")


def print_times(records):
    """Prints the cost of a claim's own page joined to the next nine, beside that of each of those alone."""
    pages = [record["evidence"] for record in records]
    reader = teacher()
    reader.encoder.outputs([("It loads.", "It runs.")])
    for joined in (1, 10):
        starts = range(0, len(pages) // 10 * 10, joined)
        seconds = []
        for repeat in range(3):
            # A sentence more keeps any cache from knowing the document.
            documents = [[*chain.from_iterable(pages[i : i + joined]), f"{joined}x{repeat}"] for i in starts]
            started = time.process_time()
            kept = [Document(page).cover(records[i]["claim"], 6) for i, page in zip(starts, documents, strict=True)]
            seconds.append((time.process_time() - started) / len(kept))
        rows = [Row(records[i]["claim"], " ".join(sentences)) for i, sentences in zip(starts, kept, strict=True)]
        started = time.process_time()
        reader.logits(rows[:: 10 // joined][:CLAIMS_TO_TIME])
        reading = (time.process_time() - started) / CLAIMS_TO_TIME
        print(f"{joined} page(s): {1000 * min(seconds):.1f} ms to choose, and {1000 * reading:.0f} ms in the teacher")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", nargs="*", choices=(*SETS, "reading"), default=(*SETS, "reading"))
    parser.add_argument("--runs", type=Path, default=Path("runs/claims"))
    parser.add_argument("--earlier", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    runs = args.runs.resolve() / str(args.seed)
    print("| Data | The commonest label | kd-fit | Its ECE | The earlier one | The gain |")
    for name in filter(SETS.__contains__, args.data):
        records = rows_of(name, args.folder)
        records = records if name == "healthver" else sample(records)
        is_compared = args.earlier and name != WITHOUT_LABELS
        earlier = is_compared and fit(name, records, runs / "earlier", args.earlier.resolve(), args.seed)
        print_scores(name, fit(name, records, runs / "now", Path(__file__).parents[1], args.seed), earlier)
    if WITHOUT_LABELS in args.data:
        print_calibration(args.folder)
    if "reading" in args.data:
        wice = rows_of("wice", args.folder)
        print_supporting_sentences(wice)
        print_times(wice)


if __name__ == "__main__":
    main()
