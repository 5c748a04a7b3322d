"""The demo. Each step is an `allennlp` command, run in one process so that start-up is paid once."""

import importlib.util
import shlex
import sys

from allennlp.commands import main


def allennlp(arguments: str) -> None:
    print(f"\n$ allennlp {arguments}", flush=True)
    sys.argv = ["allennlp", *shlex.split(arguments)]
    main(prog="allennlp")


if __name__ == "__main__":
    print("Part 1: a committee and its student, from 150 labels of synthetic opinions.")
    rows, tiny = "examples/synthetic_stance.csv", "google/bert_uncased_L-2_H-128_A-2"
    small = f"--effort quick --set max_instances=150 --set test=split --set encoder={tiny}"
    allennlp(f"kd-fit {rows} --unlabelled {rows} {small} -s runs/demo_fit --force")
    allennlp("kd-predict runs/demo_fit examples/new_opinions.jsonl --output runs/demo_labelled.csv")

    print("Part 2: calibrated distillation, on synthetic opinions.")
    allennlp("kd-generations examples/stance.jsonnet -s runs/demo --force")
    allennlp("predict runs/demo/model.tar.gz examples/new_opinions.jsonl")

    print("Part 3: Group Learning, on synthetic claims.")
    if importlib.util.find_spec("en_core_web_sm"):
        for view in ("lexical", "oa_ner", "figer_specific", "figer_abstract"):
            allennlp(f"kd-delex examples/one_pair.jsonl --view {view}")
        allennlp("train examples/claims.jsonnet -s runs/demo_group --force")
    else:
        print("Skipped: it needs a spaCy model. Type: python -m spacy download en_core_web_sm")
    print("\nReports: runs/demo_fit/report.html and runs/demo/report.html")
