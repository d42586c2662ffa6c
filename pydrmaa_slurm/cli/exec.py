"""`pydrmaa-slurm exec`."""

import argparse
import os

from .console import say
from .options import add_contact

SUMMARY = "run a program whose `import drmaa` is to use this library"
USAGE = "[options] -- COMMAND..."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="the program and its arguments")
    add_contact(parser)


def main(arguments: argparse.Namespace) -> int:
    import signal

    from ..libdrmaa import library_path

    environment = {**os.environ, "DRMAA_LIBRARY_PATH": library_path()}
    if arguments.contact:
        environment["PYDRMAA_SLURM_CONTACT"] = arguments.contact
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(arguments.command[0], arguments.command, environment)
    except OSError as error:
        say(f"cannot run {arguments.command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126
