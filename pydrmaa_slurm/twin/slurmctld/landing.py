"""Where a job would land, for `explain`: its nodes, cores and GPUs, as data and as a picture."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from native_spec_grammar.values.hosts import ranges_of

from ..allocating.pool import CoresAndGpus, Placement, Pool
from ..arithmetic import bits_of, members
from ..cluster import Shape
from .admission import Obstacle, PartitionCandidate

_MAX_PICTURED_NODES = 12
_MAX_DRAWING_WIDTH = 70  # characters; a wider drawing is not lined up with the others
_LEGEND = "# this job's   . free   o other jobs'   s the system's   [ ] a socket's cores"
_NOTHING = CoresAndGpus(0, 0)


@attrs.frozen
class NodeLanding:
    """What a job would get on one node."""

    node: str
    cpus: int
    memory: int  # MiB; 0 where memory is not handed out
    cores: list[int]
    gpus: list[int]


@attrs.frozen(kw_only=True)
class Landing:
    """What would become of a job if it were submitted now. The fields are the keys of `explain --json`."""

    verdict: str  # "starts", "waits", "never starts" or "refused"
    partition: str = ""
    reason: str = ""  # Slurm's, for a job that does not start
    cause: str = ""  # our own explanation
    nodes: Sequence[NodeLanding] = ()  # for one that waits: where it would land on the idle cluster
    picture: Sequence[str] = ()

    @property
    def is_possible(self) -> bool:
        """Whether the job would run, now or later."""
        return self.verdict in ("starts", "waits")

    def lines(self) -> Iterator[str]:
        """Yield the lines that `explain` prints."""
        headline = f"cluster: the job {self.verdict}"
        if self.verdict == "refused":
            headline = "cluster: the job is refused"
        if self.partition:
            headline += f" in partition {self.partition}"
        if self.reason:
            headline += f" ({self.reason})"
        yield headline
        if self.cause:
            yield f"  {self.cause}"
        for line in self.picture:
            yield f"  {line}"


def find_landing(candidates: Sequence[PartitionCandidate], pool: Pool, unavailable: int) -> Landing:
    """Say where an accepted job would go now, or else on the idle cluster. Jobs in the queue are ignored."""
    if placement := _first_placement(candidates, pool, unavailable):
        return _landing(placement, pool.copy(), verdict="starts")
    idle = Pool(pool.cluster)
    if placement := _first_placement(candidates, idle, 0):
        cause = "what it needs is in use or down; on the idle cluster it gets:"
        return _landing(placement, idle, verdict="waits", cause=cause)
    first = candidates[0]
    obstacle = first.obstacle or Obstacle("Resources", cause="")
    partition = first.demand.partition.name
    return Landing(verdict="never starts", partition=partition, reason=obstacle.reason, cause=obstacle.cause)


def _first_placement(candidates: Sequence[PartitionCandidate], pool: Pool, avoid: int) -> Placement | None:
    for candidate in candidates:
        if candidate.obstacle or not pool.has_licenses(candidate.demand):
            continue
        if placement := pool.place(candidate.demand, avoid):
            return placement
    return None


def _landing(placement: Placement, pool: Pool, *, verdict: str, cause: str = "") -> Landing:
    """Take the placement from a pool that is ours to change, and describe the result."""
    assigned = pool.take(placement)
    nodes = {}
    for number, share in placement.shares.items():
        nodes[number] = NodeLanding(
            node=pool.cluster.node_names[number],
            cpus=share.cpus,
            memory=share.use.memory,
            cores=list(members(assigned[number].cores)),
            gpus=list(members(assigned[number].gpus)),
        )
    partition = placement.demand.partition
    picture = list(_picture(pool, partition.nodes, assigned, nodes))
    return Landing(verdict=verdict, partition=partition.name, cause=cause, nodes=list(nodes.values()), picture=picture)


def _picture(
    pool: Pool, partition_nodes: int, assigned: Mapping[int, CoresAndGpus], landings: Mapping[int, NodeLanding]
) -> Iterator[str]:
    """Draw a small partition whole, and of a large one only the job's first nodes."""
    cluster = pool.cluster
    if partition_nodes.bit_count() <= _MAX_PICTURED_NODES:
        shown = list(members(partition_nodes))
    else:
        shown = list(assigned)[:_MAX_PICTURED_NODES]
    drawings = [_drawing(cluster.shapes[number], pool.held[number], assigned.get(number, _NOTHING)) for number in shown]
    name_width = max(len(cluster.node_names[number]) for number in shown)
    drawing_width = min(_MAX_DRAWING_WIDTH, max(map(len, drawings)))
    for number, drawing in zip(shown, drawings, strict=True):
        line = f"{cluster.node_names[number]:{name_width}}  {drawing:{drawing_width}}"
        if number in landings:
            line += f"  {_summary(landings[number])}"
        yield line.rstrip()
    if hidden := assigned.keys() - shown:
        yield f"and {len(hidden)} more: {cluster.hosts(bits_of(hidden)):.200}"
    yield _LEGEND


def _drawing(shape: Shape, held: CoresAndGpus, own: CoresAndGpus) -> str:
    """Draw a node, such as [##oo][....] GPUs #..."""
    drawing = ""
    for socket in range(shape.sockets):
        marks = [_mark(core, own.cores, held.cores, shape.system_cores) for core in members(shape.socket(socket))]
        drawing += f"[{''.join(marks)}]"
    gpus = sum(gres.number for gres in shape.gres if gres.name == "gpu")
    if gpus:
        drawing += " GPUs " + "".join(_mark(gpu, own.gpus, held.gpus) for gpu in range(gpus))
    return drawing


def _mark(index: int, own: int, held: int, system: int = 0) -> str:
    bit = 1 << index
    if bit & own:
        return "#"
    if bit & system:
        return "s"
    if bit & held:
        return "o"
    return "."


def _summary(node: NodeLanding) -> str:
    parts = ["1 CPU" if node.cpus == 1 else f"{node.cpus} CPUs"]
    if node.memory:
        parts.append(f"{node.memory} MiB")
    if node.gpus:
        parts.append(f"GPU {ranges_of(node.gpus)}")
    return ", ".join(parts)
