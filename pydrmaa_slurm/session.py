"""The process's one DRMAA session, with the stock `drmaa` package's interface."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from . import const
from .errors import AlreadyActiveSessionException, InvalidArgumentException, NoActiveSessionException
from .forking import ForkSafe
from .model.outcome import JobInfo
from .template import JobTemplate, as_text
from .version import __version__

if TYPE_CHECKING:
    from .client.client import Client
    from .policy import PolicySource

_opening = ForkSafe()
_client: "Client | None" = None


def active() -> "Client":
    """Return the open session's client. Raises NoActiveSessionException if there is none."""
    client = _client
    if client is None:
        raise NoActiveSessionException("no session is open: call initialize first")
    return client


def _default_contact() -> str:
    from .backends import default_contact

    return default_contact()


def _seconds(timeout: float) -> float:
    if not isinstance(timeout, int | float) or not (timeout >= 0 or timeout == const.TIMEOUT_WAIT_FOREVER):
        raise InvalidArgumentException(f"a timeout is seconds, or TIMEOUT_WAIT_FOREVER (-1), not {timeout!r}")
    if timeout == const.TIMEOUT_WAIT_FOREVER:
        return float("inf")
    return timeout


def _template(template: object) -> JobTemplate:
    if not isinstance(template, JobTemplate):
        raise InvalidArgumentException(f"expected a JobTemplate, not {type(template).__name__}")
    return template


class Version(NamedTuple):
    """The version of DRMAA that is implemented."""

    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


class _Information:
    """A property that the class answers too."""

    def __init__(self, read: Callable[["Client | None"], str]) -> None:
        self._read = read

    def __get__(self, *_: object) -> str:
        return self._read(_client)


def _contact(client: "Client | None") -> str:
    if client is None:
        return _default_contact()
    return client.contact


def _drms_info(client: "Client | None") -> str:
    if client is None:
        return "SLURM"
    return client.backend.name


class Session:
    """The process's DRMAA session. Every instance, and the class itself, stands for the same one.

    Open it with `with Session():` or with `initialize`. Threads may share it.
    """

    TIMEOUT_WAIT_FOREVER = const.TIMEOUT_WAIT_FOREVER
    TIMEOUT_NO_WAIT = const.TIMEOUT_NO_WAIT
    JOB_IDS_SESSION_ANY = const.JOB_IDS_SESSION_ANY
    JOB_IDS_SESSION_ALL = const.JOB_IDS_SESSION_ALL

    contact = _Information(_contact)
    drmsInfo = _Information(_drms_info)
    drmaaImplementation = f"pydrmaa-slurm {__version__}"
    version = Version(1, 0)

    def __init__(self, contactString: str | bytes | None = None, *, policy: "PolicySource | None" = None) -> None:
        self.contactString = contactString
        if policy is not None:  # a bare `initialize()` must not lose it
            self.initialize = functools.partial(self.initialize, policy=policy)  # type: ignore[method-assign]

    def __enter__(self) -> "Session":
        self.initialize(self.contactString)
        return self

    def __exit__(self, *_: object) -> None:
        self.exit()

    @staticmethod
    def initialize(contactString: str | bytes | None = None, *, policy: "PolicySource | None" = None) -> None:
        """Open the session.

        The contact string chooses the backend: `slurm`, `rest:URL` or `sim`. Without one, PYDRMAA_SLURM_CONTACT
        counts, and otherwise `slurm`. A `policy` may accept, rewrite or refuse each job before it is submitted.
        """
        from .client.client import Client

        global _client
        if _client is None:
            # Outside the lock: connecting takes others, and a fork takes them all.
            client = Client(as_text(contactString or "").strip() or _default_contact(), policy)
            with _opening.lock:
                if _client is None:
                    _client = client
                    return
            client.close()
        raise AlreadyActiveSessionException("a session is already open in this process")

    @staticmethod
    def exit() -> None:
        """Close the session. Its jobs carry on, and calls that are waiting raise NoActiveSessionException."""
        global _client
        with _opening.lock:
            client = active()
            _client = None
        client.close()

    @staticmethod
    def createJobTemplate() -> JobTemplate:
        """Return an empty job template."""
        return JobTemplate()

    @staticmethod
    def deleteJobTemplate(jobTemplate: JobTemplate) -> None:
        """Discard a template. Jobs that were submitted from it are not affected."""
        _template(jobTemplate).delete()

    @staticmethod
    def runJob(jobTemplate: JobTemplate) -> str:
        """Submit one job, and return its id.

        While Slurm cannot be reached or its queue is full, the submission is retried, and never made twice.
        Raises DeniedByDrmException, in Slurm's words, if the job is refused.
        """
        return active().run_job(_template(jobTemplate))

    @staticmethod
    def runBulkJobs(jobTemplate: JobTemplate, beginIndex: int, endIndex: int, step: int) -> list[str]:
        """Submit a task for each index from `beginIndex` to `endIndex` inclusive, and return the tasks' ids.

        The tasks go to Slurm as job arrays, all of them or none.
        """
        return active().run_bulk(_template(jobTemplate), beginIndex, endIndex, step)

    @staticmethod
    def jobStatus(jobId: str | bytes) -> str:
        """Return a job's JobState, whoever submitted it.

        During an outage that is the last known state. An id that nobody knows is `failed`.
        """
        if not isinstance(jobId, str):
            jobId = as_text(jobId)
        return active().tracker.state(jobId)

    @staticmethod
    def control(jobId: str | bytes, operation: str) -> None:
        """Carry out a JobControlAction on a job, or on all of the session's with JOB_IDS_SESSION_ALL."""
        active().control(as_text(jobId), operation)

    @staticmethod
    def wait(jobId: str | bytes, timeout: float = const.TIMEOUT_WAIT_FOREVER) -> JobInfo:
        """Wait for a job, or for any of the session's with JOB_IDS_SESSION_ANY, and return how it ended.

        This reaps the job: a second wait for it raises InvalidJobException. Raises ExitTimeoutException after
        `timeout` seconds.
        """
        return active().wait(as_text(jobId), _seconds(timeout))

    @staticmethod
    def synchronize(
        jobIds: Iterable[str | bytes] | str | bytes, timeout: float = const.TIMEOUT_WAIT_FOREVER, dispose: bool = False
    ) -> None:
        """Wait until all these jobs have ended. JOB_IDS_SESSION_ALL stands for all of the session's.

        With `dispose` they are reaped, and can no longer be waited for. Raises ExitTimeoutException after `timeout`
        seconds.
        """
        if isinstance(jobIds, str | bytes):
            jobIds = [jobIds]
        active().synchronize([as_text(each) for each in jobIds], _seconds(timeout), bool(dispose))
