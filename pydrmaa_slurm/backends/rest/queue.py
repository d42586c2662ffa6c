"""Ask the controller about jobs, as cheaply as the API allows.

It can send one job or array, or every job on the cluster. From 23.11.5 it can also send the bare states of
chosen jobs, which tell whose records are worth fetching again.
"""

import time
from collections.abc import Collection

from native_spec_grammar.values.arrays import read_array

from ...model.status import FINAL_STATES
from . import records
from .api import Api, Json, reading
from .records import Record

SHORT = 500  # records in a queue that is simply listed whole
_REQUEST_COST = 200  # in records listed
_RECORDS_A_SECOND = 100  # the pace at which a long queue is listed anyway: no bare state shows another's hold
_MOST_NAMED = 400  # numbers in a URL; beyond that, every job's state is fetched
_PURGE_INTERVAL = 60  # seconds by which a job may outlive MinJobAge

States = dict[tuple[int, int | None], str]  # by record and task


class Queue:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[int, list[Record]] = {}
        self._length, self._listed_at = 0, float("-inf")
        self.memory = 0  # seconds for which the controller has been seen to keep an ended job

    def outdate(self) -> None:
        """After a change that no state shows. A query under way keeps, and spoils, only the old table."""
        self._known = {}

    def records(self, numbers: Collection[int]) -> list[Record]:
        """Of these jobs and arrays."""
        known = self._known
        if len(numbers) == 1 or not self.has_states():
            stale = numbers
        elif self._length <= SHORT or time.monotonic() > self._listed_at + self._length / _RECORDS_A_SECOND:
            stale = numbers
            known.clear()
        else:
            states = self._states(numbers)
            stale = [each for each in numbers if not _agree(known.get(each), states)]
        found = {each: known.get(each, []) for each in numbers}
        found |= self._fetch(stale)
        if self._length > SHORT and self.has_states():
            known.update((each, found[each]) for each in stale)
        return [record for each in found.values() for record in each]

    def of_user(self, user: str | None) -> list[Record]:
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
            self._length, self._listed_at = len(jobs), time.monotonic()
            self.memory = max(self.memory, _memory(jobs))
            return jobs

    def has_states(self) -> bool:
        return self._api.version >= 40 and self._api.since(23, 11, 5)

    def _fetch(self, numbers: Collection[int]) -> dict[int, list[Record]]:
        singly = len(numbers) <= 1 or (self.has_states() and len(numbers) * _REQUEST_COST < self._length)
        jobs = [job for each in numbers for job in self.one(each)] if singly else self.everything()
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
        query = "?" + "&".join(f"job_id={each}" for each in numbers) if len(numbers) <= _MOST_NAMED else ""
        states: States = {}
        with reading():
            for job in self._api.get(f"jobs/state{query}")["jobs"]:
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
