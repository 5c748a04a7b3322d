"""kd-fit with a codebook: many topics, several labels and an ordered scale, from 400 random labels.

    python -m benchmarks.codebooks DATA [--sets uk_acts morals manifestos] [--samples 1 2 3] [--methods standard setfit]

DATA holds `uk_acts/`, `morals/` and `manifestos/`, whose sources docs/results.md names. Every finished run adds a
line to benchmarks/codebooks.jsonl and is not repeated, so the command can be stopped and started again. SetFit
runs on the first sample alone.
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
import pandas
from sklearn.metrics import f1_score

from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.store import storage
from allennlp_kd.store.runs import Run
from benchmarks.speed import allennlp, measure

LABELS = 400
SCORED = 600
CODEBOOKS = Path(__file__).with_name("codebook_files")
SETS = ["uk_acts", "morals", "manifestos", "manifestos without order"]


def tables_of(folder, name):
    """Returns the rows to draw labels from, and the scored ones, which are the same for every sample."""
    if name == "manifestos":
        table = pandas.read_csv(folder / "manifestos/economy.csv").drop_duplicates("text").drop(columns="uid")
        table = table.rename(columns={"label": "economy"}).sample(frac=1, random_state=0)
        return table[SCORED:], table[:SCORED]
    train, test = (pandas.read_csv(folder / name / f"{part}.csv") for part in ("train", "test"))
    if name == "uk_acts":
        train, test = (table[["text", "label"]].rename(columns={"label": "topic"}) for table in (train, test))
    return train, test.sample(SCORED, random_state=0)


def with_setfit(folder, test, sample):
    measure(".venv-setfit/bin/python", Path(__file__).with_name("setfit_peer.py"), folder, sample)
    predicted = pandas.DataFrame(storage.read_json(folder / "setfit.json"))
    gold = test[predicted.columns].squeeze(axis=1).to_numpy()
    predicted = predicted.squeeze(axis=1).to_numpy()
    found = {"macro F1": f1_score(gold, predicted, average="macro")}
    if gold.ndim == 1:
        found["accuracy"] = np.mean(gold == predicted)
    if "economy" in test:
        found["error"] = np.abs(gold - predicted).mean()
    return found


def scores_of(data, name, sample, method):
    """`method` is `setfit`, or an effort of kd-fit."""
    folder = Path("runs/codebooks", f"{name.replace(' ', '_')}_{method}_{sample}")
    folder.mkdir(parents=True, exist_ok=True)
    train, test = tables_of(data, name.split()[0])
    train.sample(LABELS, random_state=sample).to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    if method == "setfit":
        return with_setfit(folder, test, sample)
    codebook = read_codebook(CODEBOOKS / f"{name.split()[0]}.yaml").to_json()
    if name.endswith("without order"):
        codebook["questions"]["economy"]["ordered"] = False
    (folder / "codebook.yaml").write_text(json.dumps(codebook), encoding="utf-8")
    flags = ["--codebook", folder / "codebook.yaml", "--effort", method, "-s", folder / "run", "--recover"]
    allennlp("kd-fit", folder / "train.csv", *flags, test=folder / "test.csv", seed=sample)

    result = Run(folder / "run/gen0").result()
    baseline = storage.read_json(Run(folder / "run").baseline_file)
    if name == "morals":
        return {"macro F1": result.test["f_micro"], "n-grams macro F1": baseline["test"]["f_micro"]}
    found = {}
    for model, scores in (("", result.test), ("n-grams ", baseline["test"])):
        found |= {f"{model}accuracy": scores["accuracy"], f"{model}macro F1": scores["macro_f1"]}
    if name != "uk_acts":
        records = Run(folder / "run/gen0").predictions("test")
        gold = np.array([int(record["label"]) for record in records])
        predicted = np.array([int(max(record["logits"], key=record["logits"].get)) for record in records])
        found |= {
            "error": np.abs(gold - predicted).mean(),
            "error of the median": np.abs(gold - np.median(gold)).mean(),
        }
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--samples", nargs="*", type=int, default=[1, 2, 3])
    parser.add_argument("--methods", nargs="+", default=["standard", "setfit"])
    parser.add_argument("--results", type=Path, default=Path(__file__).with_suffix(".jsonl"))
    args = parser.parse_args()
    args.results.touch()
    for method, sample, name in itertools.product(args.methods, args.samples, args.sets):
        if method == "setfit" and (sample > 1 or name.endswith("without order")):
            continue
        run = {"set": name, "method": method, "sample": sample}
        if not any(run.items() <= record.items() for record in storage.read_lines(args.results)):
            found = {key: round(float(value), 4) for key, value in scores_of(args.data, name, sample, method).items()}
            with args.results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(run | found) + "\n")
    records = pandas.DataFrame(storage.read_lines(args.results)).drop(columns="sample")
    print(records.groupby(["set", "method"]).agg(["mean", "std", "count"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
