"""What a template would submit, and why, without submitting it."""

import shlex
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs

from ..model.descriptor import JobDescriptor
from ..template import JobTemplate

if TYPE_CHECKING:
    from ..backends.sim import SimBackend
    from ..policy import PolicySource, Site, Verdict
    from ..twin.slurmctld.landing import Landing

_PLACEHOLDER_COMMAND = "COMMAND"
_UNITS = {"mem_per_node": "MiB", "mem_per_cpu": "MiB", "mem_per_gpu": "MiB", "tmp_disk": "MiB"}
_UNITS |= {"time_limit": "minutes", "time_min": "minutes"}


@attrs.frozen
class Field:
    name: str
    value: Any  # as JSON would have it
    origin: str  # "category NAME", "attribute NAME", "specification", "policy" or "derived"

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
    verdict: "Verdict | None" = None  # if there is a policy
    landing: "Landing | None" = None  # on the twin of a cluster

    @property
    def refused(self) -> bool:
        """Whether the job could never run."""
        return bool(self.verdict and not self.verdict.accepted) or bool(self.landing and not self.landing.is_possible)

    def as_dict(self) -> dict[str, Any]:
        return {
            "fields": {field.name: {"value": field.value, "origin": field.origin} for field in self.fields},
            "min_cpus": self.descriptor.min_cpus,
            "min_cpus_sum": self.min_cpus_sum,
            "notes": list(self.notes),
            "sbatch": list(self.sbatch),
            "script": self.script,
            **({"policy": _verdict_as_dict(self.verdict)} if self.verdict else {}),
            **({"landing": attrs.asdict(self.landing)} if self.landing else {}),
        }

    def __str__(self) -> str:
        names = max(len(field.name) for field in self.fields)
        values = min(40, max(len(str(field)) for field in self.fields))
        lines = [f"{field.name:{names}}  {field!s:{values}}  {field.origin}" for field in self.fields]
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
    """Takes a template, or a native specification alone. Needs neither a session nor Slurm.

    `policy` is judged in place of the one in slurm_drmaa.conf, as if on `site` or on the cluster at `contact`.
    The twin of a cluster also says where the job would land.
    """
    if not contact:
        return explain_on(job, policy, None if site is None else lambda _: site)
    from .. import backends
    from ..backends.sim import SimBackend

    with closing(backends.connect(contact)) as backend:
        twin = backend if isinstance(backend, SimBackend) else None
        return explain_on(job, policy, backend.site if site is None else lambda _: site, twin)


def explain_on(
    job: JobTemplate | str,
    policy: "PolicySource | None",
    read_site: "Callable[[str | None], Site] | None",
    twin: "SimBackend | None" = None,
) -> Explanation:
    from .. import config
    from ..backends.commands.sbatch import invocation
    from ..policy import judge, load_policy
    from ..policy.loading import chained, configured_policy
    from .describe.describe import describe

    template = JobTemplate(nativeSpecification=job) if isinstance(job, str) else job.copy()
    template.remoteCommand = template.remoteCommand or _PLACEHOLDER_COMMAND
    settings = config.load()
    descriptor, layers = describe(template, settings)
    origins = {"command": "attribute remoteCommand", **layers.origins}
    if template.jobEnvironment:
        origins["environment"] = "attribute jobEnvironment"
    verdict = None
    own = configured_policy(settings) if policy is None else load_policy(policy)
    if (policy := chained(own, twin.policy if twin else None)) is not None:
        verdict = judge(policy, descriptor, partial(read_site, descriptor.cluster) if read_site else None)
        descriptor = verdict.job
        origins |= dict.fromkeys(verdict.changes, "policy")
    asked = _shown(descriptor)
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
        verdict,
        twin.landing(descriptor) if twin and (verdict is None or verdict.accepted) else None,
    )


def _shown(job: JobDescriptor) -> dict[str, Any]:
    return {**job.fields(), "environment": tuple(name for name, _ in job.environment)}  # their values are secret


def _rewritten(verdict: "Verdict") -> dict[str, list[Field | None]]:
    """Each field before and after."""
    sides = _shown(verdict.asked), _shown(verdict.job)
    return {
        name: [None if side.get(name, ()) == () else Field(name, _plain(side[name]), "") for side in sides]
        for name in verdict.changes
    }


def _verdict_as_dict(verdict: "Verdict") -> dict[str, Any]:
    return {
        "accepted": verdict.accepted,
        "reason": verdict.reason,
        "messages": list(verdict.messages),
        "rewritten": {
            name: {"from": old and old.value, "to": new and new.value}
            for name, (old, new) in _rewritten(verdict).items()
        },
    }


def _verdict_lines(verdict: "Verdict") -> list[str]:
    return [
        "policy: accepted" if verdict.accepted else f"policy: refused ({verdict.reason})",
        *(f"  message: {message}" for message in verdict.messages),
        *(
            f"  rewritten: {name}: {old or 'unset'} -> {new or 'unset'}"
            for name, (old, new) in _rewritten(verdict).items()
        ),
    ]


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    return value if isinstance(value, int) else str(value)
