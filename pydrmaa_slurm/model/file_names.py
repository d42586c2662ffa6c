"""Work out the values of the fields in a job's file name patterns, as Slurm's _create_batch_fname does."""

from . import patterns
from .descriptor import JobDescriptor
from .job_id import JobId


def known_fields(job_id: JobId | None, job: JobDescriptor | None, task: int | None = None) -> dict[str, int | str]:
    """Return the values that the submitter can know, by letter. Only the node knows the others, such as %N.

    `task` is Slurm's number of an array task, and counts only while there is no `job_id`.
    """
    if job_id:
        task = job_id.task
    if job:
        index = job.index_of(task)
    elif task is None:
        index = patterns.NO_INDEX
    else:
        index = task

    values: dict[str, int | str] = {"a": index, "b": index % 10, "s": "batch", "n": 0, "t": 0}
    if job_id:
        values["A"] = job_id.number
        values["i"] = job_id.local
        if task is None:  # an array task has a job number of its own, which its id does not show
            values["j"] = job_id.number
            values["J"] = job_id.number
    if job:
        values["x"] = job.name
        values["u"] = patterns.user_name(job.context.uid)
    return values
