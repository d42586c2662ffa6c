"""Cancel, hold, release, suspend and resume."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from native_spec_grammar import Array

from ...const import JobControlAction
from ...errors import AuthorizationException
from ...model.job_id import JobId
from ..base import Backend
from .commands import on_cluster, run

_SCONTROL = {JobControlAction.HOLD: "uhold", JobControlAction.RELEASE: "release"}  # root's plain hold is not a user's
_TOO_LATE = ("already finished", "already completing", "Invalid job id", "No error")
_BATCH = 2000  # ids on one command line
_SIGNAL_PATIENCE = 10  # seconds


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
    """The state changes only when the nodes have answered, which callers expect to have happened."""
    _run(["scancel", f"--signal={name}", "--full"], ids)
    deadline, pause = time.monotonic() + _SIGNAL_PATIENCE, 0.02
    while ids and time.monotonic() < deadline:
        time.sleep(pause := pause * 2)
        states = backend.query(ids)
        ids = [job for job in ids if job in states and states[job].state != state and not states[job].ended]


def _run(command: Sequence[str], ids: Collection[JobId]) -> None:
    program, *arguments = command
    words = list(_expressions(ids))
    for start in range(0, len(words), _BATCH):
        reply = run([program, *on_cluster(next(iter(ids)).cluster), *arguments, *words[start : start + _BATCH]])
        lines = reply.messages.splitlines()
        faults = [line for line in lines if not any(words in line for words in _TOO_LATE)]
        if (reply.complained and faults) or (reply.code and not reply.complained):
            raise reply._replace(messages="\n".join(faults[:10])).failure()


def _expressions(ids: Collection[JobId]) -> Iterator[str]:
    """Each expression costs one RPC, so an array's tasks go together."""
    arrays = defaultdict(list)
    for job in ids:
        number, _, task = job.local.partition("_")
        if task:
            arrays[number].append(int(task))
        else:
            yield number
    for number, tasks in arrays.items():
        spans = list(_spans(sorted(tasks)))
        for start in range(0, len(spans), _BATCH):
            yield f"{number}_{tasks[0]}" if len(tasks) == 1 else f"{number}_[{Array.of(spans[start : start + _BATCH])}]"


def _spans(tasks: list[int]) -> Iterator[range]:
    first = 0
    for index, task in enumerate(tasks):
        if index + 1 == len(tasks) or tasks[index + 1] != task + 1:
            yield range(tasks[first], task + 1)
            first = index + 1
