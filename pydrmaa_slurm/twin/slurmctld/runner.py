"""What the controller needs of whatever runs its tasks."""

from typing import Literal, NamedTuple, Protocol

from ...model.status import Usage
from .records import SimTask, TaskRun

SignalTarget = Literal["all", "command", "steps"]  # every process of the job, its first one, or srun's tasks


class Ending(NamedTuple):
    """How a task's command ended."""

    exit_code: int = 0
    signal: int = 0
    core_dumped: bool = False
    usage: Usage | None = None
    state: str = ""  # if the code and the signal do not tell
    reason: str = ""


class Runner(Protocol):
    """Runs tasks, and reports each one's end to `Slurmctld.on_end`. It is called with the simulator's lock held."""

    def start(self, task: SimTask, run: TaskRun) -> None:
        """Start a task."""

    def signal(self, task: SimTask, number: int, target: SignalTarget = "all") -> None:
        """Send a signal to a running task."""

    def flush(self, unfinished: int) -> None:
        """Carry out the calls so far. `unfinished` counts the cluster's pending and running tasks."""

    def close(self) -> None:
        """Kill every job, and return when they are gone. For this call the lock is not held."""

    def disown(self) -> None:
        """Let go of the parent's jobs without touching them, in a forked child."""
