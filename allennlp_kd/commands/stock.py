"""AllenNLP's `predict` and `evaluate`. For our archives they stay quiet and report bad input plainly."""

import argparse
import itertools
import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Optional

from allennlp.commands import Subcommand, evaluate, predict
from allennlp.common.file_utils import cached_path
from allennlp.common.params import parse_overrides

from allennlp_kd import storage
from allennlp_kd.commands import base
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.errors import InputError
from allennlp_kd.inference import archive, hardware
from allennlp_kd.inference.predictor import USE_READER
from allennlp_kd.runtime.card import Card
from allennlp_kd.runtime.console import speak_plainly
from allennlp_kd.tables.reading import is_json


def _check(args: argparse.Namespace) -> Optional[Card]:
    """What is refused for any model. Returns the card, if the archive is one of ours."""
    hardware.numbered_device(args.cuda_device)
    # `evaluate` takes several files in each argument, with commas between them.
    several = hasattr(args, "predictions_output_file")
    inputs, *outputs = (
        (given.split(",") if several else [given]) if given else []
        for given in (args.input_file, args.output_file, getattr(args, "predictions_output_file", None))
    )
    if getattr(args, "auto_names", "NONE") != "NONE":
        outputs += [[Path(file).with_suffix(suffix) for file in inputs] for suffix in (".outputs", ".preds")]
    check_outputs(itertools.chain(*outputs), inputs, [archive.locate(args.archive_file), args.weights_file])
    return archive.read_card(args.archive_file)


def _for_our_archives(subparser: argparse.ArgumentParser, ours: base.Action) -> argparse.ArgumentParser:
    stock = subparser.get_default("func")

    def dispatch(args: argparse.Namespace) -> None:
        if base.reporting_mistakes(_check)(args) is None:
            stock(args)
            return
        speak_plainly()
        args.archive_file = str(archive.locate(args.archive_file))
        base.reporting_mistakes(ours)(args)

    subparser.set_defaults(func=dispatch)
    return subparser


class _Manager(predict._PredictManager):
    """Reads files with the model's own table reader, which knows their encodings and line numbers."""

    def _path(self) -> str:
        return cached_path(self._input_file) if "://" in self._input_file else self._input_file

    def _get_instance_data(self) -> Iterator[Any]:
        return self._dataset_reader.read(self._path())

    def _get_json_data(self) -> Iterator[dict[str, Any]]:
        if self._input_file == "-":
            return super()._get_json_data()
        if not is_json(self._path()):
            raise InputError(f"{self._input_file} is not JSON lines. {USE_READER}")
        return iter([record for record, _ in self._predictor._dataset_reader.layout.records(self._path())])


def _predict(args: argparse.Namespace) -> None:
    if args.silent and not args.output_file:
        raise InputError("With --silent, nothing would be shown. Add --output-file.")
    with archive.loading(args.archive_file):
        predictor = predict._get_predictor(args)
    output = args.output_file and Path(args.output_file)
    # Bad input must not cost an earlier output. A device, such as /dev/stdout, cannot be replaced.
    replaceable = output and not output.is_symlink() and (output.is_file() or not output.exists())
    with storage.atomic(output) if replaceable else nullcontext(output) as path:
        _Manager(predictor, args.input_file, path, args.batch_size, not args.silent, args.use_dataset_reader).run()
    if blank := getattr(predictor, "blank", 0):
        print(f"{blank:,} rows have no text, and got an empty prediction.", file=sys.stderr)


def _evaluate(args: argparse.Namespace) -> None:
    args.overrides = {"data_loader": {"type": "held_out"}} | parse_overrides(args.overrides)
    print(json.dumps(evaluate.evaluate_from_args(args), indent=2))


@Subcommand.register("predict", exist_ok=True)
class Predict(predict.Predict):
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        return _for_our_archives(super().add_subparser(parser), _predict)


@Subcommand.register("evaluate", exist_ok=True)
class Evaluate(evaluate.Evaluate):
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        return _for_our_archives(super().add_subparser(parser), _evaluate)
