"""The program that is the parent of simulated jobs. It uses the standard library alone, and must start quickly.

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

HEADER_BYTES = 8  # before each batch, for its length

_PR_SET_CHILD_SUBREAPER = 36
_NOT_STARTED = "not started"  # what a script prints if it cannot open the job's files
_SWEEP_INTERVAL_SECONDS = 0.05  # between two searches of /proc, which take longer than a short job

# The arguments of `_spawn`, but for the environment. A plain tuple, because marshal takes no other.
DirectLaunch = tuple[list[bytes], bytes, int, list[bytes], bool]


class Stepd:
    """Starts, signals and reaps jobs. Each job is a session, whose id is that of the job's first process."""

    def __init__(self, link: socket.socket, spool: str) -> None:
        self._link = link
        self._spool = spool
        self._jobs: dict[int, int] = {}  # job numbers, by session
        self._spooled_jobs: set[int] = set()  # those that have files in the spool
        self._ended_sessions: set[int] = set()  # since the last sweep
        self._last_sweep = 0.0
        self._unrelated_pids: set[int] = set()  # known not to descend from this process
        self._environment: dict[bytes, bytes] = {}
        self._unfinished = 0

    def serve(self) -> None:
        """Carry out requests and report the ends of jobs, until the simulator hangs up."""
        wakeup_reader, wakeup_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup_writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        unread = bytearray()
        while True:
            timeout = _SWEEP_INTERVAL_SECONDS if self._ended_sessions else None
            ready, _, _ = select.select([self._link.fileno(), wakeup_reader], [], [], timeout)
            if wakeup_reader in ready:
                os.read(wakeup_reader, 4096)
                self._reap()
            if self._link.fileno() in ready:
                received = self._link.recv(1 << 16)
                if not received:
                    return
                unread += received
                self._run_requests(unread)
            self._sweep_if_due()

    def close(self) -> None:
        """Kill every job and all that they have started, and say how many were unfinished."""
        with suppress(ChildProcessError):  # which says that none is left
            for _ in range(100):  # a process may fork as it is killed
                _kill(self._descendants(), signal.SIGKILL)
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
                time.sleep(0.01)
        if self._unfinished:
            jobs = "job" if self._unfinished == 1 else "jobs"
            print(f"pydrmaa-slurm: the simulator cancelled {self._unfinished} unfinished {jobs}", file=sys.stderr)

    # These four are the simulator's requests.

    def set_unfinished(self, count: int) -> None:
        """Note how many jobs to report as cancelled, should the simulator end now."""
        self._unfinished = count

    def set_environment(self, packed_variables: bytes) -> None:
        """Set the environment that the next jobs inherit."""
        self._environment = _unpack_variables(packed_variables)

    def start(self, job: int, packed_variables: bytes, script: bytes, direct: DirectLaunch | None) -> None:
        """Start a job, directly if that works: bash takes longer to start than a short job runs."""
        environment = self._environment | _unpack_variables(packed_variables)
        pid = None
        if direct:
            with suppress(OSError, KeyError, NotImplementedError):
                pid = _spawn(environment, *direct)
        if pid:
            self._jobs[pid] = job
        else:
            self._start_script(job, environment, script)

    def send_signal(self, job: int, number: int, leader_only: bool) -> None:
        """Signal a job's first process, or all of its processes."""
        for leader, its_job in self._jobs.items():
            if its_job == job:
                pids = {leader}
                if not leader_only:
                    pids |= self._descendants({leader})
                _kill(pids, number)

    def _run_requests(self, unread: bytearray) -> None:
        """Carry out the batches that have arrived whole, and remove them from `unread`."""
        while True:
            end = HEADER_BYTES + int.from_bytes(unread[:HEADER_BYTES], "big")
            if len(unread) < end:
                return
            for method, *arguments in marshal.loads(unread[HEADER_BYTES:end]):
                getattr(self, method)(*arguments)
            del unread[:end]

    def _start_script(self, job: int, environment: dict[bytes, bytes], script: bytes) -> None:
        path = f"{self._spool}/{job}"
        self._spooled_jobs.add(job)
        # The job opens its own files, in the first line, or one named pipe could block every job.
        script = script.replace(b"\n", f" || {{ echo {_NOT_STARTED} >&2; exit 1; }}\n".encode(), 1)
        try:
            with open(path, "wb") as file:
                file.write(script)
            with open(f"{path}.err", "wb") as errors:
                command = ["/bin/bash", "-p", path]
                process = Popen(command, env=environment, cwd="/", stdin=DEVNULL, stderr=errors, start_new_session=True)
        except OSError as error:
            self._clear_spool(job)
            self._report(job, launch_error=str(error))
            return
        self._jobs[process.pid] = job
        process.returncode = 0  # keeps Popen from reaping it

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while True:
                pid, wait_status, usage = os.wait4(-1, os.WNOHANG)
                if not pid:
                    return
                job = self._jobs.pop(pid, None)
                if not job:  # an orphan that we adopted
                    continue
                _kill({-pid}, signal.SIGKILL)  # its process group
                self._ended_sessions.add(pid)
                self._sweep_if_due()
                launch_error = ""
                if job in self._spooled_jobs:
                    launch_error = self._clear_spool(job)
                self._report(job, wait_status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, launch_error)

    def _sweep_if_due(self) -> None:
        """Kill what ended jobs left behind. What detached itself cannot be told apart, so it goes with the last job."""
        if not self._ended_sessions or time.monotonic() <= self._last_sweep + _SWEEP_INTERVAL_SECONDS:
            return
        if self._jobs:
            _kill(self._descendants(self._ended_sessions), signal.SIGKILL)
        else:
            _kill(self._descendants(), signal.SIGKILL)
        self._ended_sessions = set()
        self._last_sweep = time.monotonic()

    def _clear_spool(self, job: int) -> str:
        """Remove a job's files, and return why it could not start, or "" if it did."""
        self._spooled_jobs.remove(job)
        try:
            os.unlink(f"{self._spool}/{job}")
            with open(f"{self._spool}/{job}.err", "rb") as file:
                os.unlink(file.name)
                errors = file.read().decode(errors="replace")
        except FileNotFoundError:
            return ""
        if _NOT_STARTED not in errors:
            return ""
        bash_message = errors.rpartition(_NOT_STARTED)[0]
        return bash_message.rpartition(": line 1: ")[2].strip() or _NOT_STARTED

    def _report(
        self, job: int, wait_status: int = 0, cpu_seconds: float = 0, memory_bytes: int = 0, launch_error: str = ""
    ) -> None:
        line = json.dumps([job, wait_status, cpu_seconds, memory_bytes, launch_error])
        self._link.sendall(line.encode() + b"\n")

    def _descendants(self, sessions: set[int] | None = None) -> set[int]:
        """Return the processes in these jobs' sessions and all below them; by default, all below this process."""
        pids = {int(name) for name in os.listdir("/proc") if name.isdecimal()}
        self._unrelated_pids &= pids
        children: dict[int, list[int]] = {}
        session_of = {}
        for pid in pids - self._unrelated_pids:
            with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
                after_name = file.read().rpartition(b")")[2]
                _state, parent, _group, session = after_name.split()[:4]
                session_of[pid] = int(session)
                children.setdefault(int(parent), []).append(pid)

        ours = _with_descendants(set(children.get(os.getpid(), ())), children)
        # The children of unrelated processes need not be read again. The first process has the parent 0.
        for unrelated in self._unrelated_pids | {0}:
            self._unrelated_pids.update(children.get(unrelated, ()))
        self._unrelated_pids.discard(os.getpid())
        if not sessions:
            return ours
        return _with_descendants({pid for pid in ours if session_of[pid] in sessions}, children)


