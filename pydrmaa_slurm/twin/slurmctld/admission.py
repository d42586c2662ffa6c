"""Accept or refuse a job as the controller does, and say what it asks of each of its partitions."""

import copy
import operator
import os
from typing import NamedTuple

import attrs

from ...errors import DeniedByDrmException
from ...model.descriptor import JobDescriptor
from ..allocating.pool import Pool
from ..arithmetic import UNLIMITED
from ..cluster import Cluster, Partition
from ..demand import Demand
from .defaults import demand_of, memory_problem
from .refusal import BAD_NODE_COUNT, BAD_TIME, DENIED, NO_SUCH_NODES, refusal
from .shortage import shortage

_REMEMBERED = 4096
_UNRELATED = {
    *("command", "commands", "environment", "export", "export_file"),
    *("working_directory", "stdin", "stdout", "stderr", "open_mode"),
    *("name", "comment", "begin", "deadline", "dependency", "array", "bulk_part", "nice", "mail_types", "mail_user"),
    *("time_limit", "time_min"),
}
_resources = operator.attrgetter(*(field.name for field in attrs.fields(JobDescriptor) if field.name not in _UNRELATED))


class Obstacle(NamedTuple):
    """Why a job that Slurm accepts can never start."""

    reason: str  # Slurm's word
    cause: str
    verdict: str = ""  # the refusal, where EnforcePartLimits makes it one


class PartitionCandidate(NamedTuple):
    """A partition in which a job might run."""

    demand: Demand
    minutes: int  # its time limit there
    obstacle: Obstacle | None


class Admission:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._idle = cluster, Pool(cluster)
        self._admitted: dict[object, list[PartitionCandidate]] = {}
        self._known: dict[object, list[tuple[Demand, Obstacle | None, DeniedByDrmException | None]]] = {}

    def admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        """In the order in which they are tried. Raises DeniedByDrmException."""
        if job.array:
            self._check_array(job.array.indices())
        if not (ways := self._admitted.get(key := (_resources(job), job.time_limit, job.time_min))):
            if len(self._admitted) + len(self._known) >= _REMEMBERED:
                self._admitted, self._known = {}, {}
            ways = self._admitted[key] = self._ways(job, key[0])
        return ways

    def _ways(self, job: JobDescriptor, key: object) -> list[PartitionCandidate]:
        if key not in self._known:
            self._known[key] = [self._weigh(job, partition) for partition in self._partitions(job)]
        ways, refusals = [], []
        for demand, obstacle, refused in self._known[key]:
            minutes, too_long = _time_limit(job, demand.partition)
            obstacle = obstacle if obstacle and obstacle.verdict else too_long or obstacle
            if obstacle and obstacle.verdict and self._cluster.enforce_limits != "NO":
                refused = refusal(obstacle.verdict, obstacle.cause)
                if self._cluster.enforce_limits == "ALL":
                    raise refused
            elif too_long:
                refused = None  # the nodes are not looked at
            if refused:
                refusals.append(refused)
            else:
                ways.append(PartitionCandidate(demand, minutes, obstacle))
        if not ways:
            raise copy.copy(refusals[0])  # the one that is remembered must gather no traceback
        return ways

    def _check_array(self, indices: list[int]) -> None:
        cluster = self._cluster
        if indices[-1] >= cluster.array_size or len(indices) > cluster.array_tasks:
            limits = f"indices must be below {cluster.array_size}, with at most {cluster.array_tasks} tasks"
            raise refusal("Invalid job array specification", limits)

    def _partitions(self, job: JobDescriptor) -> list[Partition]:
        cluster = self._cluster
        if job.clusters and not {"all", cluster.name} & {*job.clusters.lower().split(",")}:
            raise DeniedByDrmException(f"the simulated cluster is {cluster.name}, not {job.clusters}")
        if job.reservation and job.reservation not in cluster.reservations:
            known = ", ".join(cluster.reservations) or "none; the simulator reads them from reservations.conf"
            raise refusal("Requested reservation is invalid", f"there is no reservation {job.reservation}: {known}")
        names = job.partition or (job.reservation and cluster.reservations[job.reservation].partition)
        if not (names := names or cluster.default_partition):
            raise refusal("No partition specified or system default partition", "no partition has Default=YES")
        partitions = []
        for name in dict.fromkeys(filter(None, names.split(","))):
            if name not in cluster.partitions:
                cause = f"invalid partition specified: {name}; there are {', '.join(cluster.partitions)}"
                raise refusal("Invalid partition name specified", cause)
            partitions += self._open(cluster.partitions[name])
        if not partitions:
            raise refusal("Required partition not available (inactive or drain)", f"{names} takes no jobs")
        return sorted(partitions, key=lambda partition: -partition.tier)

    def _open(self, partition: Partition | None) -> list[Partition]:
        """Itself, or the first of its alternates that takes jobs."""
        for _ in self._cluster.partitions:
            if partition and partition.state in ("DRAIN", "INACTIVE"):
                partition = self._cluster.partitions.get(partition.alternate or "")
        return [partition] if partition and partition.state in ("UP", "DOWN") else []

    def _weigh(
        self, job: JobDescriptor, partition: Partition
    ) -> tuple[Demand, Obstacle | None, DeniedByDrmException | None]:
        cluster = self._cluster
        if partition.needs_reservation and not job.reservation:
            raise refusal(DENIED, f"partition {partition.name} needs --reservation")
        if partition.root_only and os.getuid():
            raise refusal(DENIED, f"partition {partition.name} is for root only")
        demand = demand_of(job, cluster, partition)
        if obstacle := _past_limits(job, demand, cluster):
            return demand, obstacle, None
        if too_much := memory_problem(demand):
            asked = (job.mem_per_node, job.mem_per_cpu) != (None, None)
            return (
                demand,
                Obstacle("MaxMemPerLimit", too_much, "Memory required by task is not available" * asked),
                None,
            )
        # A preference must be one that could be met, too.
        tested = attrs.evolve(demand, choices=demand.choices[:1]) if job.prefer else demand
        if not self._idle.could_ever_hold(tested):
            cause = shortage(tested, cluster, job)
            # The controller does not look at the nodes for a held job.
            return demand, Obstacle("BadConstraints", cause), None if job.hold else refusal(NO_SUCH_NODES, cause)
        if partition.state == "DOWN":
            return demand, Obstacle("PartitionDown", f"partition {partition.name} is down"), None
        if not self._idle.place(demand):
            return demand, Obstacle("Resources", "the nodes that Slurm picks cannot hold its tasks and memory"), None
        return demand, None, None


