"""`kd-shares`"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from more_itertools import unique_justseen

from allennlp_kd.commands import base, finding
from allennlp_kd.data.dates import CONVENTIONS
from allennlp_kd.errors import InputError
from allennlp_kd.findings.share_table import ERRORS, FIGURES, LABELS_ONLY, OF_A_SCALE, ShareRecord, with_interval
from allennlp_kd.findings.shares import Breakdown, estimate_shares
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.predict.console import show_records
from allennlp_kd.report import methods
from allennlp_kd.report.share_plot import check_plot, plot_shares
from allennlp_kd.tables.writing import check_output, write_table

MOST_SHOWN = 48


def _in_one_cell(record: ShareRecord, name: str) -> Optional[str]:
    figure, low, high = (record[header] for header in with_interval(name))
    return None if figure is None else f"{figure:.2f} [{low:.2f}, {high:.2f}]"


def _group(record: ShareRecord) -> ShareRecord:
    return {header: cell for header, cell in record.items() if header not in (*FIGURES, "difference")}


def _show(records: Sequence[ShareRecord]) -> None:
    """Prints the first records, and below them each group's mean, if there is a scale."""
    shown = records[:MOST_SHOWN]
    apart = {*OF_A_SCALE, *LABELS_ONLY[1:], *(header for name in ERRORS for header in with_interval(name))}
    show_records(
        [
            {header: cell for header, cell in record.items() if header not in apart}
            | {"labels_only": _in_one_cell(record, "labels_only")}
            for record in shown
        ]
    )
    means = [
        _group(record) | {header: record[header] for header in OF_A_SCALE}
        for record in shown
        if record.get("mean") is not None
    ]
    if means:
        show_records(list(unique_justseen(means)))


def _show_errors(records: Sequence[ShareRecord]) -> None:
    """Prints the model's errors where its counts are clearly biased. The file has them for every group."""
    judged = [record for record in records if record.get("bias") is not None]
    if not judged:
        return
    biased = [record for record in judged if not record["bias_low"] <= 0 <= record["bias_high"]]
    print(
        f"The model's own count is significantly biased for {len(biased):,} of {len(judged):,} shares (at 5%). "
        "The file has its errors in every group."
    )
    if biased:
        show_records(
            [
                _group(record) | {"label": record["label"]} | {name: _in_one_cell(record, name) for name in ERRORS}
                for record in biased[:MOST_SHOWN]
            ]
        )


def _compare(differences: list[ShareRecord], pair: Sequence[str], output: Optional[Path]) -> None:
    if not differences:
        print(f"The groups {pair[0]!r} and {pair[1]!r} have no target or period in common to compare.")
        return
    _show(differences)
    if output:
        write_table(output, differences)
        print(f"Wrote {len(differences):,} differences to {output}")


class SharesCommand(base.Command, name="kd-shares"):
    """Estimate each label's share of a corpus, by group and over time, with 95 percent intervals."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        finding.add_arguments(parser, "shares.csv")
        parser.add_argument(
            "--by",
            action="append",
            default=[],
            metavar="COLUMN[:day|week|month|year]",
            help="a column of the corpus or another question; can repeat",
        )
        parser.add_argument("--overall", action="store_true", help="over all targets, and not for each")
        parser.add_argument("--margin", type=float, help="say how many more labels this margin needs, as in 0.03")
        parser.add_argument("--compare", nargs=2, metavar="GROUP", help="two values of a column, for their difference")
        parser.add_argument("--differences", type=Path, metavar="FILE", help="write those differences as a table")
        parser.add_argument(
            "--dates",
            choices=CONVENTIONS,
            help="for dates such as 03/04/2020 or 22348, if none shows how they are meant",
        )

    def run(self, args: argparse.Namespace) -> None:
        fitted = Fitted(args.model)
        finding.check_files(args, fitted, [args.output, args.plot, args.differences])
        for path in filter(None, [args.output, args.differences]):
            check_output(path)
        if args.plot:
            check_plot(args.plot)
        options = finding.options(args)
        weighting = finding.weighting(args)
        breakdown = Breakdown(args.by, args.overall, args.dates)
        found = estimate_shares(fitted, args.file, breakdown, args.labelled, options, weighting, args.margin)
        table = list(found.table())
        write_table(args.output, table)
        _show(table)
        _show_errors(table)
        shown = f", of which {MOST_SHOWN} are shown" if len(table) > MOST_SHOWN else ""
        print(f"Wrote {len(table):,} shares to {args.output}{shown}")
        print(found.what_the_model_added())
        if args.margin:
            print(found.what_the_margin_needs())
        if args.plot:
            plot_shares(args.plot, found.estimated(), found.headers, found.dated)
            print(f"Drew {args.plot}")
        if args.compare or args.differences:
            pair = args.compare or found.pair_to_compare()
            if not pair:
                raise InputError("No --by column has just two values. Name two groups, as in --compare Left Right.")
            _compare(list(found.differences(*pair)), pair, args.differences)
        estimator = methods.of_shares(found.methods)
        finding.print_methods(fitted, estimator + weighting.describe(), args.labelled)
