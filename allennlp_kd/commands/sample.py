"""`kd-sample`"""

import argparse
import glob
import json
import shlex
from pathlib import Path

from allennlp_kd.commands import base
from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.data.dates import CONVENTIONS
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.errors import InputError
from allennlp_kd.findings.coding_sheets import ROWS
from allennlp_kd.findings.sample import OVERLAP, SIZE, Wanted, draw_sheets
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.predict import files
from allennlp_kd.tables.writing import check_output, write_table, write_workbook


def _fit_command(args: argparse.Namespace, coded: str) -> list[str]:
    """Returns the command that fits the coded sheet, and reads the corpus as it was read here."""
    command = ["kd-fit", coded, "--unlabelled", str(args.file)]
    if args.codebook:
        command += ["--codebook", args.codebook]
    columns = files.columns_named(args)
    if "evidence" in columns and "text" in columns:
        columns["claim"] = columns.pop("text")
    for name, value in {"columns": columns, "sheet": args.sheet, "encoding": args.encoding}.items():
        if value:
            command += ["--set", f"{name}={json.dumps(value, ensure_ascii=False)}"]
    return command


def _coders_pattern(output: Path) -> str:
    """Returns the pattern of the coders' workbooks, and refuses one that an existing file matches."""
    pattern = f"{glob.escape(str(output.with_suffix('')))}_*.xlsx"
    for file in glob.glob(pattern):  # noqa: PTH207
        raise InputError(f"{file} exists already, and would be taken for a coder's workbook. Give another --output.")
    return pattern


class SampleCommand(base.Command, name="kd-sample"):
    """Draw the rows of a corpus that people are to label, as a sheet that is ready to code."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="CORPUS")
        parser.add_argument("--output", type=Path, required=True, metavar="sheet.xlsx")
        parser.add_argument("--size", type=int, default=SIZE, metavar="N", help=f"rows to draw; {SIZE} by default")
        parser.add_argument(
            "--by", action="append", default=[], metavar="COLUMN", help="give each of its groups enough; can repeat"
        )
        parser.add_argument("--model", metavar="DIR", help="a run, to favour new rows that it is unsure of")
        parser.add_argument("--codebook", metavar="FILE", help="the questions and their labels")
        parser.add_argument("--coders", metavar="NAME,NAME", help="the people who each get a blind workbook")
        parser.add_argument("--overlap", type=int, metavar="N", help=f"rows that all coders get; {OVERLAP} by default")
        parser.add_argument("--seed", type=int, metavar="N", help="to draw the same rows again")
        parser.add_argument("--dates", choices=CONVENTIONS, help="for dates that do not show how they are meant")
        files.add_reading_flags(parser, "CORPUS")

    def run(self, args: argparse.Namespace) -> None:
        coders = args.coders.split(",") if args.coders else ()
        wanted = Wanted(args.size, args.by, coders, args.overlap, args.seed, args.dates)
        check_output(args.output)
        if args.output.exists():
            raise InputError(f"{args.output} exists already, and may hold your work. Name a new file with --output.")
        coded = _coders_pattern(args.output) if coders else str(args.output)
        workbooks = {name: args.output.with_name(f"{args.output.stem}_{name}.xlsx") for name in map(str.strip, coders)}
        check_outputs([args.output, *workbooks.values()], [args.file])
        codebook = read_codebook(args.codebook) if args.codebook else None
        options = files.Options(encoding=args.encoding, sheet=args.sheet, columns=files.columns_named(args))
        sheets = draw_sheets(args.file, wanted, codebook, Fitted(args.model) if args.model else None, options)
        # kd-fit takes one name of a sheet for both the labelled rows and the corpus.
        title = args.sheet or ROWS
        if args.output.suffix.lower() == ".xlsx":
            write_workbook(args.output, sheets.whole(args.output.name, title))
        else:
            write_table(args.output, map(dict, sheets.whole(args.output.name)[ROWS].records))
        for coder, workbook in workbooks.items():
            write_workbook(workbook, sheets.blind(coder, args.output.name, title))

        if coders:
            names = ", ".join(map(str, workbooks.values()))
            print(f"Wrote {names}. Give each coder their own, to label from the top down, and put them back here.")
            print(f"Keep {args.output}, which has the rows' other columns.")
        else:
            print(f"Wrote {coded}. Label it from the top down. Leave sample_probability and sample_draw as they are.")
        if args.model and coders:
            print("Then put them in one folder with the tables that are labelled already, and fit that folder.")
        elif args.model:
            print("Then put its rows below those that are labelled already, and fit that table.")
        else:
            print(f"Then run:\n  {shlex.join(_fit_command(args, coded))}")
