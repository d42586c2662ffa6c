"""`pydrmaa-slurm run`."""

import glob
import os
import shlex
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import BinaryIO, NoReturn

import attrs

from ..backends import default_contact
from ..client import Client
from ..const import JobControlAction
from ..describing.describe import describe
from ..errors import ExitTimeoutException, InvalidAttributeValueException
from ..model import patterns
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..model.outcome import JobInfo, signal_number
from ..submitting.folders import check_working_directory
from ..template import JobTemplate

_CANCEL_PATIENCE = 10  # seconds


class _Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, _: object) -> NoReturn:
    raise _Stopped(number)


def run(contact: str | None, native: str, command: Sequence[str]) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    # The shell has already split the command, so a lone word is left to remoteCommand's rules.
    program = shlex.quote(command[0]) if command[1:] else command[0]
    template = JobTemplate(remoteCommand=program, args=command[1:], nativeSpecification=native)
    with closing(Client(contact or default_contact())) as client:
        job = describe(template, client.config).descriptor
        if job.stdout:
            return _run(client, job)
        folder = _output_folder(job)
        stem = f"{patterns.escape(folder)}/%i"
        try:
            code = _run(client, attrs.evolve(job, stdout=f"{stem}.out", stderr=job.stderr or f"{stem}.err"))
        except BaseException as error:
            if isinstance(error, BrokenPipeError) or not os.listdir(folder):
                shutil.rmtree(folder)
            else:
                _say(f"the job's output is in {folder}")
            raise
        shutil.rmtree(folder, ignore_errors=True)
        return code


def _output_folder(job: JobDescriptor) -> str:
    """Somewhere that the nodes can reach, which /tmp is not."""
    check_working_directory(job)
    for place in (job.working_directory, os.path.expanduser("~")):
        with suppress(OSError):
            return tempfile.mkdtemp(prefix=".pydrmaa-slurm-", dir=place)
    raise InvalidAttributeValueException(
        "the job's output can be kept neither in its directory nor at home: name a file with --native '-o FILE'"
    )


def _run(client: Client, job: JobDescriptor) -> int:
    job_id = JobId(client.submit(job)[0])
    try:
        info = client.wait(job_id, float("inf"))
    except _Stopped as stopped:
        _cancel(client, job_id)
        _show_output(job, job_id)
        return 128 + stopped.number
    _show_output(job, job_id)
    return _exit_code(info)


def _cancel(client: Client, job_id: JobId) -> None:
    _say(f"cancelling job {job_id}")
    client.control(job_id, JobControlAction.TERMINATE)
    with suppress(ExitTimeoutException):
        client.wait(job_id, _CANCEL_PATIENCE)


def _show_output(job: JobDescriptor, job_id: JobId) -> None:
    for pattern, sink in ((job.stdout, sys.stdout.buffer), (job.stderr, sys.stderr.buffer)):
        if not pattern:
            continue
        fields = patterns.fields(pattern)
        if fields - {"a", "x"} and not fields & set("Ai" if job.array else "AiJj"):
            _say(f"the job's output is in {pattern}")  # and cannot be told from other jobs'
            continue
        tasks = job.array.indices() if job.array else [patterns.NO_INDEX]
        for wildcard in dict.fromkeys(_wildcard(pattern, job, job_id, task) for task in tasks):
            for path in filter(os.path.isfile, sorted(glob.glob(wildcard))):
                _copy(path, sink)


def _wildcard(pattern: str, job: JobDescriptor, job_id: JobId, task: int) -> str:
    """Only the node knew some of the fields, such as %N."""
    known: dict[str, int | str] = {"A": job_id.number, "a": task, "x": job.name}
    known |= {"i": job_id.with_task(task).local} if job.array else dict.fromkeys("iJj", job_id.number)

    def field(letter: str, width: int) -> str:
        return glob.escape(patterns.expand(f"%{width}{letter}", known)) if letter in known else "*"

    return patterns.rewrite(pattern, glob.escape, field)


def _copy(path: str, sink: BinaryIO) -> None:
    with open(path, "rb") as file:
        shutil.copyfileobj(file, sink)
    sink.flush()


def _exit_code(info: JobInfo) -> int:
    if info.hasExited:
        return info.exitStatus
    state, reason = info.resourceUsage["state"], info.resourceUsage["reason"]
    details = filter(None, [info.terminatedSignal, reason if reason != "None" and not info.hasSignal else ""])
    _say(", ".join([f"job {info.jobId} ended {state}", *details]))
    return 128 + signal_number(info.terminatedSignal) if info.hasSignal else 1


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(f"pydrmaa-slurm: {text}", file=sys.stderr)
