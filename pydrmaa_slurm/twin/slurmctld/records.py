"""The simulator's records of submissions and their tasks."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import attrs

from native_spec_grammar import Condition

from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.status import JobStatus
from ..allocating.pool import CoresAndGpus, Placement
from .admission import PartitionCandidate
from .clock import Timer

if TYPE_CHECKING:
    from .dependencies import Dependencies


class InheritedState(NamedTuple):
    """What a job takes from the process that submitted it."""

    environment: Mapping[str, str]  # jobs with the same one share it
    own: Mapping[str, str]  # the job's own variables, which win over Slurm's
    directory: str
    umask: int


@attrs.define(eq=False, repr=False, on_setattr=attrs.setters.NO_OP, weakref_slot=False)
class SimJob:
    number: int
    id: JobId
    job: JobDescriptor
    ways: list[PartitionCandidate]
    origin: InheritedState | None  # None once it has ended, and on a virtual clock
    begin: float
    deadline: float | None
    tasks: dict[int | None, "SimTask"] = attrs.Factory(dict)  # by array index, or None
    ready: OrderedDict["SimTask", None] = attrs.Factory(OrderedDict)  # waiting for nothing but resources
    dependencies: "Dependencies | None" = None
    followers: tuple["SimJob", ...] = ()  # whose tasks each wait for the corresponding one of these
    queued_in: int = 0  # the set of its ways in whose partitions it is queued
    timers: tuple[Timer, ...] = ()
    running: int = 0
    unfinished: int = 0
    reason: str = "Priority"  # why its ready tasks wait

    @property
    def is_throttled(self) -> bool:
        array = self.job.array
        return bool(array and array.throttle and self.running >= array.throttle)


@attrs.define(eq=False, repr=False, on_setattr=attrs.setters.NO_OP, weakref_slot=False)
class TaskRun:
    """A task from its start to its end."""

    way: PartitionCandidate
    placement: Placement
    holdings: Mapping[int, CoresAndGpus]
    limit_at: float  # infinite if there is no limit
    timers: tuple[Timer, ...] = ()
    verdict: str | None = None  # the state to end in, once it is being killed
    requeue: bool = False
    warned: bool = False
    steps: int = 0
    suspended_at: float | None = None


@attrs.define(eq=False, repr=False, on_setattr=attrs.setters.NO_OP, weakref_slot=False)
class SimTask:
    submission: SimJob
    id: JobId
    index: int | None
    status: JobStatus
    number: int = 0  # its own job number, from its first start on
    restarts: int = 0
    run: TaskRun | None = None
    dependants: list[tuple[SimJob, Condition]] | None = None  # those that wait for its next change
