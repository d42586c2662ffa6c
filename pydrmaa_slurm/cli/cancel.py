"""`pydrmaa-slurm cancel`."""

import argparse
from contextlib import closing

from .console import FAILURE, show, show_json
from .options import add_jobs

SUMMARY = "cancel jobs"
USAGE = "[options] JOB..."


def declare(parser: argparse.ArgumentParser) -> None:
    add_jobs(parser)


def main(arguments: argparse.Namespace) -> int:
    from ..client.client import Client
    from ..const import JobControlAction
    from . import reports

    with closing(Client(reports.lasting(arguments.contact))) as client:
        jobs, complete = reports.look_up(client, arguments.jobs)
        ended = {job: job.status.state for job in jobs if job.status.ended}
        unfinished = [each for job in jobs for each in job.unfinished()]
        client.controller.control(unfinished, JobControlAction.TERMINATE)
    if arguments.json:
        show_json([{"id": job.id, "cancelled": job not in ended} for job in jobs])
    else:
        for job in jobs:
            show(f"job {job.id} had already ended {ended[job]}" if job in ended else f"job {job.id} was cancelled")
    return 0 if complete else FAILURE
