"""What a backend provides. It moves descriptors and statuses; waiting, caching and retries live above it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from ..clock import Clock, VirtualClock
from ..errors import ReplyLost
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..model.site import Site
from ..model.status import JobStatus

__all__ = ["TIMEOUT", "Backend", "ReplyLost", "Statuses", "Traits"]

TIMEOUT = 60  # seconds for one request; above Slurm's own timeouts, so that its message is the one that is seen

Statuses = Mapping[JobId, JobStatus]


class Traits(NamedTuple):
    """A cluster's limits, and what it remembers."""

    index_limit: int = 2**31  # array indices stay below this
    task_limit: int = 2**31  # tasks in one array
    min_job_age: float | None = None  # seconds for which an ended job is sure to be remembered
    has_accounting: bool = False
    script_limit: int = 4 * 2**20  # bytes in a batch script
    config_file: str | None = None  # the controller's slurm.conf


class Backend(ABC):
    """One way to reach a cluster. Only `submit`, `query` and `control` must be written.

    Methods are called from many threads, with ids of one cluster at a time.
    They raise DrmCommunicationException when the cluster cannot be reached and nothing was done.
    """

    name = "Slurm"  # for drmsInfo
    has_token = False  # whether refused credentials are for the caller to renew, and so not just an outage
    is_local = False  # whether jobs write their files on this machine, where they show at once
    uses_context = True  # whether anything of a job depends on its submitter's environment, directory or umask
    is_exact = False  # whether one answer without a job proves that the controller does not have it

    @abstractmethod
    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        """Submit the job once. If this can raise ReplyLost, `find` must be able to see `tag`."""

    @abstractmethod
    def query(self, ids: Collection[JobId]) -> Statuses:
        """Return those of the jobs that the controller knows, and maybe others. A bare array id brings its tasks."""

    @abstractmethod
    def control(self, action: str, ids: Collection[JobId]) -> None:
        """Carry out a JobControlAction. A bare array id means all its tasks. A job that has ended is no error."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections. Jobs stay as they are."""

    def query_afresh(self, ids: Collection[JobId]) -> Statuses:
        """Query without any cache of the backend's own. The jobs are about to be acted on."""
        return self.query(ids)

    def traits(self, cluster: str | None) -> Traits:
        """Return the cluster's limits. None is the local cluster."""
        return Traits()

    def site(self, cluster: str | None) -> Site:
        """Return what a policy may know of the cluster. Ask afresh: the caller caches."""
        return Site()

    def survey(self, cluster: str | None) -> Statuses | None:
        """Return all of this user's jobs, from one request, or None if it is better to query those that are wanted."""
        return None

    def recall(self, ids: Collection[JobId], timeout: float) -> Statuses:
        """Return what accounting has on the jobs, with their usage. A bare array id brings its tasks."""
        return {}

    def find(self, job: JobDescriptor, tag: str, since: float) -> list[JobId]:
        """Return the jobs that were submitted with this tag, from the controller and from accounting."""
        return []

    def finds_forgotten(self, job: JobDescriptor, since: float) -> bool:
        """Tell whether `find` would see this job even if the controller had forgotten it."""
        return self.traits(job.cluster).has_accounting

    def error_file(self, job_id: JobId) -> str | None:
        """Return where the job's errors go, while the controller has it, as an absolute pattern of Slurm's."""
        return None

    def tag_of(self, job_id: JobId) -> str | None:
        """Look for the tag of a job whose status shows none. Empty if it has none; None if that cannot be told."""
        return None

    def subscribe(self, on_change: Callable[..., None]) -> bool:
        """Return True to promise a call of `on_change` whenever a job changes. Queries are then not rationed.

        Given the ids of the jobs, `on_change` queries them before it returns, so call it with no lock held.
        """
        return False

    def pass_time(self, seconds: float | None = None) -> bool:
        """Move a virtual clock, by default to the next event. False if there is no such clock or no such event."""
        return False

    def make_clock(self) -> Clock:
        """Return the clock by which a client of this backend waits."""
        if self.pass_time(0):
            return VirtualClock(self.pass_time)
        return Clock()
