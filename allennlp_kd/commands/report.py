"""`allennlp kd-report`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from allennlp_kd.commands import base
from allennlp_kd.report.page import write_report
from allennlp_kd.store.outputs import require_replaceable_report
from allennlp_kd.store.runs import Run


def write_and_show(directories: Sequence[Path], output: Path) -> None:
    """Writes the report and prints its findings, unless it would replace a file that is not our unchanged output."""
    if output.is_file() or not output.exists():
        require_replaceable_report(output)
    for finding in write_report(directories, output):
        print(finding)
    print(f"Report: {output}")


class ReportCommand(base.Command, name="kd-report"):
    """Write one HTML page about runs, chains or studies, and its tables and figures as files."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("directories", nargs="+", type=Path, metavar="DIR")
        parser.add_argument("--output", type=Path, help="by default report.html: in DIR if there is one, else here")

    def run(self, args: argparse.Namespace) -> None:
        folder = args.directories[0] if len(args.directories) == 1 else Path()
        write_and_show(args.directories, args.output or Run(folder).report)
