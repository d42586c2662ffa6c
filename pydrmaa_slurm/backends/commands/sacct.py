"""Ask accounting about jobs."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import attrs

from native_spec_grammar.values.arrays import read_array

from ...model.job_id import JobId
from ...model.status import CLOCK_SKEW, JobStatus, Usage, with_steps
from . import tables
from .process import on_cluster, run
from .tables import FIELD_END, epoch, label

_FIELDS = (
    *("JobID", "State", "ExitCode", "NodeList", "Partition", "Account", "Submit", "Start", "End", "ElapsedRaw"),
    *("TotalCPU", "MaxRSS", "MaxVMSize"),
)
_BATCH = 2000  # job numbers in one request
_EXACT_EXIT_CODES = "25.11"


def _rows(fields: Sequence[str], selection: Sequence[str], timeout: float | None = None) -> Iterator[str]:
    if not shutil.which("sacct"):
        return iter(())
    # --parsable ends each row with the delimiter, which tells it from a newline inside a field.
    command = ["sacct", "--parsable", "--noconvert", f"--delimiter={FIELD_END}", f"--format={','.join(fields)}"]
    return tables.rows(run([*command, *selection], timeout=timeout), FIELD_END)


def statuses(ids: Collection[JobId], release: str, timeout: float) -> dict[JobId, JobStatus]:
    cluster = next(iter(ids)).cluster
    numbers = sorted({job_id.number for job_id in ids})
    found: dict[JobId, JobStatus] = {}
    for start in range(0, len(numbers), _BATCH):
        selection = ["--jobs=" + ",".join(map(str, numbers[start : start + _BATCH])), *on_cluster(cluster)]
        found |= read_statuses(_rows(_FIELDS, selection, timeout), cluster, release)
    return found


def read_statuses(rows: Iterator[str], cluster: str | None, release: str) -> dict[JobId, JobStatus]:
    jobs: dict[str, JobStatus] = {}
    steps: dict[str, dict[str, JobStatus]] = defaultdict(dict)
    unsplit: dict[JobId, JobStatus] = {}
    for row in rows:
        try:
            name, *fields = row.split(FIELD_END)
            job, _, step = name.partition(".")
            number, _, tasks = job.partition("_[")
            status = _read_status(*fields)
            if step:
                steps[job][step] = status
            elif tasks:
                indices = read_array(tasks.removesuffix("]")).indices()
                unsplit |= {JobId.of(number, index, cluster): status for index in indices}
            else:
                jobs[job] = status
        except (ValueError, TypeError):
            raise tables.unreadable("sacct", row) from None
    return unsplit | {JobId.of(job, None, cluster): _complete(jobs[job], steps[job], release) for job in jobs}


def _read_status(
    state: str, ending: str, hosts: str, partition: str, account: str, submit: str, start: str, end: str,
    elapsed: str, cpu: str, memory: str, virtual_memory: str,
) -> JobStatus:  # fmt: skip
    code, _, signal = ending.partition(":")
    return JobStatus(
        state=state.partition(" ")[0],
        reason=state if " " in state else "",  # CANCELLED by 1000
        exit_code=int(code or 0),
        signal=int(signal or 0),
        hosts=label(hosts),
        partition=partition,
        account=account,
        submit_time=epoch(submit),
        start_time=epoch(start) if label(hosts) else 0,
        end_time=epoch(end),
        walltime=int(elapsed or 0),
        usage=Usage(tables.seconds(cpu), _bytes(memory), _bytes(virtual_memory)),
    )


def _bytes(text: str) -> int:
    number = text.rstrip("KMGTP")
    return int(float(number or 0) * 1024 ** " KMGTP".index(text[len(number) :] or " "))


def _complete(job: JobStatus, steps: dict[str, JobStatus], release: str) -> JobStatus:
    job, batch = with_steps(job, steps), steps.get("batch")
    if job.state != "FAILED" or job.signal or not job.hosts or release >= _EXACT_EXIT_CODES:
        return job
    # These releases subtract 128 from larger exit codes.
    if job.exit_code:
        return attrs.evolve(
            job, reason=f"NonZeroExitCode: accounting shows {job.exit_code + 128} as {job.exit_code} too"
        )
    return attrs.evolve(job, exit_code=128) if batch and batch.state == "FAILED" else job


def recent(since: float, all_users: bool) -> list[str]:
    start = f"--starttime=now-{int(time.time() - since) + CLOCK_SKEW}"
    return [start, "--allusers" if all_users else f"--user={os.getuid()}"]


def submit_lines(selection: Sequence[str], cluster: str | None) -> Iterator[tuple[JobId, str]]:
    for row in _rows(("JobID", "SubmitLine"), ["--allocations", *selection, *on_cluster(cluster)]):
        job, _, line = row.partition(FIELD_END)
        yield JobId.of(job.partition("_")[0], cluster=cluster), line
