"""The simulator's records of jobs and their tasks."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

import attrs

from native_spec_grammar import Condition

from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.status import JobStatus
from ..allocating.pool import CoresAndGpus, Placement
from .admission import PartitionCandidate
from .clock import Timer


class InheritedState(NamedTuple):
    """What a job takes from the process that submitted it."""

    environment: Mapping[str, str]  # jobs with the same one share it
    own_variables: Mapping[str, str]  # those that the job sets itself, which win over Slurm's
    directory: str
    umask: int


@attrs.define(eq=False, repr=False, on_setattr=attrs.setters.NO_OP, weakref_slot=False)
class SimJob:
    """One accepted submission: a job, or a whole array."""

    number: int
    id: JobId
    descriptor: JobDescriptor
    candidates: list[PartitionCandidate]
    inherited: InheritedState | None  # None once it has ended, and on a virtual clock
    begin: float  # seconds since the epoch, as is the deadline
    deadline: float | None
    tasks: dict[int | None, "SimTask"] = attrs.Factory(dict)  # by array index, or None
    eligible: OrderedDict["SimTask", None] = attrs.Factory(OrderedDict)  # waiting for nothing but resources
    aftercorr_dependants: tuple["SimJob", ...] = ()  # whose tasks each wait for the corresponding one of these
    queued_in: int = 0  # the candidates in whose partitions it is queued, as a set of their positions
    timers: tuple[Timer, ...] = ()
    running: int = 0  # tasks
    unfinished: int = 0  # tasks
    reason: str = "Priority"  # why its eligible tasks wait

    @property
    def is_throttled(self) -> bool:
        """Whether as many of an array's tasks are running as its % allows."""
        array = self.descriptor.array
        return bool(array and array.throttle and self.running >= array.throttle)


@attrs.define(eq=False, repr=False, on_setattr=attrs.setters.NO_OP, weakref_slot=False)
class TaskRun:
    """A task from its start to its end. A requeued task gets a new one."""

    candidate: PartitionCandidate
    placement: Placement
    assigned: Mapping[int, CoresAndGpus]  # by node
    limit_at: float  # when its time is up; infinite if there is no limit
    timers: tuple[Timer, ...] = ()
    end_state: str | None = None  # set once it is being killed
    requeue: bool = False
    warned: bool = False  # whether --signal has been sent
    steps: int = 0  # started so far
    suspended_at: float | None = None


@attrs.define(eq=False, repr=False, on_setattr=attrs.setters.NO_OP, weakref_slot=False)
class SimTask:
    """What is queued and run: one task of an array, or the whole of any other job."""

    job: SimJob
    id: JobId
    index: int | None
    status: JobStatus
    number: int = 0  # its own job number; an array's task has one from its first start on
    restarts: int = 0
    run: TaskRun | None = None
    dependants: list[tuple[SimJob, Condition]] | None = None  # those that wait for its next change
