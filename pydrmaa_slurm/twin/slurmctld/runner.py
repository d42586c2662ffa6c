"""What the scheduler needs of whatever runs its tasks."""

from typing import Literal, NamedTuple, Protocol

from ...model.status import Usage
from .records import SimTask, TaskRun

Whom = Literal["all", "command", "steps"]


class Ending(NamedTuple):
    exit_code: int = 0
    signal: int = 0
    core_dumped: bool = False
    usage: Usage | None = None
    state: str = ""  # if the code and the signal do not tell
    reason: str = ""


class Runner(Protocol):
    """Called with the scheduler's lock held."""

    def start(self, task: SimTask, run: TaskRun) -> None: ...

    def signal(self, task: SimTask, number: int, whom: Whom = "all") -> None: ...

    def flush(self, unfinished: int) -> None:
        """After a batch of calls."""

    def close(self) -> None:
        """Kill every job, and return when they are gone. The lock is not held."""

    def disown(self) -> None:
        """In a forked child."""
