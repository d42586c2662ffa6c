"""PartitionName lines, and the cluster's settings that a partition can override."""

from ..arithmetic import UNLIMITED
from ..cluster import Consumable, Memory, Partition
from .nodes import NodeTable
from .syntax import ConfEntries

_TEXTS = ("qos", "alternate", "allow_accounts", "allow_groups", "allow_qos", "deny_accounts", "deny_qos")
_NUMBERS = ("def_mem_per_cpu", "def_mem_per_node", "max_mem_per_cpu", "max_mem_per_node", "priority_job_factor")
_CONSUMABLES = {"memory": Consumable(None, True)} | {
    unit + "_memory" * memory: Consumable(unit, memory)
    for unit in ("cpu", "core", "socket")
    for memory in (False, True)
}


def select_parameters(settings: ConfEntries) -> list[str]:
    return [word.lower().removeprefix("cr_") for word in settings.words("selecttypeparameters")]


def select_plugin(general: ConfEntries) -> str:
    return general.text("selecttype", "cons_tres").lower().removeprefix("select/")


def _consumable(settings: ConfEntries, default: Consumable) -> Consumable:
    chosen = [_CONSUMABLES[word] for word in select_parameters(settings) if word in _CONSUMABLES]
    if len(chosen) > 1:
        settings["selecttypeparameters"].refuse("it may name only one consumable resource")
    return chosen[0] if chosen else default


def _memory(prefix: str, *layers: ConfEntries) -> Memory:
    for settings in layers:
        for key, per_cpu in ((f"{prefix}mempercpu", True), (f"{prefix}mempernode", False)):
            if (size := settings.number(key)) and size != UNLIMITED:
                return Memory(size, per_cpu)
    return Memory()


def read_partition(line: ConfEntries, general: ConfEntries, nodes: NodeTable) -> Partition:
    is_linear = select_plugin(general) == "linear"
    consumable = _consumable(general, Consumable("core", not is_linear))
    if consumable.unit in ("core", "socket"):
        consumable = _consumable(line, consumable)
    max_time, default_time = line.minutes("maxtime"), line.minutes("defaulttime")
    max_time = UNLIMITED if max_time is None else max_time
    sharing = (line.text("oversubscribe") or line.text("shared")).upper()
    return Partition(
        name=line.text("partitionname"),
        nodes=nodes.named(line, "nodes"),
        consumable=consumable,
        state=line.choice("state", "UP", "DOWN", "DRAIN", "INACTIVE"),
        alternate=line.text("alternate") or None,
        tier=line.number("prioritytier", line.number("priority", 1)),
        min_nodes=line.number("minnodes"),
        max_nodes=line.number("maxnodes", UNLIMITED),
        max_cpus_per_node=line.number("maxcpuspernode", UNLIMITED),
        max_time=max_time,
        default_time=default_time and min(default_time, max_time),
        default_memory=_memory("def", line, general),
        max_memory=_memory("max", line, general),
        cpus_per_gpu=line.number("defcpupergpu", general.number("defcpupergpu")),
        mem_per_gpu=line.number("defmempergpu", general.number("defmempergpu")),
        exclusive=sharing == "EXCLUSIVE" or line.text("exclusive").upper() == "NODE" or is_linear,
        least_loaded=line.flag("lln") or "lln" in select_parameters(general),
        root_only=line.flag("rootonly"),
        needs_reservation=line.flag("reqresv"),
        for_policies={
            **{field: line.text(key) for field in _TEXTS if (key := field.replace("_", "")) in line},
            **{field: line.number(key) for field in _NUMBERS if (key := field.replace("_", "")) in line},
        },
    )
