"""Fit a bulk into job arrays that the cluster will take."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise

import attrs

from native_spec_grammar import Array, Condition, Dependency
from native_spec_grammar.limits import MAX_ARRAY_TASKS

from ...backends.base import Traits
from ...errors import ConflictingAttributeValuesException, InvalidArgumentException, InvalidAttributeValueException
from ...model.descriptor import BulkPart, JobDescriptor
from ...model.job_id import JobId
from ...slurm.environment import passage
from ...slurm.script import batch_script, exec_line

_LARGEST_INDEX = 2**31 - 1
_SCRIPT_MARGIN = 256  # bytes, for what a site's policy may add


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


def pack(job: JobDescriptor, traits: Traits) -> list[JobDescriptor]:
    """Share the job's commands out among arrays whose tasks and scripts are within the cluster's limits."""
    whole, throttle = range(len(job.commands)), job.array.throttle if job.array else None

    def part(start: int, stop: int) -> JobDescriptor:
        array, commands = Array.of([range(stop - start)], throttle), job.commands[start:stop]
        return attrs.evolve(job, command=commands[0], commands=commands, array=array, bulk_part=BulkPart(whole, start))

    sizes = [len(os.fsencode(exec_line(command))) + 1 for command in job.commands]
    preamble = len(os.fsencode(batch_script(part(whole[-1], whole.stop), passage(job).carried))) - sizes[-1]
    room = traits.script_limit - preamble - _SCRIPT_MARGIN
    most = min(traits.index_limit, traits.task_limit) or len(whole)  # where arrays are disabled, Slurm says so
    starts, used = [0], 0
    for index, size in enumerate(sizes):
        if size > room:
            raise InvalidAttributeValueException(
                f"command {index} has {size:,} bytes, and the cluster's max_script_size leaves room for {room:,}"
            )
        if used + size > room or index - starts[-1] == most:
            starts.append(index)
            used = 0
        used += size
    return [part(start, stop) for start, stop in pairwise([*starts, whole.stop])]


def depending(job: JobDescriptor, kind: str, others: Sequence[JobId]) -> JobDescriptor:
    """The job with one more dependency, on jobs of one cluster, to which it then goes too."""
    given = job.dependency or Dependency("", ())
    if given.any_of:
        raise ConflictingAttributeValuesException(
            f"a job that depends on a ? list cannot also wait for other jobs, such as {others[0]}"
        )
    text = f"{given.text},{kind}:{':'.join(other.local for other in others)}".lstrip(",")
    conditions = (
        Condition(kind, str(other.number), None if (task := other.task) is None else Array.of([range(task, task + 1)]))
        for other in others
    )
    return attrs.evolve(job, dependency=Dependency(text, (*given.conditions, *conditions)), clusters=others[0].cluster)


def _batches(indices: range, size: int) -> Iterator[range]:
    return (indices[start : start + size] for start in range(0, len(indices), size))
