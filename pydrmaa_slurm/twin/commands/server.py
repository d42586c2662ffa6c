"""Where srun and scontrol, run inside a simulated job, ask the simulator what to do."""

import json
import os
import select
import shlex
import socket
import struct
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

from ..simulator import Simulator
from ..slurmctld.records import SimTask, TaskRun

_GUEST = os.path.join(os.path.dirname(__file__), "client.py")
_RETRY = 0.05  # seconds between a waiting step's tries


class CommandServer:
    def __init__(self, scheduler: Simulator, spool: str) -> None:
        self._scheduler = scheduler
        self._steps: dict[TaskRun, dict[socket.socket, list[Any]]] = defaultdict(dict)
        self._server = socket.socket(socket.AF_UNIX)
        self._server.settimeout(None)
        self._server.bind("")  # a free abstract name, because a path could be too long
        self._server.listen(socket.SOMAXCONN)
        self.commands = os.path.join(spool, "bin")
        os.mkdir(self.commands)
        for name in ("srun", "scontrol"):
            guest = shlex.join([sys.executable, "-I", "-S", _GUEST, self._server.getsockname().hex(), name])
            with open(os.path.join(self.commands, name), "wb", opener=partial(os.open, mode=0o700)) as file:
                file.write(os.fsencode(f'#!/bin/bash -p\nexec {guest} "$@"\n'))
        threading.Thread(target=self._serve, name="pydrmaa-slurm-sim", daemon=True).start()

    def signal(self, task: SimTask, number: int) -> None:
        for guest in self._steps.get(task.run, ()) if task.run else ():
            with suppress(OSError):
                guest.send(bytes([number]), socket.MSG_NOSIGNAL | socket.MSG_DONTWAIT)

    def close(self) -> None:
        self._server.shutdown(socket.SHUT_RDWR)

    def disown(self) -> None:
        os.close(self._server.detach())

    def _serve(self) -> None:
        with self._server, suppress(OSError):
            while True:
                guest = self._server.accept()[0]
                threading.Thread(target=self._attend, args=(guest,), name="pydrmaa-slurm-sim", daemon=True).start()

    def _attend(self, guest: socket.socket) -> None:
        from .options import StepError
        from .scontrol import scontrol

        with guest, guest.makefile("rb") as lines, suppress(OSError, ValueError):
            guest.settimeout(None)
            if struct.unpack("3i", guest.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1] != os.geteuid():
                return
            program, argv, environment = json.loads(lines.readline())
            try:
                if program == "srun":
                    self._srun(guest, argv, environment)
                else:
                    with self._scheduler.lock:
                        output = scontrol(argv, environment, self._scheduler)
                    _reply(guest, output=output)
            except StepError as error:
                _reply(guest, errors=error.args)

    def _srun(self, guest: socket.socket, argv: list[str], environment: dict[str, str]) -> None:
        """The step holds its cores and GPUs until the guest hangs up."""
        from .options import StepError, read_options
        from .srun import step_tasks
        from .steps import StepPlacer

        scheduler, model, number = self._scheduler, self._scheduler.model, environment.get("SLURM_JOB_ID", "")
        asked, command = read_options(argv, environment)
        task = scheduler.controller.active.get(int(number)) if number.isdecimal() else None
        if not (task and (run := task.run)):
            raise StepError(f"SLURM_JOB_ID={number} is not a running job of the simulator")
        grant, pack = model.grant(task.submission.job, run), "pack_nodes" in model.cluster.select_flags
        step = StepPlacer({"overcommit": task.submission.job.overcommit, **asked}, task.number, grant, pack)
        try:
            while True:
                with scheduler.lock:
                    if parts := step.place([part for each in self._steps[run].values() for part in each]):
                        self._steps[run][guest] = [] if asked.get("overlap") else parts
                        step_id, run.steps = run.steps, run.steps + 1
                        break
                if select.select([guest], [], [], _RETRY)[0]:
                    return
            export, kill = asked.get("export"), asked.get("kill_on_bad_exit", "0") != "0"
            _reply(
                guest,
                command=command,
                tasks=list(step_tasks(asked, parts, task, step_id, model)),
                directory=asked.get("working_directory"),
                append=asked.get("open_mode") == "append",
                label=bool(asked.get("label")),
                kill_on_bad_exit=kill,
                only=None if not export or export.everything else export.names,
                exported=dict(export.assignments if export else ()),
            )
            guest.recv(1)
        finally:
            with scheduler.lock:
                self._steps[run].pop(guest, None)
                if not self._steps[run]:
                    del self._steps[run]


def _reply(guest: socket.socket, **reply: object) -> None:
    guest.sendall(json.dumps(reply).encode() + b"\n", socket.MSG_NOSIGNAL)
