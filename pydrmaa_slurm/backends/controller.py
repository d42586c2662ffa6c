"""What holds of Slurm's controller, whether it is reached through commands or through slurmrestd."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from native_spec_grammar import near_miss
from native_spec_grammar.values.hosts import ranges_of

from ..errors import (
    AuthorizationException,
    DeniedByDrmException,
    DrmaaException,
    DrmCommunicationException,
    TryLaterException,
)
from ..model import patterns
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from .base import Backend, ReplyLost, Traits

TIMEOUT = 60  # seconds; above Slurm's own timeouts, so that its message is the one that is seen

_TOO_LATE = ("already finished", "already completing", "Invalid job id", "No error")
_SIGNAL_PATIENCE = 10  # seconds
_FAILURES: Sequence[tuple[str, type[DrmaaException]]] = (
    ("submission failed: Unspecified error", DeniedByDrmException),  # the site's refusal, whatever its words
    (
        "Socket timed out|Zero Bytes were|(?:send|receive|shutdown) failure|Connection reset|Broken pipe"
        "|Communication connection failure|Unexpected message received|Unexpected missing socket|Header lengths",
        ReplyLost,
    ),
    (
        "Unable to contact slurm controller|standby mode|[Pp]roblem talking to the database|Connection refused"
        "|Munge (?:en|de)code failed: Failed to (?:access|connect)|Could not establish a configuration source",
        DrmCommunicationException,
    ),
    (
        "Unable to create job record|Resource temporarily unavailable|Requested nodes are busy|MaxJobCount limit"
        "|Rate limit exceeded|(?:Max|Grp)SubmitJob|ports are in use",
        TryLaterException,
    ),
    (
        "Access/permission denied|Invalid user id|Protocol authentication error|authentication credential",
        AuthorizationException,
    ),
)


def failure_kind(message: str) -> type[DrmaaException]:
    return next((kind for pattern, kind in _FAILURES if re.search(pattern, message)), DeniedByDrmException)


def spelling_hints(job: JobDescriptor) -> str:
    """Lines to follow a refusal."""
    return "".join(f"\nDid you mean {guess}?" for guess in map(near_miss, job.unknown_options) if guess)


def came_too_late(message: str) -> bool:
    """Whether an action failed only because the job has ended."""
    return any(words in message for words in _TOO_LATE)


def read_traits(config: Mapping[str, str]) -> Traits:
    """From the controller's settings, as `scontrol show config` words them."""
    scheduler = dict(re.findall(r"(\w+)=([0-9]+)", config.get("SchedulerParameters", "")))
    return Traits(
        index_limit=int(config["MaxArraySize"]),
        task_limit=max(1, int(scheduler.get("max_array_tasks", config["MaxArraySize"]))),
        min_job_age=int(config["MinJobAge"].split()[0]) or float("inf"),
        has_accounting="slurmdbd" in config.get("AccountingStorageType", ""),
        script_limit=int(scheduler.get("max_script_size", Traits().script_limit)),
        config_file=config.get("SLURM_CONF"),
    )


def error_pattern(job_id: JobId, record: str, stderr: str, stdout: str, directory: str) -> str:
    if (stderr or stdout) == f"{directory}/slurm-{record}.out":  # made up where none was named, even for a task
        stderr = stdout = ""
    default = "slurm-%j.out" if job_id.task is None else "slurm-%A_%a.out"
    return os.path.join(patterns.escape(directory), stderr or stdout or default)


def await_state(backend: Backend, ids: Collection[JobId], state: str) -> None:
    """A signal changes the state only when the nodes have answered, which callers expect to have happened."""
    deadline, pause = time.monotonic() + _SIGNAL_PATIENCE, 0.02
    while ids and time.monotonic() < deadline:
        time.sleep(pause := pause * 2)
        states = backend.query(ids)
        ids = [job for job in ids if job in states and states[job].state != state and not states[job].ended]


def expressions(ids: Collection[JobId], most_spans: int) -> Iterator[str]:
    """Each expression costs one RPC, so an array's tasks go together."""
    arrays = defaultdict(list)
    for job in ids:
        number, _, task = job.local.partition("_")
        if task:
            arrays[number].append(int(task))
        else:
            yield number
    for number, tasks in arrays.items():
        spans = ranges_of(sorted(tasks)).split(",")
        for start in range(0, len(spans), most_spans):
            some = ",".join(spans[start : start + most_spans])
            yield f"{number}_{tasks[0]}" if len(tasks) == 1 else f"{number}_[{some}]"
