"""A job's environment, with the variables that sbatch would have added."""

import logging

import attrs

from ...model.context import SubmitterContext
from ...model.counts import counts_before_gpus, passed_on
from ...model.descriptor import JobDescriptor
from ...model.releases import Difference, Release
from ...slurm.environment import TOKEN, apply_export, job_environment
from ...slurm.wire_names import COUNT, FIELDS, PASSED_OPTIONS
from .tokens import Token

log = logging.getLogger(__name__)

_OF_COUNTS = {field: row.variable for field, row in FIELDS.items() if row.variable and row.encoding is COUNT}
_OF_FIELDS = {field: row.variable for field, row in FIELDS.items() if row.variable and row.encoding is not COUNT}
_OF_OPTIONS = {option: row.variable for option, row in PASSED_OPTIONS.items() if row.variable}

_EXTERNAL_LAUNCHER = "--external-launcher"
_OPEN_MPI_SRUN_ARGUMENTS = ("OMPI_MCA_plm_slurm_args", "PRTE_MCA_plm_slurm_args")
# For each build of Hydra: the variable that chooses its launcher, and the one with that launcher's arguments.
_HYDRA_VARIABLES = (
    ("HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER_EXTRA_ARGS"),
    ("I_MPI_HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"),
)


def job_variables(job: JobDescriptor, release: Release, token: Token) -> tuple[dict[str, str], list[str]]:
    """Return the job's environment, and the names that the script is to restore. No variable holds the token."""
    secret = token.secret or "\0"  # no variable holds a NUL
    job = _without_secret(job, secret)
    environment = job_environment(job)
    inherited = apply_export(job, environment)
    variables = {name: value for name, value in inherited.items() if secret not in value and name != TOKEN}
    variables.update(_option_variables(job, release))
    variables.update(_submitter_variables(job.context))
    if "SLURM_UMASK" not in variables:
        variables["SLURM_UMASK"] = f"{job.context.umask:04o}"
    if release.has(Difference.EXTERNAL_LAUNCHER):
        _add_launcher_defaults(variables)
    return variables, environment.renamed


def _without_secret(job: JobDescriptor, secret: str) -> JobDescriptor:
    """Drop those of the job's own variables that hold the token."""
    leaking = [name for name, value in job.environment if secret in value]
    if not leaking:
        return job
    unexpected = [name for name in leaking if name != TOKEN]
    if unexpected:
        log.warning("the job does not get %s, which would give it the token", ", ".join(unexpected))
    kept = tuple((name, value) for name, value in job.environment if name not in leaking)
    return attrs.evolve(job, environment=kept)


def _option_variables(job: JobDescriptor, release: Release) -> dict[str, str]:
    """Return the variables that repeat the job's options, mostly for srun, which takes its defaults from them.

    This follows set_envs in sbatch/opt.c and set_env_from_opts in common/env.c.
    """
    counts = counts_before_gpus(job, release)
    options = passed_on(job)
    values: dict[str, object] = {"SLURM_NPROCS": counts.ntasks}
    for field, variable in _OF_COUNTS.items():
        values[variable] = getattr(counts, field)
    for field, variable in _OF_FIELDS.items():
        values[variable] = getattr(job, field)
    for option, text in options.items():
        if option in _OF_OPTIONS:
            values[_OF_OPTIONS[option]] = text
    if release.has(Difference.TRES_VARIABLES):  # job_v40 adds those that replace them
        values["SLURM_GPUS_PER_TASK"] = None
        values["SLURM_GPU_BIND"] = None
    if job.mem_bind:
        values["SLURM_MEM_BIND_VERBOSE"] = "verbose" if "verbose" in job.mem_bind.flags else "quiet"
    if job.open_mode:
        values["SLURM_OPEN_MODE"] = job.open_mode[0]

    selection = job.export.text.upper() if job.export else "ALL"
    if selection != "ALL":
        values["SLURM_EXPORT_ENV"] = job.export
    if selection not in ("ALL", "NIL") or "get-user-env" in options:
        values["SLURM_GET_USER_ENV"] = 1
    return {name: str(value) for name, value in values.items() if value is not None}


def _submitter_variables(context: SubmitterContext) -> dict[str, str]:
    """Return what sbatch's _set_submit_dir_env and set_prio_process_env say of the submitting process."""
    variables = {}
    if context.directory:
        variables["SLURM_SUBMIT_DIR"] = context.directory
    variables["SLURM_SUBMIT_HOST"] = context.host
    variables["SLURM_PRIO_PROCESS"] = str(context.priority)
    return variables


def _add_launcher_defaults(variables: dict[str, str]) -> None:
    """Tell MPI's launchers how to start their daemons with srun. See _set_ext_launcher_hydra in Slurm's env.c."""
    for name in _OPEN_MPI_SRUN_ARGUMENTS:
        variables.setdefault(name, _EXTERNAL_LAUNCHER)
    for launcher, arguments in _HYDRA_VARIABLES:
        variables.setdefault(launcher, "slurm")
        if variables[launcher] == "slurm":
            variables.setdefault(arguments, _EXTERNAL_LAUNCHER)
