"""Where a job would land, as data and as a picture."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from native_spec_grammar.values.hosts import ranges_of

from ..allocating.pool import CoresAndGpus, Pool
from ..arithmetic import bits_of, members
from ..cluster import Shape
from .admission import PartitionCandidate

_PICTURED = 12  # nodes
_KEY = "# this job's   . free   o other jobs'   s the system's   [ ] a socket's cores"


@attrs.frozen
class NodeLanding:
    node: str
    cpus: int
    memory: int  # MiB; 0 where memory is not handed out
    cores: list[int]
    gpus: list[int]


@attrs.frozen(kw_only=True)
class Landing:
    verdict: str  # "starts", "waits", "never starts" or "refused"
    partition: str = ""
    reason: str = ""  # Slurm's, for a job that does not start
    cause: str = ""
    nodes: Sequence[NodeLanding] = ()  # for one that waits: where it would land on the idle cluster
    picture: Sequence[str] = ()

    @property
    def is_possible(self) -> bool:
        return self.verdict in ("starts", "waits")

    def lines(self) -> Iterator[str]:
        where = f" in partition {self.partition}" if self.partition else ""
        yield (
            f"cluster: the job {'is ' * (self.verdict == 'refused')}{self.verdict}{where}"
            + f" ({self.reason})" * bool(self.reason)
        )
        yield from (f"  {line}" for line in (*filter(None, [self.cause]), *self.picture))


def landing(ways: Sequence[PartitionCandidate], pool: Pool, down: int) -> Landing:
    """Without regard to the queue."""
    for verdict, state, avoid in (("starts", pool.copy(), down), ("waits", Pool(pool.cluster), 0)):
        for way in ways:
            if not way.obstacle and state.has_licenses(way.demand) and (placement := state.place(way.demand, avoid)):
                own, names = state.take(placement), pool.cluster.node_names
                nodes = [
                    NodeLanding(
                        names[number], cpus, use.memory, [*members(own[number].cores)], [*members(own[number].gpus)]
                    )
                    for number, (use, cpus, _) in placement.shares.items()
                ]
                return Landing(
                    verdict=verdict,
                    partition=way.demand.partition.name,
                    cause=""
                    if verdict == "starts"
                    else "what it needs is in use or down; on the idle cluster it gets:",
                    nodes=nodes,
                    picture=list(_picture(state, way.demand.partition.nodes, own, nodes)),
                )
    reason, cause, _ = ways[0].obstacle or ("Resources", "", "")
    return Landing(verdict="never starts", partition=ways[0].demand.partition.name, reason=reason, cause=cause)


def _picture(
    pool: Pool, partition: int, own: Mapping[int, CoresAndGpus], landings: Sequence[NodeLanding]
) -> Iterator[str]:
    """A small partition whole, and of a large one only the job's first nodes."""
    cluster, by_name = pool.cluster, {each.node: each for each in landings}
    shown = list(members(partition)) if partition.bit_count() <= _PICTURED else list(own)[:_PICTURED]
    names = [cluster.node_names[number] for number in shown]
    drawings = [
        _drawing(cluster.shapes[number], pool.held[number], own.get(number, CoresAndGpus(0, 0))) for number in shown
    ]
    name_width, width = max(map(len, names)), min(70, max(map(len, drawings)))
    for name, drawing in zip(names, drawings, strict=True):
        yield f"{name:{name_width}}  {drawing:{width}}  {_summary(by_name[name]) if name in by_name else ''}".rstrip()
    if hidden := len(own.keys() - shown):
        yield f"and {hidden} more: {cluster.hosts(bits_of(own.keys() - shown)):.200}"
    yield _KEY


def _drawing(shape: Shape, held: CoresAndGpus, own: CoresAndGpus) -> str:
    def mark(index: int, mine: int, taken: int, kept: int = 0) -> str:
        return next((sign for sign, bits in (("#", mine), ("s", kept), ("o", taken)) if bits >> index & 1), ".")

    cores = "".join(
        mark(core, own.cores, held.cores, shape.system_cores) for core in range(shape.sockets * shape.cores)
    )
    gpus = "".join(
        mark(gpu, own.gpus, held.gpus) for gpu in range(sum(each.number for each in shape.gres if each.name == "gpu"))
    )
    sockets = [f"[{cores[start : start + shape.cores]}]" for start in range(0, len(cores), shape.cores)]
    return "".join(sockets) + f" GPUs {gpus}" * bool(gpus)


def _summary(node: NodeLanding) -> str:
    parts = [
        f"{node.cpus} CPU{'s' * (node.cpus != 1)}",
        node.memory and f"{node.memory} MiB",
        node.gpus and f"GPU {ranges_of(node.gpus)}",
    ]
    return ", ".join(str(part) for part in parts if part)
