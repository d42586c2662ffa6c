"""Guesses at what the author of a faulty specification meant."""

import re
from string import digits

from .options import BY_NAME

# Grid Engine's options, each with what to write for Slurm.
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
# These are also sbatch's, with values that start with a digit.
_SHARED_WITH_SBATCH = ("-N", "-b", "-S")
# Patterns in a faulty word, each with its advice.
_COMMON_MISTAKES = (
    (r"[\u2010-\u2015\u2212]", "it holds a typographic dash, such as an en dash, from a pasted document: type - or --"),
    (r"[\u2018\u2019\u201c\u201d]", "it holds a typographic quote from a pasted document: type ' or \""),
    (r"\{[^{}]*\}", "it holds a {placeholder} that was never filled in"),
    (r"^#", "give the options alone, without #SBATCH or comments"),
    (r"^:$", "heterogeneous jobs are not supported"),
    (r"^-[A-Za-z]=", "a one-letter option takes no ="),
)


def near_miss(word: str) -> str | None:
    """Return the known option that `--name[=value]` is most like, if any is close."""
    import difflib

    name, _, _value = word.partition("=")
    name = name.lstrip("-")[:40].lower().replace("_", "-")
    known_names = [known for known, option in BY_NAME.items() if known not in option.dialect_names]
    matches = difflib.get_close_matches(name, known_names, n=1, cutoff=0.7)
    if not matches:
        return None
    return f"--{matches[0]}"


def hint(words: list[str]) -> str | None:
    """Return advice on the last of `words`, which is at fault. The word before it may be given too."""
    faulty = words[-1]
    for pattern, advice in _COMMON_MISTAKES:
        if re.search(pattern, faulty):
            return advice
    for word in reversed(words):
        is_meant_for_sbatch = word in _SHARED_WITH_SBATCH and faulty[:1] in digits
        if word in _GRID_ENGINE and not is_meant_for_sbatch:
            return f"{word} looks like a Grid Engine option; for Slurm, write {_GRID_ENGINE[word]}"
    for word in reversed(words):
        name, _, _value = word.lstrip("-").partition("=")
        if not word.startswith("--") and len(name) > 2 and name in BY_NAME:
            return f"did you mean --{name}?"
    return None
