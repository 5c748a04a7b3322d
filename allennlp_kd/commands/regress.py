"""`kd-regress`"""

import argparse
from pathlib import Path

from allennlp_kd.commands import base, finding
from allennlp_kd.findings.formulas import Formula
from allennlp_kd.findings.regress import regress
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.predict.console import show
from allennlp_kd.report import coefficients
from allennlp_kd.report.share_plot import check_plot
from allennlp_kd.statistics.families import FAMILIES
from allennlp_kd.tables.writing import check_output, write_table


class RegressCommand(base.Command, name="kd-regress"):
    """Fit a regression with a predicted label, corrected for the model's errors by the labelled rows."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        finding.add_arguments(parser, "coefficients.csv")
        parser.add_argument("--formula", required=True, help="as in 'against ~ party + age'")
        parser.add_argument("--family", choices=FAMILIES, help="by default the one that suits the outcome")
        parser.add_argument("--table", type=Path, metavar="FILE", help="the table for a paper, as .tex or .md")
        parser.add_argument(
            "--pseudo-outcomes", type=Path, metavar="FILE", help="the corpus with each row's corrected outcome"
        )

    def run(self, args: argparse.Namespace) -> None:
        formula = Formula(args.formula)
        fitted = Fitted(args.model)
        finding.check_files(args, fitted, [args.output, args.plot, args.table, args.pseudo_outcomes])
        for output in filter(None, [args.output, args.pseudo_outcomes]):
            check_output(output)
        if args.plot:
            check_plot(args.plot)
        if args.table:
            coefficients.check_table(args.table)
        weighting = finding.weighting(args)
        options = finding.options(args)
        found = regress(
            fitted, args.file, formula, args.family, args.labelled, weighting, options, bool(args.pseudo_outcomes)
        )

        records = list(found.table())
        write_table(args.output, records)
        table = coefficients.coefficients_table(records)
        show(table.headers, table.rows)
        print(f"Wrote {len(records):,} coefficients, in {found.unit}, to {args.output}")
        print("Report the estimates. The naive ones take each predicted label for true, and are biased.")
        print(found.what_the_model_added())
        if found.pseudo_outcomes:
            rows = write_table(args.pseudo_outcomes, found.pseudo_outcomes.table())
            print(f"Wrote {rows:,} rows to {args.pseudo_outcomes}. A model of them needs robust standard errors.")
        if args.table:
            coefficients.write_coefficients(args.table, records)
            print(f"Wrote {args.table}")
        if args.plot:
            coefficients.plot_coefficients(args.plot, records, found.formula, found.unit)
            print(f"Drew {args.plot}")
        finding.print_methods(fitted, found.estimator + weighting.describe(), args.labelled)
