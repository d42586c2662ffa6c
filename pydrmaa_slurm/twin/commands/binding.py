"""Each task's CPU and memory masks, and Slurm's reports of them.

CPUs are numbered by socket, then core, then thread, and a socket is a locality domain.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice
from typing import NamedTuple

from native_spec_grammar import Binding

from ..arithmetic import bits_of, ceil_div, members
from ..cluster import Shape
from ..slurmd.variables import binding_entries, binding_list
from .options import CommandError, StepOptions
from .steps import StepNode

# What a verbose binding calls each type. Any other type of --cpu-bind, such as "cores", is turned into masks.
_CPU_LABELS = {
    "none": "NONE",
    "rank": "RANK",
    "map_cpu": "MAP ",
    "mask_cpu": "MASK",
    "rank_ldom": "LDRANK",
    "map_ldom": "LDMAP ",
    "mask_ldom": "LDMASK",
}
_MEMORY_LABELS = {"none": "NONE", "rank": "RANK", "local": "LOC", "map_mem": "MAP", "mask_mem": "MASK"}
_LAUNCH_FAILED = "Application launch failed: Unable to satisfy cpu bind request"
_MAX_BIT = 1 << 16  # beyond any node's CPUs; it keeps a huge number from making a huge mask


class TaskBindings(NamedTuple):
    """The binding of a step's tasks on one node."""

    masks: list[int]  # for each task; 0 is no binding
    variables: dict[str, str]
    label: str  # the start of each task's report, or "" if none is wanted


def bind_cpus(binding: Binding, options: StepOptions, step: StepNode, *, block: bool, strict: bool) -> TaskBindings:
    """Apply --cpu-bind on one node. Check against Slurm's `lllp_distribution` and `get_cpuset`.

    `block` says that sockets are filled in order by default. With `strict`, tasks must stay on the step's CPUs.
    """
    shape = step.node.shape
    task_count = len(step.ranks)
    step_cpus = _cpus_of(step.cores, shape)
    has_whole_node = step_cpus.bit_count() == _cpu_count(shape)
    kind = binding.type
    listed = binding_list(binding)
    if kind not in _CPU_LABELS or (kind == "none" and not has_whole_node):
        masks = []
        if kind != "none":
            masks = _automatic_masks(kind, options, step, block)
        masks = masks or [step_cpus]
        kind = "mask_cpu"
        listed = ",".join(_mask_text(mask, shape) for mask in masks)
    elif kind in ("map_cpu", "mask_cpu"):
        masks = _listed_masks(binding, is_map=kind == "map_cpu")
        if strict and any(mask & ~step_cpus for mask in masks):
            message = f"CPU binding outside of job step allocation, allocated CPUs are: {_mask_text(step_cpus, shape)}."
            raise CommandError(message, _LAUNCH_FAILED)
        masks = [mask or step_cpus for mask in masks]
    elif strict and not has_whole_node:
        words = ["verbose", kind] if "verbose" in binding.flags else [kind]
        if shape.threads == 1:
            words.append("one_thread")
        raise CommandError(f"Entire node must be allocated for {','.join(words)}", _LAUNCH_FAILED)
    else:
        masks = _whole_node_masks(binding, shape, task_count)
    label = ""
    if "verbose" in binding.flags:
        label = f"cpu-bind={_CPU_LABELS[kind]}"
    return TaskBindings(_for_each_task(masks, task_count), _variables("CPU", binding, kind, listed), label)


def bind_memory(binding: Binding, step: StepNode, cpu_masks: list[int]) -> TaskBindings:
    """Work out --mem-bind on one node, which is reported but not applied. Check against Slurm's `get_memset`."""
    shape = step.node.shape
    task_count = len(step.ranks)
    kind = binding.type or "none"
    all_domains = (1 << shape.sockets) - 1
    if kind == "none":
        masks = [all_domains] * task_count
    elif kind == "local":
        masks = [_sockets_of(cpus, shape) or all_domains for cpus in cpu_masks]
    elif binding.entries:
        masks = _for_each_task(_listed_masks(binding, is_map=kind != "mask_mem"), task_count)
    else:
        masks = [1 << local_id for local_id in range(task_count)]
    if any(mask & ~all_domains for mask in masks):
        raise CommandError(f"{step.node.name} has no NUMA node above {shape.sockets - 1} (--mem-bind={binding})")
    label = ""
    if "verbose" in binding.flags:
        mode = " PREFER " if "prefer" in binding.flags and kind != "none" else "="
        label = f"mem-bind{mode}{_MEMORY_LABELS[kind]}"
    return TaskBindings(masks, _variables("MEM", binding, kind, binding_list(binding)), label)


def _variables(resource: str, binding: Binding, kind: str, listed: str) -> dict[str, str]:
    """Return SLURM_CPU_BIND or SLURM_MEM_BIND, and the variables that hold its parts."""
    name = f"SLURM_{resource}_BIND"
    verbosity = "verbose" if "verbose" in binding.flags else "quiet"
    if listed:
        kind += ":"
    variables = {
        name: f"{verbosity},{kind}{listed}",
        f"{name}_VERBOSE": verbosity,
        f"{name}_TYPE": kind,
        f"{name}_LIST": listed,
    }
    if "prefer" in binding.flags:
        variables[name] = f"{verbosity},prefer,{kind}{listed}"
        variables[f"{name}_PREFER"] = "prefer"
    return variables


