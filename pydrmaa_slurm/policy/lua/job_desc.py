"""A descriptor as the fields of a script's job_desc."""

import shlex
from typing import Any

from ...model import patterns
from ...model.context import SubmitterContext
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
    _add_submitter(fields, job.context)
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


def _add_submitter(fields: dict[str, Any], context: SubmitterContext) -> None:
    fields["submit_uid"] = context.uid
    fields.setdefault("user_id", context.uid)  # unless --uid set it
    fields.setdefault("group_id", context.gid)
    fields["user_name"] = patterns.user_name(fields["user_id"])
    fields["alloc_node"] = context.short_host


def _add_environment(fields: dict[str, Any], job: JobDescriptor) -> None:
    """Add what slurm.lua needs for job_desc.environment: the job's and the submitter's variables, and --export.

    Each is one string, joined by NULs, because engines pass hundreds of variables and few scripts read any.
    """
    fields["own_variables"] = "\0" + "\0".join(map("=".join, job.environment))
    fields["submitter_variables"] = "\0" + "\0".join(map("=".join, job.context.environment.items()))
    inherits_all = not job.export_file and (job.export is None or job.export.everything)
    if not inherits_all:
        names = job.export.names if job.export else ()
        fields["exported"] = "\0".join(["", *names, ""])
