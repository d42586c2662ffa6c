"""`pydrmaa-slurm run`."""

import argparse

from .options import SPECIFICATION_HELP, add_contact

SUMMARY = "run a job, show its output and exit with its code"
USAGE = "[options] -- COMMAND..."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="the program and its arguments")
    parser.add_argument("--native", metavar="SPEC", default="", help=SPECIFICATION_HELP)
    add_contact(parser)


def main(arguments: argparse.Namespace) -> int:
    from .running import run

    return run(arguments.contact, arguments.native, arguments.command)
