"""A job's GPU and gres options as one demand for each resource, checked as sbatch and the controller check them."""

from collections.abc import Iterator

from ...model.counts import Counts
from ...model.descriptor import JobDescriptor
from ..cluster import Cluster, Partition
from ..demand import GresDemand
from .refusal import BAD_GRES, refusal

_SCOPES = {"gpus": "per_job", "gpus_per_node": "per_node", "gres": "per_node"}
_SCOPES |= {"gpus_per_socket": "per_socket", "gpus_per_task": "per_task"}


def gres_demands(job: JobDescriptor, counts: Counts, cluster: Cluster, partition: Partition) -> tuple[GresDemand, ...]:
    asked = _asked(job, counts)
    if cluster.select in ("linear", "cons_res") and (
        job.cpus_per_gpu or job.mem_per_gpu or any({*each} - {"per_node"} for each in asked.values())
    ):
        raise refusal("Requested GRES option unsupported by configured SelectType plugin", "only --gres can be used")
    if not any(name == "gpu" for name, _ in asked) and (job.mem_per_gpu or job.ntasks_per_gpu):
        raise refusal(BAD_GRES, "--mem-per-gpu and --ntasks-per-gpu need a number of GPUs")
    if job.cpus_per_gpu and job.cpus_per_task:
        raise refusal(BAD_GRES, "--cpus-per-gpu is mutually exclusive with --cpus-per-task")
    demands = []
    for (name, kind), scopes in asked.items():
        if name not in cluster.gres_types:
            raise refusal(
                BAD_GRES, f"{name} is not one of GresTypes: {', '.join(sorted(cluster.gres_types)) or 'none'}"
            )
        demand = GresDemand(name, kind, **scopes)
        if problem := next(_contradictions(demand, job, counts), None):
            raise refusal(BAD_GRES, f"for {name}, {problem}")
        if name == "gpu":
            has_memory = (job.mem_per_node, job.mem_per_cpu) != (None, None)
            demand = demand._replace(
                cpus=job.cpus_per_gpu or (0 if job.cpus_per_task else partition.cpus_per_gpu),
                memory=job.mem_per_gpu or (0 if has_memory else partition.mem_per_gpu),
                tasks=job.ntasks_per_gpu or 0,
            )
        demands.append(demand._replace(per_job=demand.per_job or demand.per_task * (counts.ntasks or 0)))
    return tuple(demands)


def _asked(job: JobDescriptor, counts: Counts) -> dict[tuple[str, str | None], dict[str, int]]:
    asked: dict[tuple[str, str | None], dict[str, int]] = {}
    for field, scope in _SCOPES.items():
        for item in request.items if (request := getattr(job, field)) else ():
            if item.count:
                asked.setdefault((item.name, item.type and item.type.lower()), {})[scope] = item.count
    for name, kind in list(asked):
        if kind is None and (typed := [key for key in asked if key[0] == name and key[1]]):
            untyped = asked.pop((name, None))  # it adds to each type
            asked |= {key: untyped | asked[key] for key in typed}
    if job.ntasks_per_gpu and counts.ntasks and not any(name == "gpu" for name, _ in asked):
        asked["gpu", None] = {"per_job": max(1, counts.ntasks // job.ntasks_per_gpu)}
    return asked


def _contradictions(gres: GresDemand, job: JobDescriptor, counts: Counts) -> Iterator[str]:
    sizes = {"job": gres.per_job, "node": gres.per_node, "socket": gres.per_socket, "task": gres.per_task}
    given = {
        ("job", "task"): job.ntasks,
        ("node", "socket"): counts.sockets_per_node,
        ("node", "task"): job.ntasks_per_node,
        ("socket", "task"): job.ntasks_per_socket,
        ("job", "node"): None,
    }
    for (outer, inner), number in given.items():
        if sizes[outer] and sizes[inner] and sizes[outer] != sizes[inner] * (number or sizes[outer] // sizes[inner]):
            yield f"{sizes[outer]} for each {outer} does not go with {sizes[inner]} for each {inner}"
    fewest, most = (job.nodes.minimum, job.nodes.maximum) if job.nodes else (0, 0)
    if gres.per_job and gres.per_node and not fewest <= gres.per_job // gres.per_node <= (most or gres.per_job):
        yield f"{gres.per_job} in all and {gres.per_node} for each node does not go with --nodes"
    if gres.per_socket and not counts.sockets_per_node:
        yield "a number for each socket needs --sockets-per-node"
    if gres.per_task and not counts.ntasks:
        yield "a number for each task needs --ntasks or --gpus"
    if job.ntasks_per_gpu and (counts.ntasks or 0) % job.ntasks_per_gpu:
        yield "--ntasks is not a multiple of --ntasks-per-gpu"
    if 0 < (gres.per_job or gres.per_task * (counts.ntasks or 0)) < (counts.min_nodes or 0):
        yield "there would be fewer than one for each node"
