"""What a backend provides. It moves descriptors and statuses; waiting, caching and retries live above it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from ..errors import DrmCommunicationException
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..model.site import Site
from ..model.status import JobStatus

Statuses = Mapping[JobId, JobStatus]


class ReplyLost(DrmCommunicationException):
    """A request may or may not have been carried out."""


class Traits(NamedTuple):
    index_limit: int = 2**31  # array indices stay below this
    task_limit: int = 2**31  # tasks in one array
    min_job_age: float | None = None  # seconds for which an ended job is sure to be remembered
    has_accounting: bool = False
    script_limit: int = 4 * 2**20  # bytes in a batch script
    config_file: str | None = None  # the controller's slurm.conf


class Backend(ABC):
    """Methods are called from many threads, with ids of one cluster at a time.

    They raise DrmCommunicationException when the cluster cannot be reached and nothing was done.
    """

    name = "Slurm"  # for drmsInfo
    has_token = False  # whether refused credentials are for the caller to renew, and so not just an outage
    is_local = False  # whether jobs write their files on this machine, where they show at once
    is_exact = False  # whether one answer without a job proves that the controller does not have it

    @abstractmethod
    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        """Submit once. If this can raise ReplyLost, `find` must be able to see `tag`."""

    @abstractmethod
    def query(self, ids: Collection[JobId]) -> Statuses:
        """Those of the jobs that the controller knows, and maybe others. A bare array id brings its tasks."""

    @abstractmethod
    def control(self, action: str, ids: Collection[JobId]) -> None:
        """Carry out a JobControlAction. Jobs that have ended meanwhile are no error."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections. Jobs stay as they are."""

    # The rest is optional.

    def traits(self, cluster: str | None) -> Traits:
        return Traits()

    def site(self, cluster: str | None) -> Site:
        """What a policy may know of the cluster. Ask afresh: the caller caches."""
        return Site()

    def survey(self, cluster: str | None) -> Statuses | None:
        """All of this user's jobs, in one request. None if it is better, this time, to query those that are wanted."""
        return None

    def recall(self, ids: Collection[JobId], timeout: float) -> Statuses:
        """Like `query`, but from accounting, and with usage."""
        return {}

    def find(self, job: JobDescriptor, tag: str, since: float) -> list[JobId]:
        """The jobs submitted with this tag, from the controller and from accounting."""
        return []

    def finds_forgotten(self, job: JobDescriptor, since: float) -> bool:
        """Whether `find` would see this job even if the controller had forgotten it."""
        return self.traits(job.cluster).has_accounting

    def error_file(self, job_id: JobId) -> str | None:
        """Where the job's errors go, while the controller has it: an absolute pattern of Slurm's, expanded or not."""
        return None

    def tag_of(self, job_id: JobId) -> str | None:
        """The tag that a job was submitted with."""
        return None

    def subscribe(self, on_change: Callable[..., None]) -> bool:
        """Promise to call `on_change` whenever a job changes, until closed. Queries are then not rationed.

        Given the ids of the jobs, it queries them before it returns, so it must then be called with no lock held.
        """
        return False

    def pass_time(self, seconds: float | None = None) -> bool:
        """Move a virtual clock, by default to the next event. False if there is no such clock or no such event."""
        return False
