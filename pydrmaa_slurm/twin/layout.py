"""How a step's tasks are spread over nodes, and how Slurm prints such counts."""

from collections.abc import Iterable, Sequence
from itertools import groupby


def spread(tasks: int, capacities: Sequence[int], *, pack: bool = False) -> list[int]:
    """Return how many tasks each node gets, as Slurm's `_task_layout_block` does.

    Every node gets one first. Then they take a task in turn, or with `pack` fill up in order. When all are full they
    take turns again.
    """
    capacities = [max(1, capacity) for capacity in capacities]
    counts = [0] * len(capacities)
    for index in range(min(tasks, len(counts))):
        counts[index] = 1
    left = tasks - sum(counts)
    while left:
        open_nodes = [index for index, capacity in enumerate(capacities) if counts[index] < capacity]
        if not open_nodes:
            break
        if pack:
            turn = left
        else:  # many rounds of one task each, done at once
            least_free = min(capacities[index] - counts[index] for index in open_nodes)
            turn = max(1, min(least_free, left // len(open_nodes)))
        for index in open_nodes:
            more = min(turn, left, capacities[index] - counts[index])
            counts[index] += more
            left -= more
    for_each, extra = divmod(left, len(counts))
    for index in range(extra):
        counts[index] += 1
    return [count + for_each for count in counts]


def compress_counts(counts: Iterable[int]) -> str:
    """Write counts such as 8, 8, 4 as "8(x2),4", as Slurm's `uint32_compressed_to_str` does."""
    words = []
    for count, group in groupby(counts):
        times = len(list(group))
        if times > 1:
            words.append(f"{count}(x{times})")
        else:
            words.append(str(count))
    return ",".join(words)
