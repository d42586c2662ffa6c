"""What a simulated job takes from the process that submits it."""

import os

from ...model.descriptor import JobDescriptor
from ...slurm.environment import CARRIER, TOKEN, current_umask, exported, passage
from ..slurmctld.records import InheritedState
from .variables import GPU_VARIABLES

_LOGIN_VARIABLES = ("HOME", "LOGNAME", "PATH", "SHELL", "USER")


class InheritedStateReader:
    def __init__(self, hides_gpus: bool) -> None:
        self._dropped = (TOKEN, *(GPU_VARIABLES if hides_gpus else ()))
        self._last: dict[str, str] = {}

    def of(self, job: JobDescriptor) -> InheritedState:
        variables = passage(job)
        environment = exported(
            job, variables, () if job.export and job.export.text.upper() == "NIL" else _LOGIN_VARIABLES
        )
        own = {name: environment.pop(f"{CARRIER}{index}", "") for index, name in enumerate(variables.carried)}
        for name in self._dropped:
            environment.pop(name, None)
        environment.setdefault("TMPDIR", "/tmp")
        if environment == (last := self._last):
            environment = last
        self._last = environment
        return InheritedState(environment, own, os.readlink("/proc/self/cwd"), current_umask())
