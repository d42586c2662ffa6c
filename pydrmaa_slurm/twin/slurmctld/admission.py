"""Accept or refuse a job as the controller does, and say what it asks of each of its partitions."""

import copy
import operator
from typing import NamedTuple

import attrs

from ...errors import DeniedByDrmException
from ...model.descriptor import JobDescriptor
from ...model.job_fields import JobFields
from ..allocating.pool import Pool
from ..arithmetic import UNLIMITED
from ..cluster import Cluster, Partition
from ..demand import Demand
from .defaults import demand_of, exceeds_max_mem_per_node
from .refusal import ACCESS_DENIED, BAD_NODE_COUNT, BAD_TIME, NO_SUCH_NODES, TOO_MANY_CPUS, refusal
from .shortage import describe_shortage

_MAX_CACHED = 4096

# Jobs that differ only in these fields ask the same of the nodes.
_NOT_RESOURCES = {
    "command",
    "commands",
    "environment",
    "export",
    "export_file",
    "working_directory",
    "stdin",
    "stdout",
    "stderr",
    "open_mode",
    "name",
    "comment",
    "begin",
    "deadline",
    "dependency",
    "array",
    "bulk_part",
    "nice",
    "mail_types",
    "mail_user",
    "time_limit",
    "time_min",
}
_RESOURCES = [field.name for field in attrs.fields(JobFields) if field.name not in _NOT_RESOURCES]
_resources_of = operator.attrgetter(*_RESOURCES)


class Obstacle(NamedTuple):
    """Why a job can never start in a partition."""

    reason: str  # Slurm's word for the pending job
    cause: str  # our own explanation
    slurm_error: str = ""  # set if EnforcePartLimits makes Slurm refuse the job instead


class PartitionCandidate(NamedTuple):
    """A partition in which an accepted job might run."""

    demand: Demand
    minutes: int  # the job's time limit there
    obstacle: Obstacle | None


class _ResourceCheck(NamedTuple):
    """What a partition makes of a job's resources, whatever its time limit."""

    demand: Demand
    obstacle: Obstacle | None = None
    error: DeniedByDrmException | None = None


class Admission:
    """Checks each submission against the idle cluster, and caches the answers for jobs that ask for the same."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._idle_pool = Pool(cluster)
        self._checks: dict[object, list[_ResourceCheck]] = {}  # by resources
        self._admitted: dict[object, list[PartitionCandidate]] = {}  # by resources and time limits

    def admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        """Return a job's partitions in the order in which they are tried. Raises DeniedByDrmException.

        Check against Slurm's `_job_create`.
        """
        if job.array:
            self._check_array(job.array.indices())
        resources = _resources_of(job)
        key = (resources, job.time_limit, job.time_min)
        if cached := self._admitted.get(key):
            return cached
        if len(self._admitted) + len(self._checks) >= _MAX_CACHED:
            self._admitted = {}
            self._checks = {}
        if resources not in self._checks:
            self._checks[resources] = [self._check_resources(job, each) for each in self._partitions(job)]
        candidates = self._candidates(job, self._checks[resources])
        self._admitted[key] = candidates
        return candidates

    def _candidates(self, job: JobDescriptor, checks: list[_ResourceCheck]) -> list[PartitionCandidate]:
        """Add the time limit to each partition's check, and apply EnforcePartLimits as `_valid_job_part` does."""
        enforce = self._cluster.enforce_part_limits
        candidates = []
        errors = []
        for demand, obstacle, error in checks:
            minutes, too_long = _time_limit(job, demand.partition)
            if too_long and not (obstacle and obstacle.slurm_error):
                obstacle = too_long
            if obstacle and obstacle.slurm_error and enforce != "NO":
                error = refusal(obstacle.slurm_error, obstacle.cause)
                if enforce == "ALL":
                    raise error
            elif too_long:
                error = None  # Slurm does not get as far as looking at the nodes
            if error:
                errors.append(error)
            else:
                candidates.append(PartitionCandidate(demand, minutes, obstacle))
        if not candidates:
            raise copy.copy(errors[0])  # the one in the cache must gather no traceback
        return candidates

    def _check_array(self, indices: list[int]) -> None:
        cluster = self._cluster
        if indices[-1] >= cluster.max_array_size or len(indices) > cluster.max_array_tasks:
            limits = f"indices must be below {cluster.max_array_size}, with at most {cluster.max_array_tasks} tasks"
            raise refusal("Invalid job array specification", limits)

    def _partitions(self, job: JobDescriptor) -> list[Partition]:
        """Return the partitions that a job goes to, highest tier first. Check against Slurm's `_get_job_parts`."""
        cluster = self._cluster
        if job.clusters and {"all", cluster.name}.isdisjoint(job.clusters.lower().split(",")):
            raise DeniedByDrmException(f"the simulated cluster is {cluster.name}, not {job.clusters}")
        if job.reservation and job.reservation not in cluster.reservations:
            known = ", ".join(cluster.reservations) or "none; the simulator reads them from reservations.conf"
            raise refusal("Requested reservation is invalid", f"there is no reservation {job.reservation}: {known}")
        names = job.partition
        if not names and job.reservation:
            names = cluster.reservations[job.reservation].partition
        names = names or cluster.default_partition
        if not names:
            raise refusal("No partition specified or system default partition", "no partition has Default=YES")

        partitions = []
        for name in dict.fromkeys(filter(None, names.split(","))):
            if name not in cluster.partitions:
                cause = f"invalid partition specified: {name}; there are {', '.join(cluster.partitions)}"
                raise refusal("Invalid partition name specified", cause)
            if partition := self._open_partition(name):
                partitions.append(partition)
        if not partitions:
            raise refusal("Required partition not available (inactive or drain)", f"{names} takes no jobs")
        return sorted(partitions, key=lambda partition: -partition.tier)

    def _open_partition(self, name: str) -> Partition | None:
        """Return this partition if it takes jobs, or else the first in its chain of alternates that does."""
        partitions = self._cluster.partitions
        for _ in partitions:  # the chain may be a circle
            partition = partitions.get(name)
            if not partition or partition.state in ("UP", "DOWN"):
                return partition
            name = partition.alternate or ""
        return None

    def _check_resources(self, job: JobDescriptor, partition: Partition) -> _ResourceCheck:
        cluster = self._cluster
        where = f"partition {partition.name}"
        if partition.needs_reservation and not job.reservation:
            raise refusal(ACCESS_DENIED, f"{where} needs --reservation")
        if partition.root_only and job.context.uid:
            raise refusal(ACCESS_DENIED, f"{where} is for root only")
        demand = demand_of(job, cluster, partition)
        if obstacle := _partition_limits(job, demand, cluster):
            return _ResourceCheck(demand, obstacle)

        tested = demand
        if job.prefer:  # a preference must be one that could be met, too
            tested = attrs.evolve(demand, feature_matches=demand.feature_matches[:1])
        if not self._idle_pool.could_ever_hold(tested):
            obstacle = Obstacle("BadConstraints", describe_shortage(tested, cluster, job))
            if job.hold:  # the controller does not look at the nodes for a held job
                return _ResourceCheck(demand, obstacle)
            return _ResourceCheck(demand, obstacle, refusal(NO_SUCH_NODES, obstacle.cause))
        if partition.state == "DOWN":
            return _ResourceCheck(demand, Obstacle("PartitionDown", f"{where} is down"))
        if not self._idle_pool.place(demand):
            cause = "the nodes that Slurm picks cannot hold its tasks and memory"
            return _ResourceCheck(demand, Obstacle("Resources", cause))
        return _ResourceCheck(demand)


