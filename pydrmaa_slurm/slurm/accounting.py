"""Put accounting's records together, whether sacct or slurmrestd gave them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import attrs

from ..model.identity import Identity
from ..model.job_id import JobId
from ..model.status import CONTINUED_STATES, REVOKED, JobStatus, total_usage


class Run(NamedTuple):
    """Accounting's record of one run of a job."""

    job_id: JobId
    status: JobStatus
    is_own_record: bool  # false for a task that shares the record of an array's waiting tasks


def with_steps(job: JobStatus, steps: Mapping[str, JobStatus]) -> JobStatus:
    """Add what only a job's steps show: its peak memory, and the signal that ended it if it was cancelled."""
    batch = steps.get("batch")
    usage = None
    peaks = total_usage([job, *steps.values()])
    if job.usage and peaks and (batch or job).ended:
        usage = attrs.evolve(peaks, cpu_seconds=job.usage.cpu_seconds)  # the job's already adds up its steps'
    signal = job.signal
    if not signal and batch and job.state != "COMPLETED":
        signal = batch.signal
    return attrs.evolve(job, usage=usage, signal=signal)


def latest_runs(runs: Iterable[Run]) -> dict[JobId, JobStatus]:
    """Return the last run for each id. Earlier jobs with the same id are linked to it through `previous`."""
    by_id = defaultdict(list)
    for run in runs:
        if run.status.state != REVOKED:
            by_id[run.job_id].append(run)
    found = {}
    for job_id, same_id in by_id.items():
        first, *later = sorted(same_id, key=lambda run: (run.status.submit_time, run.is_own_record))
        latest = first.status
        for run in later:
            latest = _follow(latest, run.status)
        found[job_id] = latest
    return found


def _follow(earlier: JobStatus, later: JobStatus) -> JobStatus:
    if earlier.identity and later.identity and _is_next_run(earlier.state, earlier.identity, later.identity):
        return attrs.evolve(later, identity=earlier.identity.updated(later.identity), previous=earlier.previous)
    return attrs.evolve(later, previous=earlier)


def _is_next_run(state: str, earlier: Identity, later: Identity) -> bool:
    if earlier.tag or later.tag:
        return earlier.is_same_job(later)
    return earlier.is_same_job(later) or (state in CONTINUED_STATES and earlier.owner == later.owner)
