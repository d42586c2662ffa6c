"""The program that is the parent of simulated jobs. It uses the standard library alone.

It is a process of its own so that it can end the jobs however their submitter dies, and so that
the submitter's handling of SIGCHLD cannot lose an exit status. It reads batches of requests
from the socket on its standard input, and writes one line of JSON there for each job that ends.
"""

import ctypes
import json
import marshal
import os
import select
import shutil
import signal
import socket
import stat
import sys
import time
from contextlib import suppress
from subprocess import DEVNULL, Popen

_PR_SET_CHILD_SUBREAPER = 36
_NOT_STARTED = "not started"
_SWEEP_DELAY = 0.05  # seconds between two searches of /proc, which take longer than a short job

# The command, directory, umask, three streams and whether to append. No error file means the output's.
Direct = tuple[list[bytes], bytes, int, list[bytes], bool]


def _variables(entries: bytes) -> dict[bytes, bytes]:
    words = entries.split(b"\0")
    return dict(zip(words[::2], words[1::2], strict=False))


def _could_block(path: bytes) -> bool:
    try:
        return path != os.devnull.encode() and not stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        return False


def _spawn(
    environment: dict[bytes, bytes],
    command: list[bytes],
    directory: bytes,
    umask: int,
    streams: list[bytes],
    append: bool,
) -> int | None:
    stdin, stdout, stderr = streams
    if any(map(_could_block, filter(None, streams))):
        return None
    os.chdir(directory)
    os.umask(umask)
    os.putenv(b"PATH", environment[b"PATH"])
    write = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC)
    actions = [
        (os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, stdout, write, 0o666),
        (os.POSIX_SPAWN_OPEN, 2, stderr, write, 0o666) if stderr else (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    variables = {**environment, b"PWD": os.getcwdb()}
    try:
        return os.posix_spawnp(
            command[0], command, variables, file_actions=actions, setsid=True, setsigdef=[signal.SIGPIPE]
        )
    finally:
        os.chdir("/")


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdecimal()}


class Stepd:
    def __init__(self, link: socket.socket, spool: str) -> None:
        self.link, self.spool = link, spool
        self.jobs: dict[int, int] = {}  # job number by process id
        self.strangers: set[int] = set()  # processes known not to descend from this one
        self.scripted: set[int] = set()  # the jobs that have files in the spool
        self.ended: set[int] = set()  # the sessions of the jobs that have ended since the last sweep
        self.swept_at = 0.0
        self.environment: dict[bytes, bytes] = {}
        self.unfinished = 0

    def serve(self) -> None:
        wake, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        unread = bytearray()
        while True:
            ready = select.select([self.link.fileno(), wake], [], [], _SWEEP_DELAY if self.ended else None)[0]
            if wake in ready:
                os.read(wake, 4096)
                self.reap()
            if self.link.fileno() in ready:
                if not (received := self.link.recv(1 << 16)):
                    return
                unread += received
                while len(unread) >= (end := 8 + int.from_bytes(unread[:8], "big")):
                    for action, *arguments in marshal.loads(unread[8:end]):
                        getattr(self, action)(*arguments)
                    del unread[:end]
            if self.ended and time.monotonic() > self.swept_at + _SWEEP_DELAY:
                self.sweep()

    def count(self, unfinished: int) -> None:
        self.unfinished = unfinished

    def inherit(self, entries: bytes) -> None:
        self.environment = _variables(entries)

    def start(self, job: int, entries: bytes, script: bytes, direct: Direct | None) -> None:
        """Starting bash takes longer than a short job, so the script is only for what cannot be done without it."""
        environment = self.environment | _variables(entries)
        with suppress(OSError, KeyError, NotImplementedError):
            if direct and (pid := _spawn(environment, *direct)):
                self.jobs[pid] = job
                return
        path = f"{self.spool}/{job}"
        self.scripted.add(job)
        try:
            # The job opens its own files, in the first line, or one named pipe could block every job.
            with open(path, "wb") as file:
                file.write(script.replace(b"\n", f" || {{ echo {_NOT_STARTED} >&2; exit 1; }}\n".encode(), 1))
            with open(f"{path}.err", "wb") as errors:
                command = ["/bin/bash", "-p", path]
                process = Popen(command, env=environment, cwd="/", stdin=DEVNULL, stderr=errors, start_new_session=True)
            self.jobs[process.pid], process.returncode = job, 0  # the code keeps Popen from reaping it
        except OSError as error:
            self.collect(job)
            self.report(job, 0, 0, 0, str(error))

    def send(self, job: int, number: int, leader_only: bool) -> None:
        for leader in [pid for pid, each in self.jobs.items() if each == job]:
            self.kill({leader} if leader_only else self.descendants({leader}) | {leader}, number)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                if job := self.jobs.pop(pid, None):
                    self.kill({-pid}, signal.SIGKILL)
                    self.ended.add(pid)
                    if time.monotonic() > self.swept_at + _SWEEP_DELAY:
                        self.sweep()
                    failure = self.collect(job) if job in self.scripted else ""
                    self.report(job, status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, failure)

    def sweep(self) -> None:
        """Kill what ended jobs left behind. What detached itself cannot be told apart, so it goes with the last job."""
        self.kill(self.descendants(self.ended if self.jobs else None), signal.SIGKILL)
        self.ended, self.swept_at = set(), time.monotonic()

    def collect(self, job: int) -> str:
        """Clear a job's files, and return why it could not start, if so."""
        self.scripted.remove(job)
        with suppress(FileNotFoundError):
            os.unlink(f"{self.spool}/{job}")
            with open(f"{self.spool}/{job}.err", "rb") as file:
                os.unlink(file.name)
                messages, failed, _ = file.read().decode(errors="replace").rpartition(_NOT_STARTED)
                return (messages.rpartition(": line 1: ")[2].strip() or failed) if failed else ""
        return ""

    def report(self, *event: object) -> None:
        self.link.sendall(json.dumps(event).encode() + b"\n")

    def descendants(self, leaders: set[int] | None) -> set[int]:
        """The processes in these jobs' sessions and all below them; with None, everything below this process."""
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
        return below({pid for pid in ours if sessions[pid] in leaders}) if leaders else ours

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
    shepherd = Stepd(socket.socket(fileno=os.dup(0)), sys.argv[1])
    try:
        with suppress(ConnectionError):
            shepherd.serve()
    finally:
        shepherd.close()
        shutil.rmtree(shepherd.spool, ignore_errors=True)


if __name__ == "__main__":
    main()
