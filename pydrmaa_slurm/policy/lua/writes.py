"""Carry what a script wrote to job_desc back into the descriptor, as the sbatch options that ask for the same."""

import os
import re
from collections.abc import Iterator, Mapping

import attrs

from native_spec_grammar import OPTIONS, Setting, apply
from native_spec_grammar.options import BY_NAME

from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...slurm import job_desc as request
from ...slurm.passed_options import FLAG_OPTIONS, FLAGS, GRES_FLAGS, TEXT_OPTIONS, THREAD_SPEC
from .interface import UNSET

Change = tuple[str, str | bool | None]  # an option, and its value: True for none, None to take the option away

_OPTION_OF = {option.field: option.name for option in OPTIONS}
_TEXTS = {name: _OPTION_OF[field] for name, field in request.TEXTS.items()}
_TEXTS |= {name: option for option, name in TEXT_OPTIONS.items()} | {"req_nodes": "nodelist"}
_COUNTS = {name: _OPTION_OF.get(field, "") for name, field in (request.COUNTS | request.NUMBERS).items()}
_COUNTS |= {"segment_size": "segment"}
_GPUS = {"tres_per_job": "gpus", "tres_per_socket": "gpus-per-socket"}
_GPUS |= {"cpus_per_tres": "cpus-per-gpu", "mem_per_tres": "mem-per-gpu"}
_GPU_PREFIX = re.compile(r"gres[:/]gpu(?:[:=]|$)")
_EXCLUSIVE = {number: value for value, number in request.SHARED.items()}


def rewrite(
    job: JobDescriptor, before: Mapping[str, object], writes: dict[str, str], variables: dict[str, str], release: str
) -> tuple[JobDescriptor, set[str]]:
    """The new job, and the fields that no option can set. Raises ValueError for a value that Slurm would refuse."""
    changed = {name: text for name, text in writes.items() if text != str(before.get(name, UNSET.get(name, "")))}
    view = _View({**before, **changed}, before, release)
    fields, lost = dict(job.fields()), set()
    for name in sorted(changed, key=lambda name: name != "work_dir"):  # other paths are relative to it
        try:
            changes = list(view.changes(name))
            for option, value in changes:
                _lay(fields, option, value)
        except ValueError as error:
            raise ValueError(f"job_desc.{name} cannot be set to {changed[name][:200]!r}: {error}") from None
        if not changes:
            lost.add(name)
    if changed.get("script") and not job.commands:
        fields["command"] = ("/bin/bash", "-c", changed["script"])
        lost.remove("script")
    if variables:
        fields["environment"] = tuple((dict(job.environment) | variables).items())
    job = JobDescriptor(**{"name": job.name, "working_directory": job.working_directory, **fields})
    if "min_cpus" in lost and job.min_cpus == view.number("min_cpus"):
        lost.remove("min_cpus")
    return job, lost


def _lay(fields: dict[str, object], name: str, value: str | bool | None) -> None:
    option = BY_NAME[name]
    if option.field is None and isinstance(words := fields.get("other_options"), tuple):
        fields["other_options"] = tuple(word for word in words if word.partition("=")[0] != f"--{name}")
    if value is None:
        fields.pop(option.field or "", None)
    elif option.kind and isinstance(value, str):
        try:
            apply([Setting(option, option.kind.read(value))], fields)
        except ValueError as error:
            raise ValueError(str(error) or f"--{name} takes {option.kind.expects}") from None
    else:
        apply([Setting(option, option.bare)], fields)


