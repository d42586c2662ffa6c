"""Carry what a script wrote to job_desc back into the descriptor, as the sbatch options that ask for the same."""

import os
import re
from collections.abc import Mapping
from typing import Any

import attrs

from native_spec_grammar import OPTIONS, Setting, apply
from native_spec_grammar.options import BY_NAME

from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...model.releases import Difference, Release
from ...slurm.constants import CORE_SPEC_THREAD, INFINITE, JOB_FLAGS, MAIL_FLAGS, NICE_OFFSET, NO_VAL16, SHARED
from ...slurm.passed_options import FLAG_OF_GRES_WORD, FLAG_OF_OPTION
from ...slurm.tres import gres_prefix
from ...slurm.wire_names import COUNT, FIELDS, NUMBER, PASSED_OPTIONS, PATTERN, TEXT, Encoding, job_desc_names
from .interface import UNSET

# New values by option, applied in order. True gives the option without a value, and None takes it away.
OptionChanges = dict[str, str | bool | None]


def _options_by_job_desc_name(encoding: Encoding) -> dict[str, str]:
    option_of_field = {option.field: option.name for option in OPTIONS}
    return {name: option_of_field[field] for field, name in job_desc_names(FIELDS, encoding).items()}


# By the field of job_desc: the option that takes its value as it is.
_TEXT_OPTIONS = {
    **_options_by_job_desc_name(TEXT),
    **{name: option for option, name in job_desc_names(PASSED_OPTIONS, TEXT).items()},
    "req_nodes": "nodelist",
}
_PATTERN_OPTIONS = _options_by_job_desc_name(PATTERN)
_COUNT_OPTIONS = {**_options_by_job_desc_name(COUNT), **_options_by_job_desc_name(NUMBER), "segment_size": "segment"}
_SIZE_OPTIONS = {"pn_min_tmp_disk": "tmp", "min_mem_per_node": "mem", "min_mem_per_cpu": "mem-per-cpu"}
_TIME_OPTIONS = {"time_limit": "time", "time_min": "time-min"}
# The TRES fields that options can set only for GPUs.
_GPU_OPTIONS = {
    "tres_per_job": "gpus",
    "tres_per_socket": "gpus-per-socket",
    "cpus_per_tres": "cpus-per-gpu",
    "mem_per_tres": "mem-per-gpu",
}
_GPU_PREFIX = re.compile(r"gres[:/]gpu(?:[:=]|$)")
_EXCLUSIVE_VALUES = {number: value for value, number in SHARED.items()}


def rewrite(
    job: JobDescriptor,
    before: Mapping[str, object],
    writes: dict[str, str],
    variables: dict[str, str],
    release: Release,
) -> tuple[JobDescriptor, set[str]]:
    """Return the job with the script's writes, and the names of the written fields that no option can set.

    `before` is job_desc as the script got it. Raises ValueError for a value that Slurm would refuse.
    """
    changed = {}
    for name, text in writes.items():
        old_value = before.get(name, UNSET.get(name, ""))
        if text != str(old_value):
            changed[name] = text
    written = _WrittenJobDesc(fields={**before, **changed}, before=before, release=release)

    fields = dict(job.fields())
    dropped = set()
    for name in sorted(changed, key=lambda name: name != "work_dir"):  # first, as other paths are relative to it
        try:
            changes = written.option_changes(name)
            for option, value in changes.items():
                _set_option(fields, option, value)
        except ValueError as error:
            raise ValueError(f"job_desc.{name} cannot be set to {changed[name][:200]!r}: {error}") from None
        if not changes:
            dropped.add(name)
    if changed.get("script") and not job.commands:
        fields["command"] = ("/bin/bash", "-c", changed["script"])
        dropped.remove("script")
    if variables:
        environment = dict(job.environment) | variables
        fields["environment"] = tuple(environment.items())
    # A script can clear these two, but a descriptor needs them.
    fields.setdefault("name", job.name)
    fields.setdefault("working_directory", job.working_directory)

    rewritten = JobDescriptor(**fields, context=job.context)
    if "min_cpus" in dropped and rewritten.min_cpus == written.number("min_cpus"):
        dropped.remove("min_cpus")  # it follows from the other counts
    return rewritten, dropped


