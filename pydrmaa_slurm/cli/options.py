"""What the subcommands' options have in common."""

import argparse

SPECIFICATION_HELP = "sbatch options, such as '-c 4 --mem=8G'"


class Parser(argparse.ArgumentParser):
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
        if not any(action.dest == "spec" for action in self._actions):
            return joined + rest
        ours = [word for word in joined if word.partition("=")[0] in options]
        specification = [word for word in joined if word not in ours] + rest[1:]
        return [*ours, "--", *specification] if specification else ours


def add_contact(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--contact", metavar="C", help="slurm, sim, rest:URL or a plugin (default: $PYDRMAA_SLURM_CONTACT, else slurm)"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
