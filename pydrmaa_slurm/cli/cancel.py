"""`pydrmaa-slurm cancel`."""

import argparse
from contextlib import closing
from typing import TYPE_CHECKING

from .console import FAILURE, show, show_json
from .options import add_jobs

if TYPE_CHECKING:
    from ..client.track.job import Job

SUMMARY = "cancel jobs"
USAGE = "[options] JOB..."
_END_TIMEOUT = 5  # seconds


def declare(parser: argparse.ArgumentParser) -> None:
    """Add the subcommand's arguments."""
    add_jobs(parser)


def main(arguments: argparse.Namespace) -> int:
    """Cancel the jobs, and return the exit code."""
    from ..client.client import Client
    from ..const import JobControlAction
    from .lookup import look_up, require_persistent_backend

    with closing(Client(require_persistent_backend(arguments.contact))) as client:
        jobs, complete = look_up(client, arguments.jobs)
        unfinished = {job: job.unfinished() for job in jobs}
        asked = client.job_control.control(jobs, JobControlAction.TERMINATE)
        # Only a job's end tells whether the request came too late.
        client.tracker.wait_for_all(asked, client.clock.monotonic() + _END_TIMEOUT)
    cancelled = {job: any(map(_is_cancelled, unfinished[job])) for job in jobs}
    if arguments.json:
        show_json([{"id": job.id, "cancelled": cancelled[job]} for job in jobs])
    else:
        for job in jobs:
            show(_describe(job, cancelled=cancelled[job]))
    return 0 if complete else FAILURE


def _is_cancelled(job: "Job") -> bool:
    return job.status.state == "CANCELLED" or (job.cancelled_by_us and not job.status.ended)


def _describe(job: "Job", *, cancelled: bool) -> str:
    if not cancelled:
        return f"job {job.id} had already ended {job.status.state}"
    if job.unfinished():
        return f"job {job.id} is being cancelled"
    return f"job {job.id} was cancelled"
