"""A tag names one submission, so that it can be found when the reply is lost.

It also holds the number of tasks, which Slurm does not show once it has purged some of them.
"""

import os

from ...model.descriptor import JobDescriptor


def new_tag(job: JobDescriptor) -> str:
    return f"{os.urandom(8).hex()}-{len(job.array.indices()) if job.array else 1}"


def task_count(tag: str | None) -> int:
    """0 if the job is not one of ours."""
    return int(tag.rpartition("-")[2]) if tag else 0
