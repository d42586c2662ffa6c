"""`pydrmaa-slurm explain`."""

import argparse
import os
import sys

from .options import SPECIFICATION_HELP, add_json

SUMMARY = "show what a native specification would submit"
USAGE = "[options] SPEC"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spec", nargs="*", metavar="SPEC", help=SPECIFICATION_HELP)
    parser.add_argument("--category", metavar="NAME", help="a job category from slurm_drmaa.conf")
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    import json
    import shlex

    from ..explanation import explain
    from ..template import JobTemplate

    text = arguments.spec[0] if len(arguments.spec) == 1 else shlex.join(arguments.spec)
    explanation = explain(JobTemplate(nativeSpecification=text, jobCategory=arguments.category))
    report = json.dumps(explanation.as_dict(), indent=2) if arguments.json else str(explanation)
    sys.stdout.buffer.write(os.fsencode(report + "\n"))
    return 0
