"""Fit a bulk, or a list of commands, into job arrays that the cluster will take."""

import os
from collections.abc import Iterator, Sequence

import attrs

from native_spec_grammar import Array, Condition, Dependency
from native_spec_grammar.limits import MAX_ARRAY_TASKS

from ...backends.base import Traits
from ...errors import ConflictingAttributeValuesException, InvalidArgumentException, InvalidAttributeValueException
from ...model.descriptor import BulkPart, JobDescriptor
from ...model.job_id import JobId
from ...slurm.environment import job_environment
from ...slurm.script import batch_script, exec_line

_MAX_INDEX = 2**31 - 1
_SCRIPT_MARGIN_BYTES = 256  # for what a site's policy may add


def bulk_indices(begin: int, end: int, step: int) -> range:
    """Check the arguments of runBulkJobs and return the indices that they give. `end` is inclusive."""
    are_integers = all(isinstance(number, int) for number in (begin, end, step))
    if not (are_integers and 0 <= begin <= end <= _MAX_INDEX and step > 0):
        raise InvalidArgumentException(
            f"a bulk needs whole numbers with 0 <= begin <= end <= {_MAX_INDEX} and step >= 1,"
            f" not begin={begin!r}, end={end!r}, step={step!r}"
        )
    indices = range(begin, end + 1, step)
    if len(indices) > MAX_ARRAY_TASKS:
        raise InvalidArgumentException(f"a bulk of {len(indices):,} tasks is past the limit of {MAX_ARRAY_TASKS:,}")
    return indices


def split_bulk(job: JobDescriptor, indices: range, traits: Traits) -> Iterator[JobDescriptor]:
    """Yield the arrays that make up a bulk, each within the limits that Slurm's _valid_array_inx checks.

    Indices below MaxArraySize are Slurm's own task numbers. The rest go into arrays that Slurm numbers from 0.
    """
    arrays_disabled = not traits.index_limit  # then Slurm's own refusal says so
    if arrays_disabled or (indices[-1] < traits.index_limit and len(indices) <= traits.task_limit):
        yield job
        return
    max_tasks = min(traits.index_limit, traits.task_limit)
    below_limit = range(indices.start, min(indices.stop, traits.index_limit), indices.step)
    past_limit = indices[len(below_limit) :]
    for batch in _batches(below_limit, max_tasks):
        yield attrs.evolve(job, array=_array_of(job, batch), bulk_part=BulkPart(indices))
    for batch in _batches(past_limit, max_tasks):
        part = BulkPart(indices, offset=batch.start, step=batch.step)
        yield attrs.evolve(job, array=_array_of(job, range(len(batch))), bulk_part=part)


def split_commands(job: JobDescriptor, traits: Traits) -> list[JobDescriptor]:
    """Share the job's commands out among arrays whose tasks and scripts are within the cluster's limits."""
    count = len(job.commands)
    line_sizes = [len(os.fsencode(exec_line(command))) + 1 for command in job.commands]  # in bytes, with the line end
    # The script around the commands is longest in an array that starts at the last, whose offset has most digits.
    last_script = batch_script(_slice_commands(job, count - 1, count), job_environment(job).renamed)
    preamble_bytes = len(os.fsencode(last_script)) - line_sizes[-1]
    max_bytes = traits.script_limit - preamble_bytes - _SCRIPT_MARGIN_BYTES
    max_tasks = min(traits.index_limit, traits.task_limit) or count  # where arrays are disabled, Slurm says so

    arrays = []
    start = 0
    used_bytes = 0
    for index, size in enumerate(line_sizes):
        if size > max_bytes:
            raise InvalidAttributeValueException(
                f"command {index} has {size:,} bytes, and the cluster's max_script_size leaves room for {max_bytes:,}"
            )
        if used_bytes + size > max_bytes or index - start == max_tasks:
            arrays.append(_slice_commands(job, start, index))
            start = index
            used_bytes = 0
        used_bytes += size
    arrays.append(_slice_commands(job, start, count))
    return arrays


def with_dependency(job: JobDescriptor, kind: str, others: Sequence[JobId]) -> JobDescriptor:
    """Return the job with one more dependency, of a `kind` such as afterok, on the `others`.

    They must all be on one cluster, and the job goes to that cluster too.
    """
    existing = job.dependency or Dependency("", ())
    if existing.any_of:
        raise ConflictingAttributeValuesException(
            f"a job that depends on a ? list cannot also wait for other jobs, such as {others[0]}"
        )
    text = ":".join([kind, *(other.local for other in others)])
    if existing.text:
        text = f"{existing.text},{text}"
    conditions = [_condition(kind, other) for other in others]
    dependency = Dependency(text, (*existing.conditions, *conditions))
    return attrs.evolve(job, dependency=dependency, clusters=others[0].cluster)


def _condition(kind: str, job_id: JobId) -> Condition:
    tasks = None
    if job_id.task is not None:
        tasks = Array.of([range(job_id.task, job_id.task + 1)])
    return Condition(kind, str(job_id.number), tasks)


def _slice_commands(job: JobDescriptor, start: int, stop: int) -> JobDescriptor:
    """Return the array that runs the job's commands from `start` up to `stop`."""
    commands = job.commands[start:stop]
    return attrs.evolve(
        job,
        command=commands[0],
        commands=commands,
        array=_array_of(job, range(len(commands))),
        bulk_part=BulkPart(range(len(job.commands)), offset=start),
    )


def _array_of(job: JobDescriptor, tasks: range) -> Array:
    """Return an --array value with these tasks and the job's throttle."""
    throttle = job.array.throttle if job.array else None
    return Array.of([tasks], throttle)


def _batches(indices: range, size: int) -> Iterator[range]:
    for start in range(0, len(indices), size):
        yield indices[start : start + size]
