"""`pydrmaa-slurm run`: the arguments for running one command, or a file of them."""

import argparse

from .options import SPECIFICATION_HELP, add_contact, add_json, positive

SUMMARY = "run a job, show its output and exit with its code"
USAGE = "[options] -- COMMAND...\n       %(prog)s [options] --each FILE"
_EXAMPLES = """examples:
  %(prog)s --native '-c 4 --mem=8G' -- make -j4
  %(prog)s --each commands.txt --max-running 20
  job=$(%(prog)s --detach -- ./train.sh); pydrmaa-slurm wait $job

Ctrl-C cancels what was submitted. The exit code is the job's; with --each it is
1 if any command failed. 125 is an error of this command's own."""


def declare(parser: argparse.ArgumentParser) -> None:
    """Add this subcommand's arguments to its parser."""
    parser.epilog = _EXAMPLES
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="the program and its arguments")
    parser.add_argument("--native", metavar="SPEC", default="", help=SPECIFICATION_HELP)
    parser.add_argument("--each", metavar="FILE", help="run each line as a bash command, in job arrays; - is stdin")
    parser.add_argument("--max-running", metavar="N", type=positive, help="with --each: run at most N at once")
    parser.add_argument("--detach", action="store_true", help="print the job's id and leave it to run")
    add_contact(parser)
    add_json(parser, "print the result as JSON; the job's output then goes to stderr")


def main(arguments: argparse.Namespace) -> int:
    """Hand over to `run_one` or, with --each, to `run_each`, and return the exit code."""
    has_command = bool(arguments.command)
    has_file = arguments.each is not None
    if has_command == has_file:
        arguments.parser.error("give either -- COMMAND or --each FILE")
    if arguments.max_running and has_command:
        arguments.parser.error("--max-running goes with --each")
    if has_command:
        from .run_one import run
    else:
        from .run_each import run
    return run(arguments)
