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
    print("Part 1: calibrated distillation, on synthetic opinions.")
    allennlp("kd-generations examples/stance.jsonnet -s runs/demo --force")
    allennlp("predict runs/demo/model.tar.gz examples/new_opinions.jsonl")

    print("Part 2: Group Learning, on synthetic claims.")
    if importlib.util.find_spec("en_core_web_sm"):
        for view in ("lexical", "oa_ner", "figer_specific", "figer_abstract"):
            allennlp(f"kd-delex examples/one_pair.jsonl --view {view}")
        allennlp("train examples/claims.jsonnet -s runs/demo_group --force")
    else:
        print("Skipped: it needs a spaCy model. Type: python -m spacy download en_core_web_sm")
    print("\nReport: runs/demo/report.html")