def _set_option(fields: dict[str, Any], name: str, value: str | bool | None) -> None:
    """Change a descriptor's fields as one entry of `OptionChanges` says."""
    option = BY_NAME[name]
    if option.field is None and "other_options" in fields:
        kept = [word for word in fields["other_options"] if word.partition("=")[0] != f"--{name}"]
        fields["other_options"] = tuple(kept)
    if value is None:
        if option.field:
            fields.pop(option.field, None)
        return
    parsed = option.bare
    if option.kind and isinstance(value, str):
        try:
            parsed = option.kind.read(value)
        except ValueError as error:
            raise ValueError(str(error) or f"--{name} takes {option.kind.expects}") from None
    apply([Setting(option, parsed)], fields)


@attrs.frozen
class _WrittenJobDesc:
    """job_desc as the script left it."""

    fields: Mapping[str, object]
    before: Mapping[str, object]
    release: Release

    def text(self, name: str) -> str:
        """Return a field as text, which is empty if it is unset."""
        return str(self.fields.get(name, ""))

    def number(self, name: str) -> int | None:
        """Return a numeric field, or None if it is unset."""
        text = self.text(name)
        if not text or int(text) == UNSET.get(name):
            return None
        return int(text)

    def option_changes(self, name: str) -> OptionChanges:
        """Return the changes that give a field its new value; there are none if no option can."""
        text = self.text(name)
        if name == "work_dir":
            return {"chdir": os.path.join(str(self.before[name]), text)}
        if name in _TEXT_OPTIONS:
            return {_TEXT_OPTIONS[name]: text or None}
        if name in _PATTERN_OPTIONS:
            return {_PATTERN_OPTIONS[name]: self._absolute_pattern(text)}
        if name == "tres_bind":
            return self._binding_changes(text)
        if name == "tres_freq":
            return {"gpu-freq": text.removeprefix("gpu:") or None}
        if name in _GPU_OPTIONS or name in ("tres_per_node", "tres_per_task"):
            return self._tres_changes(name, text)
        if name in UNSET or name in _SIZE_OPTIONS:
            return self._number_changes(name, self.number(name))
        return {}

    def _absolute_pattern(self, text: str) -> str | None:
        if not text:
            return None
        return os.path.join(patterns.escape(self.text("work_dir")), patterns.from_slurm(text))

    def _binding_changes(self, text: str) -> OptionChanges:
        if self.release.has(Difference.TRES_BIND):
            return {"gpu-bind": None, "tres-bind": text or None}
        return {"tres-bind": None, "gpu-bind": text.removeprefix("gpu:") or None}

    def _tres_changes(self, name: str, text: str) -> OptionChanges:
        prefix = gres_prefix(self.release)
        allowed_starts = [prefix]
        if name == "tres_per_task":
            allowed_starts += ["cpu", "license"]
        items = [item for item in text.split(",") if item]
        gpus = []
        others = []
        for item in items:
            if not item.startswith(tuple(allowed_starts)) or item == f"{prefix}none":
                raise ValueError(f"in Slurm {self.release} each item looks like {prefix}NAME[:TYPE][:COUNT]")
            if found := _GPU_PREFIX.match(item):
                gpus.append(item[found.end() :] or "1")
            else:
                others.append(item)

        if name == "tres_per_node":
            return {"gpus-per-node": None, "gres": _joined([item.removeprefix(prefix) for item in items])}
        if name == "tres_per_task":
            neither_gpus_nor_cpus = [item for item in others if not item.startswith(("cpu:", "cpu="))]
            return {"gpus-per-task": _joined(gpus), "tres-per-task": _joined(neither_gpus_nor_cpus)}
        if others:
            return {}
        return {_GPU_OPTIONS[name]: _joined(gpus)}

    def _number_changes(self, name: str, number: int | None) -> OptionChanges:
        if name in _SIZE_OPTIONS:
            return {_SIZE_OPTIONS[name]: _spelled(number)}
        if name in _COUNT_OPTIONS:
            return {_COUNT_OPTIONS[name]: _spelled(number or None)}
        if name in _TIME_OPTIONS:
            return {_TIME_OPTIONS[name]: _minutes(number)}
        match name:
            case "min_nodes" | "max_nodes":
                return {"nodes": self._node_range()}
            case "req_switch" | "wait4switch":
                return self._switch_changes()
            case "begin_time":
                return {"begin": _spelled(number, "uts{:07}")}
            case "delay_boot":
                return {"delay-boot": _spelled(number, "0:{}")}
            case "contiguous" | "reboot":
                return {name: _given_if(number not in (None, 0, NO_VAL16))}
            case "nice" if number is None:
                return {"nice": None}
            case "nice" if number is not None:
                return {"nice": str(number - NICE_OFFSET)}
            case "requeue" if number == 0:
                return {"no-requeue": True}
            case "requeue":
                return {"requeue": _given_if(number is not None)}
            case "priority" if number in (0, INFINITE):
                return {"hold": _given_if(number == 0), "priority": None}
            case "priority":
                return {"hold": None, "priority": _spelled(number)}
            case "shared":
                return _sharing_changes(number)
            case "mail_type":
                return {"mail-type": _mail_events(number)}
            case "core_spec" if number is not None and number >= CORE_SPEC_THREAD:
                return {"core-spec": None, "thread-spec": str(number - CORE_SPEC_THREAD)}
            case "core_spec":
                return {"core-spec": _spelled(number), "thread-spec": None}
            case "bitflags":
                return _flag_changes(number or 0)
        return {}

    def _node_range(self) -> str | None:
        minimum = self.number("min_nodes")
        maximum = self.number("max_nodes") or 0
        if not (minimum or maximum):
            return None
        if minimum is None:
            minimum = 1
        if minimum == maximum:
            return str(minimum)
        return f"{minimum}-{maximum}"

    def _switch_changes(self) -> OptionChanges:
        count = self.number("req_switch")
        wait_seconds = self.number("wait4switch")
        if count and wait_seconds:
            return {"switches": f"{count}@0:{wait_seconds}"}
        if count:
            return {"switches": str(count)}
        if self.before.get("req_switch"):
            return {"switches": None}
        return {}  # no option gives a wait without a count


