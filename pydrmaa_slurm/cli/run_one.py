"""`pydrmaa-slurm run -- COMMAND`."""

import argparse
import shlex

from ..client.describe.command import NeedsShell
from ..client.describe.describe import describe
from ..executor import JobFuture
from ..executor.failures import ending
from ..template import JobTemplate
from . import reports
from .console import complain, say, show, show_json
from .foreground import open_executor, run_in_foreground
from .job_output import JobOutput
from .stop_signals import stop_on_signals


def run(arguments: argparse.Namespace) -> int:
    """Run one command as a job, and return the exit code."""
    stop_on_signals()
    executor = open_executor(arguments)
    program, *rest = arguments.command
    template = JobTemplate(remoteCommand=program, args=rest, nativeSpecification=arguments.native)
    if rest:  # the shell has already split the command; a lone word is left to remoteCommand's rules
        template.remoteCommand = shlex.quote(program)
    try:
        job = describe(template, executor.client.config).descriptor
    except NeedsShell:
        return complain(f"that command needs a shell; write: -- /bin/sh -c {shlex.quote(program)}")
    if arguments.detach:
        return _detach(executor.launch(job)[0], as_json=arguments.json)
    [future] = run_in_foreground(executor, job, executor.launch, JobOutput(keep_stdout_clear=arguments.json))
    if arguments.json:
        show_json(reports.job_record(future.job))
    info = reports.info_of(future.job)
    if not info.hasExited:
        say(f"job {future.id} ended {ending(info)}")
    return reports.exit_code(info)


def _detach(future: JobFuture, *, as_json: bool) -> int:
    if as_json:
        show_json(reports.files_record(future))
    else:
        show(future.id)
        reports.hint_at_output(future)
    return 0
