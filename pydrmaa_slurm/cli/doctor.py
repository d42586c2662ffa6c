"""`pydrmaa-slurm doctor`."""

import argparse

from .console import show, show_json
from .options import add_contact, add_json

SUMMARY = "check the set-up, and say how to fix what is wrong"
USAGE = "[options]"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It submits nothing. The exit code is 1 if there is a problem; a warning is none."
    add_contact(parser)
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    from .checks import PROBLEM, findings

    found = []
    for each in findings(arguments.contact):
        found.append(each)
        if not arguments.json:  # as they come: a controller that is down takes its time
            show(f"{each.level:9}{each.subject:15}{each.text}" + (f"\n{'':24}fix: {each.fix}" if each.fix else ""))
    if arguments.json:
        show_json([each._asdict() for each in found])
    return int(any(each.level == PROBLEM for each in found))
