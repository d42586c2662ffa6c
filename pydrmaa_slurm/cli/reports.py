"""Jobs as the command looks them up and shows them."""

import sys
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ..backends import default_contact
from ..client.client import Client
from ..client.track.job import Job
from ..errors import InvalidContactStringException
from ..model.outcome import JobInfo, job_info, signal_number
from .console import say, show

if TYPE_CHECKING:
    from ..executor import JobFuture

Record = dict[str, Any]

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


def require_persistent_backend(contact: str | None) -> str:
    """The contact, if its jobs outlive the process that submitted them."""
    if (contact := contact or default_contact()).partition(":")[0] == "sim":
        raise InvalidContactStringException(
            "a simulated job lives only in the process that submitted it, so --detach, status, wait and cancel"
            " need a cluster; plain `run` works on sim"
        )
    return contact


def look_up(client: Client, ids: Sequence[str]) -> tuple[list[Job], bool]:
    """The jobs that exist, and whether that is all. The rest are named on stderr."""
    found = dict(zip(ids, client.tracker.find(ids), strict=True))
    if unknown := [job_id for job_id, job in found.items() if not job]:
        say(f"Slurm knows no job {', '.join(unknown)}")
    return list(dict.fromkeys(filter(None, found.values()))), not unknown


def explained(reason: str) -> str:
    return f"{reason} ({_REASONS[reason]})" if reason in _REASONS else reason


def info_of(job: Job) -> JobInfo:
    return job_info(job.id, job.status)


def exit_code(info: JobInfo) -> int:
    if info.hasExited:
        return info.exitStatus
    return 128 + signal_number(info.terminatedSignal) if info.hasSignal else 1


def record(job: Job) -> Record:
    status, info = job.status, info_of(job)
    return {
        "id": job.id,
        "state": status.state,
        "drmaa_state": job.state,
        "reason": status.reason or None,
        "exit_code": info.exitStatus if status.ended and info.hasExited else None,
        "signal": info.terminatedSignal if status.ended and info.hasSignal else None,
        "hosts": status.hosts or None,
        "partition": status.partition or None,
        **{name: getattr(status, name) or None for name in ("submit_time", "start_time", "end_time")},
        "walltime": status.walltime,
        **({"tasks": [record(task) for task in job.tasks]} if job.tasks else {}),
    }


def outcome(future: "JobFuture") -> Record:
    """The record, with the end of a failed job's stderr."""
    error = future.exception() if future.done() else None
    return record(future.job) | {"stderr_tail": getattr(error, "stderr", None)}


def whereabouts(future: "JobFuture") -> Record:
    return {"id": future.id} | {name: (path := getattr(future, name)) and str(path) for name in ("stdout", "stderr")}


def hint_at_output(future: "JobFuture", *, more: bool = False) -> None:
    if future.stdout and sys.stderr.isatty():
        say(f"the output goes to {future.stdout}{', and so on' if more else ''}")


def show_table(jobs: Sequence[Job]) -> None:
    listed = dict.fromkeys(each for job in jobs for each in (job, *_failed_tasks(job)[:FAILURES_SHOWN]))
    rows = [("JOB", "STATE", "TIME", "NODES", "DETAILS"), *map(_row, listed)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if jobs:
        show("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def _failed_tasks(job: Job) -> list[Job]:
    return [task for task in job.tasks or () if task.status.ended and not task.status.succeeded]


def _row(job: Job) -> tuple[str, ...]:
    status, facts = job.status, record(job)
    if job.tasks:
        counts = Counter(task.status.state for task in job.tasks)
        hosts, details = "", [f"{count} {state.lower()}" for state, count in counts.most_common()]
        details += [explained(status.reason)] if status.state == "PENDING" else []
        if status.ended and not status.succeeded and not _failed_tasks(job):  # tasks are missing
            details.append(status.reason)
    else:
        code = facts["exit_code"] and f"exit code {facts['exit_code']}"
        reason = "" if status.state == "FAILED" and (code or facts["signal"]) else explained(status.reason)
        hosts, details = status.hosts, [code, facts["signal"], reason]
    return job.id, status.state, str(timedelta(seconds=status.walltime)), hosts or "-", ", ".join(filter(None, details))
