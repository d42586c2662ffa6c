"""What a cluster is made of. Sets of nodes and of cores are integers with a bit for each."""

import functools
import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import attrs

from native_spec_grammar import HostList

from .arithmetic import UNLIMITED, bits_of, members

__all__ = ["Consumable", "Shape"]  # the public names


class Consumable(NamedTuple):
    """What SelectTypeParameters hands out: processors in which unit, if any, and whether memory too."""

    unit: Literal["cpu", "core", "socket"] | None = "core"
    memory: bool = True


class NodeGres(NamedTuple):
    """One entry of a node's Gres setting, such as gpu:a100:4."""

    name: str
    type: str | None
    number: int
    consumed: bool = True  # false for no_consume


@attrs.frozen(eq=False, slots=False)
class Shape:
    """The hardware of a kind of node. Sizes are MiB."""

    sockets: int = 1
    cores: int = 1  # of each socket
    threads: int = 1  # of each core, as far as Slurm counts them as CPUs
    memory: int = 1
    gres: tuple[NodeGres, ...] = ()
    tmp_disk: int = 0
    weight: int = 1
    system_cores: int = 0  # the set that is kept from jobs

    def socket(self, index: int) -> int:
        """Return the set of a socket's cores."""
        first_socket = (1 << self.cores) - 1
        return first_socket << (index * self.cores)

    @functools.cached_property
    def job_cores(self) -> tuple[int, ...]:
        """How many of each socket's cores jobs can have."""
        return tuple((self.socket(index) & ~self.system_cores).bit_count() for index in range(self.sockets))

    @functools.cached_property
    def cpus(self) -> int:
        """How many CPUs jobs can have."""
        return sum(self.job_cores) * self.threads


class Memory(NamedTuple):
    """An amount of memory in MiB, for each CPU or for each node. 0 for each node means all that the node has."""

    size: int = 0
    per_cpu: bool = False


@attrs.frozen(eq=False, kw_only=True)
class Partition:
    """A partition, with the cluster's settings filled in where it has none of its own. Times are minutes."""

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
    """Nodes that are kept for the jobs that name the reservation. Times are seconds since the epoch."""

    name: str
    nodes: int
    start: float = 0
    end: float = math.inf
    partition: str | None = None
    for_policies: Mapping[str, object] = attrs.Factory(dict)


@attrs.define(eq=False, kw_only=True)
class Cluster:
    """A cluster as its configuration files describe it. A node's number is its position in `node_names`."""

    name: str
    node_names: tuple[str, ...]
    shapes: tuple[Shape, ...]  # of each node
    partitions: Mapping[str, Partition]
    default_partition: str | None = None
    features: Mapping[str, int] = attrs.Factory(dict)  # the nodes that have each
    down: int = 0
    reservations: Mapping[str, Reservation] = attrs.Factory(dict)
    licenses: Mapping[str, int] = attrs.Factory(dict)
    gres_types: frozenset[str] = frozenset()
    select_flags: frozenset[str] = frozenset()  # SelectTypeParameters, in lower case and without CR_
    select_plugin: str = "cons_tres"
    enforce_part_limits: Literal["NO", "ANY", "ALL"] = "NO"
    backfill: bool = False
    backfill_window_minutes: int = 1440
    backfill_interval_seconds: int = 30
    max_array_size: int = 2**31
    max_array_tasks: int = 2**31
    job_requeue: bool = True
    binds_tasks: bool = False  # even without --cpu-bind
    has_accounting: bool = False
    lua_script: str | None = None
    unmodelled: tuple[str, ...] = ()  # settings that would change allocation, each with its file and line
    source_hash: int = 0  # of all the text that was read

    node_numbers: Mapping[str, int] = attrs.field(init=False)
    kinds: Mapping[Shape, int] = attrs.field(init=False)  # the nodes of each shape

    def __attrs_post_init__(self) -> None:
        self.node_numbers = {name: number for number, name in enumerate(self.node_names)}
        kinds = dict.fromkeys(self.shapes, 0)
        for number, shape in enumerate(self.shapes):
            kinds[shape] |= 1 << number
        self.kinds = kinds

    def nodes(self, hosts: HostList | None) -> int:
        """Return the set of these hosts. Raises KeyError with the name of a host that is not a node."""
        if not hosts:
            return 0
        return bits_of(self.node_numbers[name] for name in hosts.names())

    def hosts(self, nodes: int) -> str:
        """Return a set of nodes as a host list, such as n[1-3]."""
        if nodes.bit_count() == 1:
            return self.node_names[nodes.bit_length() - 1]
        return HostList.of(self.node_names[number] for number in members(nodes)).text

    def cpus(self, nodes: int) -> int:
        """Count the CPUs that jobs can have on these nodes."""
        return sum(shape.cpus * alike.bit_count() for shape, alike in self.shapes_of(nodes).items())

    def shapes_of(self, nodes: int) -> dict[Shape, int]:
        """Group a set of nodes by their shapes."""
        return {shape: nodes & alike for shape, alike in self.kinds.items() if nodes & alike}
