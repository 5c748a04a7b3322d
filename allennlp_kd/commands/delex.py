"""`allennlp kd-delex`"""

import argparse
import json

from allennlp.common.util import lazy_groups_of
from allennlp.data.token_indexers import SingleIdTokenIndexer

from allennlp_kd.commands import base
from allennlp_kd.delex.tagging import DEFAULT_TAGGER, DEFAULT_TYPER
from allennlp_kd.delex.views import VIEWS
from allennlp_kd.model.trained import ROWS_AT_ONCE
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.readers.claims import FeverReader
from allennlp_kd.readers.delexicalized_indexer import SEPARATOR, DelexicalizedIndexer, view_of
from allennlp_kd.readers.pair_reader import PairReader


class DelexCommand(base.Command, name="kd-delex"):
    """Show what a student reads: claims and evidence in, masked JSON lines out."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="JSON lines or a table, with claim and evidence")
        choice = parser.add_mutually_exclusive_group(required=True)
        choice.add_argument("--view", choices=VIEWS, help="mask the whole pair in this view")
        choice.add_argument("--archive", help="give exactly what this model's encoder reads, cut and spaced as it does")
        parser.add_argument("--tagger", default=DEFAULT_TAGGER, help="a spaCy model, or hf:NAME for a token classifier")
        parser.add_argument("--typer", default=DEFAULT_TYPER, help="the masked language model that gives FIGER types")

    def _reader(self, args: argparse.Namespace) -> PairReader:
        if args.archive:
            return Classifier.load(args.archive, "cpu").reader
        indexers = {"tokens": DelexicalizedIndexer(args.view, SingleIdTokenIndexer())}
        return FeverReader(indexers, evidence="first", tagging={"tagger": args.tagger, "typer": args.typer})

    def run(self, args: argparse.Namespace) -> None:
        reader = self._reader(args)
        for chunk in lazy_groups_of(reader.layout.records(args.file), ROWS_AT_ONCE):
            records, rows = zip(*chunk, strict=True)
            for record, instance in zip(records, reader.instances(rows), strict=True):
                texts = view_of(instance["tokens"].tokens, reader.views[0], SEPARATOR if args.archive else "")
                print(json.dumps(reader.layout.with_texts(record, *texts), ensure_ascii=False, default=str))
