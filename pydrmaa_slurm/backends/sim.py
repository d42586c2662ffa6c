"""The `sim` backend: an adapter to the simulator in `twin`."""

import logging
import math
from collections.abc import Callable, Collection

from .. import config
from ..errors import DeniedByDrmException
from ..model import patterns
from ..model.counts import passed_on
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..model.site import Site
from ..policy import LuaPolicy, Refusal, enforce
from ..slurm.messages import spelling_hints
from ..twin.conf import unmodelled
from ..twin.instances import get_simulator
from ..twin.simulator import Simulator
from ..twin.site import site_of
from ..twin.slurmctld.admission import PartitionCandidate
from ..twin.slurmctld.landing import Landing
from ..twin.slurmd.inherited import InheritedStateReader
from ..twin.slurmd.launch import stream_paths
from .base import Backend, Statuses, Traits

log = logging.getLogger(__name__)


def connect(argument: str) -> "SimBackend":
    """Connect to the simulator named by what follows `sim:` in a contact string."""
    return SimBackend(get_simulator(argument.strip()))


class SimBackend(Backend):
    """One connection to a simulated cluster. `policy` is the cluster's job_submit.lua, if it has one."""

    name = "SLURM simulator"
    is_local = True
    is_exact = True

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._cluster = simulator.model.cluster
        self._is_twin = simulator.model.is_twin
        self._inherited = InheritedStateReader(hides_gpus=self._is_twin)
        self._listener: Callable[[Collection[JobId]], None] | None = None
        self._logged_options: set[str] = set()
        self._site: tuple[object, Site] = (None, Site())  # with the reservations that it was made from
        self.policy = None
        if self._cluster.lua_script:
            settings = config.load()
            self.policy = LuaPolicy(self._cluster.lua_script, release=settings.policy_release, lua=settings.policy_lua)
        self.uses_context = not simulator.is_virtual or self.policy is not None

    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        self._simulator.check_reachable()
        if self.policy:
            job = enforce(self.policy, job, lambda: self.site(None))
        try:
            candidates = self._admit(job)
        except Refusal as refusal:  # raise the same type as for real Slurm
            raise DeniedByDrmException(refusal.text) from None
        return self._simulator.submit(job, candidates, self._inherited.read)

    def landing(self, job: JobDescriptor) -> Landing | None:
        """Say where a job would land, without submitting it. None unless the cluster is a twin."""
        if not self._is_twin:
            return None
        try:
            candidates = self._admit(job)
        except Refusal as refusal:
            return Landing(verdict="refused", reason=refusal.reason, cause=" ".join(refusal.messages))
        except DeniedByDrmException as error:
            return Landing(verdict="refused", cause=error.text)
        return self._simulator.landing(job, candidates)

    def query(self, ids: Collection[JobId]) -> Statuses:
        self._simulator.check_reachable()
        return self._simulator.query(ids)

    def recall(self, ids: Collection[JobId], timeout: float) -> Statuses:
        return self._simulator.recall(ids)

    def control(self, action: str, ids: Collection[JobId]) -> None:
        self._simulator.check_reachable()
        self._simulator.control(action, ids)

    def traits(self, cluster: str | None) -> Traits:
        return Traits(
            index_limit=self._cluster.max_array_size,
            task_limit=self._cluster.max_array_tasks,
            has_accounting=self._cluster.has_accounting,
        )

    def site(self, cluster: str | None) -> Site:
        if not self._is_twin:
            return Site()
        made_from, site = self._site
        reservations = self._cluster.reservations
        if made_from is not reservations:
            site = site_of(self._cluster)
            self._site = (reservations, site)
        return site

    def error_file(self, job_id: JobId) -> str | None:
        with self._simulator.lock:
            tasks = self._simulator.controller.table.tasks(job_id)
            if not tasks:
                return None
            paths = stream_paths(tasks[0], tasks[0].status.hosts)
        return patterns.escape(paths.stderr or paths.stdout)

    def subscribe(self, on_change: Callable[..., None]) -> bool:
        self._listener = on_change
        self._simulator.listeners.append(on_change)
        return True

    def pass_time(self, seconds: float | None = None) -> bool:
        if not self._simulator.is_virtual:
            return False
        if seconds is None:
            return self._simulator.advance(math.inf, one_step=True)
        self._simulator.advance(self._simulator.clock.now() + seconds)
        return True

    def close(self) -> None:
        if self._listener:
            self._simulator.listeners.remove(self._listener)

    def _admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        """Check a job's options, as sbatch would, and then have the controller accept or refuse it."""
        if job.unknown_options:
            name = job.unknown_options[0].partition("=")[0]
            raise DeniedByDrmException(f"{name} is not an option that the simulator knows{spelling_hints(job)}")
        if self._is_twin and job.other_options:
            ignored = passed_on(job).keys() & unmodelled.SBATCH_OPTIONS
            for name in sorted(ignored - self._logged_options):
                self._logged_options.add(name)
                log.warning("--%s is not modelled, and has no effect on the simulator", name)
        return self._simulator.admit(job)
