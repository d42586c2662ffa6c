"""Read a file that a job is writing, and notice when the file starts again."""

import os
import zlib
from collections.abc import Iterator
from typing import BinaryIO

_BLOCK = 1 << 20
_REMEMBERED = 1024  # bytes at each end of what was read


class FollowedFile:
    """A file and how much of it has been read.

    A requeued job empties its file, and so does `> /dev/stdout` in a script. By the next look the file may be longer
    than before, so what was read is compared with what the file holds now.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._old_time: int | None = None  # of a file from before the job, which the job has yet to change
        self._restart(0)

    @classmethod
    def from_before(cls, path: str, *, appended_to: bool) -> "FollowedFile":
        """Follow a file that exists before the job does, passing over what it holds. Raises OSError."""
        file = cls(path)
        old = os.stat(path)
        file._old_time = old.st_mtime_ns
        if appended_to:
            file._restart(old.st_size)
        return file

    def new_blocks(self, *, check_all: bool) -> Iterator[tuple[bytes, bool]]:
        """Yield what has not been read, each block with whether it is the last for now.

        Only both ends of what was read are compared, unless `check_all`. The file is opened anew each time, which is
        what makes NFS show what another host has added.
        """
        with open(self._path, "rb") as file:
            now = os.fstat(file.fileno())
            if now.st_mtime_ns == self._old_time:
                return
            if not self._ends_match(file, now.st_size) or (check_all and not self._checksum_matches(file)):
                self._restart(0)
            file.seek(self._position)
            while self._position < now.st_size:
                block = file.read(_BLOCK)
                if not block:
                    return
                yield block, self._position + len(block) >= now.st_size
                self._remember(block)

    def is_read_whole(self) -> bool:
        """Tell whether all that the file now holds has been read."""
        with open(self._path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return size == 0 or (size == self._position and self._ends_match(file, size))

    def _restart(self, position: int) -> None:
        self._start = position
        self._position = position
        self._head = b""
        self._tail = b""
        self._checksum = 0

    def _remember(self, block: bytes) -> None:
        self._position += len(block)
        self._head += block[: _REMEMBERED - len(self._head)]
        self._tail = (self._tail + block[-_REMEMBERED:])[-_REMEMBERED:]
        self._checksum = zlib.crc32(block, self._checksum)

    def _ends_match(self, file: BinaryIO, size: int) -> bool:
        if size < self._position:
            return False
        head = os.pread(file.fileno(), len(self._head), self._start)
        tail = os.pread(file.fileno(), len(self._tail), self._position - len(self._tail))
        return head == self._head and tail == self._tail

    def _checksum_matches(self, file: BinaryIO) -> bool:
        checksum = 0
        for start in range(self._start, self._position, _BLOCK):
            block = os.pread(file.fileno(), min(_BLOCK, self._position - start), start)
            checksum = zlib.crc32(block, checksum)
        return checksum == self._checksum