@attrs.frozen
class _View:
    """job_desc as the script left it."""

    fields: Mapping[str, object]
    before: Mapping[str, object]
    release: str

    def text(self, name: str) -> str:
        return str(self.fields.get(name, ""))

    def number(self, name: str) -> int | None:
        number = int(self.text(name)) if self.text(name) else None
        return None if number == UNSET.get(name) else number

    def changes(self, name: str) -> Iterator[Change]:
        if name == "work_dir":
            yield "chdir", os.path.join(str(self.before[name]), self.text(name))
        elif name in _TEXTS:
            yield _TEXTS[name], self.text(name) or None
        elif name in request.STREAMS:
            path = os.path.join(patterns.escape(self.text("work_dir")), patterns.from_slurm(self.text(name)))
            yield _OPTION_OF[request.STREAMS[name]], path if self.text(name) else None
        elif "tres" in name and name != "ntasks_per_tres":
            yield from self._resources(name, [item for item in self.text(name).split(",") if item])
        elif name in UNSET or name.startswith("min_mem_per"):
            yield from self._numbers(name, self.number(name))

    def _resources(self, name: str, items: list[str]) -> Iterator[Change]:
        prefix = request.gres_prefix(self.release)
        allowed = (prefix, "cpu", "license") if name == "tres_per_task" else (prefix,)
        if "_per_" in name and not all(item.startswith(allowed) and item != f"{prefix}none" for item in items):
            raise ValueError(f"in Slurm {self.release} each item looks like {prefix}NAME[:TYPE][:COUNT]")
        gpus = [item[found.end() :] or "1" for item in items if (found := _GPU_PREFIX.match(item))]
        others = [item for item in items if not _GPU_PREFIX.match(item)]
        if name in _GPUS and not others:
            yield _GPUS[name], ",".join(gpus) or None
        elif name == "tres_per_node":
            yield "gpus-per-node", None
            yield "gres", ",".join(item.removeprefix(prefix) for item in items) or None
        elif name == "tres_per_task":
            yield "gpus-per-task", ",".join(gpus) or None
            yield "tres-per-task", ",".join(item for item in others if not re.match("cpu[:=]", item)) or None
        elif name == "tres_bind":
            yield from (("gpu-bind", None), ("tres-bind", None))
            if self.release >= "23.11":
                yield "tres-bind", self.text(name) or None
            else:
                yield "gpu-bind", self.text(name).removeprefix("gpu:") or None
        elif name == "tres_freq":
            yield "gpu-freq", self.text(name).removeprefix("gpu:") or None

    def _numbers(self, name: str, number: int | None) -> Iterator[Change]:
        text = None if number is None else str(number)
        match name:
            case "min_nodes" | "max_nodes":
                low, high = self.number("min_nodes"), self.number("max_nodes") or 0
                low = min(1, high) if low is None else low
                yield "nodes", (str(low) if low == high else f"{low}-{high}") if low or high else None
            case "pn_min_tmp_disk":
                yield "tmp", text
            case _ if _COUNTS.get(name):
                yield _COUNTS[name], text if number else None
            case "min_mem_per_node" | "min_mem_per_cpu":
                yield "mem" if name == "min_mem_per_node" else "mem-per-cpu", text
            case "time_limit" | "time_min":  # to sbatch, 0 would mean no limit
                minutes = "UNLIMITED" if number == request.INFINITE else "1" if number == 0 else text
                yield "time" if name == "time_limit" else "time-min", minutes
            case "begin_time":
                yield "begin", f"uts{number:07}" if number else None
            case "shared":
                yield from (("exclusive", None), ("oversubscribe", None))
                if number is not None:
                    yield ("oversubscribe", True) if number == 1 else ("exclusive", _EXCLUSIVE.get(number, text))
            case "priority":
                yield "hold", True if number == 0 else None
                yield "priority", text if number and number != request.INFINITE else None
            case "nice":
                yield "nice", None if number is None else str(number - request.NICE_OFFSET)
            case "requeue":
                yield "no-requeue" if number == 0 else "requeue", None if number is None else True
            case "contiguous" | "reboot":
                yield name, True if number and number != request.NO_VAL16 else None
            case "mail_type":
                events = [event for event, bit in request.MAIL.items() if (number or 0) & bit]
                yield "mail-type", ",".join(events) if events and number != request.NO_VAL16 else None
            case "delay_boot":
                yield "delay-boot", text and f"0:{text}"
            case "req_switch" | "wait4switch" if count := self.number("req_switch") or self.before.get("req_switch"):
                wait = self.number("wait4switch")
                yield "switches", f"{count}{f'@0:{wait}' if wait else ''}" if self.number("req_switch") else None
            case "core_spec":
                yield "core-spec", text if number is not None and number < THREAD_SPEC else None
                yield "thread-spec", str(number - THREAD_SPEC) if number and number >= THREAD_SPEC else None
            case "bitflags":
                yield from _flags({flag for flag, bit in FLAGS.items() if (number or 0) & bit})


def _flags(flags: set[str]) -> Iterator[Change]:
    for option, flag in FLAG_OPTIONS.items():
        yield option, flag in flags or None
    yield "gres-flags", ",".join(word for word, flag in GRES_FLAGS.items() if flag in flags) or None
    yield "kill-on-invalid-dep", "yes" if "KILL_INV_DEP" in flags else "no" if "NO_KILL_INV_DEP" in flags else None
