"""Time and memory of a whole `kd-fit` with n-grams, as the classes or the labels of one question grow tenfold.

    python -m benchmarks.many_labels [--rows 2000] [--labels 20 200] [--kinds classes several]

Each fit runs in a process of its own. The seconds are its CPU time after the imports.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from allennlp_kd.store.runs import Run

VOCABULARY = 8000
WORDS_OF_A_LABEL = 8


def write_inputs(folder: Path, rows: int, labels: int, kind: str) -> dict:
    """Writes `rows.csv`, with invented texts of about 20 words. Returns the settings that it needs."""
    generator = np.random.default_rng(0)
    letters = list("abcdefghiklmnoprstuvw")
    words = np.array(["".join(generator.choice(letters, generator.integers(3, 9))) for _ in range(VOCABULARY)])
    frequencies = 1 / np.arange(1, VOCABULARY + 1)
    telling = generator.choice(words, (labels, WORDS_OF_A_LABEL))
    records = []
    for row in range(rows):
        given = sorted({row % labels, *generator.integers(labels, size=int(kind == "several"))})
        text = [*generator.choice(words, 18, p=frequencies / frequencies.sum())]
        text += [word for label in given for word in generator.choice(telling[label], 2)]
        records.append({"text": " ".join(text), "label": "; ".join(f"topic{label}" for label in given)})
    pd.DataFrame(records).to_csv(folder / "rows.csv", index=False)
    if kind == "classes":
        return {}
    definitions = {f"topic{label}": " ".join(telling[label, :3]) for label in range(labels)}
    question = {"several": True, "labels": definitions}
    (folder / "codebook.yaml").write_text(json.dumps({"questions": {"label": question}}))
    return {"codebook": str(folder / "codebook.yaml")}


def measure(rows: int, labels: int, kind: str) -> tuple[float, float, float]:
    """Returns one fit's CPU seconds, its process's peak memory in GB, and its score."""
    from allennlp_kd import api
    from allennlp_kd.fitting.fit import CONFIG

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = write_inputs(folder, rows, labels, kind)
        started = time.process_time()
        settings |= {"train": str(folder / "rows.csv"), "members": ["ngrams"]}
        api.run_chain(CONFIG, folder / "run", settings, generations=0)
        seconds = time.process_time() - started
        score = Run(folder / "run/gen0").result().validation["f_micro"]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--labels", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--kinds", nargs="+", choices=["classes", "several"], default=["classes", "several"])
    arguments = parser.parse_args()
    print("| Kind | Labels | CPU seconds | Peak GB | Mean F1 |\n|---|---|---|---|---|")
    for kind in arguments.kinds:
        for labels in arguments.labels:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, gigabytes, score = process.submit(measure, arguments.rows, labels, kind).result()
            print(f"| {kind} | {labels} | {seconds:.0f} | {gigabytes:.2f} | {100 * score:.1f} |", flush=True)


if __name__ == "__main__":
    main()
