"""A job's environment, with the variables that sbatch would have added."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import suppress

import attrs

from ...model.counts import counts_before_gpus, passed_on
from ...model.descriptor import JobDescriptor
from ...slurm.environment import TOKEN, current_umask, exported, passage
from .tokens import Token

log = logging.getLogger(__name__)

_OF_COUNTS = {"NPROCS": "ntasks"} | {
    name.upper(): name
    for name in ("ntasks", "cpus_per_task", "ntasks_per_node", "ntasks_per_socket", "threads_per_core")
}
_OF_FIELDS = {"JOB_NAME": "name", "JOB_DEPENDENCY": "dependency"} | {
    name.upper(): name
    for name in (
        *("ntasks_per_core", "ntasks_per_gpu", "distribution", "hint", "mem_bind", "cpus_per_gpu", "mem_per_gpu"),
        *("gpus", "gpus_per_node", "gpus_per_socket"),
    )
}
_OF_OPTIONS = {"cpu-freq": "CPU_FREQ_REQ"} | {
    name: name.upper().replace("-", "_")
    for name in ("acctg-freq", "container", "container-id", "container-type", "gpu-freq", "profile")
}
# From 23.11, MPI's launchers are told how to start their daemons with srun.
_LAUNCHERS = dict.fromkeys(("OMPI_MCA_plm_slurm_args", "PRTE_MCA_plm_slurm_args"), "--external-launcher")
_HYDRAS = {"HYDRA_BOOTSTRAP": "HYDRA_LAUNCHER_EXTRA_ARGS"}
_HYDRAS |= {"I_MPI_HYDRA_BOOTSTRAP": "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"}


def job_variables(job: JobDescriptor, release: str, token: Token) -> tuple[dict[str, str], list[str]]:
    """The environment, and the names that the script is to restore. No variable holds the token."""
    secret = token.secret or "\0"
    if leaking := [name for name, value in job.environment if secret in value]:
        job = attrs.evolve(job, environment=tuple(each for each in job.environment if each[0] not in leaking))
        if unexpected := [name for name in leaking if name != TOKEN]:
            log.warning("the job does not get %s, which would give it the token", ", ".join(unexpected))
    passed = passage(job)
    variables = {name: value for name, value in exported(job, passed).items() if secret not in value and name != TOKEN}
    variables |= {f"SLURM_{name}": str(value) for name, value in _for_slurm(job, release) if value is not None}
    if "SLURM_UMASK" not in variables:
        variables["SLURM_UMASK"] = f"{current_umask():04o}"
    if release >= "23.11":
        variables = _LAUNCHERS | variables
        for choice, arguments in _HYDRAS.items():
            if variables.setdefault(choice, "slurm") == "slurm":
                variables.setdefault(arguments, "--external-launcher")
    return variables, passed.carried


def _for_slurm(job: JobDescriptor, release: str) -> Iterator[tuple[str, object]]:
    """Mostly for srun, which takes its defaults from them."""
    counts = counts_before_gpus(job, release)
    yield from ((name, getattr(counts, field)) for name, field in _OF_COUNTS.items())
    yield from ((name, getattr(job, field)) for name, field in _OF_FIELDS.items())
    options = passed_on(job)
    yield from ((_OF_OPTIONS[name], value) for name, value in options.items() if name in _OF_OPTIONS)
    if release < "23.11":  # later, the request's tres_per_task and tres_bind stand for them
        yield from (("GPUS_PER_TASK", job.gpus_per_task), ("GPU_BIND", options.get("gpu-bind")))
    if job.mem_bind:
        yield "MEM_BIND_VERBOSE", "verbose" if "verbose" in job.mem_bind.flags else "quiet"
    with suppress(OSError):
        yield "SUBMIT_DIR", os.getcwd()
    yield "SUBMIT_HOST", socket.gethostname()
    yield "PRIO_PROCESS", os.getpriority(os.PRIO_PROCESS, 0)
    yield "OPEN_MODE", job.open_mode and job.open_mode[0]
    selection = job.export.text.upper() if job.export else "ALL"
    if selection != "ALL":
        yield "EXPORT_ENV", job.export
    if selection not in ("ALL", "NIL") or "get-user-env" in options:
        yield "GET_USER_ENV", 1
