"""`pydrmaa-slurm status`."""

import argparse
from contextlib import closing

from .console import FAILURE, show_json
from .options import add_jobs

SUMMARY = "show the state of jobs"
USAGE = "[options] JOB..."


def declare(parser: argparse.ArgumentParser) -> None:
    """Add the subcommand's arguments."""
    add_jobs(parser)


def main(arguments: argparse.Namespace) -> int:
    """Show the jobs, and return the exit code."""
    from ..client.client import Client
    from . import reports
    from .lookup import look_up, require_persistent_backend

    with closing(Client(require_persistent_backend(arguments.contact))) as client:
        jobs, complete = look_up(client, arguments.jobs)
    if arguments.json:
        show_json([reports.job_record(job) for job in jobs])
    else:
        reports.show_table(jobs)
    return 0 if complete else FAILURE
