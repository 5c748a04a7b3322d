"""`allennlp kd-study`"""

import argparse
from pathlib import Path

from allennlp_kd.commands import base, printing
from allennlp_kd.commands.report import write_and_show
from allennlp_kd.dispatch import default_generations, run_config
from allennlp_kd.errors import InputError
from allennlp_kd.plugin.experiments import study
from allennlp_kd.store.runs import Run


class StudyCommand(base.Command, name="kd-study"):
    """Run methods by data sets by seeds, and write one report."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "study", type=Path, metavar="STUDY", help="such as training_config/studies/ablation.jsonnet"
        )
        base.add_directory(parser)
        base.add_set(parser)
        parser.add_argument("--dry-run", action="store_true", help="say what was read, list the runs and train nothing")

    def run(self, args: argparse.Namespace) -> None:
        chains = study.read(args.study, default_generations, args.set, args.include_package)
        directory = base.directory_for(args.study, args)
        if not base.start_of(args).resumes(Run(directory)):
            study.check_effects(chains)
        if args.dry_run:
            study.describe(chains, directory, run_config)
            counts = study.runs_to_train(chains)
            rows = [[planned.folder.as_posix(), str(count)] for planned, count in zip(chains, counts, strict=True)]
            printing.show(["run", "models to train"], rows)
            print(f"{len(chains)} runs, {sum(counts)} models. Runs that can share generation 0 train it once.")
            return
        entries = study.run(chains, directory, base.start_of(args), run_config)
        failed = [entry for entry in entries if "error" in entry]
        if len(failed) < len(entries):
            write_and_show([directory], Run(directory).report)
        if failed:
            lines = [f"  {entry['directory']}: {entry['error']}" for entry in failed]
            raise InputError(
                "\n".join([f"{len(failed)} of {len(entries)} runs failed. Mend them, and add --recover.", *lines])
            )
