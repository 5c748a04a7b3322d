"""`allennlp kd-export`"""

import argparse
from pathlib import Path

from allennlp_kd.commands import base
from allennlp_kd.inference.export import export


class Export(base.Command, name="kd-export"):
    """Write an archive as a Hugging Face model folder, with its temperature folded into the head."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("archive", metavar="ARCHIVE")
        parser.add_argument("folder", type=Path, metavar="DIR")

    def run(self, args: argparse.Namespace) -> None:
        for note in export(args.archive, args.folder):
            print(note)
        print(f"Wrote {args.folder}. Its README.md shows how to run it.")
