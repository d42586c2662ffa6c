"""Make sure of what must exist before a job starts: its working directory and the folders of its logs."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress

from ...errors import InvalidAttributeValueException
from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...model.file_names import known_fields
from ...model.job_id import JobId

_TASK_FIELDS = {"a", "b", "i"}  # the pattern fields that differ by task, and that the submitter can know


def check_working_directory(job: JobDescriptor) -> None:
    """Raise InvalidAttributeValueException unless the working directory exists, for every task that has its own.

    Another cluster may have another file system, so a job for one is left to the check in its script.
    """
    if job.clusters:
        return
    indices: Sequence[int] = [0]
    if job.array and patterns.INDEX in job.working_directory:
        indices = job.array.indices()
    for index in indices:
        path = job.working_directory.replace(patterns.INDEX, str(index))
        if problem := _directory_problem(path):
            raise InvalidAttributeValueException(f"cannot use the working directory {path!r}: {problem}")


def folders_need_id(job: JobDescriptor) -> bool:
    """Return whether a log folder is named after the job's id, and so can be created only after submission."""
    return any(patterns.fields(folder) & patterns.ID_FIELDS for folder in _log_folders(job))


def create_log_folders(job: JobDescriptor, job_id: JobId | None = None) -> None:
    """Create the missing folders of the job's output and error files, as far as their names are known.

    A failure is ignored: the path may still be good on the node, and if it is not, the job fails and says so.
    """
    for folder in _log_folders(job):
        for task in _tasks_with_own_folder(job, folder):
            task_id = job_id.with_task(task) if job_id else None
            values = known_fields(task_id, job, task)
            with suppress(KeyError, OSError):
                path = patterns.expand(folder, values)
                if not os.path.isdir(path):
                    os.makedirs(path, exist_ok=True)


def _directory_problem(path: str) -> str | None:
    try:
        mode = os.stat(path).st_mode
    except OSError as error:
        return error.strerror or repr(error)
    if not stat.S_ISDIR(mode):
        return "Not a directory"
    return None


def _log_folders(job: JobDescriptor) -> set[str]:
    return {os.path.dirname(pattern) for pattern in (job.stdout, job.stderr) if pattern}


def _tasks_with_own_folder(job: JobDescriptor, folder: str) -> Sequence[int | None]:
    """Return every task if the pattern `folder` differs between them, and otherwise one to stand for all."""
    if not job.array:
        return [None]
    tasks = job.array.indices()
    if patterns.fields(folder) & _TASK_FIELDS:
        return tasks
    return tasks[:1]
