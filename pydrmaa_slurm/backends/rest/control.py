"""Signal, hold and release jobs."""

from collections.abc import Collection, Iterator
from signal import Signals
from urllib.parse import quote

from ...errors import AuthorizationException, DeniedByDrmException
from ...model.job_id import JobId
from ...slurm.job_ids import expressions
from ...slurm.messages import came_too_late, failure_kind
from ..base import ReplyLost
from .api import Api, Json, RestReply, reading
from .queue import JobQueue
from .records import Record

_BATCH = 300  # spans of tasks in a URL, and expressions in a body
_NO_CONTACT = ("Operation not permitted", "Unexpected message received")  # said of an outage and of a bad token alike


def send_signal(api: Api, queue: JobQueue, signal: Signals, ids: Collection[JobId]) -> None:
    """To the command and all its steps. SIGKILL cancels the job as scancel does, with time to clean up."""
    if api.version >= 40 and api.since(23, 11, 6):
        _check_owner(api, queue, ids)
        jobs = list(expressions(ids, _BATCH))
        for start in range(0, len(jobs), _BATCH):
            body = {"jobs": jobs[start : start + _BATCH], "signal": signal.name, "flags": ["FULL_JOB"]}
            _check(api, api.call("DELETE", "jobs", body))
        return
    for target in _targets(api, queue, ids, spreads=True):
        _check(api, api.call("DELETE", f"job/{target}?signal={signal.name}"))


def set_hold(api: Api, queue: JobQueue, ids: Collection[JobId], *, hold: bool) -> None:
    """Hold or release jobs."""
    try:
        for target in _targets(api, queue, ids, spreads=False):
            _check(api, api.call("POST", f"job/{target}", {"hold": hold}))
    finally:
        queue.clear_cache()


def _check_owner(api: Api, queue: JobQueue, ids: Collection[JobId]) -> None:
    """Asked in this way to signal another user's job, a controller without accounting deadlocks."""
    if api.lacks_database and (user := api.user()) not in ("root", None):
        for record in queue.records({job.number for job in ids}):
            if record.owner not in (user, ""):
                raise AuthorizationException(f"job {record.number} belongs to {record.owner}, not to {user}")


def _targets(api: Api, queue: JobQueue, ids: Collection[JobId], *, spreads: bool) -> list[str]:
    """After v0.0.38 a path names a whole record. If the action `spreads`, the array's own names all its records."""
    if api.version == 38:
        return [quote(each) for each in expressions(ids, _BATCH)]
    wanted, targets = set(ids), []
    records = [each for each in queue.records({job.number for job in ids}) if not each.status.ended]
    partly_wanted = {each.number for each in records if not all(_chosen(each, wanted))}
    for record in records:
        if not any(_chosen(record, wanted)):
            continue
        if not all(_chosen(record, wanted)) or (spreads and record.id in partly_wanted):
            raise DeniedByDrmException(
                f"this slurmrestd cannot single out tasks of array {record.number} that have not started;"
                f" act on all of them, or on the id {record.number}"
            )
        targets.append(str(record.id))
    return targets


def _chosen(record: Record, wanted: set[JobId]) -> Iterator[bool]:
    whole = str(record.number) in wanted or str(record.id) in wanted
    yield from (whole or f"{record.number}_{task}" in wanted for task in record.tasks)
    if record.cut_short:
        yield whole


def _check(api: Api, reply: RestReply) -> None:
    """What went wrong for single jobs is in a reply that reports success."""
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
