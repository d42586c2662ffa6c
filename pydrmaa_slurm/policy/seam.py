"""A policy takes a descriptor, and returns one or raises Refusal."""

import logging
import traceback
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

import attrs

from native_spec_grammar import OPTIONS, Option

from ..errors import DeniedByDrmException, DrmaaException
from ..model.descriptor import JobDescriptor
from ..model.site import Site

log = logging.getLogger(__package__)

Policy = Callable[[JobDescriptor], JobDescriptor]

UNSPECIFIED = "Unspecified error"  # Slurm's words for slurm.ERROR
_NO_CLUSTER = Site()
_TYPED = [
    (each.field, each)
    for each in OPTIONS
    if each.kind and each.field and each.field in attrs.fields_dict(JobDescriptor)
]


class Refusal(DeniedByDrmException):
    """It reads as sbatch's report of a refusal by job_submit.lua."""

    def __init__(self, *messages: str, reason: str = UNSPECIFIED) -> None:
        self.messages, self.reason = _lines(messages), reason
        lines = (*self.messages, f"Batch job submission failed: {reason}")
        super().__init__("\n".join(f"sbatch: error: {line}" for line in lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return Refusal, (), {**vars(self), "args": self.args}


@attrs.frozen
class Verdict:
    asked: JobDescriptor
    job: JobDescriptor  # as rewritten; as asked if it was refused
    messages: tuple[str, ...]  # for the user, a line each
    reason: str | None = None  # why it was refused
    cause: Exception | None = attrs.field(default=None, eq=False, repr=False)  # a fault in a Python policy

    @property
    def accepted(self) -> bool:
        return self.reason is None

    @property
    def changes(self) -> dict[str, Any]:
        """The new value of each field that was rewritten."""
        names = attrs.fields_dict(JobDescriptor)
        return {name: new for name in names if (new := getattr(self.job, name)) != getattr(self.asked, name)}


class _Hearing(NamedTuple):
    messages: list[str]
    site: Callable[[], Site] | None


_hearing: ContextVar[_Hearing | None] = ContextVar("hearing", default=None)


def tell(message: str) -> None:
    """For a policy: a message to the user, whatever the verdict."""
    if hearing := _hearing.get():
        hearing.messages.append(message)
    else:
        log.warning("%s", message)


def current_site() -> Site:
    """For a policy: the cluster that the job is bound for."""
    hearing = _hearing.get()
    return hearing.site() if hearing and hearing.site else _NO_CLUSTER


def checked(policy: Policy, job: JobDescriptor) -> JobDescriptor:
    result: object = policy(job)
    if not isinstance(result, JobDescriptor):
        name = getattr(policy, "__qualname__", type(policy).__name__)
        raise Refusal(f"the policy {name} must return a JobDescriptor or raise Refusal, but returned {result!r:.60}")
    for field, option in _TYPED if result is not job else ():
        if (value := getattr(result, field)) is not getattr(job, field) and not _could_be_parsed(option, value):
            raise Refusal(f"the policy set {field} to {value!r:.60}, which is not what parsing --{option.name} gives")
    return result


def _could_be_parsed(option: Option, value: object) -> bool:
    if value is None or option.kind is None or (isinstance(value, bool) and option.bare is True):
        return True
    try:
        return isinstance(value, type(option.kind.read(str(value))))
    except ValueError:
        return False


def judge(policy: Policy, job: JobDescriptor, site: Callable[[], Site] | None = None) -> Verdict:
    """A policy that fails refuses the job. `site` is called only if the policy wants to know."""
    told: list[str] = []
    token = _hearing.set(_Hearing(told, site))
    try:
        return Verdict(job, checked(policy, job), _lines(told))
    except Refusal as refusal:
        return Verdict(job, job, _lines(told) + refusal.messages, refusal.reason)
    except DeniedByDrmException as refusal:
        return Verdict(job, job, _lines([*told, refusal.text]), UNSPECIFIED)
    except DrmaaException:  # such as an outage, which is no verdict
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}"
        return Verdict(job, job, _lines([*told, fault]), UNSPECIFIED, error)
    finally:
        _hearing.reset(token)


def enforce(policy: Policy, job: JobDescriptor, site: Callable[[], Site] | None = None) -> JobDescriptor:
    """The job as the policy wants it. Messages are logged, or are part of the DeniedByDrmException."""
    verdict = judge(policy, job, site)
    if verdict.reason is not None:
        raise DeniedByDrmException(Refusal(*verdict.messages, reason=verdict.reason).text) from verdict.cause
    for message in verdict.messages:
        log.warning("job %s: %s", job.name, message)
    return verdict.job


def _lines(messages: Iterable[str]) -> tuple[str, ...]:
    return tuple(line for message in messages for line in str(message).split("\n") if line)
