"""`allennlp train`, with `--set` and a default directory for configs that have settings."""

import argparse
from pathlib import Path

from allennlp.commands import Subcommand, train
from allennlp.common import Params

from allennlp_kd import runs
from allennlp_kd.commands import base, printing
from allennlp_kd.data.guards import files_named
from allennlp_kd.errors import InputError
from allennlp_kd.experiments import configs, overview, preflight, run
from allennlp_kd.runtime.console import speak_plainly


def _train(args: argparse.Namespace) -> None:
    speak_plainly()
    plan, directory = base.plan_and_directory(args)
    if args.dry_run:
        preflight.check_effects(plan, None, directory, args.recover)
        overview.describe(plan, preflight.check_models(plan))
    elif args.node_rank:
        run.join(plan, directory, args.node_rank)
    else:
        result = run.train(plan, directory, args.recover, args.force)
        printing.show_result(result)
        print(f"The model, at temperature {result.temperature:.2f}, is {directory / runs.ARCHIVE}")


def _spare_inputs(args: argparse.Namespace) -> None:
    """AllenNLP's own --force deletes the whole directory."""
    if args.force:
        config = Params.from_file(args.param_path, args.overrides).as_dict(quiet=True)
        runs.require_outside(files_named([args.param_path, config]), Path(args.serialization_dir))


def _is_ours(args: argparse.Namespace) -> bool:
    """A config that cannot be read is ours to report. One at a URL is AllenNLP's to fetch."""
    if args.set:
        return True
    if "://" in args.param_path:
        return False
    try:
        return configs.has_settings(args.param_path)
    except InputError:
        return True


@Subcommand.register("train", exist_ok=True)
class Train(train.Train):
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = super().add_subparser(parser)
        directory = next(action for action in subparser._actions if action.dest == "serialization_dir")
        directory.required = False
        directory.help += "; for a config with settings, runs/<config name> by default"
        base.add_set(subparser)

        def dispatch(args: argparse.Namespace) -> None:
            if _is_ours(args):
                base.reporting_mistakes(_train)(args)
            elif args.serialization_dir is None:
                subparser.error("the following arguments are required: -s/--serialization-dir")
            else:
                base.reporting_mistakes(_spare_inputs)(args)
                train.train_model_from_args(args)

        subparser.set_defaults(func=dispatch)
        return subparser
