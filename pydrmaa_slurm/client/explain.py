"""What a template would submit, and why, without submitting it."""

import shlex
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs

from ..model.descriptor import JobDescriptor
from ..template import JobTemplate

# Backends, policies and the simulator are imported only when they are used, for the sake of start-up time.
if TYPE_CHECKING:
    from ..backends.sim import SimBackend
    from ..policy import PolicySource, Site, Verdict
    from ..twin.slurmctld.landing import Landing

_PLACEHOLDER_COMMAND = "COMMAND"
_MAX_VALUE_WIDTH = 40  # characters; a longer value is not lined up with the others
_UNITS = {
    "mem_per_node": "MiB",
    "mem_per_cpu": "MiB",
    "mem_per_gpu": "MiB",
    "tmp_disk": "MiB",
    "time_limit": "minutes",
    "time_min": "minutes",
}


@attrs.frozen
class Field:
    """One field of the job that would be submitted, and where its value came from."""

    name: str
    value: Any  # as JSON would have it
    origin: str  # "category NAME", "attribute NAME", "specification", "policy" or "derived"

    def __str__(self) -> str:
        if self.name in ("time_limit", "time_min") and not self.value:
            return "unlimited"
        if self.name in _UNITS:
            return f"{self.value} {_UNITS[self.name]}"
        if isinstance(self.value, list):
            return shlex.join(self.value)
        return str(self.value)


@attrs.frozen
class Explanation:
    """What `explain` found. As text, it is what the command prints."""

    descriptor: JobDescriptor
    fields: tuple[Field, ...]
    min_cpus_sum: str  # such as "6 tasks x 2 CPUs per task = 12"
    notes: tuple[str, ...]
    sbatch: tuple[str, ...]  # to be followed by the path of a file that holds `script`
    script: str
    verdict: "Verdict | None" = None  # if there is a policy
    landing: "Landing | None" = None  # on the twin of a cluster

    @property
    def refused(self) -> bool:
        """Whether the job could never run."""
        if self.verdict and not self.verdict.accepted:
            return True
        return self.landing is not None and not self.landing.is_possible

    def as_dict(self) -> dict[str, Any]:
        """Return what the command prints with --json."""
        result = {
            "fields": {field.name: {"value": field.value, "origin": field.origin} for field in self.fields},
            "min_cpus": self.descriptor.min_cpus,
            "min_cpus_sum": self.min_cpus_sum,
            "notes": list(self.notes),
            "sbatch": list(self.sbatch),
            "script": self.script,
        }
        if self.verdict:
            result["policy"] = _verdict_as_dict(self.verdict)
        if self.landing:
            result["landing"] = attrs.asdict(self.landing)
        return result

    def __str__(self) -> str:
        name_width = max(len(field.name) for field in self.fields)
        value_width = min(_MAX_VALUE_WIDTH, max(len(str(field)) for field in self.fields))
        lines = [f"{field.name:{name_width}}  {field!s:{value_width}}  {field.origin}" for field in self.fields]
        lines += ["", f"min_cpus = {self.min_cpus_sum}", *self.notes]
        if self.verdict:
            lines += ["", *_verdict_lines(self.verdict)]
        if self.landing:
            lines += ["", *self.landing.lines()]
        if not self.refused:
            lines += ["", f"{shlex.join(self.sbatch)} SCRIPT"]
        return "\n".join(lines)


def explain(
    job: JobTemplate | str,
    *,
    contact: str | None = None,
    policy: "PolicySource | None" = None,
    site: "Site | None" = None,
) -> Explanation:
    """Show what a template, or a native specification alone, would submit. It needs neither a session nor Slurm.

    `policy` is judged in place of the one in slurm_drmaa.conf, as if on `site` or on the cluster at `contact`.
    The twin of a cluster also says where the job would land.
    """
    read_site = None if site is None else lambda _: site
    if not contact:
        return build_explanation(job, policy, read_site)

    from .. import backends
    from ..backends.sim import SimBackend

    with closing(backends.connect(contact)) as backend:
        simulated = backend if isinstance(backend, SimBackend) else None
        return build_explanation(job, policy, read_site or backend.site, simulated)


