"""The program behind srun and scontrol in a simulated job. It uses the standard library alone, and must start quickly.

The simulator decides everything; this only prints the answer or starts the tasks.
"""

import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

_FORWARDED_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


class StepLauncher:
    """Runs the tasks of a step, by the plan that `srun.step_plan` has made."""

    def __init__(self, plan: dict[str, Any], environment: dict[str, str]) -> None:
        self._plan = plan
        self._environment = _exported(environment, plan)
        self._path = environment.get("PATH", os.defpath)
        self._running: dict[int, dict[str, Any]] = {}  # tasks, by process id
        self._files: dict[str, int] = {}  # open output files, by path
        self._input_pipes: list[int] = []
        self._labellers: list[threading.Thread] = []

    def run(self, link: socket.socket) -> int:
        """Start the tasks and wait for them. Return srun's exit code, which is the highest of theirs."""
        for number in _FORWARDED_SIGNALS:
            signal.signal(number, self.signal_tasks)
        for task in self._plan["tasks"]:
            self._start(task)
        # Threads start only now, after the last fork.
        for thread in self._labellers:
            thread.start()
        threading.Thread(target=self._forward_signals, args=(link,), daemon=True).start()
        if self._input_pipes:
            threading.Thread(target=self._broadcast_input, daemon=True).start()
        exit_code = self._wait()
        for thread in self._labellers:
            thread.join()
        return exit_code

    def signal_tasks(self, number: int, _frame: object = None) -> None:
        """Send a signal to every running task."""
        for pid in list(self._running):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _start(self, task: dict[str, Any]) -> None:
        child_only: list[int] = []  # file descriptors for us to close once the task has them
        streams = [
            self._open_input(task, child_only),
            self._open_output(task, task["stdout"], 1, child_only),
            self._open_output(task, task["stderr"] or task["stdout"], 2, child_only),
        ]
        pid = os.fork()
        if pid == 0:
            self._exec(task, streams)
        self._running[pid] = task
        for descriptor in child_only:
            os.close(descriptor)

    def _open_input(self, task: dict[str, Any], child_only: list[int]) -> int:
        if task["stdin"]:
            reader = os.open(task["stdin"], os.O_RDONLY)
        elif len(self._plan["tasks"]) == 1 or os.path.realpath("/proc/self/fd/0") == os.devnull:
            return 0
        else:
            reader, writer = os.pipe()
            self._input_pipes.append(writer)
        child_only.append(reader)
        return reader

    def _open_output(self, task: dict[str, Any], path: str | None, default: int, child_only: list[int]) -> int:
        destination = default
        if path:
            if path not in self._files:
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
                if not self._plan["append"]:
                    flags |= os.O_TRUNC
                self._files[path] = os.open(path, flags, 0o666)
            destination = self._files[path]
        if not self._plan["label"]:
            return destination
        reader, writer = os.pipe()
        last_rank = len(self._plan["tasks"]) - 1
        width = len(str(last_rank))
        label = f"{task['rank']:{width}}: ".encode()
        self._labellers.append(threading.Thread(target=_label_lines, args=(reader, destination, label)))
        child_only.append(writer)
        return writer

    def _exec(self, task: dict[str, Any], streams: list[int]) -> NoReturn:
        """Turn a forked child into a task."""
        command = self._plan["command"]
        try:
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for number in (*_FORWARDED_SIGNALS, signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            if task["cpus"]:  # the node may have more CPUs than this machine
                allowed = sorted(os.sched_getaffinity(0))
                os.sched_setaffinity(0, {allowed[cpu % len(allowed)] for cpu in task["cpus"]})
            for before, after in task["reports"]:
                _print_error(f"{before}{os.getpid()}{after}")
            os.chdir(self._plan["directory"] or ".")
            variables = {**self._environment, **task["variables"], "SLURM_TASK_PID": str(os.getpid())}
            environment = {name: value for name, value in variables.items() if value is not None}
            os.execve(self._find_program(command[0]), command, environment)
        except OSError as error:
            _print_error(f"slurmstepd-{task['node']}: error: execve(): {command[0]}: {error.strerror}\n")
            os._exit(error.errno or 1)

    def _find_program(self, name: str) -> str:
        """Look on srun's own PATH, and then in the working directory."""
        if "/" in name:
            return name
        for folder in (*self._path.split(":"), "."):
            path = os.path.join(folder, name)
            if os.access(path, os.X_OK) and os.path.isfile(path):
                return path
        return name

    def _wait(self) -> int:
        highest = 0
        while self._running:
            pid, status = os.wait()
            task = self._running.pop(pid, None)
            code = os.waitstatus_to_exitcode(status)
            if not task or code == 0:
                continue
            if code > 0:
                message = f"Exited with exit code {code}"
            else:
                signal_number = -code
                message = str(signal.strsignal(signal_number))
                code = 128 + signal_number
            _print_error(f"srun: error: {task['node']}: task {task['rank']}: {message}\n")
            highest = max(highest, code)
            if self._plan["kill_on_bad_exit"]:
                self.signal_tasks(signal.SIGTERM)
        return highest

    def _broadcast_input(self) -> None:
        """Give every task all of srun's input."""
        while data := os.read(0, 1 << 16):
            for pipe in self._input_pipes:
                with suppress(BrokenPipeError):
                    os.write(pipe, data)
        for pipe in self._input_pipes:
            os.close(pipe)

    def _forward_signals(self, link: socket.socket) -> None:
        """Pass on the simulator's signals, which come as one byte each."""
        while received := link.recv(1):
            self.signal_tasks(received[0])


def _exported(environment: dict[str, str], plan: dict[str, Any]) -> dict[str, str]:
    """Apply srun's --export, which never drops Slurm's own variables."""
    kept = plan["export_names"]
    if kept is not None:
        environment = {name: value for name, value in environment.items() if name in kept or name.startswith("SLURM")}
    return {**environment, **plan["export_values"]}


def _label_lines(source: int, destination: int, label: bytes) -> None:
    with open(source, "rb") as lines, suppress(BrokenPipeError):
        for line in lines:
            os.write(destination, label + line)


def _print_error(text: str) -> None:
    os.write(2, os.fsencode(text))


def _inherited_environment() -> dict[str, str]:
    """Return our environment as it was before Python changed its locale variables."""
    with open("/proc/self/environ", "rb") as file:
        entries = os.fsdecode(file.read()).split("\0")
    environment = {}
    for entry in entries:
        if "=" in entry[1:]:
            name, _, value = entry.partition("=")
            environment[name] = value
    return environment


def main() -> int:
    """Act as srun or scontrol. The arguments are the server's address in hexadecimal, that name, and the command's."""
    address, program, *argv = sys.argv[1:]
    environment = _inherited_environment()
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(bytes.fromhex(address))
        link.sendall(json.dumps([program, argv, environment]).encode() + b"\n")
        line = link.makefile("rb").readline()
        reply = json.loads(line or '{"errors": ["the simulator did not answer"]}')
        if "errors" in reply:
            for error in reply["errors"]:
                _print_error(f"{program}: error: {error}\n")
            return 1
        if "output" in reply:
            sys.stdout.buffer.write(os.fsencode(reply["output"]))
            return 0
        launcher = StepLauncher(reply, environment)
        try:
            return launcher.run(link)
        except OSError as error:
            launcher.signal_tasks(signal.SIGKILL)
            _print_error(f"srun: error: {error}\n")
            os._exit(1)


if __name__ == "__main__":
    sys.exit(main())
