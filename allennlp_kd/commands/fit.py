"""`kd-fit`"""

import argparse
import gc
import shlex
import textwrap

from allennlp_kd import settings
from allennlp_kd.commands import base
from allennlp_kd.errors import InputError
from allennlp_kd.findings.next_step import next_step
from allennlp_kd.store.runs import Run

FLAGS = ("train", "unlabelled", "codebook", "test", "effort")
SHOWN_SETTINGS = ("columns", "labels", "label_names", "coders", "split_by", "hypothesis", "keep", "wanted_accuracy")


class FitCommand(base.Command, name="kd-fit"):
    """Turn a few hundred labelled rows, and any number without labels, into a small calibrated classifier."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "train", nargs="?", metavar="LABELLED", help="a table; rows with a blank label count as unlabelled"
        )
        parser.add_argument("--unlabelled", metavar="FILE", help="more rows, on which the committee teaches a student")
        parser.add_argument(
            "--codebook", metavar="FILE", help="the questions, labels and definitions, as YAML or a table"
        )
        parser.add_argument("--test", metavar="FILE", help="labelled rows that are scored and choose nothing")
        parser.add_argument(
            "--effort", choices=["quick", "standard", "best"], help="picks the members; standard by default"
        )
        parser.add_argument(
            "--generations",
            type=int,
            help="how many students follow the committee; by default that goes by the unlabelled rows",
        )
        parser.add_argument("--dry-run", action="store_true", help="say what was read and how long it would take")
        base.add_directory(parser)
        base.add_set(parser, SHOWN_SETTINGS)

    def run(self, args: argparse.Namespace) -> None:
        flags = {name: getattr(args, name) for name in FLAGS if getattr(args, name)}
        changes = {"train": None} | settings.parse(args.set) | flags
        first_file = changes["train"] or changes.get("unlabelled")
        if not first_file:
            raise InputError("Name the file of labelled rows, as in: kd-fit my_rows.csv")
        directory = base.directory_for(first_file, args)

        from allennlp_kd.commands import printing
        from allennlp_kd.fitting.fit import CONFIG, fit
        from allennlp_kd.plugin.configs.request import request_for
        from allennlp_kd.report.page import write_report

        gc.freeze()
        fit(
            request_for(CONFIG, changes, packages=args.include_package),
            directory,
            args.generations,
            base.start_of(args),
        )
        if args.dry_run:
            return

        run = Run(directory)
        summary = run.summary()
        kept = run.kept(summary).result()
        printing.show_committee(summary, kept.questions)
        printing.show_further(kept)
        printing.show_abstention(kept.abstention)
        findings = write_report([directory], run.report)
        purpose, command = next_step(directory, changes, bool(kept.validation), args.include_package)
        paragraphs = [*findings, f"The report is {run.report}. {purpose}, run:"]
        lines = textwrap.TextWrapper(100, break_long_words=False, break_on_hyphens=False)
        print("\n\n".join(map(lines.fill, paragraphs)))
        print(f"  {shlex.join(command)}")
