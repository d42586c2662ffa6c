"""What a template would submit, and why, without submitting it."""

import shlex
from typing import Any

import attrs

from .model.descriptor import JobDescriptor
from .template import JobTemplate

_PLACEHOLDER_COMMAND = "COMMAND"
_UNITS = {"mem_per_node": "MiB", "mem_per_cpu": "MiB", "mem_per_gpu": "MiB", "tmp_disk": "MiB"}
_UNITS |= {"time_limit": "minutes", "time_min": "minutes"}


@attrs.frozen
class Field:
    name: str
    value: Any  # as JSON would have it
    origin: str  # "category NAME", "attribute NAME", "specification" or "derived"

    def __str__(self) -> str:
        text = shlex.join(self.value) if isinstance(self.value, list) else str(self.value)
        if self.name in ("time_limit", "time_min") and not self.value:
            return "unlimited"
        return f"{text} {_UNITS[self.name]}" if self.name in _UNITS else text


@attrs.frozen
class Explanation:
    descriptor: JobDescriptor
    fields: tuple[Field, ...]
    min_cpus_sum: str
    notes: tuple[str, ...]
    sbatch: tuple[str, ...]  # to be followed by the path of a file that holds `script`
    script: str

    def as_dict(self) -> dict[str, Any]:
        return {
            "fields": {field.name: {"value": field.value, "origin": field.origin} for field in self.fields},
            "min_cpus": self.descriptor.min_cpus,
            "min_cpus_sum": self.min_cpus_sum,
            "notes": list(self.notes),
            "sbatch": list(self.sbatch),
            "script": self.script,
        }

    def __str__(self) -> str:
        names = max(len(field.name) for field in self.fields)
        values = min(40, max(len(str(field)) for field in self.fields))
        lines = [f"{field.name:{names}}  {field!s:{values}}  {field.origin}" for field in self.fields]
        lines += ["", f"min_cpus = {self.min_cpus_sum}", *self.notes, "", f"{shlex.join(self.sbatch)} SCRIPT"]
        return "\n".join(lines)


def explain(job: JobTemplate | str) -> Explanation:
    """Takes a template, or a native specification alone. Needs neither a session nor Slurm."""
    from . import config
    from .backends.slurm.sbatch import invocation
    from .describing.describe import describe

    template = JobTemplate(nativeSpecification=job) if isinstance(job, str) else job.copy()
    template.remoteCommand = template.remoteCommand or _PLACEHOLDER_COMMAND
    descriptor, layers = describe(template, config.load())
    origins = {"command": "attribute remoteCommand", **layers.origins}
    if template.jobEnvironment:
        origins["environment"] = "attribute jobEnvironment"
    variable_names = tuple(name for name, _ in descriptor.environment)  # their values are secret
    asked = {**descriptor.fields(), "environment": variable_names}
    fields = {
        name: Field(name, _plain(value), origins.get(name, "derived")) for name, value in asked.items() if value != ()
    }
    counts = descriptor.counts
    for name, value in attrs.asdict(counts).items():
        if isinstance(value, int) and value != asked.get(name):
            fields[name] = Field(name, value, "derived")
    factors = " x ".join(f"{number} {what}" for number, what in counts.min_cpus_factors)
    sbatch = invocation(descriptor)
    return Explanation(
        descriptor,
        tuple(fields.values()),
        f"{factors} = {counts.min_cpus}",
        tuple(layers.notes),
        tuple(sbatch.command),
        sbatch.script,
    )


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    return value if isinstance(value, int) else str(value)
