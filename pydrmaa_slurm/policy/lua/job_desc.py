"""A descriptor as the fields of a script's job_desc."""

import functools
import os
import shlex
from typing import Any

from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...model.releases import Release
from ...slurm.constants import MEM_PER_CPU
from ...slurm.job_desc import controller_request

# The USE_DEFAULT_* bit that is added to bitflags on the way to the controller, for each of these that is not set.
_USE_DEFAULT_FLAGS = {
    "account": 1 << 25,
    "partition": 1 << 26,
    "qos": 1 << 27,
    "wckey": 1 << 28,
}


def job_desc(job: JobDescriptor, release: Release) -> dict[str, object]:
    """Return the fields that are set. The script sees only those that its release lets it read."""
    fields: dict[str, Any] = controller_request(job, release)
    _add_submitter(fields)
    _add_environment(fields, job)
    fields["script"] = f"#!/bin/bash\nexec -- {shlex.join(job.command)}\n"

    fields.setdefault("bitflags", 0)
    for name, flag in _USE_DEFAULT_FLAGS.items():
        if name not in fields:
            fields["bitflags"] |= flag

    memory = fields.get("pn_min_memory")
    if memory is not None:
        if memory & MEM_PER_CPU:
            fields["min_mem_per_cpu"] = memory & ~MEM_PER_CPU
        else:
            fields["min_mem_per_node"] = memory
    return fields


def _add_submitter(fields: dict[str, Any]) -> None:
    fields["submit_uid"] = os.getuid()
    fields.setdefault("user_id", os.getuid())  # unless --uid set it
    fields.setdefault("group_id", os.getgid())
    fields["user_name"] = patterns.user_name(fields["user_id"])
    fields["alloc_node"] = _short_host_name()


@functools.cache
def _short_host_name() -> str:
    return os.uname().nodename.partition(".")[0]


def _add_environment(fields: dict[str, Any], job: JobDescriptor) -> None:
    """Add what slurm.lua needs for job_desc.environment: the job's own variables, and the names that it inherits.

    Each is one string, joined by NULs, because engines pass hundreds of variables and few scripts read any.
    """
    fields["own_variables"] = "\0" + "\0".join(map("=".join, job.environment))
    inherits_all = not job.export_file and (job.export is None or job.export.everything)
    if not inherits_all:
        names = job.export.names if job.export else ()
        fields["exported"] = "\0".join(["", *names, ""])
