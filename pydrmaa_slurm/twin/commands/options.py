"""srun's command line and the variables that stand in for it."""

import getopt
from collections.abc import Mapping, Sequence
from typing import Any

from native_spec_grammar import OPTIONS, Option
from native_spec_grammar.values.scalars import UINT16_MAX, VERBATIM, integer

StepOptions = Mapping[str, Any]  # those that were given, named as the fields of a descriptor are

_SRUN_ONLY = (
    Option("label", "l", None, "label"),
    Option("exact", None, None, "exact"),
    Option("overlap", None, None, "overlap"),
    Option("whole", None, None, "whole"),
    Option("kill-on-bad-exit", "K", VERBATIM, "kill_on_bad_exit", bare="1"),
    Option("relative", "r", integer(0, UINT16_MAX), "relative"),
    # These change nothing here.
    Option("unbuffered", "u"),
    Option("quiet", "Q"),
    Option("preserve-env", "E"),
    Option("mpi", None, VERBATIM),
    Option("wait", "W", VERBATIM),
    Option("jobid", None, VERBATIM),
    Option("slurmd-debug", None, VERBATIM),
    Option("immediate", "I", VERBATIM, bare=True),
)
_FROM_VARIABLES = {
    "SLURM_NTASKS": "--ntasks",
    "SLURM_NTASKS_PER_NODE": "--ntasks-per-node",
    "SLURM_NTASKS_PER_CORE": "--ntasks-per-core",
    "SLURM_THREADS_PER_CORE": "--threads-per-core",
    "SRUN_CPUS_PER_TASK": "--cpus-per-task",
    "SLURM_CPU_BIND": "--cpu-bind",
    "SLURM_MEM_BIND": "--mem-bind",
    "SLURM_DISTRIBUTION": "--distribution",
    "SLURM_GPUS_PER_TASK": "--gpus-per-task",
    "SLURM_LABELIO": "--label",
    "SLURM_OVERCOMMIT": "--overcommit",
    "SLURM_OVERLAP": "--overlap",
    "SLURM_EXACT": "--exact",
}
_NO_VALUE = "\0"  # stands for an optional value that was not given, which getopt does not know


def _options_by_spelling() -> dict[str, Option]:
    """Return srun's options under spellings such as -n and --ntasks. srun's own win over sbatch's."""
    from_sbatch = [option for option in OPTIONS if not option.refusal and option.name != "array"]
    by_spelling = {}
    for option in (*from_sbatch, *_SRUN_ONLY):
        for name in (option.name, *option.aliases):
            by_spelling[f"--{name}"] = option
        if option.short:
            by_spelling[f"-{option.short}"] = option
    return by_spelling


_BY_SPELLING = _options_by_spelling()


class CommandError(Exception):
    """srun or scontrol gives up. The arguments are the lines that it prints."""


def read_options(argv: Sequence[str], environment: Mapping[str, str]) -> tuple[StepOptions, list[str]]:
    """Return srun's options, from its variables and then its arguments, and the command that it is to run."""
    given, command = _split_arguments(argv)
    inherited = [(spelling, environment[name]) for name, spelling in _FROM_VARIABLES.items() if environment.get(name)]
    options = {}
    for spelling, text in (*inherited, *given):
        option = _BY_SPELLING[spelling]
        options[option.field or option.name] = _read_value(option, text)
    return options, command


def _split_arguments(argv: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the spelling and the text of each option, and the command."""
    short_options = ""
    long_options = []
    for spelling, option in _BY_SPELLING.items():
        if spelling.startswith("--"):
            long_options.append(spelling[2:] + ("=" if option.kind else ""))
        else:
            short_options += spelling[1] + (":" if option.kind else "")
    try:
        given, rest = getopt.getopt([_for_getopt(word) for word in argv], short_options, long_options)
    except getopt.GetoptError as error:
        if "recognized" in error.msg:
            raise CommandError(f"{error} by the simulator's srun") from None
        raise CommandError(error.msg) from None
    if not rest:
        raise CommandError("No command given to execute.")
    return given, list(argv[-len(rest) :])  # as it was before `_for_getopt`


def _for_getopt(word: str) -> str:
    """Give a value to an option that may go without one, and accept the old spelling of --cpu-bind."""
    option = _BY_SPELLING.get(word)
    if option and option.kind and option.bare is not None:
        if word.startswith("--"):
            word += "="
        word += _NO_VALUE
    return word.replace("--cpu_bind", "--cpu-bind", 1)


def _read_value(option: Option, text: str) -> Any:
    if not option.kind or text == _NO_VALUE:
        return option.bare
    try:
        return option.kind.read(text)
    except ValueError:
        raise CommandError(f"--{option.name} cannot take {text!r}: expected {option.kind.expects}") from None
