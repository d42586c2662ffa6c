"""Learn a lower bound for MinJobAge, which slurmrestd does not tell before v0.0.45."""

import math
from collections.abc import Sequence

from ...model.status import FINAL_STATES
from ...slurm.job_ids import FIRST_FEDERATED_NUMBER
from . import records
from .api import Json

_SHORTEST = 2  # seconds; the least that Slurm's manual allows for
_PURGE_INTERVAL = 60  # the most seconds between two of the controller's purges (PURGE_JOB_INTERVAL)


class MinJobAgeEstimate:
    """Finds ended jobs that have outlasted a purge, by comparing listings of the queue.

    One listing proves nothing. A job that was suspended, or long in COMPLETING, has an end time from long before the
    controller could first purge it (_list_find_job_old).
    """

    def __init__(self) -> None:
        self.seconds = _SHORTEST
        self._ages: dict[tuple[int, int], int] = {}  # at the earlier listing, by number and end time
        self._listed_at = -math.inf

    def add_listing(self, jobs: Sequence[Json], now: float) -> None:
        """Take a listing of all jobs into account. `now` is monotonic time."""
        if self._ages and now < self._listed_at + 2 * _PURGE_INTERVAL:
            return
        ages = _ages_of_ended(jobs)
        survivors = ages.keys() & self._ages.keys()
        self.seconds = max([self.seconds, *(self._ages[each] for each in survivors)])
        self._ages = ages
        self._listed_at = now


def _ages_of_ended(jobs: Sequence[Json]) -> dict[tuple[int, int], int]:
    """Return the ages by the controller's own clock, of which the newest submission tells."""
    try:
        now = max((records.moment(job["submit_time"]) for job in jobs), default=0)
        ends = [(job["job_id"], records.moment(job["end_time"])) for job in jobs if _is_purged_on_time(job)]
    except records.MALFORMED:
        return {}
    return {(number, end): now - end for number, end in ends if end}


def _is_purged_on_time(job: Json) -> bool:
    """Tell whether the job has ended, and waits for no other task, component or cluster."""
    if records.number(job["array_job_id"]) or records.number(job["het_job_id"]):
        return False
    return job["job_id"] < FIRST_FEDERATED_NUMBER and records.state(job["job_state"]) in FINAL_STATES
