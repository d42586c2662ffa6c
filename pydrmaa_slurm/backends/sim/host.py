"""This machine as the simulator's node: the link to the process that runs the jobs."""

import json
import os
import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

Event = Mapping[str, Any]
_SHEPHERD = os.path.join(os.path.dirname(__file__), "shepherd.py")


def _bytewise(text: str) -> str:
    """One character for each byte, so that JSON and the shepherd's locale change nothing."""
    return os.fsencode(text).decode("latin-1")


class Host:
    """`on_end` is called from a thread for each job that ends, and with None if the shepherd is lost."""

    def __init__(self, on_end: Callable[[Event | None], None]) -> None:
        self._link, theirs = socket.socketpair()
        self._link.settimeout(None)
        with theirs:
            self._shepherd = subprocess.Popen(
                [sys.executable, "-I", "-S", _SHEPHERD],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        self._requests: queue.Queue[dict[str, object] | None] = queue.Queue()
        threading.Thread(target=self._listen, args=(on_end,), name="pydrmaa-slurm-sim", daemon=True).start()
        # Callers hold the simulator's lock, which the listener needs, so they must not wait for the shepherd.
        self._sender = threading.Thread(target=self._send, name="pydrmaa-slurm-sim", daemon=True)
        self._sender.start()

    def start(self, job: int, prelude: str, script: str, environment: Mapping[str, str]) -> None:
        variables = {_bytewise(name): _bytewise(value) for name, value in environment.items()}
        self._request(do="start", job=job, prelude=_bytewise(prelude), script=_bytewise(script), environment=variables)

    def signal(self, job: int, number: int, *, leader_only: bool = False) -> None:
        self._request(do="send", job=job, number=number, leader_only=leader_only)

    def count(self, unfinished: int) -> None:
        """How many jobs to report as cancelled, should this process end now."""
        self._request(do="count", unfinished=unfinished)

    def close(self) -> None:
        """Kill every job, and return when they are gone."""
        self._requests.put(None)
        self._sender.join(5)
        with suppress(subprocess.TimeoutExpired):
            self._shepherd.wait(5)

    def disown(self) -> None:
        """In a forked child: the link must close when the parent ends, whatever the child does."""
        os.close(self._link.detach())
        self._shepherd.returncode = 0

    def _request(self, **request: object) -> None:
        self._requests.put(request)

    def _send(self) -> None:
        with suppress(OSError):
            for request in iter(self._requests.get, None):
                self._link.sendall(json.dumps(request).encode() + b"\n", socket.MSG_NOSIGNAL)
            self._link.shutdown(socket.SHUT_WR)

    def _listen(self, on_end: Callable[[Event | None], None]) -> None:
        unread = b""
        with suppress(OSError):
            while received := self._link.recv(1 << 16):
                *lines, unread = (unread + received).split(b"\n")
                for line in lines:
                    on_end(json.loads(line))
        on_end(None)
        self._requests.put(None)
        self._link.close()
        self._shepherd.wait()
