"""The simulator's end of the link to stepd, the process that runs the jobs."""

import json
import marshal
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from .stepd import HEADER_BYTES

_STEPD = os.path.join(os.path.dirname(__file__), "stepd.py")
_CLOSE_TIMEOUT = 5  # seconds


class EndReport(NamedTuple):
    """What stepd says of a job that has ended."""

    job_number: int
    wait_status: int
    cpu_seconds: float
    memory_bytes: int
    launch_error: str  # empty if the command started


class StepdLink:
    """Starts stepd and sends it requests.

    A thread calls `on_ends` with the jobs that have ended, and at last `on_lost` when stepd has gone.
    """

    def __init__(self, on_ends: Callable[[list[EndReport]], None], on_lost: Callable[[], None]) -> None:
        self.spool = tempfile.mkdtemp(prefix="pydrmaa-slurm-sim-")  # stepd removes it
        self._on_ends = on_ends
        self._on_lost = on_lost
        self._requests: list[tuple[object, ...]] = []
        self._socket, stepd_socket = socket.socketpair()
        self._socket.settimeout(None)
        with stepd_socket:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", _STEPD, self.spool],
                stdin=stepd_socket.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        threading.Thread(target=self._listen, name="pydrmaa-slurm-sim", daemon=True).start()

    def request(self, method: str, *arguments: object) -> None:
        """Queue a call of one of the methods of `Stepd`."""
        self._requests.append((method, *arguments))

    def flush(self) -> None:
        """Send the queued requests.

        This cannot deadlock: the reports of all running jobs fit in the socket, so stepd never waits for us.
        """
        if not self._requests:
            return
        batch = marshal.dumps(self._requests)
        self._requests = []
        with suppress(OSError):
            self._socket.sendall(len(batch).to_bytes(HEADER_BYTES, "big") + batch, socket.MSG_NOSIGNAL)

    def close(self) -> None:
        """Kill every job, and return when they are gone."""
        with suppress(OSError, subprocess.TimeoutExpired):
            self._socket.shutdown(socket.SHUT_WR)
            self._process.wait(_CLOSE_TIMEOUT)

    def disown(self) -> None:
        """Drop a forked child's copy of the link, which must close when the parent ends, whatever the child does."""
        os.close(self._socket.detach())
        self._process.returncode = 0  # or Popen would warn that it is still running

    def _listen(self) -> None:
        unread = b""
        with suppress(OSError):
            while received := self._socket.recv(1 << 16):
                *lines, unread = (unread + received).split(b"\n")
                if lines:
                    self._on_ends([EndReport(*json.loads(line.decode())) for line in lines])
        self._on_lost()
        self._socket.close()
        self._process.wait()
