"""Sets of nodes, cores and GPUs as integers with a bit for each, and counts that round up."""

from collections.abc import Iterable, Iterator

UNLIMITED = 2**62


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def bits_of(indices: Iterable[int]) -> int:
    return sum({1 << index for index in indices})


def ceil_div(total: int, size: int) -> int:
    return -(-total // size)
