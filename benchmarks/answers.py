"""What a language model's published answers add to `kd-fit` and to `kd-shares`.

    python -m benchmarks.answers DATA [--parts committee student shares] [--sets politeness gwsd uk_acts]

DATA holds `politeness/requests.csv`, `gwsd/with_llm.csv` and `uk_acts/test.csv`, whose sources docs/results.md names.
No language model is asked. Every result adds a line to benchmarks/answers.jsonl and is not worked out again, so the
command can be stopped and started. It ends with the tables of docs/results.md.
"""

import argparse
import functools
import json
import logging
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold

from allennlp_kd.committee.language_model import two_members
from allennlp_kd.committee.mix import Labels, cross_fitted, fit_mix
from allennlp_kd.data.codebook import Codebook
from allennlp_kd.data.rows import Row
from allennlp_kd.fitting.fit import CONFIG, fit
from allennlp_kd.llm.columns import AnswerReader
from allennlp_kd.plugin.configs.request import request_for
from allennlp_kd.plugin.running.jobs import Start
from allennlp_kd.plugin.running.training import leaving_no_trace
from allennlp_kd.report.stored_runs import FinishedRun
from allennlp_kd.statistics.corpus import Corpus, Labelled
from allennlp_kd.statistics.corpus_shares import corpus_shares, study_of
from allennlp_kd.store import storage
from allennlp_kd.store.runs import Run

LABELS = 200
ANSWERS = 1500
SCORED = {"politeness": 1000, "gwsd": 550}
"""How many rows are set aside, the same for every sample. Of `uk_acts`, all are scored that a sample leaves."""
MODELS = {"politeness": ["gpt-4o"], "gwsd": ["gpt"], "uk_acts": ["gpt-5", "gpt-4o", "qwen2.5-7b", "llama3.2-3b"]}
CODEBOOKS = Path(__file__).with_name("codebook_files")


def table_of(folder, name):
    """Returns the distinct texts with their `label`, and the first of the set's `MODELS` as `llm`."""
    if name == "gwsd":
        table = pandas.read_csv(folder / "gwsd/with_llm.csv", dtype=str)
        table = table.rename(columns={"data_entry": "text", "gold_label": "label", "gpt_label": "gpt"})
    else:
        table = pandas.read_csv(folder / name / ("test.csv" if name == "uk_acts" else "requests.csv"), dtype=str)
    table = table.drop_duplicates("text").fillna("")
    return table[["text", "label", *MODELS[name]]].assign(llm=table[MODELS[name][0]]).to_dict("records")


def split(rows, name, sample):
    """Returns labelled, further and scored rows. The labelled ones hold three of each label, which kd-fit needs."""
    rows = random.Random(0).sample(rows, len(rows))
    scored = rows[: SCORED.get(name, 0)]
    rows = random.Random(sample).sample(rows[len(scored) :], len(rows) - len(scored))
    seen = Counter()
    needed = []
    others = []
    for row in rows:
        seen[row["label"]] += 1
        (needed if seen[row["label"]] <= 3 else others).append(row)
    rows = needed + others
    return rows[:LABELS], rows[LABELS:], scored or rows[LABELS:]


def written(path, rows):
    pandas.DataFrame(rows)[["text", "label", "llm"]].to_csv(path, index=False)
    return str(path)


def fitted(folder, labelled, unlabelled, scored, sample, **settings):
    """Runs `kd-fit`, and returns its summary."""
    sheet = [*labelled, *(row | {"label": ""} for row in unlabelled)]
    files = {"train": written(folder / "sheet.csv", sheet), "test": written(folder / "test.csv", scored)}
    request = request_for(CONFIG, files | {"effort": "quick", "seed": sample, "linear_baseline": False} | settings)
    with leaving_no_trace():
        fit(request, folder / "run", None, Start(recover=True))
    return Run(folder / "run").summary()


def answers_of(rows, model, labels):
    reader = AnswerReader([model], Codebook.of_labels(labels))
    (answers,) = reader.read([Row("", cells=((model, row[model]),)) for row in rows])
    return answers


def macro_f1(gold, predicted):
    """A blank answer counts as a miss."""
    return float(f1_score(gold, predicted, labels=np.unique(gold), average="macro"))


def committee(folder, rows, name, sample):
    """Scores the answers alone, and the committee without and with them."""
    labelled, _, scored = split(rows, name, sample)
    results = {}
    for model in MODELS[name]:
        own = folder / model
        own.mkdir(exist_ok=True)
        known, test = ([row | {"llm": row[model]} for row in part] for part in (labelled, scored))
        fitted(own, known, [], test, sample)
        without = FinishedRun(Run(own / "run").without_llm).predictions("test")
        with_answers = FinishedRun(Run(own / "run").committee)
        lines = storage.read_lines(with_answers.stored.predictions_file("test"))
        no_copies = [row for row, line in zip(scored, lines, strict=True) if line.get("scored", True)]
        answers = answers_of(no_copies, model, with_answers.result.task.labels)
        results["without"] = macro_f1(without.gold, without.predicted)
        results[f"{model} alone"] = macro_f1(without.gold, answers.chosen)
        results[f"with {model}"] = macro_f1(without.gold, with_answers.predictions("test").predicted)
        results.setdefault("ECE with", with_answers.result.test["ece"])
    return results


