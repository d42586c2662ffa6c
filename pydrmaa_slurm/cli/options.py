"""The argument parser, and the options and value types that subcommands share."""

import argparse
from collections.abc import Mapping
from typing import Any, NoReturn

SPECIFICATION_HELP = "sbatch options, such as '-c 4 --mem=8G'"


class CommandParser(argparse.ArgumentParser):
    """A parser that reports a mistake in one line, and can take sbatch's options as values."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")

    def rewrite_arguments(self, argv: list[str]) -> list[str]:
        """Rewrite a subcommand's arguments so that argparse does not take a specification for our own options.

        `--native -c4` becomes `--native=-c4`. If the subcommand has a positional argument named `spec`, every word that
        is not one of our options moves behind `--`.
        """
        end = argv.index("--") if "--" in argv else len(argv)
        options = self._actions_by_option()
        words = _join_values(argv[:end], options)
        destinations = {action.dest for action in self._actions}
        if "command" in destinations:
            self._check_options_come_first(words, options)
        if "spec" not in destinations:
            return words + argv[end:]
        ours = [word for word in words if _option_name(word) in options]
        specification = [word for word in words if _option_name(word) not in options] + argv[end + 1 :]
        if not specification:
            return ours
        return [*ours, "--", *specification]

    def _actions_by_option(self) -> dict[str, argparse.Action]:
        options = {}
        for action in self._actions:
            for name in action.option_strings:
                options[name] = action
        return options

    def _check_options_come_first(self, words: list[str], options: Mapping[str, argparse.Action]) -> None:
        """Exit with advice if an option is not ours, or follows the command's first word with no `--` before it."""
        for position, word in enumerate(words):
            if not word.startswith("-"):
                if any(later.startswith("-") for later in words[position:]):
                    self.error(f"put our options first, and -- before the command, as in: -- {word} ...")
                return
            name = _option_name(word)
            if name not in options:
                message = f"there is no option {name}"
                if "--native" in options:
                    message += "; sbatch's options go in --native, as in --native '-c 4 --mem=8G'"
                self.error(message)


def _join_values(words: list[str], options: Mapping[str, argparse.Action]) -> list[str]:
    """Join each option that takes one value to the word after it, with =."""
    joined = []
    remaining = iter(words)
    for word in remaining:
        takes_value = word in options and options[word].nargs is None
        if takes_value:
            value = next(remaining, None)
            if value is not None:
                word = f"{word}={value}"
        joined.append(word)
    return joined


def _option_name(word: str) -> str:
    return word.partition("=")[0]


def positive(text: str) -> int:
    """Read an option's value as a whole number above 0."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    """Read an option's value as a plain decimal number. `float` alone would also take nan, inf and -1."""
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number of seconds, not {text!r}")
    return float(text)


def add_contact(parser: argparse.ArgumentParser) -> None:
    """Add --contact, which chooses the backend."""
    parser.add_argument(
        "--contact", metavar="C", help="slurm, sim, rest:URL or a plugin (default: $PYDRMAA_SLURM_CONTACT, else slurm)"
    )


def add_json(parser: argparse.ArgumentParser, summary: str = "print JSON") -> None:
    """Add --json, with `summary` as its help."""
    parser.add_argument("--json", action="store_true", help=summary)


def add_jobs(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of a subcommand that acts on existing jobs: their ids, --contact and --json."""
    parser.add_argument("jobs", nargs="+", metavar="JOB", help="123, a whole array, its task 123_4, or 123.cluster")
    add_contact(parser)
    add_json(parser)
