"""Ask the controller about jobs, with squeue."""

import functools
import os
from collections.abc import Collection, Sequence
from sys import intern
from typing import NamedTuple

from native_spec_grammar.values.arrays import read_array

from ...model.identity import Identity
from ...model.job_id import JobId
from ...model.outcome import read_wait_status
from ...model.status import FINAL_STATES, JobStatus, most_telling
from ...slurm import tags
from ...slurm.error_file import error_pattern
from ...slurm.job_ids import FIRST_FEDERATED_NUMBER
from . import tables
from .process import CommandResult, on_cluster, run
from .tables import FIELD_END, ROW_END, epoch, label

_STATUS_FIELDS = (
    *("State", "exit_code", "PriorityLong", "NodeList", "Partition", "Account"),
    *("SubmitTime", "StartTime", "EndTime", "TimeUsed", "Reason"),
    *("RestartCnt", "UserName", "Command", "StdIn", "Name"),  # the name is last: it may hold any character
)


class Listing(NamedTuple):
    """One answer from squeue."""

    statuses: dict[JobId, JobStatus]
    waiting_arrays: set[int]  # arrays whose own record is still queued, and may stand for many tasks
    says_no_such_job: bool


def mine() -> str:
    """Return the option that selects this user's jobs."""
    return f"--user={os.getuid()}"


def listing(
    selection: Sequence[str], cluster: str | None, wanted: Collection[JobId] = (), *, expand_arrays: bool = True
) -> Listing:
    """List jobs and tasks. A task also goes by its own job number if that is `wanted`.

    With `expand_arrays`, squeue leaves out waiting tasks beyond this host's MaxArraySize (_print_job_from_format).
    Without it, every waiting task of an array gets the same reason and hold (_combine_pending_array_tasks).
    """
    if expand_arrays:
        selection = ["--array", *selection]
    result = _run(("JobArrayID", "JobID", *_STATUS_FIELDS), selection, cluster)
    found = Listing({}, set(), tables.says_no_such_job(result))
    wanted_numbers = {job_id.local for job_id in wanted if "_" not in job_id}
    suffix = f".{cluster}" if cluster else ""
    bad_rows = []
    for row in tables.rows(result):
        try:
            _add_row(found, row, suffix, wanted_numbers)
        except ValueError:
            bad_rows.append(row)
    for job_id, placeholder in tables.unreadable_jobs("squeue", bad_rows, wanted).items():
        found.statuses.setdefault(job_id, placeholder)
    return found


def _add_row(found: Listing, row: str, suffix: str, wanted_numbers: Collection[str]) -> None:
    name, own_number, fields = row.split(FIELD_END, 2)
    if "+" in name:  # part of a heterogeneous job
        name = own_number
    number, _, tasks = name.partition("_")
    status = read_status(fields, int(number) >= FIRST_FEDERATED_NUMBER)
    if tasks.isdecimal() or not tasks:
        ids = [JobId(name + suffix)]
    else:
        ids = [JobId(f"{number}_{index}{suffix}") for index in _read_task_list(tasks)]
    if own_number != number and own_number in wanted_numbers:
        ids.append(JobId(own_number + suffix))
    if tasks and own_number == number and not status.hosts:
        found.waiting_arrays.add(int(number))
    for job_id in ids:
        found.statuses[job_id] = most_telling(found.statuses.get(job_id), status)


def _read_task_list(tasks: str) -> list[int]:
    if not (tasks.startswith("[") and tasks.endswith("]")):
        raise ValueError("the list is cut short")
    return read_array(tasks[1:-1]).indices()


def error_file(job_id: JobId) -> str | None:
    """Return the pattern of a job's error file, or None if the controller does not have the job."""
    result = _run(("JobID", "StdErr", "StdOut", "WorkDir"), [f"--jobs={job_id.local}"], job_id.cluster)
    rows = tables.rows(result)
    if not rows:
        return None
    return error_pattern(job_id, *map(label, rows[0].split(FIELD_END, 3)))


def _run(fields: Sequence[str], selection: Sequence[str], cluster: str | None) -> CommandResult:
    layout = f":{FIELD_END},".join(fields) + f":{ROW_END}"
    return run(["squeue", "--all", "--states=all", f"--Format={layout}", *selection, *on_cluster(cluster)])


@functools.lru_cache(maxsize=2048)  # an array's tasks have the same row, and a waiting job's does not change
def read_status(row: str, is_federated: bool = False) -> JobStatus:
    """Read the fields that follow a row's ids. Raises ValueError."""
    fields = dict(zip(_STATUS_FIELDS, row.split(FIELD_END, len(_STATUS_FIELDS) - 1), strict=True))
    state = fields["State"]
    hosts = label(fields["NodeList"])
    exit_code = signal = 0
    core_dumped = False
    start_time = end_time = 0
    if hosts:  # otherwise the start is a forecast, or the time of cancelling
        start_time = epoch(fields["StartTime"])
    if state in FINAL_STATES:
        exit_code, signal, core_dumped = _read_ending(fields["exit_code"])
        end_time = epoch(fields["EndTime"])
    submit_time = epoch(fields["SubmitTime"])
    tag = tags.tag_in_command(fields["Command"]) or tags.tag_in_input(fields["StdIn"])
    return JobStatus(
        state=intern(state),
        reason=intern(label(fields["Reason"])),
        held=fields["PriorityLong"] == "0",
        exit_code=exit_code,
        signal=signal,
        core_dumped=core_dumped,
        hosts=intern(hosts),
        partition=intern(fields["Partition"]),
        account=intern(label(fields["Account"])),
        submit_time=submit_time,
        start_time=start_time,
        end_time=end_time,
        walltime=int(tables.seconds(fields["TimeUsed"])),
        identity=Identity(
            tag=tag,
            name=intern(fields["Name"]),
            owner=intern(fields["UserName"]),
            submit_times=(submit_time,),
            restarts=int(fields["RestartCnt"]),
            array_size=tags.task_count(tag),
            is_federated=is_federated,
        ),
    )


def _read_ending(text: str) -> tuple[int, int, bool]:
    """22.05 prints the wait status, or one of Slurm's error numbers; later releases print code:signal."""
    if ":" in text:
        code, _, signal = text.partition(":")
        return int(code), int(signal), False
    return read_wait_status(int(text or 0))
