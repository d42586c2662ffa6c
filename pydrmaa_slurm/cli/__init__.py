"""The pydrmaa-slurm command."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Sequence

from ..errors import DrmaaException
from ..explanation import explain
from ..template import JobTemplate
from ..version import __version__

FAILURE = 125  # our own, as env and timeout use it, so that it is not mistaken for a job's usual codes


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="pydrmaa-slurm: %(message)s")
    arguments = _parser().parse_args(_protect_specifications(list(sys.argv[1:] if argv is None else argv)))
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pydrmaa-slurm", description="DRMAA 1.0 for Slurm.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(name: str, action: object, summary: str, usage: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=summary, usage=f"%(prog)s {usage}", allow_abbrev=False
        )
        command.set_defaults(action=action)
        return command

    run = add("run", _run, "run a job, show its output and exit with its code", "[options] -- COMMAND...")
    show = add("explain", _explain, "show what a native specification would submit", "[options] SPEC")
    launch = add("exec", _exec, "run a program whose `import drmaa` is to use this library", "[options] -- COMMAND...")
    add("library-path", _library_path, "print the path of libdrmaa.so, for DRMAA_LIBRARY_PATH", "")
    for command in (run, launch):
        command.add_argument(
            "--contact", metavar="C", help="slurm, sim or a plugin (default: $PYDRMAA_SLURM_CONTACT, else slurm)"
        )
        command.add_argument("command", nargs="+", metavar="COMMAND", help="the program and its arguments")
    run.add_argument("--native", metavar="SPEC", default="", help="sbatch options, such as '-c 4 --mem=8G'")
    show.add_argument("spec", nargs="*", metavar="SPEC", help="sbatch options, such as '-c 4 --mem=8G'")
    show.add_argument("--category", metavar="NAME", help="a job category from slurm_drmaa.conf")
    show.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _protect_specifications(argv: list[str]) -> list[str]:
    """A specification starts with a dash, so argparse would take it for one of our own options."""
    end = argv.index("--") if "--" in argv else len(argv)
    words, rest = iter(argv[:end]), argv[end:]
    joined = [f"{word}={next(words, '')}" if word in ("--native", "--category") else word for word in words]
    if joined[:1] != ["explain"]:
        return joined + rest
    ours = [word for word in joined[1:] if word in ("--json", "-h", "--help") or word.startswith("--category=")]
    specification = [word for word in joined[1:] if word not in ours] + rest[1:]
    return ["explain", *ours, *(["--", *specification] if specification else [])]


def _run(arguments: argparse.Namespace) -> int:
    from .run import run

    return run(arguments.contact, arguments.native, arguments.command)


def _explain(arguments: argparse.Namespace) -> int:
    import shlex

    text = arguments.spec[0] if len(arguments.spec) == 1 else shlex.join(arguments.spec)
    explanation = explain(JobTemplate(nativeSpecification=text, jobCategory=arguments.category))
    report = json.dumps(explanation.as_dict(), indent=2) if arguments.json else str(explanation)
    sys.stdout.buffer.write(os.fsencode(report + "\n"))
    return 0


def _library_path(_: argparse.Namespace) -> int:
    from ..libdrmaa import library_path

    print(library_path())
    return 0


def _exec(arguments: argparse.Namespace) -> int:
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
        print(f"pydrmaa-slurm: cannot run {arguments.command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
