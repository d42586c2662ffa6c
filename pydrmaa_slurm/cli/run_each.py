"""`pydrmaa-slurm run --each FILE`."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import closing

from native_spec_grammar.values.hosts import ranges_of

from ..executor import Executor, JobFailedException, JobFuture, PartlySubmittedException
from ..executor.failures import ending
from ..executor.options import describe_many
from ..model.descriptor import JobDescriptor
from . import reports
from .command_file import Line, read_commands
from .console import FAILURE, complain, say, show, show_json
from .foreground import open_executor, run_in_foreground
from .progress import OutputWithProgress
from .stop_signals import stop_on_signals

_WIDEST = 200  # characters of a command or an error in the summary


def run(arguments: argparse.Namespace) -> int:
    """Run each line of a file as a job, and return the exit code."""
    lines = read_commands(arguments.each)
    stop_on_signals()
    executor = open_executor(arguments)
    commands = (("/bin/bash", "-c", "--", line.text) for line in lines)
    name = "each" if arguments.each == "-" else os.path.basename(arguments.each)
    job = describe_many(commands, arguments.native, {"name": name}, arguments.max_running, executor.client.config)
    futures = []
    code = 0
    if not job:
        say("there are no commands to run")
    elif arguments.detach:
        futures = _launch(executor, job, lines)
    else:
        futures = _run_with_progress(executor, job, lines, keep_stdout_clear=arguments.json)
        code = _summarise(lines, futures)
    if arguments.json:
        show_json(_records(lines, futures, detached=arguments.detach))
    elif arguments.detach and futures:
        arrays = dict.fromkeys(future.job.id.with_task(None) for future in futures)
        show("\n".join(arrays))
        reports.hint_at_output(futures[0], more=len(futures) > 1)
    if len(futures) < len(lines):
        return FAILURE
    return code


def _run_with_progress(
    executor: Executor, job: JobDescriptor, lines: Sequence[Line], *, keep_stdout_clear: bool
) -> list[JobFuture]:
    with closing(OutputWithProgress(len(lines), keep_stdout_clear=keep_stdout_clear)) as output:

        def launch(job: JobDescriptor) -> list[JobFuture]:
            futures = _launch(executor, job, lines)
            output.count(futures)
            return futures

        return run_in_foreground(executor, job, launch, output)


def _launch(executor: Executor, job: JobDescriptor, lines: Sequence[Line]) -> list[JobFuture]:
    try:
        return executor.launch(job)
    except PartlySubmittedException as error:
        complain(f"nothing from line {lines[len(error.futures)].number} on will run; {error.text}")
        return error.futures


def _records(lines: Sequence[Line], futures: Sequence[JobFuture], *, detached: bool) -> list[reports.JsonRecord]:
    describe = reports.files_record if detached else reports.outcome_record
    records = [{"line": line.number, "command": line.text, "id": None} for line in lines]
    for record, future in zip(records, futures, strict=False):
        record.update(describe(future))
    return records


def _summarise(lines: Sequence[Line], futures: Sequence[JobFuture]) -> int:
    failures = [(line, future) for line, future in zip(lines, futures, strict=False) if future.exception()]
    not_submitted = ""
    if len(futures) < len(lines):
        not_submitted = f", and {len(lines) - len(futures):,} were not submitted"
    if not failures:
        say(f"{len(futures):,} of {len(lines):,} commands succeeded{not_submitted}")
        return 0
    say(f"{len(failures):,} of {len(lines):,} commands failed{not_submitted}:")
    for line, future in failures[: reports.FAILURES_SHOWN]:
        _show_failure(line, future)
    other_lines = [line.number for line, _ in failures[reports.FAILURES_SHOWN :]]
    if other_lines:
        print(f"  and lines {ranges_of(other_lines)}", file=sys.stderr)
    return 1


def _show_failure(line: Line, future: JobFuture) -> None:
    details = [f"  line {line.number}: {line.text}", f"    job {future.id} {ending(reports.info_of(future.job))}"]
    error = future.exception()
    if isinstance(error, JobFailedException) and error.stderr:
        details.append(f"    {error.stderr.splitlines()[-1]}")
    for detail in details:
        print(detail[:_WIDEST], file=sys.stderr)
