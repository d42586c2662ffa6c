"""Arithmetic on bit sets and counts. A set of nodes, cores or GPUs is an integer with a bit for each member."""

from collections.abc import Iterable, Iterator

UNLIMITED = 2**62
ALL_NODES = -1  # the set with every bit on


def members(bits: int) -> Iterator[int]:
    """Yield the numbers in a set, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def bits_of(indices: Iterable[int]) -> int:
    """Return the set of these numbers."""
    return sum({1 << index for index in indices})


def ceil_div(total: int, size: int) -> int:
    """Divide, rounding up."""
    return -(-total // size)
