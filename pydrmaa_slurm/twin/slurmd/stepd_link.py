"""The link to the shepherd, the process that runs the jobs."""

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
from typing import Any

_SHEPHERD = os.path.join(os.path.dirname(__file__), "stepd.py")


class StepdLink:
    """`on_ends` is called from a thread with the jobs that have ended, and with none if the shepherd is lost."""

    def __init__(self, on_ends: Callable[[list[Any]], None]) -> None:
        self.spool = tempfile.mkdtemp(prefix="pydrmaa-slurm-sim-")  # the shepherd removes it
        self._link, theirs = socket.socketpair()
        self._link.settimeout(None)
        with theirs:
            self._shepherd = subprocess.Popen(
                [sys.executable, "-I", "-S", _SHEPHERD, self.spool],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        self._requests: list[tuple[object, ...]] = []
        threading.Thread(target=self._listen, args=(on_ends,), name="pydrmaa-slurm-sim", daemon=True).start()

    def request(self, *request: object) -> None:
        """The name of one of the shepherd's methods, and its arguments."""
        self._requests.append(request)

    def flush(self) -> None:
        """This cannot deadlock: the reports of all running jobs fit in the socket, so the shepherd never waits."""
        if self._requests:
            batch, self._requests = marshal.dumps(self._requests), []
            with suppress(OSError):
                self._link.sendall(len(batch).to_bytes(8, "big") + batch, socket.MSG_NOSIGNAL)

    def close(self) -> None:
        """Kill every job, and return when they are gone."""
        with suppress(OSError, subprocess.TimeoutExpired):
            self._link.shutdown(socket.SHUT_WR)
            self._shepherd.wait(5)

    def disown(self) -> None:
        """In a forked child: the link must close when the parent ends, whatever the child does."""
        os.close(self._link.detach())
        self._shepherd.returncode = 0

    def _listen(self, on_ends: Callable[[list[Any]], None]) -> None:
        unread = b""
        with suppress(OSError):
            while received := self._link.recv(1 << 16):
                *lines, unread = (unread + received).split(b"\n")
                if lines:
                    on_ends([json.loads(line.decode()) for line in lines])
        on_ends([])
        self._link.close()
        self._shepherd.wait()
