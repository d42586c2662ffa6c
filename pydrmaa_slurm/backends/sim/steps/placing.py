"""Where in its job a step's tasks go."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from ....twin.cluster import bits_of, members
from ....twin.layout import spread
from ....twin.refusal import BAD_GRES
from ..models import Grant, NodeGrant
from .options import StepError

MAX_TASKS = 4096  # each is a process of this machine
_TOO_MANY = "More processors requested than permitted"


class Part(NamedTuple):
    """A step on one node."""

    place: int  # among the job's nodes
    node: NodeGrant
    tasks: list[int]
    cores: int
    gpus: int


def place_step(asked: Mapping[str, Any], grant: Grant, busy: Sequence[Part], pack: bool) -> list[Part] | None:
    """None if it must wait for other steps."""
    free = dict(enumerate(grant.nodes))
    for part in () if asked.get("overlap") else busy:
        node = free[part.place]
        free[part.place] = node._replace(cores=node.cores & ~part.cores, gpus=node.gpus & ~part.gpus)
    size = asked.get("cpus_per_task", 1)
    fewest, most = _node_range(asked, len(free))
    per_node = asked.get("ntasks_per_node", 0)
    if asked.get("ntasks", per_node * most) != per_node * most:  # then srun passes over --ntasks-per-node
        per_node = 0
    open_nodes = [
        (place, node)
        for place, node in _allowed(asked, free).items()
        if node.cores and (_is_exact(asked) or node.cores == grant.nodes[place].cores)
        if asked.get("overcommit") or _cpus(asked, node, grant.nodes[place]) >= size * (per_node or 1)
        if node.gpus.bit_count() >= _gpu_count(asked, 1, fewest)
    ]
    if most == 1 and not asked.get("overcommit"):
        needed = size * asked.get("ntasks", 1)
        open_nodes = [(place, node) for place, node in open_nodes if _cpus(asked, node, grant.nodes[place]) >= needed]
    chosen = open_nodes[:most]
    capacities = [_cpus(asked, node, grant.nodes[place]) // size for place, node in chosen]
    if per_node:
        capacities = [per_node if asked.get("overcommit") else min(per_node, each) for each in capacities]
    total = asked.get("ntasks") or len(chosen) * (per_node or 1)
    if total > MAX_TASKS:
        raise StepError(f"the simulator starts at most {MAX_TASKS:,} tasks in a step")
    if len(chosen) >= fewest and (asked.get("overcommit") or total <= sum(capacities)):
        distribution = asked.get("distribution", "")
        counts = spread(total, capacities, pack=",pack" in distribution or (pack and "nopack" not in distribution))
        numbers = _numbers(counts, cyclic=distribution.startswith("cyclic"))
        parts = [
            _part(asked, place, node, tasks, len(chosen)) for (place, node), tasks in zip(chosen, numbers, strict=True)
        ]
        if all(part.gpus.bit_count() >= _gpu_count(asked, len(part.tasks), len(parts)) for part in parts):
            return parts
    if not busy:
        wants_gpus = _gpu_count(asked, total, 1) > sum(node.gpus.bit_count() for node in grant.nodes) or (
            _gpu_count(asked, 1, fewest) > max(node.gpus.bit_count() for node in grant.nodes)
        )
        raise _cannot(asked, BAD_GRES if wants_gpus else _TOO_MANY)
    return None


def _cannot(asked: Mapping[str, Any], why: str) -> StepError:
    return StepError(f"Unable to create step for job {asked['job']}: {why}")


def _is_exact(asked: Mapping[str, Any]) -> bool:
    """Otherwise a step takes all that its job has on a node."""
    return not asked.get("whole") and any(map(asked.get, ("exact", "exclusive", "cpus_per_task", "threads_per_core")))


def _node_range(asked: Mapping[str, Any], nodes: int) -> tuple[int, int]:
    named = len(set(asked["nodelist"].names())) if asked.get("nodelist") else 0
    fewest, most = (
        (asked["nodes"].minimum, asked["nodes"].maximum or nodes) if "nodes" in asked else (named or nodes,) * 2
    )
    if fewest > nodes:
        raise StepError(f"Only allocated {nodes} nodes asked for {fewest}")
    tasks = asked.get("ntasks", most)
    return max(1, min(fewest, tasks)), max(1, min(most, tasks))


def _allowed(asked: Mapping[str, Any], nodes: dict[int, NodeGrant]) -> dict[int, NodeGrant]:
    named, excluded = (set(asked[field].names()) if asked.get(field) else set() for field in ("nodelist", "exclude"))
    if missing := named - {node.name for node in nodes.values()}:
        raise _cannot(asked, f"the job does not have {min(missing)}")
    first = int(asked["relative"]) if str(asked.get("relative")).isdecimal() else 0
    allowed = [(place, node) for place, node in nodes.items() if node.name not in excluded and place >= first]
    if named and len(named) >= (asked["nodes"].minimum if "nodes" in asked else 0):
        allowed = [(place, node) for place, node in allowed if node.name in named]
    return dict(sorted(allowed, key=lambda pair: pair[1].name not in named))


def _cpus(asked: Mapping[str, Any], free: NodeGrant, whole: NodeGrant) -> int:
    return min(whole.cpus, free.cores.bit_count() * _threads(asked, free))


def _threads(asked: Mapping[str, Any], node: NodeGrant) -> int:
    return int(min(node.shape.threads, asked.get("threads_per_core", node.shape.threads)))


def _declines_gres(asked: Mapping[str, Any]) -> bool:
    return bool(asked.get("gres")) and not asked["gres"].count("gpu")


def _gpu_count(asked: Mapping[str, Any], tasks: int, nodes: int) -> int:
    """On each node; 0 if the step does not say."""
    if _declines_gres(asked):
        return 0
    counts = {
        field: asked[field].count("gpu") if asked.get(field) else 0
        for field in ("gres", "gpus", "gpus_per_node", "gpus_per_task")
    }
    return int(
        max(counts["gres"], counts["gpus_per_node"], counts["gpus_per_task"] * tasks, -(-counts["gpus"] // nodes))
    )


def _numbers(counts: list[int], *, cyclic: bool) -> list[list[int]]:
    rounds = [[place] * count for place, count in enumerate(counts)]
    numbers: list[list[int]] = [[] for _ in counts]
    places = [place for place in chain(*zip_longest(*rounds) if cyclic else rounds) if place is not None]
    for number, place in enumerate(places):
        numbers[place].append(number)
    return numbers


def _part(asked: Mapping[str, Any], place: int, node: NodeGrant, tasks: list[int], nodes: int) -> Part:
    cores, gpus, shape = node.cores, node.gpus, node.shape
    if _is_exact(asked):
        size, threads = asked.get("cpus_per_task", 1), _threads(asked, node)
        wanted = len(tasks) * -(-size // threads) if size > threads else -(-len(tasks) * size // threads)
        by_socket = [list(members(cores & shape.socket(socket))) for socket in range(shape.sockets)]
        if ":block" not in asked.get("distribution", ""):  # sockets take turns, a task's worth at a time
            turn = max(1, wanted // len(tasks))
            by_socket = [each[start : start + turn] for start in range(0, shape.cores, turn) for each in by_socket]
        cores = bits_of(islice(chain(*by_socket), wanted))
    if count := _gpu_count(asked, len(tasks), nodes):
        gpus = bits_of(islice(members(gpus), count))
    return Part(place, node, tasks, cores, 0 if _declines_gres(asked) else gpus)
