"""Small encoders and files for the tests, and ways to run commands on them."""

import csv
import json
import re
import shutil
import string
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import allennlp.commands
import torch
import transformers

from allennlp_kd.data import leaks
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.fitting.reading import read_data as read_data_of_fit
from allennlp_kd.plugin.archives import archive
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.configs.request import request_for
from allennlp_kd.plugin.inputs.reading import read_data
from allennlp_kd.plugin.models.baselines.linear import Linear
from allennlp_kd.predict import cli

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / "training_config"
ALLENNLP, KD_RUN = (str(Path(sys.executable).with_name(name)) for name in ("allennlp", "kd-run"))
STANCE = ["favor", "against", "none"]

with (ROOT / "examples/synthetic_stance.csv").open(newline="", encoding="utf-8") as _file:
    OPINIONS = list(csv.DictReader(_file))


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def write_csv(path, records, encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


CLAIMS = read_lines(ROOT / "examples/synthetic_claims.jsonl")
SPELT = {"favor": "PRO", "against": "Con", "none": "Neutral"}
SHEET = [row | {"label": SPELT[row["label"]] if i < 150 else ""} for i, row in enumerate(OPINIONS[:400])]
FAST = {"device": "cpu", "precision": "fp32"}


def without_labels(rows):
    return [{key: value for key, value in row.items() if key != "label"} for row in rows]


def without_copies(rows, train):
    """Returns the rows that a run on `train` would score. The examples' texts come from few templates."""
    layout = ClaimLayout() if "claim" in rows[0] else StanceLayout()
    copies = leaks.copies(*([layout.row(row, "") for row in part] for part in (train, rows)))
    return [row for position, row in enumerate(rows) if position not in copies]


def vocabulary():
    text = json.dumps([OPINIONS, CLAIMS]).lower() + " person location organization tolkien oxford lived"
    characters = string.ascii_lowercase + string.digits + string.punctuation
    pieces = [*characters, *(f"##{c}" for c in characters), *sorted(set(re.findall(r"[a-z]{2,}", text)))]
    return ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]


def build_bert(folder, hidden=32, dropout=0.1, reverse_vocabulary=False, positions=128):
    words = vocabulary()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(words[:5] + words[5:][:: -1 if reverse_vocabulary else 1]) + "\n")
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=hidden,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=2 * hidden,
        max_position_embeddings=positions,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=min(dropout, 0.1),
        initializer_range=0.1,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def copy_checkout(destination):
    """Copies what a package is built from, since building writes into its source."""
    generated = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")

    def ignored(folder, names):
        return generated(folder, names) | ({"data"} if Path(folder) == ROOT else set())

    return shutil.copytree(ROOT, destination, ignore=ignored)


def sets(**settings):
    return [
        argument
        for name, value in settings.items()
        for argument in ("--set", f"{name}={value if isinstance(value, (str, Path)) else json.dumps(value)}")
    ]


def run(*arguments):
    """Runs `allennlp` in this process. A mistake raises SystemExit with its message."""
    argv, sys.argv = sys.argv, ["allennlp", *map(str, arguments)]
    try:
        allennlp.commands.main(prog="allennlp")
    finally:
        sys.argv = argv


def kd_run(*arguments):
    cli.main(list(map(str, arguments)))


def failure(*arguments, command=run):
    try:
        command(*arguments)
    except SystemExit as error:
        assert isinstance(error.code, str), error.code
        return error.code
    raise AssertionError("The command did not fail.")


def predict(archive, file, *flags):
    output = Path(file).with_name(Path(file).name + ".out")
    run("predict", archive, file, "--silent", "--output-file", output, *flags)
    return read_lines(output)


def piped(folder, pairs):
    classify = transformers.pipeline("text-classification", str(folder), top_k=None, truncation=True)
    results = classify([{"text": first, "text_pair": second} for first, second in pairs])
    return [{item["label"]: item["score"] for item in result} for result in results]


def parts_of(config, settings):
    """The training and held-out rows that a config reads with these settings."""
    request = request_for(config, settings)
    read = read_data_of_fit if request.settings.committee else read_data
    return read(request)[1].parts


def probabilities(predictions):
    return [value for prediction in predictions for value in prediction["probabilities"].values()]


@dataclass(frozen=True)
class Job:
    """A config with settings that make it train in a moment."""

    config: Path
    settings: dict

    def but(self, **changes):
        return Job(self.config, self.settings | changes)

    def arguments(self, command, directory, *flags):
        return [command, str(self.config), "-s", str(directory), *sets(**self.settings), *map(str, flags)]

    def train(self, directory, *flags):
        """Leaves out the report, which would take longer to draw than all the rest."""
        with mock.patch("allennlp_kd.commands.train.write_and_show"):
            run(*self.arguments("train", directory, *flags))
        return directory

    def chain(self, directory, generations, *flags):
        run(*self.arguments("kd-generations", directory, "--generations", generations, *flags))
        return read_json(directory / "summary.json")

    def failure(self, directory, *flags, command="train"):
        return failure(*self.arguments(command, directory, *flags))


def without_rare_ngrams(model):
    """Returns a copy of an archive from which they are taken out, as they are from an export."""
    classifier = Classifier.load(model, "cpu")
    for part in classifier.model.modules():
        if isinstance(part, Linear):
            part.drop_rare_ngrams()
    archive.write(Path("common.tar.gz"), classifier.model, classifier.reader, classifier.config)
    return "common.tar.gz"
