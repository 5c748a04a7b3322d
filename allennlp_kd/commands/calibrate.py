"""`allennlp kd-calibrate`"""

import argparse
from pathlib import Path

from allennlp_kd.commands import base, printing
from allennlp_kd.plugin.archives.calibrate import recalibrate
from allennlp_kd.predict.console import show_records


class CalibrateCommand(base.Command, name="kd-calibrate"):
    """Fit a model's temperature, and its threshold for abstaining, to labelled rows of your own domain."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("archive", metavar="ARCHIVE")
        parser.add_argument("labelled", metavar="LABELLED", help="a random sample of your rows, with labels")
        parser.add_argument("--output", type=Path, required=True, metavar="NEW", help="the new archive")
        parser.add_argument("--accuracy", type=float, help="mark rows to read, so that the rest are this accurate")

    def run(self, args: argparse.Namespace) -> None:
        result = recalibrate(args.archive, args.labelled, args.output, args.accuracy)
        show_records([{"": moment} | result[moment] for moment in ("before", "after")])
        print("The new ECE is measured on the rows that were fitted, so it is optimistic.")
        printing.show_abstention(result["abstention"])
        print(f"Wrote {args.output}")
