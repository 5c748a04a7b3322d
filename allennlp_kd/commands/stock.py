"""AllenNLP's `predict` and `evaluate`. For our archives they stay quiet and report bad input plainly."""

import argparse
import functools
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Optional

from allennlp.commands import Subcommand, evaluate, predict
from allennlp.common.file_utils import cached_path
from allennlp.common.params import parse_overrides

from allennlp_kd.commands import base
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.errors import InputError
from allennlp_kd.model.card import Card
from allennlp_kd.plugin.archives import archive
from allennlp_kd.plugin.archives.predictor import USE_READER
from allennlp_kd.plugin.models import hardware
from allennlp_kd.predict.console import speak_plainly
from allennlp_kd.store import storage
from allennlp_kd.tables.reading import is_json

OUTPUT_FLAGS = ("output_file", "predictions_output_file")


def _name_outputs(args: argparse.Namespace) -> None:
    """Spells out the files that `evaluate --auto-names` stands for, so that they are guarded like any others."""
    automatic = getattr(args, "auto_names", "NONE")
    for flag, kind, suffix in (("output_file", "METRICS", ".outputs"), ("predictions_output_file", "PREDS", ".preds")):
        if automatic in (kind, "ALL") and getattr(args, flag):
            setattr(args, flag, ",".join(str(Path(file).with_suffix(suffix)) for file in args.input_file.split(",")))
    args.auto_names = "NONE"


def _files_of(args: argparse.Namespace, flag: str) -> list[str]:
    """Returns the files that one argument names. `evaluate` takes several, with commas between them."""
    given = getattr(args, flag, None)
    if not given:
        return []
    return given.split(",") if hasattr(args, "predictions_output_file") else [given]


def _check(args: argparse.Namespace) -> Optional[Card]:
    """Refuses what no model may do. Returns the card, if the archive is one of ours."""
    hardware.numbered_device(args.cuda_device)
    _name_outputs(args)
    outputs = [file for flag in OUTPUT_FLAGS for file in _files_of(args, flag) if not _is_stream(file)]
    check_outputs(outputs, _files_of(args, "input_file"), [archive.locate(args.archive_file), args.weights_file])
    return archive.read_card(args.archive_file)


def _is_stream(file: str) -> bool:
    """Tells whether `file` is a device or a pipe, such as /dev/stdout, which can only be written in place."""
    path = Path(file)
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or file in ("/dev/stdout", "/dev/stderr")


def _with_whole_outputs(action: base.Action, args: argparse.Namespace) -> None:
    """Runs `action` with temporary outputs, so that a failure costs no earlier output and leaves no part of one."""
    with ExitStack() as writing:
        for flag in OUTPUT_FLAGS:
            places = []
            for file in _files_of(args, flag):
                if _is_stream(file):
                    places.append(file)
                    continue
                writing.enter_context(storage.locked_output(Path(file)))
                partial = writing.enter_context(storage.atomic(file))
                partial.touch()
                places.append(str(partial))
            if places:
                setattr(args, flag, ",".join(places))
        action(args)


def _for_our_archives(subparser: argparse.ArgumentParser, ours: base.Action) -> argparse.ArgumentParser:
    stock = subparser.get_default("func")

    def dispatch(args: argparse.Namespace) -> None:
        if base.reporting_mistakes(_check)(args) is None:
            _with_whole_outputs(stock, args)
            return
        speak_plainly()
        args.archive_file = str(archive.locate(args.archive_file))
        base.reporting_mistakes(functools.partial(_with_whole_outputs, ours))(args)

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
    show = not args.silent
    _Manager(predictor, args.input_file, args.output_file, args.batch_size, show, args.use_dataset_reader).run()
    blank = getattr(predictor, "blank", 0)
    if blank:
        print(f"{blank:,} row(s) have no text, and got an empty prediction.", file=sys.stderr)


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