def _past_limits(job: JobDescriptor, demand: Demand, cluster: Cluster) -> Obstacle | None:
    partition, counts = demand.partition, job.counts
    nodes, where = partition.nodes.bit_count(), f"partition {partition.name}"
    if counts.min_cpus > (cpus := min(cluster.cpus(partition.nodes), nodes * partition.max_cpus_per_node)):
        cause = f"it needs {counts.min_cpus} CPUs, and {where} has {cpus}"
        return Obstacle("PartitionConfig", cause, "More processors requested than permitted")
    fewest, most = max(1, partition.min_nodes), min(nodes, partition.max_nodes)
    if demand.min_nodes > most or not fewest <= (counts.max_nodes or fewest) <= partition.max_nodes:
        return Obstacle("PartitionNodeLimit", f"a job in {where} can have {fewest} to {most} nodes", BAD_NODE_COUNT)
    if outside := demand.required & ~partition.nodes:
        raise refusal(NO_SUCH_NODES, f"{cluster.hosts(outside)} is not in {where}")
    return None


def _time_limit(job: JobDescriptor, partition: Partition) -> tuple[int, Obstacle | None]:
    where, longest = f"partition {partition.name}", partition.max_time
    if job.time_limit is None and partition.default_time == 0:
        raise refusal(BAD_TIME, f"{where} needs --time")
    minutes = (partition.default_time or longest) if job.time_limit is None else job.time_limit or UNLIMITED
    if job.time_min and job.time_min > min(minutes, longest):
        raise refusal("Requested time-min is invalid (exceeds some limit)", "--time-min is above the time limit")
    if minutes <= longest or job.time_min:
        return min(minutes, longest), None
    return minutes, Obstacle("PartitionTimeLimit", f"a job in {where} can have at most {longest} minutes", BAD_TIME)
