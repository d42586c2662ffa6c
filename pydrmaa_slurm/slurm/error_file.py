"""Where the controller says that a job's errors go."""

import os

from ..model import patterns
from ..model.job_id import JobId


def error_pattern(job_id: JobId, record_number: str, stderr: str, stdout: str, directory: str) -> str:
    """Return the absolute pattern of the error file, from the fields of the job's record."""
    pattern = stderr or stdout
    made_up = f"{directory}/slurm-{record_number}.out"  # what Slurm shows where no file was named, even for a task
    if not pattern or pattern == made_up:
        pattern = "slurm-%j.out" if job_id.task is None else "slurm-%A_%a.out"
    return os.path.join(patterns.escape(directory), pattern)
