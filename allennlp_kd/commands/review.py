"""`kd-review`"""

import argparse
import shlex
from pathlib import Path

from allennlp_kd.commands import base
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.errors import InputError
from allennlp_kd.tables.sheets import CHECK, CODEBOOK, DISAGREEMENTS, NEXT
from allennlp_kd.tables.writing import write_workbook

TO_DO = {
    CHECK: "label them afresh, from the top down, without looking up their first labels",
    DISAGREEMENTS: "write the answer that the coders agree on under settled",
    NEXT: "label them from the top down",
}


class ReviewCommand(base.Command, name="kd-review"):
    """Write a workbook of the rows to check, the disagreements to settle, and the rows to label next."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("model", metavar="DIR", help="a finished kd-fit run")
        parser.add_argument("--output", type=Path, required=True, metavar="review.xlsx")
        parser.add_argument("--next", type=int, default=100, metavar="N", help="how many rows to label; 100 by default")
        parser.add_argument("--check", type=int, default=100, metavar="N", help="how many to check; 100 by default")
        parser.add_argument("--labelled", metavar="FILE", help="the run's table, if it has moved")
        parser.add_argument("--unlabelled", metavar="FILE", help="rows to pick from, in place of the run's own file")

    def run(self, args: argparse.Namespace) -> None:
        from allennlp_kd.findings.coding_sheets import codebook_sheet
        from allennlp_kd.findings.refit import refit_command
        from allennlp_kd.findings.review import make_review
        from allennlp_kd.findings.sources import Fitted

        if args.output.suffix.lower() != ".xlsx":
            raise InputError(
                f"A review is a workbook, and {args.output} is no name for one. Give --output review.xlsx."
            )
        if args.output.exists():
            raise InputError(f"{args.output} exists already, and may hold your work. Name a new file with --output.")
        fitted = Fitted(args.model)
        tables = [args.labelled, args.unlabelled, *map(fitted.path, ("train", "validation", "unlabelled"))]
        check_outputs([args.output], filter(None, tables))
        review = make_review(fitted, args.next, args.labelled, args.unlabelled, args.check)
        codebook = fitted.layout.codebook
        write_workbook(args.output, review.sheets | ({CODEBOOK: codebook_sheet(codebook)} if codebook else {}))
        print(f"Wrote {args.output}.")
        for title, sheet in review.sheets.items():
            if title in TO_DO and sheet.records:
                print(f"  {title} has {len(list(sheet.records)):,} rows: {TO_DO[title]}.")
        print("Then run:")
        unlabelled = args.unlabelled or fitted.path("unlabelled") or args.labelled or fitted.path("train")
        command = refit_command(fitted, args.output, unlabelled, review.holds_test_rows, args.include_package)
        print(f"  {shlex.join(command)}")
