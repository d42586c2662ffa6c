"""The Python side of libdrmaa.so, which turns each C call into a call on the session or on a template.

drmaa.c calls the `@_exported` functions by name, through `call`. Strings arrive as bytes, and NULL as None. The
pointers that C holds to templates and lists are handles: keys of the dictionaries here. A `buffer_size` is the size of
the caller's buffer for the result's text, in bytes and with the closing NUL.
"""

import itertools
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable
from os import fsdecode, fsencode
from typing import TypeVar

import attrs

from ..const import CONTROL_ACTIONS, ERROR_STRING_BUFFER, NO_MORE_ELEMENTS, STATE_CODES, JobControlAction
from ..errors import DrmaaException, InternalException, InvalidArgumentException, OutOfMemoryException
from ..model.outcome import JobInfo, signal_name, signal_number
from ..session import Session, active
from ..template import SCALAR_NAMES, VECTOR_NAMES, JobTemplate

log = logging.getLogger(__name__)

Result = tuple[int, bytes, int, int]  # a DRMAA code, then text, a number and a handle; see interpreter.h
Function = TypeVar("Function", bound=Callable[..., Result | None])

_SUCCESS: Result = (0, b"", 0, 0)

# The status word that drmaa_wait gives is laid out as waitpid's is, with one more bit.
_SIGNAL_MASK = 0x7F
_CORE_DUMPED = 0x80
_EXIT_CODE_SHIFT = 8
_ABORTED = 1 << 16


@attrs.define
class _StringList:
    """A list that C reads one item at a time: of attribute names, attribute values or job ids."""

    items: list[str]
    holds_job_ids: bool
    position: int = 0


_functions: dict[str, Callable[..., Result | None]] = {}
_handles = itertools.count(0x1000, 8)  # they look like pointers, and are never reused, so a stale one is recognised
_templates: dict[int, JobTemplate] = {}
_lists: dict[int, _StringList] = {}


def call(name: str, *arguments: object) -> Result:
    """Run the exported function `name`, and turn an exception into a DRMAA code and a message."""
    try:
        return _functions[name](*arguments) or _SUCCESS
    except DrmaaException as error:
        return _failure(error)
    except MemoryError:
        return _failure(OutOfMemoryException("out of memory"))
    except BaseException as error:
        in_main_thread = threading.get_native_id() == os.getpid()
        if in_main_thread and not isinstance(error, Exception):
            raise  # from a signal handler; interpreter.c raises it again in the caller
        log.debug("drmaa_%s failed", name, exc_info=True)
        return _failure(InternalException(f"drmaa_{name} failed: {error!r}"))


def _exported(function: Function) -> Function:
    """Let drmaa.c call this function by its name. It may return None for success with no result."""
    _functions[function.__name__] = function
    return function


_LEFT_OUT = b" ... "


def _failure(error: DrmaaException) -> Result:
    message = error.text.replace("\0", " ").encode(errors="replace")
    if len(message) >= ERROR_STRING_BUFFER:  # a site's banner comes first, and Slurm's own words last
        part = ERROR_STRING_BUFFER // 2 - len(_LEFT_OUT)
        shortened = message[:part] + _LEFT_OUT + message[-part:]
        message = shortened.decode(errors="ignore").encode()  # without the characters that were cut in half
    return error.code, message, 0, 0


def _text_result(text: str) -> Result:
    return 0, fsencode(text), 0, 0


def _number_result(number: int) -> Result:
    return 0, b"", number, 0


def _handle_result(handle: int) -> Result:
    return 0, b"", 0, handle


def _new_list(items: Iterable[str], *, holds_job_ids: bool = False) -> int:
    """Keep a list for C to read, and return its handle."""
    handle = next(_handles)
    _lists[handle] = _StringList(list(items), holds_job_ids)
    return handle


