"""`pydrmaa-slurm doctor`."""

import argparse
import sys

from .console import show, show_json
from .options import add_contact, add_json

SUMMARY = "check the set-up, and say how to fix what is wrong"
USAGE = "[options]"
_INDENT = " " * 24


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It submits nothing. The exit code is 1 if there is a problem; a warning is none."
    add_contact(parser)
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    import shutil
    import textwrap

    from .checks import PROBLEM, findings

    found, width = [], max(60, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 1000
    for each in findings(arguments.contact):
        found.append(each)
        if not arguments.json:  # as they come: a controller that is down takes its time
            line = f"{each.level:9}{each.subject:15}{each.text}"
            show(textwrap.fill(line, width, subsequent_indent=_INDENT, break_long_words=False, break_on_hyphens=False))
            if each.fix:
                show(f"{_INDENT}fix: {each.fix}")  # in one piece, to be copied
    if arguments.json:
        show_json([each._asdict() for each in found])
    return int(any(each.level == PROBLEM for each in found))
