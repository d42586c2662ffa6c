"""srun's command line and the variables that stand in for it."""

import getopt
from collections.abc import Mapping, Sequence
from typing import Any

from native_spec_grammar import OPTIONS, Option
from native_spec_grammar.values.scalars import UINT16_MAX, VERBATIM, integer

_OWN = (
    Option("label", "l", None, "label"),
    Option("exact", None, None, "exact"),
    Option("overlap", None, None, "overlap"),
    Option("whole", None, None, "whole"),
    Option("kill-on-bad-exit", "K", VERBATIM, "kill_on_bad_exit", bare="1"),
    Option("relative", "r", integer(0, UINT16_MAX), "relative"),
    # These change nothing here.
    *(Option(name, short) for name, short in (("unbuffered", "u"), ("quiet", "Q"), ("preserve-env", "E"))),
    *(Option(name, short, VERBATIM) for name, short in (("mpi", None), ("wait", "W"), ("jobid", None))),
    Option("slurmd-debug", None, VERBATIM),
    Option("immediate", "I", VERBATIM, bare=True),
)
_OPTIONS = [*(option for option in OPTIONS if not option.refusal and option.name != "array"), *_OWN]
_BY_SPELLING = {f"--{name}": option for option in _OPTIONS for name in (option.name, *option.aliases)}
_BY_SPELLING |= {f"-{option.short}": option for option in _OPTIONS if option.short}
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
_BARE = "\0"  # stands for an optional value that was not given, which getopt does not know


class StepError(Exception):
    """What srun prints before it gives up."""


def read_options(argv: Sequence[str], environment: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The fields, named as in a descriptor, and the command."""
    optional = {spelling for spelling, option in _BY_SPELLING.items() if option.kind and option.bare is not None}
    words = [word + "=" * word.startswith("--") + _BARE if word in optional else word for word in argv]
    letters = "".join(
        spelling[1] + ":" * bool(option.kind) for spelling, option in _BY_SPELLING.items() if spelling[1] != "-"
    )
    names = [spelling[2:] + "=" * bool(option.kind) for spelling, option in _BY_SPELLING.items() if spelling[1] == "-"]
    try:
        given, rest = getopt.getopt([word.replace("--cpu_bind", "--cpu-bind", 1) for word in words], letters, names)
    except getopt.GetoptError as error:
        raise StepError(f"{error} by the simulator's srun" if "recognized" in error.msg else error.msg) from None
    if not rest:
        raise StepError("No command given to execute.")
    inherited = [(spelling, environment[name]) for name, spelling in _FROM_VARIABLES.items() if environment.get(name)]
    fields: dict[str, Any] = {}
    for spelling, text in (*inherited, *given):
        option = _BY_SPELLING[spelling]
        try:
            value = option.kind.read(text) if option.kind and text != _BARE else option.bare
        except ValueError:
            raise StepError(
                f"--{option.name} cannot take {text!r}: expected {option.kind and option.kind.expects}"
            ) from None
        fields[option.field or option.name] = value
    return fields, list(argv[-len(rest) :])
