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
from .options import Parser

COMMANDS = ("run", "status", "wait", "cancel", "explain", "doctor", "exec", "library-path")
_FIRST_STEPS = """first steps:
  %(prog)s doctor
  %(prog)s run -- hostname
  %(prog)s run --contact sim -- echo hello    (needs no Slurm)
  %(prog)s COMMAND --help"""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(list(sys.argv[1:] if argv is None else argv))
    import logging

    logging.basicConfig(format="pydrmaa-slurm: %(message)s")
    try:
        code: int = arguments.action(arguments)
        sys.stdout.flush()
    except DrmaaException as error:
        return complain(error.text)
    except KeyboardInterrupt as interruption:
        return 128 + getattr(interruption, "number", 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except OSError as error:  # such as a full disk under our output
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return complain(str(error))
    return code


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="pydrmaa-slurm",
        description="Run and follow Slurm jobs, and give DRMAA 1.0 programs a library.",
        epilog=_FIRST_STEPS,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name.replace('-', '_')}", __name__)
        command = commands.add_parser(
            name, help=module.SUMMARY, description=module.SUMMARY, usage=f"%(prog)s {module.USAGE}"
        )
        command.set_defaults(action=module.main, parser=command)
        module.declare(command)
        if argv[:1] == [name]:
            argv = [name, *command.protect(argv[1:])]
    return parser.parse_args(argv or ["--help"])
