"""Pass what jobs write to their files on to our own stdout and stderr."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from ..client.track.job import Job
from ..executor import JobFuture, logs
from ..executor.outcomes import FILE_TIMEOUT
from ..model import patterns
from ..model.descriptor import JobDescriptor
from ..model.file_names import known_fields
from ..model.job_id import JobId
from ..model.outcome import job_info
from . import console
from .followed_file import FollowedFile


class JobOutput:
    """A file is opened anew for each look, which is what makes NFS show what another host has added."""

    def __init__(self, *, keep_stdout_clear: bool) -> None:
        self._sinks = (sys.stderr.buffer if keep_stdout_clear else sys.stdout.buffer, sys.stderr.buffer)
        self._files: dict[str, FollowedFile] = {}
        self._given_up: set[str] = set()  # patterns whose files cannot be told apart, or did not appear

    def expect(self, job: JobDescriptor) -> None:
        """Call before submitting, so that what the job's files already hold is not taken for its output."""
        for pattern in filter(None, (job.stdout, job.stderr)):
            if patterns.fields(pattern) & set("AiJj"):
                continue
            for task in job.array.indices() if job.array else [None]:
                for path in logs.candidates(pattern, known_fields(JobId.of(0, task), job)) or ():
                    with suppress(OSError):
                        self._files[path] = FollowedFile.from_before(path, appended_to=job.open_mode == "append")

    def tick(self, future: JobFuture, task: Job) -> None:
        """Called again and again until the task ends."""
        self.copy(future, task)

    def copy(self, future: JobFuture, task: Job, *, is_last: bool = False) -> None:
        """Pass on what the task has written since the last call."""
        for pattern, sink in self._streams(future):
            for path in self._paths(pattern, future, task) or ():
                self._copy(path, sink, is_last=is_last)

    def finish(self, future: JobFuture, task: Job) -> None:
        """The files of a task that ran must exist, though a shared file system may not show them at once."""
        if task.status.hosts and not job_info(task.id, task.status).wasAborted:
            deadline = time.monotonic() + FILE_TIMEOUT
            for pattern, _ in self._streams(future):
                while pattern not in self._given_up and not self._has_appeared(pattern, future, task):
                    if time.monotonic() > deadline:
                        self._given_up.add(pattern)
                        self.say(f"the output of job {task.id} has not appeared here; do the nodes share {pattern}?")
                    time.sleep(0.1)
        self.copy(future, task, is_last=True)

    def has_shown_all_in(self, folder: str) -> bool:
        if any(pattern.startswith(patterns.escape(folder)) for pattern in self._given_up):
            return not os.path.isdir(folder)
        with suppress(FileNotFoundError), os.scandir(folder) as files:
            return all(self._file(file.path).is_read_whole() for file in files)
        return True

    def say(self, text: str) -> None:
        console.say(text)

    def write(self, block: bytes, sink: BinaryIO, *, last: bool) -> None:
        console.write_all(sink, block)

    def _streams(self, future: JobFuture) -> Iterator[tuple[str, BinaryIO]]:
        named = (future.submission.stdout, future.submission.stderr) if future.submission else (None, None)
        return ((pattern, sink) for pattern, sink in zip(named, self._sinks, strict=True) if pattern)

    def _paths(self, pattern: str, future: JobFuture, task: Job) -> list[str] | None:
        paths = logs.candidates(pattern, known_fields(task.id, future.submission))
        if paths is None and pattern not in self._given_up:
            self._given_up.add(pattern)
            self.say(f"the job's output is in {pattern}")
        return paths

    def _has_appeared(self, pattern: str, future: JobFuture, task: Job) -> bool:
        paths = self._paths(pattern, future, task)
        return paths is None or any(map(logs.is_visible, paths))

    def _file(self, path: str) -> FollowedFile:
        return self._files.setdefault(path, FollowedFile(path))

    def _copy(self, path: str, sink: BinaryIO, *, is_last: bool) -> None:
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return
        with suppress(FileNotFoundError):
            if not self._is_a_sink(os.stat(path)):
                for block, is_at_end in self._file(path).new_blocks(check_all=is_last):
                    self.write(block, sink, last=is_at_end)

    def _is_a_sink(self, file: os.stat_result) -> bool:
        """As with `-o log > log`, where each copy would be more to copy."""
        sinks = (os.fstat(sink.fileno()) for sink in self._sinks)
        return any(os.path.samestat(sink, file) for sink in sinks)
