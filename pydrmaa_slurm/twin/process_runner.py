"""Run a simulated cluster's jobs as processes of this machine."""

import os
from collections.abc import Mapping
from itertools import chain
from typing import Any

from ..model.outcome import STREAM_ERROR
from ..model.status import Usage
from .commands.server import CommandServer
from .simulator import Simulator
from .slurmctld.records import SimTask, TaskRun
from .slurmctld.runner import Ending, Whom
from .slurmd import launch
from .slurmd.stepd_link import StepdLink
from .slurmd.variables import job_variables


class ProcessRunner:
    def __init__(self, scheduler: Simulator) -> None:
        self._scheduler = scheduler
        self._link: tuple[StepdLink, CommandServer] | None = None
        self._inherited: Mapping[str, str] | None = None  # what the shepherd has
        self._counted = 0

    def start(self, task: SimTask, run: TaskRun) -> None:
        (host, desk), model, origin = self._connect(), self._scheduler.model, task.submission.origin
        assert origin
        grant = model.grant(task.submission.job, run)
        if origin.environment is not self._inherited:
            self._inherited = origin.environment
            host.request("inherit", _entries(origin.environment))
        path = f"{desk.commands}:{origin.environment.get('PATH', os.defpath)}"
        variables = {**job_variables(task, grant, model), "PATH": path, **origin.own}
        host.request("start", task.number, _entries(variables), *launch.launching(task, origin, grant.nodes[0].name))

    def signal(self, task: SimTask, number: int, whom: Whom = "all") -> None:
        host, desk = self._connect()
        if whom == "steps":
            desk.signal(task, number)
        else:
            host.request("send", task.number, int(number), whom == "command")

    def flush(self, unfinished: int) -> None:
        if unfinished or self._link:
            host = self._connect()[0]
            if self._counted != unfinished:  # how many jobs to report as cancelled, should this process end now
                self._counted = unfinished
                host.request("count", unfinished)
            host.flush()

    def close(self) -> None:
        if link := self._link:
            link[0].close()

    def disown(self) -> None:
        for each in self._link or ():
            each.disown()

    def _connect(self) -> tuple[StepdLink, CommandServer]:
        if not self._link:
            host = StepdLink(self._on_ends)
            self._link = host, CommandServer(self._scheduler, host.spool)
        return self._link

    def _on_ends(self, events: list[Any]) -> None:
        with self._scheduler.changing() as controller:
            for number, *event in events:
                controller.on_end(number, _ending(*event))
            if not events and self._link:
                self._link[1].close()
                self._link, self._inherited, self._counted = None, None, 0
                for number in list(controller.active):
                    controller.on_end(number, Ending(state="NODE_FAIL", reason="the simulator's helper process died"))


def _entries(variables: Mapping[str, str]) -> bytes:
    return os.fsencode("\0".join(chain.from_iterable(variables.items())))


def _ending(status: int, cpu_seconds: float, memory: int, failure: str) -> Ending:
    if failure:
        return Ending(signal=STREAM_ERROR, state="FAILED", reason=f"JobLaunchFailure ({failure})")
    code, number = (os.WEXITSTATUS(status), 0) if os.WIFEXITED(status) else (0, os.WTERMSIG(status))
    return Ending(code, number, os.WCOREDUMP(status), Usage(cpu_seconds, memory))
