"""What `run` does between submitting and the end, for one command or many."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress

import attrs

from ..client.submit.folders import check_working_directory
from ..client.track.job import Job
from ..errors import InvalidAttributeValueException
from ..executor import Executor, JobFuture
from ..model import patterns
from ..model.descriptor import JobDescriptor
from ..model.status import QUEUED_STATES
from .job_output import JobOutput
from .lookup import require_persistent_backend
from .reports import explained
from .stop_signals import Stopped, defer_signals

_TICK = 0.1  # seconds between two looks at the output
_QUIET = 1.0  # seconds in the queue that are not worth a word


def open_executor(arguments: argparse.Namespace) -> Executor:
    """Return the executor for `run`. If the command fails, nobody would see the jobs' output, so they are cancelled."""
    contact = arguments.contact
    if arguments.detach:
        contact = require_persistent_backend(contact)
    return Executor(contact, on_error="cancel")


def run_in_foreground(
    executor: Executor, job: JobDescriptor, launch: Callable[[JobDescriptor], list[JobFuture]], output: JobOutput
) -> list[JobFuture]:
    """Launch the job, pass its output on and close the executor. An interruption cancels the job."""
    futures: list[JobFuture] = []
    with _somewhere_to_write(job, output, futures) as job:
        output.expect(job)
        try:
            with executor, _announcing_cancellation(futures, output):
                futures += launch(job)
                _follow(futures, output)
        except Stopped:
            with suppress(OSError):  # after SIGHUP there is no terminal
                for future, task in _tasks(futures):
                    output.copy(future, task, is_last=True)
            raise
    return futures


def _tasks(futures: Sequence[JobFuture]) -> Iterator[tuple[JobFuture, Job]]:
    for future in futures:
        for task in future.job.tasks or [future.job]:
            yield future, task


def _follow(futures: Sequence[JobFuture], output: JobOutput) -> None:
    """Show each task's output and pending reason until it ends. Tasks go in order, so their output is not mixed."""
    reasons = {""}
    for future, task in _tasks(futures):
        since = time.monotonic()
        announced = False
        while not task.status.ended:
            status = task.status
            if status.state in QUEUED_STATES:
                if status.reason not in reasons and time.monotonic() > since + _QUIET:
                    reasons.add(status.reason)
                    output.say(f"job {task.id} is pending: {explained(status.reason)}")
                    announced = True
            elif announced:
                output.say(f"job {task.id} has started on {status.hosts}")
                announced = False
            output.tick(future, task)
            with defer_signals():  # cancelling the future takes the locks that `wait` does
                is_done = bool(wait([future], _TICK).done)
            if is_done and not task.status.ended:
                future.result()  # the job can no longer be followed, and this says why
        output.finish(future, task)


@contextmanager
def _announcing_cancellation(futures: Sequence[JobFuture], output: JobOutput) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if isinstance(error, Stopped) and error.number == signal.SIGINT and sys.stderr.isatty():
            print(file=sys.stderr)  # after the terminal's ^C
        arrays = dict.fromkeys(each.job.id.with_task(None) for each in futures if not each.job.status.ended)
        if arrays:
            output.say(f"cancelling job {', '.join(arrays)}")
        raise


@contextmanager
def _somewhere_to_write(job: JobDescriptor, output: JobOutput, futures: Sequence[JobFuture]) -> Iterator[JobDescriptor]:
    """Send output with no file named to a hidden folder, which stays only if it has, or may get, unseen output."""
    if job.stdout:
        yield job
        return
    folder = _output_folder(job)
    stem = f"{patterns.escape(folder)}/%i"
    unwanted = False
    try:
        yield attrs.evolve(job, stdout=f"{stem}.out", stderr=job.stderr or f"{stem}.err")
    except BrokenPipeError:
        unwanted = True
        raise
    finally:
        if all(each.job.status.ended for each in futures) and (unwanted or output.has_shown_all_in(folder)):
            shutil.rmtree(folder, ignore_errors=True)
        else:
            output.say(f"the job's output is in {folder}")


def _output_folder(job: JobDescriptor) -> str:
    """Make a folder that the nodes can reach, which one in /tmp would not be."""
    check_working_directory(job)
    for place in (job.working_directory, os.path.expanduser("~")):
        with suppress(OSError):
            return tempfile.mkdtemp(prefix=".pydrmaa-slurm-", dir=place)
    raise InvalidAttributeValueException(
        "the job's output can be kept neither in its directory nor at home: name a file with --native '-o FILE'"
    )
