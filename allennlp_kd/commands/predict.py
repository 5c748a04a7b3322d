"""`allennlp kd-predict`"""

import argparse
from dataclasses import replace
from pathlib import Path

from allennlp_kd.commands import base, printing
from allennlp_kd.data import provenance
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.errors import InputError
from allennlp_kd.inference import archive, hardware
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.runtime import bulk
from allennlp_kd.tables.writing import Style, check_output, shared_types, write_table


def _priors(text: str) -> bulk.Priors:
    if not text or text == bulk.ESTIMATE:
        return text or None
    try:
        return {label: float(share) for label, share in (item.rsplit("=", 1) for item in text.split(","))}
    except ValueError:
        raise InputError(
            f"--priors is {text!r}. Give {bulk.ESTIMATE}, or shares as in favor=0.2,against=0.3,none=0.5."
        ) from None


class BulkPredict(base.Command, name="kd-predict"):
    """Give a table back with each row's label and probabilities added."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("archive", metavar="ARCHIVE")
        parser.add_argument(
            "file", type=Path, metavar="FILE", help="a table, a folder, a pattern, or - for standard input"
        )
        parser.add_argument(
            "--output", type=Path, required=True, metavar="OUT", help=".csv, .tsv, .jsonl, .json, .xlsx or .parquet"
        )
        parser.add_argument(
            "--target", action="append", default=[], metavar="NAME", help="for a file without targets; can repeat"
        )
        parser.add_argument(
            "--shares", type=Path, metavar="FILE", help="write each target's share of each label, with 95%% intervals"
        )
        parser.add_argument(
            "--priors", default="", help="the class mix of FILE: estimate, or as in favor=0.2,against=0.8"
        )
        parser.add_argument("--encoding", help="of FILE, if it is not UTF-8, UTF-16 or Windows-1252")
        parser.add_argument("--sheet", help="which sheet of a workbook to read")
        parser.add_argument("--verbatim", action="store_true", help="in CSV, put no apostrophe before = + - or @")
        parser.add_argument("--dry-run", action="store_true", help="say what was read, and predict nothing")
        base.add_hardware(parser)

    def run(self, args: argparse.Namespace) -> None:
        outputs = [path for path in (args.output, args.shares) if path]
        check_outputs(outputs, [args.file], [archive.locate(args.archive)])
        for path in outputs:
            check_output(path)
        priors = _priors(args.priors)
        hardware.keep_freed_memory()
        classifier = Classifier.load(args.archive, args.device, args.precision)
        layout = replace(classifier.layout, encoding=args.encoding, sheet=args.sheet)
        records, layout = bulk.records_at(args.file, layout, args.target)
        predictions = bulk.Predictions(classifier, records, priors)
        provenance.say([*provenance.of_tables(predictions.origins, layout), f"Rows: {len(predictions):,}"])
        if args.dry_run:
            return
        style = Style(args.verbatim, shared_types(predictions.origins))
        print(f"Wrote {write_table(args.output, predictions.table(), style):,} rows to {args.output}")
        if predictions.blank:
            print(f"{predictions.blank:,} of them have no text, and got an empty prediction.")
        if style.guarded:
            print(
                f"{style.guarded:,} cells got an apostrophe in front, so that no spreadsheet runs them as formulas. "
                "To keep them as they were, as for a join on the text, add --verbatim."
            )
        if args.shares:
            shares = list(predictions.shares())
            write_table(args.shares, shares)
            printing.show_records(shares)
            print(f"Wrote the shares to {args.shares}")
