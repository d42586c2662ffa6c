"""Where in its job a step's tasks go."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from ..arithmetic import UNLIMITED, bits_of, ceil_div, members
from ..layout import spread
from ..slurmctld.models import JobResources, NodeResources
from ..slurmctld.refusal import BAD_GRES, TOO_MANY_CPUS
from .options import CommandError, StepOptions

MAX_TASKS = 4096  # each is a process of this machine
_IMPLY_EXACT = ("exact", "exclusive", "cpus_per_task", "threads_per_core")


class StepNode(NamedTuple):
    """What a step has on one node."""

    position: int  # among the job's nodes
    node: NodeResources  # what the job had free there
    ranks: list[int]  # of the step's tasks there
    cores: int  # a set
    gpus: int  # a set


class StepPlacer:
    """Finds nodes, cores and GPUs for one step. Raises CommandError for a step that its job could never hold."""

    def __init__(self, options: StepOptions, job_number: int, resources: JobResources, pack_nodes: bool) -> None:
        self.overlaps = bool(options.get("overlap"))  # then it shares with the job's other steps
        self._options = options
        self._job_number = job_number
        self._nodes = resources.nodes
        self._ntasks: int = options.get("ntasks", 0)
        self._cpus_per_task: int = options.get("cpus_per_task", 1)
        self._overcommit = bool(options.get("overcommit"))
        self._distribution: str = options.get("distribution", "")
        self._pack = ",pack" in self._distribution or (pack_nodes and "nopack" not in self._distribution)
        # A step that is not exact takes all that its job has on a node.
        self._is_exact = not options.get("whole") and any(options.get(name) for name in _IMPLY_EXACT)
        self._declines_gpus = "gres" in options and not self._gpus_in("gres")
        self._min_nodes, self._max_nodes = self._node_range()
        self._tasks_per_node: int = options.get("ntasks_per_node", 0)
        if self._ntasks and self._ntasks != self._tasks_per_node * self._max_nodes:
            self._tasks_per_node = 0  # srun ignores it
        self._allowed = self._allowed_positions()
        if not self.place(busy=[]):
            raise self._cannot_create(BAD_GRES if self._job_lacks_gpus() else TOO_MANY_CPUS)

    def place(self, busy: Sequence[StepNode]) -> list[StepNode] | None:
        """Return the step's nodes, or None if it must wait for the `busy` ones. Check against `_pick_step_nodes`."""
        free = list(self._nodes)
        if not self.overlaps:
            for other in busy:
                node = free[other.position]
                free[other.position] = node._replace(cores=node.cores & ~other.cores, gpus=node.gpus & ~other.gpus)
        suitable = [position for position in self._allowed if self._suits(free[position], self._nodes[position])]
        positions = suitable[: self._max_nodes]

        if self._overcommit and self._tasks_per_node:
            capacities = [self._tasks_per_node] * len(positions)
        else:
            most = self._tasks_per_node or UNLIMITED
            capacities = [min(self._task_capacity(free[position]), most) for position in positions]
        total = self._ntasks or len(positions) * (self._tasks_per_node or 1)
        if total > MAX_TASKS:
            raise CommandError(f"the simulator starts at most {MAX_TASKS:,} tasks in a step")
        if len(positions) < self._min_nodes or (total > sum(capacities) and not self._overcommit):
            return None

        counts = spread(total, capacities, pack=self._pack)
        ranks_by_node = _assign_ranks(counts, cyclic=self._distribution.startswith("cyclic"))
        step_nodes = []
        for position, ranks in zip(positions, ranks_by_node, strict=True):
            node = free[position]
            wanted_gpus = self._gpus_per_node(len(ranks), len(positions))
            if wanted_gpus > node.gpus.bit_count():
                return None
            gpus = node.gpus  # a step that does not say gets them all
            if wanted_gpus or self._declines_gpus:
                gpus = bits_of(islice(members(node.gpus), wanted_gpus))
            step_nodes.append(StepNode(position, node, ranks, self._pick_cores(node, len(ranks)), gpus))
        return step_nodes

    def _cannot_create(self, why: str) -> CommandError:
        return CommandError(f"Unable to create step for job {self._job_number}: {why}")

    def _hosts_in(self, field: str) -> set[str]:
        if hosts := self._options.get(field):
            return set(hosts.names())
        return set()

    def _gpus_in(self, field: str) -> int:
        if request := self._options.get(field):
            return int(request.count("gpu"))
        return 0

    def _node_range(self) -> tuple[int, int]:
        """Return the fewest and the most nodes that the step may have."""
        allocated = len(self._nodes)
        if nodes := self._options.get("nodes"):
            fewest = nodes.minimum or 1
            most = nodes.maximum or allocated
        else:
            fewest = most = len(self._hosts_in("nodelist")) or allocated
        if fewest > allocated:
            raise CommandError(f"Only allocated {allocated} nodes asked for {fewest}")
        if self._ntasks:
            return min(fewest, self._ntasks), min(most, self._ntasks)
        return fewest, most

    def _allowed_positions(self) -> list[int]:
        """Return the nodes that the step may use. Those that were named come first, and alone if they are enough."""
        named = self._hosts_in("nodelist")
        excluded = self._hosts_in("exclude")
        names = [node.name for node in self._nodes]
        if missing := named.difference(names):
            raise self._cannot_create(f"the job does not have {min(missing)}")
        first = self._options.get("relative", 0)
        positions = [position for position in range(first, len(names)) if names[position] not in excluded]
        allowed = [position for position in positions if names[position] in named]
        if len(named) < self._min_nodes:
            allowed += [position for position in positions if names[position] not in named]
        return allowed

    def _suits(self, free: NodeResources, whole: NodeResources) -> bool:
        """Return whether enough of a node is free for the least that the step would put there."""
        if self._is_exact and not free.cores:
            return False
        if not self._is_exact and free.cores != whole.cores:
            return False
        min_tasks = 1
        if self._tasks_per_node:
            min_tasks = self._tasks_per_node
        elif self._max_nodes == 1 and self._ntasks:
            min_tasks = self._ntasks
        if not self._overcommit and self._task_capacity(free) < min_tasks:
            return False
        return free.gpus.bit_count() >= self._gpus_per_node(1, self._min_nodes)

    def _usable_threads(self, node: NodeResources) -> int:
        return int(min(node.shape.threads, self._options.get("threads_per_core", UNLIMITED)))

    def _task_capacity(self, free: NodeResources) -> int:
        cpus = min(free.cpus, free.cores.bit_count() * self._usable_threads(free))
        return cpus // self._cpus_per_task

    def _gpus_per_node(self, node_tasks: int, nodes: int) -> int:
        """Return the GPUs that the step needs on a node, which is 0 if it does not say."""
        if self._declines_gpus:
            return 0
        return max(
            self._gpus_in("gres"),
            self._gpus_in("gpus_per_node"),
            self._gpus_in("gpus_per_task") * node_tasks,
            ceil_div(self._gpus_in("gpus"), nodes),
        )

    def _job_lacks_gpus(self) -> bool:
        gpus = [node.gpus.bit_count() for node in self._nodes]
        needed_in_all = self._gpus_per_node(self._ntasks, 1)
        needed_on_each = self._gpus_per_node(1, self._min_nodes)
        return needed_in_all > sum(gpus) or needed_on_each > max(gpus)

    def _pick_cores(self, node: NodeResources, tasks: int) -> int:
        """Return the step's set of cores on a node. Check against Slurm's `_pick_step_cores`."""
        if not self._is_exact:
            return node.cores
        threads = self._usable_threads(node)
        if self._cpus_per_task > threads:
            wanted = tasks * ceil_div(self._cpus_per_task, threads)
        else:
            wanted = ceil_div(tasks * self._cpus_per_task, threads)
        shape = node.shape
        by_socket = [list(members(node.cores & shape.socket(socket))) for socket in range(shape.sockets)]
        if ":block" in self._distribution:
            order = list(chain.from_iterable(by_socket))
        else:  # sockets take turns, a task's worth at a time
            turn = max(1, wanted // tasks)
            order = []
            for start in range(0, shape.cores, turn):
                for cores in by_socket:
                    order += cores[start : start + turn]
        return bits_of(order[:wanted])


def _assign_ranks(counts: list[int], *, cyclic: bool) -> list[list[int]]:
    """Number the tasks, given how many each node has: node after node, or with `cyclic` one on each in turn."""
    nodes_by_rank = []
    if cyclic:
        for turn in range(max(counts)):
            nodes_by_rank += [node for node, count in enumerate(counts) if turn < count]
    else:
        for node, count in enumerate(counts):
            nodes_by_rank += [node] * count
    ranks: list[list[int]] = [[] for _ in counts]
    for rank, node in enumerate(nodes_by_rank):
        ranks[node].append(rank)
    return ranks
