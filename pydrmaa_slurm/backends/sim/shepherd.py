"""The program that is the parent of simulated jobs. It uses the standard library alone.

It is a process of its own so that it can end the jobs however their submitter dies, and so that
the submitter's handling of SIGCHLD cannot lose an exit status. It reads one JSON request a line
from the socket on its standard input, and writes one line there for each job that ends.
"""

import ctypes
import json
import os
import select
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from subprocess import DEVNULL, Popen

_PR_SET_CHILD_SUBREAPER = 36
_NOT_STARTED = "not started"


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdecimal()}


class Shepherd:
    def __init__(self, link: socket.socket, spool: str) -> None:
        self.link, self.spool = link, spool
        self.jobs: dict[int, int] = {}  # job number by process id
        self.strangers: set[int] = set()  # processes known not to descend from this one
        self.unfinished = 0

    def serve(self) -> None:
        wake, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        unread = b""
        while True:
            ready = select.select([self.link.fileno(), wake], [], [])[0]
            if wake in ready:
                os.read(wake, 4096)
                self.reap()
            if self.link.fileno() in ready:
                if not (received := self.link.recv(1 << 20)):
                    return
                *lines, unread = (unread + received).split(b"\n")
                for request in map(json.loads, lines):
                    getattr(self, request.pop("do"))(**request)

    def count(self, unfinished: int) -> None:
        self.unfinished = unfinished

    def start(self, job: int, prelude: str, script: str, environment: dict[str, str]) -> None:
        """The job opens its own files, in `prelude`, or one named pipe could block every job."""
        path = f"{self.spool}/{job}"
        variables = {name.encode("latin-1"): value.encode("latin-1") for name, value in environment.items()}
        try:
            with open(path, "wb") as file:
                file.write(f"{prelude} || {{ echo {_NOT_STARTED} >&2; exit 1; }}\n{script}".encode("latin-1"))
            with open(f"{path}.err", "wb") as errors:
                process = Popen(
                    ["/bin/bash", "-p", path], env=variables, stdin=DEVNULL, stderr=errors, start_new_session=True
                )
            self.jobs[process.pid], process.returncode = job, 0  # the code keeps Popen from reaping it
        except OSError as error:
            self.collect(job)
            self.report(job=job, failure=str(error))

    def send(self, job: int, number: int, leader_only: bool) -> None:
        for leader in [pid for pid, each in self.jobs.items() if each == job]:
            self.kill({leader} if leader_only else self.descendants(leader) | {leader}, number)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                if job := self.jobs.pop(pid, None):
                    # What detached itself cannot be told apart, so it goes with the last job.
                    self.kill(self.descendants(pid if self.jobs else None), signal.SIGKILL)
                    cpu, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
                    self.report(job=job, status=status, cpu=cpu, memory=memory, failure=self.collect(job))

    def collect(self, job: int) -> str:
        """Clear a job's files, and return why it could not start, if so."""
        with suppress(FileNotFoundError):
            os.unlink(f"{self.spool}/{job}")
            with open(f"{self.spool}/{job}.err", "rb") as file:
                os.unlink(file.name)
                messages, failed, _ = file.read().decode(errors="replace").rpartition(_NOT_STARTED)
                return (messages.rpartition(": line 1: ")[2].strip() or failed) if failed else ""
        return ""

    def report(self, **event: object) -> None:
        self.link.sendall(json.dumps(event).encode() + b"\n")

    def descendants(self, leader: int | None) -> set[int]:
        """The processes in a job's session and all below them; with None, everything below this process."""
        pids = _pids()
        self.strangers &= pids
        children: dict[int, list[int]] = {}
        sessions = {}
        for pid in pids - self.strangers:
            with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
                parent, _, sessions[pid] = map(int, file.read().rpartition(b")")[2].split()[1:4])
                children.setdefault(parent, []).append(pid)

        def below(generation: set[int]) -> set[int]:
            found = set(generation)
            while generation := {child for pid in generation for child in children.get(pid, ())} - found:
                found |= generation
            return found

        ours = below(set(children.get(os.getpid(), ())))
        self.strangers.update(pid for parent in self.strangers | {0} for pid in children.get(parent, ()))
        self.strangers.discard(os.getpid())
        return below({pid for pid in ours if sessions[pid] == leader}) if leader else ours

    @staticmethod
    def kill(pids: set[int], number: int) -> None:
        for pid in pids:
            with suppress(OSError):
                os.kill(pid, number)

    def close(self) -> None:
        with suppress(ChildProcessError):
            for _ in range(100):  # a process may fork as it is killed
                self.kill(self.descendants(None), signal.SIGKILL)
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
                select.select([], [], [], 0.01)
        if self.unfinished:
            jobs = "job" if self.unfinished == 1 else "jobs"
            print(f"pydrmaa-slurm: the simulator cancelled {self.unfinished} unfinished {jobs}", file=sys.stderr)


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans come to us, not to init
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE}:  # jobs must not inherit what the submitter ignores
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="pydrmaa-slurm-sim-") as spool:
        shepherd = Shepherd(socket.socket(fileno=os.dup(0)), spool)
        try:
            with suppress(ConnectionError):
                shepherd.serve()
        finally:
            shepherd.close()


if __name__ == "__main__":
    main()
