"""`allennlp kd-init`"""

import argparse
import shlex
from pathlib import Path

from allennlp_kd.commands import base
from allennlp_kd.errors import InputError
from allennlp_kd.plugin.configs.jsonnet import shipped
from allennlp_kd.store import storage


class InitCommand(base.Command, name="kd-init"):
    """Copy the configs and the examples into a directory. Files that are there already stay as they are."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("directory", type=Path, metavar="DIR")

    def run(self, args: argparse.Namespace) -> None:
        if args.directory.is_file():
            raise InputError(f"{args.directory} is a file. Name a directory.")
        for folder in (shipped("training_config"), shipped("examples")):
            for source in sorted(file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc"):
                destination = args.directory / source.relative_to(folder.parent)
                if not destination.exists() and not destination.is_symlink():
                    storage.copy(source, destination)
                elif not destination.is_file() or destination.read_bytes() != source.read_bytes():
                    print(f"Kept your own {destination}")
        print(f"Now try:\n  cd {shlex.quote(str(args.directory))}\n  allennlp kd-generations examples/stance.jsonnet")