def _find_template(handle: int) -> JobTemplate:
    template = _templates.get(handle)
    if template is None:
        raise InvalidArgumentException("the job template is NULL or was already deleted")
    return template


# For the C code's own use


@_exported
def refuse_null(name: str) -> None:
    """Fail because the argument `name` is NULL."""
    raise InvalidArgumentException(f"the argument {name} must not be NULL")


@_exported
def set_environment(entries: list[bytes] | None) -> None:
    """Bring os.environ up to date with C's `environ`, which Python reads only when it starts."""
    current = {}
    for entry in entries or ():
        name, equals, value = entry.partition(b"=")
        if name and equals:
            current[name] = value
    for name in os.environb.keys() - current.keys():
        os.environb.pop(name, None)
    changed = current.items() - os.environb.items()
    os.environb.update(changed)


# The session


@_exported
def init(contact: bytes | None) -> None:
    """Open the process's session."""
    Session.initialize(contact)


@_exported
def exit() -> None:
    """Close the process's session."""
    Session.exit()


@_exported
def information(attribute: str) -> Result:
    """Return one of the session's text attributes: contact, drmsInfo or drmaaImplementation."""
    return _text_result(getattr(Session, attribute))


# Templates


@_exported
def allocate_job_template() -> Result:
    """Return the handle of a new template."""
    handle = next(_handles)
    _templates[handle] = JobTemplate()
    return _handle_result(handle)


@_exported
def delete_job_template(handle: int) -> None:
    """Forget a template. Deleting it twice is an error."""
    _find_template(handle)
    _templates.pop(handle, None)


@_exported
def set_attribute(handle: int, name: bytes, value: bytes | None) -> None:
    """Set a scalar attribute; NULL unsets it."""
    text = None if value is None else fsdecode(value)
    _find_template(handle).set_attribute(fsdecode(name), text)


@_exported
def get_attribute(handle: int, name: bytes) -> Result:
    """Return a scalar attribute as it was set. The stock package passes time limits to int(), so it gets seconds."""
    template = _find_template(handle)
    attribute = fsdecode(name)
    is_time_limit = attribute.endswith("limit") and attribute in SCALAR_NAMES
    if is_time_limit and "drmaa" in sys.modules:
        seconds = getattr(template, SCALAR_NAMES[attribute])
        return _text_result(str(seconds))
    return _text_result(template.get_attribute(attribute))


@_exported
def set_vector_attribute(handle: int, name: bytes, values: list[bytes] | None) -> None:
    """Set a vector attribute; NULL empties it."""
    _find_template(handle).set_vector_attribute(fsdecode(name), map(fsdecode, values or ()))


@_exported
def get_vector_attribute(handle: int, name: bytes) -> Result:
    """Return a list of a vector attribute's values."""
    values = _find_template(handle).get_vector_attribute(fsdecode(name))
    return _handle_result(_new_list(values))


@_exported
def get_attribute_names() -> Result:
    """Return a list of the scalar attributes' names."""
    return _handle_result(_new_list(SCALAR_NAMES))


@_exported
def get_vector_attribute_names() -> Result:
    """Return a list of the vector attributes' names."""
    return _handle_result(_new_list(VECTOR_NAMES))


# Lists


@_exported
def get_next(handle: int, buffer_size: int) -> Result:
    """Return a list's next item. A stale list counts as empty: the stock package loops for ever on any other error."""
    strings = _lists.get(handle)
    if strings is None or strings.position >= len(strings.items):
        return NO_MORE_ELEMENTS, b"", 0, 0
    item = strings.items[strings.position]
    if strings.holds_job_ids and 0 < buffer_size <= len(item):  # part of an id would name another job
        raise InvalidArgumentException("the buffer is too short for a job id")
    strings.position += 1
    return _text_result(item)


@_exported
def get_num(handle: int) -> Result:
    """Return a list's length, with the items that have been read."""
    strings = _lists.get(handle)
    if strings is None:
        raise InvalidArgumentException("the list is NULL or was already released")
    return _number_result(len(strings.items))


