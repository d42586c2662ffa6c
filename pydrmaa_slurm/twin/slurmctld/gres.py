"""A job's GPU and gres options as one demand for each resource, checked as sbatch and the controller check them."""

from ...model.counts import Counts
from ...model.descriptor import JobDescriptor
from ..cluster import Cluster, Partition
from ..demand import GresDemand
from .refusal import BAD_GRES, refusal

# The field of a GresDemand that each field of a descriptor sets.
_SCOPES = {
    "gpus": "per_job",
    "gpus_per_node": "per_node",
    "gres": "per_node",
    "gpus_per_socket": "per_socket",
    "gpus_per_task": "per_task",
}

_Requests = dict[tuple[str, str | None], dict[str, int]]  # by name and type: the count for each scope


def gres_demands(job: JobDescriptor, counts: Counts, cluster: Cluster, partition: Partition) -> tuple[GresDemand, ...]:
    """Return what a job asks of each generic resource. Check against Slurm's `gres_job_state_validate`."""
    requests = _requests(job, counts)
    if cluster.select_plugin in ("linear", "cons_res") and _needs_cons_tres(job, requests):
        raise refusal("Requested GRES option unsupported by configured SelectType plugin", "only --gres can be used")
    if (job.mem_per_gpu or job.ntasks_per_gpu) and not _has_gpus(requests):
        raise refusal(BAD_GRES, "--mem-per-gpu and --ntasks-per-gpu need a number of GPUs")
    if job.cpus_per_gpu and job.cpus_per_task:
        raise refusal(BAD_GRES, "--cpus-per-gpu is mutually exclusive with --cpus-per-task")
    demands = []
    for (name, gres_type), scopes in requests.items():
        if name not in cluster.gres_types:
            known = ", ".join(sorted(cluster.gres_types)) or "none"
            raise refusal(BAD_GRES, f"{name} is not one of GresTypes: {known}")
        demand = GresDemand(name, gres_type, **scopes)
        if problem := _contradiction(demand, job, counts):
            raise refusal(BAD_GRES, f"for {name}, {problem}")
        if name == "gpu":
            demand = _with_gpu_options(demand, job, partition)
        demands.append(demand._replace(per_job=demand.per_job or demand.per_task * (counts.ntasks or 0)))
    return tuple(demands)


def _requests(job: JobDescriptor, counts: Counts) -> _Requests:
    requests: _Requests = {}
    for field, scope in _SCOPES.items():
        listed = getattr(job, field)
        if not listed:
            continue
        for item in listed.items:
            if item.count:
                gres_type = item.type and item.type.lower()
                requests.setdefault((item.name, gres_type), {})[scope] = item.count
    # A request without a type adds to each request with one.
    for name in [name for name, gres_type in requests if gres_type is None]:
        typed = [(other, gres_type) for other, gres_type in requests if other == name and gres_type]
        if typed:
            untyped = requests.pop((name, None))
            for key in typed:
                requests[key] = untyped | requests[key]
    if job.ntasks_per_gpu and counts.ntasks and not _has_gpus(requests):
        requests["gpu", None] = {"per_job": max(1, counts.ntasks // job.ntasks_per_gpu)}
    return requests


def _has_gpus(requests: _Requests) -> bool:
    return any(name == "gpu" for name, _ in requests)


def _needs_cons_tres(job: JobDescriptor, requests: _Requests) -> bool:
    if job.cpus_per_gpu or job.mem_per_gpu:
        return True
    return any(scopes.keys() != {"per_node"} for scopes in requests.values())


def _with_gpu_options(demand: GresDemand, job: JobDescriptor, partition: Partition) -> GresDemand:
    """Add the CPUs, memory and tasks for each GPU. The partition's defaults yield to any request of the job's."""
    cpus = job.cpus_per_gpu or 0
    if not cpus and not job.cpus_per_task:
        cpus = partition.cpus_per_gpu
    memory = job.mem_per_gpu or 0
    if not memory and job.mem_per_node is None and job.mem_per_cpu is None:
        memory = partition.mem_per_gpu
    return demand._replace(cpus=cpus, memory=memory, tasks=job.ntasks_per_gpu or 0)


def _contradiction(gres: GresDemand, job: JobDescriptor, counts: Counts) -> str | None:
    """Describe the first way in which a job's counts do not fit together. Check against Slurm's `_test_gres_cnt`."""
    units = {"job": gres.per_job, "node": gres.per_node, "socket": gres.per_socket, "task": gres.per_task}
    ratios = {  # how many of the inner the job asks for in each of the outer
        ("job", "task"): job.ntasks,
        ("node", "socket"): counts.sockets_per_node,
        ("node", "task"): job.ntasks_per_node,
        ("socket", "task"): job.ntasks_per_socket,
        ("job", "node"): None,
    }
    for (outer, inner), asked_ratio in ratios.items():
        if units[outer] and units[inner]:
            ratio = asked_ratio or units[outer] // units[inner]
            if units[outer] != units[inner] * ratio:
                return f"{units[outer]} for each {outer} does not go with {units[inner]} for each {inner}"
    if gres.per_job and gres.per_node and job.nodes:
        nodes = gres.per_job // gres.per_node
        if not job.nodes.minimum <= nodes <= (job.nodes.maximum or nodes):
            return f"{gres.per_job} in all and {gres.per_node} for each node does not go with --nodes"
    ntasks = counts.ntasks or 0
    if gres.per_socket and not counts.sockets_per_node:
        return "a number for each socket needs --sockets-per-node"
    if gres.per_task and not ntasks:
        return "a number for each task needs --ntasks or --gpus"
    if job.ntasks_per_gpu and ntasks % job.ntasks_per_gpu:
        return "--ntasks is not a multiple of --ntasks-per-gpu"
    total = gres.per_job or gres.per_task * ntasks
    if 0 < total < (counts.min_nodes or 0):
        return "there would be fewer than one for each node"
    return None
