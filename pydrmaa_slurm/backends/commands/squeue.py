"""Ask the controller about jobs."""

import functools
import os
from collections.abc import Iterator, Sequence
from sys import intern

from ...model.job_id import JobId
from ...model.outcome import read_wait_status
from ...model.status import FINAL_STATES, JobStatus
from ..controller import error_pattern
from . import tables
from .process import on_cluster, run
from .tables import FIELD_END, ROW_END, epoch, label

_STATUS_FIELDS = (
    *("State", "exit_code", "PriorityLong", "NodeList", "Partition", "Account"),
    *("SubmitTime", "StartTime", "EndTime", "TimeUsed", "Reason"),
)


def mine() -> str:
    return f"--user={os.getuid()}"


def _rows(fields: Sequence[str], selection: Sequence[str], cluster: str | None) -> Iterator[str]:
    layout = f":{FIELD_END},".join(fields) + f":{ROW_END}"
    return tables.rows(run(["squeue", "--all", "--states=all", f"--Format={layout}", *selection, *on_cluster(cluster)]))


def statuses(
    selection: Sequence[str], cluster: str | None, also: frozenset[str] = frozenset()
) -> dict[JobId, JobStatus]:
    """One entry for each job or task. A task also goes by its own job number if that is in `also`."""
    suffix = f".{cluster}" if cluster else ""
    found = {}
    for row in _rows(("JobArrayID", "JobID", *_STATUS_FIELDS), ["--array", *selection], cluster):
        try:
            job_id, number, rest = row.split(FIELD_END, 2)
            job_id = number if "+" in job_id else job_id  # part of a heterogeneous job
            found[JobId(job_id + suffix)] = status = read_status(rest)
        except ValueError:
            raise tables.unreadable("squeue", row) from None
        if number in also and not job_id.startswith(f"{number}_"):
            found[JobId(number + suffix)] = status
    return found


def commands(selection: Sequence[str], cluster: str | None) -> Iterator[tuple[JobId, str]]:
    """Each job or array with the path of its script."""
    for row in _rows(("ArrayJobID", "Command"), selection, cluster):
        number, _, command = row.partition(FIELD_END)
        yield JobId.of(number, cluster=cluster), command


def error_file(job_id: JobId) -> str | None:
    for row in _rows(("JobID", "StdErr", "StdOut", "WorkDir"), [f"--jobs={job_id.local}"], job_id.cluster):
        return error_pattern(job_id, *map(label, row.split(FIELD_END, 3)))
    return None


@functools.lru_cache(maxsize=1024)  # jobs that were submitted together have the same row
def read_status(row: str) -> JobStatus:
    state, ending, priority, hosts, partition, account, submit, start, end, used, reason = row.split(FIELD_END, 10)
    ended = state in FINAL_STATES
    exit_code, signal, core_dumped = _read_ending(ending) if ended else (0, 0, False)
    return JobStatus(
        state=intern(state),
        reason=intern(label(reason)),
        held=priority == "0",
        exit_code=exit_code,
        signal=signal,
        core_dumped=core_dumped,
        hosts=intern(label(hosts)),
        partition=intern(partition),
        account=intern(label(account)),
        submit_time=epoch(submit),
        start_time=epoch(start) if label(hosts) else 0,  # otherwise a forecast, or the time of cancelling
        end_time=epoch(end) if ended else 0,
        walltime=int(tables.seconds(used)),
    )


def _read_ending(text: str) -> tuple[int, int, bool]:
    """22.05 prints the wait status, or one of Slurm's error numbers; later releases print code:signal."""
    if ":" in text:
        code, _, signal = text.partition(":")
        return int(code), int(signal), False
    return read_wait_status(int(text or 0))
