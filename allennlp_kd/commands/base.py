"""What the commands share: their common flags, and errors without a traceback."""

import argparse
import errno
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Optional

from allennlp.commands import Subcommand
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import SigTermReceived

from allennlp_kd import settings
from allennlp_kd.errors import InputError
from allennlp_kd.experiments import preflight
from allennlp_kd.experiments.logs import speak_plainly
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.readers.pair_reader import forget_files

Action = Callable[[argparse.Namespace], None]


def _os_error(error: Optional[BaseException]) -> Optional[OSError]:
    """torch reports a failed write as a RuntimeError, raised while it handles the OSError."""
    while error and not isinstance(error, OSError):
        error = error.__context__
    return error if isinstance(error, OSError) else None


def reporting_mistakes(action: Action) -> Action:
    def run(args: argparse.Namespace) -> None:
        resume = " The same command with --recover goes on from there." if hasattr(args, "recover") else ""
        forget_files()
        try:
            action(args)
        except (InputError, ConfigurationError) as error:
            sys.exit(f"Error: {error}")
        except (KeyboardInterrupt, SigTermReceived):
            print(f"\nStopped.{resume}", file=sys.stderr)
            sys.exit(130)
        except BrokenPipeError:
            sys.stdout = None
            sys.exit(1)
        except (OSError, RuntimeError) as error:
            if not (cause := _os_error(error)):
                raise
            if cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                sys.exit(f"Error: the disk is full ({cause}). Free some space.{resume}")
            sys.exit(f"Error: {cause}. Check the path and your rights to it.")

    return run


class Command(Subcommand):
    """A subclass's docstring is its help."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        raise NotImplementedError

    def run(self, args: argparse.Namespace) -> None:
        raise NotImplementedError

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        def run(args: argparse.Namespace) -> None:
            speak_plainly()
            self.run(args)

        subparser = parser.add_parser(self.name, description=self.__doc__, help=self.__doc__)
        self.add_arguments(subparser)
        subparser.set_defaults(func=reporting_mistakes(run))
        return subparser


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting of the config; can repeat",
    )


def add_hardware(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"], help="where to run")
    parser.add_argument(
        "--precision",
        default="auto",
        choices=["auto", "fp32", "bf16", "fp16"],
        help="auto takes bf16 where it is native",
    )


def plan_and_directory(args: argparse.Namespace) -> tuple[Plan, Path]:
    plan = preflight.prepare(args.param_path, settings.parse(args.set), args.overrides, args.include_package)
    return plan, Path(args.serialization_dir or Path("runs", Path(args.param_path).stem))
