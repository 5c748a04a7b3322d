"""`allennlp kd-data`"""

import argparse
from pathlib import Path

from allennlp_kd.commands import base
from allennlp_kd.corpora.catalog import DATA_SETS
from allennlp_kd.corpora.sources import fetch


class DataCommand(base.Command, name="kd-data"):
    """Fetch and prepare one of the papers' data sets."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help=", ".join(DATA_SETS))
        parser.add_argument(
            "--from", dest="source", type=Path, metavar="DIR", help="copy from here and download nothing"
        )
        parser.add_argument(
            "--to", type=Path, default=Path("data"), metavar="DIR", help="where the configs look for it"
        )

    def run(self, args: argparse.Namespace) -> None:
        for file in fetch(args.name, args.to, args.source):
            print(file)
