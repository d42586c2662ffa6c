"""PartitionName lines, and the cluster's settings that a partition can override."""

from ..arithmetic import UNLIMITED
from ..cluster import Consumable, Memory, Partition
from .nodes import NodeTable
from .syntax import ConfEntries

# Fields that job_submit.lua sees. The key in slurm.conf is the same without the underscores.
_POLICY_TEXTS = ("qos", "alternate", "allow_accounts", "allow_groups", "allow_qos", "deny_accounts", "deny_qos")
_POLICY_NUMBERS = ("def_mem_per_cpu", "def_mem_per_node", "max_mem_per_cpu", "max_mem_per_node", "priority_job_factor")

_CONSUMABLES = {
    "memory": Consumable(None, memory=True),
    "cpu": Consumable("cpu", memory=False),
    "cpu_memory": Consumable("cpu", memory=True),
    "core": Consumable("core", memory=False),
    "core_memory": Consumable("core", memory=True),
    "socket": Consumable("socket", memory=False),
    "socket_memory": Consumable("socket", memory=True),
}


def select_parameters(entries: ConfEntries) -> list[str]:
    """Return SelectTypeParameters, in lower case and without CR_."""
    return [word.lower().removeprefix("cr_") for word in entries.words("selecttypeparameters")]


def select_plugin(general: ConfEntries) -> str:
    """Return SelectType, such as "cons_tres"."""
    return general.text("selecttype", "cons_tres").lower().removeprefix("select/")


def read_partition(line: ConfEntries, general: ConfEntries, nodes: NodeTable) -> Partition:
    """Read a PartitionName line, with defaults from the cluster-wide entries. Check against `_parse_partitionname`."""
    is_linear = select_plugin(general) == "linear"
    consumable = _consumable(general, Consumable("core", memory=not is_linear))
    if consumable.unit in ("core", "socket"):
        consumable = _consumable(line, consumable)
    max_time = line.minutes("maxtime")
    if max_time is None:
        max_time = UNLIMITED
    default_time = line.minutes("defaulttime")
    if default_time:
        default_time = min(default_time, max_time)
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
        default_time=default_time,
        default_memory=_memory("def", line, general),
        max_memory=_memory("max", line, general),
        cpus_per_gpu=line.number("defcpupergpu", general.number("defcpupergpu")),
        mem_per_gpu=line.number("defmempergpu", general.number("defmempergpu")),
        exclusive=sharing == "EXCLUSIVE" or line.text("exclusive").upper() == "NODE" or is_linear,
        least_loaded=line.flag("lln") or "lln" in select_parameters(general),
        root_only=line.flag("rootonly"),
        needs_reservation=line.flag("reqresv"),
        for_policies=_policy_fields(line),
    )


def _consumable(entries: ConfEntries, default: Consumable) -> Consumable:
    chosen = [_CONSUMABLES[word] for word in select_parameters(entries) if word in _CONSUMABLES]
    if not chosen:
        return default
    if len(chosen) > 1:
        entries["selecttypeparameters"].refuse("it may name only one consumable resource")
    return chosen[0]


def _memory(prefix: str, line: ConfEntries, general: ConfEntries) -> Memory:
    """Return the first that is set of the partition's MemPerCPU and MemPerNode, and then the cluster's."""
    for entries in (line, general):
        for key, per_cpu in ((f"{prefix}mempercpu", True), (f"{prefix}mempernode", False)):
            size = entries.number(key)
            if size and size != UNLIMITED:
                return Memory(size, per_cpu)
    return Memory()


def _policy_fields(line: ConfEntries) -> dict[str, object]:
    fields: dict[str, object] = {}
    for field in (*_POLICY_TEXTS, *_POLICY_NUMBERS):
        key = field.replace("_", "")
        if key not in line:
            continue
        if field in _POLICY_NUMBERS:
            fields[field] = line.number(key)
        else:
            fields[field] = line.text(key)
    return fields
