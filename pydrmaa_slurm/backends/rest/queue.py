"""Ask the controller about jobs, as cheaply as the API allows.

It can send one job or array, or every job on the cluster. From 23.11.5 it can also send the bare states of
chosen jobs, which tell whose records are worth fetching again.

In a federation only the listing works, and it has just a placeholder for a job on a sibling. Asked for one job,
slurmrestd turns to the siblings without the token, or says that the id is invalid.
"""

import math
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from native_spec_grammar.values.arrays import read_array

from ...errors import DrmaaException
from ...model.releases import ApiDifference, Difference
from ...slurm.job_ids import FIRST_FEDERATED_NUMBER
from ...slurm.rate_limit import TokenBucket
from . import records
from .api import Api, Json, reading
from .min_job_age import MinJobAgeEstimate
from .records import Record

SHORT = 500  # records in a queue that is simply listed whole
_REQUEST_COST = 200  # in records listed
_LISTED_A_SECOND = 2000  # records; about what the older versions manage
_LONGEST_LISTED = 5000  # records, if there is another way: the newer versions take over a minute for 50,000
_FEW = 4  # jobs that are asked for singly while the queue's length is not known
# No bare state shows another's hold, and the length changes, so both are learnt afresh after a second for so many:
_RECORDS_A_SECOND = 100
_SHORTEST_TRUST = 5  # seconds
_MOST_NAMED = 400  # numbers in a URL; asked for all states, slurmrestd takes quadratic time

States = dict[tuple[int, int | None], str]  # by record and task