def student(folder, rows, name, sample):
    """Scores a student that is taught with `ANSWERS` answers on further rows. It has a codebook, as `kd-ask` has."""
    labelled, further, scored = split(rows, name, sample)
    codebook = str(CODEBOOKS / f"{name}.yaml")
    summary = fitted(folder, labelled, further[:ANSWERS], scored, sample, codebook=codebook, keep="student")
    with_answers, taught = summary.generations
    return {
        "without": summary.without_llm.test["f_micro"],
        "with": with_answers.test["f_micro"],
        "student": taught.test["f_micro"],
    }


def _probabilities(features, answers, chosen, gold):
    """Returns every row's probabilities from a regression on words with the answers, out of fold for `chosen`."""

    def logits_of(learnt, scored):
        scores = RidgeClassifier().fit(features[chosen[learnt]], gold[learnt]).decision_function(features[scored])
        return np.column_stack([-scores, scores])

    folds = list(StratifiedKFold(5).split(gold, gold))
    known = np.zeros((len(gold), 2))
    for train, held in folds:
        known[held] = logits_of(train, chosen[held])
    logits = logits_of(slice(None), slice(None))
    logits[chosen] = known
    members = two_members(logits, answers, 1.0)
    mix, temperature, out_of_fold = cross_fitted(
        fit_mix, members[:, chosen], Labels.equally_weighted(np.eye(2)[gold]), folds
    )
    logits = mix(members) / temperature
    logits[chosen] = out_of_fold
    return softmax(logits, axis=1)


@functools.cache
def _words(texts):
    return TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(texts)


def shares(table, sample):
    """Estimates the second label's share of the whole set from one random sample, with the functions of `kd-shares`."""
    labels = sorted({row["label"] for row in table})
    gold = np.array([labels.index(row["label"]) for row in table])
    truth = np.eye(len(labels))[gold]
    chosen = np.random.default_rng(sample).choice(len(table), LABELS, replace=False)
    features = _words(tuple(row["text"] for row in table))
    probabilities = _probabilities(features, answers_of(table, "llm", labels), chosen, gold[chosen])
    zeros = np.zeros(len(table), int)
    numbers = np.arange(len(table))
    unweighted = {"hashes": numbers, "lengths": zeros + 1, "weights": np.ones(len(table)), "clusters": numbers}
    corpus = Corpus(numbers, zeros, zeros, {}, probabilities, zeros == 0, zeros != 0, zeros - 1, **unweighted)
    known = zeros[chosen]
    labelled = Labelled(chosen, known, known, probabilities[chosen], truth[chosen], known != 0, True, [None] * LABELS)
    (estimate,) = corpus_shares(study_of(corpus, labelled), {}).estimates
    return {
        "holds": float(estimate.low[1] <= gold.mean() <= estimate.high[1]),
        "width": float(estimate.high[1] - estimate.low[1]),
        "error": float(estimate.share[1] - gold.mean()),
        "error of the labels alone": float(gold[chosen].mean() - gold.mean()),
        "prediction-powered": float(estimate.method == "ppi"),
    }


def print_tables(lines):
    found = defaultdict(lambda: defaultdict(list))
    for line in lines:
        for key, value in line["results"].items():
            found[line["part"], line["set"]][key].append(100 * value)
    for (part, name), results in sorted(found.items()):
        cells = [f"{key} {np.mean(values):.1f} ± {np.std(values):.1f}" for key, values in results.items()]
        if part == "shares":
            squares = [np.mean(np.square(results[key])) for key in ("error of the labels alone", "error")]
            cells.append(f"a label is worth {squares[0] / squares[1]:.2f}")
        print(f"{part}, {name}, {len(next(iter(results.values())))} samples: {'; '.join(cells)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="*", default=["committee", "shares", "student"])
    parser.add_argument("--sets", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--draws", type=int, default=1000, help="for shares")
    parser.add_argument("--results", type=Path, default=Path("benchmarks/answers.jsonl"))
    parser.add_argument("--runs", type=Path, help="keep the runs in this folder")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    args.results.touch()
    lines = [json.loads(line) for line in args.results.read_text(encoding="utf-8").splitlines()]

    def measure(part, name, table, sample):
        if part == "shares":
            return shares(table, sample)
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.runs or Path(scratch)) / f"{part}_{name}_{sample}"
            folder.mkdir(parents=True, exist_ok=True)
            if part == "committee":
                return committee(folder, table, name, sample)
            return student(folder, table, name, sample)

    for part in args.parts:
        samples = args.draws if part == "shares" else args.samples
        for name in args.sets if part == "committee" else [name for name in args.sets if name in SCORED]:
            table = table_of(args.data, name)
            done = {line["sample"] for line in lines if (line["part"], line["set"]) == (part, name)}
            for sample in sorted(set(range(1, samples + 1)) - done):
                results = {key: round(value, 4) for key, value in measure(part, name, table, sample).items()}
                lines.append({"part": part, "set": name, "sample": sample, "results": results})
                with args.results.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(lines[-1]) + "\n")
    print_tables(lines)


if __name__ == "__main__":
    main()
