"""Fit a bulk into job arrays that the cluster will take."""

from collections.abc import Iterator

import attrs

from native_spec_grammar import Array
from native_spec_grammar.limits import MAX_ARRAY_TASKS

from ..backends.base import Traits
from ..errors import InvalidArgumentException
from ..model.descriptor import BulkPart, JobDescriptor

_LARGEST_INDEX = 2**31 - 1


def bulk_indices(begin: int, end: int, step: int) -> range:
    if not all(isinstance(each, int) for each in (begin, end, step)) or not (
        0 <= begin <= end <= _LARGEST_INDEX and step > 0
    ):
        raise InvalidArgumentException(
            f"a bulk needs whole numbers with 0 <= begin <= end <= {_LARGEST_INDEX} and step >= 1,"
            f" not begin={begin!r}, end={end!r}, step={step!r}"
        )
    indices = range(begin, end + 1, step)
    if len(indices) > MAX_ARRAY_TASKS:
        raise InvalidArgumentException(f"a bulk of {len(indices):,} tasks is past the limit of {MAX_ARRAY_TASKS:,}")
    return indices


def split_bulk(job: JobDescriptor, indices: range, traits: Traits) -> Iterator[JobDescriptor]:
    """Indices below the cluster's limit are Slurm's own; the rest are renumbered from 0."""
    index_limit, task_limit = traits.index_limit, traits.task_limit
    if not index_limit or (indices[-1] < index_limit and len(indices) <= task_limit):
        yield job  # where arrays are disabled, Slurm says so
        return
    throttle = job.array.throttle if job.array else None
    size = min(index_limit, task_limit)
    fitting = len(range(indices.start, min(indices.stop, index_limit), indices.step))
    for own in _batches(indices[:fitting], size):
        yield attrs.evolve(job, array=Array.of([own], throttle), bulk_part=BulkPart(indices))
    for beyond in _batches(indices[fitting:], size):
        part = BulkPart(indices, beyond.start, beyond.step)
        yield attrs.evolve(job, array=Array.of([range(len(beyond))], throttle), bulk_part=part)


def _batches(indices: range, size: int) -> Iterator[range]:
    return (indices[start : start + size] for start in range(0, len(indices), size))
