"""Ask accounting about jobs, with sacct."""

import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from native_spec_grammar.values.arrays import read_array

from ...model.identity import CLOCK_SKEW, Identity
from ...model.job_id import JobId
from ...model.releases import Difference, Release
from ...model.status import JobStatus, Usage
from ...slurm import submit_line, tags
from ...slurm.accounting import Run, latest_runs, with_steps
from ...slurm.job_ids import FIRST_FEDERATED_NUMBER
from . import tables
from .process import on_cluster, run
from .tables import FIELD_END, epoch, label

_FIELDS = (
    *("JobID", "State", "ExitCode", "NodeList", "Partition", "Account", "Submit", "Start", "End", "ElapsedRaw"),
    *("TotalCPU", "MaxRSS", "MaxVMSize", "User", "JobName", "SubmitLine"),  # the line may hold any character
)
_BATCH = 2000  # job numbers in one request
_SIZE_UNITS = "KMGTP"


class _JobRow(NamedTuple):
    name: str  # such as 12, 12_3 or 12_[4-9]
    status: JobStatus
    steps: dict[str, JobStatus]


def statuses(ids: Collection[JobId], release: Release, timeout: float) -> dict[JobId, JobStatus]:
    """Return what accounting has on these jobs and on the rest of their arrays."""
    cluster = next(iter(ids)).cluster
    numbers = sorted({job_id.number for job_id in ids})
    scope = on_cluster(cluster)
    if numbers[-1] >= FIRST_FEDERATED_NUMBER:
        scope = _federation_scope(cluster)
    found: dict[JobId, JobStatus] = {}
    for start in range(0, len(numbers), _BATCH):
        batch = ",".join(map(str, numbers[start : start + _BATCH]))
        rows = _rows([f"--jobs={batch}", *scope], timeout)
        found |= read_statuses(rows, cluster, release, ids)
    return found


def _federation_scope(cluster: str | None) -> list[str]:
    if cluster:  # --federation knows only the local cluster's siblings
        return ["--allclusters"]
    return ["--federation"]


def recent(since: float, cluster: str | None, release: Release, *, all_users: bool) -> dict[JobId, JobStatus]:
    """Return the jobs that may have been submitted since a time."""
    start = f"--starttime=now-{int(time.time() - since) + CLOCK_SKEW}"
    users = "--allusers" if all_users else f"--user={os.getuid()}"
    rows = _rows(["--allocations", start, users, *on_cluster(cluster)], None)
    return read_statuses(rows, cluster, release)


def _rows(selection: Sequence[str], timeout: float | None) -> list[str]:
    if not shutil.which("sacct"):
        return []
    # --parsable ends each row with the delimiter, which tells it from a newline inside a field.
    layout = ["--parsable", "--noconvert", f"--delimiter={FIELD_END}", f"--format={','.join(_FIELDS)}"]
    return tables.rows(run(["sacct", "--duplicates", *layout, *selection], timeout=timeout), FIELD_END)


def read_statuses(
    rows: Iterable[str], cluster: str | None, release: Release, wanted: Collection[JobId] = ()
) -> dict[JobId, JobStatus]:
    """Read sacct's rows, in which a job's steps follow the job."""
    jobs: list[_JobRow] = []
    bad_rows = []
    for row in rows:
        try:
            fields = dict(zip(_FIELDS, row.split(FIELD_END, len(_FIELDS) - 1), strict=True))
            name, _, step = fields["JobID"].partition(".")
            if not step:
                jobs.append(_JobRow(name, _read_job(fields), {}))
            elif jobs and jobs[-1].name == name:
                jobs[-1].steps[step] = _read_status(fields)
        except ValueError:
            bad_rows.append(row)
    runs: list[Run] = []
    for job in jobs:
        try:
            runs += _runs(job, cluster, release)
        except ValueError:
            bad_rows.append(job.name)
    bad_jobs = [row for row in bad_rows if "." not in row.partition(FIELD_END)[0]]
    # The row that cannot be read may be a job's latest, so its other rows prove nothing.
    return latest_runs(runs) | tables.unreadable_jobs("sacct", bad_jobs, wanted)


def _runs(job: _JobRow, cluster: str | None, release: Release) -> Iterator[Run]:
    number, _, tasks = job.name.partition("_[")
    if not tasks:
        name = job.name
        leader, is_component, offset = name.partition("+")
        if is_component:  # the components of a heterogeneous job have consecutive numbers
            name = str(int(leader) + int(offset))
        yield Run(JobId.of(name, None, cluster), _complete(job.status, job.steps, release), is_own_record=True)
        return
    for index in read_array(tasks.removesuffix("]")).indices():
        yield Run(JobId.of(number, index, cluster), job.status, is_own_record=False)


def _read_job(fields: Mapping[str, str]) -> JobStatus:
    line = fields["SubmitLine"]
    tag = None  # a job that came through slurmrestd has no submit line
    if line:
        tag = tags.tag_in_command(line)
    number = fields["JobID"].partition("_")[0].partition("+")[0]
    identity = Identity(
        tag=tag,
        name=fields["JobName"],
        owner=fields["User"],
        submit_times=(epoch(fields["Submit"]),),
        array_size=tags.task_count(tag) or submit_line.array_size(line),
        is_partial=not fields["Partition"],
        is_federated=int(number) >= FIRST_FEDERATED_NUMBER,
    )
    return attrs.evolve(_read_status(fields), identity=identity)


def _read_status(fields: Mapping[str, str]) -> JobStatus:
    code, _, signal = fields["ExitCode"].partition(":")
    state, has_more, _ = fields["State"].partition(" ")
    reason = ""
    if has_more:  # CANCELLED by 1000
        reason = fields["State"]
    hosts = label(fields["NodeList"])
    start_time = 0
    if hosts:
        start_time = epoch(fields["Start"])
    return JobStatus(
        state=state,
        reason=reason,
        exit_code=int(code or 0),
        signal=int(signal or 0),
        hosts=hosts,
        partition=fields["Partition"],
        account=fields["Account"],
        submit_time=epoch(fields["Submit"]),
        start_time=start_time,
        end_time=epoch(fields["End"]),
        walltime=int(fields["ElapsedRaw"] or 0),
        usage=Usage(
            cpu_seconds=tables.seconds(fields["TotalCPU"]),
            memory_bytes=_bytes(fields["MaxRSS"]),
            virtual_memory_bytes=_bytes(fields["MaxVMSize"]),
        ),
    )


def _bytes(text: str) -> int:
    if text and text[-1] in _SIZE_UNITS:
        power = 1 + _SIZE_UNITS.index(text[-1])
        return int(float(text[:-1]) * 1024**power)
    return int(float(text or 0))


def _complete(job: JobStatus, steps: Mapping[str, JobStatus], release: Release) -> JobStatus:
    job = with_steps(job, steps)
    exited_badly = job.state == "FAILED" and job.hosts and not job.signal
    if not exited_badly or release.has(Difference.EXACT_EXIT_CODES):
        return job
    # These releases subtract 128 from larger exit codes.
    if job.exit_code:
        reason = f"NonZeroExitCode: accounting shows {job.exit_code + 128} as {job.exit_code} too"
        return attrs.evolve(job, reason=reason)
    if "batch" in steps and steps["batch"].state == "FAILED":
        return attrs.evolve(job, exit_code=128)
    return job
