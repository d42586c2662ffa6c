"""A job as sbatch sends it to the controller, under the names of Slurm's job_desc_msg_t."""

import time
from string import digits

from native_spec_grammar import HostList, MailTypes, WarningSignal

from ..model import patterns
from ..model.counts import Counts, apply_gpus, counts_before_gpus, hints, is_arbitrary
from ..model.descriptor import JobDescriptor
from ..model.releases import Difference, Release
from .constants import (
    INFINITE,
    INFINITE16,
    JOB_FLAGS,
    KILL_JOB_BATCH,
    KILL_JOB_RESV,
    MAIL_FLAGS,
    MEM_PER_CPU,
    NICE_OFFSET,
    OPEN_MODE_APPEND,
    OPEN_MODE_TRUNCATE,
    SHARED,
)
from .passed_options import passed_fields
from .tres import tres_fields
from .wire_names import COUNT, FIELDS, FLAG, NUMBER, PATTERN, TEXT, job_desc_names

__all__ = ["controller_request", "slurm_pattern"]

JobDesc = dict[str, object]

_TEXTS = job_desc_names(FIELDS, TEXT)
_NUMBERS = job_desc_names(FIELDS, NUMBER)
_FLAGS = job_desc_names(FIELDS, FLAG)
_PATTERNS = job_desc_names(FIELDS, PATTERN)
_COUNTS = {
    **job_desc_names(FIELDS, COUNT),
    "min_cpus": "min_cpus",
    "min_nodes": "min_nodes",
    "max_nodes": "max_nodes",
}
_MAIL_ALL = {"BEGIN", "END", "FAIL", "REQUEUE", "STAGE_OUT", "INVALID_DEPEND"}  # what --mail-type=ALL stands for


def controller_request(job: JobDescriptor, release: Release) -> JobDesc:
    """Return the fields of job_desc that this release's sbatch would set.

    Numbers are as in C: times are minutes or epoch seconds, and flags are bits. The script, its arguments, the
    environment, --distribution, --mem-bind and `untranslated(job)` are left out.
    This follows slurm_opt_create_job_desc in common/slurm_opt.c and _fill_job_desc_from_opts in sbatch/sbatch.c.
    """
    counts = counts_before_gpus(job, release)
    flags = _job_flags(job, counts)  # they mark what was asked for, not what the GPUs imply
    apply_gpus(job, counts, release)

    request: JobDesc = {"std_in": "/dev/null"}
    _copy_fields(request, job, counts)
    if job.other_options:
        fields, passed_flags = passed_fields(job, release)
        request.update(fields)
        flags |= passed_flags
    _add_resources(request, job, release)
    _add_scheduling(request, job)
    _add_reporting(request, job)
    request.update(tres_fields(job, release, str(request.get("tres_bind", ""))))
    if flags:
        request["bitflags"] = flags
    return request


def slurm_pattern(pattern: str, job: JobDescriptor) -> str:
    """Spell one of our filename patterns as Slurm does. It lacks our %i, the id of a job or task."""

    def spell_field(letter: str, width: int) -> str:
        if letter != "i":
            return f"%{width or ''}{letter}"
        if job.array:
            return "%A_%a"
        return "%j"

    return patterns.rewrite(pattern, patterns.escape, spell_field)


def _required_nodes(job: JobDescriptor, nodelist: HostList, release: Release) -> str:
    """Return the job's --nodelist as sbatch sends it: n3,n1,n2 becomes n[1-3]."""
    names = list(nodelist.names())
    if not (is_arbitrary(job) and release.has(Difference.ARBITRARY_KEEPS_HOST_ORDER)):
        names = sorted(set(names), key=_host_order)
    if not release.has(Difference.NODELIST_MAY_EXCEED_NODES):
        names = names[: job.ntasks]  # it drops the hosts that would get no task
    return HostList.of(names).text or nodelist.text


def _host_order(name: str) -> tuple[str, int, str]:
    """Sort by prefix and then by number, so that n9 comes before n10."""
    return name.rstrip(digits), len(name), name


