"""The pydrmaa-slurm command.

Each subcommand is a module with SUMMARY, USAGE, `declare(parser)` and `main(arguments)`. All are loaded for `--help`,
so they import what is heavy inside `main`.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import DrmaaException
from ..version import __version__
from .console import complain
from .options import CommandParser

COMMANDS = ("run", "status", "wait", "cancel", "explain", "doctor", "exec", "library-path")

# A shell reports 128 + N for a program that signal N has killed.
_EXIT_SIGNAL_BASE = 128
_SIGINT = 2
_SIGPIPE = 13

_FIRST_STEPS = """first steps:
  %(prog)s doctor
  %(prog)s run -- hostname
  %(prog)s run --contact sim -- echo hello    (needs no Slurm)
  %(prog)s COMMAND --help"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and return its exit code."""
    if argv is None:
        argv = sys.argv[1:]
    arguments = _parse(list(argv))

    import logging  # after parsing, so that --help need not load it

    logging.basicConfig(format="pydrmaa-slurm: %(message)s")
    try:
        code: int = arguments.action(arguments)
        sys.stdout.flush()
    except DrmaaException as error:
        return complain(error.text)
    except KeyboardInterrupt as interruption:
        signal_number = getattr(interruption, "number", _SIGINT)  # the subclass for SIGTERM and SIGHUP has one
        return _EXIT_SIGNAL_BASE + signal_number
    except BrokenPipeError:
        _discard_stdout()
        return _EXIT_SIGNAL_BASE + _SIGPIPE
    except OSError as error:  # such as a full disk under our output
        _discard_stdout()
        return complain(str(error))
    return code


def _discard_stdout() -> None:
    """Point stdout at /dev/null, so that Python's flush at exit does not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser(
        prog="pydrmaa-slurm",
        description="Run and follow Slurm jobs, and give DRMAA 1.0 programs a library.",
        epilog=_FIRST_STEPS,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name.replace('-', '_')}", __name__)
        command = subparsers.add_parser(
            name, help=module.SUMMARY, description=module.SUMMARY, usage=f"%(prog)s {module.USAGE}"
        )
        command.set_defaults(action=module.main, parser=command)
        module.declare(command)
        if argv[:1] == [name]:
            argv = [name, *command.rewrite_arguments(argv[1:])]
    return parser.parse_args(argv or ["--help"])
