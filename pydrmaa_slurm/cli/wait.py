"""`pydrmaa-slurm wait`."""

import argparse
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from ..errors import DrmCommunicationException, ExitTimeoutException
from .console import FAILURE, say, show_json
from .options import add_jobs, seconds

if TYPE_CHECKING:
    from ..client.client import Client
    from ..client.track.job import Job

SUMMARY = "wait for jobs to end, and exit with the code of the first that failed"
USAGE = "[options] JOB..."
TIMED_OUT = 124  # as timeout has it
_FOR_EVER = 1e9  # seconds; a lock takes no infinite timeout


def declare(parser: argparse.ArgumentParser) -> None:
    """Add the subcommand's arguments."""
    parser.epilog = "Ctrl-C stops the waiting and leaves the jobs as they are."
    add_jobs(parser)
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=seconds, default=_FOR_EVER, help=f"give up then, and exit with {TIMED_OUT}"
    )


def main(arguments: argparse.Namespace) -> int:
    """Wait for the jobs, and return the exit code."""
    from concurrent.futures import wait

    from ..executor import Executor, JobFailedException
    from . import reports
    from .lookup import require_persistent_backend

    deadline = time.monotonic() + min(arguments.timeout, _FOR_EVER)
    executor = Executor(require_persistent_backend(arguments.contact))
    with closing(executor.client) as client:
        jobs, complete = _look_up_through_outage(client, arguments.jobs, deadline)
        if not complete:
            return FAILURE
        futures = [executor.attach(job.handle) for job in jobs]
        wait(futures, max(0, deadline - time.monotonic()))
        ended = [future for future in futures if future.done() or future.job.status.ended]
        failures = []
        for future in ended:
            try:
                future.result()
            except JobFailedException as failure:
                failures.append(failure)
        if arguments.json:
            show_json([reports.outcome_record(future) for future in futures])
        else:
            reports.show_table(jobs)
    for each in failures:
        if each.stderr and not arguments.json:
            say(str(each))
    if len(ended) < len(futures):
        return TIMED_OUT
    if failures:
        return reports.exit_code(failures[0].info)
    return 0


def _look_up_through_outage(client: "Client", ids: list[str], deadline: float) -> tuple[list["Job"], bool]:
    from .lookup import look_up

    try:
        return look_up(client, ids)
    except DrmCommunicationException:
        say("Slurm does not answer; still waiting")
    with suppress(ExitTimeoutException):
        client.synchronize(ids, deadline - time.monotonic(), dispose=False)
    return look_up(client, ids)
