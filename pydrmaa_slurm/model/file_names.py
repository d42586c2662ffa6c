"""The values of the fields in a job's file names."""

import os

from . import patterns
from .descriptor import JobDescriptor
from .job_id import JobId


def known_fields(job_id: JobId | None, job: JobDescriptor | None, task: int | None = None) -> dict[str, int | str]:
    """Only the node knows the others, such as %N. `task` is for a job that has no id yet."""
    task = job_id.task if job_id else task
    index = job.index_of(task) if job else patterns.NO_INDEX if task is None else task
    values: dict[str, int | str] = {"a": index, "b": index % 10, "s": "batch", "n": 0, "t": 0}
    if job_id:
        values |= dict.fromkeys("AjJ" if task is None else "A", job_id.number)
        values["i"] = job_id.local
    return values | {"x": job.name, "u": patterns.user_name(os.getuid())} if job else values