def _cpu_count(shape: Shape) -> int:
    return shape.sockets * shape.cores * shape.threads


def _cpus_of(cores: int, shape: Shape) -> int:
    """Return the set of CPUs on a set of cores."""
    first_core = (1 << shape.threads) - 1
    return sum(first_core << (core * shape.threads) for core in members(cores))


def _sockets_of(cpus: int, shape: Shape) -> int:
    """Return the set of sockets that a set of CPUs is on."""
    return bits_of(cpu // (shape.cores * shape.threads) for cpu in members(cpus))


def _mask_text(mask: int, shape: Shape) -> str:
    digits = ceil_div(_cpu_count(shape), 4)
    return f"0x{mask:0{digits}X}"


def _for_each_task(values: Sequence[int], task_count: int) -> list[int]:
    """Repeat a list, or cut it, to a value for each task."""
    return list(islice(cycle(values), task_count))


def _listed_masks(binding: Binding, *, is_map: bool) -> list[int]:
    if is_map:
        return [1 << min(entry, _MAX_BIT) for entry in binding_entries(binding)]
    return binding_entries(binding)


def _whole_node_masks(binding: Binding, shape: Shape, task_count: int) -> list[int]:
    """Return the masks for none, rank and the types that name locality domains."""
    if binding.type == "none":
        return [0]
    if binding.type == "rank":
        return [1 << (local_id % _cpu_count(shape)) for local_id in range(task_count)]
    masks = []
    for entry in _for_each_task(binding_entries(binding) or range(task_count), task_count):
        domains = list(members(entry)) if binding.type == "mask_ldom" else [entry]
        cores = 0
        for domain in domains:
            cores |= shape.socket(domain % shape.sockets)
        masks.append(_cpus_of(cores, shape))
    return masks


def _automatic_masks(level: str | None, options: StepOptions, step: StepNode, block: bool) -> list[int]:
    """Share the step's CPUs among its tasks, and widen each share to whole threads, cores, sockets or the like.

    The list is empty if the tasks cannot be told apart. Check against Slurm's `_task_layout_lllp_cyclic`,
    `_task_layout_lllp_block` and `_expand_masks`.
    """
    shape = step.node.shape
    task_count = len(step.ranks)
    step_cpus = _cpus_of(step.cores, shape)
    cpus_per_task = options.get("cpus_per_task", 1)
    level = level or _default_level(step, task_count * cpus_per_task)
    if level is None or task_count > step_cpus.bit_count():
        return []
    cpus_per_task = min(cpus_per_task, step_cpus.bit_count() // task_count)

    threads = options.get("threads_per_core", shape.threads)
    groups = []
    for socket in range(shape.sockets):
        on_socket = step_cpus & _cpus_of(shape.socket(socket), shape)
        groups.append([cpu for cpu in members(on_socket) if cpu % shape.threads < threads])
    over_sockets = options.get("distribution", "").partition(":")[2]
    if over_sockets.startswith("block") or (block and not over_sockets):
        groups = [list(chain.from_iterable(groups))]
    alignment = 1
    if level == "cores" or options.get("ntasks_per_core") == 1:
        alignment = shape.threads
    shares = _task_shares(groups, cpus_per_task, alignment, full_cyclic=over_sockets.startswith("fcyclic"))

    cpus_in_unit = {"threads": 1, "cores": shape.threads, "boards": step_cpus.bit_length()}
    unit = cpus_in_unit.get(level, shape.cores * shape.threads)
    masks = [_widen(share, unit) for share in islice(shares, task_count)]
    if level == "ldoms":  # this alone reaches beyond the step's CPUs
        return masks
    return [mask & step_cpus for mask in masks]


def _default_level(step: StepNode, task_cpus: int) -> str | None:
    """Return the unit that the tasks' CPUs exactly fill, if any. Only then does Slurm bind without being asked."""
    shape = step.node.shape
    cores = step.cores.bit_count()
    sockets = [shape.socket(index) for index in range(shape.sockets)]
    whole_sockets = sum(1 for socket in sockets if (step.cores & socket) == socket)
    if task_cpus == whole_sockets and whole_sockets * shape.cores == cores:
        return "sockets"
    if task_cpus == cores:
        return "cores"
    if task_cpus == cores * shape.threads:
        return "threads"
    return None


def _widen(mask: int, unit: int) -> int:
    """Return the whole of every group of `unit` CPUs that a mask touches."""
    widened = 0
    for cpu in members(mask):
        first = cpu - cpu % unit
        widened |= ((1 << unit) - 1) << first
    return widened


def _task_shares(groups: list[list[int]], cpus_per_task: int, alignment: int, *, full_cyclic: bool) -> Iterator[int]:
    """Yield the CPUs of one task after another, for ever. When all are used, they are handed out again.

    The groups take turns for each task, or with `full_cyclic` for each CPU. Two tasks do not split a run of
    `alignment` CPUs.
    """
    unused: list[list[int]] = []  # of each group, with the next one last
    turn = 0
    while True:
        mask = 0
        for _ in range(cpus_per_task):
            if not any(unused):
                unused = [cpus[::-1] for cpus in groups]
            while not unused[turn % len(groups)]:
                turn += 1
            group = unused[turn % len(groups)]
            cpu = group.pop()
            mask |= 1 << cpu
            if full_cyclic:
                turn += 1
        while group and group[-1] // alignment == cpu // alignment:
            group.pop()
        if not full_cyclic:
            turn += 1
        yield mask