@_exported
def release(handle: int) -> None:
    """Forget a list. Releasing it twice does no harm."""
    _lists.pop(handle, None)


# Jobs


@_exported
def run_job(handle: int, buffer_size: int) -> Result:
    """Submit a job and return its id. If the id does not fit the buffer, the job is cancelled."""
    job_id = Session.runJob(_find_template(handle))
    if len(job_id) >= buffer_size:  # part of an id would name another job
        Session.control(job_id, JobControlAction.TERMINATE)
        Session.synchronize(job_id, dispose=True)
        raise InvalidArgumentException(f"{buffer_size} bytes cannot hold the id {job_id}, so the job was cancelled")
    return _text_result(job_id)


@_exported
def run_bulk_jobs(handle: int, begin: int, end: int, step: int) -> Result:
    """Submit a bulk and return a list of its tasks' ids."""
    job_ids = Session.runBulkJobs(_find_template(handle), begin, end, step)
    return _handle_result(_new_list(job_ids, holds_job_ids=True))


@_exported
def control(job_id: bytes, action: int) -> None:
    """Apply the action with this DRMAA_CONTROL_* code to a job."""
    if 0 <= action < len(CONTROL_ACTIONS):
        Session.control(job_id, CONTROL_ACTIONS[action])
    else:
        Session.control(job_id, str(action))  # which the session refuses, in its own words


@_exported
def job_ps(job_id: bytes) -> Result:
    """Return a job's state as a DRMAA_PS_* code."""
    return 0, b"", STATE_CODES[active().tracker.state(job_id.decode(errors="replace"))], 0


@_exported
def synchronize(job_ids: list[bytes], timeout: int, dispose: int) -> None:
    """Wait until all these jobs have ended, and reap them if `dispose` is not 0."""
    Session.synchronize(job_ids, timeout, bool(dispose))


@_exported
def wait(job_id: bytes, timeout: int, buffer_size: int, wants_usage: int) -> Result:
    """Reap a job, and return its id, its status word and a list of its usage. An id that does not fit is left out."""
    info = Session.wait(job_id, timeout)
    reaped_id = b""
    if len(info.jobId) < buffer_size:
        reaped_id = info.jobId.encode()
    usage_handle = 0
    if wants_usage:
        usage_handle = _new_list(map("=".join, info.resourceUsage.items()))
    return 0, reaped_id, _status_word(info), usage_handle


# The status word


def _status_word(info: JobInfo) -> int:
    status = info.exitStatus << _EXIT_CODE_SHIFT
    if info.hasSignal:
        status |= signal_number(info.terminatedSignal)
    if info.hasCoreDump:
        status |= _CORE_DUMPED
    if info.wasAborted:
        status |= _ABORTED
    return status


@_exported
def wifexited(status: int) -> Result:
    """Return whether the command exited by itself."""
    return _number_result(not status & (_ABORTED | _SIGNAL_MASK))


@_exported
def wexitstatus(status: int) -> Result:
    """Return the command's exit code."""
    return _number_result((status >> _EXIT_CODE_SHIFT) & 0xFF)


@_exported
def wifsignaled(status: int) -> Result:
    """Return whether a signal killed the command."""
    return _number_result(bool(status & _SIGNAL_MASK))


@_exported
def wtermsig(status: int) -> Result:
    """Return the name of the signal that killed the command, or "" if none did."""
    signal = status & _SIGNAL_MASK
    if not signal:
        return _text_result("")
    return _text_result(signal_name(signal))


@_exported
def wcoredump(status: int) -> Result:
    """Return whether the command dumped core."""
    return _number_result(bool(status & _CORE_DUMPED))


@_exported
def wifaborted(status: int) -> Result:
    """Return whether the job ended with neither an exit code nor a signal, as when it never ran."""
    return _number_result(bool(status & _ABORTED))
