"""Times kd-fit's exported students beside SetFit and n-grams. Run it on a quiet machine.

    python -m benchmarks.export_speeds [--rows 20000]

The models are those of `python -m benchmarks.quality --data pstance --labels 400 --samples 1 --methods small`. Each
speed is that of a whole command on P-Stance's rows, with all cores. The slow models get fewer rows.
"""

import argparse
import itertools
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers
import torch

from allennlp_kd.fitting.small_student import LAYERS
from allennlp_kd.model.onnx_encoder import cores
from allennlp_kd.store import storage
from benchmarks.int8_rate import int8_rate
from benchmarks.quality import LABELS, rows_of
from benchmarks.shipping import KD_RUN, PEERS
from benchmarks.speed import MINILM, allennlp, measure, processor, write_rows

WIDTH = 384


def rows_per_second(runs, folder, count):
    """Prints what each model takes, and returns its speed."""
    numbered = zip(range(count), itertools.cycle(rows_of("pstance", "train", 0)))
    rows = [replace(row, first=f"{row.first} {number}", label="") for number, row in numbered]
    allennlp("kd-fit", runs / "train.csv", "-s", folder / "ngrams", members=["ngrams"])
    exports = {
        "The student": (runs / "small/gen1", [], count // 10),
        "The student in fp32": (runs / "small/gen1", ["--precision", "fp32"], count // 20),
        "The small student": (runs / "small/gen2", [], count),
        "N-grams": (folder / "ngrams", [], count),
    }
    speeds = {}
    for name, (run, flags, used) in exports.items():
        allennlp("kd-export", run, folder / name, "--format", "onnx", *flags)
        file = write_rows(folder / "rows.csv", rows[:used])
        cost = measure(KD_RUN, "predict", folder / name, file, "--output", folder / f"{name}.csv")
        speeds[name] = used / cost.seconds
        size = sum(file.stat().st_size for file in (folder / name).rglob("*") if file.is_file()) / 1e6
        precision = json.loads((folder / name / "kd.json").read_bytes())["precision"]
        print(f"{name}: {precision}, {size:.1f} MB; {used:,} rows {cost}: {speeds[name]:,.1f} rows/s", flush=True)

    file = write_rows(folder / "rows.csv", rows)
    cost = measure(".venv-setfit/bin/python", PEERS, "setfit", MINILM, file, folder / "out.csv")
    speeds["SetFit"] = count / cost.seconds
    print(f"SetFit: {count:,} rows {cost}: {speeds['SetFit']:,.1f} rows/s", flush=True)

    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "The small student/tokenizer.json"))
    pieces = np.mean([len(tokenizer.encode(row.first, row.second)) for row in rows])
    share = speeds["The small student"] * pieces * LAYERS * 12 * WIDTH**2 / (cores() * int8_rate(WIDTH))
    print(f"With {pieces:.0f} pieces a row, the small student reaches {share:.0%} of the int8 rate.")
    return speeds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--runs", type=Path, default=Path(f"runs/shipping/pstance_{LABELS}_1"))
    args = parser.parse_args()
    print(f"{processor(torch.device('cpu'))}, ONNX Runtime {onnxruntime.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        speeds = rows_per_second(args.runs, Path(folder), args.rows)
    storage.write_json(Path("runs/speeds.json"), speeds)


if __name__ == "__main__":
    main()
