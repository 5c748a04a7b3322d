"""`allennlp kd-fit`"""

import argparse
import shlex
import textwrap

from allennlp_kd import runs, settings
from allennlp_kd.commands import base, printing
from allennlp_kd.errors import InputError
from allennlp_kd.experiments import configs, overview, preflight
from allennlp_kd.experiments.chain import Chain
from allennlp_kd.report.page import write_report


class Fit(base.Command, name="kd-fit"):
    """Turn a few hundred labelled rows, and any number without labels, into a small calibrated classifier."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "train", nargs="?", metavar="LABELLED", help="a table; rows with a blank label count as unlabelled"
        )
        parser.add_argument("--unlabelled", metavar="FILE", help="more rows, on which the committee teaches a student")
        parser.add_argument("--test", metavar="FILE", help="labelled rows that are scored and choose nothing")
        parser.add_argument(
            "--effort", choices=["quick", "standard", "best"], help="picks the members; standard by default"
        )
        parser.add_argument("--generations", type=int, default=1, help="how many students follow the committee")
        parser.add_argument("--dry-run", action="store_true", help="say what was read and how long it would take")
        base.add_directory(parser)
        base.add_set(parser)

    def run(self, args: argparse.Namespace) -> None:
        flags = {name: getattr(args, name) for name in ("train", "unlabelled", "test", "effort") if getattr(args, name)}
        changes = settings.parse(args.set) | flags
        if "train" not in changes:
            raise InputError("Name the file of labelled rows, as in: allennlp kd-fit my_rows.csv")
        plan = preflight.prepare(configs.shipped("training_config") / "fit.jsonnet", changes, "", args.include_package)
        directory = base.directory_for(changes["train"], args)
        chain = Chain(plan, directory, args.generations)
        if args.dry_run:
            overview.describe(plan, chain.check(args.recover))
            return
        summary = chain.run(args.recover, args.force)
        printing.show_committee(summary)
        printing.show_abstention(runs.result_of(directory / f"gen{summary.best_generation}").abstention)
        findings = write_report([directory], directory / "report.html")
        command = shlex.join(
            ["allennlp", "kd-predict", str(directory), args.unlabelled or "new_rows.csv", "--output", "labelled.csv"]
        )
        paragraph = f"{' '.join(findings)} The report is {directory / 'report.html'}. To label rows, run:"
        print(textwrap.fill(paragraph, 100, break_long_words=False, break_on_hyphens=False), f"  {command}", sep="\n")