def build_explanation(
    job: JobTemplate | str,
    policy: "PolicySource | None",
    read_site: "Callable[[str | None], Site] | None",
    simulated: "SimBackend | None" = None,
) -> Explanation:
    """Do the work of `explain`. `read_site` is called, with a cluster's name, only if a policy wants to know."""
    from .. import config
    from ..backends.commands.sbatch import invocation
    from ..policy import judge, load_policy
    from ..policy.loading import chained, configured_policy
    from .describe.describe import describe

    template = _template(job)
    settings = config.load()
    descriptor, layers = describe(template, settings)
    origins = {"command": "attribute remoteCommand", **layers.origins}
    if template.jobEnvironment:
        origins["environment"] = "attribute jobEnvironment"

    own_policy = configured_policy(settings) if policy is None else load_policy(policy)
    cluster_policy = simulated.policy if simulated else None
    both_policies = chained(own_policy, cluster_policy)
    verdict = None
    if both_policies is not None:
        read_own_site = partial(read_site, descriptor.cluster) if read_site else None
        verdict = judge(both_policies, descriptor, read_own_site)
        descriptor = verdict.job
        for name in verdict.changes:
            origins[name] = "policy"

    counts = descriptor.counts
    factors = " x ".join(f"{number} {what}" for number, what in counts.min_cpus_factors)
    sbatch = invocation(descriptor)
    landing = None
    if simulated and (verdict is None or verdict.accepted):
        landing = simulated.landing(descriptor)
    return Explanation(
        descriptor=descriptor,
        fields=_fields(descriptor, origins),
        min_cpus_sum=f"{factors} = {counts.min_cpus}",
        notes=tuple(layers.notes),
        sbatch=tuple(sbatch.command),
        script=sbatch.script,
        verdict=verdict,
        landing=landing,
    )


def _template(job: JobTemplate | str) -> JobTemplate:
    """Return a template of our own that has a command."""
    if isinstance(job, str):
        job = JobTemplate(nativeSpecification=job)
    template = job.copy()
    template.remoteCommand = template.remoteCommand or _PLACEHOLDER_COMMAND
    return template


def _shown_values(job: JobDescriptor) -> dict[str, Any]:
    """Return the fields that are set. Of the environment there are only the names, because the values are secret."""
    values = {**job.fields(), "environment": tuple(name for name, _ in job.environment)}
    return {name: value for name, value in values.items() if value != ()}


def _fields(job: JobDescriptor, origins: Mapping[str, str]) -> tuple[Field, ...]:
    """Return the fields that were asked for, with the counts that Slurm derives added or in their place."""
    asked = _shown_values(job)
    fields = {name: Field(name, _for_json(value), origins.get(name, "derived")) for name, value in asked.items()}
    for name, value in attrs.asdict(job.counts).items():
        if isinstance(value, int) and value != asked.get(name):
            fields[name] = Field(name, value, "derived")
    return tuple(fields.values())


def _rewritten(verdict: "Verdict") -> dict[str, tuple[Field | None, Field | None]]:
    """Return each field that a policy changed, before and after. None stands for one that is not set."""
    before = _shown_values(verdict.asked)
    after = _shown_values(verdict.job)
    return {name: (_field_if_set(name, before), _field_if_set(name, after)) for name in verdict.changes}


def _field_if_set(name: str, values: Mapping[str, Any]) -> Field | None:
    if name not in values:
        return None
    return Field(name, _for_json(values[name]), origin="")


def _verdict_as_dict(verdict: "Verdict") -> dict[str, Any]:
    rewritten = {}
    for name, (old, new) in _rewritten(verdict).items():
        rewritten[name] = {"from": old and old.value, "to": new and new.value}
    return {
        "accepted": verdict.accepted,
        "reason": verdict.reason,
        "messages": list(verdict.messages),
        "rewritten": rewritten,
    }


def _verdict_lines(verdict: "Verdict") -> list[str]:
    lines = []
    if verdict.accepted:
        lines.append("policy: accepted")
    else:
        lines.append(f"policy: refused ({verdict.reason})")
    for message in verdict.messages:
        lines.append(f"  message: {message}")
    for name, (old, new) in _rewritten(verdict).items():
        lines.append(f"  rewritten: {name}: {old or 'unset'} -> {new or 'unset'}")
    return lines


def _for_json(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, int):
        return value
    return str(value)
