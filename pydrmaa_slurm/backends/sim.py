"""The `sim` backend."""

import atexit
import logging
import math
import os
from collections.abc import Callable, Collection

from .. import config
from ..errors import DeniedByDrmException, DrmCommunicationException, InvalidContactStringException
from ..model import patterns
from ..model.counts import passed_on
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..model.site import Site
from ..policy import LuaPolicy, Refusal, enforce
from ..slurm.messages import spelling_hints
from ..twin.conf.load import load_cluster
from ..twin.process_runner import ProcessRunner
from ..twin.simulator import Simulator
from ..twin.site import site_of
from ..twin.slurmctld.admission import PartitionCandidate
from ..twin.slurmctld.landing import Landing, landing
from ..twin.slurmctld.models import ClusterModel, UnlimitedCluster
from ..twin.slurmctld.records import SimJob
from ..twin.slurmd.inherited import InheritedStateReader
from ..twin.slurmd.launch import streams
from .base import Backend, Statuses, Traits

log = logging.getLogger(__name__)

_UNMODELLED_OPTIONS = {"batch", "core-spec", "gres-flags", "priority", "segment", "switches", "thread-spec"}
_UNMODELLED_OPTIONS |= {"tres-per-task", "resources"}
PRIVATE = "#"  # starts the name of a cluster that a test has made
schedulers: dict[object, Simulator] = {}  # jobs outlive a session, as they do on a cluster


def model_of(path: str) -> ClusterModel:
    return (
        ClusterModel(load_cluster(os.path.expanduser(path)))
        if path
        else UnlimitedCluster(max(2, len(os.sched_getaffinity(0))))
    )


def report_unmodelled(model: ClusterModel) -> None:
    for setting in model.cluster.unmodelled:
        log.warning("%s", setting)


def connect(argument: str) -> "SimBackend":
    if (name := argument.strip()).startswith(PRIVATE):
        if name not in schedulers:
            raise InvalidContactStringException(f"the test cluster sim:{name} is closed, or belongs to another process")
        return SimBackend(schedulers[name])
    model = model_of(name)
    key = (os.path.realpath(os.path.expanduser(name)), model.cluster.source) if name else None
    if key not in schedulers:
        report_unmodelled(model)
        scheduler = Simulator(model, ProcessRunner)
        if schedulers.setdefault(key, scheduler) is scheduler:
            atexit.register(scheduler.close)
    return SimBackend(schedulers[key])


class SimBackend(Backend):
    name = "SLURM simulator"
    is_local = True
    is_exact = True

    def __init__(self, scheduler: Simulator) -> None:
        self.scheduler = scheduler
        self._cluster = cluster = scheduler.model.cluster
        self._origins = InheritedStateReader(hides_gpus=scheduler.model.enforces)
        self._listener: Callable[[Collection[JobId]], None] | None = None
        self._reported_options: set[str] = set()
        self.policy = None
        if cluster.lua_script:
            settings = config.load()
            self.policy = LuaPolicy(cluster.lua_script, release=settings.policy_release, lua=settings.policy_lua)
        self._site: tuple[object, Site] = None, Site()  # with the reservations that it was made from

    def admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        if job.unknown_options:
            name = job.unknown_options[0].partition("=")[0]
            raise DeniedByDrmException(f"{name} is not an option that the simulator knows{spelling_hints(job)}")
        if self.scheduler.model.enforces and job.other_options:
            for name in sorted(passed_on(job).keys() & _UNMODELLED_OPTIONS - self._reported_options):
                self._reported_options.add(name)
                log.warning("--%s is not modelled, and has no effect on the simulator", name)
        with self.scheduler.lock:
            return self.scheduler.model.admit(job)

    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        scheduler = self.scheduler
        self._reach()
        if self.policy:
            job = enforce(self.policy, job, lambda: self.site(None))
        try:
            ways, now = self.admit(job), scheduler.clock.now()
        except Refusal as refusal:  # the same type as from real Slurm
            raise DeniedByDrmException(refusal.text) from None
        begin, deadline = job.begin.epoch(now) if job.begin else 0, job.deadline.epoch(now) if job.deadline else None
        if deadline and deadline < max(begin, now):
            raise DeniedByDrmException("the job's deadline comes before it could start")
        origin = None if scheduler.is_virtual else self._origins.of(job)
        with scheduler.changing(only_adding=True):
            job_id = JobId.of(number := scheduler.controller.take_number(), cluster=job.cluster)
            scheduler.controller.add(SimJob(number, job_id, job, ways, origin, begin, deadline))
        return job_id

    def landing(self, job: JobDescriptor) -> Landing | None:
        if not self.scheduler.model.enforces:
            return None
        try:
            ways = self.admit(job)
        except DeniedByDrmException as error:
            reason, cause = (error.reason, " ".join(error.messages)) if isinstance(error, Refusal) else ("", error.text)
            return Landing(verdict="refused", reason=reason, cause=cause)
        with self.scheduler.lock:
            nodes, now = self.scheduler.controller.nodes, self.scheduler.clock.now()
            return landing(ways, nodes.pool, nodes.unavailable(ways[0], job.reservation, now))

    def query(self, ids: Collection[JobId]) -> Statuses:
        self._reach()
        scheduler, registry = self.scheduler, self.scheduler.controller.registry
        with scheduler.lock:
            tasks = [task for job_id in ids for task in registry.tasks(job_id)]
            for task in () if scheduler.is_virtual else tasks:
                registry.on_report(task.submission)
            return {task.id: scheduler.controller.status(task) for task in tasks}

    def recall(self, ids: Collection[JobId], timeout: float) -> Statuses:
        with self.scheduler.lock:
            return {
                job_id: status
                for each in ids
                for job_id, status in self.scheduler.controller.registry.recall(each).items()
            }

    def control(self, action: str, ids: Collection[JobId]) -> None:
        self._reach()
        with self.scheduler.changing():
            for job_id in ids:
                for task in self.scheduler.controller.registry.tasks(job_id):
                    self.scheduler.controller.control(action, task)

    def traits(self, cluster: str | None) -> Traits:
        return Traits(self._cluster.array_size, self._cluster.array_tasks, has_accounting=self._cluster.has_accounting)

    def site(self, cluster: str | None) -> Site:
        if self._site[0] is not self._cluster.reservations:
            self._site = self._cluster.reservations, site_of(self._cluster)
        return self._site[1] if self.scheduler.model.enforces else Site()

    def error_file(self, job_id: JobId) -> str | None:
        with self.scheduler.lock:
            for task in self.scheduler.controller.registry.tasks(job_id)[:1]:
                _, stdout, stderr = streams(task, task.status.hosts)
                return patterns.escape(stderr or stdout)
        return None

    def subscribe(self, on_change: Callable[..., None]) -> bool:
        self._listener = on_change
        self.scheduler.listeners.append(on_change)
        return True

    def pass_time(self, seconds: float | None = None) -> bool:
        if not self.scheduler.is_virtual:
            return False
        if seconds is None:
            return self.scheduler.advance(math.inf, one_step=True)
        self.scheduler.advance(self.scheduler.clock.now() + seconds)
        return True

    def close(self) -> None:
        if self._listener:
            self.scheduler.listeners.remove(self._listener)

    def _reach(self) -> None:
        if self.scheduler.controller.is_down:
            raise DrmCommunicationException("Unable to contact slurm controller (connect failure)")
