"""`kd-predict`"""

import argparse

from allennlp_kd.commands import base
from allennlp_kd.model.trained import TrainedModel
from allennlp_kd.predict import predict


def _load_archive(path: str, device: str, precision: str) -> TrainedModel:
    from allennlp_kd.plugin.archives.classifier import Classifier

    return Classifier.load(path, device, precision)


class PredictCommand(base.Command, name="kd-predict"):
    """Give a table back with each row's label and probabilities added."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        predict.add_arguments(parser, "ARCHIVE")

    def run(self, args: argparse.Namespace) -> None:
        predict.run(args, _load_archive)