def _with_descendants(pids: set[int], children: dict[int, list[int]]) -> set[int]:
    found = set(pids)
    unvisited = list(pids)
    while unvisited:
        for child in children.get(unvisited.pop(), ()):
            if child not in found:
                found.add(child)
                unvisited.append(child)
    return found


def _kill(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def _unpack_variables(packed: bytes) -> dict[bytes, bytes]:
    """Read names and values that alternate, with a NUL between each two."""
    words = packed.split(b"\0")
    return dict(zip(words[::2], words[1::2], strict=False))


def _could_block(path: bytes) -> bool:
    """Return whether opening a file might wait, as it does for a named pipe."""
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
    """Start a command without a shell and return its process id, or None if opening its files might block us."""
    stdin, stdout, stderr = streams
    if any(_could_block(path) for path in streams if path):
        return None
    # posix_spawnp takes these three from its caller.
    os.chdir(directory)
    os.umask(umask)
    os.putenv(b"PATH", environment[b"PATH"])

    flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC)
    actions: list[tuple[int | bytes, ...]] = [
        (os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, stdout, flags, 0o666),
    ]
    if stderr:
        actions.append((os.POSIX_SPAWN_OPEN, 2, stderr, flags, 0o666))
    else:
        actions.append((os.POSIX_SPAWN_DUP2, 1, 2))
    variables = {**environment, b"PWD": os.getcwdb()}
    try:
        return os.posix_spawnp(
            command[0], command, variables, file_actions=actions, setsid=True, setsigdef=[signal.SIGPIPE]
        )
    finally:
        os.chdir("/")


def main() -> None:
    """Serve the simulator on standard input. The one argument is the spool folder."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans come to us, not to init
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE}:  # jobs must not inherit what the submitter ignores
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    spool = sys.argv[1]
    stepd = Stepd(socket.socket(fileno=os.dup(0)), spool)
    try:
        with suppress(ConnectionError):
            stepd.serve()
    finally:
        stepd.close()
        shutil.rmtree(spool, ignore_errors=True)


if __name__ == "__main__":
    main()
