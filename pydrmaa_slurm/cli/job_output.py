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
    """Copies jobs' output to our stdout and their errors to our stderr. `keep_stdout_clear` sends both to stderr."""

    def __init__(self, *, keep_stdout_clear: bool) -> None:
        output = sys.stderr if keep_stdout_clear else sys.stdout
        self._sinks = (output.buffer, sys.stderr.buffer)
        self._files: dict[str, FollowedFile] = {}
        self._given_up: set[str] = set()  # patterns whose files cannot be told apart, or did not appear

    def expect(self, job: JobDescriptor) -> None:
        """Note what the job's files hold before it is submitted, so that this is not taken for its output."""
        tasks = job.array.indices() if job.array else [None]
        for pattern in filter(None, (job.stdout, job.stderr)):
            if patterns.fields(pattern) & set("AiJj"):
                continue
            for task in tasks:
                for path in logs.candidates(pattern, known_fields(JobId.of(0, task), job)) or ():
                    with suppress(OSError):
                        self._files[path] = FollowedFile.from_before(path, appended_to=job.open_mode == "append")

    def tick(self, future: JobFuture, task: Job) -> None:
        """Do what is due while a task runs. This is called again and again until it ends."""
        self.copy(future, task)

    def copy(self, future: JobFuture, task: Job, *, is_last: bool = False) -> None:
        """Pass on what the task has written since the last call."""
        for pattern, sink in self._streams(future):
            for path in self._paths(pattern, future, task) or ():
                self._copy(path, sink, is_last=is_last)

    def finish(self, future: JobFuture, task: Job) -> None:
        """Pass on the rest of an ended task's output, giving a shared file system time to show the files."""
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
        """Tell whether all that the files in a folder hold has been passed on."""
        if any(pattern.startswith(patterns.escape(folder)) for pattern in self._given_up):
            return not os.path.isdir(folder)
        with suppress(FileNotFoundError), os.scandir(folder) as files:
            return all(self._file(file.path).is_read_whole() for file in files)
        return True

    def say(self, text: str) -> None:
        """Print a message of our own."""
        console.say(text)

    def write(self, block: bytes, sink: BinaryIO, *, last: bool) -> None:
        """Write a block of a job's output. `last` says that no more follows for now."""
        console.write_all(sink, block)

    def _streams(self, future: JobFuture) -> Iterator[tuple[str, BinaryIO]]:
        job = future.submission
        if job is None:
            return
        for pattern, sink in zip((job.stdout, job.stderr), self._sinks, strict=True):
            if pattern:
                yield pattern, sink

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
        """Tell whether we write to this very file, as with `-o log > log`, where each copy would be more to copy."""
        sinks = (os.fstat(sink.fileno()) for sink in self._sinks)
        return any(os.path.samestat(sink, file) for sink in sinks)
