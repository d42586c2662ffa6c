"""The simulator's records of submissions and their tasks."""

from collections import OrderedDict

import attrs

from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.status import JobStatus


@attrs.define(eq=False)
class Submission:
    id: JobId
    job: JobDescriptor
    script: str
    environment: dict[str, str]
    directory: str  # where it was submitted from
    umask: int
    begin: float
    deadline: float | None
    tasks: dict[int | None, "Task"] = attrs.Factory(dict)  # by array index, or None
    eligible: OrderedDict["Task", None] = attrs.Factory(OrderedDict)  # pending and not held
    dependants: list["Submission"] = attrs.Factory(list)
    targets: dict[str, dict[int | None, "Task"]] = attrs.Factory(dict)  # the tasks of the jobs that it depends on
    running: int = 0
    unfinished: int = 0
    reason: str = ""  # why its eligible tasks wait


@attrs.define(eq=False)
class Task:
    submission: Submission
    index: int | None
    status: JobStatus
    number: int = 0  # its own job number, from its start on
    verdict: str | None = None  # the state to end in, once it is being killed
    limit_at: float | None = None
    warn_at: float | None = None
    kill_at: float | None = None
    suspended_at: float | None = None

    @property
    def id(self) -> JobId:
        return self.submission.id.with_task(self.index)
