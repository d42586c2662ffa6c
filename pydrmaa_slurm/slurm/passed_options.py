"""What sbatch makes of the options that a descriptor passes on as they were written."""

import grp
import pwd
from collections.abc import Iterator

from native_spec_grammar.values.scalars import read_seconds

from ..errors import DeniedByDrmException
from ..model.counts import passed_on
from ..model.descriptor import JobDescriptor

_BITS = {"KILL_INV_DEP": 0, "NO_KILL_INV_DEP": 1, "GRES_ENFORCE_BIND": 4, "SPREAD_JOB": 8, "USE_MIN_NODES": 9}
_BITS |= {"JOB_NTASKS_SET": 14, "JOB_CPUS_SET": 15, "GRES_DISABLE_BIND": 19, "GRES_ONE_TASK_PER_SHARING": 38}
_BITS |= {"GRES_MULT_TASKS_PER_SHARING": 39, "GRES_ALLOW_TASK_SHARING": 40, "STEPMGR_ENABLED": 41}
_BITS |= {"SPREAD_SEGMENTS": 43, "CONSOLIDATE_SEGMENTS": 44, "EXPEDITED_REQUEUE": 45}
FLAGS = {name: 1 << bit for name, bit in _BITS.items()}  # of the field bitflags
THREAD_SPEC = 0x8000  # marks core_spec as a number of threads
TOP_PRIORITY = 2**32 - 3

# By option: the flag or the field that it sets.
FLAG_OPTIONS = {"spread-job": "SPREAD_JOB", "use-min-nodes": "USE_MIN_NODES", "stepmgr": "STEPMGR_ENABLED"}
FLAG_OPTIONS |= {"spread-segments": "SPREAD_SEGMENTS", "consolidate-segments": "CONSOLIDATE_SEGMENTS"}
GRES_FLAGS = {"enforce-binding": "GRES_ENFORCE_BIND", "disable-binding": "GRES_DISABLE_BIND"}
GRES_FLAGS |= {"one-task-per-sharing": "GRES_ONE_TASK_PER_SHARING"}
GRES_FLAGS |= {"multiple-tasks-per-sharing": "GRES_MULT_TASKS_PER_SHARING"}
TEXT_OPTIONS = {"batch": "batch_features", "bb": "burst_buffer", "cluster-constraint": "cluster_features"}
TEXT_OPTIONS |= {"context": "req_context"} | {
    name: name.replace("-", "_")
    for name in ("acctg-freq", "container", "container-id", "container-type", "extra", "mcs-label", "network")
}
NUMBER_OPTIONS = {"core-spec": "core_spec", "segment": "segment_size", "wait-all-nodes": "wait_all_nodes"}
NUMBER_OPTIONS |= {"oom-kill-step": "oom_kill_step"}
_TRANSLATED = {
    *(*FLAG_OPTIONS, *TEXT_OPTIONS, *NUMBER_OPTIONS, "gres-flags", "thread-spec", "priority", "reboot", "no-kill"),
    *("delay-boot", "switches", "uid", "gid", "gpu-bind", "gpu-freq", "tres-bind", "tres-per-task", "resources"),
    *("parsable", "verbose", "ignore-pbs"),  # these only concern sbatch itself
}


def untranslated(job: JobDescriptor) -> list[str]:
    """The job's options that its request says nothing of."""
    return [f"--{name}" for name in passed_on(job) if name not in _TRANSLATED] + list(job.unknown_options)


def passed_fields(job: JobDescriptor, release: str) -> tuple[dict[str, object], int]:
    """The request's fields, and its flags."""
    fields: dict[str, object] = {}
    flags = 0
    for name, text in passed_on(job).items():
        try:
            if name in FLAG_OPTIONS:
                flags |= FLAGS[FLAG_OPTIONS[name]]
            elif name == "gres-flags":
                flags |= sum({FLAGS[GRES_FLAGS[word]] for word in text.lower().split(",") if word})
            else:
                fields.update(_fields(name, text, job, release))
        except (KeyError, ValueError):
            raise DeniedByDrmException(f"Invalid --{name} specification: {text[:60]!r}") from None
    return fields, flags


def _fields(name: str, text: str, job: JobDescriptor, release: str) -> Iterator[tuple[str, object]]:
    match name:
        case _ if name in TEXT_OPTIONS:
            yield TEXT_OPTIONS[name], text
        case _ if name in NUMBER_OPTIONS:
            yield NUMBER_OPTIONS[name], int(text or 1)
        case "thread-spec":
            yield "core_spec", int(text) | THREAD_SPEC
        case "priority" if priority := TOP_PRIORITY if text.upper() == "TOP" else int(text):
            yield "priority", priority
        case "reboot":
            yield "reboot", 1
        case "no-kill" if text in ("", "set"):
            yield "kill_on_node_fail", 0
        case "delay-boot":
            yield "delay_boot", read_seconds(text)
        case "switches":
            count, _, wait = text.partition("@")
            yield "req_switch", int(count)
            if wait:
                yield "wait4switch", read_seconds(wait)
        case "uid":
            yield "user_id", int(text) if text.isdecimal() else pwd.getpwnam(text).pw_uid
        case "gid":
            yield "group_id", int(text) if text.isdecimal() else grp.getgrnam(text).gr_gid
        case "gpu-bind":
            yield "tres_bind", f"gres/gpu:{text}" if release >= "23.11" else f"gpu:{text}"
        case "tres-bind":
            yield "tres_bind", text
        case "gpu-freq":
            yield "tres_freq", f"gpu:{text}"
        case "resources":
            yield "licenses", ",".join(filter(None, [job.licenses, text]))