def _job_flags(job: JobDescriptor, counts: Counts) -> int:
    flags = 0
    if counts.ntasks is not None:
        flags |= JOB_FLAGS["JOB_NTASKS_SET"]
    if counts.cpus_per_task:
        flags |= JOB_FLAGS["JOB_CPUS_SET"]
    if job.kill_on_invalid_dep == "yes":
        flags |= JOB_FLAGS["KILL_INV_DEP"]
    elif job.kill_on_invalid_dep:
        flags |= JOB_FLAGS["NO_KILL_INV_DEP"]
    if job.requeue == "expedite":
        flags |= JOB_FLAGS["EXPEDITED_REQUEUE"]
    return flags


def _copy_fields(request: JobDesc, job: JobDescriptor, counts: Counts) -> None:
    """Add the fields that need no more than their row in the table of names."""
    for field, name in _TEXTS.items():
        if (value := getattr(job, field)) is not None:
            request[name] = str(value)
    for field, name in _PATTERNS.items():
        if pattern := getattr(job, field):
            request[name] = slurm_pattern(pattern, job)
    for field, name in _NUMBERS.items():
        if (number := getattr(job, field)) is not None:
            request[name] = number
    for field, name in _COUNTS.items():
        if (count := getattr(counts, field)) is not None:
            request[name] = count
    for field, name in _FLAGS.items():
        if getattr(job, field):
            request[name] = 1


def _add_resources(request: JobDesc, job: JobDescriptor, release: Release) -> None:
    if job.nodelist:
        request["req_nodes"] = _required_nodes(job, job.nodelist, release)
    if job.nodes and job.nodes.lists_sizes:
        request["job_size_str"] = job.nodes.text
    if job.mem_per_node is not None:
        request["pn_min_memory"] = job.mem_per_node
    elif job.mem_per_cpu is not None:
        request["pn_min_memory"] = job.mem_per_cpu | MEM_PER_CPU
    if job.exclusive:
        request["shared"] = SHARED.get(job.exclusive, SHARED[True])
    elif job.oversubscribe:
        request["shared"] = SHARED["oversubscribe"]
    if "multithread" in hints(job, release):
        request["ntasks_per_core"] = INFINITE16


def _add_scheduling(request: JobDesc, job: JobDescriptor) -> None:
    if job.time_limit is not None:
        request["time_limit"] = job.time_limit or INFINITE
    if job.time_min is not None:
        request["time_min"] = job.time_min or INFINITE
    if job.begin:
        request["begin_time"] = int(job.begin.epoch(time.time()))
    if job.deadline:
        request["deadline"] = int(job.deadline.epoch(time.time()))
    if job.hold:
        request["priority"] = 0
    if job.nice is not None:
        request["nice"] = NICE_OFFSET + job.nice
    if job.requeue is not None:
        request["requeue"] = int(bool(job.requeue))


def _add_reporting(request: JobDesc, job: JobDescriptor) -> None:
    if job.open_mode == "append":
        request["open_mode"] = OPEN_MODE_APPEND
    elif job.open_mode:
        request["open_mode"] = OPEN_MODE_TRUNCATE
    if job.mail_types and job.mail_types.events:
        request["mail_type"] = _mail_flags(job.mail_types)
    if job.signal:
        request["warn_signal"] = job.signal.number
        request["warn_time"] = job.signal.seconds
        request["warn_flags"] = _warn_flags(job.signal)


def _mail_flags(mail_types: MailTypes) -> int:
    """Return the bits for these events, as Slurm's parse_mail_type does."""
    events = mail_types.events
    if "ALL" in events:
        events = (events - {"ALL"}) | _MAIL_ALL
    return sum(MAIL_FLAGS[event] for event in events)


def _warn_flags(signal: WarningSignal) -> int:
    flags = 0
    if signal.batch_only:
        flags |= KILL_JOB_BATCH
    if signal.on_reservation:
        flags |= KILL_JOB_RESV
    return flags
