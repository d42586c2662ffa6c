"""Ask the controller about jobs, as cheaply as the API allows.

It can send one job or array, or every job on the cluster. From 23.11.5 it can also send the bare states of
chosen jobs, which tell whose records are worth fetching again.
"""

import time
from collections.abc import Collection
from contextlib import suppress

from native_spec_grammar.values.arrays import read_array

from ...errors import DrmaaException
from ...model.status import FINAL_STATES
from ..allowance import Allowance
from . import records
from .api import Api, Json, reading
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
_PURGE_INTERVAL = 60  # seconds by which a job may outlive MinJobAge

States = dict[tuple[int, int | None], str]  # by record and task


class Queue:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[int, list[Record]] = {}
        self._length: int | None = None
        self._trusted_until = float("-inf")
        self._allowance = Allowance()  # for single requests; the tracker rations the one that any query takes
        self._was_surveyed = False
        self.memory = 0  # seconds for which the controller has been seen to keep an ended job

    def outdate(self) -> None:
        """After a change that no state shows. A query under way keeps, and spoils, only the old table."""
        self._known = {}

    def records(self, numbers: Collection[int]) -> list[Record]:
        """Of these jobs and arrays."""
        known, stale = self._known, numbers
        if len(numbers) > 1:
            if time.monotonic() > self._trusted_until:
                known.clear()
                self._measure()
            elif self._is_long() and self.has_states():
                states = self._states(numbers)
                stale = [each for each in numbers if not _agree(known.get(each), states)]
        found = {each: known.get(each, []) for each in numbers}
        found |= self._fetch(stale)
        if self._is_long() and self.has_states():
            known.update((each, found[each]) for each in stale)
        else:
            known.clear()
        return [record for each in found.values() for record in each]

    def of_user(self, user: str | None) -> list[Record] | None:
        """None until it is clear that many jobs are wanted, because it takes a listing of everyone's."""
        now, is_first, self._was_surveyed = time.monotonic(), not self._was_surveyed, True
        if not is_first and now > self._trusted_until:
            self._measure()
        if is_first or (self._is_too_long() and (self.has_states() or not self._allowance.wait(now))):
            self._allowance.spend(now)
            return None
        jobs = self.everything()
        with reading():
            return [records.read_record(job) for job in jobs if user in (job["user_name"], None)]

    def one(self, number: int) -> list[Json]:
        with reading():
            body = self._api.get(f"job/{number}")
            return list(body.get("jobs", ()) if body["errors"] else body["jobs"])

    def everything(self) -> list[Json]:
        with reading():
            jobs: list[Json] = self._api.get("jobs")["jobs"]
            self._note_length(len(jobs))
            self.memory = max(self.memory, _memory(jobs))
            return jobs

    def has_states(self) -> bool:
        return self._api.version >= 40 and self._api.since(23, 11, 5)

    def _measure(self) -> None:
        """Roughly: the controller counts each waiting task and no ended job, twice a minute."""
        self._note_length(None)
        if self.has_states():  # elsewhere too high a count would slow the polling down
            with suppress(DrmaaException), reading():  # a gateway may keep it from us
                counts = self._api.get("diag")["statistics"]
                self._note_length(counts["jobs_pending"] + counts["jobs_running"])

    def _note_length(self, length: int | None) -> None:
        self._length = length
        self._trusted_until = time.monotonic() + max(_SHORTEST_TRUST, (length or 0) / _RECORDS_A_SECOND)

    def _is_long(self) -> bool:
        return (self._length or 0) > SHORT

    def _is_too_long(self) -> bool:
        return (self._length or 0) > _LONGEST_LISTED

    def _jobs(self, numbers: Collection[int]) -> list[Json]:
        """These, and maybe others."""
        count, length = len(numbers), self._length
        is_lighter = count * _REQUEST_COST < (length or 0)
        # Given bare states, a job is fetched only when it has changed, which is no polling.
        if count <= 1 or (self.has_states() and (is_lighter or self._is_too_long())):
            return [job for number in numbers for job in self.one(number)]
        delay = self._allowance.wait(time.monotonic(), count)
        is_quicker = delay <= (length or 0) / _LISTED_A_SECOND
        if is_quicker and (is_lighter or (length is None and count <= _FEW)):
            return [job for number in numbers for job in self._one_in_turn(number)]
        return self.everything()

    def _one_in_turn(self, number: int) -> list[Json]:
        time.sleep(self._allowance.wait(time.monotonic()))
        self._allowance.spend(time.monotonic())
        return self.one(number)

    def _fetch(self, numbers: Collection[int]) -> dict[int, list[Record]]:
        jobs = self._jobs(numbers)
        found: dict[int, list[Record]] = {each: [] for each in numbers}
        with reading():
            for job in jobs:
                if wanted := found.keys() & (records.number_of(job), job["job_id"]):
                    record = records.read_record(job)
                    for each in wanted:
                        found[each].append(record)
        return {each: [self._in_full(record, some) for record in some] for each, some in found.items()}

    def _in_full(self, record: Record, siblings: list[Record]) -> Record:
        if not (record.cut_short and self.has_states()):
            return record
        # Tasks that were split off since the record was read are, as far as it goes, still its own.
        split = {task for each in siblings if each is not record for task in each.tasks}
        tasks = {task for _, task in self._states([record.number]) if task is not None and task not in split}
        return record._replace(tasks=sorted(tasks), cut_short=False)

    def _states(self, numbers: Collection[int]) -> States:
        named, states = [f"job_id={each}" for each in numbers], States()
        with reading():
            for start in range(0, len(named), _MOST_NAMED):
                for job in self._api.get("jobs/state?" + "&".join(named[start : start + _MOST_NAMED]))["jobs"]:
                    record, _, listed = job["job_id"].partition("+")[0].partition("_")
                    tasks = [None] if listed in ("", "*") else read_array(listed.strip("[]")).indices()
                    states |= dict.fromkeys(((int(record), task) for task in tasks), records.state(job["state"]))
        return states


def _agree(known: list[Record] | None, states: States) -> bool:
    return bool(known) and all(
        states.get((record.id, task)) == record.status.state for record in known or () for task in record.tasks
    )


def _memory(jobs: list[Json]) -> int:
    """By the controller's own clock. An array's record can outlast its time, so only plain jobs count."""
    ends = [
        records.moment(job["end_time"])
        for job in jobs
        if records.state(job["job_state"]) in FINAL_STATES
        and not (records.number(job["array_job_id"]) or records.number(job["het_job_id"]))
    ]
    now = max((records.moment(job["submit_time"]) for job in jobs), default=0)
    return now - min(filter(None, ends), default=now) - _PURGE_INTERVAL
