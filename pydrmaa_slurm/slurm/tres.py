"""A job's generic resources as the TRES strings of its request, such as gres/gpu:a100:2."""

import re

from native_spec_grammar import GresList

from ..model.counts import tres_per_task
from ..model.descriptor import JobDescriptor
from ..model.releases import Difference, Release

_GRES_ITEM = re.compile(r"gres/(?P<name>[^:=]+).*?(?:[:=](?P<count>[0-9]{1,18}))?")


def gres_prefix(release: Release) -> str:
    """Return what this release puts before the name of a generic resource."""
    if release.has(Difference.GRES_SLASH):
        return "gres/"
    return "gres:"


def tres_fields(job: JobDescriptor, release: Release, tres_bind: str) -> dict[str, str]:
    """Return the fields of job_desc that ask for generic resources. `tres_bind` is what the options asked for."""
    gres = gres_prefix(release)
    gpu = f"{gres}gpu:"
    per_task = _per_task(job, release)
    requests = {
        "tres_per_job": _prefixed(gpu, job.gpus),
        "tres_per_node": _prefixed(gpu, job.gpus_per_node) + _prefixed(gres, job.gres),
        "tres_per_socket": _prefixed(gpu, job.gpus_per_socket),
        "tres_per_task": per_task,
    }
    fields = {name: ",".join(items) for name, items in requests.items() if items}
    if job.cpus_per_gpu is not None:
        fields["cpus_per_tres"] = f"{gpu}{job.cpus_per_gpu}"
    if job.mem_per_gpu is not None:
        fields["mem_per_tres"] = f"{gpu}{job.mem_per_gpu}"
    if per_task and release.has(Difference.TRES_BIND):
        implied = _implied_bindings(per_task, tres_bind, release)
        if implied:
            fields["tres_bind"] = "+".join(filter(None, [tres_bind, *implied]))
    return fields


def _prefixed(prefix: str, request: GresList | None) -> list[str]:
    """Return the request's items, each with the prefix, as Slurm's xfmt_tres writes them."""
    if request is None or not request.items:
        return []
    return [prefix + item for item in request.text.split(",") if item]


def _per_task(job: JobDescriptor, release: Release) -> list[str]:
    """Return the items of tres_per_task. From 23.11 this follows Slurm's _validate_tres_per_task."""
    given = [item for item in tres_per_task(job, release).split(",") if item]
    if not release.has(Difference.CPUS_IN_TRES_PER_TASK):
        return given + _prefixed("gres:gpu:", job.gpus_per_task)
    separator = "=" if release.has(Difference.TRES_PER_TASK_EQUALS) else ":"
    items = []
    if job.cpus_per_task:
        items.append(f"cpu{separator}{job.cpus_per_task}")
    if job.gpus_per_task:
        for gpu in reversed(job.gpus_per_task.items):
            name = f"gres/gpu:{gpu.type}" if gpu.type else "gres/gpu"
            if gpu.count:
                items.append(f"{name}{separator}{gpu.count}")
    for item in given:
        items.append(re.sub("^(gres|license):", r"\1/", item))
    return items


def _implied_bindings(per_task: list[str], tres_bind: str, release: Release) -> list[str]:
    """Bind each task to the generic resources that it asked for, as Slurm's _implicitly_bind_tres_per_task does."""
    counts: dict[str, int] = {}
    for item in per_task:
        found = _GRES_ITEM.fullmatch(item)
        if found is None or found["name"] in tres_bind:
            continue
        name = found["name"]
        count = int(found["count"] or 1)
        if name not in counts:
            counts[name] = count
        elif name == "gpu" and release.has(Difference.GPU_TYPES_ADD_UP_IN_BINDING):
            counts[name] += count
    return [f"gres/{name}:per_task:{count}" for name, count in counts.items()]
