"""Guesses at what the author of a faulty specification meant."""

import re

from .options import BY_NAME

_GRID_ENGINE = {
    "-V": "--export=ALL, which is the default",
    "-cwd": "nothing: jobs start in the current directory (see --chdir)",
    "-wd": "--chdir=DIR",
    "-pe": "--cpus-per-task=N, or --ntasks=N for MPI",
    "-l": "--mem=SIZE, --time=H:M:S, --gres or --constraint",
    "-j": "nothing: stderr joins stdout unless --error is given",
    "-P": "--account=NAME",
    "-N": "--job-name=NAME",
    "-S": "nothing: the command's own #! line names its shell",
    "-shell": "nothing: the command runs without a shell",
    "-b": "nothing: the command may be a program or a script",
    "-v": "--export=ALL,NAME=VALUE",
    "-r": "--requeue or --no-requeue",
    "-R": "nothing: Slurm reserves resources for waiting jobs by itself",
    "-hold_jid": "--dependency=afterany:ID",
    "-tc": "--array=%N",
    "-notify": "--signal=B:USR1@SECONDS",
}
_LOOK_ALIKES = (
    (r"[\u2010-\u2015\u2212]", "it holds a typographic dash, such as an en dash, from a pasted document: type - or --"),
    (r"[\u2018\u2019\u201c\u201d]", "it holds a typographic quote from a pasted document: type ' or \""),
    (r"\{[^{}]*\}", "it holds a {placeholder} that was never filled in"),
    (r"^#", "give the options alone, without #SBATCH or comments"),
    (r"^:$", "heterogeneous jobs are not supported"),
    (r"^-[A-Za-z]=", "a one-letter option takes no ="),
)


def near_miss(option: str) -> str | None:
    """The known option that `--name[=value]` is most like."""
    import difflib

    name = option.partition("=")[0].lstrip("-")[:40].lower().replace("_", "-")
    known = [each for each, option in BY_NAME.items() if each not in option.dialect_names]
    return next((f"--{match}" for match in difflib.get_close_matches(name, known, n=1, cutoff=0.7)), None)


def hint(words: list[str]) -> str | None:
    """Advice on the last of `words`, which is at fault; any other is the word before it."""
    for pattern, advice in _LOOK_ALIKES:
        if re.search(pattern, words[-1]):
            return advice
    for word in reversed(words):
        if word in _GRID_ENGINE and (word not in ("-N", "-b", "-S") or words[-1][:1] not in "0123456789"):
            return f"{word} looks like a Grid Engine option; for Slurm, write {_GRID_ENGINE[word]}"
    for word in reversed(words):
        name = word.lstrip("-").partition("=")[0]
        if not word.startswith("--") and len(name) > 2 and name in BY_NAME:
            return f"did you mean --{name}?"
    return None
