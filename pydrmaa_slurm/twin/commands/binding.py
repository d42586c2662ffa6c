"""Each task's CPU and memory masks, and Slurm's reports of them.

CPUs are numbered by socket, then core, then thread, and a socket is a locality domain.
"""

from collections.abc import Iterator, Mapping
from itertools import cycle, islice
from typing import Any, NamedTuple

from native_spec_grammar import Binding

from ..arithmetic import bits_of, ceil_div, members
from ..cluster import Shape
from ..slurmd.variables import binding_list, entries_of
from .options import StepError
from .steps import StepNode

_LABELS = {"none": "NONE", "rank": "RANK", "map_cpu": "MAP ", "mask_cpu": "MASK"}
_LABELS |= {"rank_ldom": "LDRANK", "map_ldom": "LDMAP ", "mask_ldom": "LDMASK"}
_MEMORY_LABELS = {"none": "NONE", "rank": "RANK", "local": "LOC", "map_mem": "MAP", "mask_mem": "MASK"}
_UNBOUND = "Application launch failed: Unable to satisfy cpu bind request"


class TaskBindings(NamedTuple):
    """For the tasks on one node."""

    masks: list[int]  # 0 is no binding
    variables: dict[str, str]
    label: str  # the start of the report, or nothing if it is not wanted


def bind_cpus(binding: Binding, asked: Mapping[str, Any], part: StepNode, *, block: bool, strict: bool) -> TaskBindings:
    """With `strict`, a binding may not reach outside the step's CPUs."""
    shape, count, kind = part.node.shape, len(part.tasks), binding.type
    own, everything = _cpus_of(part.cores, shape), (1 << shape.sockets * shape.cores * shape.threads) - 1
    entries = list(islice(cycle(entries_of(binding)), count))
    listed = binding_list(binding)
    spelling = f"0x{{:0{ceil_div(everything.bit_length(), 4)}X}}".format
    if kind not in _LABELS or (kind == "none" and own != everything):
        masks = (None if kind == "none" else _by_level(kind, asked, part, own, block)) or [own]
        kind, listed, masks = "mask_cpu", ",".join(map(spelling, masks)), list(islice(cycle(masks), count))
    elif kind in ("map_cpu", "mask_cpu"):
        every = [1 << min(entry, 1 << 16) if kind == "map_cpu" else entry for entry in entries_of(binding)]
        if strict and any(mask & ~own for mask in every):
            raise StepError(
                f"CPU binding outside of job step allocation, allocated CPUs are: {spelling(own)}.", _UNBOUND
            )
        masks = [mask or own for mask in islice(cycle(every), count)]
    elif strict and own != everything:
        words = "verbose," * ("verbose" in binding.flags) + kind + ",one_thread" * (shape.threads == 1)
        raise StepError(f"Entire node must be allocated for {words}", _UNBOUND)
    elif kind in ("none", "rank"):
        masks = [0 if kind == "none" else 1 << rank % everything.bit_length() for rank in range(count)]
    else:
        domains = [list(members(entry)) if kind == "mask_ldom" else [entry] for entry in entries or range(count)]
        masks = [_cpus_of(sum({shape.socket(each % shape.sockets) for each in some}), shape) for some in domains]
    label = f"cpu-bind={_LABELS[kind]}" if "verbose" in binding.flags else ""
    return TaskBindings(masks, _variables("CPU", binding, kind, listed), label)


