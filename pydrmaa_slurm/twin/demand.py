"""What a job asks of the nodes, once the controller has filled in its defaults. 0 means "not asked for"."""

from collections.abc import Mapping
from typing import NamedTuple

import attrs

from .arithmetic import UNLIMITED
from .cluster import Memory, NodeGres, Partition

__all__ = ["Tasks"]  # the public names


@attrs.frozen(kw_only=True, cache_hash=True)
class Tasks:
    """The part of a demand that decides how many of a node's CPUs a job can use."""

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
        """Return how many of a core's threads the job may use."""
        for_tasks = self.per_core * self.cpus_per_task
        return min(threads, for_tasks or threads, self.threads_per_core or threads)


class GresDemand(NamedTuple):
    """What a job asks of one generic resource. A unit is one GPU, for instance."""

    name: str
    type: str | None
    per_job: int = 0
    per_node: int = 0
    per_socket: int = 0
    per_task: int = 0
    cpus: int = 0  # for each unit
    memory: int = 0  # MiB for each unit
    tasks: int = 0  # for each unit

    def matches(self, gres: NodeGres) -> bool:
        """Return whether a node's resource can meet this demand."""
        return gres.name == self.name and self.type in (None, gres.type)

    def cpus_for_unit(self, tasks: Tasks) -> int:
        """Return the CPUs that go with each unit, by --cpus-per-gpu or --ntasks-per-gpu."""
        return self.cpus or self.tasks * tasks.cpus_per_task

    def total(self, nodes: int, sockets: int, tasks: int) -> int:
        """Return the units for a whole job of so many nodes, sockets on each node, and tasks."""
        return self.per_job or self.per_node * nodes or self.per_socket * nodes * sockets or self.per_task * tasks


class FeatureMatch(NamedTuple):
    """A set of nodes that meets a job's constraint."""

    nodes: int
    counted: tuple[tuple[int, int], ...] = ()  # for each FEATURE*COUNT: the nodes that have it, and the count


@attrs.frozen(kw_only=True, eq=False)
class Demand:
    """All that a job asks of one partition.

    Jobs that ask for the same share one object, so that what was worked out for it can be cached.
    """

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
    feature_matches: tuple[FeatureMatch, ...] = ()  # in order of preference
    required: int = 0  # the nodes of --nodelist
    contiguous: bool = False
    spread: bool = False
    block_cores: bool = False  # fill one socket before the next, instead of taking turns
    plane: int = 0  # tasks that go to a node at a time
    all_gres: bool = False  # of its nodes, whatever it asked for

    def gres_cpus_per_node(self) -> int:
        """Return the fewest CPUs that each node must give to go with the job's generic resources."""
        cpus = 0
        for gres in self.gres:
            units = gres.per_node or gres.per_socket * self.tasks.min_sockets or gres.per_task * self.tasks.per_node
            if not units and not gres.per_task:
                units = 1
            cpus = max(cpus, gres.cpus * units)
        return cpus

    def gres_cpus(self, nodes: int, tasks: int) -> int:
        """Return the CPUs that go with all of the job's generic resources. GPUs of different types add up."""
        return sum(gres.cpus * gres.total(nodes, self.tasks.min_sockets, tasks) for gres in self.gres)
