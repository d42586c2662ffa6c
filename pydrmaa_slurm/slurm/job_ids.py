"""Job ids as Slurm's commands and slurmrestd take them."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from native_spec_grammar.values.hosts import ranges_of

from ..model.job_id import JobId

FIRST_FEDERATED_NUMBER = 2**26  # the bits from here up name the job's origin: see fed_mgr_get_job_id


def canonical(job_id: JobId) -> JobId:
    """Return one spelling for each job. In a federation, the number alone names a job on all the clusters."""
    if job_id.number >= FIRST_FEDERATED_NUMBER:
        return JobId(job_id.local)
    return job_id


def expressions(ids: Collection[JobId], most_ranges: int) -> Iterator[str]:
    """Yield words such as `12` and `13_[1-4,7]` that name the jobs. Each costs one RPC, so tasks go together."""
    arrays = defaultdict(list)
    for job_id in ids:
        number, _, task = job_id.local.partition("_")
        if task:
            arrays[number].append(int(task))
        else:
            yield number
    for number, tasks in arrays.items():
        if len(tasks) == 1:
            yield f"{number}_{tasks[0]}"
            continue
        ranges = ranges_of(sorted(tasks)).split(",")
        for start in range(0, len(ranges), most_ranges):
            yield f"{number}_[{','.join(ranges[start : start + most_ranges])}]"
