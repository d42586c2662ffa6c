"""What sbatch makes of the options that have no field, which a descriptor passes on as they were written."""

import grp
import pwd

from native_spec_grammar.values.scalars import read_seconds

from ..errors import DeniedByDrmException
from ..model.counts import passed_on
from ..model.descriptor import JobDescriptor
from ..model.releases import Difference, Release
from .constants import CORE_SPEC_THREAD, JOB_FLAGS, TOP_PRIORITY
from .wire_names import FLAG, NUMBER, PASSED_OPTIONS, SBATCH_ONLY_OPTIONS, TEXT, job_desc_names

# The flag in bitflags that each option sets.
FLAG_OF_OPTION = {
    "spread-job": "SPREAD_JOB",
    "use-min-nodes": "USE_MIN_NODES",
    "stepmgr": "STEPMGR_ENABLED",
    "spread-segments": "SPREAD_SEGMENTS",
    "consolidate-segments": "CONSOLIDATE_SEGMENTS",
}
# The flag in bitflags that each word of --gres-flags sets.
FLAG_OF_GRES_WORD = {
    "enforce-binding": "GRES_ENFORCE_BIND",
    "disable-binding": "GRES_DISABLE_BIND",
    "one-task-per-sharing": "GRES_ONE_TASK_PER_SHARING",
    "multiple-tasks-per-sharing": "GRES_MULT_TASKS_PER_SHARING",
}

_TEXTS = job_desc_names(PASSED_OPTIONS, TEXT)
_NUMBERS = job_desc_names(PASSED_OPTIONS, NUMBER)
_FLAGS = job_desc_names(PASSED_OPTIONS, FLAG)
_TRANSLATED = {name for name, row in PASSED_OPTIONS.items() if row.job_desc} | SBATCH_ONLY_OPTIONS


def untranslated(job: JobDescriptor) -> list[str]:
    """Return the job's options that `controller_request` leaves out."""
    known = [f"--{name}" for name in passed_on(job) if name not in _TRANSLATED]
    return [*known, *job.unknown_options]


def passed_fields(job: JobDescriptor, release: Release) -> tuple[dict[str, object], int]:
    """Return the fields of job_desc that the passed options set, and their bits for bitflags.

    The options' values are read as by the arg_set_* functions in Slurm's common/slurm_opt.c.
    """
    fields: dict[str, object] = {}
    flags = 0
    for name, text in passed_on(job).items():
        try:
            flags |= _flags_of(name, text)
            fields.update(_fields_of(name, text, job, release))
        except (KeyError, ValueError):
            raise DeniedByDrmException(f"Invalid --{name} specification: {text[:60]!r}") from None
    return fields, flags


def _flags_of(name: str, text: str) -> int:
    if name in FLAG_OF_OPTION:
        return JOB_FLAGS[FLAG_OF_OPTION[name]]
    flags = 0
    if name == "gres-flags":
        for word in filter(None, text.lower().split(",")):
            flags |= JOB_FLAGS[FLAG_OF_GRES_WORD[word]]
    return flags


def _fields_of(name: str, text: str, job: JobDescriptor, release: Release) -> dict[str, object]:
    if name in _TEXTS:
        return {_TEXTS[name]: text}
    if name in _NUMBERS:
        return {_NUMBERS[name]: int(text or 1)}
    if name in _FLAGS:
        return {_FLAGS[name]: 1}
    match name:
        case "thread-spec":
            return {"core_spec": int(text) | CORE_SPEC_THREAD}
        case "priority" if text.upper() == "TOP":
            return {"priority": TOP_PRIORITY}
        case "priority" if int(text) != 0:
            return {"priority": int(text)}
        case "no-kill" if text in ("", "set"):
            return {"kill_on_node_fail": 0}
        case "delay-boot":
            return {"delay_boot": read_seconds(text)}
        case "switches":
            return _switch_fields(text)
        case "uid" if text.isdecimal():
            return {"user_id": int(text)}
        case "uid":
            return {"user_id": pwd.getpwnam(text).pw_uid}
        case "gid" if text.isdecimal():
            return {"group_id": int(text)}
        case "gid":
            return {"group_id": grp.getgrnam(text).gr_gid}
        case "gpu-bind" if release.has(Difference.GRES_SLASH):
            return {"tres_bind": f"gres/gpu:{text}"}
        case "gpu-bind":
            return {"tres_bind": f"gpu:{text}"}
        case "tres-bind":
            return {"tres_bind": text}
        case "gpu-freq":
            return {"tres_freq": f"gpu:{text}"}
        case "resources":
            return {"licenses": ",".join(filter(None, [job.licenses, text]))}
    return {}


def _switch_fields(text: str) -> dict[str, object]:
    """Read --switches=COUNT[@WAIT]."""
    count, _, wait = text.partition("@")
    fields: dict[str, object] = {"req_switch": int(count)}
    if wait:
        fields["wait4switch"] = read_seconds(wait)
    return fields
