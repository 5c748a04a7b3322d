"""`allennlp train`, with `--set` and a default directory for configs that have settings."""

import argparse
from pathlib import Path

from allennlp.commands import Subcommand, train
from allennlp.common import Params
from allennlp.common.meta import Meta
from allennlp.training.util import make_vocab_from_params

from allennlp_kd.commands import base, printing
from allennlp_kd.commands.report import write_and_show
from allennlp_kd.data.guards import files_named
from allennlp_kd.dispatch import run_config
from allennlp_kd.errors import InputError
from allennlp_kd.plugin.configs import jsonnet
from allennlp_kd.plugin.experiments import run
from allennlp_kd.predict.console import speak_plainly
from allennlp_kd.store import force, run_files
from allennlp_kd.store.runs import Run


def _train(args: argparse.Namespace) -> None:
    speak_plainly()
    request = base.request_of(args)
    directory = base.directory_for(args.param_path, args)
    if args.node_rank and not args.dry_run:
        run.join(request, directory, args.node_rank, base.start_of(args))
        return
    run_config(request, directory, None, base.start_of(args))
    if not args.dry_run:
        finished = Run(directory)
        result = finished.result()
        printing.show_result(result)
        print(f"The model, at temperature {result.temperature:.2f}, is {finished.archive}")
        write_and_show([directory], finished.report)


def _make_room(args: argparse.Namespace) -> None:
    """Does for a stock config what --force does for ours, since AllenNLP's own deletes the whole directory."""
    directory = Path(args.serialization_dir)
    if args.recover:
        raise InputError("--recover finishes the run and --force replaces it. Give only one of them.")
    if directory.is_file():
        raise InputError(f"{directory} is a file. Name a directory with -s.")
    params = Params.from_file(args.param_path, args.overrides)
    force.require_not_needed(files_named([args.param_path, params.as_dict(quiet=True)]), directory)
    force.require_room(directory, run_files.STOCK)
    directory.mkdir(parents=True, exist_ok=True)
    force.discard_old(directory)
    run_files.remove(force.files_to_replace(directory), directory)

    # AllenNLP trains beside other files only when it recovers, so it is given a run that has just begun.
    args.force = False
    args.recover = any(directory.iterdir())
    if args.recover:
        params.to_file(Run(directory).config_file)
        Meta.new().to_file(Run(directory).meta_file)
        if params.get("distributed", None):
            make_vocab_from_params(params, directory)


def _train_stock(args: argparse.Namespace) -> None:
    if args.force:
        base.reporting_mistakes(_make_room)(args)
    train.train_model_from_args(args)


def _is_ours(args: argparse.Namespace) -> bool:
    """A config that cannot be read is ours to report. One at a URL is AllenNLP's to fetch."""
    if args.set:
        return True
    if "://" in args.param_path:
        return False
    try:
        return jsonnet.has_settings(args.param_path)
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
                _train_stock(args)

        subparser.set_defaults(func=dispatch)
        return subparser
