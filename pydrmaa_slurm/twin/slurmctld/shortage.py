"""Why no nodes could ever hold a job, for people."""

from collections.abc import Iterator

from ...model.descriptor import JobDescriptor
from ..arithmetic import ceil_div
from ..cluster import Cluster, Shape
from ..demand import Demand


def shortage(demand: Demand, cluster: Cluster, job: JobDescriptor) -> str:
    where = f"partition {demand.partition.name}"
    shapes = cluster.shapes_of(demand.partition.nodes)
    for what, needed, there in _sizes(demand, job, list(shapes)):
        if needed > max(there, default=0):
            return f"it needs {needed} {what} on a node, and no node in {where} has more than {max(there, default=0)}"
    for gres in demand.gres:
        total = sum(
            stock.number * nodes.bit_count()
            for shape, nodes in shapes.items()
            for stock in shape.gres
            if gres.matches(stock)
        )
        if (needed := gres.total(demand.min_nodes, demand.tasks.min_sockets, demand.ntasks)) > total:
            return f"it needs {needed} of {_label(gres.name, gres.type)}, and {where} has {total}"
    allowed = max(choice.nodes.bit_count() for choice in demand.choices)
    if allowed < demand.min_nodes:
        return f"it needs {demand.min_nodes} of the nodes in {where}, and {allowed} are allowed and large enough"
    return f"the {allowed} nodes in {where} that it could use cannot hold its tasks, CPUs, memory and gres together"


def _label(name: str, kind: str | None) -> str:
    return f"{name}:{kind}" if kind else name


def _sizes(demand: Demand, job: JobDescriptor, shapes: list[Shape]) -> Iterator[tuple[str, int, list[int]]]:
    tasks = demand.tasks
    cpus = max(tasks.min_cpus, ceil_div(demand.min_cpus, demand.max_nodes), demand.gres_cpus_per_node())
    yield "CPUs", cpus, [min(shape.cpus, demand.partition.max_cpus_per_node) for shape in shapes]
    yield "MiB", tasks.memory.size * (cpus if tasks.memory.per_cpu else 1), [shape.memory for shape in shapes]
    yield "MiB of temporary disk", job.tmp_disk or 0, [shape.tmp_disk for shape in shapes]
    yield "sockets", tasks.min_sockets, [shape.sockets for shape in shapes]
    yield "cores to a socket", tasks.min_cores, [shape.cores for shape in shapes]
    yield "threads to a core", tasks.threads_per_core, [shape.threads for shape in shapes]
    for gres in demand.gres:
        needed = max(gres.per_node, gres.per_task, gres.per_socket * tasks.min_sockets, 1)
        there = [sum(stock.number for stock in shape.gres if gres.matches(stock)) for shape in shapes]
        yield f"of {_label(gres.name, gres.type)}", needed, there
        yield "MiB", needed * gres.memory, [shape.memory for shape in shapes]
