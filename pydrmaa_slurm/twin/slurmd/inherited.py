"""What a simulated job takes from the process that submits it."""

from ...model.descriptor import JobDescriptor
from ...slurm.environment import RENAMED_PREFIX, TOKEN, apply_export, job_environment
from ..slurmctld.records import InheritedState
from .variables import GPU_VARIABLES

_LOGIN_VARIABLES = ("HOME", "LOGNAME", "PATH", "SHELL", "USER")


class InheritedStateReader:
    """Works out each job's environment, directory and umask from its submitter's context.

    With `hides_gpus`, a job does not inherit the variables that name the submitter's GPUs.
    """

    def __init__(self, hides_gpus: bool) -> None:
        self._dropped = [TOKEN]
        if hides_gpus:
            self._dropped += GPU_VARIABLES
        self._last_environment: dict[str, str] = {}

    def read(self, job: JobDescriptor) -> InheritedState:
        """Return what this job inherits, as its --export has it."""
        variables = job_environment(job)
        if job.export and job.export.text.upper() == "NIL":
            environment = apply_export(job, variables, ())
        else:
            environment = apply_export(job, variables, _LOGIN_VARIABLES)
        own_variables = {}
        for index, name in enumerate(variables.renamed):
            own_variables[name] = environment.pop(f"{RENAMED_PREFIX}{index}", "")
        for name in self._dropped:
            environment.pop(name, None)
        environment.setdefault("TMPDIR", "/tmp")

        # Jobs share one copy, which saves memory and is sent to stepd only once.
        last_environment = self._last_environment
        if environment == last_environment:
            environment = last_environment
        self._last_environment = environment
        return InheritedState(environment, own_variables, job.context.directory or "", job.context.umask)
