"""Run a simulated cluster's jobs as processes of this machine."""

import os
from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from ..model.outcome import STREAM_ERROR
from ..model.status import Usage
from .commands.server import CommandServer
from .simulator import Simulator
from .slurmctld.records import SimTask, TaskRun
from .slurmctld.runner import Ending, Runner, SignalTarget
from .slurmd.launch import prepare_launch
from .slurmd.stepd_link import EndReport, StepdLink
from .slurmd.variables import job_variables


class _Services(NamedTuple):
    """What running jobs need. They start and stop together, because the server's commands are in stepd's spool."""

    stepd: StepdLink
    server: CommandServer


class ProcessRunner(Runner):
    """Hands each task to stepd, which is started with the first job, and again if it dies."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._services: _Services | None = None
        # What stepd was last told:
        self._sent_environment: Mapping[str, str] | None = None
        self._sent_unfinished = 0

    def start(self, task: SimTask, run: TaskRun) -> None:
        stepd, server = self._start_services()
        model = self._simulator.model
        inherited = task.job.inherited
        assert inherited
        resources = model.resources(task.job.descriptor, run)
        if inherited.environment is not self._sent_environment:
            self._sent_environment = inherited.environment
            stepd.request("set_environment", _pack_variables(inherited.environment))
        variables = {
            **job_variables(task, resources, model),
            "PATH": f"{server.bin_folder}:{inherited.environment.get('PATH', os.defpath)}",
            **inherited.own_variables,
        }
        launch = prepare_launch(task, inherited.umask, resources.nodes[0].name)
        stepd.request("start", task.number, _pack_variables(variables), launch.script, launch.direct)

    def signal(self, task: SimTask, number: int, target: SignalTarget = "all") -> None:
        stepd, server = self._start_services()
        if target == "steps":
            server.signal_steps(task, number)
        else:
            leader_only = target == "command"
            stepd.request("send_signal", task.number, int(number), leader_only)

    def flush(self, unfinished: int) -> None:
        if not unfinished and not self._services:
            return
        stepd = self._start_services().stepd
        if unfinished != self._sent_unfinished:
            self._sent_unfinished = unfinished
            stepd.request("set_unfinished", unfinished)
        stepd.flush()

    def close(self) -> None:
        if services := self._services:
            services.stepd.close()

    def disown(self) -> None:
        if self._services:
            self._services.stepd.disown()
            self._services.server.disown()

    def _start_services(self) -> _Services:
        """Return stepd and the command server, starting them if they are not running."""
        if not self._services:
            stepd = StepdLink(self._on_ends, self._on_stepd_lost)
            self._services = _Services(stepd, CommandServer(self._simulator, stepd.spool))
        return self._services

    def _on_ends(self, reports: list[EndReport]) -> None:
        with self._simulator.changing() as controller:
            for report in reports:
                controller.on_end(report.job_number, _ending(report))

    def _on_stepd_lost(self) -> None:
        with self._simulator.changing() as controller:
            if not self._services:
                return
            self._services.server.close()
            self._services = None
            self._sent_environment = None
            self._sent_unfinished = 0
            for number in list(controller.active):
                controller.on_end(number, Ending(state="NODE_FAIL", reason="the simulator's helper process died"))


def _pack_variables(variables: Mapping[str, str]) -> bytes:
    """Write names and values by turns, with a NUL between each two."""
    return os.fsencode("\0".join(chain.from_iterable(variables.items())))


def _ending(report: EndReport) -> Ending:
    if report.launch_error:
        return Ending(signal=STREAM_ERROR, state="FAILED", reason=f"JobLaunchFailure ({report.launch_error})")
    status = report.wait_status
    usage = Usage(cpu_seconds=report.cpu_seconds, memory_bytes=report.memory_bytes)
    if os.WIFEXITED(status):
        return Ending(exit_code=os.WEXITSTATUS(status), usage=usage)
    return Ending(signal=os.WTERMSIG(status), core_dumped=os.WCOREDUMP(status), usage=usage)
