"""How a step's tasks are spread over nodes, and how Slurm prints such counts."""

from collections.abc import Iterable, Sequence
from itertools import groupby


def spread(tasks: int, capacities: Sequence[int], *, pack: bool = False) -> list[int]:
    """Nodes take a task in turn, or with `pack` fill up in order; when all are full they take turns again."""
    capacities = [max(1, each) for each in capacities]
    counts = [int(index < tasks) for index in range(len(capacities))]
    left = tasks - sum(counts)
    while left and (open_nodes := [index for index, each in enumerate(capacities) if counts[index] < each]):
        room = min(capacities[index] - counts[index] for index in open_nodes)
        turn = left if pack else max(1, min(room, left // len(open_nodes)))
        for index in open_nodes:
            more = min(turn, left, capacities[index] - counts[index])
            counts[index] += more
            left -= more
    each, extra = divmod(left, len(counts))
    return [count + each + (index < extra) for index, count in enumerate(counts)]


def repeats(counts: Iterable[int]) -> str:
    """Such as 8(x2),4."""
    runs = ((count, len(list(group))) for count, group in groupby(counts))
    return ",".join(f"{count}(x{times})" if times > 1 else str(count) for count, times in runs)
