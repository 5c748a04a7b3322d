"""`kd-export`"""

import argparse
from pathlib import Path

from allennlp_kd.commands import base
from allennlp_kd.errors import InputError


class ExportCommand(base.Command, name="kd-export"):
    """Write an archive as a Hugging Face model folder, or as an ONNX folder that kd-run runs without torch."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("archive", metavar="ARCHIVE")
        parser.add_argument("folder", type=Path, metavar="DIR")
        parser.add_argument("--format", choices=["huggingface", "onnx"], default="huggingface")
        onnx = parser.add_argument_group("with --format onnx")
        onnx.add_argument(
            "--precision", choices=["int8", "fp32"], help="by default int8, if it agrees with the archive"
        )
        onnx.add_argument(
            "--rows", type=Path, metavar="FILE", help="rows to measure that on, in place of the run's own"
        )
        onnx.add_argument("--with-committee", action="store_true", help="include a student's committee, for --cascade")

    def run(self, args: argparse.Namespace) -> None:
        if args.format == "onnx":
            from allennlp_kd.export.onnx_folder import export_onnx

            notes = export_onnx(args.archive, args.folder, args.precision, args.rows, args.with_committee)
        elif args.precision or args.rows or args.with_committee:
            raise InputError("--precision, --rows and --with-committee are for an ONNX folder. Add --format onnx.")
        else:
            from allennlp_kd.export.huggingface import export_huggingface

            notes = export_huggingface(args.archive, args.folder)
        print(*notes, f"Wrote {args.folder}. Its README.md shows how to run it.", sep="\n")
