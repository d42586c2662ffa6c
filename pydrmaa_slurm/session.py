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
    if (client := _client) is None:
        raise NoActiveSessionException("no session is open: call initialize first")
    return client


def _default_contact() -> str:
    from .backends import default_contact

    return default_contact()


def _seconds(timeout: float) -> float:
    if not isinstance(timeout, int | float) or not (timeout >= 0 or timeout == const.TIMEOUT_WAIT_FOREVER):
        raise InvalidArgumentException(f"a timeout is seconds, or TIMEOUT_WAIT_FOREVER (-1), not {timeout!r}")
    return float("inf") if timeout < 0 else timeout


def _template(template: object) -> JobTemplate:
    if not isinstance(template, JobTemplate):
        raise InvalidArgumentException(f"expected a JobTemplate, not {type(template).__name__}")
    return template


class Version(NamedTuple):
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


class Session:
    """Every instance, and the class itself, stands for the same session."""

    TIMEOUT_WAIT_FOREVER = const.TIMEOUT_WAIT_FOREVER
    TIMEOUT_NO_WAIT = const.TIMEOUT_NO_WAIT
    JOB_IDS_SESSION_ANY = const.JOB_IDS_SESSION_ANY
    JOB_IDS_SESSION_ALL = const.JOB_IDS_SESSION_ALL

    contact = _Information(lambda client: client.contact if client else _default_contact())
    drmsInfo = _Information(lambda client: client.backend.name if client else "SLURM")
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
        """Jobs carry on. Calls that are waiting raise NoActiveSessionException."""
        global _client
        with _opening.lock:
            client, _client = active(), None
        client.close()

    @staticmethod
    def createJobTemplate() -> JobTemplate:
        return JobTemplate()

    @staticmethod
    def deleteJobTemplate(jobTemplate: JobTemplate) -> None:
        _template(jobTemplate).delete()

    @staticmethod
    def runJob(jobTemplate: JobTemplate) -> str:
        return active().run_job(_template(jobTemplate))

    @staticmethod
    def runBulkJobs(jobTemplate: JobTemplate, beginIndex: int, endIndex: int, step: int) -> list[str]:
        return active().run_bulk(_template(jobTemplate), beginIndex, endIndex, step)

    @staticmethod
    def jobStatus(jobId: str | bytes) -> str:
        return active().tracker.state(jobId if isinstance(jobId, str) else as_text(jobId))

    @staticmethod
    def control(jobId: str | bytes, operation: str) -> None:
        active().control(as_text(jobId), operation)

    @staticmethod
    def wait(jobId: str | bytes, timeout: float = const.TIMEOUT_WAIT_FOREVER) -> JobInfo:
        """Reaps the job: a second wait for it raises InvalidJobException."""
        return active().wait(as_text(jobId), _seconds(timeout))

    @staticmethod
    def synchronize(
        jobIds: Iterable[str | bytes] | str | bytes, timeout: float = const.TIMEOUT_WAIT_FOREVER, dispose: bool = False
    ) -> None:
        ids = [jobIds] if isinstance(jobIds, str | bytes) else jobIds
        active().synchronize([as_text(each) for each in ids], _seconds(timeout), bool(dispose))
