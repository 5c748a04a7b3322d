"""`kd-ask`"""

import argparse
import json
import shlex
from pathlib import Path

from allennlp_kd.commands import base
from allennlp_kd.data.codebook_file import read_codebook
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.errors import InputError
from allennlp_kd.findings.next_step import as_argument, free_directory
from allennlp_kd.llm import ask, client
from allennlp_kd.llm.record import record_beside, write_record
from allennlp_kd.llm.table import AskedRows
from allennlp_kd.predict import files
from allennlp_kd.store import storage
from allennlp_kd.tables.table import Table
from allennlp_kd.tables.writing import Style, check_output, shared_types, write_table


def _write(answered: ask.Answered, output: Path, verbatim: bool) -> None:
    types = shared_types(answered.table.origins)
    style = Style(verbatim, {name: kind for name, kind in types.items() if name not in answered.replaced})
    rows = write_table(output, answered.records(), style)
    write_record(output, answered.record)
    for line in answered.lines():
        print(line)
    print(f"Wrote {rows:,} rows to {output}, and the model's name, the prompt and the date to {record_beside(output)}.")
    if style.guarded:
        print(f"{style.guarded:,} cells got an apostrophe in front, so that no spreadsheet runs them as formulas.")


def _fit_command(args: argparse.Namespace, table: AskedRows) -> list[str]:
    """Returns the command that fits the output, and reads its columns as they were read here."""
    rows = [as_argument(args.output)] if table.labelled else ["--unlabelled", as_argument(args.output)]
    command = ["kd-fit", *rows, "--codebook", as_argument(args.codebook)]
    if files.columns_named(args):
        command += ["--set", f"columns={json.dumps(dict(table.layout.columns), ensure_ascii=False)}"]
    directory = free_directory(args.output)
    return [*command, "-s", str(directory)] if directory else command


class AskCommand(base.Command, name="kd-ask"):
    """Put a codebook's questions to your own language model, whose answers kd-fit then learns from."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a table, with or without labels")
        parser.add_argument("--codebook", required=True, metavar="FILE", help="the questions and their labels")
        parser.add_argument("--url", required=True, help="a server of OpenAI's chat protocol; it usually ends with /v1")
        parser.add_argument("--model", required=True, metavar="NAME", help="the model's name on that server")
        parser.add_argument("--output", type=Path, metavar="OUT", help="the table with the answers added")
        parser.add_argument("--limit", type=int, metavar="N", help="ask about N texts, the labelled ones first")
        parser.add_argument("--workers", type=int, default=ask.WORKERS, help="requests at once; 4 by default")
        parser.add_argument(
            "--timeout", type=float, default=ask.TIMEOUT, metavar="SECONDS", help="for one reply; 120 by default"
        )
        parser.add_argument("--refresh", action="store_true", help="ask again, even where an answer is cached")
        parser.add_argument("--dry-run", action="store_true", help="show the prompt and the cost, and send nothing")
        files.add_reading_flags(parser, "FILE")
        parser.add_argument("--verbatim", action="store_true", help="in CSV, put no apostrophe before = + - or @")
        parser.epilog = f"If the server needs a key, put it in the environment variable {client.KEY_VARIABLE}."

    def run(self, args: argparse.Namespace) -> None:
        asking = ask.Asking(args.url, args.model, args.limit, args.workers, args.timeout, args.refresh)
        if args.output:
            check_output(args.output)
            check_outputs([args.output, record_beside(args.output)], [args.file], [args.codebook])
        elif not args.dry_run:
            raise InputError("Name the table to write, as in --output answers.csv.")
        options = files.Options(encoding=args.encoding, sheet=args.sheet, columns=files.columns_named(args))
        plan = ask.Plan(Table.of(args.file), read_codebook(args.codebook), asking, options)
        if args.dry_run:
            print("\n".join([*plan.preview(), "", "Nothing was sent."]))
            return

        with storage.locked_output(args.output):
            try:
                answered = plan.run()
            except KeyboardInterrupt:
                print(f"\n{client.KEPT}")
                raise
            _write(answered, args.output, args.verbatim)
        print(f"To learn from the answers, run:\n  {shlex.join(_fit_command(args, plan.table))}")
