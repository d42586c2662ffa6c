"""Why no nodes could ever hold a job, for people."""

from collections.abc import Iterator

from ...model.descriptor import JobDescriptor
from ..arithmetic import ceil_div
from ..cluster import Cluster, Shape
from ..demand import Demand, GresDemand


def describe_shortage(demand: Demand, cluster: Cluster, job: JobDescriptor) -> str:
    """Say what a job needs that its partition does not have: on one node, in all, or in the number of nodes."""
    where = f"partition {demand.partition.name}"
    shapes = cluster.shapes_of(demand.partition.nodes)
    for what, needed, amounts in _needs_on_a_node(demand, job, list(shapes)):
        most = max(amounts, default=0)
        if needed > most:
            return f"it needs {needed} {what} on a node, and no node in {where} has more than {most}"
    for gres in demand.gres:
        needed = gres.total(demand.min_nodes, demand.tasks.min_sockets, demand.ntasks)
        total = sum(_units(gres, shape) * nodes.bit_count() for shape, nodes in shapes.items())
        if needed > total:
            return f"it needs {needed} of {_label(gres)}, and {where} has {total}"
    allowed = max(match.nodes.bit_count() for match in demand.feature_matches)
    if allowed < demand.min_nodes:
        return f"it needs {demand.min_nodes} of the nodes in {where}, and {allowed} are allowed and large enough"
    return f"the {allowed} nodes in {where} that it could use cannot hold its tasks, CPUs, memory and gres together"


def _needs_on_a_node(demand: Demand, job: JobDescriptor, shapes: list[Shape]) -> Iterator[tuple[str, int, list[int]]]:
    """Yield each resource's name, how much of it the job needs on a node, and how much each kind of node has."""
    tasks = demand.tasks
    cpus = max(tasks.min_cpus, ceil_div(demand.min_cpus, demand.max_nodes), demand.gres_cpus_per_node())
    memory = tasks.memory.size
    if tasks.memory.per_cpu:
        memory *= cpus
    yield "CPUs", cpus, [min(shape.cpus, demand.partition.max_cpus_per_node) for shape in shapes]
    yield "MiB", memory, [shape.memory for shape in shapes]
    yield "MiB of temporary disk", job.tmp_disk or 0, [shape.tmp_disk for shape in shapes]
    yield "sockets", tasks.min_sockets, [shape.sockets for shape in shapes]
    yield "cores to a socket", tasks.min_cores, [shape.cores for shape in shapes]
    yield "threads to a core", tasks.threads_per_core, [shape.threads for shape in shapes]
    for gres in demand.gres:
        units = max(gres.per_node, gres.per_task, gres.per_socket * tasks.min_sockets, 1)
        yield f"of {_label(gres)}", units, [_units(gres, shape) for shape in shapes]
        yield "MiB", units * gres.memory, [shape.memory for shape in shapes]


def _units(gres: GresDemand, shape: Shape) -> int:
    return sum(installed.number for installed in shape.gres if gres.matches(installed))


def _label(gres: GresDemand) -> str:
    if gres.type:
        return f"{gres.name}:{gres.type}"
    return gres.name
