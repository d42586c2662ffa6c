"""`pydrmaa-slurm status`."""

import argparse
from contextlib import closing

from .console import FAILURE, show_json
from .options import add_jobs

SUMMARY = "show the state of jobs"
USAGE = "[options] JOB..."


def declare(parser: argparse.ArgumentParser) -> None:
    add_jobs(parser)


def main(arguments: argparse.Namespace) -> int:
    from ..client.client import Client
    from . import reports

    with closing(Client(reports.require_persistent_backend(arguments.contact))) as client:
        jobs, complete = reports.look_up(client, arguments.jobs)
    if arguments.json:
        show_json([reports.record(job) for job in jobs])
    else:
        reports.show_table(jobs)
    return 0 if complete else FAILURE
