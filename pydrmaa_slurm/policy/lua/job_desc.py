"""A descriptor as the fields of a script's job_desc."""

import functools
import os
import shlex

from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...slurm.job_desc import MEM_PER_CPU, controller_request

_USE_DEFAULT = {
    "account": 1 << 25,
    "partition": 1 << 26,
    "qos": 1 << 27,
    "wckey": 1 << 28,
}  # added to bitflags in transit


@functools.cache
def _host() -> str:
    return os.uname().nodename.partition(".")[0]


def job_desc(job: JobDescriptor, release: str) -> dict[str, object]:
    """The fields that are set. The script sees only those that its release lets it read."""
    fields = controller_request(job, release)
    uid, flags, memory = (
        fields.setdefault("user_id", os.getuid()),
        fields.get("bitflags", 0),
        fields.get("pn_min_memory"),
    )
    assert isinstance(uid, int)
    assert isinstance(flags, int)
    fields.setdefault("group_id", os.getgid())
    fields["submit_uid"], fields["user_name"], fields["alloc_node"] = os.getuid(), patterns.user_name(uid), _host()
    fields["bitflags"] = flags + sum(flag for name, flag in _USE_DEFAULT.items() if name not in fields)
    if isinstance(memory, int):
        fields["min_mem_per_cpu" if memory & MEM_PER_CPU else "min_mem_per_node"] = memory & ~MEM_PER_CPU
    fields["script"] = f"#!/bin/bash\nexec -- {shlex.join(job.command)}\n"
    # As single strings, because engines pass hundreds of variables and few scripts read any.
    fields["own_variables"] = "\0" + "\0".join(map("=".join, job.environment))
    if job.export_file or (job.export and not job.export.everything):
        fields["exported"] = "\0".join(["", *(job.export.names if job.export else ()), ""])
    return fields
