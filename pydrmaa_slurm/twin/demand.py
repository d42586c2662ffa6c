"""What a job asks of the nodes, once the controller has filled in its defaults. 0 means "not asked for"."""

from collections.abc import Mapping
from typing import NamedTuple

import attrs

from .arithmetic import UNLIMITED
from .cluster import Memory, NodeGres, Partition


@attrs.frozen(kw_only=True, cache_hash=True)
class Tasks:
    """What decides how many of a node's CPUs a job can use."""

    cpus_per_task: int = 1
    per_node: int = 0
    per_socket: int = 0
    per_core: int = 0
    min_cpus: int = 1  # of each node
    min_sockets: int = 0
    min_cores: int = 0  # of each socket
    threads_per_core: int = 0
    memory: Memory = attrs.Factory(lambda: Memory(0, per_cpu=True))
    overcommit: bool = False
    whole_node: bool = False

    def cpus_of_core(self, threads: int) -> int:
        """How many of a core's threads the job may use."""
        return min(threads, self.per_core * self.cpus_per_task or threads, self.threads_per_core or threads)


class GresDemand(NamedTuple):
    name: str
    type: str | None
    per_job: int = 0
    per_node: int = 0
    per_socket: int = 0
    per_task: int = 0
    cpus: int = 0  # for each unit
    memory: int = 0  # for each unit
    tasks: int = 0  # for each unit

    def matches(self, stock: NodeGres) -> bool:
        return stock.name == self.name and self.type in (None, stock.type)

    def cpus_for_unit(self, tasks: Tasks) -> int:
        return self.cpus or self.tasks * tasks.cpus_per_task

    def total(self, nodes: int, sockets: int, tasks: int) -> int:
        return self.per_job or self.per_node * nodes or self.per_socket * nodes * sockets or self.per_task * tasks


class FeatureMatch(NamedTuple):
    """One way to meet a job's constraint."""

    nodes: int
    counted: tuple[tuple[int, int], ...] = ()  # so many of the job's nodes must be among these


@attrs.frozen(kw_only=True, eq=False)
class Demand:
    """For one partition. Jobs that ask for the same share one, so that what was worked out for it can be kept."""

    partition: Partition
    tasks: Tasks
    ntasks: int = 0
    min_cpus: int = 1
    min_nodes: int = 1
    max_nodes: int = UNLIMITED
    asked_max_nodes: int = 0  # without the partition's limit
    wanted_nodes: int = 1
    gres: tuple[GresDemand, ...] = ()
    licenses: Mapping[str, int] = attrs.Factory(dict)
    choices: tuple[FeatureMatch, ...] = ()  # in order of preference
    required: int = 0  # nodes
    contiguous: bool = False
    spread: bool = False
    block_cores: bool = False  # fill one socket before the next, instead of taking turns
    plane: int = 0  # tasks that go to a node at a time
    all_gres: bool = False  # of its nodes, whatever it asked for

    def gres_cpus_per_node(self) -> int:
        sockets, tasks = self.tasks.min_sockets, self.tasks.per_node
        units = ((each, each.per_node or each.per_socket * sockets or each.per_task * tasks) for each in self.gres)
        return max((each.cpus * (count if count or each.per_task else 1) for each, count in units), default=0)

    def gres_cpus(self, nodes: int, tasks: int) -> int:
        """GPUs of different types need their CPUs side by side."""
        return sum(each.cpus * each.total(nodes, self.tasks.min_sockets, tasks) for each in self.gres)
