"""What a policy is, and how one is applied: it takes a descriptor, and returns one or raises Refusal."""

import logging
import traceback
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

import attrs

from native_spec_grammar import OPTIONS, Option

from ..errors import DeniedByDrmException, DrmaaException
from ..model.descriptor import JobDescriptor
from ..model.job_fields import JobFields
from ..model.site import Site

log = logging.getLogger(__package__)

Policy = Callable[[JobDescriptor], JobDescriptor]

UNSPECIFIED = "Unspecified error"  # Slurm's words for slurm.ERROR
_NO_CLUSTER = Site()
_FIELD_NAMES = tuple(attrs.fields_dict(JobFields))
# The fields that hold an option's parsed value, each with that option.
_PARSED_FIELDS = {option.field: option for option in OPTIONS if option.kind and option.field in _FIELD_NAMES}


class Refusal(DeniedByDrmException):
    """Raised by a policy to refuse a job. Its text is what sbatch prints for a refusal by job_submit.lua."""

    def __init__(self, *messages: str, reason: str = UNSPECIFIED) -> None:
        self.messages = _lines(messages)
        self.reason = reason
        lines = (*self.messages, f"Batch job submission failed: {reason}")
        super().__init__("\n".join(f"sbatch: error: {line}" for line in lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return Refusal, (), {**vars(self), "args": self.args}


@attrs.frozen
class Verdict:
    """What a policy made of one job."""

    asked: JobDescriptor
    job: JobDescriptor  # as rewritten; as asked if it was refused
    messages: tuple[str, ...]  # for the user, a line each
    reason: str | None = None  # why it was refused
    cause: Exception | None = attrs.field(default=None, eq=False, repr=False)  # a fault in a Python policy

    @property
    def accepted(self) -> bool:
        """Whether the job may be submitted."""
        return self.reason is None

    @property
    def changes(self) -> dict[str, Any]:
        """The new value of each field that was rewritten."""
        changes = {}
        for name in _FIELD_NAMES:
            value = getattr(self.job, name)
            if value != getattr(self.asked, name):
                changes[name] = value
        return changes


class _PolicyContext(NamedTuple):
    """What `tell` and `current_site` work on while a policy is running."""

    messages: list[str]
    read_site: Callable[[], Site] | None


_context: ContextVar[_PolicyContext | None] = ContextVar("policy_context", default=None)


def tell(message: str) -> None:
    """Send a message from a policy to the user, whether or not the job is accepted."""
    if context := _context.get():
        context.messages.append(message)
    else:
        log.warning("%s", message)


def current_site() -> Site:
    """Return, inside a policy, the cluster that the job is bound for."""
    context = _context.get()
    if context and context.read_site:
        return context.read_site()
    return _NO_CLUSTER


def apply_policy(policy: Policy, job: JobDescriptor) -> JobDescriptor:
    """Call the policy, and raise Refusal unless it returns a descriptor whose new values have the right types."""
    result: object = policy(job)
    if not isinstance(result, JobDescriptor):
        name = getattr(policy, "__qualname__", type(policy).__name__)
        raise Refusal(f"the policy {name} must return a JobDescriptor or raise Refusal, but returned {result!r:.60}")
    if result is job:
        return job
    for field, option in _PARSED_FIELDS.items():
        value = getattr(result, field)
        if value is not getattr(job, field) and not _could_be_parsed(option, value):
            raise Refusal(f"the policy set {field} to {value!r:.60}, which is not what parsing --{option.name} gives")
    return result


def _could_be_parsed(option: Option, value: object) -> bool:
    """Whether parsing the option can give a value like this one."""
    if value is None or option.kind is None:
        return True
    if isinstance(value, bool) and option.bare is True:
        return True
    try:
        parsed = option.kind.read(str(value))
    except ValueError:
        return False
    return isinstance(value, type(parsed))


def judge(policy: Policy, job: JobDescriptor, site: Callable[[], Site] | None = None) -> Verdict:
    """Apply the policy to the job, and return its verdict. A policy that fails refuses the job.

    `site` is called only if the policy asks for `current_site()`.
    """
    messages: list[str] = []
    token = _context.set(_PolicyContext(messages, site))
    try:
        rewritten = apply_policy(policy, job)
        return Verdict(asked=job, job=rewritten, messages=_lines(messages))
    except Refusal as refusal:
        return Verdict(asked=job, job=job, messages=_lines(messages) + refusal.messages, reason=refusal.reason)
    except DeniedByDrmException as denial:
        return Verdict(asked=job, job=job, messages=_lines([*messages, denial.text]), reason=UNSPECIFIED)
    except DrmaaException:  # such as an outage, which says nothing of the job
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}"
        return Verdict(asked=job, job=job, messages=_lines([*messages, fault]), reason=UNSPECIFIED, cause=error)
    finally:
        _context.reset(token)


def enforce(policy: Policy, job: JobDescriptor, site: Callable[[], Site] | None = None) -> JobDescriptor:
    """Return the job as the policy rewrote it, or raise DeniedByDrmException.

    The policy's messages are logged if it accepts the job, and are part of the exception if it does not.
    """
    verdict = judge(policy, job, site)
    if verdict.reason is not None:
        refusal = Refusal(*verdict.messages, reason=verdict.reason)
        raise DeniedByDrmException(refusal.text) from verdict.cause
    for message in verdict.messages:
        log.warning("job %s: %s", job.name, message)
    return verdict.job


def _lines(messages: Iterable[str]) -> tuple[str, ...]:
    """Split messages into lines, and drop the empty ones."""
    lines: list[str] = []
    for message in messages:
        lines.extend(filter(None, str(message).split("\n")))
    return tuple(lines)
