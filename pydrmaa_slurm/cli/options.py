"""What the subcommands' options have in common."""

import argparse
from typing import Any, NoReturn

SPECIFICATION_HELP = "sbatch options, such as '-c 4 --mem=8G'"


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")

    def protect(self, argv: list[str]) -> list[str]:
        """A specification starts with a dash, so argparse would take it for one of our own options.

        An option's value is joined to it. With a positional argument named `spec`, every word that is not ours is that.
        """
        end = argv.index("--") if "--" in argv else len(argv)
        words, rest = iter(argv[:end]), argv[end:]
        options = {name: action for action in self._actions for name in action.option_strings}
        valued = {name for name, action in options.items() if action.nargs is None}
        joined = [
            f"{word}={value}" if word in valued and (value := next(words, None)) is not None else word for word in words
        ]
        positional = {action.dest for action in self._actions}
        if "command" in positional:
            self._check_options_come_first(joined, set(options))
        if "spec" not in positional:
            return joined + rest
        ours = [word for word in joined if word.partition("=")[0] in options]
        specification = [word for word in joined if word not in ours] + rest[1:]
        return [*ours, "--", *specification] if specification else ours

    def _check_options_come_first(self, words: list[str], ours: set[str]) -> None:
        for position, word in enumerate(words):
            if not word.startswith("-"):
                if any(later.startswith("-") for later in words[position:]):
                    self.error(f"put our options first, and -- before the command, as in: -- {word} ...")
                return
            if word.partition("=")[0] not in ours:
                hint = "; sbatch's options go in --native, as in --native '-c 4 --mem=8G'" * ("--native" in ours)
                self.error(f"there is no option {word.partition('=')[0]}{hint}")


def positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number of seconds, not {text!r}")
    return float(text)


def add_contact(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--contact", metavar="C", help="slurm, sim, rest:URL or a plugin (default: $PYDRMAA_SLURM_CONTACT, else slurm)"
    )


def add_json(parser: argparse.ArgumentParser, summary: str = "print JSON") -> None:
    parser.add_argument("--json", action="store_true", help=summary)


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="+", metavar="JOB", help="123, a whole array, its task 123_4, or 123.cluster")
    add_contact(parser)
    add_json(parser)
