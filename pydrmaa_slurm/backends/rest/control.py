"""Signal, hold and release jobs."""

from collections.abc import Collection, Iterator
from signal import Signals
from urllib.parse import quote

from ...errors import AuthorizationException, DeniedByDrmException
from ...model.job_id import JobId
from ...model.releases import ApiDifference, Difference
from ...slurm.job_ids import expressions
from ...slurm.messages import came_too_late, failure_kind
from ..base import ReplyLost
from .api import Api, Json, RestReply, reading
from .queue import JobQueue
from .records import Record

_BATCH = 300  # spans of tasks in a URL, and expressions in a body
_NO_CONTACT = ("Operation not permitted", "Unexpected message received")  # said of an outage and of a bad token alike


def send_signal(api: Api, queue: JobQueue, signal: Signals, ids: Collection[JobId]) -> None:
    """Signal the jobs' commands and all their steps. SIGKILL cancels as scancel does, with time to clean up."""
    if api.has(ApiDifference.SIGNAL_JOBS_PATH) and api.has(Difference.REST_SIGNALS_MANY_JOBS):
        _check_owner(api, queue, ids)
        jobs = list(expressions(ids, _BATCH))
        for start in range(0, len(jobs), _BATCH):
            body = {"jobs": jobs[start : start + _BATCH], "signal": signal.name, "flags": ["FULL_JOB"]}
            _check(api, api.call("DELETE", "jobs", body))
    else:
        for target in _targets(api, queue, ids, reaches_whole_array=True):
            _check(api, api.call("DELETE", f"job/{target}?signal={signal.name}"))


def set_hold(api: Api, queue: JobQueue, ids: Collection[JobId], *, hold: bool) -> None:
    """Hold or release jobs."""
    try:
        for target in _targets(api, queue, ids, reaches_whole_array=False):
            _check(api, api.call("POST", f"job/{target}", {"hold": hold}))
    finally:
        queue.clear_cache()


def _check_owner(api: Api, queue: JobQueue, ids: Collection[JobId]) -> None:
    """Refuse another user's job: asked in this way to signal one, a controller without accounting deadlocks."""
    user = api.user()
    if not api.lacks_database or user in ("root", None):
        return
    for record in queue.records({job_id.number for job_id in ids}):
        if record.owner not in (user, ""):
            raise AuthorizationException(f"job {record.number} belongs to {record.owner}, not to {user}")


def _targets(api: Api, queue: JobQueue, ids: Collection[JobId], *, reaches_whole_array: bool) -> list[str]:
    """Return what to put in the path of each request.

    After v0.0.38 a path names a whole record. With `reaches_whole_array`, an array's own record names all its tasks.
    """
    if not api.has(ApiDifference.PATH_NAMES_WHOLE_RECORD):
        return [quote(each) for each in expressions(ids, _BATCH)]
    wanted = set(ids)
    records = [each for each in queue.records({job_id.number for job_id in ids}) if not each.status.ended]
    partly_wanted = {each.number for each in records if not all(_are_wanted(each, wanted))}
    targets = []
    for record in records:
        if not any(_are_wanted(record, wanted)):
            continue
        reaches_others = reaches_whole_array and record.id in partly_wanted
        if reaches_others or not all(_are_wanted(record, wanted)):
            raise DeniedByDrmException(
                f"this slurmrestd cannot single out tasks of array {record.number} that have not started;"
                f" act on all of them, or on the id {record.number}"
            )
        targets.append(str(record.id))
    return targets


def _are_wanted(record: Record, wanted: set[JobId]) -> Iterator[bool]:
    """Yield whether each of the record's tasks is wanted, and then whether those that are not listed are."""
    is_whole_wanted = str(record.number) in wanted or str(record.id) in wanted
    for task in record.tasks:
        yield is_whole_wanted or f"{record.number}_{task}" in wanted
    if record.cut_short:
        yield is_whole_wanted


def _check(api: Api, reply: RestReply) -> None:
    """Raise if an action failed. What went wrong for single jobs is in a reply that reports success."""
    if reply.body and any(words in reply.complaint for words in _NO_CONTACT):
        api.check_contact()  # for the true cause, if that still holds
        raise ReplyLost(reply.complaint)
    if reply.complaint and not (reply.body and came_too_late(reply.complaint)):
        raise reply.failure()
    with reading():
        faults = [fault for fault in _faults(reply.body) if not came_too_late(fault)]
    if faults:
        raise failure_kind(faults[0])("\n".join(faults[:10]))


def _faults(body: Json) -> Iterator[str]:
    for each in body.get("status") or ():
        if each["error"]["code"]:
            yield f"job {each['step_id']}: {each['error']['string']}"
    for each in body.get("results") or ():
        if each["error_code"]:
            yield f"job {each['job_id']}: {each['error']}"
