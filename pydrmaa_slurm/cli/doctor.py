"""`pydrmaa-slurm doctor`: run the checks in `checks` and print what they find."""

import argparse
import sys
from typing import TYPE_CHECKING

from .console import show, show_json
from .options import add_contact, add_json

if TYPE_CHECKING:
    from .checks import Finding

SUMMARY = "check the set-up, and say how to fix what is wrong"
USAGE = "[options]"

# In columns
_LEVEL_WIDTH = 9
_SUBJECT_WIDTH = 15
_MIN_LINE_WIDTH = 60
_PIPED_LINE_WIDTH = 1000
_INDENT = " " * (_LEVEL_WIDTH + _SUBJECT_WIDTH)


def declare(parser: argparse.ArgumentParser) -> None:
    """Add this subcommand's arguments to its parser."""
    parser.epilog = "It submits nothing. The exit code is 1 if there is a problem; a warning is none."
    add_contact(parser)
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    """Print each finding, and return 1 if any is a problem."""
    from .checks import PROBLEM, run_checks

    findings = []
    for finding in run_checks(arguments.contact):
        findings.append(finding)
        if not arguments.json:  # as they come: a controller that is down takes its time
            _show_finding(finding)
    if arguments.json:
        show_json([finding._asdict() for finding in findings])
    if any(finding.level == PROBLEM for finding in findings):
        return 1
    return 0


def _show_finding(finding: "Finding") -> None:
    import shutil
    import textwrap

    width = _PIPED_LINE_WIDTH
    if sys.stdout.isatty():
        width = max(_MIN_LINE_WIDTH, shutil.get_terminal_size().columns)
    line = finding.level.ljust(_LEVEL_WIDTH) + finding.subject.ljust(_SUBJECT_WIDTH) + finding.text
    show(textwrap.fill(line, width, subsequent_indent=_INDENT, break_long_words=False, break_on_hyphens=False))
    if finding.fix:
        show(f"{_INDENT}fix: {finding.fix}")  # not wrapped, so that it can be copied
