"""`allennlp kd-generations`"""

import argparse

from allennlp_kd.commands import base, printing
from allennlp_kd.commands.report import write_and_show
from allennlp_kd.dispatch import run_config
from allennlp_kd.store.runs import Run


class GenerationsCommand(base.Command, name="kd-generations"):
    """Train a teacher and a chain of students, and keep the best on validation data."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("param_path", metavar="CONFIG", help="such as training_config/ckd_custom.jsonnet")
        base.add_directory(parser)
        parser.add_argument("--generations", type=int, default=3, help="how many students follow generation 0")
        base.add_set(parser)
        parser.add_argument("--dry-run", action="store_true", help="say what was read, and train nothing")
        parser.add_argument("-o", "--overrides", default="", help="JSON that changes the config beyond its settings")

    def run(self, args: argparse.Namespace) -> None:
        directory = base.directory_for(args.param_path, args)
        run_config(base.request_of(args), directory, args.generations, base.start_of(args))
        if args.dry_run:
            return
        run = Run(directory)
        summary = run.summary()
        kept = run.for_new_rows(summary.best_generation).result()
        if summary.members:
            printing.show_committee(summary, kept.questions)
        else:
            printing.show_generations(summary)
        printing.show_abstention(kept.abstention)
        print(f"Kept generation {summary.best_generation}, by validation {summary.chosen_by}: {run.archive}")
        write_and_show([directory], run.report)