def _spelled(number: int | None, template: str = "{}") -> str | None:
    if number is None:
        return None
    return template.format(number)


def _joined(items: list[str]) -> str | None:
    return ",".join(items) or None


def _given_if(condition: bool) -> bool | None:
    """Return the change that gives an option without a value, or takes it away."""
    return condition or None


def _minutes(number: int | None) -> str | None:
    if number == INFINITE:
        return "UNLIMITED"
    if number == 0:
        return "1"  # to sbatch, 0 would mean no limit
    return _spelled(number)


def _sharing_changes(shared: int | None) -> OptionChanges:
    if shared is None:
        return {"exclusive": None, "oversubscribe": None}
    if shared == SHARED["oversubscribe"]:
        return {"exclusive": None, "oversubscribe": True}
    return {"oversubscribe": None, "exclusive": _EXCLUSIVE_VALUES.get(shared, str(shared))}


def _mail_events(mail_type: int | None) -> str | None:
    if mail_type is None or mail_type == NO_VAL16:
        return None
    return _joined([event for event, bit in MAIL_FLAGS.items() if mail_type & bit])


def _flag_changes(bitflags: int) -> OptionChanges:
    flags = {flag for flag, bit in JOB_FLAGS.items() if bitflags & bit}
    changes: OptionChanges = {option: _given_if(flag in flags) for option, flag in FLAG_OF_OPTION.items()}
    changes["gres-flags"] = _joined([word for word, flag in FLAG_OF_GRES_WORD.items() if flag in flags])
    if "KILL_INV_DEP" in flags:
        changes["kill-on-invalid-dep"] = "yes"
    elif "NO_KILL_INV_DEP" in flags:
        changes["kill-on-invalid-dep"] = "no"
    else:
        changes["kill-on-invalid-dep"] = None
    return changes
