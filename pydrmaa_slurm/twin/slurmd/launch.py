"""How a simulated job's command is started, and with which files."""

import os
from typing import NamedTuple

import attrs

from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...model.file_names import known_fields
from ...slurm.script import batch_script, launcher_streams, quote, script_opens
from ..slurmctld.records import SimTask
from .stepd import DirectLaunch


class Launch(NamedTuple):
    """Two ways for stepd to start a job."""

    script: bytes  # its first line does what Slurm does before a script: set the umask and open the streams
    direct: DirectLaunch | None  # the same without a shell, where that is possible


class StreamPaths(NamedTuple):
    """A job's files."""

    stdin: str
    stdout: str
    stderr: str  # empty if errors go with the output


def pattern_values(task: SimTask, node: str) -> dict[str, int | str]:
    """Return what each letter in the pattern of a file name, such as %j, stands for."""
    return {
        **known_fields(task.id, task.job.descriptor),
        "J": task.number,
        "j": task.number,
        "S": task.number,
        "r": task.restarts,
        "N": node,
    }


def stream_paths(task: SimTask, node: str) -> StreamPaths:
    """Return the files of a task that runs on this node."""
    return _stream_paths(task, node, _own_descriptor(task))


def prepare_launch(task: SimTask, umask: int, node: str) -> Launch:
    """Return how to start a task on this node."""
    job = _own_descriptor(task)
    paths = _stream_paths(task, node, job)
    append = job.open_mode == "append"
    write = ">>" if append else ">"
    errors = "2>&1"
    if paths.stderr:
        errors = f"2{write}{quote(paths.stderr)}"
    prelude = f"umask {umask:03o}; exec <{quote(paths.stdin)} {write}{quote(paths.stdout)} {errors}"
    script = os.fsencode(f"{prelude}\n{batch_script(job, [])}")
    if _needs_a_shell(job):
        return Launch(script, direct=None)
    command = [os.fsencode(word) for word in job.command]
    streams = [os.fsencode(path) for path in paths]
    return Launch(script, direct=(command, os.fsencode(job.working_directory), umask, streams, append))


def _own_descriptor(task: SimTask) -> JobDescriptor:
    """Return a task's descriptor without what a script needs to find its index and command, which are known here."""
    job = task.job.descriptor
    if job.commands:
        return attrs.evolve(job, command=job.commands[task.index or 0], commands=(), bulk_part=None)
    if job.bulk_part:
        return attrs.evolve(job, bulk_part=None)
    return job


def _stream_paths(task: SimTask, node: str, job: JobDescriptor) -> StreamPaths:
    values = pattern_values(task, node)
    stdin, stdout, stderr = (pattern and patterns.expand(pattern, values) for pattern in launcher_streams(job).values())
    if not stdout:
        stdout = os.path.join(job.working_directory, f"slurm-{task.id.local}.out")
    if stderr == stdout:
        stderr = ""
    return StreamPaths(stdin or os.devnull, stdout, stderr or "")


def _needs_a_shell(job: JobDescriptor) -> bool:
    if patterns.INDEX in job.working_directory:
        return True
    return any(script_opens(job, pattern) for pattern in (job.stdin, job.stdout, job.stderr))
