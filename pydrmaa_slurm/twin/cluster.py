"""What a cluster is made of. Sets of nodes and of cores are integers with a bit for each."""

import functools
import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import attrs

from native_spec_grammar import HostList

from .arithmetic import UNLIMITED, bits_of, members


class Consumable(NamedTuple):
    """SelectTypeParameters: the unit in which processors are handed out, if they are, and whether memory is."""

    unit: Literal["cpu", "core", "socket"] | None = "core"
    memory: bool = True


class NodeGres(NamedTuple):
    """So many of a generic resource on one node."""

    name: str
    type: str | None
    number: int
    consumed: bool = True


@attrs.frozen(eq=False, slots=False)
class Shape:
    """A kind of node. Sizes are MiB."""

    sockets: int = 1
    cores: int = 1  # of each socket
    threads: int = 1  # of each core, as far as Slurm counts them as CPUs
    memory: int = 1
    gres: tuple[NodeGres, ...] = ()
    tmp_disk: int = 0
    weight: int = 1
    system_cores: int = 0  # the set that is kept from jobs

    def socket(self, index: int) -> int:
        """The set of its cores."""
        return ((1 << self.cores) - 1) << index * self.cores

    @functools.cached_property
    def job_cores(self) -> tuple[int, ...]:
        """How many of each socket's cores jobs can have."""
        return tuple((self.socket(index) & ~self.system_cores).bit_count() for index in range(self.sockets))

    @functools.cached_property
    def cpus(self) -> int:
        return sum(self.job_cores) * self.threads


class Memory(NamedTuple):
    """MiB for each CPU or for each node. No size means all that a node has."""

    size: int = 0
    per_cpu: bool = False


@attrs.frozen(eq=False, kw_only=True)
class Partition:
    """The cluster's own settings are filled in where the partition has none. Times are minutes."""

    name: str
    nodes: int
    consumable: Consumable = attrs.Factory(Consumable)
    state: str = "UP"
    alternate: str | None = None
    tier: int = 1
    min_nodes: int = 0
    max_nodes: int = UNLIMITED
    max_cpus_per_node: int = UNLIMITED
    max_time: int = UNLIMITED
    default_time: int | None = None
    default_memory: Memory = attrs.Factory(Memory)
    max_memory: Memory = attrs.Factory(Memory)
    cpus_per_gpu: int = 0
    mem_per_gpu: int = 0
    exclusive: bool = False
    least_loaded: bool = False
    root_only: bool = False
    needs_reservation: bool = False
    for_policies: Mapping[str, object] = attrs.Factory(dict)  # its own settings that only job_submit.lua looks at


@attrs.frozen
class Reservation:
    name: str
    nodes: int
    start: float = 0
    end: float = math.inf
    partition: str | None = None
    for_policies: Mapping[str, object] = attrs.Factory(dict)


@attrs.define(eq=False, kw_only=True)
class Cluster:
    name: str
    node_names: tuple[str, ...]
    shapes: tuple[Shape, ...]  # of each node
    partitions: Mapping[str, Partition]
    default_partition: str | None = None
    features: Mapping[str, int] = attrs.Factory(dict)
    down: int = 0
    reservations: Mapping[str, Reservation] = attrs.Factory(dict)
    licenses: Mapping[str, int] = attrs.Factory(dict)
    gres_types: frozenset[str] = frozenset()
    select_flags: frozenset[str] = frozenset()  # SelectTypeParameters, in lower case and without CR_
    select: str = "cons_tres"  # the plugin
    enforce_limits: Literal["NO", "ANY", "ALL"] = "NO"
    backfill: bool = False
    backfill_window: int = 1440  # minutes
    backfill_interval: int = 30  # seconds
    array_size: int = 2**31
    array_tasks: int = 2**31
    requeues: bool = True
    binds_tasks: bool = False  # even without --cpu-bind
    has_accounting: bool = False
    lua_script: str | None = None
    unmodelled: tuple[str, ...] = ()  # settings that would change allocation, each with its file and line
    source: int = 0  # a hash of all that was read

    node_numbers: Mapping[str, int] = attrs.field(init=False)
    kinds: Mapping[Shape, int] = attrs.field(init=False)  # the nodes of each shape

    def __attrs_post_init__(self) -> None:
        self.node_numbers = {name: number for number, name in enumerate(self.node_names)}
        self.kinds = kinds = dict.fromkeys(self.shapes, 0)
        for number, shape in enumerate(self.shapes):
            kinds[shape] |= 1 << number

    def nodes(self, hosts: HostList | None) -> int:
        """Raises KeyError with the name of a host that is not a node."""
        return bits_of(self.node_numbers[name] for name in hosts.names()) if hosts else 0

    def hosts(self, nodes: int) -> str:
        if nodes.bit_count() == 1:
            return self.node_names[nodes.bit_length() - 1]
        return HostList.of(self.node_names[number] for number in members(nodes)).text

    def cpus(self, nodes: int) -> int:
        return sum(shape.cpus * some.bit_count() for shape, some in self.shapes_of(nodes).items())

    def shapes_of(self, nodes: int) -> dict[Shape, int]:
        return {shape: nodes & kind for shape, kind in self.kinds.items() if nodes & kind}
