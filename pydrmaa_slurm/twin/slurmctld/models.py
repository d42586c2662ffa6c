"""The two clusters that can be simulated: the twin of a slurm.conf, and one that grants any request."""

import socket
from typing import NamedTuple

from ...model.descriptor import JobDescriptor
from ..arithmetic import UNLIMITED, ceil_div
from ..cluster import Cluster, Consumable, Memory, Partition, Reservation, Shape
from ..demand import Demand, FeatureMatch, Tasks
from .admission import Admission, PartitionCandidate
from .records import TaskRun

HOST = socket.gethostname().partition(".")[0]


class NodeResources(NamedTuple):
    name: str
    shape: Shape
    cpus: int  # as the job is told
    charged_cpus: int
    cores: int  # a set
    gpus: int  # a set
    memory: int


class JobResources(NamedTuple):
    """What a running job has."""

    nodes: list[NodeResources]
    cpus_per_task: int
    memory: Memory


class ClusterModel:
    enforces = True
    processes = 256  # jobs that run on this machine at once, however large the cluster

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._admission = Admission(cluster)

    def admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        return self._admission.admit(job)

    def may_requeue(self, job: JobDescriptor) -> bool:
        return self.cluster.requeues if job.requeue is None else bool(job.requeue)

    def reserve(self, reservation: Reservation) -> None:
        self.cluster.reservations = {**self.cluster.reservations, reservation.name: reservation}
        self._admission = Admission(self.cluster)

    def partition(self, job: JobDescriptor, *ways: PartitionCandidate) -> str:
        return ",".join([way.demand.partition.name for way in ways])

    def grant(self, job: JobDescriptor, run: TaskRun) -> JobResources:
        names, shapes, tasks = self.cluster.node_names, self.cluster.shapes, run.way.demand.tasks
        nodes = [
            NodeResources(names[number], shapes[number], cpus, charged, *run.holdings[number], use.memory)
            for number, (use, cpus, charged) in run.placement.shares.items()
        ]
        return JobResources(nodes, tasks.cpus_per_task, tasks.memory)


class UnlimitedCluster(ClusterModel):
    """This machine, as a node of which nothing is ever used up."""

    enforces = False

    def __init__(self, processes: int) -> None:
        partition = Partition(name="sim", nodes=1, consumable=Consumable(None, memory=False))
        super().__init__(Cluster(name="sim", node_names=(HOST,), shapes=(Shape(),), partitions={"sim": partition}))
        self.processes = processes
        self._demand = Demand(partition=partition, tasks=Tasks(), choices=(FeatureMatch(1),))

    def admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        return [PartitionCandidate(self._demand, job.time_limit or UNLIMITED, None)]

    def partition(self, job: JobDescriptor, *ways: PartitionCandidate) -> str:
        return (job.partition or "sim").partition(",")[0]

    def grant(self, job: JobDescriptor, run: TaskRun) -> JobResources:
        """The request, spread evenly over the nodes asked for."""
        counts = job.counts
        tasks = counts.ntasks or (counts.min_nodes or 1) * (counts.ntasks_per_node or 1)
        nodes = max(counts.min_nodes or 1, ceil_div(tasks, counts.ntasks_per_node or tasks))

        def node(node_tasks: int) -> NodeResources:
            requests = ((job.gres, 1), (job.gpus_per_node, 1), (job.gpus_per_task, node_tasks))
            on_node = [request.count("gpu") * times for request, times in requests if request]
            gpus = max([ceil_div(job.gpus.count("gpu"), nodes) if job.gpus else 0, *on_node])
            for_tasks = 1 if job.overcommit else node_tasks * (counts.cpus_per_task or 1)
            cpus = max(for_tasks, counts.min_cpus_per_node or 1, gpus * (job.cpus_per_gpu or 0))
            memory = job.mem_per_node or (job.mem_per_cpu or 0) * cpus or (job.mem_per_gpu or 0) * gpus
            return NodeResources(HOST, Shape(cores=cpus), cpus, cpus, (1 << cpus) - 1, (1 << gpus) - 1, memory)

        share, extra = divmod(tasks, nodes)
        grants = ([node(share + 1)] * extra if extra else []) + [node(share)] * (nodes - extra)
        memory = Memory(job.mem_per_cpu, per_cpu=True) if job.mem_per_cpu else Memory(job.mem_per_node or 0)
        return JobResources(grants, counts.cpus_per_task or 1, memory)
