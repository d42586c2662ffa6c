"""`pydrmaa-slurm wait`."""

import argparse
import time
from contextlib import closing, suppress

from .console import FAILURE, say, show_json
from .options import add_jobs, seconds

SUMMARY = "wait for jobs to end, and exit with the code of the first that failed"
USAGE = "[options] JOB..."
TIMED_OUT = 124  # as timeout has it
_FOR_EVER = 1e9  # seconds; a lock takes no infinite timeout


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Ctrl-C stops the waiting and leaves the jobs as they are."
    add_jobs(parser)
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=seconds, default=_FOR_EVER, help=f"give up then, and exit with {TIMED_OUT}"
    )


def main(arguments: argparse.Namespace) -> int:
    from concurrent.futures import wait

    from ..errors import DrmCommunicationException, ExitTimeoutException
    from ..executor import Executor, JobFailedException
    from . import reports

    deadline = time.monotonic() + min(arguments.timeout, _FOR_EVER)
    executor = Executor(reports.require_persistent_backend(arguments.contact))
    with closing(executor.client) as client:
        try:
            jobs, complete = reports.look_up(client, arguments.jobs)
        except DrmCommunicationException:
            say("Slurm does not answer; still waiting")
            with suppress(ExitTimeoutException):
                client.synchronize(arguments.jobs, deadline - time.monotonic(), dispose=False)
            jobs, complete = reports.look_up(client, arguments.jobs)
        if not complete:
            return FAILURE
        futures = [executor.attach(job.id) for job in jobs]
        wait(futures, max(0, deadline - time.monotonic()))
        ended = [future for future in futures if future.done() or future.job.status.ended]
        errors = list(filter(None, (future.exception() for future in ended)))
        if broken := next((error for error in errors if not isinstance(error, JobFailedException)), None):
            raise broken
        if arguments.json:
            show_json([reports.outcome(future) for future in futures])
        else:
            reports.show_table(jobs)
    failures = [error for error in errors if isinstance(error, JobFailedException)]
    for failure in failures:
        if failure.stderr and not arguments.json:
            say(str(failure))
    if len(ended) < len(futures):
        return TIMED_OUT
    return reports.exit_code(failures[0].info) if failures else 0