def bind_memory(binding: Binding, part: StepNode, cpu_masks: list[int]) -> TaskBindings:
    """Only reported: memory is not really bound."""
    shape, kind, everything = part.node.shape, binding.type or "none", (1 << part.node.shape.sockets) - 1
    entries = cycle(entries_of(binding) or range(len(part.tasks)))
    if kind == "none":
        masks = [everything] * len(part.tasks)
    elif kind == "local":
        masks = [
            bits_of(cpu // (shape.cores * shape.threads) for cpu in members(mask)) or everything for mask in cpu_masks
        ]
    else:
        masks = [
            entry if kind == "mask_mem" else 1 << min(entry, 1 << 16) for entry in islice(entries, len(part.tasks))
        ]
    if any(mask & ~everything for mask in masks):
        raise StepError(f"{part.node.name} has no NUMA node above {shape.sockets - 1} (--mem-bind={binding})")
    mode = " PREFER " if "prefer" in binding.flags and kind != "none" else "="
    label = f"mem-bind{mode}{_MEMORY_LABELS[kind]}" if "verbose" in binding.flags else ""
    return TaskBindings(masks, _variables("MEM", binding, kind, binding_list(binding)), label)


def _variables(what: str, binding: Binding, kind: str, listed: str) -> dict[str, str]:
    verbosity, kind = "verbose" if "verbose" in binding.flags else "quiet", kind + ":" * bool(listed)
    prefers = "prefer" in binding.flags
    values = {
        "": f"{verbosity},{'prefer,' * prefers}{kind}{listed}",
        "_VERBOSE": verbosity,
        "_TYPE": kind,
        "_LIST": listed,
    }
    return {
        f"SLURM_{what}_BIND{suffix}": value
        for suffix, value in (values | ({"_PREFER": "prefer"} if prefers else {})).items()
    }


def _cpus_of(cores: int, shape: Shape) -> int:
    return sum(((1 << shape.threads) - 1) << core * shape.threads for core in members(cores))


def _by_level(level: str | None, asked: Mapping[str, Any], part: StepNode, own: int, block: bool) -> list[int] | None:
    """None if the tasks cannot be told apart, and so share all of the step's CPUs."""
    shape, count, size = part.node.shape, len(part.tasks), asked.get("cpus_per_task", 1)
    if level is None:  # bind only if the tasks exactly fill the sockets, the cores or the threads
        whole = [part.cores & shape.socket(socket) == shape.socket(socket) for socket in range(shape.sockets)]
        sockets = sum(whole) if sum(whole) * shape.cores == part.cores.bit_count() else 0
        level = {own.bit_count(): "threads", part.cores.bit_count(): "cores", sockets: "sockets"}.get(count * size)
    if level is None or count > own.bit_count():
        return None
    size = min(size, own.bit_count() // count)
    threads = min(shape.threads, asked.get("threads_per_core", shape.threads))
    whole_cores = level == "cores" or asked.get("ntasks_per_core") == 1
    lines = [
        [cpu for cpu in members(own & _cpus_of(shape.socket(socket), shape)) if cpu % shape.threads < threads]
        for socket in range(shape.sockets)
    ]
    sockets = asked.get("distribution", "").partition(":")[2]
    if sockets.startswith("block") or (block and not sockets):
        lines = [[cpu for line in lines for cpu in line]]
    masks = islice(_deal(lines, size, shape.threads if whole_cores else 1, sockets.startswith("fcyclic")), count)
    unit = {"threads": 1, "cores": shape.threads, "boards": own.bit_length()}.get(level, shape.cores * shape.threads)
    widened = [sum({((1 << unit) - 1) << cpu // unit * unit for cpu in members(mask)}) for mask in masks]
    return widened if level == "ldoms" else [mask & own for mask in widened]


def _deal(lines: list[list[int]], size: int, unit: int, each_cpu_in_turn: bool) -> Iterator[int]:
    """Tasks take their CPUs from each line in turn, starting at a fresh unit. When all are used, it begins again."""
    left, turn = [line[::-1] for line in lines], 0
    while True:
        mask = 0
        for _ in range(size):
            if not any(left):
                left = [line[::-1] for line in lines]
            while not left[turn % len(left)]:
                turn += 1
            line = left[turn % len(left)]
            mask |= 1 << (cpu := line.pop())
            turn += each_cpu_in_turn
        while line and line[-1] // unit == cpu // unit:
            line.pop()
        turn += not each_cpu_in_turn
        yield mask
