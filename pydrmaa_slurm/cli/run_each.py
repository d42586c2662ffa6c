"""`pydrmaa-slurm run --each FILE`."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import closing
from typing import BinaryIO

from native_spec_grammar.values.hosts import ranges_of

from ..client.track.job import Job
from ..executor import Executor, JobFailedException, JobFuture, PartlySubmittedException
from ..executor.failures import ending
from ..executor.options import describe_many
from ..model.descriptor import JobDescriptor
from . import reports
from .command_file import Line, read_commands
from .console import FAILURE, complain, say, show, show_json
from .foreground import open_executor, run_in_foreground
from .job_output import JobOutput
from .stop_signals import defer_signals, stop_on_signals

_WIDEST = 200  # characters of a command or an error in the summary


def run(arguments: argparse.Namespace) -> int:
    lines = read_commands(arguments.each)
    stop_on_signals()
    executor = open_executor(arguments)
    commands = (("/bin/bash", "-c", "--", line.text) for line in lines)
    name = "each" if arguments.each == "-" else os.path.basename(arguments.each)
    job = describe_many(commands, arguments.native, {"name": name}, arguments.max_running, executor.client.config)
    if not job:
        say("there are no commands to run")
        futures, code = [], 0
    elif arguments.detach:
        futures, code = _launch(executor, job, lines), 0
    else:
        with closing(Progress(len(lines), keep_stdout_clear=arguments.json)) as progress:
            futures = run_in_foreground(
                executor, job, lambda job: progress.count(_launch(executor, job, lines)), progress
            )
        code = _summarise(lines, futures)
    if arguments.json:
        report = reports.whereabouts if arguments.detach else reports.outcome
        records = [*map(report, futures), *[{"id": None}] * (len(lines) - len(futures))]
        show_json(
            [{"line": line.number, "command": line.text} | each for line, each in zip(lines, records, strict=True)]
        )
    elif arguments.detach and futures:
        show("\n".join(dict.fromkeys(future.job.id.with_task(None) for future in futures)))
        reports.hint_at_output(futures[0], more=len(futures) > 1)
    return FAILURE if len(futures) < len(lines) else code


def _launch(executor: Executor, job: JobDescriptor, lines: Sequence[Line]) -> list[JobFuture]:
    try:
        return executor.launch(job)
    except PartlySubmittedException as error:
        complain(f"nothing from line {lines[len(error.futures)].number} on will run; {error.text}")
        return error.futures


def _summarise(lines: Sequence[Line], futures: Sequence[JobFuture]) -> int:
    failures = [(line, future) for line, future in zip(lines, futures, strict=False) if future.exception()]
    missed = f", and {len(lines) - len(futures):,} were not submitted" if len(futures) < len(lines) else ""
    if not failures:
        say(f"{len(futures):,} of {len(lines):,} commands succeeded{missed}")
        return 0
    say(f"{len(failures):,} of {len(lines):,} commands failed{missed}:")
    for line, future in failures[: reports.FAILURES_SHOWN]:
        error = future.exception()
        details = [f"  line {line.number}: {line.text}", f"    job {future.id} {ending(reports.info_of(future.job))}"]
        if isinstance(error, JobFailedException) and error.stderr:
            details.append(f"    {error.stderr.splitlines()[-1]}")
        print(*(each[:_WIDEST] for each in details), sep="\n", file=sys.stderr)
    if rest := [line.number for line, _ in failures[reports.FAILURES_SHOWN :]]:
        print(f"  and lines {ranges_of(rest)}", file=sys.stderr)
    return 1


class Progress(JobOutput):
    """On a terminal there is a bar, and a command's output comes in one piece when it has ended."""

    def __init__(self, total: int, *, keep_stdout_clear: bool) -> None:
        from tqdm import tqdm

        super().__init__(keep_stdout_clear=keep_stdout_clear)
        self._bar = tqdm(total=total, unit="job", disable=None, leave=False, dynamic_ncols=True, smoothing=0)
        self._ended = self._failed = 0
        self._mid_line = False

    def count(self, futures: list[JobFuture]) -> list[JobFuture]:
        def on_end(future: JobFuture) -> None:
            self._ended += 1
            self._failed += not future.job.status.succeeded

        self._bar.total = len(futures)
        with defer_signals():
            for future in futures:
                future.add_done_callback(on_end)
        return futures

    def tick(self, future: JobFuture, task: Job) -> None:
        if self._bar.disable:
            self.copy(future, task)
        else:
            self._bar.n = self._ended
            self._bar.set_postfix_str(f"{self._failed} failed" if self._failed else "")

    def say(self, text: str) -> None:
        self._bar.clear()
        super().say(text)

    def write(self, block: bytes, sink: BinaryIO, *, last: bool) -> None:
        if not self._mid_line:
            self._bar.clear()
        self._mid_line = not last
        # The bar would be drawn over a last line that has no end.
        unfinished = last and not (self._bar.disable or block.endswith(b"\n")) and sink.isatty()
        super().write(block + b"\n" if unfinished else block, sink, last=last)

    def close(self) -> None:
        self._bar.close()
