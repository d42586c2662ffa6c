"""Cancel, hold, release, suspend and resume, with scancel and scontrol."""

from collections.abc import Collection, Sequence

from ...const import JobControlAction
from ...errors import AuthorizationException
from ...model.job_id import JobId
from ...slurm.job_ids import expressions
from ...slurm.messages import came_too_late
from ..base import Backend
from ..signals import await_state
from .process import on_cluster, run

_BATCH = 2000  # ids on one command line


def control(backend: Backend, action: str, ids: Collection[JobId]) -> None:
    """Carry out a JobControlAction."""
    if action == JobControlAction.TERMINATE:
        _run(["scancel"], ids)
    elif action == JobControlAction.HOLD:
        _run(["scontrol", "uhold"], ids)  # root's plain hold is an administrator's
    elif action == JobControlAction.RELEASE:
        _run(["scontrol", "release"], ids)
    elif action == JobControlAction.SUSPEND:
        _suspend(backend, ids)
    else:
        _resume(backend, ids)


def _suspend(backend: Backend, ids: Collection[JobId]) -> None:
    try:
        _run(["scontrol", "suspend"], ids)
    except AuthorizationException:  # only operators may suspend, but an owner may signal
        _signal(backend, "STOP", ids, "STOPPED")


def _resume(backend: Backend, ids: Collection[JobId]) -> None:
    found = backend.query(ids)
    stopped = {job_id for job_id in ids if job_id in found and found[job_id].state == "STOPPED"}
    _signal(backend, "CONT", stopped, "RUNNING")
    _run(["scontrol", "resume"], [job_id for job_id in ids if job_id not in stopped])


def _signal(backend: Backend, name: str, ids: Collection[JobId], state: str) -> None:
    _run(["scancel", f"--signal={name}", "--full"], ids)
    await_state(backend, ids, state)


def _run(command: Sequence[str], ids: Collection[JobId]) -> None:
    program, *arguments = command
    words = list(expressions(ids, _BATCH))
    for start in range(0, len(words), _BATCH):
        cluster = next(iter(ids)).cluster
        result = run([program, *on_cluster(cluster), *arguments, *words[start : start + _BATCH]])
        faults = [line for line in result.messages.splitlines() if not came_too_late(line)]
        died_silently = result.code and not result.complained
        if died_silently or (result.complained and faults):
            raise result._replace(messages="\n".join(faults[:10])).failure()
