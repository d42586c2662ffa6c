"""What must exist before a job starts: its working directory and the folders of its logs."""

import os
import stat
from contextlib import suppress

from ...errors import InvalidAttributeValueException
from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...model.file_names import known_fields
from ...model.job_id import JobId


def check_working_directory(job: JobDescriptor) -> None:
    """Another cluster may have its own file system; there the job's script does the checking."""
    if job.clusters:
        return
    indices = job.array.indices() if job.array and patterns.INDEX in job.working_directory else [0]
    for path in (job.working_directory.replace(patterns.INDEX, str(index)) for index in indices):
        try:
            problem = "" if stat.S_ISDIR(os.stat(path).st_mode) else "Not a directory"
        except OSError as error:
            problem = error.strerror or repr(error)
        if problem:
            raise InvalidAttributeValueException(f"cannot use the working directory {path!r}: {problem}")


def folders_need_id(job: JobDescriptor) -> bool:
    return any(patterns.fields(folder) & {"A", "i", "j", "J"} for folder in _folders(job))


def create_log_folders(job: JobDescriptor, job_id: JobId | None = None) -> None:
    """Where this fails, the path may still be good on the node; if it is not, the job fails and says so."""
    for folder in _folders(job):
        tasks = job.array.indices() if job.array else [None]
        for task in tasks if patterns.fields(folder) & {"a", "b", "i"} else tasks[:1]:
            values = known_fields(job_id.with_task(task) if job_id else None, job, task)
            with suppress(KeyError, OSError):
                path = patterns.expand(folder, values)
                if not os.path.isdir(path):
                    os.makedirs(path, exist_ok=True)


def _folders(job: JobDescriptor) -> set[str]:
    return {os.path.dirname(pattern) for pattern in (job.stdout, job.stderr) if pattern}
