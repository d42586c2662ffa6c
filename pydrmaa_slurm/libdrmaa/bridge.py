"""The Python side of libdrmaa.so: bytes and handles in, calls on the session out."""

import itertools
import logging
import os
import sys
import threading
from collections.abc import Callable, Collection
from os import fsdecode, fsencode
from typing import TypeVar

import attrs

from ..const import CONTROL_ACTIONS, NO_MORE_ELEMENTS, STATE_CODES, JobControlAction
from ..errors import DrmaaException, InternalException, InvalidArgumentException, OutOfMemoryException
from ..model.outcome import JobInfo, signal_name, signal_number
from ..session import Session, active
from ..template import SCALAR_NAMES, VECTOR_NAMES, JobTemplate

log = logging.getLogger(__name__)

Result = tuple[int, bytes, int, int]  # a DRMAA code, then text, a number and a handle
Function = TypeVar("Function", bound=Callable[..., Result | None])

_SUCCESS: Result = (0, b"", 0, 0)
_ABORTED = 1 << 16  # the rest of a status word is laid out as waitpid's is
_CORE_DUMPED = 0x80


@attrs.define
class _List:
    items: list[str]
    is_ids: bool
    position: int = 0


_functions: dict[str, Callable[..., Result | None]] = {}
_handles = itertools.count(0x1000, 8)  # never reused, so a stale one is recognised
_templates: dict[int, JobTemplate] = {}
_lists: dict[int, _List] = {}


def call(name: str, *arguments: object) -> Result:
    try:
        return _functions[name](*arguments) or _SUCCESS
    except DrmaaException as error:
        return _failure(error)
    except MemoryError:
        return _failure(OutOfMemoryException("out of memory"))
    except BaseException as error:
        if not isinstance(error, Exception) and threading.get_native_id() == os.getpid():
            raise  # from a signal handler; interpreter.c raises it again in the caller
        log.debug("drmaa_%s failed", name, exc_info=True)
        return _failure(InternalException(f"drmaa_{name} failed: {error!r}"))


def _failure(error: DrmaaException) -> Result:
    return error.code, error.text.replace("\0", " ").encode(errors="replace"), 0, 0


def _exported(function: Function) -> Function:
    _functions[function.__name__] = function
    return function


def _text(text: str) -> Result:
    return 0, fsencode(text), 0, 0


def _number(number: int) -> Result:
    return 0, b"", number, 0


def _new_list(items: Collection[str], *, is_ids: bool = False) -> Result:
    _lists[handle := next(_handles)] = _List(list(items), is_ids)
    return 0, b"", 0, handle


def _template(handle: int) -> JobTemplate:
    if (template := _templates.get(handle)) is None:
        raise InvalidArgumentException("the job template is NULL or was already deleted")
    return template


@_exported
def refuse_null(name: str) -> None:
    raise InvalidArgumentException(f"the argument {name} must not be NULL")


@_exported
def set_environment(entries: list[bytes] | None) -> None:
    current = dict(entry.partition(b"=")[::2] for entry in entries or () if b"=" in entry[1:] and entry[0] != ord("="))
    for name in os.environb.keys() - current.keys():
        os.environb.pop(name, None)
    os.environb.update(current.items() - os.environb.items())


@_exported
def init(contact: bytes | None) -> None:
    Session.initialize(contact)


@_exported
def exit() -> None:
    Session.exit()


@_exported
def information(attribute: str) -> Result:
    return _text(getattr(Session, attribute))


@_exported
def allocate_job_template() -> Result:
    _templates[handle := next(_handles)] = JobTemplate()
    return 0, b"", 0, handle


@_exported
def delete_job_template(handle: int) -> None:
    _template(handle)
    _templates.pop(handle, None)


@_exported
def set_attribute(handle: int, name: bytes, value: bytes | None) -> None:
    _template(handle).set_attribute(fsdecode(name), None if value is None else fsdecode(value))


