"""Which variables a job inherits, and how they get there.

A job's own variables cannot simply be given to sbatch: they could change what sbatch does,
and --export could filter them out. Nor can they stand in the script, which Slurm shows and may
archive. So they travel under names that Slurm always passes on, and the script renames them.
"""

import functools
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import DeniedByDrmException
from ..model.descriptor import JobDescriptor

CARRIER = "SLURM_PYDRMAA_"
TOKEN = "SLURM_JWT"

_SHAPES_SUBMISSION = ("SLURM_CLUSTERS", "SLURM_HINT", "SLURM_HOSTFILE", "SLURM_EXIT_ERROR")
_OF_ENCLOSING_JOB = re.compile(
    r"SLURM(?!_(?:CONF|JWT|DRMAA|TIME_FORMAT|MPI_TYPE|SACK|DEBUG_FLAGS))|SBATCH_MEM_BIND|SRUN_DEBUG|PMIX?_(?!MCA)"
    r"|(?:CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK"
)
_BASH_KEEPS = frozenset({"BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID"})


class Passage(NamedTuple):
    variables: dict[str, str]  # for whatever starts the script
    carried: list[str]  # the nth name's value is in CARRIER + n
    uncarried: list[str]  # the job's own variables that a script cannot assign


def ambient() -> dict[str, str]:
    """A copy of the environment that survives another thread's changing it."""
    # Reading os.environ itself costs several calls for each variable, which would show in a submission over HTTP.
    return _decoded(tuple(getattr(os.environ, "_data", os.environ).copy().items())).copy()


@functools.lru_cache(maxsize=1)
def _decoded(variables: tuple[tuple[bytes, bytes], ...]) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in variables}


def passage(job: JobDescriptor) -> Passage:
    variables = ambient()
    inherits = job.export_file is None and (job.export is None or job.export.everything)
    stale = _stale(variables)
    # Engines often pass a copy of os.environ, which asks for nothing that inheriting would not give.
    own = {
        name: value
        for name, value in job.environment
        if variables.get(name) != value or not (inherits or name in stale or name == TOKEN) or name == "SLURM_CPU_BIND"
    }
    for name in stale:
        variables.pop(name, None)
    for name in [name for name in variables if name.startswith("SBATCH_")]:
        value = variables.pop(name)
        if inherits or (job.export and name in job.export.names):
            own.setdefault(name, value)
    carried = [name for name in own if name.isascii() and name.isidentifier() and name not in _BASH_KEEPS]
    variables |= {f"{CARRIER}{index}": own.pop(name) for index, name in enumerate(carried)}
    return Passage(variables | own, carried, list(own))


def exported(job: JobDescriptor, passage: Passage, also: Iterable[str] = ()) -> dict[str, str]:
    """What --export and --export-file let through, where there is no sbatch to see to it."""
    if job.export_file:
        try:
            with open(f"/dev/fd/{job.export_file}" if job.export_file.isdecimal() else job.export_file, "rb") as file:
                entries = os.fsdecode(file.read()).split("\0")
        except OSError as error:
            raise DeniedByDrmException(f"cannot read --export-file: {error}") from None
        return dict(entry.partition("=")[::2] for entry in entries if "=" in entry[1:])
    if job.export is None or job.export.everything:
        return passage.variables
    names = {*job.export.names, *passage.uncarried, *also}
    return {name: value for name, value in passage.variables.items() if name in names or name.startswith("SLURM_")}


def current_umask() -> int:
    """os.umask can only read it by changing it, which other threads would notice."""
    with open("/proc/self/status", "rb", buffering=0) as status:
        found = re.search(rb"^Umask:\s*([0-7]+)", status.read(256), re.MULTILINE)
    return int(found[1], 8) if found else 0o022


def _stale(variables: dict[str, str]) -> set[str]:
    inside_a_job = "SLURM_JOB_ID" in variables or "SLURM_JOBID" in variables
    return {*_SHAPES_SUBMISSION, *(filter(_OF_ENCLOSING_JOB.match, variables) if inside_a_job else ())}