def _partition_limits(job: JobDescriptor, demand: Demand, cluster: Cluster) -> Obstacle | None:
    """Return the first limit on CPUs, nodes or memory that a job is past. Check against `_part_access_check`."""
    partition = demand.partition
    counts = job.counts
    nodes = partition.nodes.bit_count()
    where = f"partition {partition.name}"
    cpus = min(cluster.cpus(partition.nodes), nodes * partition.max_cpus_per_node)
    if counts.min_cpus > cpus:
        return Obstacle("PartitionConfig", f"it needs {counts.min_cpus} CPUs, and {where} has {cpus}", TOO_MANY_CPUS)

    fewest = max(1, partition.min_nodes)
    most = min(nodes, partition.max_nodes)
    if demand.min_nodes > most or not fewest <= (counts.max_nodes or fewest) <= partition.max_nodes:
        return Obstacle("PartitionNodeLimit", f"a job in {where} can have {fewest} to {most} nodes", BAD_NODE_COUNT)
    if outside := demand.required & ~partition.nodes:
        raise refusal(NO_SUCH_NODES, f"{cluster.hosts(outside)} is not in {where}")

    if exceeds_max_mem_per_node(demand):
        cause = f"a job in {where} can have at most {partition.max_memory.size} MiB on a node"
        if job.mem_per_node is None and job.mem_per_cpu is None:  # a default is never refused
            return Obstacle("MaxMemPerLimit", cause)
        return Obstacle("MaxMemPerLimit", cause, "Memory required by task is not available")
    return None


def _time_limit(job: JobDescriptor, partition: Partition) -> tuple[int, Obstacle | None]:
    """Return a job's time limit in minutes, and an obstacle if that is above the partition's MaxTime."""
    where = f"partition {partition.name}"
    longest = partition.max_time
    if job.time_limit is not None:
        minutes = job.time_limit or UNLIMITED
    elif partition.default_time == 0:
        raise refusal(BAD_TIME, f"{where} needs --time")
    else:
        minutes = partition.default_time or longest
    if job.time_min and job.time_min > min(minutes, longest):
        raise refusal("Requested time-min is invalid (exceeds some limit)", "--time-min is above the time limit")
    if minutes <= longest or job.time_min:
        return min(minutes, longest), None
    return minutes, Obstacle("PartitionTimeLimit", f"a job in {where} can have at most {longest} minutes", BAD_TIME)
