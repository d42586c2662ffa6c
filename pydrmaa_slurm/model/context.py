"""What a job takes from the process that submits it."""

import functools
import os
import re
from collections.abc import Mapping

_DEFAULT_UMASK = 0o022


class SubmitterContext:
    """The submitter's environment, directory, umask, user and host, as they were when this was made.

    It is captured once, with the descriptor, so that a retry submits the same job. The environment may hold secrets,
    so it is never shown or stored: a copy that is pickled is the context of the process that loads it.
    """

    __slots__ = ("directory", "environment", "gid", "host", "priority", "uid", "umask")

    def __init__(self) -> None:
        self.environment: Mapping[str, str] = environ_snapshot()
        self.directory = current_directory()
        self.umask = _current_umask()
        self.uid = os.getuid()
        self.gid = os.getgid()
        self.host = os.uname().nodename
        self.priority = os.getpriority(os.PRIO_PROCESS, 0)

    @property
    def short_host(self) -> str:
        """The host's name without its domain."""
        return self.host.partition(".")[0]

    def __reduce__(self) -> tuple[type["SubmitterContext"], tuple[()]]:
        return SubmitterContext, ()


def environ_snapshot() -> Mapping[str, str]:
    """Return this process's environment as it is now, even while another thread changes it."""
    while True:
        try:
            encoded = tuple(os.environb.items())
        except KeyError:  # a variable was removed between listing and reading
            continue
        return _decode_environment(encoded)


@functools.lru_cache(maxsize=1)  # the environment seldom changes between two submissions, which then share it
def _decode_environment(encoded: tuple[tuple[bytes, bytes], ...]) -> Mapping[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in encoded}


def current_directory() -> str | None:
    """Return this process's directory, or None if that has been removed."""
    try:
        return os.getcwd()
    except OSError:
        return None


def _current_umask() -> int:
    """Read the umask. os.umask can do that only by changing it, which other threads would notice."""
    with open("/proc/self/status", "rb", buffering=0) as status:
        match = re.search(rb"^Umask:\s*([0-7]+)", status.read(256), re.MULTILINE)
    if not match:  # Linux before 4.7
        return _DEFAULT_UMASK
    return int(match[1], 8)
