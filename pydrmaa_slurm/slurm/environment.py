"""Decide which variables a job inherits, and how its own variables reach it.

A job's own variables cannot simply be given to sbatch: they could change what sbatch does, and --export could filter
them out. Nor can they stand in the script, which Slurm shows and may archive. So they are carried under the names
SLURM_PYDRMAA_0, SLURM_PYDRMAA_1 and so on, which Slurm always passes on, and the script renames them back.
"""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import DeniedByDrmException
from ..model.descriptor import JobDescriptor

RENAMED_PREFIX = "SLURM_PYDRMAA_"  # the prefix of the names under which a job's own variables are carried
TOKEN = "SLURM_JWT"  # the variable that holds the user's JSON Web Token

# sbatch acts on these, although their names do not start with SBATCH_.
_SBATCH_INPUT_VARIABLES = ("SLURM_CLUSTERS", "SLURM_HINT", "SLURM_HOSTFILE", "SLURM_EXIT_ERROR")
# When the submitter is itself a job, names that start like this describe that job.
_ENCLOSING_JOB_VARIABLE = re.compile(
    r"""
      SLURM(?!_(?:CONF|JWT|DRMAA|TIME_FORMAT|MPI_TYPE|SACK|DEBUG_FLAGS))
    | SBATCH_MEM_BIND
    | SRUN_DEBUG
    | PMIX?_(?!MCA)
    | (?:CUDA|ROCR)_VISIBLE_DEVICES
    | GPU_DEVICE_ORDINAL
    | ZE_AFFINITY_MASK
    """,
    re.VERBOSE,
)
_BASH_READ_ONLY = frozenset({"BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID"})


class JobEnvironment(NamedTuple):
    """The environment in which a job is submitted, before --export filters it."""

    variables: dict[str, str]  # for whatever starts the script
    renamed: list[str]  # the job's own variables that the script renames back: the nth is carried in RENAMED_PREFIX + n
    unrenamed: list[str]  # those that bash cannot assign, which keep their names


def job_environment(job: JobDescriptor) -> JobEnvironment:
    """Return the environment in which to submit a job: the submitter's, cleaned, with the job's own variables."""
    variables = dict(job.context.environment)
    inherits_all = job.export_file is None and (job.export is None or job.export.everything)
    dropped = _names_to_drop(variables)
    own = _own_variables(job, variables, dropped, inherits_all=inherits_all)
    for name in dropped:
        variables.pop(name, None)

    # A job inherits SBATCH_* like any other variable, but sbatch must not see them, so they are carried too.
    sbatch_names = [name for name in variables if name.startswith("SBATCH_")]
    for name in sbatch_names:
        value = variables.pop(name)
        if inherits_all or (job.export and name in job.export.names):
            own.setdefault(name, value)

    renamed = [name for name in own if _bash_can_assign(name)]
    for position, name in enumerate(renamed):
        variables[f"{RENAMED_PREFIX}{position}"] = own.pop(name)
    variables.update(own)
    return JobEnvironment(variables=variables, renamed=renamed, unrenamed=list(own))


def apply_export(job: JobDescriptor, environment: JobEnvironment, also: Iterable[str] = ()) -> dict[str, str]:
    """Return the variables that --export or --export-file lets through, for backends that run no sbatch.

    The names in `also` count as if --export listed them. Compare Slurm's env_merge_filter.
    """
    if job.export_file:
        return _read_export_file(job.export_file)
    if job.export is None or job.export.everything:
        return environment.variables
    names = {*job.export.names, *environment.unrenamed, *also}
    return {name: value for name, value in environment.variables.items() if name in names or name.startswith("SLURM_")}


def _names_to_drop(variables: dict[str, str]) -> set[str]:
    """Return the names of the submitter's variables that neither sbatch nor the job should see."""
    names = set(_SBATCH_INPUT_VARIABLES)
    if "SLURM_JOB_ID" in variables or "SLURM_JOBID" in variables:
        names.update(filter(_ENCLOSING_JOB_VARIABLE.match, variables))
    return names


def _own_variables(
    job: JobDescriptor, submitter_variables: dict[str, str], dropped: set[str], *, inherits_all: bool
) -> dict[str, str]:
    """Return the variables that the job asks for, less those that only repeat the submitter's.

    Engines often pass a copy of os.environ. That asks for nothing that inheriting would not give, and it must not
    bring back the token or the variables that are dropped.
    """
    own = {}
    for name, value in job.environment:
        # SLURM_CPU_BIND stands for the job's --cpu-bind, even if an enclosing job has the same value.
        is_copy = submitter_variables.get(name) == value and name != "SLURM_CPU_BIND"
        if is_copy and (inherits_all or name in dropped or name == TOKEN):
            continue
        own[name] = value
    return own


def _bash_can_assign(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name not in _BASH_READ_ONLY


def _read_export_file(path: str) -> dict[str, str]:
    """Read NUL-separated NAME=value entries from a file or a descriptor's number, like Slurm's env_array_from_file."""
    if path.isdecimal():
        path = f"/dev/fd/{path}"
    try:
        with open(path, "rb") as file:
            entries = os.fsdecode(file.read()).split("\0")
    except OSError as error:
        raise DeniedByDrmException(f"cannot read --export-file: {error}") from None
    variables = {}
    for entry in entries:
        if "=" in entry[1:]:
            name, _, value = entry.partition("=")
            variables[name] = value
    return variables
