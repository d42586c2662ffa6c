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
from itertools import chain
from typing import TYPE_CHECKING

from ..simulator import Simulator
from ..slurmctld.records import SimTask, TaskRun

# The commands themselves are imported on first use, because most jobs run neither.
if TYPE_CHECKING:
    from .steps import StepNode, StepPlacer

_CLIENT = os.path.join(os.path.dirname(__file__), "client.py")
_RETRY_SECONDS = 0.05  # between a waiting step's tries
_PEER_CREDENTIALS = struct.Struct("3i")  # pid, uid, gid


class CommandServer:
    """Puts srun and scontrol into `bin_folder`, and answers each call of them in a thread of its own."""

    def __init__(self, simulator: Simulator, spool: str) -> None:
        self._simulator = simulator
        # For each job, its running steps: srun's connection, and what the step holds.
        self._steps: dict[TaskRun, dict[socket.socket, list[StepNode]]] = defaultdict(dict)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._socket.bind("")  # a free abstract name, because a path could be too long
        self._socket.listen(socket.SOMAXCONN)
        self.bin_folder = os.path.join(spool, "bin")
        os.mkdir(self.bin_folder)
        self._write_command("srun")
        self._write_command("scontrol")
        threading.Thread(target=self._accept, name="pydrmaa-slurm-sim", daemon=True).start()

    def signal_steps(self, task: SimTask, number: int) -> None:
        """Have each srun of a job pass a signal on to its tasks."""
        if not task.run:
            return
        for client in self._steps.get(task.run, ()):
            with suppress(OSError):
                client.send(bytes([number]), socket.MSG_NOSIGNAL | socket.MSG_DONTWAIT)

    def close(self) -> None:
        """Take no more calls."""
        self._socket.shutdown(socket.SHUT_RDWR)

    def disown(self) -> None:
        """Drop a forked child's copy of the socket."""
        os.close(self._socket.detach())

    def _write_command(self, name: str) -> None:
        address = self._socket.getsockname().hex()
        command = shlex.join([sys.executable, "-I", "-S", _CLIENT, address, name])
        with open(os.path.join(self.bin_folder, name), "wb", opener=partial(os.open, mode=0o700)) as file:
            file.write(os.fsencode(f'#!/bin/bash -p\nexec {command} "$@"\n'))

    def _accept(self) -> None:
        with self._socket, suppress(OSError):
            while True:
                client, _ = self._socket.accept()
                threading.Thread(target=self._answer, args=(client,), name="pydrmaa-slurm-sim", daemon=True).start()

    def _answer(self, client: socket.socket) -> None:
        from .options import CommandError
        from .scontrol import scontrol

        with client, client.makefile("rb") as lines, suppress(OSError, ValueError):
            client.settimeout(None)
            if _peer_uid(client) != os.geteuid():  # any user can reach an abstract socket
                return
            program, argv, environment = json.loads(lines.readline())
            try:
                if program == "srun":
                    self._srun(client, argv, environment)
                else:
                    with self._simulator.lock:
                        output = scontrol(argv, environment, self._simulator)
                    _reply(client, {"output": output})
            except CommandError as error:
                _reply(client, {"errors": error.args})

    def _srun(self, client: socket.socket, argv: list[str], environment: dict[str, str]) -> None:
        """Place a step and tell srun what to start. The step holds its cores and GPUs until srun hangs up."""
        from .options import CommandError, read_options
        from .srun import step_plan
        from .steps import StepPlacer

        options, command = read_options(argv, environment)
        number = environment.get("SLURM_JOB_ID", "")
        task = None
        if number.isdecimal():
            task = self._simulator.controller.active.get(int(number))
        run = task.run if task else None
        if not task or not run:
            raise CommandError(f"SLURM_JOB_ID={number} is not a running job of the simulator")

        model = self._simulator.model
        job = task.job.descriptor
        placer = StepPlacer(
            {"overcommit": job.overcommit, **options},
            task.number,
            model.resources(job, run),
            pack_nodes="pack_nodes" in model.cluster.select_flags,
        )
        try:
            if started := self._start_step(client, run, placer):
                step_id, nodes = started
                _reply(client, step_plan(options, command, nodes, task, step_id, model))
                client.recv(1)
        finally:
            with self._simulator.lock:
                self._steps[run].pop(client, None)
                if not self._steps[run]:
                    del self._steps[run]

    def _start_step(
        self, client: socket.socket, run: TaskRun, placer: "StepPlacer"
    ) -> "tuple[int, list[StepNode]] | None":
        """Wait until a step fits beside the job's others, and return its id and nodes. None if srun hangs up first."""
        while True:
            with self._simulator.lock:
                steps = self._steps[run]
                if nodes := placer.place(busy=list(chain.from_iterable(steps.values()))):
                    steps[client] = [] if placer.overlaps else nodes
                    step_id = run.steps
                    run.steps += 1
                    return step_id, nodes
            hung_up, _, _ = select.select([client], [], [], _RETRY_SECONDS)
            if hung_up:
                return None


def _peer_uid(client: socket.socket) -> int:
    credentials = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    _, uid, _ = _PEER_CREDENTIALS.unpack(credentials)
    return int(uid)


def _reply(client: socket.socket, reply: dict[str, object]) -> None:
    client.sendall(json.dumps(reply).encode() + b"\n", socket.MSG_NOSIGNAL)
