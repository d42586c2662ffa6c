"""Where in its job a step's tasks go."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from ..arithmetic import UNLIMITED, bits_of, ceil_div, members
from ..layout import spread
from ..slurmctld.models import JobResources, NodeResources
from ..slurmctld.refusal import BAD_GRES
from .options import StepError

MAX_TASKS = 4096  # each is a process of this machine


class StepNode(NamedTuple):
    """A step on one node."""

    place: int  # among the job's nodes
    node: NodeResources
    tasks: list[int]
    cores: int
    gpus: int


class StepPlacer:
    """Raises StepError for one that its job could never hold."""

    def __init__(self, asked: Mapping[str, Any], job: int, grant: JobResources, pack: bool) -> None:
        self._asked, self._job, self._nodes = asked, job, grant.nodes
        self._ntasks: int = asked.get("ntasks", 0)
        self._size: int = asked.get("cpus_per_task", 1)
        self._overcommit, self._distribution = bool(asked.get("overcommit")), asked.get("distribution", "")
        self._pack = ",pack" in self._distribution or (pack and "nopack" not in self._distribution)
        # Otherwise it takes all that its job has on a node.
        self._is_exact = not asked.get("whole") and any(
            map(asked.get, ("exact", "exclusive", "cpus_per_task", "threads_per_core"))
        )
        self._declines_gres = "gres" in asked and not self._gpus_in("gres")
        self._fewest, self._most = self._node_range()
        per_node: int = asked.get("ntasks_per_node", 0)
        self._per_node = per_node if self._ntasks in (0, per_node * self._most) else 0  # else srun passes over it
        self._allowed = self._allowed_places()
        if not self.place([]):
            gpus = [node.gpus.bit_count() for node in self._nodes]
            lacks_gpus = self._gpus(self._ntasks, 1) > sum(gpus) or self._gpus(1, self._fewest) > max(gpus)
            raise self._cannot(BAD_GRES if lacks_gpus else "More processors requested than permitted")

    def place(self, busy: Sequence[StepNode]) -> list[StepNode] | None:
        """None if it must wait for other steps."""
        free = list(self._nodes)
        for part in () if self._asked.get("overlap") else busy:
            node = free[part.place]
            free[part.place] = node._replace(cores=node.cores & ~part.cores, gpus=node.gpus & ~part.gpus)
        places = [place for place in self._allowed if self._suits(free[place], self._nodes[place])][: self._most]
        capacities = [min(self._capacity(free[place]), self._per_node or UNLIMITED) for place in places]
        if self._overcommit and self._per_node:
            capacities = [self._per_node] * len(places)
        total = self._ntasks or len(places) * (self._per_node or 1)
        if total > MAX_TASKS:
            raise StepError(f"the simulator starts at most {MAX_TASKS:,} tasks in a step")
        if len(places) < self._fewest or (total > sum(capacities) and not self._overcommit):
            return None
        numbers = _numbers(spread(total, capacities, pack=self._pack), cyclic=self._distribution.startswith("cyclic"))
        parts = []
        for place, tasks in zip(places, numbers, strict=True):
            node, wanted = free[place], self._gpus(len(tasks), len(places))
            if wanted > node.gpus.bit_count():
                return None
            gpus = bits_of(islice(members(node.gpus), wanted)) if wanted or self._declines_gres else node.gpus
            parts.append(StepNode(place, node, tasks, self._cores(node, len(tasks)), gpus))
        return parts

    def _cannot(self, why: str) -> StepError:
        return StepError(f"Unable to create step for job {self._job}: {why}")

    def _hosts(self, field: str) -> set[str]:
        return set(self._asked[field].names()) if self._asked.get(field) else set()

    def _node_range(self) -> tuple[int, int]:
        there = len(self._nodes)
        fewest = most = len(self._hosts("nodelist")) or there
        if nodes := self._asked.get("nodes"):
            fewest, most = nodes.minimum or 1, nodes.maximum or there
        if fewest > there:
            raise StepError(f"Only allocated {there} nodes asked for {fewest}")
        return min(fewest, self._ntasks or fewest), min(most, self._ntasks or most)

    def _allowed_places(self) -> list[int]:
        """The nodes that were named come first, and alone if they are enough."""
        named, excluded, names = self._hosts("nodelist"), self._hosts("exclude"), [node.name for node in self._nodes]
        if missing := named.difference(names):
            raise self._cannot(f"the job does not have {min(missing)}")
        places = [place for place in range(self._asked.get("relative", 0), len(names)) if names[place] not in excluded]
        others = [] if len(named) >= self._fewest else [place for place in places if names[place] not in named]
        return [place for place in places if names[place] in named] + others

    def _suits(self, free: NodeResources, whole: NodeResources) -> bool:
        tasks = self._per_node or (self._most == 1 and self._ntasks) or 1
        return (
            bool(free.cores if self._is_exact else free.cores == whole.cores)
            and (self._overcommit or self._capacity(free) >= tasks)
            and free.gpus.bit_count() >= self._gpus(1, self._fewest)
        )

    def _threads(self, node: NodeResources) -> int:
        return int(min(node.shape.threads, self._asked.get("threads_per_core", UNLIMITED)))

    def _capacity(self, free: NodeResources) -> int:
        """In tasks."""
        return min(free.cpus, free.cores.bit_count() * self._threads(free)) // self._size

    def _gpus_in(self, field: str) -> int:
        return int(self._asked[field].count("gpu")) if self._asked.get(field) else 0

    def _gpus(self, tasks: int, nodes: int) -> int:
        """On each node; 0 if the step does not say."""
        shares = self._gpus_in("gpus_per_task") * tasks, ceil_div(self._gpus_in("gpus"), nodes)
        return 0 if self._declines_gres else max(self._gpus_in("gres"), self._gpus_in("gpus_per_node"), *shares)

    def _cores(self, node: NodeResources, tasks: int) -> int:
        if not self._is_exact:
            return node.cores
        size, threads, shape = self._size, self._threads(node), node.shape
        wanted = tasks * ceil_div(size, threads) if size > threads else ceil_div(tasks * size, threads)
        groups = [list(members(node.cores & shape.socket(socket))) for socket in range(shape.sockets)]
        if ":block" not in self._distribution:  # sockets take turns, a task's worth at a time
            turn = max(1, wanted // tasks)
            groups = [each[start : start + turn] for start in range(0, shape.cores, turn) for each in groups]
        return bits_of(islice(chain(*groups), wanted))


def _numbers(counts: list[int], *, cyclic: bool) -> list[list[int]]:
    """The ranks on each node."""
    blocks = [[place] * count for place, count in enumerate(counts)]
    places = [place for place in chain(*zip_longest(*blocks) if cyclic else blocks) if place is not None]
    numbers: list[list[int]] = [[] for _ in counts]
    for number, place in enumerate(places):
        numbers[place].append(number)
    return numbers
