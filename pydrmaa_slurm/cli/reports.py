"""Show jobs, as a table or as JSON records."""

import sys
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ..client.track.job import Job
from ..model.outcome import JobInfo, job_info, signal_number
from .console import say, show

if TYPE_CHECKING:
    from ..executor import JobFuture

JsonRecord = dict[str, Any]

FAILURES_SHOWN = 20  # of many commands or tasks; the rest are only counted or numbered

_REASONS = {
    "Resources": "it is waiting for nodes to come free",
    "Priority": "other jobs are ahead of it",
    "BeginTime": "its --begin time has not come",
    "Dependency": "it is waiting for another job",
    "DependencyNeverSatisfied": "it will never start",
    "JobArrayTaskLimit": "as many are running as were allowed",
    "JobHeldUser": "`scontrol release` lets it start",
    "JobHeldAdmin": "only an administrator can release it",
    "PartitionTimeLimit": "it asks for more time than the partition allows",
    "PartitionNodeLimit": "the partition does not allow that number of nodes",
    "PartitionConfig": "the partition cannot give what it asks for",
}


def explained(reason: str) -> str:
    """Return one of Slurm's pending reasons, with what it means where we can say."""
    if reason not in _REASONS:
        return reason
    return f"{reason} ({_REASONS[reason]})"


def info_of(job: Job) -> JobInfo:
    """Return how a job ended."""
    return job_info(job.handle, job.status)


def exit_code(info: JobInfo) -> int:
    """Return the code with which the command exits for a job, as a shell would."""
    if info.hasExited:
        return info.exitStatus
    if info.hasSignal:
        return 128 + signal_number(info.terminatedSignal)
    return 1


def job_record(job: Job) -> JsonRecord:
    """Describe a job, with null for what does not apply."""
    status = job.status
    record: JsonRecord = {
        "id": job.id,
        "state": status.state,
        "drmaa_state": job.state,
        "reason": status.reason or None,
        "exit_code": None,
        "signal": None,
        "hosts": status.hosts or None,
        "partition": status.partition or None,
        "submit_time": status.submit_time or None,
        "start_time": status.start_time or None,
        "end_time": status.end_time or None,
        "walltime": status.walltime,
    }
    if status.ended:
        info = info_of(job)
        if info.hasExited:
            record["exit_code"] = info.exitStatus
        if info.hasSignal:
            record["signal"] = info.terminatedSignal
    if job.tasks:
        record["tasks"] = [job_record(task) for task in job.tasks]
    return record


def outcome_record(future: "JobFuture") -> JsonRecord:
    """Describe a job, with the end of its errors if it has failed."""
    record = job_record(future.job)
    record["stderr_tail"] = None
    if future.done():
        record["stderr_tail"] = getattr(future.exception(), "stderr", None)
    return record


def files_record(future: "JobFuture") -> JsonRecord:
    """Say where a job's output and errors go."""
    record: JsonRecord = {"id": future.id}
    for name, path in (("stdout", future.stdout), ("stderr", future.stderr)):
        record[name] = path and str(path)
    return record


def hint_at_output(future: "JobFuture", *, more: bool = False) -> None:
    """Tell a person at a terminal where a detached job's output goes."""
    if not (future.stdout and sys.stderr.isatty()):
        return
    hint = f"the output goes to {future.stdout}"
    if more:
        hint += ", and so on"
    say(hint)


def show_table(jobs: Sequence[Job]) -> None:
    """Print a row for each job, and for the first of each array's failed tasks."""
    if not jobs:
        return
    listed: dict[Job, None] = {}
    for job in jobs:
        listed[job] = None
        listed.update(dict.fromkeys(_failed_tasks(job)[:FAILURES_SHOWN]))
    rows = [("JOB", "STATE", "TIME", "NODES", "DETAILS"), *map(_row, listed)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    show("\n".join(lines))


def _failed_tasks(job: Job) -> list[Job]:
    return [task for task in job.tasks or () if task.status.ended and not task.status.succeeded]


def _row(job: Job) -> tuple[str, ...]:
    if job.tasks:
        hosts = ""
        details = _array_details(job)
    else:
        hosts = job.status.hosts
        details = _job_details(job)
    time_used = str(timedelta(seconds=job.status.walltime))
    return job.id, job.status.state, time_used, hosts or "-", ", ".join(filter(None, details))


def _array_details(array: Job) -> list[str]:
    status = array.status
    counts = Counter(task.status.state for task in array.tasks or ())
    details = [f"{count} {state.lower()}" for state, count in counts.most_common()]
    lacks_tasks = status.ended and not status.succeeded and not _failed_tasks(array)
    if status.state == "PENDING" or lacks_tasks:
        details.append(explained(status.reason))
    return details


def _job_details(job: Job) -> list[str]:
    record = job_record(job)
    details = []
    if record["exit_code"]:
        details.append(f"exit code {record['exit_code']}")
    if record["signal"]:
        details.append(record["signal"])
    if not (details and job.status.state == "FAILED"):  # its reason would only repeat them
        details.append(explained(job.status.reason))
    return details
