"""The `sim` backend."""

import functools
import os
import time
from collections.abc import Callable, Collection

from native_spec_grammar import near_miss

from ...errors import DeniedByDrmException, InvalidContactStringException
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ..base import Backend, Statuses
from ..environment import passage
from ..script import batch_script
from . import launch
from .records import Submission
from .scheduler import Scheduler


@functools.cache  # jobs outlive a session, as they do on a cluster
def _scheduler() -> Scheduler:
    return Scheduler(slots=max(2, len(os.sched_getaffinity(0))))


def connect(argument: str) -> Backend:
    if argument:
        raise InvalidContactStringException("the simulator cannot read a slurm.conf; use the contact string sim alone")
    return SimBackend(_scheduler())


class SimBackend(Backend):
    name = "SLURM simulator"

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._listener: Callable[[], None] | None = None

    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        for word in job.unknown_options:
            guess = near_miss(word)
            problem = f"{word.partition('=')[0]} is not an option that the simulator knows"
            raise DeniedByDrmException(f"{problem}; did you mean {guess}?" if guess else problem)
        now = time.time()
        begin, deadline = job.begin.epoch(now) if job.begin else 0, job.deadline.epoch(now) if job.deadline else None
        if deadline and deadline < max(begin, now):
            raise DeniedByDrmException("the job's deadline comes before it could start")
        variables = passage(job)
        script, environment = batch_script(job, variables.carried), launch.exported(job, variables)
        directory, umask = os.readlink("/proc/self/cwd"), launch.current_umask()
        with self._scheduler.lock:
            job_id = JobId.of(self._scheduler.take_number(), cluster=job.cluster)
            self._scheduler.add(Submission(job_id, job, script, environment, directory, umask, begin, deadline))
        self._scheduler.settle()
        return job_id

    def query(self, ids: Collection[JobId]) -> Statuses:
        with self._scheduler.lock:
            tasks = [task for job_id in ids for task in self._scheduler.tasks(job_id)]
            return {task.id: self._scheduler.report(task) for task in tasks}

    def control(self, action: str, ids: Collection[JobId]) -> None:
        with self._scheduler.lock:
            for job_id in ids:
                for task in self._scheduler.tasks(job_id):
                    self._scheduler.control(action, task)
        self._scheduler.settle()

    def subscribe(self, on_change: Callable[[], None]) -> bool:
        self._listener = on_change
        self._scheduler.listeners.append(on_change)
        return True

    def close(self) -> None:
        if self._listener:
            self._scheduler.listeners.remove(self._listener)
