"""Times a chain, a group and bulk prediction against their rivals. Run it on a quiet machine.

    python -m benchmarks.speed [--quick] [--only chain memory group bulk scaling]

It needs `allennlp kd-data` for covid19, and for the group and scaling fever and am.
"""

import argparse
import csv
import itertools
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import transformers

from allennlp_kd.data.labels import STANCE, LabelSet
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.plugin.models import hardware
from allennlp_kd.readers.selection import Selection
from allennlp_kd.statistics.calibration import ece_curve, temperature_grid
from allennlp_kd.store import storage
from benchmarks import rivals

TINY, MINILM = "google/bert_uncased_L-2_H-128_A-2", "sentence-transformers/all-MiniLM-L6-v2"
STANDARD = {"encoder": MINILM, "rate": 1e-4, "epochs": 5, "rows": 1000, "bulk_rows": 20_000, "am_rows": 18_341}
QUICK = {"encoder": TINY, "rate": 3e-4, "epochs": 2, "rows": 1000, "bulk_rows": 4000, "am_rows": 2000}


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:7.1f} s {self.megabytes:6.0f} MB"


# A process's peak memory counts that of the parent it was forked from. So a small process does the forking.
MEASURING = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(bool(status))
"""


def measure(*command):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURING, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return Cost(time.perf_counter() - started, float(done.stdout))


def as_flags(settings):
    return [
        part for name, value in settings.items() for part in ("--set", f"{name}={json.dumps(value, default=os.fspath)}")
    ]


def allennlp(*arguments, **settings):
    return measure(sys.executable, "-m", "allennlp", *arguments, *as_flags(settings))


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "target", "label"), *((r.first, r.second, r.label) for r in rows)])
    return path


def processor(device):
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    found = [re.search(rf"^{key}\s*: (.*)", info, re.MULTILINE) for key in ("model name", "cpu family", "model")]
    name = "{} (family {}, model {})".format(*(x[1] for x in found)) if all(found) else platform.processor()
    return f"{name}, {torch.get_num_threads()} threads"


class Benchmark:
    def __init__(self, folder, size, seed):
        self.folder, self.size, self.seed = folder, size, seed
        self.device = hardware.choose_device()
        self.precision = hardware.choose_precision("auto", self.device)
        files = ("data/covid19/train.csv", "data/covid19/validation.csv", None)
        self.parts = Selection(*files, size["rows"], size["rows"] // 5).parts(StanceLayout().rows, LabelSet(STANCE))
        self.common = {"encoder": size["encoder"], "learning_rate": size["rate"], "test": None, "seed": seed}
        paths = {name: write_rows(folder / f"{name}.csv", rows) for name, rows in self.parts.items()}
        self.stance = self.common | paths | {"epochs": size["epochs"]}
        # So that no contender pays for the download.
        transformers.AutoModel.from_pretrained(size["encoder"])

    def rival(self, name, encoder):
        options = {"encoder": encoder, "device": self.device, "precision": self.precision, "seed": self.seed}
        options |= {key: self.size[key] for key in ("epochs", "rate")}
        return measure(
            sys.executable, "-m", "benchmarks.rivals", name, self.folder, *(f"--{k}={v}" for k, v in options.items())
        )

    def train(self, name, config="ckd_covid19", **settings):
        return allennlp("train", f"training_config/{config}.jsonnet", "-s", self.folder / name, "--force", **settings)

    def limit(self):
        """Seconds for the encoder's matrix products on real pieces, at the rate measured for one such product."""
        config = transformers.AutoConfig.from_pretrained(self.size["encoder"])
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.size["encoder"])
        width, inner = config.hidden_size, config.intermediate_size

        def forward(rows):
            n = np.array(
                [len(tokenizer(r.first, r.second, truncation=True, max_length=128)["input_ids"]) for r in rows]
            )
            return config.num_hidden_layers * np.sum(2 * n * width * (4 * width + 2 * inner) + 4 * n**2 * width)

        train, validation = forward(self.parts["train"]), forward(self.parts["validation"])
        operations = 4 * self.size["epochs"] * (3 * train + rivals.VALIDATIONS * validation) + 3 * train
        options = {"dtype": hardware.DTYPES[self.precision], "device": self.device}
        left, right, times = torch.randn(2048, width, **options), torch.randn(width, inner, **options), []
        for _ in range(20):
            started = time.perf_counter()
            float([left @ right for _ in range(10)][-1][0, 0])
            times.append((time.perf_counter() - started) / 10)
        return operations / (2 * 2048 * width * inner / min(times))

    def chain(self):
        ours = allennlp("kd-generations", "training_config/ckd_covid19.jsonnet", "-s", self.folder / "C", **self.stance)
        entries = storage.read_json(self.folder / "C/summary.json")["generations"]
        yield f"C, kd-generations    {ours}  f_micro {max(entry['validation']['f_micro'] for entry in entries):.3f}"
        for name, title in (("B", "Trainer"), ("A", "the paper's")):
            cost, score = (
                self.rival(name, self.size["encoder"]),
                storage.read_json(self.folder / f"{name}.json")["score"],
            )
            yield f"{name}, {title:17} {cost}  f_micro {score:.3f}  {cost.seconds / ours.seconds:.2f} times C's time"
        yield f"The limit            {self.limit():7.1f} s"

    def memory(self):
        first = self.train("first", **self.stance | {"epochs": 1})
        student = self.train("student", **self.stance | {"epochs": 1, "teacher": self.folder / "first"})
        yield f"Generation 0 {first}; its student {student}: {student.megabytes / first.megabytes - 1:+.1%} memory"
        generator, started = np.random.default_rng(0), time.perf_counter()
        ece_curve(generator.normal(size=(2200, 3)), generator.integers(3, size=2200), temperature_grid())
        yield f"Choosing τ on 2,200 rows: {time.perf_counter() - started:.2f} s"

    def group(self):
        settings = self.common | {
            "epochs": 1,
            "max_instances": self.size["rows"],
            "max_validation_instances": len(self.parts["validation"]),
        }
        # Fills the cache of tags, which is no part of training.
        self.train("tags", "gl_fever", **settings | {"encoder": TINY})
        seconds = {}
        for views in (["lexical"], ["oa_ner"], ["figer_specific"], ["figer_abstract"], None):
            self.train("group", "gl_fever", **settings, **({"views": views} if views else {}))
            seconds[views[0] if views else "group"] = storage.read_json(self.folder / "group/result.json")["seconds"]
        group = seconds.pop("group")
        ratio = group / np.mean(list(seconds.values()))
        yield f"A group of four {group} s; alone {seconds}: {ratio:.2f} times one student"

    def _predict(self, archive, count):
        # Equal rows would be scored only once.
        numbered = zip(range(count), itertools.cycle(StanceLayout().rows("data/covid19/train.csv")))
        rows = (replace(row, first=f"{row.first} {number}") for number, row in numbered)
        file = write_rows(self.folder / "bulk.csv", rows)
        return allennlp("kd-predict", archive, file, "--output", self.folder / "out.csv"), file.stat().st_size / 2**20

    def bulk(self):
        self.train("bulk", **self.stance | {"epochs": 1, "max_instances": 64})
        allennlp("kd-export", self.folder / "bulk", self.folder / "exported")
        ours, theirs = (
            self._predict(self.folder / "bulk", self.size["bulk_rows"])[0],
            self.rival("pipeline", self.folder / "exported"),
        )
        yield f"kd-predict {ours}; pipeline {theirs}: {theirs.seconds / ours.seconds:.2f} times as fast"

    def scaling(self):
        tiny = self.stance | {"encoder": TINY, "epochs": 1}
        self.train("tiny", **tiny)
        (few, small), (many, large) = (self._predict(self.folder / "tiny", self.size["bulk_rows"] * n) for n in (1, 10))
        growth = (many.megabytes - few.megabytes) / (large - small)
        yield f"kd-predict {few}; on ten times the rows {many}: memory grows by {growth:.1f} times the file's growth"
        rows = StanceLayout().rows("data/am/train.csv")[: self.size["am_rows"]]
        once, tenfold = (self._epoch(tiny, rows * n) for n in (1, 10))
        yield f"An epoch of AM {once}; of ten times its rows {tenfold}: {tenfold.seconds / once.seconds:.1f} times"

    def _epoch(self, settings, rows):
        """Its time leaves out start-up and reading, which would flatter the ratio."""
        whole = self.train("am", **settings | {"train": write_rows(self.folder / "am.csv", rows)})
        hours, minutes, seconds = storage.read_json(self.folder / "am/metrics.json")["training_duration"].split(":")
        return Cost(3600 * int(hours) + 60 * int(minutes) + float(seconds), whole.megabytes)


def main():
    sections = ["chain", "memory", "group", "bulk", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="the tiny encoder, fewer epochs and fewer rows")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=json.loads, default={}, help=f"JSON that changes any of {STANDARD}")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(Path(folder), (QUICK if args.quick else STANDARD) | args.size, args.seed)
        print(f"{processor(benchmark.device)}, {benchmark.precision}, torch {torch.__version__}\n{benchmark.size}")
        for section in args.only:
            for line in getattr(benchmark, section)():
                print(line, flush=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
