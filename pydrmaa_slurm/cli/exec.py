"""`pydrmaa-slurm exec`: start a program with DRMAA_LIBRARY_PATH set to our libdrmaa.so."""

import argparse
import os

from .console import say
from .options import add_contact

SUMMARY = "run a program whose `import drmaa` is to use this library"
USAGE = "[options] -- COMMAND..."

# The codes that a shell gives
_EXIT_NOT_EXECUTABLE = 126
_EXIT_NOT_FOUND = 127


def declare(parser: argparse.ArgumentParser) -> None:
    """Add this subcommand's arguments to its parser."""
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="the program and its arguments")
    add_contact(parser)


def main(arguments: argparse.Namespace) -> int:
    """Replace this process with the program. Return an exit code only if that fails."""
    import signal

    from ..libdrmaa import library_path

    environment = {**os.environ, "DRMAA_LIBRARY_PATH": library_path()}
    if arguments.contact:
        environment["PYDRMAA_SLURM_CONTACT"] = arguments.contact
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    program = arguments.command[0]
    try:
        os.execvpe(program, arguments.command, environment)
    except OSError as error:
        say(f"cannot run {program}: {error.strerror}")
        if isinstance(error, FileNotFoundError):
            return _EXIT_NOT_FOUND
        return _EXIT_NOT_EXECUTABLE
