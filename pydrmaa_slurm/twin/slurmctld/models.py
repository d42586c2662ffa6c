"""The two clusters that can be simulated: the twin of a slurm.conf, and one that grants any request."""

import socket
from collections.abc import Sequence
from typing import NamedTuple

from ...model.counts import Counts
from ...model.descriptor import JobDescriptor
from ..arithmetic import UNLIMITED, ceil_div
from ..cluster import Cluster, Consumable, Memory, Partition, Reservation, Shape
from ..demand import Demand, FeatureMatch, Tasks
from .admission import Admission, PartitionCandidate
from .records import TaskRun

HOST = socket.gethostname().partition(".")[0]


class NodeResources(NamedTuple):
    """What a running job has on one node."""

    name: str
    shape: Shape
    cpus: int  # as the job is told
    charged_cpus: int  # with the threads that it may not use
    cores: int  # a set
    gpus: int  # a set
    memory: int  # MiB


class JobResources(NamedTuple):
    """What a running job has."""

    nodes: list[NodeResources]
    cpus_per_task: int
    memory: Memory  # as it was asked for, or the default


class ClusterModel:
    """The twin of a slurm.conf: which jobs the cluster accepts, and what it tells them that they have."""

    is_twin = True  # whether the nodes and their limits are those of a real cluster
    max_running = 256  # jobs that run on this machine at once, however large the cluster

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._admission = Admission(cluster)

    def admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        """Return the partitions in which a job might run. Raises DeniedByDrmException."""
        return self._admission.admit(job)

    def may_requeue(self, job: JobDescriptor) -> bool:
        """Return whether a job runs again after preemption or the failure of a node."""
        if job.requeue is None:
            return self.cluster.job_requeue
        return bool(job.requeue)

    def reserve(self, reservation: Reservation) -> None:
        """Add a reservation, or replace the one of the same name."""
        self.cluster.reservations = {**self.cluster.reservations, reservation.name: reservation}
        self._admission = Admission(self.cluster)  # its cached answers no longer hold

    def partition_names(self, job: JobDescriptor, candidates: Sequence[PartitionCandidate]) -> str:
        """Return the partition field of a job's status."""
        return ",".join([candidate.demand.partition.name for candidate in candidates])

    def resources(self, job: JobDescriptor, run: TaskRun) -> JobResources:
        """Return what a running job has on each of its nodes."""
        nodes = [
            NodeResources(
                name=self.cluster.node_names[number],
                shape=self.cluster.shapes[number],
                cpus=share.cpus,
                charged_cpus=share.charged_cpus,
                cores=run.assigned[number].cores,
                gpus=run.assigned[number].gpus,
                memory=share.use.memory,
            )
            for number, share in run.placement.shares.items()
        ]
        tasks = run.candidate.demand.tasks
        return JobResources(nodes, tasks.cpus_per_task, tasks.memory)


class UnlimitedCluster(ClusterModel):
    """A cluster that grants any request: this machine, as one node of which nothing is ever used up."""

    is_twin = False

    def __init__(self, max_running: int) -> None:
        partition = Partition(name="sim", nodes=1, consumable=Consumable(None, memory=False))
        super().__init__(Cluster(name="sim", node_names=(HOST,), shapes=(Shape(),), partitions={"sim": partition}))
        self.max_running = max_running
        self._demand = Demand(partition=partition, tasks=Tasks(), feature_matches=(FeatureMatch(nodes=1),))

    def admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        return [PartitionCandidate(self._demand, job.time_limit or UNLIMITED, obstacle=None)]

    def partition_names(self, job: JobDescriptor, candidates: Sequence[PartitionCandidate]) -> str:
        return (job.partition or "sim").partition(",")[0]

    def resources(self, job: JobDescriptor, run: TaskRun) -> JobResources:
        """Return just what the job asked for, spread evenly over as many nodes as it asked for."""
        counts = job.counts
        tasks = counts.ntasks or (counts.min_nodes or 1) * (counts.ntasks_per_node or 1)
        node_count = max(counts.min_nodes or 1, ceil_div(tasks, counts.ntasks_per_node or tasks))
        tasks_each, fuller_nodes = divmod(tasks, node_count)
        nodes = []
        if fuller_nodes:
            nodes += [_node_as_asked(job, counts, tasks_each + 1, node_count)] * fuller_nodes
        nodes += [_node_as_asked(job, counts, tasks_each, node_count)] * (node_count - fuller_nodes)
        memory = Memory(job.mem_per_node or 0)
        if job.mem_per_cpu:
            memory = Memory(job.mem_per_cpu, per_cpu=True)
        return JobResources(nodes, counts.cpus_per_task or 1, memory)


def _node_as_asked(job: JobDescriptor, counts: Counts, node_tasks: int, node_count: int) -> NodeResources:
    """Make up a node with exactly what so many of a job's tasks need."""
    gpus = 0
    if job.gpus:
        gpus = ceil_div(job.gpus.count("gpu"), node_count)
    for request, times in ((job.gres, 1), (job.gpus_per_node, 1), (job.gpus_per_task, node_tasks)):
        if request:
            gpus = max(gpus, request.count("gpu") * times)
    cpus = max(counts.min_cpus_per_node or 1, gpus * (job.cpus_per_gpu or 0))
    if not job.overcommit:
        cpus = max(cpus, node_tasks * (counts.cpus_per_task or 1))
    return NodeResources(
        name=HOST,
        shape=Shape(cores=cpus),
        cpus=cpus,
        charged_cpus=cpus,
        cores=(1 << cpus) - 1,
        gpus=(1 << gpus) - 1,
        memory=job.mem_per_node or (job.mem_per_cpu or 0) * cpus or (job.mem_per_gpu or 0) * gpus,
    )
