"""Cancel, hold, release, suspend and resume."""

from collections.abc import Collection, Sequence

from ...const import JobControlAction
from ...errors import AuthorizationException
from ...model.job_id import JobId
from ..base import Backend
from ..controller import await_state, came_too_late, expressions
from .process import on_cluster, run

_SCONTROL = {JobControlAction.HOLD: "uhold", JobControlAction.RELEASE: "release"}  # root's plain hold is not a user's
_BATCH = 2000  # ids on one command line


def control(backend: Backend, action: str, ids: Collection[JobId]) -> None:
    if action == JobControlAction.TERMINATE:
        _run(["scancel"], ids)
    elif action == JobControlAction.SUSPEND:
        try:
            _run(["scontrol", "suspend"], ids)
        except AuthorizationException:  # only operators may suspend, but an owner may signal
            _signal(backend, "STOP", ids, "STOPPED")
    elif action == JobControlAction.RESUME:
        states = backend.query(ids)
        stopped = {job for job in ids if job in states and states[job].state == "STOPPED"}
        _signal(backend, "CONT", stopped, "RUNNING")
        _run(["scontrol", "resume"], [job for job in ids if job not in stopped])
    else:
        _run(["scontrol", _SCONTROL[action]], ids)


def _signal(backend: Backend, name: str, ids: Collection[JobId], state: str) -> None:
    _run(["scancel", f"--signal={name}", "--full"], ids)
    await_state(backend, ids, state)


def _run(command: Sequence[str], ids: Collection[JobId]) -> None:
    program, *arguments = command
    words = list(expressions(ids, _BATCH))
    for start in range(0, len(words), _BATCH):
        reply = run([program, *on_cluster(next(iter(ids)).cluster), *arguments, *words[start : start + _BATCH]])
        lines = reply.messages.splitlines()
        faults = [line for line in lines if not came_too_late(line)]
        if (reply.complained and faults) or (reply.code and not reply.complained):
            raise reply._replace(messages="\n".join(faults[:10])).failure()