@_exported
def get_attribute(handle: int, name: bytes) -> Result:
    template, attribute = _template(handle), fsdecode(name)
    if attribute.endswith("limit") and attribute in SCALAR_NAMES and "drmaa" in sys.modules:
        return _text(str(getattr(template, SCALAR_NAMES[attribute])))  # that package passes limits to int()
    return _text(template.get_attribute(attribute))


@_exported
def set_vector_attribute(handle: int, name: bytes, values: list[bytes] | None) -> None:
    _template(handle).set_vector_attribute(fsdecode(name), map(fsdecode, values or ()))


@_exported
def get_vector_attribute(handle: int, name: bytes) -> Result:
    return _new_list(_template(handle).get_vector_attribute(fsdecode(name)))


@_exported
def get_attribute_names() -> Result:
    return _new_list(SCALAR_NAMES)


@_exported
def get_vector_attribute_names() -> Result:
    return _new_list(VECTOR_NAMES)


@_exported
def get_next(handle: int, room: int) -> Result:
    """A stale list is an empty one: the drmaa package loops for ever on any other error."""
    values = _lists.get(handle)
    if values is None or values.position >= len(values.items):
        return NO_MORE_ELEMENTS, b"", 0, 0
    item = values.items[values.position]
    if values.is_ids and 0 < room <= len(item):
        raise InvalidArgumentException("the buffer is too short for a job id")
    values.position += 1
    return _text(item)


@_exported
def get_num(handle: int) -> Result:
    if (values := _lists.get(handle)) is None:
        raise InvalidArgumentException("the list is NULL or was already released")
    return _number(len(values.items))


@_exported
def release(handle: int) -> None:
    _lists.pop(handle, None)


@_exported
def run_job(handle: int, room: int) -> Result:
    job_id = Session.runJob(_template(handle))
    if len(job_id) >= room:  # part of an id would name another job
        Session.control(job_id, JobControlAction.TERMINATE)
        Session.synchronize(job_id, dispose=True)
        raise InvalidArgumentException(f"{room} bytes cannot hold the id {job_id}, so the job was cancelled")
    return _text(job_id)


@_exported
def run_bulk_jobs(handle: int, begin: int, end: int, step: int) -> Result:
    return _new_list(Session.runBulkJobs(_template(handle), begin, end, step), is_ids=True)


@_exported
def control(job_id: bytes, action: int) -> None:
    Session.control(job_id, CONTROL_ACTIONS[action] if 0 <= action < len(CONTROL_ACTIONS) else str(action))


@_exported
def job_ps(job_id: bytes) -> Result:
    return 0, b"", STATE_CODES[active().tracker.state(job_id.decode(errors="replace"))], 0


@_exported
def synchronize(job_ids: list[bytes], timeout: int, dispose: int) -> None:
    Session.synchronize(job_ids, timeout, bool(dispose))


@_exported
def wait(job_id: bytes, timeout: int, room: int, wants_usage: int) -> Result:
    info = Session.wait(job_id, timeout)
    handle = _new_list(list(map("=".join, info.resourceUsage.items())))[3] if wants_usage else 0
    return 0, info.jobId.encode() if len(info.jobId) < room else b"", _status_word(info), handle


def _status_word(info: JobInfo) -> int:
    signal = signal_number(info.terminatedSignal) if info.hasSignal else 0
    return info.exitStatus << 8 | signal | info.hasCoreDump * _CORE_DUMPED | info.wasAborted * _ABORTED


@_exported
def wifexited(status: int) -> Result:
    return _number(not status & (_ABORTED | 0x7F))


@_exported
def wexitstatus(status: int) -> Result:
    return _number(status >> 8 & 0xFF)


@_exported
def wifsignaled(status: int) -> Result:
    return _number(bool(status & 0x7F))


@_exported
def wtermsig(status: int) -> Result:
    return _text(signal_name(status & 0x7F) if status & 0x7F else "")


@_exported
def wcoredump(status: int) -> Result:
    return _number(bool(status & _CORE_DUMPED))


@_exported
def wifaborted(status: int) -> Result:
    return _number(bool(status & _ABORTED))