class JobQueue:
    """The controller's records of jobs."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._cache: dict[int, list[Record]] = {}
        self._length: int | None = None
        self._trusted_until = -math.inf
        self._bucket = TokenBucket()  # for single requests; the tracker rations the one that any query takes
        self._was_surveyed = False
        self.min_job_age = MinJobAgeEstimate()

    def clear_cache(self) -> None:
        """Forget the records, after a change that no state shows. A query under way spoils only the old cache."""
        self._cache = {}

    def forget(self, numbers: Collection[int]) -> None:
        """Have these records fetched again. A bare state would not show that a number is now another job's."""
        for each in numbers:
            self._cache.pop(each, None)

    def records(self, numbers: Collection[int]) -> list[Record]:
        """Return the records of these jobs and arrays."""
        cache = self._cache
        stale = numbers
        if len(numbers) > 1:
            if time.monotonic() > self._trusted_until:
                cache.clear()
                self._measure()
            elif self._uses_cache():
                states = self._states(numbers)
                stale = [each for each in numbers if not _agree(cache.get(each), states)]
        found = {each: cache.get(each, []) for each in numbers}
        found |= self._fetch(stale)
        if self._uses_cache():
            cache.update((each, found[each]) for each in stale)
        else:
            cache.clear()
        return [record for each in found.values() for record in each]

    def of_user(self, user: str | None) -> list[Record] | None:
        """Return a user's records, or None until it is clear that many are wanted: it takes a listing of all."""
        now = time.monotonic()
        is_first = not self._was_surveyed
        self._was_surveyed = True
        if not is_first and now > self._trusted_until:
            self._measure()
        may_ask_singly = self.has_states() or not self._bucket.delay(now)
        if is_first or (self._is_too_long() and may_ask_singly):
            self._bucket.spend(now)
            return None
        found = map(records.read_record, _with_ids(self.everything()))
        return [record for record in found if user in (record.owner, None)]

    def one(self, number: int) -> list[Json]:
        """Fetch one job or array."""
        if number >= FIRST_FEDERATED_NUMBER:
            return [job for job in _with_ids(self.everything()) if job["job_id"] == number]
        with reading():
            body = self._api.get(f"job/{number}")
            if body["errors"]:
                return list(body.get("jobs", ()))
            return list(body["jobs"])

    def everything(self) -> list[Json]:
        """Fetch every job on the cluster."""
        with reading():
            jobs = list(self._api.get("jobs")["jobs"])
        self._note_length(len(jobs))
        self.min_job_age.add_listing(jobs, time.monotonic())
        return jobs

    def has_states(self) -> bool:
        """Tell whether slurmrestd can send bare states."""
        return self._api.has(ApiDifference.JOB_STATES_PATH) and self._api.has(Difference.REST_JOB_STATES)

    def _measure(self) -> None:
        """Estimate the queue's length. The controller counts each waiting task and no ended job, twice a minute."""
        self._note_length(None)
        if self.has_states():  # elsewhere too high a count would slow the polling down
            with suppress(DrmaaException), reading():  # a gateway may keep it from us
                counts = self._api.get("diag")["statistics"]
                self._note_length(counts["jobs_pending"] + counts["jobs_running"])

    def _note_length(self, length: int | None) -> None:
        self._length = length
        self._trusted_until = time.monotonic() + max(_SHORTEST_TRUST, (length or 0) / _RECORDS_A_SECOND)

    def _uses_cache(self) -> bool:
        return (self._length or 0) > SHORT and self.has_states()

    def _is_too_long(self) -> bool:
        return (self._length or 0) > _LONGEST_LISTED

    def _jobs(self, numbers: Collection[int]) -> list[Json]:
        """Fetch these jobs, and maybe others, singly or in one listing."""
        count = len(numbers)
        if max(numbers, default=0) >= FIRST_FEDERATED_NUMBER:
            return self.everything()
        is_lighter = count * _REQUEST_COST < (self._length or 0)
        # Given bare states, a job is fetched only when it has changed, which is no polling.
        if count <= 1 or (self.has_states() and (is_lighter or self._is_too_long())):
            return [job for number in numbers for job in self.one(number)]
        delay = self._bucket.delay(time.monotonic(), count)
        is_quicker = delay <= (self._length or 0) / _LISTED_A_SECOND
        are_few = self._length is None and count <= _FEW
        if is_quicker and (is_lighter or are_few):
            return [job for number in numbers for job in self._one_within_limit(number)]
        return self.everything()

    def _one_within_limit(self, number: int) -> list[Json]:
        time.sleep(self._bucket.delay(time.monotonic()))
        self._bucket.spend(time.monotonic())
        return self.one(number)

    def _fetch(self, numbers: Collection[int]) -> dict[int, list[Record]]:
        found: dict[int, list[Record]] = {each: [] for each in numbers}
        for job in _with_ids(self._jobs(numbers)):
            wanted = found.keys() & (records.number_of(job), job["job_id"])
            for each in wanted:
                found[each].append(records.read_record(job))
        return {each: [self._in_full(record, array) for record in array] for each, array in found.items()}

    def _in_full(self, record: Record, array: list[Record]) -> Record:
        """Return the record with all its tasks, where slurmrestd cut the list short and bare states can tell."""
        if not (record.cut_short and self.has_states()):
            return record
        # Tasks that were split off since the record was read are, as far as it goes, still its own.
        split = {task for each in array if each is not record for task in each.tasks}
        tasks = {task for _, task in self._states([record.number]) if task is not None and task not in split}
        return record._replace(tasks=sorted(tasks), cut_short=False)

    def _states(self, numbers: Collection[int]) -> States:
        named = [f"job_id={each}" for each in numbers]
        states: States = {}
        with reading():
            for start in range(0, len(named), _MOST_NAMED):
                query = "&".join(named[start : start + _MOST_NAMED])
                for job in self._api.get(f"jobs/state?{query}")["jobs"]:
                    states |= _read_states(job)
        return states


def _with_ids(jobs: Iterable[Json]) -> list[Json]:
    """Return the records that say which job they are of. If there are some and none does, the answer is broken."""
    jobs = list(jobs)
    usable = []
    for job in jobs:
        with suppress(*records.MALFORMED):
            records.number_of(job)
            int(job["job_id"])
            usable.append(job)
    with reading():
        if jobs and not usable:
            raise ValueError("no record has an id")
    return usable


def _read_states(job: Json) -> States:
    record, _, listed = job["job_id"].partition("+")[0].partition("_")
    state = records.state(job["state"])
    if listed in ("", "*"):
        return {(int(record), None): state}
    return {(int(record), task): state for task in read_array(listed.strip("[]")).indices()}


def _agree(cached: list[Record] | None, states: States) -> bool:
    if not cached:
        return False
    return all(states.get((record.id, task)) == record.status.state for record in cached for task in record.tasks)
