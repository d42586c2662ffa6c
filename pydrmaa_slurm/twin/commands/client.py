"""The program behind srun and scontrol in a simulated job. It uses the standard library alone.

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

_FORWARDED = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


def say(text: str) -> None:
    os.write(2, os.fsencode(text))


def inherited_environment() -> dict[str, str]:
    """As it was before Python changed its locale variables."""
    with open("/proc/self/environ", "rb") as file:
        return dict(entry.partition("=")[::2] for entry in os.fsdecode(file.read()).split("\0") if "=" in entry[1:])


class StepLauncher:
    def __init__(self, plan: dict[str, Any], environment: dict[str, str]) -> None:
        self.plan = plan
        self.running: dict[int, dict[str, Any]] = {}  # tasks by process id
        kept = plan["only"]
        self.environment = {
            name: value for name, value in environment.items() if kept is None or name in kept or name[:5] == "SLURM"
        } | plan["exported"]
        self.path = environment.get("PATH", os.defpath)
        self.files: dict[str, int] = {}
        self.inputs: list[int] = []
        self.relays: list[threading.Thread] = []

    def start(self, task: dict[str, Any]) -> None:
        pipes: list[int] = []
        streams = [self.input(task, pipes), self.output(task, task["stdout"], 1, pipes)]
        streams.append(self.output(task, task["stderr"] or task["stdout"], 2, pipes))
        if not (pid := os.fork()):
            self.become(task, streams)
        self.running[pid] = task
        for end in pipes:
            os.close(end)

    def input(self, task: dict[str, Any], pipes: list[int]) -> int:
        if task["stdin"]:
            pipes.append(os.open(task["stdin"], os.O_RDONLY))
        elif len(self.plan["tasks"]) == 1 or os.path.realpath("/proc/self/fd/0") == os.devnull:
            return 0
        else:
            read, write = os.pipe()
            pipes.append(read)
            self.inputs.append(write)
        return pipes[-1]

    def output(self, task: dict[str, Any], path: str | None, default: int, pipes: list[int]) -> int:
        if path and path not in self.files:
            self.files[path] = os.open(
                path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if self.plan["append"] else os.O_TRUNC), 0o666
            )
        sink = self.files[path] if path else default
        if not self.plan["label"]:
            return sink
        read, write = os.pipe()
        label = f"{task['rank']:{len(str(len(self.plan['tasks']) - 1))}}: ".encode()
        self.relays.append(threading.Thread(target=relay, args=(read, sink, label)))
        pipes.append(write)
        return write

    def become(self, task: dict[str, Any], streams: list[int]) -> NoReturn:
        command = self.plan["command"]
        try:
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for number in (*_FORWARDED, signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            if task["cpus"]:  # the node may have more CPUs than this machine
                allowed = sorted(os.sched_getaffinity(0))
                os.sched_setaffinity(0, {allowed[cpu % len(allowed)] for cpu in task["cpus"]})
            for before, after in task["reports"]:
                say(f"{before}{os.getpid()}{after}")
            os.chdir(self.plan["directory"] or ".")
            variables = {**self.environment, **task["variables"], "SLURM_TASK_PID": str(os.getpid())}
            places = [os.path.join(folder, command[0]) for folder in (*self.path.split(":"), ".")]
            found = next((each for each in places if os.access(each, os.X_OK) and os.path.isfile(each)), command[0])
            program = command[0] if "/" in command[0] else found
            os.execve(program, command, {name: value for name, value in variables.items() if value is not None})
        except OSError as error:
            say(f"slurmstepd-{task['node']}: error: execve(): {command[0]}: {error.strerror}\n")
            os._exit(error.errno or 1)

    def signal(self, number: int, _: object = None) -> None:
        for pid in list(self.running):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def broadcast(self) -> None:
        """Every task gets all of srun's input."""
        while data := os.read(0, 1 << 16):
            for pipe in self.inputs:
                with suppress(BrokenPipeError):
                    os.write(pipe, data)
        for pipe in self.inputs:
            os.close(pipe)

    def obey(self, link: socket.socket) -> None:
        while numbers := link.recv(1):
            self.signal(numbers[0])

    def run(self, link: socket.socket) -> int:
        for number in _FORWARDED:
            signal.signal(number, self.signal)
        for task in self.plan["tasks"]:
            self.start(task)
        for thread in self.relays:
            thread.start()
        threading.Thread(target=self.obey, args=(link,), daemon=True).start()
        if self.inputs:
            threading.Thread(target=self.broadcast, daemon=True).start()
        worst = 0
        while self.running:
            pid, status = os.wait()
            if (task := self.running.pop(pid, None)) and (code := os.waitstatus_to_exitcode(status)):
                how = f"Exited with exit code {code}" if code > 0 else signal.strsignal(-code)
                say(f"srun: error: {task['node']}: task {task['rank']}: {how}\n")
                worst = max(worst, code if code > 0 else 128 - code)
                if self.plan["kill_on_bad_exit"]:
                    self.signal(signal.SIGTERM)
        for thread in self.relays:
            thread.join()
        return worst


def relay(source: int, sink: int, label: bytes) -> None:
    with open(source, "rb") as lines, suppress(BrokenPipeError):
        for line in lines:
            os.write(sink, label + line)


def main() -> int:
    address, program, *argv = sys.argv[1:]
    environment = inherited_environment()
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(bytes.fromhex(address))
        link.sendall(json.dumps([program, argv, environment]).encode() + b"\n")
        reply = json.loads(link.makefile("rb").readline() or '{"errors": ["the simulator did not answer"]}')
        for error in reply.get("errors", ()):
            say(f"{program}: error: {error}\n")
        if "tasks" not in reply:
            sys.stdout.buffer.write(os.fsencode(reply.get("output", "")))
            return int("errors" in reply)
        step = StepLauncher(reply, environment)
        try:
            return step.run(link)
        except OSError as error:
            step.signal(signal.SIGKILL)
            say(f"srun: error: {error}\n")
            os._exit(1)


if __name__ == "__main__":
    sys.exit(main())
