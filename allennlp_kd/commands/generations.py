"""`allennlp kd-generations`"""

import argparse

from allennlp.commands import Subcommand

from allennlp_kd import runs
from allennlp_kd.commands import base, tables
from allennlp_kd.errors import InputError
from allennlp_kd.experiments.chain import Chain


@Subcommand.register("kd-generations")
class Generations(base.Command):
    """Train a teacher and a chain of students, and keep the best on validation data."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("param_path", metavar="CONFIG", help="such as training_config/ckd_custom.jsonnet")
        parser.add_argument("-s", "--serialization-dir", metavar="DIR", help="by default runs/<config name>")
        parser.add_argument(
            "--generations", type=int, default=3, help="how many students follow generation 0"
        )
        base.add_set(parser)
        parser.add_argument(
            "-o", "--overrides", default="", help="JSON that changes the config beyond its settings"
        )
        parser.add_argument("-r", "--recover", action="store_true", help="finish an interrupted chain")
        parser.add_argument("-f", "--force", action="store_true", help="replace the run in DIR")

    def run(self, args: argparse.Namespace) -> None:
        if args.generations < 0:
            raise InputError(f"--generations is {args.generations}, and must be 0 or more.")
        plan, directory = base.plan_and_directory(args)
        summary = Chain(plan, directory, args.generations).run(args.recover, args.force)
        tables.show_generations(summary)
        print(
            f"Kept generation {summary['best_generation']}, by validation {summary['chosen_by']}: "
            f"{directory / runs.ARCHIVE}"
        )
