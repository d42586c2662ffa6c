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
from .options import Parser

FAILURE = 125  # our own, as env and timeout use it, so that it is not mistaken for a job's usual codes
COMMANDS = ("run", "explain", "exec", "library-path")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(list(sys.argv[1:] if argv is None else argv))
    import logging

    logging.basicConfig(format="pydrmaa-slurm: %(message)s")
    try:
        code: int = arguments.action(arguments)
        sys.stdout.flush()
    except DrmaaException as error:
        print(f"pydrmaa-slurm: {error.text}", file=sys.stderr)
        return FAILURE
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    return code


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser(prog="pydrmaa-slurm", description="DRMAA 1.0 for Slurm.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name.replace('-', '_')}", __name__)
        command = commands.add_parser(
            name, help=module.SUMMARY, description=module.SUMMARY, usage=f"%(prog)s {module.USAGE}", allow_abbrev=False
        )
        command.set_defaults(action=module.main)
        module.declare(command)
        if argv[:1] == [name]:
            argv = [name, *command.protect(argv[1:])]
    return parser.parse_args(argv)
