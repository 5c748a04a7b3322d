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
        if not (first_file := changes.setdefault("train", None) or changes.get("unlabelled")):
            raise InputError("Name the file of labelled rows, as in: allennlp kd-fit my_rows.csv")
        config, directory = configs.shipped("training_config") / "fit.jsonnet", base.directory_for(first_file, args)
        plan = preflight.prepare(config, changes, "", args.include_package, runs.rules_of(directory, args.recover))
        chain = Chain(plan, directory, args.generations)
        if args.dry_run:
            overview.describe(plan, chain.check(args.recover))
            return
        summary = chain.run(args.recover, args.force)
        printing.show_committee(summary)
        kept = runs.result_of(directory / f"gen{summary.best_generation}")
        printing.show_further(kept)
        printing.show_abstention(kept.abstention)
        findings = write_report([directory], directory / "report.html")
        purpose, command = (
            "To label rows",
            ["kd-predict", directory, args.unlabelled or "new_rows.csv", "--output", "labelled.csv"],
        )
        if not plan.has_labels:
            purpose, command = (
                "For the first rows to label",
                ["kd-review", directory, "--output", "review.xlsx", "--next", 200],
            )
        paragraph = f"{' '.join(findings)} The report is {directory / 'report.html'}. {purpose}, run:"
        print(
            textwrap.fill(paragraph, 100, break_long_words=False, break_on_hyphens=False),
        )
        print(f"  allennlp {shlex.join(map(str, command))}")
